import asyncio
from typing import Annotated, Literal

import msgspec
import typer

from roadstead.cli.kubernetes import Context, Kubeconfig, require_extra
from roadstead.cli.options import BAD_INPUT, FAILED, Config, fail, printable, settings_from
from roadstead.cli.serving import SchedulerName, start_logs


def preflight(
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    scheduler_name: SchedulerName = None,
    config: Config = None,
    output: Annotated[
        Literal["text", "json"], typer.Option("--output", "-o", help="json is JSON Lines.")
    ] = "text",
) -> None:
    """Say what would break if Kueue handed admission over. Writes nothing."""
    require_extra()
    from roadstead.bridge import preflight as checks
    from roadstead.bridge.credentials import Credentials
    from roadstead.bridge.kubeconfig import CredentialsError
    from roadstead.bridge.logins import PluginFailedError

    settings = settings_from(config, None, scheduler_name)
    start_logs("error", "auto")
    try:
        findings = asyncio.run(checks.preflight(Credentials(kubeconfig, context), settings))
    except CredentialsError as error:
        fail(str(error), FAILED if isinstance(error, PluginFailedError) else BAD_INPUT)
    except checks.UnreadableClusterError as error:
        fail(str(error), FAILED)
    for finding in findings:
        line = f"{finding.level:8} " + ": ".join(filter(None, (finding.subject, finding.message)))
        typer.echo(msgspec.json.encode(finding) if output == "json" else printable(line))
    broken = sum(finding.level == "breaks" for finding in findings)
    if output == "text":
        typer.echo(f"{broken or 'Nothing'} would break.")
    raise typer.Exit(FAILED if broken else 0)
