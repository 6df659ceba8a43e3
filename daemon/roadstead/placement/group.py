"""Pods that need nodes together, what a search for them gives, and how a policy makes room for them."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from msgspec import Struct

from roadstead.cluster.columns import Mask
from roadstead.model.pod import Pod
from roadstead.placement.likeness import likeness_of
from roadstead.placement.placer import ExtenderResult, Placer
from roadstead.placement.rejection import Rejection
from roadstead.topology.demands import asks_for_topology

# A pod, after the name of its pod set.
Member = tuple[str, Pod]
Scores = dict[str, dict[str, int]]


class Group(NamedTuple):
    members: Sequence[Member]
    # How many of them must get a node, in all and of each pod set.
    needed: int
    set_sizes: Mapping[str, int] = {}
    # What the extenders have said, by pod.
    results: Mapping[str, ExtenderResult] = {}

    @property
    def has_topology(self) -> bool:
        return asks_for_topology(pod for _, pod in self.members)

    @property
    def needs_a_domain(self) -> bool:
        """Whether topology keeps its pods from being scattered."""
        asks = (pod.topology for _, pod in self.members if pod.topology is not None)
        return any(
            (each.own and each.own.is_binding) or any(one.required for _, one in each.groups) for each in asks
        )

    def is_met_by(self, placements: Sequence["Placement"]) -> bool:
        if len(placements) < self.needed:
            return False
        return not self.set_sizes or Counter(each.pod_set for each in placements) >= +Counter(self.set_sizes)

    def samples(self) -> list[tuple[Pod, int]]:
        """One pod of each kind that the filters could tell apart, and how many there are of it."""
        kinds: dict[object, list[Pod]] = {}
        for _, pod in self.members:
            is_unique = pod.key in self.results or pod.spec.volumes or pod.flaw
            labels = tuple(pod.labels.items()) if leans_on_others(pod) else ()
            kinds.setdefault(pod.key if is_unique else (likeness_of(pod), labels), []).append(pod)
        return [(pods[0], len(pods)) for pods in kinds.values()]


class Placement(Struct, frozen=True, gc=False):
    pod_set: str
    # With its node and allocations.
    pod: Pod
    scores: Scores | None = None


class NoRoom(NamedTuple):
    group: Group
    # The first that found no node, and why. With no nodes at all there is no rejection.
    pod_set: str
    pod: Pod
    rejection: Rejection | None
    # Those that did find one, and the rejections of all the others by key.
    placements: Sequence[Placement] = ()
    rejections: Mapping[str, Rejection | None] = {}
    # For topology: which domain comes nearest, or else why no room would help.
    nearest: str = ""
    flaw: str = ""
    # How many would fit, if they were counted and not placed.
    counted: int = 0

    @property
    def fitting(self) -> int:
        return len(self.placements) or self.counted


class MakeRoom(Protocol):
    """One policy's way of taking victims. What it has taken must be forgotten when the plan is undone."""

    # It takes only pods under this priority.
    below: int

    def clear(self, placer: Placer, pod: Pod, nodes: Mask) -> Pod | None:
        """Remove the victims that cost least for one of these nodes, and give the pod as placed there."""

    def may_displace(self, claimant: Pod) -> bool:
        """Whether the group may take the room that is held for this pod of lower priority."""

    def cost(self) -> Any:
        """Of all that it has taken. Less is better."""


class MovesVictims(ABC):
    """A MakeRoom whose victims go to other nodes, so that a pod may not take all the room that is free."""

    @abstractmethod
    def leaves_room(self, placed: Pod) -> bool:
        """Whether those that it has taken could still go somewhere."""


def leans_on_others(pod: Pod) -> bool:
    return bool(pod.shape.affinity.required or pod.shape.spread)
