"""The engine and a simulated cluster on one virtual clock.

An instant goes: the events from outside, what the cluster reports by itself, the cycles whose flight
ends, then new cycles until there is nothing left to do. The clock then jumps to the next deadline.
"""

from collections import deque
from collections.abc import Iterable

from roadstead.engine import Engine
from roadstead.extenders import ask_all
from roadstead.replay.cluster import SimulatedCluster
from roadstead.replay.jobs import SimulatedJobs
from roadstead.settings import Settings
from roadstead.wire import Input
from roadstead.wire.times import within_calendar
from roadstead_schemas import Decision

EPOCH = "replay"
# 2026-01-01T00:00:00Z, for input that says nothing of the time.
DEFAULT_START_MS = 1_767_225_600_000
_STILL_AFTER_MS = 3_600_000


class Observer:
    def applied(self, event: Input) -> None:
        """An event from outside has reached the engine."""

    def decided(self, decisions: list[Decision]) -> None:
        """Called before they are carried out."""

    def time_passes(self, duration_ms: int) -> None:
        """The cluster stays as it is for this long."""


class Simulation:
    def __init__(
        self,
        settings: Settings,
        *,
        start_ms: int = DEFAULT_START_MS,
        cycle_ms: int = 0,
        explain: bool = False,
        withheld: tuple[type, ...] = (),
    ) -> None:
        """Decisions of the `withheld` types are not carried out until `carry_out` is asked to."""
        self.engine = Engine(settings, explain=explain)
        self.cluster = SimulatedCluster()
        # All that reaches the cluster goes through the controllers of its jobs.
        self._jobs = SimulatedJobs(self.cluster)
        self.observers: list[Observer] = []
        self.start_ms = self.now_ms = start_ms
        self.withheld = withheld
        self._cycle_ms = cycle_ms
        # When the latest event or decision was.
        self._changed_ms = start_ms
        # When each flight ends, and its cycle.
        self._flights: deque[tuple[int, int]] = deque()
        self.engine.start(EPOCH, resync=False)
        self.engine.advance(0, within_calendar(start_ms))

    def apply(self, event: Input) -> None:
        """Raises InvalidFieldError for an invalid object."""
        self._changed_ms = self.now_ms
        for reported in self._jobs.observe(event, self.now_ms):
            self.engine.apply(reported)
        for observer in self.observers:
            observer.applied(event)

    def decide(self, cycle: int) -> list[Decision]:
        outcome = self.engine.decide(cycle)
        decisions, questions = outcome.decisions, outcome.questions
        while questions:
            outcomes = list(map(self.engine.answer, ask_all(questions, self.engine.view.warn)))
            decisions += [decision for each in outcomes for decision in each.decisions]
            questions = [question for each in outcomes for question in each.questions]
        if decisions:
            self._changed_ms = self.now_ms
            for observer in self.observers:
                observer.decided(decisions)
        return decisions

    def carry_out(self, decisions: Iterable[Decision], *, withheld_too: bool = False) -> None:
        withheld = () if withheld_too else self.withheld
        for decision in decisions:
            if type(decision) not in withheld:
                for event in self._jobs.carry_out(decision, self.now_ms):
                    self.engine.apply(event)

    def settle(self) -> None:
        """Runs this instant to its end."""
        engine = self.engine
        self.take_reports()
        while self._flights and self._flights[0][0] <= self.now_ms:
            engine.finish(self._flights.popleft()[1])
        while (cycle := engine.begin()) is not None:
            decisions = self.decide(cycle)
            if self._cycle_ms:
                self._flights.append((self.now_ms + self._cycle_ms, cycle))
            else:
                engine.finish(cycle)
            self.carry_out(decisions)
            self.take_reports()

    def take_reports(self) -> None:
        for event in self._jobs.due(self.now_ms):
            self._changed_ms = self.now_ms
            self.engine.apply(event)

    def run_up_to(self, time_ms: int) -> None:
        """Runs every instant before this time, and leaves that one open for events."""
        while self.now_ms < time_ms:
            self.settle()
            due_ms = self._next_due_ms(periodic=not self._is_still)
            self.move_clock(time_ms if due_ms is None else min(due_ms, time_ms))

    def run_out(self, until_ms: int | None = None) -> None:
        """Runs until only what would come again for ever remains, or to the given time."""
        self.settle()
        while self._next_due_ms(periodic=False) is not None and (until_ms is None or self.now_ms < until_ms):
            due_ms = self._next_due_ms(periodic=not self._is_still)
            assert due_ms is not None
            self.move_clock(due_ms if until_ms is None else min(due_ms, until_ms))
            self.settle()

    def move_clock(self, time_ms: int) -> None:
        for observer in self.observers:
            observer.time_passes(time_ms - self.now_ms)
        self.now_ms = time_ms
        self.engine.advance(time_ms - self.start_ms, within_calendar(time_ms))

    @property
    def _is_still(self) -> bool:
        """Periodic work has had its chance. Going through years more of it would only take time."""
        return self.now_ms - self._changed_ms >= _STILL_AFTER_MS

    def _next_due_ms(self, *, periodic: bool) -> int | None:
        times = [self._flights[0][0]] if self._flights else []
        if (departure_ms := self._jobs.next_due_ms()) is not None:
            times.append(departure_ms)
        if (deadline := self.engine.next_deadline(periodic=periodic)) is not None:
            times.append(self.start_ms + deadline.at_ms)
        return max(min(times), self.now_ms + 1) if times else None
