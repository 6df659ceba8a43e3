"""What `roadstead replay` prints for people."""

from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

import typer

from roadstead.cli.layout import aligned, rounded
from roadstead.cli.options import printable
from roadstead.cluster.gpu_usage import survey
from roadstead.explain.words import counted
from roadstead.model.quantity import CPU
from roadstead.replay.comparison import Difference, Side, compare_pods
from roadstead.replay.moments import spell_duration
from roadstead.replay.overrides import Override
from roadstead.replay.queues import QueueFigures
from roadstead.replay.tally import Fate, Level, Outcome, RunTotals
from roadstead_schemas.decisions import Bind

_MAX_ROWS = 20
_MAX_MOVED = 5
_MAX_NAMES = 3
_MAX_RANKED = 3
_MAX_DIFFS = 50
_DIFF_COLOURS = {"-": "red", "+": "green"}

QUEUE_COLUMNS = (
    "Admitted",
    "Still waiting",
    "Pods evicted",
    "Median wait",
    "Longest wait",
    "GPU-hours",
    "CPU-hours",
)


def print_summary(tally: RunTotals, *, with_queues: bool) -> None:
    _print_table(
        ("Placed", "Node"), [(bind.pod, bind.node + _ranking(bind)) for bind in tally.binds.values()]
    )
    evictions = [
        (each.pod, each.node, each.reason, each.beneficiary or "") for each in tally.evictions.values()
    ]
    _print_table(("Evicted", "Node", "Reason", "For"), evictions)
    _print_waiting(tally)
    usage = [
        (name, _amount(name, tally.allocatable[name]), *map(_percent, (each.last, each.mean, each.peak)))
        for name, each in sorted(tally.utilisation.items())
    ]
    _print_table(("Resource", "Allocatable", "Requested", "Mean", "Peak"), usage)
    if with_queues:
        _print_queues([tally])
    _print_gpus(tally)
    span_ms, in_use = tally.span_ms, tally.nodes_in_use
    outcome = (
        f"{counted(len(tally.binds), 'pod')} placed, {_waiting(tally):,} waiting, {len(evictions):,} evicted"
    )
    typer.secho(outcome + (f", over {spell_duration(span_ms)}." if span_ms else "."), bold=True)
    if tally.job_fates:
        typer.echo(f"{counted(len(tally.job_fates), 'suspended job')} left waiting, with no pods yet.")
    nodes = counted(len(tally.engine.cluster.nodes), "node")
    typer.echo(f"{in_use.last:,} of {nodes} in use at the end, and {in_use.peak:,} at the peak.")
    if tally.wait_ms(100):
        median, most, longest = (spell_duration(tally.wait_ms(percentile)) for percentile in (50, 95, 100))
        typer.echo(
            f"Placed pods waited {median} at the median, {most} at the 95th percentile, {longest} at most."
        )


def print_comparison(before: Side, after: Side, overrides: Sequence[Override]) -> None:
    names, runs = (before.name, after.name), (before.totals, after.totals)
    typer.echo()
    _print_table(
        ("Override", "Effect"), [(f"{one.kind} {one.name}", one.effect) for one in overrides], len(overrides)
    )
    resources = sorted({resource for run in runs for resource in run.utilisation})
    left, right = (figures_of(run, resources) for run in runs)
    pairs = [(name, left.get(name, "-"), right.get(name, "-")) for name in left | right]
    rows = [(name, old, new, "" if old == new else "*") for name, old, new in pairs]
    _print_table(("", *names, ""), rows, most=len(rows))
    if before.totals.queues or after.totals.queues:
        typer.echo(printable(f"By queue ({before.name} -> {after.name})"))
        _print_queues(runs)
    changed, moved = compare_pods(*runs)
    rest = "--output json-summary gives them all"
    _print_table(("Pod", "Change of wait", *names), list(map(cells_of, changed)), rest=rest)
    _print_table(("Only on another node", *names), list(map(nodes_of, moved)), _MAX_MOVED, rest)
    typer.secho(f"{counted(len(changed) + len(moved), 'pod')} would have fared differently.", bold=True)


def print_differences(diffs: dict[str, list[str]], path: Path, *, to_stderr: bool) -> None:
    echo = partial(typer.secho, err=to_stderr)
    echo(f"--- expected in {path}\n+++ decided now")
    for subject, lines in list(diffs.items())[:_MAX_DIFFS]:
        echo(printable(subject), bold=True)
        for line in lines:
            echo(printable(line), fg=_DIFF_COLOURS.get(line[0]))
    shown = f", of which the first {_MAX_DIFFS} are shown" if len(diffs) > _MAX_DIFFS else ""
    echo(f"Decisions differ for {len(diffs):,} of the pods and workloads{shown}. --update accepts them.")


def figures_of(tally: RunTotals, resources: Iterable[str]) -> dict[str, str]:
    figures = {
        "Pods placed": f"{len(tally.binds):,}",
        "Pods left waiting": f"{_waiting(tally):,}",
        **({"Suspended jobs left waiting": f"{len(tally.job_fates):,}"} if tally.queues else {}),
        "Evictions": f"{len(tally.evictions):,}",
        "Median wait": _wait(tally.wait_ms(50)),
        "95th percentile wait": _wait(tally.wait_ms(95)),
        "Longest wait": _wait(tally.wait_ms(100)),
        "Nodes in use at the end": f"{tally.nodes_in_use.last:,}",
        "Nodes in use, mean": f"{tally.nodes_in_use.mean:,.1f}",
        "Nodes in use, peak": f"{tally.nodes_in_use.peak:,}",
    }
    for resource in resources:
        figures[f"{resource} requested, mean"] = _percent(tally.utilisation.get(resource, Level()).mean)
    if gpus := survey(tally.engine.cluster):
        figures["GPUs allocated at the end"] = f"{gpus.allocated:,.2f}"
        figures["GPUs fragmented at the end"] = f"{sum(gpus.fragmented.values()):,.2f}"
    return figures


def queue_rows(runs: Sequence[RunTotals]) -> list[tuple[str, list[tuple[str, ...]]]]:
    """Each queue's name, and under each of `QUEUE_COLUMNS` its figure in each run."""
    by_name = [{figures.queue: figures for figures in run.queues} for run in runs]
    rows = []
    for name in sorted({name for queues in by_name for name in queues}, key=lambda name: (not name, name)):
        cells = (_queue_cells(queues.get(name, QueueFigures(name))) for queues in by_name)
        rows.append((name or "(no queue)", list(zip(*cells, strict=True))))
    return rows


def cells_of(difference: Difference) -> tuple[str, str, str, str]:
    """The pod, the change of its wait, and its fate in each run."""
    change_ms = difference.wait_change_ms
    change = f"{'+' if change_ms > 0 else '-'}{_wait(abs(change_ms))}" if change_ms else ""
    return difference.pod, change, _fate(difference.before), _fate(difference.after)


def nodes_of(difference: Difference) -> tuple[str, ...]:
    """The pod, and its node in each run."""
    return difference.pod, *(fate.node for fate in (difference.before, difference.after) if fate)


def file_names(paths: Iterable[Path]) -> list[str]:
    return ["standard input" if str(path) == "-" else path.name or str(path) for path in paths]


def _fate(fate: Fate | None) -> str:
    if fate is None:
        return "no such pod"
    waited = _wait(fate.wait_ms)
    return {
        Outcome.PLACED: f"waited {waited}, on {fate.node}",
        Outcome.EVICTED: f"waited {waited}, evicted from {fate.node}",
        Outcome.WAITING: f"still waiting after {waited}",
        Outcome.DELETED: f"deleted after waiting {waited}",
    }[fate.outcome]


def _queue_cells(figures: QueueFigures) -> tuple[str, ...]:
    return (
        *(f"{count:,}" for count in (figures.admitted, figures.still_waiting, figures.pods_evicted)),
        *(_wait(seconds * 1000) for seconds in (figures.median_wait_seconds, figures.longest_wait_seconds)),
        *(f"{hours:,.1f}" for hours in (figures.gpu_hours, figures.cpu_hours)),
    )


def _wait(wait_ms: float) -> str:
    """To the second, below which a recording differs from any simulation."""
    return spell_duration(1000 * round(wait_ms / 1000))


def _print_queues(runs: Sequence[RunTotals]) -> None:
    rows = [(name, *(" -> ".join(dict.fromkeys(each)) for each in cells)) for name, cells in queue_rows(runs)]
    _print_table(("Queue", *QUEUE_COLUMNS), rows, most=len(rows))


def _print_gpus(tally: RunTotals) -> None:
    if (gpus := survey(tally.engine.cluster)) is None:
        return
    share = gpus.allocated / (gpus.allocated + gpus.untouched + gpus.partial)
    typer.echo(
        f"GPUs at the end: {gpus.allocated:,.2f} allocated ({share:.2%}), {gpus.untouched:,.0f} untouched, "
        f"{gpus.partial:,.2f} left on shared devices."
    )
    if causes := [f"{amount:,.2f} by {cause}" for cause, amount in gpus.fragmented.items() if amount]:
        typer.echo(f"Fragmented, so of no use to the average GPU pod: {', '.join(causes)}.")
    typer.echo()


def _print_waiting(tally: RunTotals) -> None:
    groups = [*tally.waiting.items(), *tally.waiting_jobs.items()]
    if not groups:
        return
    typer.secho("Waiting", bold=True)
    for reason, pods in sorted(groups, key=lambda group: -len(group[1]))[:_MAX_ROWS]:
        others = f" and {len(pods) - _MAX_NAMES:,} more" if len(pods) > _MAX_NAMES else ""
        typer.echo(printable(", ".join(pods[:_MAX_NAMES]) + others))
        typer.echo(f"  {printable(reason)}")
    if len(groups) > _MAX_ROWS:
        typer.echo(f"... and others, for {counted(len(groups) - _MAX_ROWS, 'more reason')}")
    typer.echo()


def _print_table(
    heading: Sequence[str],
    rows: Sequence[Sequence[str]],
    most: int = _MAX_ROWS,
    rest: str = "--output json gives every decision",
) -> None:
    if not rows:
        return
    for index, line in enumerate(aligned([heading, *rows[:most]])):
        typer.secho(line, bold=not index or None)
    if len(rows) > most:
        typer.echo(f"... and {len(rows) - most:,} more; {rest}")
    typer.echo()


def _ranking(bind: Bind) -> str:
    """With `--explain`, the total scores of the best nodes."""
    totals = sorted((-sum(scores.values()), node) for node, scores in (bind.scores or {}).items())
    ranked = ", ".join(f"{node} {-total}" for total, node in totals[:_MAX_RANKED])
    return f" (scores: {ranked})" if ranked else ""


def _waiting(tally: RunTotals) -> int:
    return sum(map(len, tally.waiting.values()))


def _amount(resource: str, amount: int) -> str:
    return rounded(resource, amount / 1000 if resource == CPU else amount)


def _percent(share: float) -> str:
    return f"{share:.1%}"
