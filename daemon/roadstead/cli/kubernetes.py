"""The flags of every command that talks to an API server."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from roadstead.cli.options import BAD_INPUT, FAILED, fail
from roadstead.wire.errors import quoted

if TYPE_CHECKING:
    from roadstead.bridge.replica import Lease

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
Concurrency = Annotated[
    int,
    typer.Option(
        "--concurrency", metavar="N", min=1, max=1000, help="The most requests at once, watches aside."
    ),
]
MetricsSeconds = Annotated[
    float,
    typer.Option(
        "--metrics-seconds",
        metavar="SECONDS",
        min=0,
        help="How often node and pod usage is read; 0 is never.",
    ),
]
LeaseSeconds = Annotated[
    int,
    typer.Option(
        "--lease-seconds",
        metavar="SECONDS",
        min=3,
        max=3600,
        help="How long a silent leader keeps its Lease.",
    ),
]
LEASE_HELP = "The Lease with which replicas elect a leader, or off."


def lease_from(key: str, seconds: int) -> "Lease | None":
    from roadstead.bridge.replica import Lease

    if key != "off" and not re.fullmatch(r"[a-z0-9-]{1,63}/[a-z0-9.-]{1,253}", key):
        fail(f"--lease: {quoted(key)} is neither NAMESPACE/NAME nor off")
    return None if key == "off" else Lease(key, seconds)


@contextmanager
def kubernetes_errors() -> Iterator[None]:
    """Ends the command for them."""
    from roadstead.bridge.kubeconfig import CredentialsError
    from roadstead.bridge.lease import LeaseLostError
    from roadstead.bridge.logins import PluginFailedError

    try:
        yield
    except CredentialsError as error:
        fail(str(error), FAILED if isinstance(error, PluginFailedError) else BAD_INPUT)
    except LeaseLostError as error:
        fail(str(error), FAILED)


def require_extra(user: str = "the bridge") -> None:
    if not all(map(find_spec, ("httptools", "kubernetes_asyncio"))):
        fail(f"{user} needs its extra: pip install 'roadstead[kubernetes]'")
