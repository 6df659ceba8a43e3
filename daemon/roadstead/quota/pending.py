"""The workloads that wait for one queue. Each is in the heap, parked or in flight.

Workloads that ask for the same thing share a lane, and a lane parks and wakes as one. So when one of
them finds no room the others are not tried, and a flush costs the same however long the backlog is.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple

from roadstead.queueing.heap import KeyHeap


class Wait(IntEnum):
    """What a parked workload waits for. Whatever ends one of these also ends those after it."""

    QUOTA = 1
    NODE_ROOM = 2
    ANY_CHANGE = 3


class Item(NamedTuple):
    key: str
    order: tuple[Any, ...]
    # Equal for workloads that would get the same verdict.
    likeness: Hashable
    namespace: str = ""
    backing_off: bool = False


@dataclass(slots=True, eq=False)
class _Lane:
    namespace: str
    heap: KeyHeap = field(default_factory=KeyHeap)
    parked: Wait | None = None


class PendingQueue:
    def __init__(self, *, admits: Callable[[str], bool] = lambda _: True) -> None:
        """`admits` says whether a namespace may use the queue."""
        self.admits = admits
        # An inactive queue takes and counts workloads, but is not served.
        self.active = True
        self.pops, self.flushed_at = 0, -1
        self._items: dict[str, Item] = {}
        self._lanes: dict[Hashable, _Lane] = {}
        self._parked_lanes: dict[Hashable, _Lane] = {}
        # The first workload of each lane that is not parked.
        self._heads = KeyHeap()
        # Those that are parked on their own.
        self._aside: dict[str, Wait] = {}
        # Each with the number of its pop, and the version that was popped.
        self._flights: dict[str, tuple[int, Item]] = {}

    # Views

    def __len__(self) -> int:
        return len(self._items)

    def __contains__(self, key: str) -> bool:
        return key in self._items

    @property
    def parked_count(self) -> int:
        return len(self._aside) + sum(len(lane.heap) for lane in self._parked_lanes.values())

    @property
    def active_count(self) -> int:
        """Those in the heap or in flight."""
        return len(self) - self.parked_count

    def snapshot(self) -> list[str]:
        """All of them, in queue order."""
        return sorted(self._items, key=lambda key: (self._items[key].order, key))

    def dump(self) -> list[str]:
        return [key for key in self.snapshot() if key not in self._flights and not self.waits_for(key)]

    def dump_inadmissible(self) -> list[str]:
        return [key for key in self.snapshot() if self.waits_for(key)]

    def waits_for(self, key: str) -> Wait | None:
        """None unless it is parked."""
        if key in self._aside or key in self._flights or key not in self._items:
            return self._aside.get(key)
        return self._lanes[self._items[key].likeness].parked

    def is_aside(self, key: str) -> bool:
        return key in self._aside

    def is_in_flight(self, key: str) -> bool:
        return key in self._flights

    def is_unchanged(self, key: str) -> bool:
        """Whether it is still in flight, in the version that was popped."""
        return key in self._flights and self._flights[key][1] == self._items[key]

    def head(self) -> str | None:
        first = self._heads.peek()
        return first[-1] if first else None

    # Changes

    def put(self, item: Item) -> bool:
        """Add or update, and say whether that was news. One that asks for the same stays where it is."""
        old = self._items.get(item.key)
        if old == item:
            return False
        in_heap = old is not None and not self.waits_for(item.key)
        if item.key not in self._flights:
            self.remove(item.key)
        self._items[item.key] = item
        if item.key in self._flights:
            return True
        if item.backing_off and not in_heap:
            self._aside[item.key] = Wait.QUOTA
        else:
            self._join_lane(item)
        return True

    def remove(self, key: str) -> None:
        item = self._items.pop(key, None)
        if item is not None and not self._flights.pop(key, None) and not self._aside.pop(key, None):
            self._leave_lane(item)

    def pop(self) -> str | None:
        self.pops += 1
        key = self.head()
        if key is not None:
            self._leave_lane(self._items[key])
            self._flights[key] = self.pops, self._items[key]
        return key

    def amend(self, item: Item) -> None:
        """Update a workload in flight with what its own verdict has changed, which is no reason to retry."""
        self._items[item.key] = item
        self._flights[item.key] = self._flights[item.key][0], item

    def park_alike(self, key: str, wait: Wait) -> None:
        """Park the lane of this workload, along with whatever joins it before the next flush."""
        likeness = self._items[key].likeness
        if (lane := self._lanes.get(likeness)) is not None:
            if first := lane.heap.peek():
                self._heads.discard(first[-1])
            lane.parked = wait
            self._parked_lanes[likeness] = lane

    def give_back(self, key: str, wait: Wait | None, *, alone: bool = False) -> bool:
        """End a flight that failed, and say whether that put the workload in the heap.

        With no `wait` the failure is immediate. A flush or an update since the pop also means the heap,
        because the verdict may be stale.
        """
        flight = self._flights.pop(key, None)
        if flight is None:
            return False
        item = self._items[key]
        if self.flushed_at >= flight[0] or item != flight[1]:
            wait = None
        if item.backing_off or (wait and alone):
            self._aside[key] = wait or Wait.QUOTA
            return False
        self._join_lane(item)
        if wait is not None:
            self.park_alike(key, wait)
        return not self.waits_for(key)

    def park(self, key: str, wait: Wait, *, alone: bool) -> None:
        """Put a workload back as a snapshot had it."""
        if not alone:
            self.park_alike(key, wait)
            return
        if key not in self._aside:
            self._leave_lane(self._items[key])
        self._aside[key] = wait

    def flush(self, ended: Wait = Wait.QUOTA) -> bool:
        """Move to the heap what may now succeed, and say whether there was any."""
        self.flushed_at = self.pops
        moved = False
        for likeness, lane in list(self._parked_lanes.items()):
            if lane.parked and lane.parked >= ended and self.admits(lane.namespace):
                del self._parked_lanes[likeness]
                lane.parked, moved = None, True
                self._show_head(lane)
        for key, wait in list(self._aside.items()):
            item = self._items[key]
            if wait >= ended and not item.backing_off and self.admits(item.namespace):
                del self._aside[key]
                self._join_lane(item)
                moved = True
        return moved

    def _join_lane(self, item: Item) -> None:
        lane = self._lanes.get(item.likeness)
        if lane is None:
            lane = self._lanes[item.likeness] = _Lane(item.namespace)
        if first := lane.heap.peek():
            self._heads.discard(first[-1])
        lane.heap.push(item.key, *item.order)
        self._show_head(lane)

    def _leave_lane(self, item: Item) -> None:
        lane = self._lanes[item.likeness]
        lane.heap.discard(item.key)
        self._heads.discard(item.key)
        if lane.heap:
            self._show_head(lane)
        else:
            del self._lanes[item.likeness]
            self._parked_lanes.pop(item.likeness, None)

    def _show_head(self, lane: _Lane) -> None:
        if lane.parked is None and (first := lane.heap.peek()) and first[-1] not in self._heads:
            self._heads.push(first[-1], *first[:-1])
