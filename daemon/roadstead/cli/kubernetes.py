"""The flags of every command that talks to an API server."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from roadstead.cli.options import fail

Kubeconfig = Annotated[
    Path | None,
    typer.Option(
        "--kubeconfig",
        metavar="FILE",
        help="How to reach the API server.",
        show_default="$KUBECONFIG, the pod's service account, or ~/.kube/config",
    ),
]
Context = Annotated[
    str | None, typer.Option("--context", metavar="NAME", help="Which of the kubeconfig's contexts.")
]


def require_extra() -> None:
    if find_spec("kubernetes_asyncio") is None:
        fail("the bridge needs its extra: pip install 'roadstead[kubernetes]'")
