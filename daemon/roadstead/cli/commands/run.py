import socket
import sys
from typing import Annotated, Literal

import typer
from msgspec.structs import replace

from roadstead.bus import Bus, BusError
from roadstead.bus.addresses import DEFAULT_URL
from roadstead.cli.broker import (
    AmqpUrl,
    Cluster,
    PasswordFile,
    exit_status,
    password_from,
    quiet_amqp_libraries,
)
from roadstead.cli.options import Config, Policy, fail, settings_from
from roadstead.service import logs
from roadstead.service.daemon import Daemon
from roadstead.service.http import listen
from roadstead.service.process import run_process

DEFAULT_HTTP = "127.0.0.1:9470"


def run(
    amqp_url: AmqpUrl = DEFAULT_URL,
    password_file: PasswordFile = None,
    cluster: Cluster = "default",
    bus: Annotated[
        Literal["rabbitmq", "stdio"], typer.Option("--bus", help="What carries events and decisions.")
    ] = "rabbitmq",
    http: Annotated[
        str | None,
        typer.Option(
            "--http",
            metavar="HOST:PORT",
            help="Where to serve health and metrics, or `off`.",
            show_default=f"{DEFAULT_HTTP}; off with --bus stdio",
        ),
    ] = None,
    config: Config = None,
    policy: Policy = None,
    scheduler_name: Annotated[
        str | None,
        typer.Option(
            "--scheduler-name", metavar="NAME", help="The schedulerName to serve.", show_default="roadstead"
        ),
    ] = None,
    require_sync: Annotated[
        bool, typer.Option("--require-sync", help="After an empty start, decide nothing until a relist.")
    ] = False,
    log_level: Annotated[Literal["info", "warning", "error"], typer.Option("--log-level")] = "info",
    log_format: Annotated[
        Literal["auto", "json", "text"], typer.Option("--log-format", help="auto is text on a terminal.")
    ] = "auto",
) -> None:
    """Run the scheduler."""
    settings = settings_from(config, policy, scheduler_name)
    settings = replace(settings, require_sync=settings.require_sync or require_sync)
    logs.configure(
        log_level, as_json=not sys.stderr.isatty() if log_format == "auto" else log_format == "json"
    )
    quiet_amqp_libraries()
    try:
        carrier = _pipes() if bus == "stdio" else _rabbitmq(amqp_url, cluster, password_from(password_file))
        listener = _listener(http or ("off" if bus == "stdio" else DEFAULT_HTTP))
        run_process(lambda: Daemon(settings, carrier), listener)
    except BusError as error:
        fail(str(error), exit_status(error))


def _pipes() -> Bus:
    from roadstead.bus.stdio import StdioBus

    return StdioBus()


def _rabbitmq(urls: str, cluster: str, password: str | None) -> Bus:
    from roadstead.bus.rabbitmq import RabbitBus

    return RabbitBus(urls, cluster, password=password)


def _listener(address: str) -> socket.socket | None:
    try:
        return None if address == "off" else listen(address)
    except (ValueError, OSError) as error:
        fail(f"--http {address}: {error}")
