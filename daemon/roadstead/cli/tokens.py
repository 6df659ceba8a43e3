"""The address and the token of the daemon's HTTP API, for the daemon and for those who ask it."""

import os
from pathlib import Path
from typing import Annotated

import typer

from roadstead.cli.broker import secret_in
from roadstead.cli.options import fail

DEFAULT_HTTP = "127.0.0.1:9470"
TOKEN_VARIABLE = "ROADSTEAD_HTTP_TOKEN"

TokenFile = Annotated[
    Path | None,
    typer.Option(
        "--http-token-file",
        metavar="FILE",
        help="Holds the API's token, which may also be in ROADSTEAD_HTTP_TOKEN.",
    ),
]


def token_from(path: Path | None) -> str | None:
    text = secret_in(path) if path else os.environ.get(TOKEN_VARIABLE)
    if not text:
        return None
    token = text.strip()
    if not (token and token.isascii() and token.isprintable()):
        fail(f"{path or TOKEN_VARIABLE}: a token is one line of printable ASCII")
    return token
