"""A workload is the unit of admission: a lone pod, a gang, or an object that declares pods to come.

Each pod has a *ref*, which names its workload. A policy turns refs and objects into the workload's *spec*.
Admission gives it an *assignment* of flavors for each pod, and that is what uses quota. An assignment is
*unfilled* while its pod is yet to come, and a *placeholder* then holds the room.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from roadstead.cluster.claims import Claim
from roadstead.model.pod import Pod
from roadstead.model.quantity import PODS
from roadstead.queueing.entry import LENGTH_WEIGHT
from roadstead.workloads.amounts import Flavors, Usage, demand_of, total
from roadstead.workloads.denials import Denial, Short
from roadstead.workloads.status import Admission, Evicting, Running, Unadmitted, WorkloadRef, WorkloadStatus
from roadstead.workloads.tree import Leaf
from roadstead_schemas.decisions import PodSetUpdate

POD, JOB = "Pod", "Job"
ONLY_SET = "main"

# The smallest goes first, among workloads and among the pods of the scheduling queue alike.
Rank = tuple[int, int, float]


class Member(Struct, frozen=True, gc=False):
    pod: Pod
    ref: WorkloadRef
    pod_set: str


class PodSet(NamedTuple):
    name: str
    template: Pod
    size: int
    # The fewest pods that it can be admitted with, if that may be less than its size.
    min_size: int | None = None
    # As in Kueue: the labels of a pod's rank and of its subgroup's, and the number of subgroups.
    pod_index_label: str = ""
    sub_group_index_label: str = ""
    sub_group_count: int = 0

    @property
    def least(self) -> int:
        return self.size if self.min_size is None else min(self.min_size, self.size)


class WorkloadSpec(Struct, kw_only=True):
    # As decisions name it.
    kind: str
    name: str
    uid: str | None = None
    # The leaf that it waits in and is charged to.
    queue: str = ""
    # What its policy counts of a pod's requests.
    demand_of: Callable[[Pod], dict[str, int]] = demand_of
    # The names of its LocalQueue, and of the Workload object that declares it.
    local_queue: str = ""
    declaration: str = ""
    # None keeps the priority that it had.
    priority: int | None = 0
    # Unix time, if an object states it.
    created_ms: int | None = None
    # How many pods must have assignments, and how many may, leaving out those that have succeeded.
    size: int = 1
    most: int | None = 1
    set_sizes: Mapping[str, int] = {}
    # What it needs in all, with the pods that its first ones will make.
    min_resources: Mapping[str, int] = {}
    # Whether all its pods go if any one is evicted, even those above its size.
    is_indivisible: bool = False
    # The key of a workload that must start first.
    after: str = ""
    # That key, and the objects that its gang's terms were read from.
    sources: tuple[str, ...] = ()
    # With these, it is admitted before its pods exist.
    sets: tuple[PodSet, ...] = ()
    # Whether an object keeps it in being while it has no pods.
    declared: bool = False
    # Whether a job of any kind states it, and whether that may make some pods only once others run.
    is_job: bool = False
    is_staged: bool = True
    # A job that is suspended makes no pods until it is told to. None if it cannot be suspended.
    suspended: bool | None = None
    # The decision that last suspended its job, as the job states it. It may be another leader's.
    suspended_by: str = ""
    # A Job whose pods queue as members of a larger group, so that it only has to be told to make them.
    is_part: bool = False
    # The flavors of each pod set, if it was admitted before we came, and whether it was then evicted.
    granted: Mapping[str, Flavors] = {}
    was_evicted: bool = False
    # Of how many pods of each set that admission is, where it says.
    granted_counts: Mapping[str, int] = {}
    # Whether its admission is taken back if it has no pods for long, since perhaps nobody will make any.
    may_be_abandoned: bool = False
    # Unix time before which it is not tried.
    requeue_at_ms: int | None = None
    timeout_ms: int | None = None
    # How long it may be admitted for, over all its admissions.
    max_run_ms: int | None = None
    # Whether the assignments that no pod has come for are given up at the timeout.
    placeholders_expire: bool = False
    # Whether an unfilled assignment is kept while a pod that is too large for it queues, and then traded in.
    trades_assignments: bool = False
    # How long its pods wait before it is overdue, which gives it a new attempt.
    patience_ms: int | None = None
    must_get_ready: bool = False
    # While it has any of these preemption gates, it evicts nobody.
    closed_gates: tuple[str, ...] = ()
    # Its admission checks that are Ready, and by pod set what they add to its pods.
    ready_checks: frozenset[str] = frozenset()
    updates: Mapping[str, PodSetUpdate] = {}
    # Unix time before which a check would not have it tried again.
    retry_at_ms: int | None = None
    # By pod set, the node selector that was added to the template from which its job now makes pods.
    added_selectors: Mapping[str, Mapping[str, str]] = {}
    # Why it is in no queue, or why its queue is not served.
    obstacle: Denial | None = None
    notice: Denial | None = None
    # The objects that it refers to and that nobody has announced.
    missing: tuple[str, ...] = ()
    # The reason why it may not go on running.
    drain: str = ""

    @property
    def may_preempt(self) -> bool:
        return not self.closed_gates

    @property
    def is_suspendable(self) -> bool:
        return self.declared and self.suspended is not None


class PodAssignment(Struct, frozen=True, gc=False):
    pod_set: str
    flavors: Flavors
    usage: Usage
    # Its pod was found running, so the flavors are a guess that follows the configuration.
    inferred: bool = False


@dataclass(slots=True, eq=False)
class Workload:
    key: str
    status: WorkloadStatus
    spec: WorkloadSpec = field(default_factory=partial(WorkloadSpec, kind="", name=""))
    leaf: Leaf | None = None
    # Its pods, oldest first, and then some subsets of them.
    members: dict[str, Member] = field(default_factory=dict)
    waiting: dict[str, Member] = field(default_factory=dict)
    running: set[str] = field(default_factory=set)
    ready: set[str] = field(default_factory=set)
    refs: dict[WorkloadRef, int] = field(default_factory=dict)
    # By pod set and likeness.
    waiting_shapes: dict[tuple[str, str], int] = field(default_factory=dict)
    # By the key of the pod or placeholder, and the unfilled ones again by pod set.
    assignments: dict[str, PodAssignment] = field(default_factory=dict)
    unfilled: dict[str, dict[str, None]] = field(default_factory=dict)
    # The claims that hold quota for it while its victims leave, in no order. Plans do not change this.
    reserved: dict[str, Claim] = field(default_factory=dict)
    # The waiting members that replace moved pods.
    replacements: tuple[str, ...] = ()
    # What its assignments use together.
    usage: Usage = field(default_factory=dict)
    # Its entry among its leaf's admitted workloads.
    listing: tuple[Any, ...] | None = None
    # How many pods are sure to go if any one of them is evicted.
    weight: int = 1
    # Whether room is reserved for it in advance.
    has_reservation: bool = False
    # Whether the workload that it comes after keeps it from queueing.
    is_early: bool = False

    @property
    def queue_key(self) -> str:
        """Its key in the scheduling queue. No pod's begins with a slash."""
        return f"/{self.key}"

    @property
    def namespace(self) -> str:
        return self.key.partition(":")[2].partition("/")[0]

    @property
    def priority(self) -> int:
        return self.status.priority

    @property
    def policy(self) -> str:
        return self.status.ref.policy

    @property
    def rank(self) -> Rank:
        return -self.status.priority, self.status.since_ms, self.status.turn + 0.5

    @property
    def place_ms(self) -> int:
        """What orders it among equal priorities."""
        return self.status.queued_ms + LENGTH_WEIGHT * self.status.length_ms

    @property
    def admission(self) -> Admission | None:
        state = self.status.state
        return None if isinstance(state, Unadmitted) else state.admission

    @property
    def admit_seq(self) -> int:
        return admission.seq if (admission := self.admission) else 0

    @property
    def queue(self) -> str:
        """The leaf that it was admitted to, or else the one that it names."""
        admission = self.admission
        return self.spec.queue if admission is None or admission.queue is None else admission.queue

    @property
    def is_evicting(self) -> bool:
        return type(self.status.state) is Evicting

    @property
    def is_overdue(self) -> bool:
        return self.status.wait is not None and self.status.wait.overdue

    @property
    def is_lone(self) -> bool:
        return self.spec.kind == POD

    @property
    def minimum(self) -> int:
        return max(self.spec.size, len(self.assignments)) if self.spec.is_indivisible else self.spec.size

    @property
    def set_minimums(self) -> Mapping[str, int]:
        return self.spec.set_sizes

    def pod_set_of(self, key: str) -> str:
        return self.members[key].pod_set

    @property
    def holds_quota(self) -> bool:
        """Whether quota is set aside for what it waits for, so that it goes before all that have none."""
        return bool(self.reserved or self.replacements)

    @property
    def reserved_flavors(self) -> dict[str, Flavors]:
        return {
            claim.charge.pod_set: claim.charge.flavors for claim in self.reserved.values() if claim.charge
        }

    @property
    def awaits_checks(self) -> bool:
        reported = self.status.reported
        if not self.reserved or reported is None or reported.short != Short.CHECKS:
            return False
        return not self.spec.ready_checks.issuperset(reported.about)

    @property
    def reserved_usage(self) -> Usage:
        return total(claim.charge.usage for claim in self.reserved.values() if claim.charge)

    @property
    def bonus_usage(self) -> Usage:
        """What the members above its minimum use. It could start again without them."""
        if self.spec.most is not None:
            return {}
        return total(extra.usage for extra in islice(self.assignments.values(), max(self.spec.size, 1), None))

    @property
    def filled(self) -> int:
        return len(self.assignments) - sum(map(len, self.unfilled.values()))

    @property
    def wanted(self) -> int:
        """How many assignments it must get at once, next."""
        spec, missing = self.spec, self.spec.size - len(self.assignments)
        if spec.most is not None and len(self.assignments) >= spec.most:
            return 0
        if spec.sets and missing > 0:
            return min(missing, len(self.waiting)) if self.assignments else missing
        return max(missing, 1) if self.waiting else 0

    @property
    def is_whole(self) -> bool:
        """It has its minimum, so any more pods are a bonus that nobody is evicted for."""
        return len(self.assignments) >= max(self.spec.size, 1)

    @property
    def is_unstarted(self) -> bool:
        """Whether it lacks pods that others may be evicted for."""
        if type(self.status.state) is Running:
            return bool(self.waiting) and not self.is_whole
        return self.spec.size > 0 and not self.spec.is_part

    def usage_of(self, pod: Pod, flavors: Flavors) -> Usage:
        """A resource with no flavor is not counted."""
        demand = self.spec.demand_of(pod)
        return {(flavors[name], name): amount for name, amount in demand.items() if name in flavors}

    def has_flavors_for(self, pod: Pod, flavors: Flavors) -> bool:
        """Whether all that it requests would be counted. A queue need not count pods."""
        return self.spec.demand_of(pod).keys() - {PODS} <= flavors.keys()

    def placeholder(self, pod_set: PodSet, index: int) -> Pod:
        return replace(pod_set.template, key=self.placeholder_key(pod_set.name, index))

    def placeholder_key(self, pod_set: str, index: int) -> str:
        return f"{self.key}#{pod_set}-{index}"


class Workloads:
    """All of them, by key, by name and by pod."""

    def __init__(self) -> None:
        self.by_key: dict[str, Workload] = {}
        # Those of different kinds may share a name, as a Job often does with its PodGroup.
        self.by_name: dict[str, list[Workload]] = {}
        self.of_pod: dict[str, Workload] = {}
        self.reweighed: dict[Workload, None] = {}
        # Those that have `min_resources`, and assignments or claims.
        self.with_min_resources: dict[str, Workload] = {}

    def gang_of(self, pod: Pod) -> Workload | None:
        workload = self.of_pod.get(pod.key)
        return None if workload is None or workload.is_lone else workload

    def job_of(self, pod: Pod) -> tuple[str, str] | None:
        workload = self.of_pod.get(pod.key)
        if workload is None or not (spec := workload.spec).is_suspendable:
            return None
        goes_on = spec.most is None and len(workload.assignments) > spec.size and not workload.is_evicting
        return None if goes_on else (spec.kind, spec.name)

    def named(self, name: str) -> Workload | None:
        """Of several, one that has yet to start."""
        return min(self.by_name.get(name, ()), key=lambda one: (not one.is_unstarted, one.key), default=None)

    def waits(self, name: str) -> bool:
        return any(workload.is_unstarted for workload in self.by_name.get(name, ()))

    def take_reweighed(self) -> Iterable[Workload]:
        reweighed, self.reweighed = self.reweighed, {}
        return reweighed
