"""The scheduling queue. Each pending pod is in exactly one place.

    gated -> active -> in flight -> assumed
               ^          |
               |          +-> unschedulable --(a hint, or the flush)--+
               |          +-> error backoff                           |
               +------------- backoff <-------------------------------+

It never waits and takes no lock: the daemon guards it, and waits for `poppable`.
"""

from collections import Counter, OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping

from roadstead.cluster.changes import Change
from roadstead.cluster.clock import Clock, Deadline
from roadstead.model.pod import Pod
from roadstead.queueing.entry import Entry, Place, SavedEntry, Verdict, Wake
from roadstead.queueing.flights import Flights
from roadstead.queueing.heap import KeyHeap
from roadstead.queueing.hints import Rejector, topics_of
from roadstead.queueing.parking import Parking
from roadstead.settings import QueueSettings
from roadstead_schemas.meta import Object

_FLUSH_INTERVAL_MS = 30_000
_MOST_DEPARTED = 10_000
# Two kinds of missed event that are meant for one pod alone, which is in their `new`.
_OWN_UPDATE, _FORCED = "UnschedulablePodUpdate", "ForceActivate"
_FAILURE, _OVERFLOW = "ScheduleAttemptFailure", "InFlightEventsOverflow"


class QueueClosedError(Exception):
    pass


class SchedulingQueue:
    def __init__(self, settings: QueueSettings, clock: Clock, rejectors: Iterable[Rejector]) -> None:
        self._settings = settings
        self._clock = clock
        self._rejectors = {rejector.id: rejector for rejector in rejectors}
        self._topics = topics_of(self._rejectors.values())
        self.entries: dict[str, Entry] = {}
        self.flights = Flights(settings.max_in_flight_events)
        self.parking = Parking()
        self._active, self._backoff, self._error_backoff = KeyHeap(), KeyHeap(), KeyHeap()
        self._holders: dict[Place, KeyHeap | Parking] = {
            Place.ACTIVE: self._active,
            Place.BACKOFF: self._backoff,
            Place.ERROR_BACKOFF: self._error_backoff,
            Place.UNSCHEDULABLE: self.parking,
        }
        self._gated: set[str] = set()
        self._closed = False
        self.arrivals = self.cycle_count = 0
        self.incoming: Counter[tuple[Place, str]] = Counter()
        # The wakes of the pods that have left, for those that had any.
        self._departed: OrderedDict[str, tuple[Wake, ...]] = OrderedDict()
        # Told of each pod as soon as it counts on its chosen node. It must change nothing.
        self.on_assumed: Callable[[str], None] | None = None

    # Views

    def __len__(self) -> int:
        """The pods that wait, which leaves out those in flight or assumed."""
        return sum(map(len, self._holders.values())) + len(self._gated)

    def __contains__(self, key: str) -> bool:
        return self.place_of(key) not in (None, Place.IN_FLIGHT, Place.ASSUMED)

    def place_of(self, key: str) -> Place | None:
        entry = self.entries.get(key)
        return entry.place if entry else None

    def wakes_of(self, key: str) -> tuple[Wake, ...]:
        entry = self.entries.get(key)
        return entry.wakes if entry else self._departed.get(key, ())

    def keys(self, place: str) -> list[str]:
        """In the order of popping, where there is one. Backoff includes error backoff."""
        if place == Place.BACKOFF:
            return [*self._backoff, *self._error_backoff]
        if Place(place) in self._holders:
            return list(self._holders[Place(place)])
        return sorted(key for key, entry in self.entries.items() if entry.place == place)

    def counts(self) -> dict[str, int]:
        return {
            Place.ACTIVE.value: len(self._active),
            Place.BACKOFF.value: len(self._backoff) + len(self._error_backoff),
            Place.UNSCHEDULABLE.value: len(self.parking),
            Place.GATED.value: len(self._gated),
            Place.IN_FLIGHT.value: len(self.flights),
        }

    @property
    def stored_events(self) -> int:
        return self.flights.stored_events

    @property
    def poppable(self) -> bool:
        return bool(self._active or self._backoff)

    def head(self) -> Entry | None:
        """What `pop` would give."""
        first = self._active.peek() or self._backoff.peek()
        return self.entries[first[-1]] if first else None

    # Pods coming, changing and going

    def put(self, pod: Pod) -> None:
        entry = self.entries.get(pod.key)
        if entry is None:
            self.arrivals += 1
            entry = self.entries[pod.key] = Entry(pod, self.arrivals, self._clock.now_ms)
            self._enter(entry, Place.ACTIVE, "UnschedulablePodAdd")
            return
        old, entry.pod = entry.pod, pod
        if entry.place is Place.ASSUMED or old.looks_like(pod):
            return
        if entry.place is Place.IN_FLIGHT:
            self.flights.record(Change(_OWN_UPDATE, "", (old, pod), entry))
        elif entry.place is Place.GATED:
            if not pod.spec.scheduling_gates:
                self._move(entry, Place.ACTIVE, "UnschedulablePodUpdatePodSchedulingGatesEliminated")
        elif entry.place is not Place.UNSCHEDULABLE:
            self._move(entry, entry.place, None)
        elif pod.spec.scheduling_gates or _update_helps(entry, old, pod):
            self._wake(entry, Wake(self._clock.wall_ms, _OWN_UPDATE))
        else:
            self.parking.reindex(entry)

    def remove(self, key: str) -> Entry | None:
        """A running attempt carries on, and notices at its end."""
        entry = self.entries.pop(key, None)
        if entry is not None:
            self._leave(entry)
            if entry.wakes or self._departed:
                self._keep_wakes(key, entry.wakes)
        return entry

    def holds(self, entry: Entry) -> bool:
        """False once the entry's pod is gone or bound, even if its name is in use again."""
        return self.entries.get(entry.pod.key) is entry

    # Attempts

    def pop(self) -> Entry | None:
        """The head of active or else, without waiting for its delay, of backoff."""
        if not self._active and self._backoff:
            self._move(self.entries[self._backoff.pop()], Place.ACTIVE, "PopFromBackoffQ")
        if not self._active:
            if self._closed:
                raise QueueClosedError
            return None
        entry = self.entries[self._active.pop()]
        entry.place, entry.verdict = Place.IN_FLIGHT, Verdict.UNDECIDED
        entry.attempts += 1
        self.cycle_count += 1
        self.flights.begin(entry)
        return entry

    def done(self, entry: Entry) -> None:
        """End the flight as its verdict says, after replaying what it missed. Harmless when repeated."""
        if entry.place is Place.IN_FLIGHT and self.holds(entry):
            match entry.verdict:
                case Verdict.BOUND:
                    entry.place = Place.ASSUMED
                case Verdict.REJECTED:
                    self._reject(entry)
                case Verdict.ERROR:
                    self._fail(entry)
                case Verdict.SKIPPED:
                    del self.entries[entry.pod.key]
                case Verdict.UNDECIDED:
                    self._enter(entry, Place.ACTIVE, None)
        self.flights.done(entry)

    def close(self) -> None:
        """Stop the timers and end all flights. What is poppable is still handed out."""
        self._closed = True
        for entry in self.flights.current():
            assert isinstance(entry, Entry)
            self.done(entry)

    def assume(self, key: str) -> None:
        """A node has been chosen. The entry stays, for its counters, until the pod is seen bound."""
        entry = self.entries.get(key)
        if entry is None:
            return
        if entry.place is not Place.IN_FLIGHT:
            self._leave(entry)
            entry.place = Place.ASSUMED
        entry.verdict, entry.rejectors, entry.reported = Verdict.BOUND, (), None
        if self.on_assumed is not None:
            self.on_assumed(key)

    def unassume(self, key: str, *, failed: bool) -> None:
        """The binding is undone: as an error if it failed, or for a retry at once if it became void."""
        entry = self.entries.get(key)
        if entry is None:
            return
        if entry.place is Place.IN_FLIGHT:
            entry.verdict = Verdict.ERROR if failed else Verdict.UNDECIDED
        elif failed:
            self._fail(entry)
        else:
            self._enter(entry, Place.ACTIVE, _FORCED)

    # Waking

    def offer(self, change: Change) -> None:
        """Wake the parked pods that the change may help, and keep it for those in flight."""
        if self._topics is None or change.topic in self._topics:
            if self.parking.rejectors and (helped := self.parking.helped_by(change)):
                wake = Wake(self._clock.wall_ms, change.topic, _subject_of(change))
                for key in helped:
                    self._wake(self.entries[key], wake)
            self.flights.record(change)

    def activate(self, key: str) -> None:
        """Straight to active, past hints and delays but not past gates."""
        entry = self.entries.get(key)
        if entry is not None and entry.place is Place.IN_FLIGHT:
            self.flights.record(Change(_FORCED, "", None, entry))
        elif entry is not None and entry.place in (Place.UNSCHEDULABLE, Place.BACKOFF, Place.ERROR_BACKOFF):
            entry.note(Wake(self._clock.wall_ms, _FORCED))
            self._move(entry, Place.ACTIVE, _FORCED)

    def run_timers(self) -> None:
        if self._closed:
            return
        now = self._clock.now_ms
        for heap in (self._backoff, self._error_backoff):
            for key in heap.pop_due(now):
                self._enter(self.entries[key], Place.ACTIVE, "BackoffComplete")
        while (oldest := self.parking.oldest()) and (due := self._flush_due_ms(oldest)) and due <= now:
            self._wake(oldest, Wake(self._clock.wall_ms, "UnschedulableTimeout"))

    def deadlines(self) -> Iterator[Deadline]:
        if self._closed:
            return
        if first := self._backoff.peek():
            yield Deadline(first[0])
        if first := self._error_backoff.peek():
            yield Deadline(first[0], periodic=True)
        if (oldest := self.parking.oldest()) and (due := self._flush_due_ms(oldest)):
            yield Deadline(due, periodic=True)

    # Snapshots, taken with nothing in flight

    def save(self) -> list[SavedEntry]:
        return [entry.saved() for entry in self.entries.values()]

    def load(self, saved_entries: Iterable[SavedEntry], pods: Mapping[str, Pod], arrivals: int) -> None:
        """Give the pods that have been put again the places and counters that they had."""
        self.arrivals = arrivals
        self.incoming.clear()
        for saved in sorted(saved_entries, key=lambda each: each.queued_ms):
            # A changed configuration may no longer take the pod, or have its rejectors.
            if self.remove(saved.key) is None:
                continue
            rejectors = tuple(self._rejectors[each] for each in saved.rejectors if each in self._rejectors)
            entry = self.entries[saved.key] = Entry.restored(pods[saved.key], saved, rejectors)
            self._enter(entry, saved.place, None)

    def _reject(self, entry: Entry) -> None:
        entry.rejections += 1
        entry.errors = 0
        entry.queued_ms = self._clock.now_ms
        helpful = entry.pod.spec.scheduling_gates or self._missed_help(entry)
        self._enter(entry, self._place_when_woken(entry) if helpful else Place.UNSCHEDULABLE, _FAILURE)

    def _missed_help(self, entry: Entry) -> bool:
        """The replay: each event since the pop goes through the hints of this attempt's rejectors."""
        missed = self.flights.missed_by(entry)
        if missed is None:
            entry.note(Wake(self._clock.wall_ms, _OVERFLOW, replayed=True))
            return True
        for change in missed:
            if _helps(entry, change):
                entry.note(Wake(self._clock.wall_ms, change.topic, _subject_of(change), replayed=True))
                return True
        return False

    def _fail(self, entry: Entry) -> None:
        entry.errors += 1
        entry.rejectors = ()
        entry.queued_ms = self._clock.now_ms
        self._enter(entry, Place.ERROR_BACKOFF, _FAILURE)

    def _wake(self, entry: Entry, wake: Wake) -> None:
        entry.note(wake)
        self._move(entry, self._place_when_woken(entry), wake.event)

    def _keep_wakes(self, key: str, wakes: tuple[Wake, ...]) -> None:
        self._departed.pop(key, None)
        if wakes:
            self._departed[key] = wakes
            if len(self._departed) > _MOST_DEPARTED:
                self._departed.popitem(last=False)

    def _place_when_woken(self, entry: Entry) -> Place:
        over = not self._settings.max_backoff_seconds or self._backoff_due_ms(entry) <= self._clock.now_ms
        return Place.ACTIVE if over else Place.BACKOFF

    def _backoff_due_ms(self, entry: Entry) -> int:
        """The first whole second that is strictly later than the second in which the delay ends."""
        doublings = min((entry.errors or entry.rejections) - 1, 62)
        delay = min(self._settings.initial_backoff_seconds * 2**doublings, self._settings.max_backoff_seconds)
        return ((entry.queued_ms + round(delay * 1000)) // 1000 + 1) * 1000

    def _flush_due_ms(self, entry: Entry) -> int | None:
        if not self._settings.flush_after_seconds:
            return None
        stale_ms = entry.queued_ms + round(self._settings.flush_after_seconds * 1000)
        return (stale_ms // _FLUSH_INTERVAL_MS + 1) * _FLUSH_INTERVAL_MS

    def _move(self, entry: Entry, place: Place, event: str | None) -> None:
        self._leave(entry)
        self._enter(entry, place, event)

    def _leave(self, entry: Entry) -> None:
        if entry.place is Place.GATED:
            self._gated.discard(entry.pod.key)
        elif entry.place in self._holders:
            self._holders[entry.place].discard(entry.pod.key)

    def _enter(self, entry: Entry, place: Place, event: str | None) -> None:
        pod = entry.pod
        if pod.shape.spec.scheduling_gates and place is not Place.ASSUMED:
            place = Place.GATED
            self._gated.add(pod.key)
        elif place is Place.ACTIVE:
            self._active.push(pod.key, -pod.priority, entry.queued_ms, entry.arrival)
            if entry.first_active_ms is None:
                entry.first_active_ms = self._clock.now_ms
        elif place is Place.UNSCHEDULABLE:
            self.parking.add(entry)
        elif place is not Place.ASSUMED:
            heap = self._backoff if place is Place.BACKOFF else self._error_backoff
            heap.push(pod.key, self._backoff_due_ms(entry), -pod.priority, entry.queued_ms, entry.arrival)
        entry.place = place
        if event is not None:
            self.incoming[place, event] += 1


def _helps(entry: Entry, change: Change) -> bool:
    if change.topic in (_OWN_UPDATE, _FORCED):
        return change.new is entry and (change.topic == _FORCED or _update_helps(entry, *change.old))
    return any(
        (rejector.topics is None or change.topic in rejector.topics) and rejector.hint(entry.pod, change)
        for rejector in entry.rejectors
    )


def _subject_of(change: Change) -> str:
    subject = change.new or change.old
    if isinstance(subject, Pod):
        return f"{subject.key} on {change.node_name}"
    return subject.metadata.name if isinstance(subject, Object) else change.node_name


def _update_helps(entry: Entry, old: Pod, new: Pod) -> bool:
    return any(rejector.hint_on_update(old, new) for rejector in entry.rejectors)
