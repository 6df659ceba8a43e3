"""`roadstead explain`."""

import os
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from roadstead.cli.asking import Address, Output, Remote, complete_pod, print_json
from roadstead.cli.offline import Offline
from roadstead.cli.options import Config, Policy, fail, settings_from, warn
from roadstead.cli.reports import print_dry_run, print_explanation
from roadstead.cli.tokens import DEFAULT_HTTP, TokenFile
from roadstead.explain.answers import DryRun, Explanation, NotFoundError
from roadstead.manifests import ManifestError, read_events
from roadstead.settings import Settings
from roadstead.wire import InvalidFieldError
from roadstead_schemas.events import Added, Modified
from roadstead_schemas.meta import Object

_MAX_MANIFESTS = 5000

Name = Annotated[
    str | None,
    typer.Argument(
        metavar="NAMESPACE/POD", help="A pod, a gang or a queued Job.", autocompletion=complete_pod
    ),
]
Files = Annotated[
    list[Path] | None,
    typer.Argument(
        metavar="[FILE]...", help="Files to replay, or a state directory. With none, a daemon is asked."
    ),
]
Manifest = Annotated[
    Path | None,
    typer.Option("--dry-run", metavar="FILE", help="Try the pods of this manifest, in place of a name."),
]
At = Annotated[
    str | None,
    typer.Option("--at", metavar="WHEN", help="As it was at this time, or this long after the start."),
]
Seq = Annotated[
    int | None, typer.Option("--seq", metavar="N", min=1, help="As a journal was after this decision.")
]
Node = Annotated[str, typer.Option("--node", metavar="NAME", help="Be sure to show this node.")]


def explain(
    name: Name = None,
    files: Files = None,
    manifest: Manifest = None,
    at: At = None,
    seq: Seq = None,
    node: Node = "",
    http: Address = DEFAULT_HTTP,
    token_file: TokenFile = None,
    config: Config = None,
    policy: Policy = None,
    output: Output = "text",
) -> None:
    """Say why a pod waits, runs where it does or was evicted, and what would let it run."""
    if manifest and name:
        files = [Path(name), *(files or [])]
        name = None
    if not manifest and not name:
        fail("name a pod as NAMESPACE/POD, or give a manifest with --dry-run")
    if name and _is_input(name, files or []):
        fail(f"{name} is a file, and the pod comes first: roadstead explain NAMESPACE/POD {name}")
    _check_flags(at, seq, bool(config or policy), asks_daemon=not files)
    key = "" if not name else name if "/" in name else f"default/{name}"
    manifests = _manifests_in(manifest, settings_from(config, None)) if manifest else []
    answer: DryRun | Explanation
    if files:
        try:
            offline = Offline(files, at, seq, config, policy)
            answer = offline.dry_run(manifests) if manifest else offline.explain(key, node)
        except (NotFoundError, InvalidFieldError) as error:
            fail(str(error))
    elif manifest:
        answer = Remote(http, token_file).ask(
            "dry-run", DryRun, msgspec.json.Encoder().encode_lines(manifests)
        )
    else:
        answer = Remote(http, token_file).ask("explain", Explanation, pod=key, node=node)
    if output == "json":
        print_json(answer)
    elif isinstance(answer, DryRun):
        print_dry_run(answer)
    else:
        print_explanation(answer)


def _is_input(name: str, files: list[Path]) -> bool:
    """A pod may share its name with something in this folder, so that alone says nothing."""
    if files:
        return os.path.exists(name) and not files[-1].exists() and str(files[-1]) != "-"  # noqa: PTH110
    return os.path.isfile(name) and name.endswith((".yaml", ".yml", ".json", ".jsonl", ".gz"))  # noqa: PTH113


def _check_flags(at: str | None, seq: int | None, is_configured: bool, *, asks_daemon: bool) -> None:
    if at and seq:
        fail("give --at or --seq, not both")
    if asks_daemon and (at or seq):
        fail("a daemon knows only the present; for --at or --seq, name its state directory")
    # In the daemon's own environment these are set, and nobody meant them for this command.
    if asks_daemon and is_configured and not os.environ.keys() & {"ROADSTEAD_CONFIG", "ROADSTEAD_POLICY"}:
        warn("a daemon answers under its own configuration; --config and --policy apply only to files")


def _manifests_in(path: Path, settings: Settings) -> list[Object]:
    manifests: list[Object] = []
    try:
        for located in read_events([path], warn, settings=settings):
            if isinstance(located.event, Added | Modified):
                manifests.append(located.event.object)
            if len(manifests) > _MAX_MANIFESTS:
                fail(f"{path}: makes over {_MAX_MANIFESTS:,} objects, too many for a dry run")
    except ManifestError as error:
        fail(str(error))
    return manifests
