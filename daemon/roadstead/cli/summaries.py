"""What `roadstead replay` prints for people."""

from collections.abc import Iterable, Sequence

import typer

from roadstead.cli.options import printable
from roadstead.model.quantity import CPU
from roadstead.replay.moments import spell_duration
from roadstead.replay.tally import Tally
from roadstead_schemas.decisions import Bind

_MOST_ROWS = 20
_MOST_NAMES = 3
_MOST_RANKED = 3


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def print_summary(tally: Tally) -> None:
    simulation = tally.simulation
    _print_table(("Placed", "Node"), [(bind.pod, bind.node + _ranking(bind)) for bind in tally.binds])
    evictions = [(each.pod, each.node, each.reason, each.beneficiary or "") for each in tally.evictions]
    _print_table(("Evicted", "Node", "Reason", "For"), evictions)
    _print_waiting(tally)
    usage = [
        (name, _amount(name, tally.allocatable[name]), *map(_percent, (each.last, each.mean, each.peak)))
        for name, each in sorted(tally.utilisation.items())
    ]
    _print_table(("Resource", "Allocatable", "Requested", "Mean", "Peak"), usage)
    span_ms, in_use = simulation.now_ms - simulation.start_ms, tally.nodes_in_use
    outcome = (
        f"{counted(len(tally.binds), 'pod')} placed, {_waiting(tally):,} waiting, {len(evictions):,} evicted"
    )
    typer.secho(outcome + (f", over {spell_duration(span_ms)}." if span_ms else "."), bold=True)
    nodes = counted(len(simulation.engine.cluster.nodes), "node")
    typer.echo(f"{in_use.last:,} of {nodes} in use at the end, and {in_use.peak:,} at the peak.")
    if tally.wait_ms(100):
        median, most, longest = (spell_duration(tally.wait_ms(percentile)) for percentile in (50, 95, 100))
        typer.echo(
            f"Placed pods waited {median} at the median, {most} at the 95th percentile, {longest} at most."
        )


def _print_waiting(tally: Tally) -> None:
    if not tally.waiting:
        return
    typer.secho("Waiting", bold=True)
    for reason, pods in sorted(tally.waiting.items(), key=lambda group: -len(group[1]))[:_MOST_ROWS]:
        others = f" and {len(pods) - _MOST_NAMES:,} more" if len(pods) > _MOST_NAMES else ""
        typer.echo(printable(", ".join(pods[:_MOST_NAMES]) + others))
        typer.echo(f"  {printable(reason)}")
    if len(tally.waiting) > _MOST_ROWS:
        typer.echo(f"... and others, for {counted(len(tally.waiting) - _MOST_ROWS, 'more reason')}")
    typer.echo()


def _print_table(heading: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    if not rows:
        return
    shown = [heading, *([printable(cell) for cell in row] for row in rows[:_MOST_ROWS])]
    widths = [max(map(len, column)) for column in zip(*shown, strict=True)]
    for row in shown:
        typer.secho(_aligned(row, widths), bold=row is heading or None)
    if len(rows) > _MOST_ROWS:
        typer.echo(f"... and {len(rows) - _MOST_ROWS:,} more; --output json gives every decision")
    typer.echo()


def _aligned(cells: Iterable[str], widths: Iterable[int]) -> str:
    return "   ".join(cell.ljust(width) for cell, width in zip(cells, widths, strict=True)).rstrip()


def _ranking(bind: Bind) -> str:
    """With `--explain`, the total scores of the best nodes."""
    totals = sorted((-sum(scores.values()), node) for node, scores in (bind.scores or {}).items())
    ranked = ", ".join(f"{node} {-total}" for total, node in totals[:_MOST_RANKED])
    return f" (scores: {ranked})" if ranked else ""


def _waiting(tally: Tally) -> int:
    return sum(map(len, tally.waiting.values()))


def _amount(resource: str, amount: int) -> str:
    if resource == CPU:
        return f"{amount / 1000:,.3f}".rstrip("0").rstrip(".")
    if resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-"):
        return f"{amount / 2**30:,.1f}".removesuffix(".0") + "Gi"
    return f"{amount:,}"


def _percent(share: float) -> str:
    return f"{share:.1%}"
