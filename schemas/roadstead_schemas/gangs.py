"""Groups of pods that start together, as coscheduling, Volcano, KAI and Kubernetes itself spell them."""

from typing import ClassVar

from roadstead_schemas.meta import Object, Part, Quantities
from roadstead_schemas.pods import Present
from roadstead_schemas.topology import NetworkTopology, SchedulingConstraints, SubGroupPolicy

COSCHEDULING, VOLCANO, KUBERNETES = "scheduling.x-k8s.io", "scheduling.volcano.sh", "scheduling.k8s.io"
OLD_COSCHEDULING, KAI = "scheduling.sigs.k8s.io", "scheduling.run.ai"


class GangPolicy(Part, frozen=True):
    min_count: int = 1


class GroupPolicy(Part, frozen=True):
    gang: GangPolicy | None = None


class NamedGroup(Part, frozen=True):
    """One of the groups of a Kubernetes Workload."""

    name: str = ""
    policy: GroupPolicy = GroupPolicy()


class DisruptionMode(Part, frozen=True):
    all: Present | None = None


class TopologyLevels(Part, frozen=True):
    required_topology_level: str = ""


class SubGroup(Part, frozen=True):
    name: str = ""
    min_member: int = 0
    parent: str = ""
    topology_constraint: TopologyLevels = TopologyLevels()


class PodGroupSpec(Part, frozen=True):
    min_member: int = 1
    min_resources: Quantities = {}
    # Coscheduling only.
    schedule_timeout_seconds: int | None = None
    # Volcano only, but KAI has a queue too.
    min_task_member: dict[str, int] = {}
    queue: str = ""
    # Kubernetes only.
    scheduling_policy: GroupPolicy | None = None
    scheduling_constraints: SchedulingConstraints = SchedulingConstraints()
    parent_composite_pod_group_name: str = ""
    # It is text in v1alpha2.
    disruption_mode: DisruptionMode | str | None = None
    priority: int | None = None
    preemption_policy: str = ""
    # All but coscheduling.
    priority_class_name: str = ""
    # Volcano only.
    network_topology: NetworkTopology | None = None
    sub_group_policy: tuple[SubGroupPolicy, ...] = ()
    # KAI only.
    sub_groups: tuple[SubGroup, ...] = ()
    topology_constraint: TopologyLevels = TopologyLevels()
    preemptibility: str = ""


class PodGroupStatus(Part, frozen=True):
    """The bridge writes it again if it is changed."""

    phase: str = ""


class PodGroup(Object, frozen=True, kw_only=True):
    api_groups: ClassVar[tuple[str, ...]] = (COSCHEDULING, VOLCANO, KUBERNETES, OLD_COSCHEDULING, KAI)

    spec: PodGroupSpec = PodGroupSpec()
    status: PodGroupStatus = PodGroupStatus()


class CompositeGangPolicy(Part, frozen=True):
    min_group_count: int = 1


class CompositePolicy(Part, frozen=True):
    gang: CompositeGangPolicy | None = None


class CompositePodGroupSpec(Part, frozen=True):
    scheduling_policy: CompositePolicy = CompositePolicy()
    scheduling_constraints: SchedulingConstraints = SchedulingConstraints()
    parent_composite_pod_group_name: str = ""
    disruption_mode: DisruptionMode | None = None
    priority: int | None = None
    preemption_policy: str = ""
    priority_class_name: str = ""


class CompositePodGroup(Object, frozen=True, kw_only=True):
    api_groups: ClassVar[tuple[str, ...]] = (KUBERNETES,)

    spec: CompositePodGroupSpec = CompositePodGroupSpec()
