"""`roadstead dump`."""

import asyncio
from pathlib import Path
from typing import Annotated

import typer

from roadstead.cli.kubernetes import Context, Kubeconfig, kubernetes_errors, require_extra
from roadstead.cli.options import FAILED, Config, fail, settings_from, warn
from roadstead.cli.serving import start_logs
from roadstead.explain.words import counted
from roadstead.manifests import ManifestError
from roadstead.replay.saving import save_lines


def dump(
    file: Annotated[
        Path, typer.Argument(metavar="[FILE]", help="Where to write. - is stdout, and .gz is compressed.")
    ] = Path("-"),
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    config: Config = None,
) -> None:
    """Save all that scheduling reads of a Kubernetes cluster, for `replay`. Changes nothing there."""
    require_extra()
    from roadstead.bridge.credentials import Credentials
    from roadstead.bridge.dump import read_cluster
    from roadstead.bridge.preflight import UnreadableClusterError

    if not file.parent.is_dir():
        fail(f"{file}: there is no folder {file.parent}")
    inputs = filter(None, (kubeconfig, *(config or ())))
    if file.is_file() and any(each.exists() and each.samefile(file) for each in inputs):
        fail(f"{file} is one of the inputs, and would be overwritten")
    settings = settings_from(config, None)
    start_logs("error", "auto")
    try:
        with kubernetes_errors():
            dumped = asyncio.run(read_cluster(Credentials(kubeconfig, context), settings, warn))
        save_lines(dumped.lines, file)
    except UnreadableClusterError as error:
        fail(str(error), FAILED)
    except ManifestError as error:
        fail(str(error))
    typer.echo(f"Dumped {counted(dumped.objects, 'object')}.", err=True)
