"""The order of the workloads that wait for one quota queue.

Workloads that ask for the same share a *lane*. Only a lane's first is tried or parked, and the others stay
behind it, so a refusal and a wake cost the same however long the backlog is.
"""

from collections.abc import Callable, Hashable
from typing import Any

from roadstead.queueing.entry import Place, WorkloadEntry
from roadstead.queueing.heap import KeyHeap


class PendingQueue:
    """Only the SchedulingQueue changes it."""

    def __init__(self, *, strict: bool = False) -> None:
        """In a strict queue, a first workload that is refused blocks the rest."""
        self.is_strict = strict
        self.entries: dict[str, WorkloadEntry] = {}
        # If it is set, the share that has used least goes first, whatever the priorities.
        self.usage_of: Callable[[str], float] | None = None
        # By share: the active ones or, if the queue is strict, all that are not gated.
        self._lines: dict[str, KeyHeap] = {}
        self._lanes: dict[Hashable, KeyHeap] = {}

    def __len__(self) -> int:
        return len(self.entries)

    def in_order(self) -> list[WorkloadEntry]:
        return sorted(self.entries.values(), key=self.rank_of)

    def rank_of(self, entry: WorkloadEntry) -> tuple[Any, ...]:
        """The smallest goes first. The first item of an order comes before any share."""
        order = entry.request.order
        if self.usage_of is None:
            return order, entry.key
        return order[0], self.usage_of(entry.request.share), order, entry.key

    def first(self) -> WorkloadEntry | None:
        """The workload whose turn it is. In a strict queue it need not be active."""
        firsts = [self.entries[first[-1]] for line in self._lines.values() if (first := line.peek())]
        return firsts[0] if len(firsts) == 1 else min(firsts, key=self.rank_of, default=None)

    def add(self, entry: WorkloadEntry) -> None:
        self.entries[entry.key] = entry
        if self.is_strict and not entry.request.gated:
            self._line_up(entry)

    def remove(self, entry: WorkloadEntry) -> None:
        del self.entries[entry.key]
        self._leave_line(entry)

    def activate(self, entry: WorkloadEntry) -> None:
        if not self.is_strict:
            self._line_up(entry)

    def deactivate(self, entry: WorkloadEntry) -> None:
        if not self.is_strict:
            self._leave_line(entry)

    def forget_lanes(self) -> None:
        self._lanes.clear()

    def join_lane(self, entry: WorkloadEntry) -> bool:
        """Returns whether the entry is behind another."""
        if (lane := self._lanes.get(entry.request.likeness)) is None:
            lane = self._lanes[entry.request.likeness] = KeyHeap()
        lane.push(entry.key, *entry.request.order)
        return lane.peek() != (*entry.request.order, entry.key)

    def tried_for(self, entry: WorkloadEntry) -> WorkloadEntry:
        """The entry whose attempts answer for this one: its lane's first if it is behind, or else itself."""
        lane = self._lanes.get(entry.request.likeness) if entry.place is Place.BEHIND else None
        return self.entries[first[-1]] if lane and (first := lane.peek()) else entry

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

    def _line_up(self, entry: WorkloadEntry) -> None:
        if (line := self._lines.get(entry.request.share)) is None:
            line = self._lines[entry.request.share] = KeyHeap()
        line.push(entry.key, *entry.request.order)

    def _leave_line(self, entry: WorkloadEntry) -> None:
        if (line := self._lines.get(entry.request.share)) is not None:
            line.discard(entry.key)
            if not line:
                del self._lines[entry.request.share]
