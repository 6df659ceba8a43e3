"""A controller's timers, by key, and the one formula for backing off."""

from collections.abc import Iterator

from roadstead.cluster.clock import Clock, Deadline
from roadstead.queueing.heap import KeyHeap


class Timers:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._once, self._periodic = KeyHeap(), KeyHeap()

    def __contains__(self, key: str) -> bool:
        return key in self._once or key in self._periodic

    def set(self, key: str, due: Deadline | None) -> None:
        """In place of any other timer with this key."""
        self._once.discard(key)
        self._periodic.discard(key)
        if due is not None:
            (self._periodic if due.periodic else self._once).push(key, due.at_ms)

    def deadline(self) -> Deadline | None:
        once, periodic = self._once.peek(), self._periodic.peek()
        if once is None:
            return None if periodic is None else Deadline(periodic[0], periodic=True)
        return Deadline(min(once[0], (periodic or once)[0]))

    def pop_due(self) -> Iterator[str]:
        yield from self._once.pop_due(self._clock.now_ms)
        yield from self._periodic.pop_due(self._clock.now_ms)


def backoff_ms(first_seconds: float, doublings: int, max_seconds: float) -> int:
    return round(1000 * min(first_seconds * (1 << min(max(doublings, 0), 62)), max_seconds))
