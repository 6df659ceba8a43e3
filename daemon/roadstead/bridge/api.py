"""Requests to the API server, as raw JSON. Every way to fail is a Reply, never an exception."""

import asyncio
import re
import zlib
from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager, closing
from http import HTTPStatus
from typing import Any, NamedTuple
from urllib.parse import quote

import anyio
import msgspec

from roadstead.bridge.credentials import Access, Credentials
from roadstead.bridge.http_connection import SILENCE_SECONDS, Connection
from roadstead.bridge.http_pool import Pool
from roadstead.bus.retrying import pauses
from roadstead.service import logs

JSON = "application/json"
JSON_PATCH = "application/json-patch+json"
MERGE_PATCH = "application/merge-patch+json"
STRATEGIC_PATCH = "application/strategic-merge-patch+json"
NO_ANSWER = 0

_NOT_LEADING = "this replica does not hold the Lease"
_MAX_RETRY_AFTER_SECONDS = 30
WATCH_SECONDS = SILENCE_SECONDS - 15
_WATCH_BUFFER_BYTES = 2**22
_SUCCESSES = range(HTTPStatus.OK, HTTPStatus.MULTIPLE_CHOICES)
_REDIRECTS = range(HTTPStatus.MULTIPLE_CHOICES, HTTPStatus.BAD_REQUEST)
_PLAIN = re.compile(r"[A-Za-z0-9._-]*")
NOT_JSON = b"the answer is not JSON from an API server, or was cut short"
# Checks the syntax of an object, and keeps none of it.
_skim_object = msgspec.json.Decoder(msgspec.defstruct("Skimmed", [])).decode


class Reply(NamedTuple):
    status: int
    body: bytes
    retry_after: float = 0

    @property
    def ok(self) -> bool:
        return self.status in _SUCCESSES

    @property
    def message(self) -> str:
        try:
            text = str(self.json()["message"])
        except (ValueError, KeyError, TypeError):
            text = self.body.decode(errors="replace").strip()
        return f"{self.status}: {text[:500]}" if self.status else text

    def json(self) -> Any:
        return msgspec.json.decode(self.body)


def path_to(collection: str, key: str, subresource: str = "", *, root: str = "/api/v1") -> str:
    """The path of the object `namespace/name` or `name`."""
    namespace, _, name = key.rpartition("/")
    if not _PLAIN.fullmatch(namespace + name):
        namespace, name = quote(namespace, safe=""), quote(name, safe="")
    scope = f"{root}/namespaces/{namespace}" if namespace else root
    return f"{scope}/{collection}/{name}/{subresource}".rstrip("/")


class Api:
    def __init__(self, pool: Pool, credentials: Credentials, *, read_only: bool) -> None:
        self._pool = pool
        self._credentials = credentials
        self._read_only = read_only
        self.requests: Counter[tuple[str, str]] = Counter()
        # Why each thing that is being read cannot be.
        self.troubles: dict[str, Reply] = {}
        # Set where replicas elect the one that writes.
        self.may_write: Callable[[], bool] | None = None
        self.abandoned_writes = 0

    async def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        content_type: str = JSON,
        *,
        is_fenced: bool = True,
        wants_json: bool = True,
    ) -> Reply:
        """With `wants_json`, what a proxy answers in the API server's place counts as no answer."""
        if self._read_only and method != "GET":
            raise RuntimeError(f"a shadow must not {method} {path}")
        encoded = b"" if body is None else msgspec.json.encode(body)
        fence = self.may_write if is_fenced and method != "GET" else None
        reply: Reply | None
        try:
            pool = self._pool_for(await self._credentials.current())
            request = pool.encode(method, path, encoded, content_type)
            connection = (kept := pool.take_idle()) or await pool.connect()
            try:
                # At the last moment, since the process may stand still while it waits for a connection.
                if fence and not fence():
                    raise OSError(_NOT_LEADING)
                connection.send(request)
                reply = self._reply(connection, await connection.read_all())
            except ConnectionError:
                # The server may have closed an idle connection just then. A write is the caller's to repeat.
                if not (kept and method == "GET" and connection.is_unanswered):
                    raise
                reply = None
            finally:
                pool.give_back(connection)
            if reply is None:
                return await self.request(method, path, wants_json=wants_json)
            if wants_json:
                _require_api_server(path, reply)
        except OSError as error:
            reply = _silence(error)
        except asyncio.CancelledError:
            self.abandoned_writes += fence is not None
            raise
        self.requests[method, str(reply.status)] += 1
        return reply

    async def read(self, path: str) -> Reply:
        """Asks until the answer is the content, or that there is none (404) or no longer any (410)."""
        subject, waits = path.partition("?")[0], pauses()
        while True:
            reply = await self.request("GET", path)
            if reply.ok or reply.status in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE):
                self.troubles.pop(subject, None)
                return reply
            self.complain(subject, reply)
            await anyio.sleep(max(reply.retry_after, next(waits)))

    async def watch(self, path: str) -> AsyncGenerator[list[bytes] | Reply, None]:
        """Yields lines as they arrive, and lastly a Reply if the watch did not end well."""
        try:
            pool = self._pool_for(await self._credentials.current())
            request = pool.encode("GET", path)
            connection = pool.take_idle() or await pool.connect()
            try:
                connection.send(request)
                await connection.until_status()
                self.requests["WATCH", str(connection.status)] += 1
                if connection.status != HTTPStatus.OK:
                    yield self._reply(connection, await connection.read_all())
                    return
                self.troubles.pop(path.partition("?")[0], None)
                rest, decompress = b"", _decompressor(connection)
                while chunk := await connection.read(_WATCH_BUFFER_BYTES):
                    *lines, rest = (rest + decompress(chunk)).split(b"\n")
                    yield lines
                if rest:
                    yield [rest]
            finally:
                pool.give_back(connection)
        except OSError as error:
            yield _silence(error)

    def complain(self, subject: str, reply: Reply) -> None:
        # When the server is down every watch has the same news.
        if all(reply.status != known.status for known in self.troubles.values()):
            logs.warning("cannot read from the API server; trying again", path=subject, reason=reply.message)
        self.troubles[subject] = reply

    def close(self) -> None:
        self._pool.close()

    def _pool_for(self, access: Access) -> Pool:
        if access != self._pool.access:
            self._pool.close()
            self._pool = Pool(access)
        return self._pool

    def _reply(self, connection: Connection, body: bytes) -> Reply:
        if not body.startswith(b"{"):
            body = _decompressor(connection)(body)
        if (status := connection.status) in _SUCCESSES:
            return Reply(status, body)
        if status in _REDIRECTS:
            # The query of a login page may hold secrets.
            target = connection.header(b"location").partition(b"?")[0]
            body = b"a redirect to %b, which is not followed" % target
        if status == HTTPStatus.UNAUTHORIZED:
            self._credentials.distrust()
        pause = connection.header(b"retry-after")
        return Reply(status, body, min(float(pause), _MAX_RETRY_AFTER_SECONDS) if pause.isdigit() else 0)


@asynccontextmanager
async def open_api(credentials: Credentials, *, read_only: bool = False) -> AsyncIterator[Api]:
    """Raises CredentialsError."""
    async with aclosing(credentials):
        with closing(Api(Pool(await credentials.current()), credentials, read_only=read_only)) as api:
            yield api


def _require_api_server(path: str, reply: Reply) -> None:
    """Raises OSError, since a login page is no proof of a write, nor a proxy's 404 that a pod is gone."""
    if reply.ok:
        try:
            _skim_object(reply.body)
        except ValueError:
            raise OSError(NOT_JSON.decode()) from None
        except RecursionError:
            # The API server stores objects that nest deeper than Python can follow.
            return
    # Elsewhere, the API server's own 404 for a kind that it lacks is plain text too.
    elif (
        reply.status == HTTPStatus.NOT_FOUND and path.startswith("/api/v1/") and b'"Status"' not in reply.body
    ):
        raise OSError(f"the answer is not an API server's: {reply.message}")


def _decompressor(connection: Connection) -> Callable[[bytes], bytes]:
    """For the parts of one body. A proxy may compress it though the request says not to."""
    if connection.header(b"content-encoding").lower() != b"gzip":
        return bytes
    stream = zlib.decompressobj(wbits=zlib.MAX_WBITS | 16)

    def decompress(part: bytes) -> bytes:
        try:
            return stream.decompress(part)
        except zlib.error:
            raise OSError("the answer is not valid gzip") from None

    return decompress


def _silence(error: Exception) -> Reply:
    return Reply(NO_ANSWER, (str(error) or type(error).__name__).encode())
