from pathlib import Path
from typing import Annotated

import typer

from roadstead.cli.options import FAILED, fail, printable, warn
from roadstead.journal import JournalError, Segment, read_journal
from roadstead.service import verification
from roadstead.wire import InvalidFieldError


def verify(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="A daemon's --state-dir.")],
    start: Annotated[
        int | None,
        typer.Option("--from", metavar="NUMBER", help="The snapshot to start at.", show_default="the oldest"),
    ] = None,
) -> None:
    """Derive a journal's decisions again, and stop at the first that differs."""
    checked = unchecked = 0
    try:
        segments = _from(read_journal(directory), start)
        for span in verification.verify(segments):
            if span.excuse:
                warn(f"segment {span.number} is unchecked: {span.excuse}")
                unchecked += span.decisions
            else:
                checked += span.decisions
    except JournalError as error:
        fail(str(error))
    except InvalidFieldError as error:
        fail(f"{directory}: its settings cannot be used here: {error}")
    except verification.DifferenceError as difference:
        typer.echo(f"differs at {difference}")
        typer.echo(f"  recorded: {printable(difference.recorded)}")
        typer.echo(f"  derived:  {printable(difference.derived)}")
        raise typer.Exit(FAILED) from None
    extent = f"segments {segments[0].number} to {segments[-1].number}"
    typer.echo(f"{checked:,} decisions agree and {unchecked:,} are unchecked, in {extent}")


def _from(segments: list[Segment], start: int | None) -> list[Segment]:
    starts = [segment.number for segment in segments if segment.snapshot_path.exists()]
    if start is not None and start not in starts:
        fail(f"--from {start}: there is no such snapshot; they run from {starts[0]} to {starts[-1]}")
    return [segment for segment in segments if segment.number >= (start or 0)]
