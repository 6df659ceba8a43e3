"""Which waiting workloads would get an attempt in a trial. One that is refused still uses up a round."""

from collections.abc import Callable, Hashable, Iterable, Iterator

from roadstead.cluster.signals import Event
from roadstead.explain.rivals import Rivals
from roadstead.queueing.entry import Place, WorkloadEntry
from roadstead.queueing.hints import hears
from roadstead.queueing.pending import PendingQueue
from roadstead.workloads.model import Workload

# The hints of so many parked workloads are asked. The others count as woken.
_MAX_HINTED = 200
# Of each queue, so many parked workloads are asked again after each admission.
_MAX_POLLED = 32


class Due:
    def __init__(self, rivals: Rivals, *, requeued: bool) -> None:
        """With `requeued`, the trees have been rebuilt, and every workload is queued afresh."""
        self._rivals, self._requeued = rivals, requeued
        self._quota_hints = rivals.trials.engine.quota.hints
        self._woken: set[str] = set()
        # The lanes whose first has left.
        self._opened: set[Hashable] = set()

    def offer(self, events: list[Event]) -> None:
        parked = self._rivals.parked_workloads if events else []
        self._woken.update(entry.key for entry in parked[_MAX_HINTED:])
        for entry in parked[:_MAX_HINTED]:
            blockers = [each for each in entry.blockers if each[0] is not self._quota_hints]
            if any(hears(by, event) and by.hint(one, event) for by, one in blockers for event in events):
                self._woken.add(entry.key)

    def note_refusal(self, entry: WorkloadEntry) -> None:
        """What would wake it now is not known, so it is tried again once victims have left."""
        self._woken.add(entry.key)

    def note_departure(self, entry: WorkloadEntry) -> None:
        self._opened.add((entry.workload.leaf, entry.request.likeness))

    def takes_turn(self, entry: WorkloadEntry) -> bool:
        """The first that is asked about, of those behind one that has left, succeeds it."""
        if entry.place is Place.BEHIND and self._opened:
            lane = entry.workload.leaf, entry.request.likeness
            if lane in self._opened:
                self._opened.remove(lane)
                self._woken.add(entry.key)
        if entry.key in self._woken or entry.place in (Place.ACTIVE, Place.IN_FLIGHT):
            return True
        return entry.place is Place.UNSCHEDULABLE and (self._requeued or self._quota_hints.is_due(entry))


class DueLine(PendingQueue):
    """It stands in for a leaf's PendingQueue, and draws one entry at a time from a backlog of any length."""

    def __init__(
        self, real: PendingQueue, entries: Iterable[WorkloadEntry], is_due: Callable[[WorkloadEntry], bool]
    ) -> None:
        super().__init__(strict=real.is_strict)
        self.usage_of, self._is_due = real.usage_of, is_due
        self._rest: Iterator[WorkloadEntry] = (each for each in entries if not each.request.gated)
        # Those that have been drawn and have had no attempt. Another's admission may yet make one due.
        self._drawn: list[WorkloadEntry] = []
        self.current: WorkloadEntry | None = None
        # Whether the current entry of a strict queue has had its attempt, and still waits.
        self._is_refused = False
        self.head()

    @property
    def is_blocked(self) -> bool:
        return self.is_strict and self.current is not None and self.head() is None

    def __bool__(self) -> bool:
        return bool(self.current or self._drawn)

    def head(self) -> Workload | None:
        if self.is_strict:
            self._show(first := self.current or next(self._rest, None))
            return first.workload if first and not self._is_refused and self._is_due(first) else None
        due = next(filter(self._is_due, self._drawn), None)
        while due is None and (entry := next(self._rest, None)) is not None:
            due = entry if self._is_due(entry) else None
            if due or (entry.place is Place.UNSCHEDULABLE and len(self._drawn) < _MAX_POLLED):
                self._drawn.append(entry)
        self._show(due)
        return due.workload if due else None

    def conclude(self, *, is_admitted: bool) -> None:
        """The head has had its attempt."""
        if self.is_strict and not is_admitted:
            self._is_refused = True
            return
        self._drawn = [each for each in self._drawn if each is not self.current]
        self._show(None)
        self.head()

    def _show(self, entry: WorkloadEntry | None) -> None:
        if entry is not self.current:
            if self.current is not None:
                self.remove(self.current)
            if entry is not None:
                self.add(entry)
            self.current = entry
