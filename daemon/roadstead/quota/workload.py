"""A workload is the unit of admission: a lone pod, a gang, or an object that declares pods to come.

Each pod holds a *ticket*, which names its workload. A policy turns tickets and objects into the
workload's *terms*. Admission gives it *seats*, one for each pod, and only a seat uses quota.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec import Struct

from roadstead.model.pod import Pod
from roadstead.quota.amounts import FlatUsage, Flavors, Usage, total, unflattened

if TYPE_CHECKING:
    from roadstead.quota.books import Leaf

POD, JOB = "Pod", "Job"
ONLY_SET = "main"

# The smallest goes first, among workloads and among the pods of the scheduling queue alike.
Rank = tuple[int, int, float]


class Ticket(Struct, frozen=True, order=True, omit_defaults=True, gc=False):
    """What a pod says about its workload. Snapshots store it, so a new field needs a default."""

    # `Kind:namespace/name`.
    key: str
    # The policy that owns the workload, and the queue as the pod names it. Both are empty for no queue.
    policy: str = ""
    queue: str = ""
    priority: int = 0
    priority_class: str = ""
    # The group's size, if the pod states it, and whether that is also its maximum.
    count: int = 0
    exact: bool = False
    # The key of the object that states the size otherwise, and the name of the group within it.
    source: str = ""
    part: str = ""
    # Admit the group on its first pod; never count a pod as done; never wait for a replacement.
    fast: bool = False
    serving: bool = False
    final: bool = False
    problem: str = ""


class Member(Struct, frozen=True, gc=False):
    pod: Pod
    ticket: Ticket
    # Its pod set.
    role: str


class PodSet(NamedTuple):
    name: str
    template: Pod
    size: int


class Obstacle(NamedTuple):
    """Why a workload is in no queue. `short` is as in Inadmissible; with none, nobody is told."""

    short: str
    message: str


class Terms(Struct, gc=False, kw_only=True):
    # As decisions name it.
    kind: str
    name: str
    uid: str | None = None
    # The leaf that it waits in and is charged to.
    queue: str = ""
    # None keeps the priority that it had.
    priority: int | None = 0
    # Unix time, if an object states it.
    created_ms: int | None = None
    # How many pods must have seats, and how many may, leaving out those that have succeeded.
    size: int = 1
    most: int | None = 1
    role_sizes: Mapping[str, int] = {}
    # With these, it is admitted before its pods exist.
    sets: tuple[PodSet, ...] = ()
    # Whether an object keeps it in being while it has no pods.
    declared: bool = False
    # A Job that makes no pods until it is told to.
    suspended: bool = False
    # A Job whose pods queue as members of a larger group, so that it only has to be told to make them.
    is_part: bool = False
    # The flavors of each pod set, if it was admitted before we came.
    granted: Mapping[str, Flavors] = {}
    # Unix time before which it is not tried.
    requeue_at_ms: int | None = None
    timeout_ms: int | None = None
    # Whether the seats that no pod has come for are given up at the timeout.
    holds_lapse: bool = False
    # Whether a vacant seat is kept while a pod that is too large for it queues, and then traded in.
    trades_seats: bool = False
    # How long its pods wait before it is overdue, which gives it a new attempt.
    patience_ms: int | None = None
    must_get_ready: bool = False
    obstacle: Obstacle | None = None
    # Why its queue is not served. It waits there all the same.
    notice: Obstacle | None = None
    # The objects that it refers to and that nobody has announced.
    missing: tuple[str, ...] = ()
    # The reason why it may not go on running.
    drain: str = ""


class Seat(Struct, frozen=True, gc=False):
    role: str
    flavors: Flavors
    usage: Usage
    # Its pod was found running, so the flavors are a guess that follows the configuration.
    inferred: bool = False


class Bequest(NamedTuple):
    """The quota that a moved pod leaves to its replacement. Snapshots store it."""

    # The key of the reservation's claim, and that of the moved pod for as long as it has its seat.
    claim: str
    donor: str
    policy: str
    queue: str
    flavors: dict[str, str]
    amounts: FlatUsage
    heir: str = ""

    @property
    def usage(self) -> Usage:
        return unflattened(self.amounts)


class History(Struct, omit_defaults=True, kw_only=True, gc=False):
    """All of a workload that neither its pods nor any object can tell. Snapshots store it."""

    ticket: Ticket
    uid: str | None = None
    priority: int = 0
    # Unix time, which orders its queue.
    queued_ms: int = 0
    arrival: int = 0
    # When it came, by the clock and by the count of the scheduling queue.
    since_ms: int = 0
    turn: int = 0
    succeeded: dict[str, int] = {}
    # What a Job's pods have been found to request beyond its template, on average.
    padding: tuple[tuple[str, int], ...] = ()
    # The gist of the last Inadmissible, and the surplus pods that have had one of their own.
    told: str = ""
    told_surplus: tuple[str, ...] = ()

    # Of the present admission. `admit_seq` is zero for pods that were found running.
    admitted_to: str | None = None
    admit_seq: int = 0
    admitted_ms: int = 0
    took_grant: bool = False
    owes_admit: bool = False
    # How many more pods must be seen bound before it has started as a whole.
    unlaunched: int = 0
    short_since_ms: int | None = None
    # All its pods were found to have room, and nothing has happened to them since.
    settled: bool = False
    unready_since_ms: int | None = None
    was_ready: bool = False

    # Why it is being evicted, whether more Evicts are due, and whether a decision has said so.
    evicted: str = ""
    owes_evictions: bool = False
    revoked: bool = False
    # The last decision that took an admission back.
    revoked_seq: int = 0
    revoked_for: str = ""

    not_before_ms: int | None = None
    timeouts: int = 0
    rollbacks: int = 0
    deactivated: bool = False
    empty_since_ms: int | None = None
    waiting_since_ms: int | None = None
    overdue: bool = False
    lapsed: bool = False

    # Since it last started: its rollbacks, and its admissions that came after a wait for victims.
    false_starts: int = 0
    preemptions: int = 0
    # The extenders' refusals, by pod and then by node, between their answer and its next verdict.
    vetoes: dict[str, dict[str, str]] | None = None
    # Its pause is one of a series that nothing but a change outside can end.
    retries_idly: bool = False


@dataclass(slots=True, eq=False)
class Workload:
    key: str
    history: History
    terms: Terms
    leaf: "Leaf | None" = None
    # Its pods, oldest first, and then some subsets of them.
    members: dict[str, Member] = field(default_factory=dict)
    waiting: dict[str, Member] = field(default_factory=dict)
    running: set[str] = field(default_factory=set)
    ready: set[str] = field(default_factory=set)
    tickets: Counter[Ticket] = field(default_factory=Counter)
    waiting_shapes: Counter[tuple[str, str]] = field(default_factory=Counter)
    # By the key of the pod or, for a vacancy, of a stand-in.
    seats: dict[str, Seat] = field(default_factory=dict)
    vacancies: dict[str, dict[str, None]] = field(default_factory=dict)
    # The seats that it will have once its victims have left. They are charged already.
    reserved: dict[str, Seat] = field(default_factory=dict)
    # The waiting members that replace moved pods.
    heirs: tuple[str, ...] = ()
    # What its seats use together.
    usage: Usage = field(default_factory=dict)
    # Its entry among its leaf's admitted workloads.
    listing: tuple[Any, ...] | None = None

    @property
    def namespace(self) -> str:
        return self.key.partition(":")[2].partition("/")[0]

    @property
    def priority(self) -> int:
        return self.history.priority

    @property
    def rank(self) -> Rank:
        return -self.history.priority, self.history.since_ms, self.history.turn + 0.5

    @property
    def is_lone(self) -> bool:
        return self.terms.kind == POD

    @property
    def leading_ticket(self) -> Ticket:
        """The one that its history should have. Members that have seats keep it with their policy."""
        past = self.history
        eligible = (each for each in self.tickets if not past.admit_seq or each.policy == past.ticket.policy)
        return min(eligible, default=past.ticket)

    @property
    def holds_quota(self) -> bool:
        """Whether quota is set aside for what it waits for, so that it goes before all that have none."""
        return bool(self.reserved or self.heirs)

    @property
    def reserved_usage(self) -> Usage:
        return total(seat.usage for seat in self.reserved.values())

    @property
    def bonus_usage(self) -> Usage:
        """What the members above its minimum use. It could start again without them."""
        if self.terms.most is not None:
            return {}
        return total(seat.usage for seat in islice(self.seats.values(), max(self.terms.size, 1), None))

    @property
    def occupied(self) -> int:
        return len(self.seats) - sum(map(len, self.vacancies.values()))

    @property
    def wanted(self) -> int:
        """How many seats it must get at once, next."""
        terms, missing = self.terms, self.terms.size - len(self.seats)
        if terms.most is not None and len(self.seats) >= terms.most:
            return 0
        if terms.sets and missing > 0:
            return min(missing, len(self.waiting)) if self.seats else missing
        return max(missing, 1) if self.waiting else 0

    @property
    def is_whole(self) -> bool:
        """It has its minimum, so any more pods are a bonus that nobody is evicted for."""
        return len(self.seats) >= max(self.terms.size, 1)

    @property
    def lacking(self) -> int:
        """How many of those have no pod yet, and cannot do without."""
        return 0 if self.terms.sets else max(self.wanted - len(self.waiting), 0)

    def stand_in_key(self, tag: object) -> str:
        return f"{self.key}#{tag}"
