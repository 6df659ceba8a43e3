"""The scheduling queue. Each pending pod and each pending workload is in exactly one place.

    gated -> active -> in flight -> assumed
               ^          |
               |          +-> unschedulable --(a hint, or the flush)--+
               |          +-> error backoff                           |
               +------------- backoff <-------------------------------+

The two kinds differ only in who orders them. Active pods share one heap. An active workload is in the
PendingQueue of its quota queue, whose policy chooses the next; and, as in Kueue, a wake spares it backoff.

It never waits and takes no lock: the daemon guards it, and waits for `poppable`.
"""

from collections import Counter, OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from roadstead.cluster.clock import Clock, Deadline
from roadstead.cluster.signals import Event, Signal
from roadstead.model.pod import Pod
from roadstead.queueing.entry import (
    Entry,
    Place,
    PodEntry,
    Request,
    Verdict,
    Wake,
    WorkloadEntry,
)
from roadstead.queueing.heap import KeyHeap
from roadstead.queueing.hints import Rejector, hears, topics_of
from roadstead.queueing.in_flight import Activated, InFlight, OwnUpdate
from roadstead.queueing.pending import PendingQueue
from roadstead.queueing.saved import SavedEntry
from roadstead.queueing.timers import backoff_ms
from roadstead.queueing.unschedulable import Unschedulable
from roadstead.settings import QueueSettings
from roadstead_schemas.meta import Object

_FLUSH_INTERVAL_MS = 30_000
# A polled hint judges the present and misses no event, so what only those refused is flushed less often.
_POLLED_FLUSHES = 12
_MAX_DEPARTED = 10_000
# So many rejections with no news from outside, within a second, can only be a loop.
_MAX_IDLE_REJECTIONS = 32
_FAILURE, _OVERFLOW = "ScheduleAttemptFailure", "InFlightEventsOverflow"
_WAITING = (Place.UNSCHEDULABLE, Place.BACKOFF, Place.ERROR_BACKOFF, Place.BEHIND)


class SchedulingQueue:
    def __init__(self, settings: QueueSettings, clock: Clock, rejectors: Iterable[Rejector]) -> None:
        self._settings = settings
        self._clock = clock
        self._rejectors = {rejector.id: rejector for rejector in rejectors}
        self._topics = topics_of(self._rejectors.values())
        self.entries: dict[str, PodEntry] = {}
        self._workloads: dict[str, tuple[WorkloadEntry, PendingQueue]] = {}
        # The pending queues whose turn may have come, until the engine has served them.
        self.ready: dict[PendingQueue, None] = {}
        self.in_flight = InFlight(settings.max_in_flight_events)
        self.unschedulable = Unschedulable()
        self._active, self._backoff, self._error_backoff = KeyHeap(), KeyHeap(), KeyHeap()
        self._holders: dict[Place, KeyHeap | Unschedulable] = {
            Place.ACTIVE: self._active,
            Place.BACKOFF: self._backoff,
            Place.ERROR_BACKOFF: self._error_backoff,
            Place.UNSCHEDULABLE: self.unschedulable,
        }
        self._gated: set[str] = set()
        self._workload_places: Counter[Place] = Counter()
        self.arrivals = self.cycle_count = 0
        self.incoming: Counter[tuple[Place, str]] = Counter()
        # How often each entry has been rejected since the last event from outside, or the last second.
        self.idle_rejections: dict[Entry, int] = {}
        # The wakes of the entries that have left, for those that had any.
        self._departed: OrderedDict[str, tuple[Wake, ...]] = OrderedDict()
        # Told of each pod as soon as it counts on its chosen node. It must change nothing.
        self.on_assumed: Callable[[str], None] | None = None
        # How long a pod is expected to run, if short work is served first.
        self.length_of: Callable[[Pod], int] | None = None

    # Views

    def __len__(self) -> int:
        """The pods that wait, which leaves out those in flight or assumed."""
        return sum(count for place, count in self.counts().items() if place != Place.IN_FLIGHT)

    def __contains__(self, key: str) -> bool:
        return self.place_of(key) not in (None, Place.IN_FLIGHT, Place.ASSUMED)

    def find(self, key: str) -> Entry | None:
        return self.entries.get(key) or self._workloads.get(key, (None,))[0]

    def workload_entries(self) -> list[WorkloadEntry]:
        return [entry for entry, _ in self._workloads.values()]

    def place_of(self, key: str) -> Place | None:
        entry = self.find(key)
        return entry.place if entry else None

    def wakes_of(self, key: str) -> tuple[Wake, ...]:
        entry = self.find(key)
        return entry.wakes if entry else self._departed.get(key, ())

    def keys(self, place: str) -> list[str]:
        """Of pods, in the order of popping where there is one. Backoff includes error backoff."""
        keys: Iterable[str] = sorted(key for key, entry in self.entries.items() if entry.place == place)
        if place == Place.BACKOFF:
            keys = [*self._backoff, *self._error_backoff]
        elif Place(place) in self._holders:
            keys = self._holders[Place(place)]
        return [key for key in keys if key in self.entries]

    def counts(self) -> dict[str, int]:
        """Of pods. Only those in flight include the workloads."""
        others = self._workload_places
        return {
            Place.ACTIVE.value: len(self._active),
            Place.BACKOFF.value: len(self._backoff) + len(self._error_backoff) - others[Place.ERROR_BACKOFF],
            Place.UNSCHEDULABLE.value: len(self.unschedulable) - others[Place.UNSCHEDULABLE],
            Place.GATED.value: len(self._gated),
            Place.IN_FLIGHT.value: len(self.in_flight),
        }

    @property
    def stored_events(self) -> int:
        return self.in_flight.stored_events

    @property
    def poppable(self) -> bool:
        return bool(self._active or self._backoff)

    def head(self) -> PodEntry | None:
        """What `pop` would give."""
        first = self._active.peek() or self._backoff.peek()
        return self.entries[first[-1]] if first else None

    def holds(self, entry: Entry) -> bool:
        """False once the entry has left, even if its name is in use again."""
        return self.entries.get(entry.key) is entry or self.find(entry.key) is entry

    # Pods coming, changing and going

    def put(self, pod: Pod) -> None:
        entry = self.entries.get(pod.key)
        if entry is None:
            self.arrivals += 1
            entry = self.entries[pod.key] = PodEntry(pod.key, self.arrivals, self._clock.now_ms, pod=pod)
            if self.length_of is not None:
                entry.length_ms = self.length_of(pod)
            self._enter_pod(entry, Place.ACTIVE, "UnschedulablePodAdd")
            return
        old, entry.pod = entry.pod, pod
        if entry.place is Place.ASSUMED or old.looks_like(pod):
            return
        if entry.place is Place.IN_FLIGHT:
            self.in_flight.record(OwnUpdate(entry, old, pod))
        elif entry.place is Place.GATED:
            if not pod.spec.scheduling_gates:
                self._move(entry, Place.ACTIVE, "UnschedulablePodUpdatePodSchedulingGatesEliminated")
        elif entry.place is not Place.UNSCHEDULABLE:
            self._move(entry, entry.place, None)
        elif pod.spec.scheduling_gates or _helps(entry, OwnUpdate(entry, old, pod)):
            self.wake(entry, Wake(self._clock.wall_ms, OwnUpdate.topic))
        else:
            self.unschedulable.reindex(entry)

    def remove(self, key: str) -> PodEntry | None:
        """A running attempt carries on, and notices at its end."""
        entry = self.entries.pop(key, None)
        if entry is not None:
            self._leave(entry)
            if entry.wakes or self._departed:
                self._keep_wakes(key, entry.wakes)
        return entry

    # Workloads coming, changing and going

    def put_workload(self, key: str, workload: Any, pending: PendingQueue, request: Request) -> None:
        """An update in flight is a missed event, unless it comes of the entry's own commit."""
        if key not in self._workloads:
            entry = WorkloadEntry(key, 0, self._clock.now_ms, workload=workload, request=request)
            self._workloads[key] = entry, pending
            self._workload_places[entry.place] += 1
        else:
            entry = self._workloads[key][0]
            self._leave(entry)
            self._withdraw(entry, pending)
            entry.request = request
        pending.add(entry)
        if entry.place is not Place.IN_FLIGHT:
            self._line_up(entry, pending)
        elif entry.verdict is not Verdict.UNDECIDED:
            self.in_flight.record(Activated(entry))

    def requeue_workloads(self) -> None:
        """As if each had just been put, in the order of its queue. Nothing may be in flight."""
        for entry, pending in self._workloads.values():
            self._leave(entry)
            entry.errors = 0
            pending.forget_lanes()
        self.ready.clear()
        for entry, pending in sorted(self._workloads.values(), key=lambda both: both[0].request.order):
            self._line_up(entry, pending)

    def remove_workload(self, key: str) -> None:
        if key in self._workloads:
            entry, pending = self._workloads[key]
            self._leave(entry)
            self._withdraw(entry, pending)
            self._workload_places[entry.place] -= 1
            del self._workloads[key]
            if entry.wakes or self._departed:
                self._keep_wakes(key, entry.wakes)

    # Attempts

    def pop(self) -> PodEntry | None:
        """The head of active or else, without waiting for its delay, of backoff."""
        while not self._active:
            if not self._backoff:
                return None
            self._move(self.entries[self._backoff.pop()], Place.ACTIVE, "PopFromBackoffQ")
        entry = self.entries[self._active.pop()]
        entry.place, entry.verdict = Place.IN_FLIGHT, Verdict.UNDECIDED
        entry.attempts += 1
        self.cycle_count += 1
        self.in_flight.begin(entry)
        return entry

    def pop_workload(self, entry: WorkloadEntry) -> None:
        """The active workload that its policy has chosen."""
        self._move(entry, Place.IN_FLIGHT, None)
        entry.verdict = Verdict.UNDECIDED
        entry.attempts += 1
        self.in_flight.begin(entry)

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
                    del self.entries[entry.key]
                case Verdict.UNDECIDED:
                    self._enter(entry, Place.ACTIVE, None)
        self.in_flight.done(entry)

    def finish(self, entries: list[Entry]) -> None:
        """End these flights together."""
        rejected = [entry for entry in entries if entry.verdict is Verdict.REJECTED]
        self.in_flight.sift([e for e in rejected if e.place is Place.IN_FLIGHT and self.holds(e)])
        for entry in entries:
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
            self._enter(entry, Place.ACTIVE, Activated.topic)

    # Waking

    def offer(self, event: Event) -> None:
        """Wake the parked entries that the event may help, and keep it for those in flight."""
        if self._workloads or (event.topic in self._topics if self._topics is not None else True):
            if self.unschedulable.rejectors and (helped := self.unschedulable.helped_by(event)):
                wake = Wake(self._clock.wall_ms, event.topic, _subject_of(event))
                for entry in helped:
                    self.wake(entry, wake)
            self.in_flight.record(event)

    def wake(self, entry: Entry, wake: Wake) -> None:
        entry.note(wake)
        self._move(entry, self._place_when_woken(entry), wake.event)

    def activate(self, key: str) -> None:
        """Straight to active, past hints and delays but not past gates."""
        entry = self.find(key)
        if entry is not None and entry.place is Place.IN_FLIGHT:
            self.in_flight.record(Activated(entry))
        elif entry is not None and entry.place in _WAITING:
            entry.note(Wake(self._clock.wall_ms, Activated.topic))
            self._move(entry, Place.ACTIVE, Activated.topic)

    def run_timers(self) -> None:
        now = self._clock.now_ms
        for heap in (self._backoff, self._error_backoff):
            for key in heap.pop_due(now):
                self._enter(self.entries.get(key) or self._workloads[key][0], Place.ACTIVE, "BackoffComplete")
        while (flush := self._next_flush()) and flush[0] <= now:
            self.wake(flush[1], Wake(self._clock.wall_ms, "UnschedulableTimeout"))

    def deadlines(self) -> Iterator[Deadline]:
        if first := self._backoff.peek():
            yield Deadline(first[0])
        if first := self._error_backoff.peek():
            yield Deadline(first[0], periodic=True)
        if flush := self._next_flush():
            yield Deadline(flush[0], periodic=True)

    # Snapshots, taken with nothing in flight. They hold no workload, since each is queued afresh.

    def save(self) -> list[SavedEntry]:
        return [SavedEntry.of(entry) for entry in self.entries.values()]

    def load(self, saved_entries: Iterable[SavedEntry], pods: Mapping[str, Pod], arrivals: int) -> None:
        """Give the pods that have been put again the places and counters that they had."""
        self.arrivals = arrivals
        self.incoming.clear()
        for saved in sorted(saved_entries, key=lambda saved: saved.queued_ms):
            # A changed configuration may no longer take the pod, or have its rejectors.
            if self.remove(saved.key) is not None:
                entry = self.entries[saved.key] = saved.restore(pods[saved.key], self._rejectors)
                self._enter(entry, Place(saved.place), None)

    def _reject(self, entry: Entry) -> None:
        rejections = self.idle_rejections[entry] = self.idle_rejections.get(entry, 0) + 1
        if rejections > _MAX_IDLE_REJECTIONS:
            self._fail(entry)
            return
        entry.rejections += 1
        entry.errors = 0
        entry.queued_ms = self._clock.now_ms
        is_gated = isinstance(entry, PodEntry) and entry.pod.spec.scheduling_gates
        helped = is_gated or self._missed_help(entry)
        self._enter(entry, self._place_when_woken(entry) if helped else Place.UNSCHEDULABLE, _FAILURE)

    def _missed_help(self, entry: Entry) -> bool:
        """The replay: each event since the pop goes through the hints of this attempt's rejectors."""
        missed = self.in_flight.missed_by(entry)
        if missed is None:
            entry.note(Wake(self._clock.wall_ms, _OVERFLOW, replayed=True))
            return True
        for event in missed:
            if _helps(entry, event):
                entry.note(Wake(self._clock.wall_ms, event.topic, _subject_of(event), replayed=True))
                return True
        return False

    def _fail(self, entry: Entry) -> None:
        entry.errors += 1
        if isinstance(entry, PodEntry):
            entry.rejectors = ()
        entry.queued_ms = self._clock.now_ms
        self._enter(entry, Place.ERROR_BACKOFF, _FAILURE)

    def _keep_wakes(self, key: str, wakes: tuple[Wake, ...]) -> None:
        self._departed.pop(key, None)
        if wakes:
            self._departed[key] = wakes
            if len(self._departed) > _MAX_DEPARTED:
                self._departed.popitem(last=False)

    def _place_when_woken(self, entry: Entry) -> Place:
        if isinstance(entry, WorkloadEntry) or not self._settings.max_backoff_seconds:
            return Place.ACTIVE
        return Place.ACTIVE if self._backoff_due_ms(entry) <= self._clock.now_ms else Place.BACKOFF

    def _backoff_due_ms(self, entry: Entry) -> int:
        """The first whole second that is strictly later than the second in which the delay ends."""
        settings, doublings = self._settings, (entry.errors or entry.rejections) - 1
        delay_ms = backoff_ms(settings.initial_backoff_seconds, doublings, settings.max_backoff_seconds)
        return ((entry.queued_ms + delay_ms) // 1000 + 1) * 1000

    def _next_flush(self) -> tuple[int, Entry] | None:
        first = None
        for is_polled, entry in self.unschedulable.oldest() if self._settings.flush_after_seconds else ():
            after_ms = round(self._settings.flush_after_seconds * 1000) * (
                _POLLED_FLUSHES if is_polled else 1
            )
            due_ms = ((entry.queued_ms + after_ms) // _FLUSH_INTERVAL_MS + 1) * _FLUSH_INTERVAL_MS
            if first is None or due_ms < first[0]:
                first = due_ms, entry
        return first

    def _move(self, entry: Entry, place: Place, event: str | None) -> None:
        self._leave(entry)
        self._enter(entry, place, event)

    def _leave(self, entry: Entry) -> None:
        if type(entry) is WorkloadEntry and entry.place is Place.ACTIVE:
            self._workloads[entry.key][1].deactivate(entry)
        elif entry.place in self._holders:
            self._holders[entry.place].discard(entry.key)
        else:
            self._gated.discard(entry.key)

    def _enter(self, entry: Entry, place: Place, event: str | None) -> None:
        if isinstance(entry, PodEntry):
            self._enter_pod(entry, place, event)
        elif isinstance(entry, WorkloadEntry):
            self._enter_workload(entry, place)

    def _enter_pod(self, entry: PodEntry, place: Place, event: str | None) -> None:
        pod = entry.pod
        if pod.shape.spec.scheduling_gates and place is not Place.ASSUMED:
            place = Place.GATED
            self._gated.add(pod.key)
        elif place is Place.ACTIVE:
            self._active.push(pod.key, *entry.order)
            if entry.first_active_ms is None:
                entry.first_active_ms = self._clock.now_ms
        elif place is Place.UNSCHEDULABLE:
            self.unschedulable.add(entry)
        elif place is not Place.ASSUMED:
            heap = self._backoff if place is Place.BACKOFF else self._error_backoff
            heap.push(pod.key, self._backoff_due_ms(entry), -pod.priority, entry.queued_ms, entry.arrival)
        entry.place = place
        if event is not None:
            self.incoming[place, event] += 1

    def _enter_workload(self, entry: WorkloadEntry, place: Place) -> None:
        pending = self._workloads[entry.key][1]
        if entry.request.gated:
            place = Place.GATED
        elif place is Place.UNSCHEDULABLE and entry.is_typical:
            place = Place.BEHIND if pending.join_lane(entry) else place
        elif place is Place.UNSCHEDULABLE or place is Place.ERROR_BACKOFF:
            self._leave_lane(entry, pending)
        self._workload_places[entry.place] -= 1
        self._workload_places[place] += 1
        entry.place = place
        if place is Place.ACTIVE:
            pending.activate(entry)
            self.ready[pending] = None
        elif place is Place.UNSCHEDULABLE:
            self.unschedulable.add(entry)
        elif place is Place.ERROR_BACKOFF:
            self._error_backoff.push(entry.key, self._backoff_due_ms(entry), 0, entry.queued_ms, 0)

    def _line_up(self, entry: WorkloadEntry, pending: PendingQueue) -> None:
        is_behind = entry.request.was_refused and not entry.request.gated and pending.join_lane(entry)
        self._enter_workload(entry, Place.BEHIND if is_behind else Place.ACTIVE)

    def _withdraw(self, entry: WorkloadEntry, pending: PendingQueue) -> None:
        self._leave_lane(entry, pending)
        if pending.is_strict and pending.first() is entry:
            self.ready[pending] = None
        pending.remove(entry)

    def _leave_lane(self, entry: WorkloadEntry, pending: PendingQueue) -> None:
        if (successor := pending.leave_lane(entry)) is not None:
            self._enter_workload(successor, Place.ACTIVE)


def _helps(entry: Entry, event: Event) -> bool:
    if isinstance(event, Activated):
        return event.entry is entry
    if isinstance(event, OwnUpdate):
        rejectors = (rejector for rejector, _ in entry.blockers)
        return event.entry is entry and any(one.hint_on_update(event.old, event.new) for one in rejectors)
    return any(hears(rejector, event) and rejector.hint(one, event) for rejector, one in entry.blockers)


def _subject_of(event: Event) -> str:
    if isinstance(event, Signal):
        return event.subject
    subject = event.new or event.old
    if isinstance(subject, Pod):
        return f"{subject.key} on {event.node_name}"
    if not isinstance(subject, Object):
        return event.node_name
    # A claim is named after its pod, and without its namespace it could not be hidden from other tenants.
    metadata = subject.metadata
    return f"{metadata.namespace or 'default'}/{metadata.name}" if subject.namespaced else metadata.name
