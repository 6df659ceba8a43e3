"""The events that pods in flight are missing.

An attempt judges the cluster as it was, so the event that would help a pod can arrive while the pod
is in no waiting place. One list, shared by all flights, closes that gap: each flight remembers where
the list ended when it began.
"""

from bisect import bisect_left, insort
from collections import OrderedDict, deque
from collections.abc import Hashable, Iterable, Iterator, Set
from heapq import merge
from itertools import islice
from operator import itemgetter

from roadstead.cluster.changes import Change
from roadstead.queueing.entry import Entry
from roadstead.queueing.hints import Rejector, topics_of

_WORTH_SIFTING = 4
_position = itemgetter(0)


class Flights:
    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._events: deque[Change] = deque()
        # The same events with their positions, so that a replay never reads those that it has no use for.
        self._by_subject: dict[Hashable, deque[tuple[int, Change]]] = {}
        # How many events have been dropped from the front, and where each flight began, oldest first.
        self._dropped = 0
        self._markers: OrderedDict[Entry, int] = OrderedDict()
        # For each flight that has been sifted: the first event that each of its rejectors finds helpful.
        self._sifted: dict[Entry, list[tuple[int, Change]]] = {}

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
        if flight in self._sifted:
            events: Iterable[tuple[int, Change]] = self._sifted[flight]
            if flight in self._by_subject:
                events = merge(events, self._since(start, {flight}), key=_position)
        else:
            topics = topics_of(flight.rejectors)
            events = self._since(start, None if topics is None else {flight, *topics})
        return (change for _, change in events)

    def sift(self, rejected: list[Entry]) -> None:
        """Prepare the replays of flights that are about to end together.

        Asking about every event for every pod would cost their product. The rejectors' indexes of parked
        pods give the same answers for all of them at once.
        """
        if len(rejected) < _WORTH_SIFTING:
            return
        start = max(min(self._markers[entry] for entry in rejected), self._dropped)
        self._sifted = {entry: [] for entry in rejected}
        for rejector in dict.fromkeys(each for entry in rejected for each in entry.rejectors):
            self._sift_through(
                rejector, {each.pod.key: each for each in rejected if rejector in each.rejectors}, start
            )

    def done(self, flight: Entry) -> None:
        """Harmless when repeated."""
        self._markers.pop(flight, None)
        self._sifted.pop(flight, None)
        if self._events:
            oldest = next(iter(self._markers.values()), self._dropped + len(self._events))
            if oldest > self._dropped:
                self._drop(oldest - self._dropped)

    def _sift_through(self, rejector: Rejector, waiting: dict[str, Entry], start: int) -> None:
        topics = rejector.topics
        if not self._events or (topics is not None and self._by_subject.keys().isdisjoint(topics)):
            return
        for entry in waiting.values():
            rejector.waiters.add(entry.pod)
        for position, change in self._since(start, topics):
            if waiting and type(change.new) is not Entry:
                for key in waiting.keys() & rejector.waiters.helped_by(change):
                    if position >= self._markers[waiting[key]]:
                        insort(self._sifted[waiting.pop(key)], (position, change), key=_position)
                        rejector.waiters.remove(key)
        for key in waiting:
            rejector.waiters.remove(key)

    def _since(self, start: int, subjects: Set[Hashable] | None) -> Iterator[tuple[int, Change]]:
        if subjects is None:
            return enumerate(islice(self._events, start - self._dropped, None), start)
        lists = [self._by_subject[subject] for subject in self._by_subject.keys() & subjects]
        return iter(merge(*(islice(each, bisect_left(each, start, key=_position), None) for each in lists)))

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
