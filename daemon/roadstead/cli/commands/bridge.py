from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Annotated, Literal

import msgspec
import typer

from roadstead.bus import BusError
from roadstead.bus.addresses import DEFAULT_URL
from roadstead.cli.broker import AmqpUrl, Cluster, PasswordFile, exit_status, password_from
from roadstead.cli.kubernetes import Context, Kubeconfig, require_extra
from roadstead.cli.options import BAD_INPUT, FAILED, Config, Policy, fail, printable, settings_from
from roadstead.cli.serving import LogFormat, LogLevel, SchedulerName, listener_at, start_logs
from roadstead.settings import Settings

if TYPE_CHECKING:
    from roadstead.bridge.api import Api
    from roadstead.bridge.process import Bridge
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
    concurrency: Annotated[
        int,
        typer.Option(
            "--concurrency", metavar="N", min=1, max=1000, help="The most requests at once, watches aside."
        ),
    ] = 32,
    metrics_seconds: Annotated[
        float,
        typer.Option(
            "--metrics-seconds",
            metavar="SECONDS",
            min=0,
            help="How often node and pod usage is read; 0 is never.",
        ),
    ] = 60,
    http: Annotated[
        str, typer.Option("--http", metavar="HOST:PORT", help="Where to serve health and metrics, or off.")
    ] = "off",
    log_level: LogLevel = "info",
    log_format: LogFormat = "auto",
) -> None:
    """Join a Kubernetes API server to the scheduler."""
    require_extra()
    from roadstead.bridge.credentials import Credentials
    from roadstead.bridge.kubeconfig import CredentialsError
    from roadstead.bridge.logins import PluginFailedError
    from roadstead.bridge.process import run_process

    settings = settings_from(config, policy, scheduler_name)
    start_logs(log_level, log_format)
    listener = listener_at(http)
    try:
        if shadow:
            make_bridge = _shadow(settings, cluster, output)
        else:
            from roadstead.bridge.live import LiveBridge
            from roadstead.bus.rabbitmq import RabbitBus

            make_bridge = partial(
                LiveBridge,
                bus=RabbitBus(amqp_url, cluster, password=password_from(password_file)),
                names=[profile.scheduler_name for profile in settings.profiles],
                job_kinds=settings.job_kinds,
                concurrency=concurrency,
                metrics_seconds=metrics_seconds,
            )
        run_process(Credentials(kubeconfig, context), make_bridge, listener, read_only=shadow)
    except CredentialsError as error:
        fail(str(error), FAILED if isinstance(error, PluginFailedError) else BAD_INPUT)
    except BusError as error:
        fail(str(error), exit_status(error))


def _shadow(settings: Settings, cluster: str, output: str) -> Callable[["Api"], "Bridge"]:
    from roadstead.bridge.shadow import Judge, ShadowBridge

    def report(judgement: "Judgement") -> None:
        typer.echo(msgspec.json.encode(judgement) if output == "json" else printable(_line(judgement)))

    return partial(ShadowBridge, judge=Judge(settings, cluster), report=report)


def _line(judgement: "Judgement") -> str:
    line = f"{judgement.verdict:12}  {judgement.pod} on {judgement.node}"
    if judgement.verdict == "infeasible":
        return f"{line}: {judgement.reason}"
    if judgement.verdict == "equal-best" or judgement.best is None:
        return line
    taken, best = judgement.scores[judgement.node], judgement.scores[judgement.best]
    gaps = (f"{plugin} {best[plugin] - taken[plugin]:+}" for plugin in best if best[plugin] != taken[plugin])
    return f"{line}: {judgement.best} scores {', '.join(gaps)}"
