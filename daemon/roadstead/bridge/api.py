"""Requests to the API server, as raw JSON. Every way to fail is a Reply, never an exception."""

from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from http import HTTPStatus
from typing import Any, NamedTuple
from urllib.parse import quote

import aiohttp
import anyio
import msgspec
from aiohttp.abc import AbstractStreamWriter
from yarl import URL

from roadstead import __version__
from roadstead.bridge.credentials import Credentials
from roadstead.bus.retrying import pauses
from roadstead.service import logs

JSON = "application/json"
JSON_PATCH = "application/json-patch+json"
MERGE_PATCH = "application/merge-patch+json"
STRATEGIC_PATCH = "application/strategic-merge-patch+json"
NO_ANSWER = 0

_NOT_LEADING = "this replica does not hold the Lease"
_MAX_RETRY_AFTER_SECONDS = 30
# Longer than the server's own limit of a minute, so that a request which we give up on is over there too.
_REQUEST_TIMEOUT = aiohttp.ClientTimeout(sock_connect=10, connect=30, sock_read=75)
WATCH_SECONDS = 60
_WATCH_TIMEOUT = aiohttp.ClientTimeout(sock_connect=10, connect=30, sock_read=WATCH_SECONDS + 15)
_FAILURES = (aiohttp.ClientError, OSError)
# Compression would cost both sides more time than it saves inside a cluster.
_HEADERS = {"Accept": JSON, "Accept-Encoding": "identity", "User-Agent": f"roadstead/{__version__}"}


class Reply(NamedTuple):
    status: int
    body: bytes
    retry_after: float = 0

    @property
    def ok(self) -> bool:
        return HTTPStatus.OK <= self.status < HTTPStatus.MULTIPLE_CHOICES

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
    namespace, _, name = (quote(part, safe="") for part in key.rpartition("/"))
    scope = f"{root}/namespaces/{namespace}" if namespace else root
    return f"{scope}/{collection}/{name}/{subresource}".rstrip("/")


class _Fenced(aiohttp.BytesPayload):
    """A body that is withheld at the last moment, since the process may stand still while a request waits."""

    def __init__(self, body: bytes, may_write: Callable[[], bool]) -> None:
        super().__init__(body)
        self._may_write = may_write

    async def write_with_length(self, writer: AbstractStreamWriter, content_length: int | None) -> None:
        if not self._may_write():
            raise OSError(_NOT_LEADING)
        await super().write_with_length(writer, content_length)


class Api:
    def __init__(self, session: aiohttp.ClientSession, credentials: Credentials, *, read_only: bool) -> None:
        self._session = session
        self._credentials = credentials
        self._read_only = read_only
        self.requests: Counter[tuple[str, str]] = Counter()
        # Why each thing that is being read cannot be.
        self.troubles: dict[str, Reply] = {}
        # Set where replicas elect the one that writes.
        self.may_write: Callable[[], bool] | None = None
        self.abandoned_writes = 0

    async def request(
        self, method: str, path: str, body: Any = None, content_type: str = JSON, *, is_fenced: bool = True
    ) -> Reply:
        if self._read_only and method != "GET":
            raise RuntimeError(f"a shadow must not {method} {path}")
        encoded = None if body is None else msgspec.json.encode(body)
        fence = self.may_write if is_fenced and method != "GET" else None
        data = _Fenced(encoded or b"{}", fence) if fence else encoded
        try:
            async with await self._open(method, path, data, content_type, _REQUEST_TIMEOUT) as response:
                reply = self._reply(response, await response.read())
        except _FAILURES as error:
            reply = _silence(error)
        except anyio.get_cancelled_exc_class():
            self.abandoned_writes += fence is not None
            raise
        self.requests[method, str(reply.status)] += 1
        return reply

    async def read(self, path: str) -> Reply:
        """Asks until the answer is the content, or that there is none (404) or no longer any (410)."""
        subject, waits = path.partition("?")[0], pauses()
        while True:
            reply = await self.request("GET", path)
            if reply.ok and not reply.body.startswith(b"{"):
                reply = Reply(NO_ANSWER, b"the answer is not JSON, so it is not an API server's")
            if reply.ok or reply.status in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE):
                self.troubles.pop(subject, None)
                return reply
            self.complain(subject, reply)
            await anyio.sleep(max(reply.retry_after, next(waits)))

    async def watch(self, path: str) -> AsyncGenerator[list[bytes] | Reply, None]:
        """Yields whole lines as they arrive, and lastly a Reply if the watch did not end well."""
        try:
            async with await self._open("GET", path, None, JSON, _WATCH_TIMEOUT) as response:
                self.requests["WATCH", str(response.status)] += 1
                if response.status != HTTPStatus.OK:
                    yield self._reply(response, await response.read())
                    return
                self.troubles.pop(path.partition("?")[0], None)
                rest = b""
                async for chunk in response.content.iter_any():
                    *lines, rest = (rest + chunk).split(b"\n")
                    yield lines
        except _FAILURES as error:
            yield _silence(error)

    def complain(self, subject: str, reply: Reply) -> None:
        # When the server is down every watch has the same news.
        if all(reply.status != known.status for known in self.troubles.values()):
            logs.warning("cannot read from the API server; trying again", path=subject, reason=reply.message)
        self.troubles[subject] = reply

    async def _open(
        self,
        method: str,
        path: str,
        body: bytes | _Fenced | None,
        content_type: str,
        limits: aiohttp.ClientTimeout,
    ) -> aiohttp.ClientResponse:
        access = await self._credentials.current()
        opening: Awaitable[aiohttp.ClientResponse] = self._session.request(
            method,
            URL(access.server + path, encoded=True),
            data=body,
            headers=access.headers if body is None else [*access.headers, ("Content-Type", content_type)],
            ssl=access.tls,
            server_hostname=access.server_name,
            proxy=access.proxy,
            proxy_headers=access.proxy_headers,
            timeout=limits,
            allow_redirects=False,
        )
        return await opening

    def _reply(self, response: aiohttp.ClientResponse, body: bytes) -> Reply:
        if response.status == HTTPStatus.UNAUTHORIZED:
            self._credentials.distrust()
        pause = response.headers.get("Retry-After", "")
        return Reply(
            response.status, body, min(int(pause), _MAX_RETRY_AFTER_SECONDS) if pause.isdecimal() else 0
        )


@asynccontextmanager
async def open_api(credentials: Credentials, *, read_only: bool = False) -> AsyncIterator[Api]:
    """Raises CredentialsError."""
    await credentials.current()
    connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=60)
    jar = aiohttp.DummyCookieJar()
    async with aiohttp.ClientSession(
        connector=connector, headers=_HEADERS, cookie_jar=jar, read_bufsize=2**18
    ) as session:
        yield Api(session, credentials, read_only=read_only)


def _silence(error: Exception) -> Reply:
    return Reply(NO_ANSWER, (str(error) or type(error).__name__).encode())
