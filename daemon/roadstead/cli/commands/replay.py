"""`roadstead replay`."""

import gc
import sys
from collections import Counter
from datetime import timedelta
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import msgspec
import typer
from msgspec.structs import replace

from roadstead.cli.options import Config, Policy, fail, settings_from, warn
from roadstead.cli.progress import progress
from roadstead.cli.summaries import counted, print_summary
from roadstead.manifests import ManifestError, read_events
from roadstead.replay.moments import moment_ms, parse_duration, parse_moment, spell_duration
from roadstead.replay.player import Timeline
from roadstead.replay.simulation import Observer, Simulation
from roadstead.replay.tally import Tally
from roadstead.wire import Input, InvalidFieldError
from roadstead_schemas import Decision

_MOST_REFERENCES = 10


class Output(StrEnum):
    TEXT = "text"
    JSON = "json"


def replay(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE...", help="Events or manifests: JSON Lines, JSON or YAML. - is standard input."
        ),
    ],
    output: Annotated[
        Output, typer.Option("--output", "-o", help="A summary for people, or every decision as JSON Lines.")
    ] = Output.TEXT,
    config: Config = None,
    policy: Policy = None,
    until: Annotated[
        str | None,
        typer.Option("--until", metavar="WHEN", help="Stop at this time, or this long after the start."),
    ] = None,
    cycle_time: Annotated[
        str, typer.Option("--cycle-time", metavar="SECONDS", help="Keep each cycle in flight this long.")
    ] = "0",
    explain: Annotated[
        bool, typer.Option("--explain", help="Add each feasible node's scores to each Bind.")
    ] = False,
) -> None:
    """Run files of events through the scheduler, in virtual time."""
    settings = replace(settings_from(config, policy), take_every_pod=True, require_sync=False)
    try:
        end = parse_moment(until) if until else None
        cycle_ms = parse_duration(cycle_time) // timedelta(milliseconds=1)
    except ValueError as error:
        fail(str(error))
    # Nearly all that a replay allocates lives to its end, so looking for garbage is mostly wasted.
    gc.set_threshold(200_000, 20, 100)
    reporter = _Reporter(prints_json=output is Output.JSON)
    try:
        with progress(reporter.describe):
            timeline = Timeline(read_events(files, warn))
            simulation = Simulation(settings, start_ms=timeline.start_ms, cycle_ms=cycle_ms, explain=explain)
            simulation.observers.append(reporter)
            tally = Tally(simulation) if output is Output.TEXT else None
            until_ms = None if end is None else moment_ms(end, timeline.start_ms)
            if until_ms is not None and until_ms < timeline.start_ms:
                fail(f"--until {until} is before the first event")
            timeline.play(simulation, warn, until_ms)
            simulation.run_out(until_ms)
    except ManifestError as error:
        fail(str(error))
    except InvalidFieldError as error:
        fail(f"{config}: {error}" if config else str(error))
    _warn_of_gaps(simulation)
    if tally:
        tally.close()
        print_summary(tally)
    else:
        sys.stdout.flush()
        typer.echo(reporter.describe(), err=True)


class _Reporter(Observer):
    def __init__(self, *, prints_json: bool) -> None:
        self._encode = msgspec.json.Encoder().encode_lines if prints_json else None
        self._events = self._span_ms = 0
        self._decisions = Counter[type]()

    def applied(self, event: Input) -> None:
        self._events += 1

    def decided(self, decisions: list[Decision]) -> None:
        self._decisions.update(map(type, decisions))
        if self._encode:
            sys.stdout.buffer.write(self._encode(decisions))

    def time_passes(self, duration_ms: int) -> None:
        self._span_ms += duration_ms

    def describe(self) -> str:
        if not self._events:
            return "no events replayed"
        counts = ", ".join(f"{count:,} {kind.__name__}" for kind, count in self._decisions.copy().items())
        span = f" over {spell_duration(self._span_ms)}" if self._span_ms else ""
        return f"replayed {counted(self._events, 'event')}{span}: {counts or 'no decisions'}"


def _warn_of_gaps(simulation: Simulation) -> None:
    engine = simulation.engine
    for warning in engine.take_warnings():
        warn(warning)
    missing = engine.missing_references()
    for reference in missing[:_MOST_REFERENCES]:
        warn(f"{reference} is referred to, but is not in the input")
    if len(missing) > _MOST_REFERENCES:
        warn(f"and so are {len(missing) - _MOST_REFERENCES:,} more objects")
    if reason := engine.unready_reason():
        warn(reason)
