"""What the daemon and the bridge share: their logs, their listener and the name that they serve."""

import errno
import socket
import sys
from typing import Annotated, Literal

import typer

from roadstead.cli.broker import quiet_amqp_libraries
from roadstead.cli.options import fail
from roadstead.service import logs
from roadstead.service.server import listen

SchedulerName = Annotated[
    str | None,
    typer.Option(
        "--scheduler-name", metavar="NAME", help="The schedulerName to serve.", show_default="roadstead"
    ),
]
LogLevel = Annotated[
    Literal["info", "warning", "error"],
    typer.Option("--log-level", case_sensitive=False, help="The least that is logged, on standard error."),
]
LogFormat = Annotated[
    Literal["auto", "json", "text"],
    typer.Option("--log-format", case_sensitive=False, help="auto is text on a terminal, and else json."),
]


def start_logs(level: LogLevel, form: LogFormat) -> None:
    logs.configure(level, as_json=not sys.stderr.isatty() if form == "auto" else form == "json")
    quiet_amqp_libraries()


def listener_at(address: str) -> socket.socket | None:
    try:
        return None if address == "off" else listen(address)
    except (ValueError, OSError) as error:
        if isinstance(error, OSError) and error.errno == errno.EADDRINUSE:
            fail(f"--http {address}: the address is in use, perhaps by another daemon; name another, or off")
        fail(f"--http {address}: {error}")
