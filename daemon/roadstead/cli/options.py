"""The flags of every command that runs the engine, and the way that commands fail."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal, NoReturn, TypeVar

import typer
from msgspec.structs import replace

from roadstead.config import ConfigError, load_settings
from roadstead.settings import Settings
from roadstead.wire.text import encodable

FAILED, BAD_INPUT = 1, 2

ValueT = TypeVar("ValueT")

Config = Annotated[
    list[Path] | None,
    typer.Option(
        "--config",
        metavar="FILE",
        help="Our own configuration, or that of a system that Roadstead replaces. Repeat it for one of each.",
    ),
]
Policy = Annotated[
    str | None,
    typer.Option(
        "--policy",
        metavar="NAME",
        help="How nodes are ranked: kubernetes, binpack or gpu.",
        show_default="kubernetes",
    ),
]
Quota = Annotated[
    Literal["builtin", "external"] | None,
    typer.Option(
        "--quota", help="external leaves admission to a Kueue that is still running.", show_default="builtin"
    ),
]


def printable(text: str) -> str:
    """Users' text with its control characters escaped, so that it cannot drive a terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def warn(message: str) -> None:
    typer.echo(f"warning: {printable(message)}", err=True)


def fail(message: str, status: int = BAD_INPUT) -> NoReturn:
    typer.echo(f"error: {printable(message)}", err=True)
    raise typer.Exit(status)


def require_text(given: str, place: str) -> str:
    """Arguments and variables are bytes. The value is not shown, as it may hold a secret."""
    if encodable(given) != given:
        fail(f"{place}: is not UTF-8 text")
    return given


def parsed(flag: str, parse: Callable[[str], ValueT], text: str) -> ValueT:
    try:
        return parse(text)
    except ValueError as error:
        fail(f"{flag}: {error}")


def settings_from(
    config: Config, policy: str | None, scheduler_name: str | None = None, quota: Quota = None
) -> Settings:
    try:
        settings = load_settings(*config or (), policy=policy, scheduler_name=scheduler_name, warn=warn)
    except ConfigError as error:
        fail(str(error))
    return with_quota(settings, quota)


def with_quota(settings: Settings, mode: Quota) -> Settings:
    return replace(settings, quota=replace(settings.quota, mode=mode)) if mode else settings
