"""`roadstead replay`."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import typer

from roadstead.cli.options import FAILED, Config, Policy, Quota, fail, parsed, settings_from, warn, with_quota
from roadstead.cli.progress import progress
from roadstead.cli.report import write_report
from roadstead.cli.reporter import Reporter
from roadstead.cli.summaries import print_comparison, print_differences, print_summary
from roadstead.explain.words import counted
from roadstead.journal import JournalError, is_journal
from roadstead.manifests import Located, ManifestError, read_events
from roadstead.placement.catalog import policy_named
from roadstead.replay.expectations import Json, as_saved, differences, load_expected
from roadstead.replay.history import RunHistory
from roadstead.replay.moments import Moment, parse_moment
from roadstead.replay.rearranging import rearranged
from roadstead.replay.recording import read_recording
from roadstead.replay.run import Run, SpanError
from roadstead.replay.saving import exportable, save_lines
from roadstead.replay.tally import RunTotals
from roadstead.settings import Settings
from roadstead.wire import InvalidFieldError
from roadstead.wire.durations import parse_duration

Files = Annotated[
    list[Path],
    typer.Argument(
        metavar="FILE...",
        help="Events or manifests in JSON Lines, JSON or YAML, or a daemon's state directory. - is stdin.",
    ),
]
Output = Annotated[
    Literal["text", "json"],
    typer.Option("--output", "-o", help="A summary for people, or every decision as JSON Lines."),
]
Since = Annotated[
    str | None, typer.Option("--since", metavar="WHEN", help="Start a journal at this time, or this far in.")
]
Until = Annotated[
    str | None,
    typer.Option("--until", metavar="WHEN", help="Stop at this time, or this long after the start."),
]
CycleTime = Annotated[
    str, typer.Option("--cycle-time", metavar="SECONDS", help="Keep each cycle in flight this long.")
]
Explain = Annotated[bool, typer.Option("--explain", help="Add each feasible node's scores to each Bind.")]
Against = Annotated[
    list[Path] | None,
    typer.Option(
        "--against",
        metavar="FILE|POLICY",
        help="Compare with a run under this other configuration. Repeat it for several files.",
    ),
]
Repack = Annotated[bool, typer.Option("--repack", help="Place the running pods afresh.")]
WithoutNode = Annotated[
    list[str] | None,
    typer.Option("--without-node", metavar="SELECTOR", help="Take away nodes, by name or by their labels."),
]
Export = Annotated[
    Path | None, typer.Option("--export", metavar="FILE", help="Write the events there, and do not run them.")
]
Report = Annotated[
    Path | None,
    typer.Option("--report", metavar="FILE.html", help="Also write a page with charts of the run."),
]
Expect = Annotated[
    Path | None,
    typer.Option("--expect", metavar="FILE", help="Exit 1 unless the decisions are as saved there."),
]
Update = Annotated[bool, typer.Option("--update", help="Save the decisions in the --expect file.")]


@dataclass(frozen=True, slots=True)
class _Source:
    events: Iterable[Located]
    settings: Settings
    span_ms: tuple[int, int] | None = None
    # What really happened, for a journal.
    recorded: RunTotals | None = None


def replay(
    files: Files,
    output: Output = "text",
    config: Config = None,
    policy: Policy = None,
    quota: Quota = None,
    since: Since = None,
    until: Until = None,
    cycle_time: CycleTime = "0",
    explain: Explain = False,
    against: Against = None,
    repack: Repack = False,
    without_node: WithoutNode = None,
    export: Export = None,
    report: Report = None,
    expect: Expect = None,
    update: Update = False,
) -> None:
    """Run files of events, or a journal, through the scheduler in virtual time."""
    _check_flags(output, against, export, expect, update)
    _refuse_to_overwrite([*files, *(config or ())], export, report, expect if update else None)
    tally_type = _history_for(report, export) if report else RunTotals
    start = parsed("--since", parse_moment, since) if since else None
    end = parsed("--until", parse_moment, until) if until else None
    cycle_ms = parsed("--cycle-time", parse_duration, cycle_time) // timedelta(milliseconds=1)
    run = Run(end, cycle_ms, explain, tally_type=tally_type)
    other = _other_settings(against) if against else None
    reporter = Reporter(prints_json=output == "json", keeps_decisions=expect is not None)
    tally = baseline = None
    prints_summary = output == "text" and not expect
    try:
        expected = load_expected(expect) if expect and not update else None
        with progress(reporter.describe):
            source = _open(files, config, policy, quota, start, end, tally_type)
            if against or repack or without_node:
                source = replace(source, events=list(source.events))
            events = _rearranged(source, repack, without_node or [])
            if export:
                save_lines(exportable(events, None if source.span_ms else end), export)
                return
            run = replace(run, span_ms=source.span_ms)
            if prints_summary or report:
                tally = run.tally(events, source.settings, warn, reporter)
                baseline = _baseline(run, source, events, other)
            else:
                run.play(events, source.settings, warn, reporter)
        _summarise(reporter, tally if prints_summary else None, baseline)
        _write_report(report, files, tally, baseline)
        if expect:
            _check(as_saved(reporter.decisions), expected, expect, to_stderr=output == "json")
    except (ManifestError, SpanError) as error:
        fail(str(error))
    except InvalidFieldError as error:
        fail(f"{', '.join(map(str, config))}: {error}" if config else str(error))


def _check_flags(
    output: str, against: Against, export: Path | None, expect: Path | None, update: bool
) -> None:
    if update and not expect:
        fail("--update rewrites the file of --expect, so it needs that flag too")
    if export and (expect or against):
        fail("--export does not run the events, so it cannot be combined with --expect or --against")
    if against and (expect or output == "json"):
        fail("--against adds to the summary, so it cannot be combined with --expect or --output json")


def _refuse_to_overwrite(inputs: list[Path], *outputs: Path | None) -> None:
    for output in outputs:
        if output and output.is_file() and any(each.exists() and each.samefile(output) for each in inputs):
            fail(f"{output} is one of the inputs, and would be overwritten")


def _history_for(report: Path, export: Path | None) -> type[RunTotals]:
    """Refuses now what would otherwise fail, or do harm, only after the run."""
    if export:
        fail("--export does not run the events, so it cannot be combined with --report")
    if report.suffix.lower() not in (".html", ".htm"):
        fail(f"--report {report}: name a file to write that ends in .html")
    if not report.parent.is_dir():
        fail(f"--report {report}: there is no folder {report.parent}")
    return RunHistory


def _open(
    files: list[Path],
    config: Config,
    policy: str | None,
    quota: Quota,
    start: Moment | None,
    end: Moment | None,
    tally_type: type[RunTotals],
) -> _Source:
    settings = with_quota(settings_from(config, policy), quota)
    if any(path.is_dir() and is_journal(path) for path in files):
        if len(files) > 1:
            fail("a journal is replayed alone; to add files to it, first --export it")
        try:
            recording = read_recording(files[0], start, end, warn, tally_type)
        except JournalError as error:
            fail(str(error))
        settings = settings if config else with_quota(_with_policy(recording.settings, policy), quota)
        return _Source(recording.events, settings, (recording.start_ms, recording.end_ms), recording.outcome)
    if start is not None:
        fail("--since needs a journal, whose snapshots give the state at that time")
    return _Source(read_events(files, warn, settings=settings), settings)


def _with_policy(settings: Settings, policy: str | None) -> Settings:
    profiles = (msgspec.structs.replace(each, policy=policy or each.policy) for each in settings.profiles)
    return msgspec.structs.replace(settings, profiles=tuple(profiles))


def _rearranged(source: _Source, repack: bool, without: list[str]) -> Iterable[Located]:
    if not repack and not without:
        return source.events
    try:
        return rearranged(list(source.events), repack=repack, without=without)
    except ValueError as error:
        fail(str(error))


def _other_settings(against: list[Path]) -> tuple[str, Settings]:
    title = " + ".join(map(str, against))
    if len(against) > 1 or against[0].suffix or against[0].exists():
        return title, settings_from(against, None)
    try:
        policy_named(title)
    except InvalidFieldError as error:
        fail(f"--against: this is no file, and {error.cause}")
    return title, settings_from(None, title)


def _baseline(
    run: Run, source: _Source, events: Iterable[Located], other: tuple[str, Settings] | None
) -> tuple[str, RunTotals] | None:
    """What to compare the run with, if anything, and its title. The run has given the warnings already."""
    if other:
        title, settings = other
        return title, run.tally(events, settings, lambda _: None)
    if source.recorded:
        return "Recorded", source.recorded
    if events is not source.events:
        return "As it is", run.tally(source.events, source.settings, lambda _: None)
    return None


def _summarise(reporter: Reporter, tally: RunTotals | None, baseline: tuple[str, RunTotals] | None) -> None:
    if tally is None:
        reporter.close()
        return
    print_summary(tally)
    if baseline:
        print_comparison(baseline[1], tally, (baseline[0], "This run"))


def _write_report(
    path: Path | None, files: list[Path], tally: RunTotals | None, baseline: tuple[str, RunTotals] | None
) -> None:
    if path and tally:
        write_report(path, files, [*([baseline] if baseline else []), ("This run", tally)])
        typer.echo(f"Wrote the report to {path}.", err=True)


def _check(actual: list[Json], expected: list[Json] | None, path: Path, *, to_stderr: bool) -> None:
    if expected is None:
        save_lines(actual, path)
        typer.echo(f"Saved {counted(len(actual), 'decision')} in {path}.", err=to_stderr)
    elif diffs := differences(expected, actual):
        print_differences(diffs, path, to_stderr=to_stderr)
        raise typer.Exit(FAILED)
    else:
        typer.echo(f"{counted(len(actual), 'decision')}, as expected in {path}.", err=to_stderr)
