"""The events that pods and workloads in flight are missing.

An attempt judges the cluster as it was, so the event that would help an entry can arrive while the entry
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
from roadstead.cluster.signals import Event, Signal
from roadstead.model.pod import Pod
from roadstead.queueing.entry import Entry
from roadstead.queueing.hints import Polled, Rejector, Subject, hears, topics_of

_WORTH_SIFTING = 4
_position = itemgetter(0)


class ForOneEntry(Signal, frozen=True):
    entry: Entry


class Activated(ForOneEntry, frozen=True):
    topic = "ForceActivate"


class OwnUpdate(ForOneEntry, frozen=True):
    topic = "UnschedulablePodUpdate"

    old: Pod
    new: Pod


class InFlight:
    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._events: deque[Event] = deque()
        # The same events with their positions, so that a replay never reads those that it has no use for.
        self._by_heading: dict[Hashable, deque[tuple[int, Event]]] = {}
        # How many events have been dropped from the front, and where each flight began, oldest first.
        self._dropped = 0
        self._markers: OrderedDict[Entry, int] = OrderedDict()
        # For each flight that has been sifted: the first event that each of its rejectors finds helpful.
        self._sifted: dict[Entry, list[tuple[int, Event]]] = {}

    def __len__(self) -> int:
        return len(self._markers)

    def __iter__(self) -> Iterator[Event]:
        return iter(self._events)

    @property
    def flights(self) -> list[Entry]:
        return list(self._markers)

    @property
    def stored_events(self) -> int:
        return len(self._events)

    def begin(self, flight: Entry) -> None:
        self._markers[flight] = self._dropped + len(self._events)

    def record(self, event: Event) -> None:
        if self._markers:
            heading = _heading(event)
            if heading not in self._by_heading:
                self._by_heading[heading] = deque()
            self._by_heading[heading].append((self._dropped + len(self._events), event))
            self._events.append(event)
            if len(self._events) > self._capacity:
                self._drop(1)

    def missed_by(self, flight: Entry) -> Iterable[Event] | None:
        """Those meant for it or that its rejectors subscribe to, oldest first.

        None if the list overflowed, so that anything may have happened.
        """
        start = self._markers[flight]
        if start < self._dropped:
            return None
        if flight in self._sifted:
            events: Iterable[tuple[int, Event]] = self._sifted[flight]
            if flight in self._by_heading:
                events = merge(events, self._since(start, {flight}), key=_position)
        else:
            topics = topics_of(rejector for rejector, _ in flight.blockers)
            events = self._since(start, None if topics is None else {flight, *topics})
        return (event for _, event in events)

    def sift(self, rejected: list[Entry]) -> None:
        """Prepare the replays of flights that are about to end together.

        Asking about every event for every entry would cost their product. The rejectors' indexes of parked
        subjects give the same answers for all of them at once.
        """
        if len(rejected) < _WORTH_SIFTING or not self._events:
            return
        start = max(min(self._markers[entry] for entry in rejected), self._dropped)
        self._sifted = {entry: [] for entry in rejected}
        asked: dict[Rejector, list[tuple[Subject, Entry]]] = {}
        for entry in rejected:
            for rejector, subject in entry.blockers:
                asked.setdefault(rejector, []).append((subject, entry))
        for rejector, waiting in asked.items():
            if rejector.topics is None or not self._by_heading.keys().isdisjoint(rejector.topics):
                self._sift_through(rejector, waiting, start)

    def done(self, flight: Entry) -> None:
        """Harmless when repeated."""
        self._markers.pop(flight, None)
        self._sifted.pop(flight, None)
        if self._events:
            oldest = next(iter(self._markers.values()), self._dropped + len(self._events))
            if oldest > self._dropped:
                self._drop(oldest - self._dropped)

    def _sift_through(self, rejector: Rejector, asked: list[tuple[Subject, Entry]], start: int) -> None:
        if isinstance(rejector, Polled):
            topics = self._by_heading.keys() & (rejector.topics or ())
            latest = max((self._by_heading[topic][-1] for topic in topics), key=_position)
            for _, entry in asked:
                if latest[0] >= self._markers[entry]:
                    insort(self._sifted[entry], latest, key=_position)
            return
        waiting = {subject.key: entry for subject, entry in asked}
        for subject, _ in asked:
            rejector.waiters.add(subject)
        for position, event in self._since(start, rejector.topics):
            if waiting and hears(rejector, event):
                for key in waiting.keys() & rejector.waiters.helped_by(event):
                    if position >= self._markers[waiting[key]]:
                        insort(self._sifted[waiting.pop(key)], (position, event), key=_position)
                        rejector.waiters.remove(key)
        for key in waiting:
            rejector.waiters.remove(key)

    def _since(self, start: int, headings: Set[Hashable] | None) -> Iterator[tuple[int, Event]]:
        if headings is None:
            return enumerate(islice(self._events, start - self._dropped, None), start)
        lists = [self._by_heading[heading] for heading in self._by_heading.keys() & headings]
        return iter(merge(*(islice(one, bisect_left(one, start, key=_position), None) for one in lists)))

    def _drop(self, count: int) -> None:
        self._dropped += count
        if count == len(self._events):
            self._events.clear()
            self._by_heading.clear()
            return
        for _ in range(count):
            heading = _heading(self._events.popleft())
            self._by_heading[heading].popleft()
            if not self._by_heading[heading]:
                del self._by_heading[heading]


def _heading(event: Event) -> Hashable:
    return event.entry if type(event) is not Change and isinstance(event, ForOneEntry) else event.topic
