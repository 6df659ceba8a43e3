"""Groups of pods that start together, as coscheduling, Volcano and Kubernetes itself spell them."""

from typing import ClassVar

from roadstead_schemas.meta import Object, Part, Quantities
from roadstead_schemas.topology import NetworkTopology, SchedulingConstraints, SubGroupPolicy

COSCHEDULING, VOLCANO, KUBERNETES = "scheduling.x-k8s.io", "scheduling.volcano.sh", "scheduling.k8s.io"


class GangPolicy(Part, frozen=True):
    min_count: int = 1


class GroupPolicy(Part, frozen=True):
    gang: GangPolicy | None = None


class NamedGroup(Part, frozen=True):
    """One of the groups of a Kubernetes Workload."""

    name: str = ""
    policy: GroupPolicy = GroupPolicy()


class PodGroupSpec(Part, frozen=True):
    min_member: int = 1
    min_resources: Quantities = {}
    # Coscheduling only.
    schedule_timeout_seconds: int | None = None
    # Volcano only.
    min_task_member: dict[str, int] = {}
    queue: str = ""
    network_topology: NetworkTopology | None = None
    sub_group_policy: tuple[SubGroupPolicy, ...] = ()
    # Kubernetes only.
    scheduling_policy: GroupPolicy | None = None
    scheduling_constraints: SchedulingConstraints = SchedulingConstraints()


class PodGroup(Object, frozen=True, kw_only=True):
    api_groups: ClassVar[tuple[str, ...]] = (COSCHEDULING, VOLCANO, KUBERNETES)

    spec: PodGroupSpec = PodGroupSpec()
