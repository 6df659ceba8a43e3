"""All of a workload that neither its pods nor any object can tell. Only `lifecycle` writes it."""

from collections.abc import Mapping
from enum import StrEnum, auto
from typing import NamedTuple

from msgspec import Struct

from roadstead.cluster.clock import Deadline
from roadstead_schemas.pods import Toleration


class WorkloadRef(Struct, frozen=True, order=True, gc=False):
    """What a pod says about its workload."""

    # `Kind:namespace/name`.
    key: str
    # The policy that owns the workload, and the queue as the pod names it. Both are empty for no queue.
    policy: str = ""
    queue: str = ""
    priority: int = 0
    priority_class: str = ""
    # In YuniKorn's queues: the application that it names, and who submitted that.
    application: str = ""
    user: str = ""
    groups: tuple[str, ...] = ()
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
    # Where several gangs make the workload: the pod's own, as `namespace/name`, and all that it is linked to.
    gang: str = ""
    links: tuple[str, ...] = ()


class Unadmitted(StrEnum):
    BLOCKED = auto()
    PENDING = auto()
    BACKOFF = auto()
    PREEMPTING = auto()
    RESERVED = auto()
    INACTIVE = auto()
    FINISHED = auto()


class Admission(Struct, frozen=True, gc=False):
    # Unix time.
    at_ms: int
    # Of its Admit. Pods that were found running have had none.
    queue: str | None = None
    seq: int = 0
    # Since when too few of its pods run, unless all were since found to have room.
    incomplete_since_ms: int | None = None
    has_room: bool = False
    unready_since_ms: int | None = None
    was_ready: bool = False


class Starting(Struct, frozen=True, gc=False):
    admission: Admission
    # How many more pods must be seen bound.
    unbound: int


class Running(Struct, frozen=True, gc=False):
    admission: Admission


class Step(StrEnum):
    """What an eviction needs next."""

    REVOKE = auto()
    EVICT_PODS = auto()
    AWAIT_PODS = auto()


class Evicting(Struct, frozen=True, gc=False):
    admission: Admission
    reason: str
    step: Step


Admitted = Starting | Running | Evicting
State = Unadmitted | Admitted


class Reported(NamedTuple):
    """What the workload's last Inadmissible said, so that only news is reported."""

    short: str
    cause: str
    about: tuple[str, ...]


class Revocation(NamedTuple):
    """The last decision that took an admission back."""

    seq: int
    reason: str


class Wait(NamedTuple):
    """Since when pods have waited, and whether that is longer than its patience."""

    since_ms: int
    overdue: bool = False


class Precedence(NamedTuple):
    """How things stood when a preemptor got its place: the last arrival, and its tree's count of releases."""

    arrival: int
    releases: int


class ScaleUp(NamedTuple):
    """The quota that a workload would use if nodes came, and whether its pods ask for them."""

    usage: tuple[tuple[str, str, int], ...]
    is_asked: bool


class Padding(NamedTuple):
    """What the pods of a pod set were found to have beyond its template. The requests are an average."""

    requests: tuple[tuple[str, int], ...] = ()
    tolerations: tuple[Toleration, ...] = ()


class WorkloadStatus(Struct, frozen=True, kw_only=True, gc=False):
    state: State = Unadmitted.BLOCKED
    ref: WorkloadRef
    uid: str | None = None
    priority: int = 0
    # Unix time, which orders its queue.
    queued_ms: int = 0
    # How long it was expected to run when it first queued, if short work is served first.
    length_ms: int = 0
    arrival: int = 0
    # When it came, by the clock and by the count of the scheduling queue.
    since_ms: int = 0
    turn: int = 0
    # By pod set.
    succeeded: Mapping[str, int] = {}
    paddings: Mapping[str, Padding] = {}
    # While it is admitted, the size of each pod set that could be admitted in part.
    counts: Mapping[str, int] = {}
    # How long its past admissions lasted.
    ran_ms: int = 0

    reported: Reported | None = None
    # The pods above its count that have had an Inadmissible of their own.
    reported_surplus: tuple[str, ...] = ()
    revocation: Revocation | None = None
    # Its Job is suspended, and should not be.
    owes_admit: bool = False
    # Somebody suspended its job while it ran, and has not resumed it.
    is_held: bool = False
    # We have asked for its job to be suspended, and have yet to see that.
    awaits_suspension: bool = False
    scale_up: ScaleUp | None = None
    # The answers of its admission checks have been used for an admission.
    spent_checks: bool = False
    # The admission that Kueue gave it has been taken over.
    took_grant: bool = False
    placeholders_expired: bool = False
    precedence: Precedence | None = None

    # When its backoff ends.
    requeue: Deadline | None = None
    empty_since_ms: int | None = None
    wait: Wait | None = None
    timeouts: int = 0
    rollbacks: int = 0
    # Since it last started: its rollbacks, and its admissions that came after a wait for victims.
    false_starts: int = 0
    preemptions: int = 0
    # The extenders' refusals, by pod and then by node, between their answer and its next attempt.
    refusals: Mapping[str, Mapping[str, str]] | None = None
