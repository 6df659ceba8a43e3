"""The events that pods in flight are missing.

An attempt judges the cluster as it was, so the event that would help a pod can arrive while the pod
is in no waiting place. One list, shared by all flights, closes that gap: each flight remembers where
the list ended when it began.
"""

from collections import OrderedDict, deque
from collections.abc import Hashable, Iterable, Iterator
from itertools import islice

from roadstead.cluster.changes import Change


class Flights:
    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._events: deque[Change] = deque()
        # How many events have been dropped from the front, and where each flight began, oldest first.
        self._dropped = 0
        self._markers: OrderedDict[Hashable, int] = OrderedDict()

    def __len__(self) -> int:
        return len(self._markers)

    def __iter__(self) -> Iterator[Change]:
        return iter(self._events)

    @property
    def stored_events(self) -> int:
        return len(self._events)

    def current(self) -> list[Hashable]:
        return list(self._markers)

    def begin(self, flight: Hashable) -> None:
        self._markers[flight] = self._dropped + len(self._events)

    def record(self, change: Change) -> None:
        if self._markers:
            self._events.append(change)
            if len(self._events) > self._capacity:
                self._drop(1)

    def missed_by(self, flight: Hashable) -> Iterable[Change] | None:
        """Oldest first. None if the list overflowed, so that anything may have happened."""
        skipped = self._markers[flight] - self._dropped
        return None if skipped < 0 else islice(self._events, skipped, None)

    def done(self, flight: Hashable) -> None:
        """Harmless when repeated."""
        self._markers.pop(flight, None)
        if self._events:
            oldest = next(iter(self._markers.values()), self._dropped + len(self._events))
            self._drop(oldest - self._dropped)

    def _drop(self, count: int) -> None:
        for _ in range(count):
            self._events.popleft()
            self._dropped += 1
