"""Puts a question to a running daemon."""

import http.client
import json
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar
from urllib.parse import urlencode, urlsplit

import msgspec
import typer

from roadstead.cli.options import BAD_INPUT, FAILED, fail
from roadstead.cli.tokens import DEFAULT_HTTP, token_from

AnswerT = TypeVar("AnswerT")

Address = Annotated[str, typer.Option("--http", metavar="HOST:PORT|URL", help="The daemon to ask.")]
Output = Annotated[
    Literal["text", "json"], typer.Option("--output", "-o", help="For people, or for scripts.")
]

_PATIENCE_SECONDS = 60
_COMPLETION_SECONDS = 2
# The daemon's own --http may be in the environment, and mean every address.
_EVERY_ADDRESS = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}


class Remote:
    """It follows no redirect and uses no proxy, so the token goes to this address alone."""

    def __init__(self, address: str, token_file: Path | None, seconds: float = _PATIENCE_SECONDS) -> None:
        self._address = address
        try:
            url = urlsplit(address if "://" in address else f"http://{address}")
            if url.scheme not in ("http", "https") or not (url.port or "://" in address):
                raise ValueError
            kind = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
            host = _EVERY_ADDRESS.get(url.hostname or "", url.hostname or "")
            self._connection = kind(host, url.port or kind.default_port, timeout=seconds)
        except (ValueError, http.client.InvalidURL):
            fail(f"--http {address}: expected HOST:PORT, or an http or https URL")
        self._root = f"{url.path.rstrip('/')}/api/v1"
        self._headers = {"Authorization": f"Bearer {token}"} if (token := token_from(token_file)) else {}

    def ask(self, route: str, kind: type[AnswerT], body: bytes | None = None, **query: object) -> AnswerT:
        try:
            status, content = self.exchange(route, body, **query)
        except (OSError, http.client.HTTPException) as error:
            cause = getattr(error, "strerror", None) or error
            fail(f"no daemon answers at {self._address}: {cause}; --http names another", FAILED)
        try:
            if status == http.client.OK:
                return msgspec.json.decode(content, type=kind)
            message = msgspec.json.decode(content, type=dict[str, str])["error"]
        except (msgspec.DecodeError, KeyError):
            fail(
                f"{self._address} answered with status {status}, but not as this release's daemon would",
                FAILED,
            )
        hint = "; give it with --http-token-file" if status == http.client.UNAUTHORIZED else ""
        is_passing = status in (http.client.TOO_MANY_REQUESTS, http.client.SERVICE_UNAVAILABLE)
        return fail(message + hint, FAILED if is_passing else BAD_INPUT)

    def everything(self, route: str) -> list[Any]:
        items: list[Any] = []
        cursor = "0"
        while cursor:
            page = self.ask(route, dict[str, Any], limit=1000, cursor=cursor)
            items, cursor = items + page["items"], page["next"]
        return items

    def exchange(self, route: str, body: bytes | None = None, **query: object) -> tuple[int, bytes]:
        target = f"{self._root}/{route}?{urlencode(query, errors='replace')}"
        try:
            self._connection.request("GET" if body is None else "POST", target, body, self._headers)
            response = self._connection.getresponse()
            return response.status, response.read()
        finally:
            self._connection.close()


def complete_pod(context: typer.Context, incomplete: str) -> list[str]:
    """For the shell. Names that a shell could take for something else are left out."""
    address, token_file = context.params.get("http") or DEFAULT_HTTP, context.params.get("token_file")
    try:
        remote = Remote(address, Path(token_file) if token_file else None, _COMPLETION_SECONDS)
        names = [
            each["name"]
            for each in msgspec.json.decode(remote.exchange("pods", search=incomplete)[1])["items"]
        ]
    except (OSError, http.client.HTTPException, msgspec.DecodeError, KeyError, typer.Exit):
        return []
    return [name for name in names if all(letter.isalnum() or letter in "/.-_" for letter in name)]


def print_json(value: object) -> None:
    """In ASCII, as JSON leaves some characters unescaped that a terminal obeys."""
    typer.echo(json.dumps(msgspec.to_builtins(value), indent=2))
