"""The record of every move, live or lately ended."""

from collections.abc import Iterator
from enum import Enum, StrEnum, auto

from msgspec import Struct

from roadstead.queueing.heap import KeyHeap


class Phase(StrEnum):
    PENDING = "Pending"
    RUNNING = "Running"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"
    ABORTED = "Aborted"


FINAL_PHASES = (Phase.SUCCEEDED, Phase.FAILED, Phase.ABORTED)


class Reason(StrEnum):
    CREATED = "Created"
    RESERVATION_CREATED = "ReservationCreated"
    RESERVATION_SCHEDULED = "ReservationScheduled"
    EVICTION = "Eviction"
    POD_PENDING = "PodPending"
    BOUND_POD_READY = "BoundPodReady"
    EVICT_COMPLETE = "EvictComplete"
    POD_SCHEDULED = "PodScheduled"
    TIMEOUT = "Timeout"
    INVALID_POD_REF = "InvalidPodRef"
    MISSING_POD = "MissingPod"
    MISSING_RESERVATION = "MissingReservation"
    FORBIDDEN = "ForbiddenMigratePod"
    WITHDRAWN = "Withdrawn"
    NO_LONGER_NEEDED = "NoLongerNeeded"
    DRY_RUN = "DryRun"


class Stage(StrEnum):
    """What has become of the pod. The wire's phases do not tell these apart."""

    WAITING = auto()
    EVICTING = auto()
    # It has left, and its replacement is awaited or followed.
    REPLACING = auto()
    # It went before it was evicted.
    POD_LOST = "pod-lost"


class SavedJob(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A Job as snapshots store it, so a field is never renamed or removed, and a new one has a default."""

    name: str
    pod: str
    uid: str | None = None
    phase: str = "Pending"
    stage: str = "waiting"
    reason: str = ""
    message: str = ""
    strategy: str | None = None
    beneficiary: str | None = None
    evicts_directly: bool = False
    source: str = ""
    workload: str | None = None
    node: str = ""
    created_wall_ms: int = 0
    ended_wall_ms: int = 0
    expires_ms: int = 0
    started_seq: int = 0
    reports_readiness: bool = False
    replacement: str = ""
    strangers: tuple[str, ...] = ()
    settles_ms: int = 0
    withdrawn: bool = False
    left: tuple[str, ...] = ()


class Job(Struct, frozen=True, kw_only=True, gc=False):
    name: str
    pod: str
    uid: str | None = None
    phase: Phase = Phase.PENDING
    stage: Stage = Stage.WAITING
    reason: str = ""
    message: str = ""
    # None for a job from a manifest.
    strategy: str | None = None
    # The waiting pod or gang that it makes room for.
    beneficiary: str | None = None
    evicts_directly: bool = False
    # The pod's node and controller. A job from a manifest learns them when it starts.
    source: str = ""
    workload: str | None = None
    # The reserved node, or the one that the replacement was given.
    node: str = ""
    created_wall_ms: int = 0
    ended_wall_ms: int = 0
    # When a live job times out, or an ended one is forgotten.
    expires_ms: int = 0
    # Jobs that start earlier evict earlier.
    started_seq: int = 0
    # Whether the pod had a Ready condition, and so its replacement can be expected to get one.
    reports_readiness: bool = False
    replacement: str = ""
    # The controller's new pods that ask for something else, and when one of them may count after all.
    strangers: tuple[str, ...] = ()
    settles_ms: int = 0
    # Its manifest has been deleted.
    withdrawn: bool = False
    # The nodes that the replacement is not to be sent back to for balance.
    left: tuple[str, ...] = ()

    @property
    def evicted(self) -> bool:
        return self.stage in (Stage.EVICTING, Stage.REPLACING)

    @property
    def pod_gone(self) -> bool:
        return self.stage in (Stage.REPLACING, Stage.POD_LOST)

    @property
    def is_live(self) -> bool:
        return self.phase not in FINAL_PHASES

    @property
    def has_its_pod(self) -> bool:
        """Whether it is about one pod for good, rather than about whichever has that name."""
        return self.phase is Phase.RUNNING or self.strategy is not None


class By(Enum):
    """The ways of finding live jobs."""

    # The pod or its replacement.
    POD = auto()
    WORKLOAD = auto()
    DESTINATION = auto()
    BENEFICIARY = auto()
    STEP = auto()
    # The workload, or else the pod's own key, under which a replacement is awaited.
    AWAITED = auto()


EVICTED = "Evicted"


class Jobs:
    def __init__(self) -> None:
        self.all: dict[str, Job] = {}
        self.live: dict[str, Job] = {}
        # When each live job is next looked at, and when each ended one is forgotten.
        self.visits, self.removals = KeyHeap(), KeyHeap()
        self._visits_ms: dict[str, int] = {}
        self._index: dict[tuple[By, str | None], set[str]] = {}

    def find(self, by: By, value: str | None) -> list[Job]:
        """In the order of their names."""
        return [self.all[name] for name in sorted(self._index.get((by, value), ()))]

    def count(self, by: By, value: str | None) -> int:
        return len(self._index.get((by, value), ()))

    def put(self, job: Job) -> Job:
        self._unindex(job.name)
        self.all[job.name] = job
        if job.is_live:
            self.live[job.name] = job
            for entry in _entries(job):
                self._index.setdefault(entry, set()).add(job.name)
        else:
            self.visits.discard(job.name)
            # A manifest's record lasts as long as it does, or its next version would start it again.
            if job.strategy is not None:
                self.removals.push(job.name, job.expires_ms)
        return job

    def forget(self, name: str) -> None:
        self._unindex(name)
        del self.all[name]
        self._visits_ms.pop(name, None)
        self.visits.discard(name)
        self.removals.discard(name)

    def visit_at(self, job: Job, at_ms: int) -> None:
        self.visits.push(job.name, at_ms, job.started_seq)
        self._visits_ms[job.name] = at_ms

    def visit_times(self) -> dict[str, int]:
        return {name: self._visits_ms[name] for name in self.visits}

    def _unindex(self, name: str) -> None:
        if (old := self.live.pop(name, None)) is not None:
            for entry in set(_entries(old)):
                self._index[entry].remove(name)
                if not self._index[entry]:
                    del self._index[entry]


def _entries(job: Job) -> Iterator[tuple[By, str]]:
    yield By.STEP, job.phase.value
    yield By.POD, job.pod
    if job.evicted:
        yield By.STEP, EVICTED
    if job.replacement:
        yield By.POD, job.replacement
    elif job.evicted and not job.evicts_directly:
        yield By.AWAITED, job.workload or job.pod
    if job.workload:
        yield By.WORKLOAD, job.workload
    if job.node:
        yield By.DESTINATION, job.node
    if job.beneficiary:
        yield By.BENEFICIARY, job.beneficiary
