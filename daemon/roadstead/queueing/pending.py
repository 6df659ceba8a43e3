"""The order of the workloads that wait for one quota queue.

Workloads that ask for the same share a *lane*. Only a lane's first is tried or parked, and the others stay
behind it, so a refusal and a wake cost the same however long the backlog is.
"""

from collections.abc import Hashable

from roadstead.queueing.entry import Place, WorkloadEntry
from roadstead.queueing.heap import KeyHeap


class PendingQueue:
    """Only the SchedulingQueue changes it."""

    def __init__(self, *, strict: bool = False) -> None:
        """In a strict queue, a first workload that is refused blocks the rest."""
        self.is_strict = strict
        self.entries: dict[str, WorkloadEntry] = {}
        self.active = KeyHeap()
        # All that are not gated, if the queue is strict.
        self._line = KeyHeap()
        self._lanes: dict[Hashable, KeyHeap] = {}

    def __len__(self) -> int:
        return len(self.entries)

    def in_order(self) -> list[WorkloadEntry]:
        return sorted(self.entries.values(), key=lambda entry: (entry.request.order, entry.key))

    def first(self) -> WorkloadEntry | None:
        """The workload whose turn it is. In a strict queue it need not be active."""
        first = (self._line if self.is_strict else self.active).peek()
        return self.entries[first[-1]] if first else None

    def add(self, entry: WorkloadEntry) -> None:
        self.entries[entry.key] = entry
        if self.is_strict and not entry.request.gated:
            self._line.push(entry.key, *entry.request.order)

    def remove(self, entry: WorkloadEntry) -> None:
        del self.entries[entry.key]
        self._line.discard(entry.key)

    def forget_lanes(self) -> None:
        self._lanes.clear()

    def join_lane(self, entry: WorkloadEntry) -> bool:
        """Returns whether the entry is behind another."""
        if (lane := self._lanes.get(entry.request.likeness)) is None:
            lane = self._lanes[entry.request.likeness] = KeyHeap()
        lane.push(entry.key, *entry.request.order)
        return lane.peek() != (*entry.request.order, entry.key)

    def leave_lane(self, entry: WorkloadEntry) -> WorkloadEntry | None:
        """Returns the workload that was behind it, and now needs an attempt of its own."""
        lane = self._lanes.get(entry.request.likeness)
        if lane is None or entry.key not in lane:
            return None
        lane.discard(entry.key)
        if (first := lane.peek()) is None:
            del self._lanes[entry.request.likeness]
            return None
        successor = self.entries[first[-1]]
        return successor if successor.place is Place.BEHIND else None
