"""The queue's record of a pending pod or workload."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Any

from msgspec import Struct

from roadstead.model.pod import Pod
from roadstead.queueing.hints import Blocker, Rejector

_MAX_WAKES = 8
# When short work is served first, work queues as if it had come this many times its length later.
LENGTH_WEIGHT = 100


class Place(StrEnum):
    ACTIVE = "active"
    BACKOFF = "backoff"
    ERROR_BACKOFF = "error-backoff"
    UNSCHEDULABLE = "unschedulable"
    GATED = "gated"
    IN_FLIGHT = "in-flight"
    ASSUMED = "assumed"
    # A workload that waits for the outcome of an earlier one which asks for the same.
    BEHIND = "behind"


class Verdict(StrEnum):
    """How an attempt ended. It takes effect when the entry's flight does."""

    UNDECIDED = auto()
    BOUND = auto()
    REJECTED = auto()
    ERROR = auto()
    SKIPPED = auto()


class Wake(Struct, frozen=True, gc=False):
    """An event that got a rejected entry another attempt. It is kept only to be shown."""

    wall_ms: int
    event: str
    subject: str = ""
    # It came while the entry was in flight.
    replayed: bool = False


@dataclass(slots=True, eq=False)
class Entry:
    key: str
    arrival: int
    queued_ms: int
    place: Place = Place.GATED
    first_active_ms: int | None = None
    attempts: int = 0
    rejections: int = 0
    # In a row.
    errors: int = 0
    verdict: Verdict = Verdict.UNDECIDED
    # The latest, oldest first. Snapshots leave them out.
    wakes: tuple[Wake, ...] = ()

    @property
    def blockers(self) -> Iterable[Blocker]:
        """Who refused its last attempt, each with what it is to be asked about."""
        raise NotImplementedError

    def note(self, wake: Wake) -> None:
        self.wakes = (*self.wakes[1 - _MAX_WAKES :], wake)


@dataclass(slots=True, eq=False, kw_only=True)
class PodEntry(Entry):
    pod: Pod
    rejectors: tuple[Rejector, ...] = ()
    # The kinds of reason in the last Unschedulable that was sent.
    reported: tuple[str, ...] | None = None
    # How long it was expected to run when it came, if short work is served first.
    length_ms: int = 0

    @property
    def blockers(self) -> Iterable[Blocker]:
        return [(rejector, self.pod) for rejector in self.rejectors]

    @property
    def order(self) -> tuple[int, int, int]:
        """Among the active pods. The smallest goes first."""
        return -self.pod.priority, self.queued_ms + LENGTH_WEIGHT * self.length_ms, self.arrival

    @property
    def rank(self) -> tuple[int, int, int]:
        """What a workload's rank is compared with."""
        return -self.pod.priority, self.queued_ms, self.arrival


class Request(Struct, frozen=True, gc=False):
    """What the queue must know of a workload. Any change to it earns the workload another attempt."""

    order: tuple[Any, ...]
    # Equal for workloads that would get the same verdict.
    likeness: Hashable
    # It is held back until it is put again without this.
    gated: bool = False
    # If not, it gets an attempt of its own whatever its likeness, so that it is told why it waits.
    was_refused: bool = False
    # Its LocalQueue, if its queue serves those by their past usage.
    share: str = ""


@dataclass(slots=True, eq=False, kw_only=True)
class WorkloadEntry(Entry):
    workload: Any
    request: Request
    refused_by: tuple[Blocker, ...] = ()
    # Whether its last refusal holds for every workload of its likeness.
    is_typical: bool = False

    @property
    def blockers(self) -> Iterable[Blocker]:
        return self.refused_by
