"""Puts the commands together."""

import importlib
import pkgutil
from typing import Annotated, Any, cast

import typer
from typer.core import TyperGroup

from roadstead import __version__
from roadstead.cli import commands
from roadstead.cli.options import require_text


def program() -> TyperGroup:
    app = typer.Typer(
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["--help", "-h"]},
    )
    app.callback()(_roadstead)
    for _, name, _ in pkgutil.iter_modules(commands.__path__):
        app.command(name)(getattr(importlib.import_module(f"{commands.__name__}.{name}"), name))
    group = cast(TyperGroup, typer.main.get_command(app))
    read_from_environment(group)
    return group


def read_from_environment(group: TyperGroup) -> None:
    """Each flag is also a variable."""
    for command in group.commands.values():
        for parameter in command.params:
            for flag in parameter.opts:
                if flag.startswith("--"):
                    parameter.envvar = "ROADSTEAD_" + flag[2:].upper().replace("-", "_")
                    # A file's name can be any bytes.
                    if not (parameter.metavar or "").startswith(("FILE", "DIR")):
                        parameter.callback = _require_text


def _require_text(_: object, parameter: Any, value: Any) -> Any:
    require_text(value if isinstance(value, str) else "", parameter.opts[0])
    return value


def _show_version(is_asked: bool) -> None:
    if is_asked:
        typer.echo(f"roadstead {__version__}")
        raise typer.Exit


def _roadstead(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """A cluster scheduler: events in from RabbitMQ, decisions out.

    A command's flag is also ROADSTEAD_<FLAG> in the environment. For a first look, run `roadstead demo`.
    """
