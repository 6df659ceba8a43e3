"""The flags of every command that talks to RabbitMQ."""

import asyncio
import logging
import os
from collections.abc import Coroutine
from pathlib import Path
from typing import Annotated, Any

import typer

from roadstead.bus import BusError, LinkLostError, RefusedError
from roadstead.cli.options import BAD_INPUT, FAILED, fail, require_text, warn
from roadstead.wire.text import open_text

AmqpUrl = Annotated[
    str,
    typer.Option("--amqp-url", metavar="URL", help="The broker, or several separated by commas."),
]
PasswordFile = Annotated[
    Path | None,
    typer.Option(
        "--amqp-password-file",
        metavar="FILE",
        help="Holds the broker's password, which may also be in ROADSTEAD_AMQP_PASSWORD.",
    ),
]
Cluster = Annotated[str, typer.Option("--cluster", metavar="NAME", help="Whose queues to use.")]


def password_from(path: Path | None) -> str | None:
    if path is None:
        return require_text(os.environ.get("ROADSTEAD_AMQP_PASSWORD", ""), "ROADSTEAD_AMQP_PASSWORD") or None
    password = secret_in(path)
    if password != password.strip():
        warn(f"{path}: the password starts or ends with a space, which counts as part of it")
    return password


def secret_in(path: Path) -> str:
    """The file's one line that is not blank."""
    try:
        with path.open("rb") as stream:
            text = open_text(stream).read()
    except OSError as error:
        fail(f"{path}: {error.strerror}")
    except UnicodeDecodeError:
        fail(f"{path}: is not text")
    lines = [line for line in require_text(text, str(path)).split("\n") if line.strip()]
    if len(lines) != 1:
        fail(
            f"{path}: has {len(lines)} lines, and should hold the secret alone"
            if lines
            else f"{path}: is empty"
        )
    return lines[0]


def quiet_amqp_libraries() -> None:
    """They log, with tracebacks, each failure that they also raise."""
    for name in ("aiormq", "aio_pika"):
        logging.getLogger(name).setLevel(logging.CRITICAL)


def exit_status(error: BusError) -> int:
    return BAD_INPUT if isinstance(error, RefusedError) else FAILED


def run_client(work: Coroutine[Any, Any, None]) -> None:
    quiet_amqp_libraries()
    try:
        asyncio.run(work)
    except LinkLostError as error:
        # Only the first connection fails like this; later ones are tried again.
        fail(f"cannot connect to RabbitMQ at {error}; --amqp-url names another broker", FAILED)
    except BusError as error:
        fail(str(error), exit_status(error))
