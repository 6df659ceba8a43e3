"""`roadstead usage`."""

import csv
import sys
from datetime import date
from pathlib import Path
from typing import Annotated, Literal

import typer

from roadstead.cli.asking import Address, Remote, print_json
from roadstead.cli.layout import aligned
from roadstead.cli.offline import Offline
from roadstead.cli.options import Config, fail, parsed, printable
from roadstead.cli.tokens import DEFAULT_HTTP, TokenFile
from roadstead.explain.answers import UsageTable
from roadstead.explain.usage import parse_day
from roadstead.wire import InvalidFieldError

Files = Annotated[
    list[Path] | None,
    typer.Argument(
        metavar="[FILE]...", help="Files to replay, or a state directory. With none, a daemon is asked."
    ),
]
First = Annotated[
    str | None,
    typer.Option(
        "--from", metavar="DATE", help="The first day, in UTC. By default, 29 days before the last."
    ),
]
Last = Annotated[str | None, typer.Option("--to", metavar="DATE", help="The last day. By default, today.")]
Output = Annotated[
    Literal["text", "csv", "json"],
    typer.Option("--output", "-o", help="For people, spreadsheets or scripts."),
]

_FORMULA_STARTS = ("=", "+", "-", "@")


def usage(
    files: Files = None,
    first: First = None,
    last: Last = None,
    http: Address = DEFAULT_HTTP,
    token_file: TokenFile = None,
    config: Config = None,
    output: Output = "text",
) -> None:
    """Show the GPU-hours and CPU-hours of each queue and namespace over a period."""
    first_day: date | None = parsed("--from", parse_day, first) if first else None
    last_day: date | None = parsed("--to", parse_day, last) if last else None
    if files:
        try:
            table = Offline(files, None, None, config, None).usage(first_day, last_day)
        except InvalidFieldError as error:
            fail(str(error))
    else:
        table = Remote(http, token_file).ask(
            "usage", UsageTable, None, **{"from": first or "", "to": last or ""}
        )
    if output == "json":
        print_json(table)
    elif output == "csv":
        _print_csv(table)
    else:
        _print_table(table)


def _print_table(table: UsageTable) -> None:
    rows = [(row.queue or "-", row.namespace, row.gpu_hours, row.cpu_hours) for row in table.rows]
    rows.append(("Total", "", sum(row[2] for row in rows), sum(row[3] for row in rows)))
    cells = [(queue, namespace, f"{gpu:,.1f}", f"{cpu:,.1f}") for queue, namespace, gpu, cpu in rows]
    typer.echo(f"From {table.first} to {table.last}, in UTC")
    typer.echo("\n".join(aligned([("Queue", "Namespace", "GPU-hours", "CPU-hours"), *cells])))


def _print_csv(table: UsageTable) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(("queue", "namespace", "gpu_hours", "cpu_hours"))
    for row in table.rows:
        writer.writerow(
            (_as_text(row.queue), _as_text(row.namespace), f"{row.gpu_hours:.3f}", f"{row.cpu_hours:.3f}")
        )


def _as_text(name: str) -> str:
    """A spreadsheet would run some names as formulas."""
    return "'" * name.startswith(_FORMULA_STARTS) + printable(name)
