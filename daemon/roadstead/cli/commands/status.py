"""`roadstead status`."""

from typing import Any

import msgspec

from roadstead.cli.asking import Address, Output, Remote, print_json
from roadstead.cli.status_report import print_status
from roadstead.cli.tokens import DEFAULT_HTTP, TokenFile
from roadstead.explain.answers import QueueRow, Status


def status(http: Address = DEFAULT_HTTP, token_file: TokenFile = None, output: Output = "text") -> None:
    """Show a running daemon's queues, quota, claims, migrations, role and journal."""
    remote = Remote(http, token_file)
    answer = remote.ask("status", dict[str, Any])
    lists = {
        route: remote.everything(route) if answer.get("epoch") else [] for route in ("queues", "migrations")
    }
    if output == "json":
        print_json(answer | lists)
    else:
        summary, queues = msgspec.convert(answer, Status), msgspec.convert(lists["queues"], list[QueueRow])
        print_status(summary, queues, lists["migrations"])
