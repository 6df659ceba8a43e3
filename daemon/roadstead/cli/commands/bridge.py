from functools import partial
from typing import TYPE_CHECKING, Annotated, Literal

import msgspec
import typer

from roadstead.bus import BusError
from roadstead.bus.addresses import DEFAULT_URL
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
from roadstead.cli.options import Config, Policy, fail, printable
from roadstead.cli.serving import LogFormat, LogLevel, SchedulerName, listener_at, reloader_for, start_logs

if TYPE_CHECKING:
    from roadstead.bridge.replica import MakeBridge
    from roadstead.bridge.shadow import Judgement


def bridge(
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    amqp_url: AmqpUrl = DEFAULT_URL,
    password_file: PasswordFile = None,
    cluster: Cluster = "default",
    scheduler_name: SchedulerName = None,
    config: Config = None,
    policy: Policy = None,
    shadow: Annotated[
        bool, typer.Option("--shadow", help="Write nothing, and judge the bindings that others make.")
    ] = False,
    output: Annotated[
        Literal["text", "json"],
        typer.Option("--output", "-o", help="How a shadow reports; json is JSON Lines."),
    ] = "text",
    concurrency: Concurrency = 32,
    metrics_seconds: MetricsSeconds = 60,
    lease: Annotated[str, typer.Option("--lease", metavar="NAMESPACE/NAME", help=LEASE_HELP)] = "off",
    lease_seconds: LeaseSeconds = 15,
    http: Annotated[
        str, typer.Option("--http", metavar="HOST:PORT", help="Where to serve health and metrics, or off.")
    ] = "off",
    log_level: LogLevel = "info",
    log_format: LogFormat = "auto",
) -> None:
    """Join a Kubernetes API server to the scheduler."""
    require_extra()
    from roadstead.bridge.credentials import Credentials
    from roadstead.bridge.live import LiveBridge
    from roadstead.bridge.process import run_process
    from roadstead.bus.rabbitmq import RabbitBus

    reloader = reloader_for(config, policy, scheduler_name)
    start_logs(log_level, log_format)
    listener = listener_at(http)
    try:
        if shadow:
            make_bridge, elected_by = _shadow(cluster, output), None
        else:
            bus = RabbitBus(amqp_url, cluster, password=password_from(password_file))
            make_bridge = partial(
                LiveBridge, bus=bus, concurrency=concurrency, metrics_seconds=metrics_seconds
            )
            elected_by = lease_from(lease, lease_seconds)
        with kubernetes_errors():
            credentials = Credentials(kubeconfig, context)
            run_process(credentials, make_bridge, reloader, listener, elected_by, read_only=shadow)
    except BusError as error:
        fail(str(error), exit_status(error))


def _shadow(cluster: str, output: str) -> "MakeBridge":
    from roadstead.bridge.shadow import Judge, ShadowBridge

    def report(judgement: "Judgement") -> None:
        typer.echo(msgspec.json.encode(judgement) if output == "json" else printable(_line(judgement)))

    return lambda api, settings: ShadowBridge(api, judge=Judge(settings, cluster), report=report)


def _line(judgement: "Judgement") -> str:
    line = f"{judgement.verdict:12}  {judgement.pod} on {judgement.node}"
    if judgement.verdict == "infeasible":
        return f"{line}: {judgement.reason}"
    if judgement.verdict == "equal-best" or judgement.best is None:
        return line
    taken, best = judgement.scores[judgement.node], judgement.scores[judgement.best]
    gaps = (f"{plugin} {best[plugin] - taken[plugin]:+}" for plugin in best if best[plugin] != taken[plugin])
    return f"{line}: {judgement.best} scores {', '.join(gaps)}"
