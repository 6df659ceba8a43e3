"""One run of a stream of events under one configuration, from start to end."""

from collections.abc import Iterable
from dataclasses import dataclass

from msgspec.structs import replace

from roadstead.manifests import Located
from roadstead.manifests.opening import Warn
from roadstead.replay.moments import Moment, moment_ms
from roadstead.replay.player import Timeline
from roadstead.replay.simulation import DEFAULT_START_MS, Observer, Simulation
from roadstead.replay.tally import RunTotals
from roadstead.settings import Settings

_MAX_REFERENCES = 10


class SpanError(ValueError):
    pass


@dataclass(frozen=True, slots=True)
class Run:
    until: Moment | None = None
    cycle_ms: int = 0
    explain: bool = False
    # A recording's span, which the run covers whether or not events fill it.
    span_ms: tuple[int, int] | None = None
    tally_type: type[RunTotals] = RunTotals

    def play(self, events: Iterable[Located], settings: Settings, warn: Warn, *observers: Observer) -> None:
        """Raises ManifestError for bad input, InvalidFieldError for bad settings, and SpanError."""
        timeline, simulation = self._prepare(events, settings, observers)
        self._complete(timeline, simulation, warn)

    def tally(
        self, events: Iterable[Located], settings: Settings, warn: Warn, *observers: Observer
    ) -> RunTotals:
        """As `play`, but also keeps count of the outcome, which takes a little longer."""
        _, tally = self._play_and_count(events, settings, warn, observers)
        tally.close()
        return tally

    def tally_both(
        self,
        baseline: Iterable[Located],
        events: Iterable[Located],
        settings: Settings,
        warn: Warn,
        *observers: Observer,
    ) -> tuple[RunTotals, RunTotals]:
        """Over the same span, so that what never ends counts alike in both. Only `events` give warnings."""
        second = self._play_and_count(events, settings, warn, observers)
        first = self._play_and_count(baseline, settings, lambda _: None, ())
        end_ms = max(first[0].now_ms, second[0].now_ms)
        for simulation, tally in (first, second):
            simulation.run_up_to(end_ms)
            tally.close()
        return first[1], second[1]

    def _play_and_count(
        self, events: Iterable[Located], settings: Settings, warn: Warn, observers: Iterable[Observer]
    ) -> tuple[Simulation, RunTotals]:
        timeline, simulation = self._prepare(events, settings, observers)
        simulation.observers.append(tally := self.tally_type(simulation.engine))
        self._complete(timeline, simulation, warn)
        return simulation, tally

    def _prepare(
        self, events: Iterable[Located], settings: Settings, observers: Iterable[Observer]
    ) -> tuple[Timeline, Simulation]:
        timeline = Timeline(events, default_start_ms=self.span_ms[0] if self.span_ms else DEFAULT_START_MS)
        start_ms = self.span_ms[0] if self.span_ms else timeline.start_ms
        settings = replace(settings, take_every_pod=True, require_sync=False)
        simulation = Simulation(settings, start_ms=start_ms, cycle_ms=self.cycle_ms, explain=self.explain)
        simulation.observers += observers
        return timeline, simulation

    def _complete(self, timeline: Timeline, simulation: Simulation, warn: Warn) -> None:
        until_ms = None if self.until is None else moment_ms(self.until, simulation.start_ms)
        if until_ms is not None and until_ms < simulation.start_ms:
            raise SpanError(f"--until {self.until} is before the first event")
        simulation.run_up_to(timeline.start_ms)
        timeline.play(simulation, warn, until_ms)
        if self.span_ms:
            simulation.run_up_to(self.span_ms[1])
        simulation.run_out(until_ms)
        _warn_of_gaps(simulation, warn)


def _warn_of_gaps(simulation: Simulation, warn: Warn) -> None:
    engine = simulation.engine
    for warning in engine.take_warnings():
        warn(warning)
    missing = engine.missing_references()
    for reference in missing[:_MAX_REFERENCES]:
        warn(f"{reference} is referred to, but is not in the input")
    if len(missing) > _MAX_REFERENCES:
        warn(f"and so are {len(missing) - _MAX_REFERENCES:,} more objects")
    if reason := engine.unready_reason():
        warn(reason)
