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
from roadstead.replay.moments import spell_duration
from roadstead.replay.tally import Level, RunTotals
from roadstead_schemas.decisions import Bind

_MAX_ROWS = 20
_MAX_NAMES = 3
_MAX_RANKED = 3
_MAX_DIFFS = 50
_DIFF_COLOURS = {"-": "red", "+": "green"}


def print_summary(tally: RunTotals) -> None:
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
    _print_gpus(tally)
    span_ms, in_use = tally.span_ms, tally.nodes_in_use
    outcome = (
        f"{counted(len(tally.binds), 'pod')} placed, {_waiting(tally):,} waiting, {len(evictions):,} evicted"
    )
    typer.secho(outcome + (f", over {spell_duration(span_ms)}." if span_ms else "."), bold=True)
    nodes = counted(len(tally.engine.cluster.nodes), "node")
    typer.echo(f"{in_use.last:,} of {nodes} in use at the end, and {in_use.peak:,} at the peak.")
    if tally.wait_ms(100):
        median, most, longest = (spell_duration(tally.wait_ms(percentile)) for percentile in (50, 95, 100))
        typer.echo(
            f"Placed pods waited {median} at the median, {most} at the 95th percentile, {longest} at most."
        )


def print_comparison(before: RunTotals, after: RunTotals, titles: tuple[str, str]) -> None:
    resources = sorted(before.utilisation.keys() | after.utilisation.keys())
    left, right = figures_of(before, resources), figures_of(after, resources)
    pairs = [(name, left.get(name, "-"), right.get(name, "-")) for name in left | right]
    rows = [(name, old, new, "" if old == new else "*") for name, old, new in pairs]
    typer.echo()
    _print_table(("", *titles, ""), rows, most=len(rows))
    was, now = fates_of(before), fates_of(after)
    differing = sorted(pod for pod in was.keys() | now.keys() if was.get(pod) != now.get(pod))
    _print_table(("Pod", *titles), [(pod, was.get(pod, "-"), now.get(pod, "-")) for pod in differing])
    typer.secho(f"{counted(len(differing), 'pod')} would have fared differently.", bold=True)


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
        "Evictions": f"{len(tally.evictions):,}",
        "Median wait": spell_duration(tally.wait_ms(50)),
        "95th percentile wait": spell_duration(tally.wait_ms(95)),
        "Longest wait": spell_duration(tally.wait_ms(100)),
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


def fates_of(tally: RunTotals) -> dict[str, str]:
    """Where each pod runs or last ran, unless it was evicted or still waits."""
    fates = {bind.pod: bind.node for bind in tally.binds.values()}
    fates |= {evict.pod: f"evicted from {evict.node}" for evict in tally.evictions.values()}
    fates |= {key: pod.node_name for key, pod in tally.engine.cluster.placed.items() if not pod.terminating}
    return fates | {pod: "waiting" for pods in tally.waiting.values() for pod in pods}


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
    if not tally.waiting:
        return
    typer.secho("Waiting", bold=True)
    for reason, pods in sorted(tally.waiting.items(), key=lambda group: -len(group[1]))[:_MAX_ROWS]:
        others = f" and {len(pods) - _MAX_NAMES:,} more" if len(pods) > _MAX_NAMES else ""
        typer.echo(printable(", ".join(pods[:_MAX_NAMES]) + others))
        typer.echo(f"  {printable(reason)}")
    if len(tally.waiting) > _MAX_ROWS:
        typer.echo(f"... and others, for {counted(len(tally.waiting) - _MAX_ROWS, 'more reason')}")
    typer.echo()


def _print_table(heading: Sequence[str], rows: Sequence[Sequence[str]], most: int = _MAX_ROWS) -> None:
    if not rows:
        return
    for index, line in enumerate(aligned([heading, *rows[:most]])):
        typer.secho(line, bold=not index or None)
    if len(rows) > most:
        typer.echo(f"... and {len(rows) - most:,} more; --output json gives every decision")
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
