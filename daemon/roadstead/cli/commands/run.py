import os
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from roadstead.bus import Bus, BusError
from roadstead.bus.addresses import DEFAULT_URL
from roadstead.bus.memory import MemoryBus
from roadstead.bus.pamqp_patch import tolerate_odd_properties
from roadstead.bus.rabbitmq import RabbitBus
from roadstead.bus.stdio import StdioBus
from roadstead.cli.broker import AmqpUrl, Cluster, PasswordFile, exit_status, password_from
from roadstead.cli.kubernetes import (
    LEASE_HELP,
    Concurrency,
    Context,
    Kubeconfig,
    LeaseSeconds,
    MetricsSeconds,
    kubernetes_errors,
    lease_from,
    require_extra,
)
from roadstead.cli.options import BAD_INPUT, FAILED, Config, Policy, Quota, fail
from roadstead.cli.serving import LogFormat, LogLevel, SchedulerName, listener_at, reloader_for, start_logs
from roadstead.cli.tokens import DEFAULT_HTTP, TokenFile, token_from
from roadstead.journal import DamagedJournalError, JournalError
from roadstead.journal.files import FileStore, Retention
from roadstead.service.daemon import Daemon
from roadstead.service.process import run_process
from roadstead.service.systemd import supervisor_hooks
from roadstead.web.routes import Site, site_routes


def run(
    amqp_url: AmqpUrl = DEFAULT_URL,
    password_file: PasswordFile = None,
    cluster: Cluster = "default",
    bus: Annotated[
        Literal["rabbitmq", "stdio", "kubernetes"],
        typer.Option(
            "--bus", help="What carries events and decisions. kubernetes needs no broker or bridge."
        ),
    ] = "rabbitmq",
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    lease: Annotated[
        str | None,
        typer.Option(
            "--lease", metavar="NAMESPACE/NAME", help=LEASE_HELP, show_default="kube-system/SCHEDULER-NAME"
        ),
    ] = None,
    lease_seconds: LeaseSeconds = 15,
    concurrency: Concurrency = 32,
    metrics_seconds: MetricsSeconds = 60,
    http: Annotated[
        str | None,
        typer.Option(
            "--http",
            metavar="HOST:PORT",
            help="Where to serve the page, the API, health and metrics, or off.",
            show_default=f"{DEFAULT_HTTP}; off with --bus stdio",
        ),
    ] = None,
    token_file: TokenFile = None,
    state_dir: Annotated[
        Path | None,
        typer.Option(
            "--state-dir",
            metavar="DIR",
            help="Where the journal is kept.",
            show_default="~/.local/state/roadstead/CLUSTER; none with --bus stdio",
        ),
    ] = None,
    journal: Annotated[
        Literal["file", "stream", "off"],
        typer.Option("--journal", help="stream allows standbys; off stores nothing."),
    ] = "file",
    retention_days: Annotated[
        float, typer.Option("--journal-days", metavar="DAYS", min=0, help="How long the journal is kept.")
    ] = 7,
    retention_mib: Annotated[
        int,
        typer.Option("--journal-max-mib", metavar="MIB", min=1, help="About the most disk that it takes."),
    ] = 10240,
    config: Config = None,
    policy: Policy = None,
    quota: Quota = None,
    scheduler_name: SchedulerName = None,
    require_sync: Annotated[
        bool, typer.Option("--require-sync", help="After an empty start, decide nothing until a relist.")
    ] = False,
    log_level: LogLevel = "info",
    log_format: LogFormat = "auto",
) -> None:
    """Run the scheduler. --kubeconfig implies --bus kubernetes."""
    reloader = reloader_for(config, policy, scheduler_name, quota, require_sync=require_sync)
    start_logs(log_level, log_format)
    if bus == "rabbitmq" and kubeconfig:
        bus = "kubernetes"
    if bus != "rabbitmq" and journal == "stream":
        fail(f"--journal stream needs RabbitMQ, not --bus {bus}")
    if state_dir and state_dir.is_file():
        fail(f"--state-dir {state_dir}: is a file, not a directory")
    try:
        password = password_from(password_file)
        carrier = _carrier(bus, amqp_url, cluster, password, alone=journal != "stream")
        listener = listener_at(http or ("off" if bus == "stdio" else DEFAULT_HTTP))
        host = listener.getsockname()[0] if listener else ""
        site, store = Site(host, token_from(token_file)), None
        if journal != "off" and (state_dir or bus != "stdio"):
            retention = Retention(retention_days * 24 * 3600, retention_mib * 2**20)
            state_dir = state_dir or _default_state_dir(cluster)
            store = FileStore(state_dir, cluster, retention)
            site = Site(host, site.token, journal, state_dir)
        hooks = supervisor_hooks()
        make_daemon = partial(
            Daemon, reloader.settings, carrier, store=store, replicated=journal == "stream", hooks=hooks
        )
        if not isinstance(carrier, MemoryBus):
            run_process(make_daemon, reloader, listener, lambda daemon: site_routes(daemon, site))
            return
        require_extra()
        from roadstead.bridge.credentials import Credentials
        from roadstead.bridge.live import LiveBridge
        from roadstead.cli.one_process import run_one_process

        make_bridge = partial(
            LiveBridge, bus=carrier, concurrency=concurrency, metrics_seconds=metrics_seconds
        )
        elected_by = lease_from(
            lease or f"kube-system/{reloader.settings.profiles[0].scheduler_name}", lease_seconds
        )
        with kubernetes_errors():
            credentials = Credentials(kubeconfig, context)
            run_one_process(
                credentials, carrier, make_daemon, make_bridge, reloader, listener, site, elected_by, hooks
            )
    except BusError as error:
        fail(str(error), exit_status(error))
    except JournalError as error:
        fail(str(error), BAD_INPUT if isinstance(error, DamagedJournalError) else FAILED)


def _default_state_dir(cluster: str) -> Path:
    if from_systemd := os.environ.get("STATE_DIRECTORY"):
        return Path(from_systemd.partition(":")[0])
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "roadstead" / cluster


def _carrier(bus: str, urls: str, cluster: str, password: str | None, *, alone: bool) -> Bus:
    if bus != "rabbitmq":
        return StdioBus() if bus == "stdio" else MemoryBus()
    tolerate_odd_properties()
    return RabbitBus(urls, cluster, password=password, alone=alone)
