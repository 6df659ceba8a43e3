"""`roadstead replay`."""

from datetime import timedelta
from pathlib import Path
from typing import Annotated, Literal

import typer

from roadstead.cli.json_summary import summary_as_json
from roadstead.cli.options import FAILED, Config, Policy, Quota, fail, parsed, warn
from roadstead.cli.progress import progress
from roadstead.cli.report import write_report
from roadstead.cli.reporter import Reporter
from roadstead.cli.summaries import print_comparison, print_differences, print_summary
from roadstead.cli.what_if import Question, WhatIf
from roadstead.explain.words import counted
from roadstead.manifests import ManifestError
from roadstead.replay.comparison import Side
from roadstead.replay.expectations import Json, as_saved, differences, load_expected
from roadstead.replay.history import RunHistory
from roadstead.replay.moments import parse_moment
from roadstead.replay.overrides import Override
from roadstead.replay.run import Run, SpanError
from roadstead.replay.saving import save_lines
from roadstead.replay.tally import RunTotals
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
    Literal["text", "json", "json-summary"],
    typer.Option(
        "--output", "-o", help="A summary for people, every decision as JSON Lines, or the summary as JSON."
    ),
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
OverrideFiles = Annotated[
    list[Path] | None,
    typer.Option(
        "--override",
        metavar="FILE",
        help="Put these objects, such as queues, in place of the input's for the whole run, and compare.",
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
    override: OverrideFiles = None,
    repack: Repack = False,
    without_node: WithoutNode = None,
    export: Export = None,
    report: Report = None,
    expect: Expect = None,
    update: Update = False,
) -> None:
    """Run files of events, or a journal, through the scheduler in virtual time."""
    _check_flags(output, against, export, expect, update)
    _refuse_to_overwrite(
        [*files, *(config or ()), *(override or ())], export, report, expect if update else None
    )
    tally_type = _history_for(report, export) if report else RunTotals
    start = parsed("--since", parse_moment, since) if since else None
    end = parsed("--until", parse_moment, until) if until else None
    cycle_ms = parsed("--cycle-time", parse_duration, cycle_time) // timedelta(milliseconds=1)
    run = Run(end, cycle_ms, explain, tally_type=tally_type)
    question = Question(
        files, config or [], policy, quota, against or [], override or [], repack, without_node or []
    )
    reporter = Reporter(prints_json=output == "json", keeps_decisions=expect is not None)
    summary = None if expect or output == "json" else output
    sides: list[Side] = []
    try:
        expected = load_expected(expect) if expect and not update else None
        with progress(reporter.describe):
            what_if = WhatIf(question, run, start)
            if export:
                what_if.export(export)
            elif summary or report:
                sides = what_if.compare(reporter)
            else:
                what_if.play(reporter)
        if not export:
            _summarise(summary, reporter, sides, what_if.overrides)
        if report:
            write_report(report, files, sides, what_if.overrides)
            typer.echo(f"Wrote the report to {report}.", err=True)
        # Last, so that a long summary does not hide them.
        for warning in what_if.warnings():
            warn(warning)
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
    if output == "json-summary" and (export or expect):
        fail("--export and --expect print no summary, so they cannot be combined with --output json-summary")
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


def _summarise(form: str | None, reporter: Reporter, sides: list[Side], overrides: list[Override]) -> None:
    if form is None:
        reporter.close()
    elif form == "json-summary":
        typer.echo(summary_as_json(sides, overrides))
    else:
        print_summary(sides[-1].totals, with_queues=len(sides) == 1)
        if len(sides) > 1:
            print_comparison(sides[0], sides[1], overrides)


def _check(actual: list[Json], expected: list[Json] | None, path: Path, *, to_stderr: bool) -> None:
    if expected is None:
        save_lines(actual, path)
        typer.echo(f"Saved {counted(len(actual), 'decision')} in {path}.", err=to_stderr)
    elif diffs := differences(expected, actual):
        print_differences(diffs, path, to_stderr=to_stderr)
        raise typer.Exit(FAILED)
    else:
        typer.echo(f"{counted(len(actual), 'decision')}, as expected in {path}.", err=to_stderr)
