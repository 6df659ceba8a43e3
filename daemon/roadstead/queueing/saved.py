"""A pod's entry as snapshots store it, by position."""

from collections.abc import Mapping
from typing import Self

from msgspec import Struct

from roadstead.model.pod import Pod
from roadstead.queueing.entry import PodEntry
from roadstead.queueing.hints import Rejector


class SavedEntry(Struct, frozen=True, array_like=True, gc=False):
    key: str
    place: str
    arrival: int
    queued_ms: int
    first_active_ms: int | None
    attempts: int
    rejections: int
    errors: int
    rejectors: tuple[str, ...]
    reported: tuple[str, ...] | None
    length_ms: int = 0

    @classmethod
    def of(cls, entry: PodEntry) -> Self:
        rejectors = tuple(rejector.id for rejector in entry.rejectors)
        times = (entry.queued_ms, entry.first_active_ms)
        counters = (entry.attempts, entry.rejections, entry.errors)
        return cls(
            entry.key,
            entry.place.value,
            entry.arrival,
            *times,
            *counters,
            rejectors,
            entry.reported,
            entry.length_ms,
        )

    def restore(self, pod: Pod, rejectors: Mapping[str, Rejector]) -> PodEntry:
        return PodEntry(
            self.key,
            self.arrival,
            self.queued_ms,
            first_active_ms=self.first_active_ms,
            attempts=self.attempts,
            rejections=self.rejections,
            errors=self.errors,
            pod=pod,
            rejectors=tuple(rejectors[name] for name in self.rejectors if name in rejectors),
            reported=self.reported,
            length_ms=self.length_ms,
        )
