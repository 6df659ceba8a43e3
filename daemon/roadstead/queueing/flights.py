"""The events that pods in flight are missing.

An attempt judges the cluster as it was, so the event that would help a pod can arrive while the pod
is in no waiting place. One list, shared by all flights, closes that gap: each flight remembers where
the list ended when it began.
"""

from bisect import bisect_left
from collections import OrderedDict, deque
from collections.abc import Hashable, Iterable, Iterator
from heapq import merge
from itertools import islice
from operator import itemgetter

from roadstead.cluster.changes import Change
from roadstead.queueing.entry import Entry


class Flights:
    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._events: deque[Change] = deque()
        # The same events with their positions, so that a replay never reads those that it has no use for.
        self._by_subject: dict[Hashable, deque[tuple[int, Change]]] = {}
        # How many events have been dropped from the front, and where each flight began, oldest first.
        self._dropped = 0
        self._markers: OrderedDict[Entry, int] = OrderedDict()

    def __len__(self) -> int:
        return len(self._markers)

    def __iter__(self) -> Iterator[Change]:
        return iter(self._events)

    @property
    def stored_events(self) -> int:
        return len(self._events)

    def current(self) -> list[Entry]:
        return list(self._markers)

    def begin(self, flight: Entry) -> None:
        self._markers[flight] = self._dropped + len(self._events)

    def record(self, change: Change) -> None:
        if self._markers:
            subject = _subject(change)
            if subject not in self._by_subject:
                self._by_subject[subject] = deque()
            self._by_subject[subject].append((self._dropped + len(self._events), change))
            self._events.append(change)
            if len(self._events) > self._capacity:
                self._drop(1)

    def missed_by(self, flight: Entry) -> Iterable[Change] | None:
        """Those meant for it or that its rejectors subscribe to, oldest first.

        None if the list overflowed, so that anything may have happened.
        """
        start = self._markers[flight]
        if start < self._dropped:
            return None
        subjects: set[Hashable] = {flight}
        for rejector in flight.rejectors:
            if rejector.topics is None:
                return islice(self._events, start - self._dropped, None)
            subjects |= rejector.topics
        lists = [self._by_subject[subject] for subject in subjects & self._by_subject.keys()]
        later = [islice(each, bisect_left(each, start, key=itemgetter(0)), None) for each in lists]
        return map(itemgetter(1), merge(*later)) if later else ()

    def done(self, flight: Entry) -> None:
        """Harmless when repeated."""
        self._markers.pop(flight, None)
        if self._events:
            oldest = next(iter(self._markers.values()), self._dropped + len(self._events))
            self._drop(oldest - self._dropped)

    def _drop(self, count: int) -> None:
        for _ in range(count):
            subject = _subject(self._events.popleft())
            self._by_subject[subject].popleft()
            if not self._by_subject[subject]:
                del self._by_subject[subject]
            self._dropped += 1


def _subject(change: Change) -> Hashable:
    """An event that is meant for one pod alone has that pod's entry as its `new`."""
    return change.new if type(change.new) is Entry else change.topic
