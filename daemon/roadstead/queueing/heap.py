"""A priority queue of keys, any of which can be removed or reordered."""

import heapq
from collections.abc import Iterator
from typing import Any


class KeyHeap:
    """Smallest order first, then smallest key. A removed item stays in the heap until it surfaces."""

    def __init__(self) -> None:
        self._heap: list[tuple[Any, ...]] = []
        self._live: dict[str, tuple[Any, ...]] = {}

    def __len__(self) -> int:
        return len(self._live)

    def __contains__(self, key: str) -> bool:
        return key in self._live

    def __iter__(self) -> Iterator[str]:
        """In order, which takes a sort."""
        return (item[-1] for item in sorted(self._live.values()))

    def push(self, key: str, *order: Any) -> None:
        item = self._live[key] = (*order, key)
        heapq.heappush(self._heap, item)
        if len(self._heap) > 2 * len(self._live) + 64:
            self._heap = list(self._live.values())
            heapq.heapify(self._heap)

    def discard(self, key: str) -> None:
        self._live.pop(key, None)

    def peek(self) -> tuple[Any, ...] | None:
        """The first item: its order, then its key."""
        heap = self._heap
        while heap and self._live.get(heap[0][-1]) is not heap[0]:
            heapq.heappop(heap)
        return heap[0] if heap else None

    def pop(self) -> str:
        while True:
            item = heapq.heappop(self._heap)
            key: str = item[-1]
            if self._live.get(key) is item:
                del self._live[key]
                return key

    def pop_due(self, limit: int) -> Iterator[str]:
        """Pop every key whose order starts with a number that is at most `limit`."""
        while (first := self.peek()) is not None and first[0] <= limit:
            yield self.pop()
