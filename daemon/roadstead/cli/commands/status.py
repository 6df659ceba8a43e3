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
    if output == "json":
        lists = {route: remote.everything(route) for route in ("queues", "migrations")}
        print_json(remote.ask("status", dict[str, Any]) | lists)
        return
    summary, queues = remote.ask("status", Status), remote.everything("queues")
    print_status(summary, msgspec.convert(queues, list[QueueRow]), remote.everything("migrations"))
