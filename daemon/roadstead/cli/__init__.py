"""Internal. The `roadstead` command. Each module in `commands` holds one function of its own name."""

import gc
import importlib
import os
import pkgutil
import sys
from typing import cast

import typer
from typer.core import TyperGroup

from roadstead.cli import commands

_SUMMARY = "A cluster scheduler: events in from RabbitMQ, decisions out. A flag is also ROADSTEAD_<FLAG>."


def main() -> None:
    # Imports and the state make many objects and little garbage, so frequent collections find nothing.
    gc.set_threshold(200_000, 20, 100)
    # The matrices are too small to share out, and a BLAS thread for each core only costs CPU time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)
    app.callback(help=_SUMMARY)(lambda: None)
    names = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    # A command imports only what it uses.
    for name in [name for name in names if [name] == sys.argv[1:2]] or names:
        app.command(name)(getattr(importlib.import_module(f"{commands.__name__}.{name}"), name))
    # Only the whole program offers shell completion, which has imports of its own.
    whole = len(app.registered_commands) > 1
    group = cast(TyperGroup, typer.main.get_command(app)) if whole else typer.main.get_group(app)
    for command in group.commands.values():
        for parameter in command.params:
            for flag in parameter.opts:
                if flag.startswith("--"):
                    parameter.envvar = "ROADSTEAD_" + flag[2:].upper().replace("-", "_")
    group(prog_name="roadstead")
