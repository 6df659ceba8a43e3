"""`kubectl roadstead`: the commands that ask the daemon, with kubectl's flags and its way to the cluster."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from roadstead.cli.kubernetes import Context
from roadstead.cli.options import fail
from roadstead.cli.port_forward import Kubectl
from roadstead.cli.program import program, read_from_environment
from roadstead.cli.tokens import TOKEN_VARIABLE, token_from

_COMMANDS = ("queue", "explain", "status", "usage")
_NO_TOKEN = (
    "the daemon needs a token, and your kubeconfig logs in without one; set "
    f"{TOKEN_VARIABLE} to one from `kubectl create token`, or give --http-token-file"
)


def _flags(
    kubeconfig: Annotated[
        Path | None, typer.Option("--kubeconfig", metavar="FILE", help="As for kubectl.")
    ] = None,
    context: Context = None,
    home: Annotated[
        str, typer.Option("--installed-in", metavar="NAMESPACE", help="Where Roadstead runs.")
    ] = "roadstead",
    namespace: Annotated[
        str, typer.Option("--namespace", "-n", metavar="NAME", help="By default, that of the context.")
    ] = "",
    everywhere: Annotated[bool, typer.Option("--all-namespaces", "-A", help="Every namespace.")] = False,
) -> None:
    """Only its parameters are used."""


def plugin() -> TyperGroup:
    group, holder = program(), typer.Typer(add_completion=False)
    holder.command()(_flags)
    flags = {flag.name: flag for flag in typer.main.get_command(holder).params}
    group.help = "Asks the Roadstead of your cluster, through a port that kubectl forwards."
    group.params = [each for each in group.params if each.name == "version"]
    group.commands = {name: group.commands[name] for name in _COMMANDS}
    for name, command in group.commands.items():
        added = ["kubeconfig", "context", "home"]
        added += {"queue": ["namespace", "everywhere"], "explain": ["namespace"]}.get(name, [])
        command.params = [each for each in command.params if each.name not in added]
        command.params += [flags[each] for each in added]
        [address] = (each for each in command.params if each.name == "http")
        address.default = ""
        assert command.callback is not None
        command.callback = partial(_run, name, command.callback)
    read_from_environment(group)
    return group


def _run(
    command: str,
    callback: Callable[..., None],
    /,
    kubeconfig: str | None,
    context: str | None,
    home: str,
    **given: Any,
) -> None:
    kubectl = Kubectl(Path(kubeconfig) if kubeconfig else None, context)
    # After --dry-run, what stands in a name's place is a file.
    has_files = bool(given.get("files") or (given.get("manifest") and given.get("name")))
    if command == "queue":
        everywhere = given.pop("everywhere")
        given["namespace"] = "" if everywhere else given["namespace"] or kubectl.own_namespace()
    elif command == "explain":
        namespace, name = given.pop("namespace"), given["name"]
        if name and "/" not in name and not given["manifest"]:
            given["name"] = f"{namespace or kubectl.own_namespace()}/{name}"
    if has_files or given["http"]:
        callback(**given)
        return
    leader = kubectl.leader_in(home)
    # Only the one process can have a user's token reviewed, so no other is sent one.
    needs_token = leader and not token_from(Path(given["token_file"]) if given["token_file"] else None)
    token = (kubectl.bearer_token() or fail(_NO_TOKEN)) if needs_token else None
    with kubectl.forwarded(home, leader) as address:
        if token:
            os.environ[TOKEN_VARIABLE] = token
        callback(**given | {"http": address})
