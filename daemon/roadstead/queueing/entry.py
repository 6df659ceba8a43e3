"""A pending pod's record in the queue."""

from dataclasses import dataclass
from enum import StrEnum, auto

from msgspec import Struct

from roadstead.model.pod import Pod
from roadstead.queueing.hints import Rejector

_MOST_WAKES = 8


class Place(StrEnum):
    ACTIVE = "active"
    BACKOFF = "backoff"
    ERROR_BACKOFF = "error-backoff"
    UNSCHEDULABLE = "unschedulable"
    GATED = "gated"
    IN_FLIGHT = "in-flight"
    ASSUMED = "assumed"


class Verdict(StrEnum):
    """How an attempt ended. It takes effect when the pod's flight does."""

    UNDECIDED = auto()
    BOUND = auto()
    REJECTED = auto()
    ERROR = auto()
    SKIPPED = auto()


class Wake(Struct, frozen=True, gc=False):
    """An event that got a rejected pod another attempt. It is kept only to be shown."""

    wall_ms: int
    event: str
    subject: str = ""
    # It came while the pod was in flight.
    replayed: bool = False


class SavedEntry(Struct, frozen=True, array_like=True, gc=False):
    key: str
    place: Place
    arrival: int
    queued_ms: int
    first_active_ms: int | None
    attempts: int
    rejections: int
    errors: int
    rejectors: tuple[str, ...]
    reported: tuple[str, ...] | None


@dataclass(slots=True, eq=False)
class Entry:
    pod: Pod
    arrival: int
    queued_ms: int
    place: Place = Place.GATED
    first_active_ms: int | None = None
    attempts: int = 0
    rejections: int = 0
    # In a row.
    errors: int = 0
    verdict: Verdict = Verdict.UNDECIDED
    rejectors: tuple[Rejector, ...] = ()
    # The kinds of reason in the last Unschedulable that was sent.
    reported: tuple[str, ...] | None = None
    # The latest, oldest first. Snapshots leave them out.
    wakes: tuple[Wake, ...] = ()

    def note(self, wake: Wake) -> None:
        self.wakes = (*self.wakes[1 - _MOST_WAKES :], wake)

    def saved(self) -> SavedEntry:
        rejectors = tuple(rejector.id for rejector in self.rejectors)
        counters = (self.attempts, self.rejections, self.errors)
        times = (self.queued_ms, self.first_active_ms)
        return SavedEntry(self.pod.key, self.place, self.arrival, *times, *counters, rejectors, self.reported)

    @classmethod
    def restored(cls, pod: Pod, saved: SavedEntry, rejectors: tuple[Rejector, ...]) -> "Entry":
        return cls(
            pod,
            saved.arrival,
            saved.queued_ms,
            first_active_ms=saved.first_active_ms,
            attempts=saved.attempts,
            rejections=saved.rejections,
            errors=saved.errors,
            rejectors=rejectors,
            reported=saved.reported,
        )
