"""One version of a pod."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from roadstead.model.allocations import NO_ALLOCATIONS, Allocations
from roadstead.model.shape import Shape
from roadstead.model.topology_request import Membership
from roadstead.wire.times import unix_ms
from roadstead_schemas import pods
from roadstead_schemas.meta import ObjectMeta, OwnerReference

WHOLE_GPU = 1000
FINISHED_PHASES = ("Succeeded", "Failed")


class Pod(Struct, frozen=True, eq=False, gc=False):
    key: str
    namespace: str
    uid: str | None
    labels: Mapping[str, str]
    priority: int
    shape: Shape
    metadata: ObjectMeta
    status: pods.PodStatus
    # Thousandths of one GPU. Whole GPUs are among the requests instead. With `gpu_memory_mib` the share
    # depends on the node, and this is the most that it can be.
    gpu_share: int = 0
    # Where it runs or, inside a claim, where it is going to.
    node_name: str = ""
    allocations: Allocations = NO_ALLOCATIONS
    gpu_memory_mib: int = 0
    # Why its annotations keep it from being placed, as `shape.flaw` says of its spec.
    flaw: str = ""
    # Only while it is being placed.
    topology: Membership | None = None

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def annotations(self) -> Mapping[str, str]:
        return self.metadata.annotations

    @property
    def requests(self) -> Mapping[str, int]:
        return self.shape.requests

    @property
    def spec(self) -> pods.PodSpec:
        return self.shape.spec

    @property
    def devices(self) -> tuple[int, ...]:
        return self.allocations.devices

    @property
    def manifest(self) -> pods.Pod:
        spec = replace(self.shape.spec, node_name=self.node_name) if self.node_name else self.shape.spec
        return pods.Pod(api_version="v1", metadata=self.metadata, spec=spec, status=self.status)

    @property
    def terminating(self) -> bool:
        return self.metadata.deletion_timestamp is not None

    @property
    def ready(self) -> bool:
        return any(each.type == "Ready" and each.status == "True" for each in self.status.conditions)

    @property
    def controller(self) -> OwnerReference | None:
        return controller_of(self.metadata)

    @property
    def controller_key(self) -> str | None:
        owner = self.controller
        return f"{owner.kind}/{self.namespace}/{owner.name}" if owner else None

    @property
    def started_ms(self) -> int | None:
        return unix_ms(self.status.start_time) if self.status.start_time else None

    def on(self, node_name: str, allocations: Allocations = NO_ALLOCATIONS) -> "Pod":
        return replace(self, node_name=node_name, allocations=allocations)

    def given(self, **kinds: Any) -> "Pod":
        """With these kinds of allocation, beside the others that it has."""
        return replace(self, allocations=replace(self.allocations, **kinds))

    def looks_like(self, other: "Pod") -> bool:
        """Whether two versions ask for the same, which makes the change between them mere status."""
        return (
            self.shape.same_as(other.shape)
            and self.labels == other.labels
            and self.metadata.annotations == other.metadata.annotations
            and self.metadata.owner_references == other.metadata.owner_references
            and self.status.resource_claim_statuses == other.status.resource_claim_statuses
        )


def controller_of(metadata: ObjectMeta) -> OwnerReference | None:
    for owner in metadata.owner_references:
        if owner.controller:
            return owner
    return None
