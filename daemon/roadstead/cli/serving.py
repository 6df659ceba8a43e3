"""What the daemon and the bridge share: their logs, their listener and the name that they serve."""

import errno
import signal
import socket
import sys
from collections.abc import Callable
from typing import Annotated, Literal

import typer
from msgspec.structs import replace

from roadstead.cli.broker import quiet_amqp_libraries
from roadstead.cli.options import Config, Quota, fail, warn, with_quota
from roadstead.config import ConfigError, load_settings
from roadstead.service import logs
from roadstead.service.reloading import Reloader
from roadstead.service.server import listen
from roadstead.settings import Settings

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


def reloader_for(
    config: Config,
    policy: str | None,
    scheduler_name: str | None,
    quota: Quota = None,
    *,
    require_sync: bool = False,
) -> Reloader:
    """The flags overrule the files at each reading."""
    # Until `serving` takes it over. A change made meanwhile is found by polling.
    signal.signal(signal.SIGHUP, lambda *_: None)
    tell: Callable[[str], None] = warn

    def load() -> Settings:
        settings = load_settings(*config or (), policy=policy, scheduler_name=scheduler_name, warn=tell)
        return replace(with_quota(settings, quota), require_sync=settings.require_sync or require_sync)

    try:
        reloader = Reloader(config or (), load)
    except ConfigError as error:
        fail(str(error))
    tell = logs.warning
    return reloader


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
