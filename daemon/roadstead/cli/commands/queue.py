"""`roadstead queue`."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal

import typer

from roadstead.cli.asking import Address, Remote, print_json
from roadstead.cli.offline import Offline
from roadstead.cli.options import Config, fail, printable
from roadstead.cli.queue_table import print_workloads
from roadstead.cli.tokens import DEFAULT_HTTP, TokenFile
from roadstead.explain.listing_answers import WorkloadPage
from roadstead.explain.workloads import Wanted
from roadstead.wire.errors import quoted

_MAX_PAGE = 1000

Files = Annotated[
    list[Path] | None,
    typer.Argument(
        metavar="[FILE]...", help="Files to replay, or a state directory. With none, a daemon is asked."
    ),
]
QueueName = Annotated[
    str,
    typer.Option("--queue", "-q", metavar="NAME", help="Only this queue, cohort or LocalQueue."),
]
Namespace = Annotated[str, typer.Option("--namespace", "-n", metavar="NAME", help="Only this namespace.")]
State = Annotated[
    Literal["waiting", "running"] | None, typer.Option("--state", help="Only the work in this state.")
]
Search = Annotated[str, typer.Option("--search", metavar="TEXT", help="Only names that have this in them.")]
Limit = Annotated[int, typer.Option("--limit", metavar="N", min=0, help="The most to list; 0 is all.")]
At = Annotated[
    str | None,
    typer.Option("--at", metavar="WHEN", help="As it was at this time, or this long after the start."),
]
Output = Annotated[
    Literal["text", "wide", "json"],
    typer.Option("--output", "-o", help="For people, with requests and messages too, or for scripts."),
]


def queue(
    files: Files = None,
    queue_name: QueueName = "",
    namespace: Namespace = "",
    state: State = None,
    search: Search = "",
    limit: Limit = _MAX_PAGE,
    at: At = None,
    http: Address = DEFAULT_HTTP,
    token_file: TokenFile = None,
    config: Config = None,
    output: Output = "text",
) -> None:
    """List the waiting work in the order in which it will be served, and then the running work."""
    wanted = Wanted(queue_name, namespace, search, state or "")
    if files:
        page, now = Offline(files, at, None, config, None).workloads(wanted, limit or None)
    elif at:
        fail("a daemon knows only the present; for --at, name its state directory")
    else:
        page, now = _ask(Remote(http, token_file), wanted, limit), datetime.now(UTC)
    if output == "json":
        print_json({"total": page.total, "items": page.items})
    elif page.items:
        print_workloads(page, now, wide=output == "wide")
    else:
        typer.echo(printable(_nothing(wanted)), err=True)


def _ask(remote: Remote, wanted: Wanted, limit: int) -> WorkloadPage:
    whole = WorkloadPage(0, "0", [])
    while whole.next is not None and (not limit or len(whole.items) < limit):
        most = min(limit - len(whole.items), _MAX_PAGE) if limit else _MAX_PAGE
        page = remote.ask("workloads", WorkloadPage, None, **wanted._asdict(), cursor=whole.next, limit=most)
        whole = WorkloadPage(page.total, page.next, whole.items + page.items)
    return whole


def _nothing(wanted: Wanted) -> str:
    named = f" with {quoted(wanted.search)} in its name" if wanted.search else ""
    places = {"the queue": wanted.queue, "the namespace": wanted.namespace}
    where = "".join(f" in {kind} {quoted(name)}" for kind, name in places.items() if name)
    return f"No work{named} is {wanted.state or 'waiting or running'}{where}."
