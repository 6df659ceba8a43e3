"""Kueue's objects. Each type reads both v1beta1 and v1beta2."""

from datetime import datetime
from typing import ClassVar

from roadstead_schemas.gangs import KUBERNETES, NamedGroup
from roadstead_schemas.meta import Condition, LabelSelector, Object, Part, Quantity
from roadstead_schemas.nodes import Taint
from roadstead_schemas.pods import Named, PodTemplate, Present, Toleration
from roadstead_schemas.topology import TopologyRequest

KUEUE = "kueue.x-k8s.io"


class ResourceFlavorSpec(Part, frozen=True):
    node_labels: dict[str, str] = {}
    node_taints: tuple[Taint, ...] = ()
    tolerations: tuple[Toleration, ...] = ()
    topology_name: str = ""


class ResourceFlavor(Object, frozen=True, kw_only=True):
    api_groups: ClassVar[tuple[str, ...]] = (KUEUE,)
    namespaced: ClassVar[bool] = False

    spec: ResourceFlavorSpec = ResourceFlavorSpec()


class ResourceQuota(Part, frozen=True):
    name: str
    nominal_quota: Quantity
    borrowing_limit: Quantity | None = None
    lending_limit: Quantity | None = None


class FlavorQuotas(Part, frozen=True):
    name: str
    resources: tuple[ResourceQuota, ...] = ()


class ResourceGroup(Part, frozen=True):
    covered_resources: tuple[str, ...] = ()
    flavors: tuple[FlavorQuotas, ...] = ()


class FlavorFungibility(Part, frozen=True):
    when_can_borrow: str = "MayStopSearch"
    when_can_preempt: str = "TryNextFlavor"
    preference: str = ""


class BorrowWithinCohort(Part, frozen=True):
    policy: str = "Never"
    max_priority_threshold: int | None = None


class Preemption(Part, frozen=True):
    within_cluster_queue: str = "Never"
    reclaim_within_cohort: str = "Never"
    borrow_within_cohort: BorrowWithinCohort = BorrowWithinCohort()


class AdmissionScope(Part, frozen=True):
    admission_mode: str = ""


class FairSharing(Part, frozen=True):
    weight: Quantity = 1


class AdmissionCheckRule(Part, frozen=True):
    name: str = ""
    on_flavors: tuple[str, ...] = ()


class AdmissionChecksStrategy(Part, frozen=True):
    admission_checks: tuple[AdmissionCheckRule, ...] = ()


class ClusterQueueSpec(Part, frozen=True):
    resource_groups: tuple[ResourceGroup, ...] = ()
    cohort_name: str = ""
    # The same, in v1beta1.
    cohort: str = ""
    queueing_strategy: str = "BestEffortFIFO"
    namespace_selector: LabelSelector | None = None
    flavor_fungibility: FlavorFungibility = FlavorFungibility()
    preemption: Preemption = Preemption()
    stop_policy: str = "None"
    fair_sharing: FairSharing = FairSharing()
    admission_checks: tuple[str, ...] = ()
    admission_checks_strategy: AdmissionChecksStrategy | None = None
    admission_scope: AdmissionScope | None = None
    # This is read only so that a warning can name it.
    concurrent_admission_policy: Present | None = None


class ClusterQueue(Object, frozen=True, kw_only=True):
    api_groups: ClassVar[tuple[str, ...]] = (KUEUE,)
    namespaced: ClassVar[bool] = False

    spec: ClusterQueueSpec = ClusterQueueSpec()


class CohortSpec(Part, frozen=True):
    parent_name: str = ""
    # The same, in v1alpha1.
    parent: str = ""
    resource_groups: tuple[ResourceGroup, ...] = ()
    fair_sharing: FairSharing = FairSharing()


class Cohort(Object, frozen=True, kw_only=True):
    api_groups: ClassVar[tuple[str, ...]] = (KUEUE,)
    namespaced: ClassVar[bool] = False

    spec: CohortSpec = CohortSpec()


class LocalQueueSpec(Part, frozen=True):
    cluster_queue: str = ""
    stop_policy: str = "None"
    fair_sharing: FairSharing = FairSharing()


class LocalQueue(Object, frozen=True, kw_only=True):
    api_groups: ClassVar[tuple[str, ...]] = (KUEUE,)

    spec: LocalQueueSpec = LocalQueueSpec()


class WorkloadPriorityClass(Object, frozen=True, kw_only=True):
    api_groups: ClassVar[tuple[str, ...]] = (KUEUE,)
    namespaced: ClassVar[bool] = False

    value: int = 0


class PodSet(Part, frozen=True):
    name: str = "main"
    template: PodTemplate = PodTemplate()
    count: int = 1
    min_count: int | None = None
    topology_request: TopologyRequest | None = None


class PriorityClassRef(Part, frozen=True):
    kind: str = ""
    name: str = ""


class WorkloadSpec(Part, frozen=True):
    pod_sets: tuple[PodSet, ...] = ()
    queue_name: str = ""
    priority: int | None = None
    priority_class_ref: PriorityClassRef | None = None
    # The same, in v1beta1.
    priority_class_name: str = ""
    priority_class_source: str = ""
    active: bool = True
    maximum_execution_time_seconds: int | None = None
    preemption_gates: tuple[Named, ...] = ()
    # All that Kubernetes's own Workload has.
    pod_groups: tuple[NamedGroup, ...] = ()


class PodSetAssignment(Part, frozen=True):
    name: str = "main"
    flavors: dict[str, str] = {}
    count: int | None = None


class Admission(Part, frozen=True):
    cluster_queue: str = ""
    pod_set_assignments: tuple[PodSetAssignment, ...] = ()


class ReclaimablePods(Part, frozen=True):
    name: str = "main"
    count: int = 0


class RequeueState(Part, frozen=True):
    count: int = 0
    requeue_at: datetime | None = None


class PreemptionGateState(Part, frozen=True):
    name: str = ""
    position: str = "Closed"


class PodSetUpdate(Part, frozen=True):
    name: str = "main"
    node_selector: dict[str, str] = {}
    tolerations: tuple[Toleration, ...] = ()
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class AdmissionCheckState(Part, frozen=True):
    name: str = ""
    state: str = "Pending"
    last_transition_time: datetime | None = None
    requeue_after_seconds: int = 0
    pod_set_updates: tuple[PodSetUpdate, ...] = ()


class WorkloadStatus(Part, frozen=True):
    admission: Admission | None = None
    conditions: tuple[Condition, ...] = ()
    reclaimable_pods: tuple[ReclaimablePods, ...] = ()
    requeue_state: RequeueState = RequeueState()
    preemption_gates: tuple[PreemptionGateState, ...] = ()
    admission_checks: tuple[AdmissionCheckState, ...] = ()


class Workload(Object, frozen=True, kw_only=True):
    """Kueue's unit of admission or, in the group `scheduling.k8s.io`, a list of gangs."""

    api_groups: ClassVar[tuple[str, ...]] = (KUEUE, KUBERNETES)

    spec: WorkloadSpec = WorkloadSpec()
    status: WorkloadStatus = WorkloadStatus()


class AdmissionHold(Object, frozen=True, kw_only=True):
    """Roadstead's own kind. While one exists, no ClusterQueue admits anything."""

    api_groups: ClassVar[tuple[str, ...]] = ("roadstead",)
    namespaced: ClassVar[bool] = False

    reason: str = ""


KueueObject = (
    ResourceFlavor | ClusterQueue | Cohort | LocalQueue | WorkloadPriorityClass | Workload | AdmissionHold
)
