"""Lines and tables for people. Every line passes through `printable`."""

from collections.abc import Sequence

import typer

from roadstead.cli.layout import aligned
from roadstead.cli.options import printable

_MAX_ROWS = 50


def say(text: str, *, bold: bool = False, spaced: bool = False) -> None:
    typer.secho("\n" * spaced + printable(text), bold=bold or None)


def table(
    heading: Sequence[str],
    rows: Sequence[Sequence[str]],
    most: int | None = _MAX_ROWS,
    *,
    spaced: bool = True,
) -> None:
    shown = rows[:most]
    for index, line in enumerate(aligned([heading, *shown]) if rows else ()):
        say(line, bold=not index, spaced=spaced and not index)
    if len(rows) > len(shown):
        say(f"... and {len(rows) - len(shown):,} more; --output json gives them all")
