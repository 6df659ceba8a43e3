"""The arguments of NodeResourcesFit, as in a KubeSchedulerConfiguration."""

from itertools import pairwise
from typing import Annotated, Literal

from msgspec import Meta

from roadstead.model.quantity import CPU, MEMORY
from roadstead.settings.base import Section


class WeightedResource(Section, frozen=True, kw_only=True):
    name: str
    weight: Annotated[int, Meta(ge=1, le=100)] = 1


class Point(Section, frozen=True, kw_only=True):
    utilization: Annotated[int, Meta(ge=0, le=100)]
    score: Annotated[int, Meta(ge=0, le=10)]


class Curve(Section, frozen=True, kw_only=True):
    shape: Annotated[tuple[Point, ...], Meta(min_length=1)]

    def __post_init__(self) -> None:
        if any(left.utilization >= right.utilization for left, right in pairwise(self.shape)):
            raise ValueError("utilization must rise from each point to the next")


class Strategy(Section, frozen=True, kw_only=True):
    type: Literal["LeastAllocated", "MostAllocated", "RequestedToCapacityRatio"] = "LeastAllocated"
    resources: tuple[WeightedResource, ...] = (WeightedResource(name=CPU), WeightedResource(name=MEMORY))
    requested_to_capacity_ratio: Curve | None = None

    def __post_init__(self) -> None:
        if self.type == "RequestedToCapacityRatio" and self.requested_to_capacity_ratio is None:
            raise ValueError("this type needs requestedToCapacityRatio.shape")


class ResourcesArgs(Section, frozen=True, kw_only=True):
    scoring_strategy: Strategy = Strategy()
    ignored_resources: tuple[str, ...] = ()
    ignored_resource_groups: tuple[str, ...] = ()

    def ignores(self, resource: str) -> bool:
        group, is_extended, _ = resource.partition("/")
        return bool(is_extended) and (
            resource in self.ignored_resources or group in self.ignored_resource_groups
        )
