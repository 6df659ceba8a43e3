"""Opens connections to the API server, directly or through a proxy, and keeps them for the next request."""

import asyncio
import socket
from collections.abc import Iterable
from http import HTTPStatus

from aiohappyeyeballs import start_connection
from yarl import URL

from roadstead import __version__
from roadstead.bridge.credentials import Access
from roadstead.bridge.http_connection import Connection

_CONNECT_SECONDS = 30
_SOCKET_SECONDS = 10
# A host's next address is tried beside the last after this long.
_NEXT_ADDRESS_SECONDS = 0.25
# The server closes a connection that has been idle for 90 s.
_IDLE_SECONDS = 60
_BUFFER_BYTES = 2**18
_NO_HANDSHAKE = "it closed the connection, or does not speak TLS"
_HEADERS = (
    ("Accept", "application/json"),
    # Compression would cost both sides more time than it saves inside a cluster.
    ("Accept-Encoding", "identity"),
    ("User-Agent", f"roadstead/{__version__}"),
)


class Pool:
    """For one `Access`, so that a new certificate or token gets new connections."""

    def __init__(self, access: Access) -> None:
        self.access = access
        self._server = server = URL(access.server)
        self._buffer = memoryview(bytearray(_BUFFER_BYTES))
        # The one that was used last is at the end. None once the pool is closed.
        self._idle: list[Connection] | None = []
        # A proxy passes plain HTTP on by itself, and so must be told the server in each request.
        is_relayed = access.proxy is not None and server.scheme == "http"
        self._root = access.server if is_relayed else server.raw_path.rstrip("/")
        self._headers = _lines([("Host", server.host_port_subcomponent or ""), *_HEADERS, *access.headers])
        self._headers += _lines(access.proxy_headers.items() if is_relayed else ())

    def encode(self, method: str, path: str, body: bytes = b"", content_type: str = "") -> bytes:
        if not path.isprintable():
            raise OSError("the path holds a control character")
        about_body = f"Content-Type: {content_type}\r\nContent-Length: {len(body)}\r\n" if body else ""
        return f"{method} {self._root}{path} HTTP/1.1\r\n{self._headers}{about_body}\r\n".encode() + body

    def take_idle(self) -> Connection | None:
        while self._idle:
            connection = self._idle.pop()
            if connection.is_fresher_than(_IDLE_SECONDS):
                return connection
            connection.close()
        return None

    def give_back(self, connection: Connection) -> None:
        if connection.is_reusable and self._idle is not None:
            self._idle.append(connection)
            return
        connection.close()
        if connection.is_unanswered and self._idle:
            # A load balancer that dropped this one may have dropped all that have not answered since.
            for idle in self._idle:
                if idle.active_at <= connection.active_at:
                    idle.close()

    def close(self) -> None:
        """Connections that are in use are closed when they are given back."""
        for connection in self._idle or ():
            connection.close()
        self._idle = None

    async def connect(self) -> Connection:
        """Raises OSError."""
        proxy, server = self.access.proxy, self._server
        try:
            async with asyncio.timeout(_CONNECT_SECONDS):
                if proxy is None:
                    return await self._dial(server, self.access.server_name)
                connection = await self._dial(proxy, None)
                return await self._tunnel(connection) if server.scheme == "https" else connection
        except (OSError, UnicodeError) as error:
            way = f" through the proxy {proxy.host_port_subcomponent}" if proxy else ""
            cause = str(error) or type(error).__name__
            raise OSError(f"cannot connect to {server.host_port_subcomponent}{way}: {cause}") from None

    async def _dial(self, url: URL, name: str | None) -> Connection:
        loop = asyncio.get_running_loop()
        addresses = await loop.getaddrinfo(url.raw_host, url.port, type=socket.SOCK_STREAM)
        async with asyncio.timeout(_SOCKET_SECONDS):
            opened = await start_connection(addresses, happy_eyeballs_delay=_NEXT_ADDRESS_SECONDS)
        opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        _, plain = await loop.create_connection(lambda: Connection(self._buffer), sock=opened)
        # Apart, since uvloop logs a fatal error if a `create_connection` with TLS is cancelled at its start.
        return await self._secure(plain, _name_of(url, name)) if url.scheme == "https" else plain

    async def _tunnel(self, to_proxy: Connection) -> Connection:
        target = f"{self._server.host_subcomponent}:{self._server.port}"
        headers = _lines([("Host", target), *self.access.proxy_headers.items()])
        try:
            to_proxy.send(f"CONNECT {target} HTTP/1.1\r\n{headers}\r\n".encode())
            await to_proxy.until_status()
            if to_proxy.status != HTTPStatus.OK:
                raise OSError(f"it answers {to_proxy.status}")
        except BaseException:
            to_proxy.close()
            raise
        return await self._secure(to_proxy, _name_of(self._server, self.access.server_name))

    async def _secure(self, below: Connection, name: str) -> Connection:
        connection = Connection(self._buffer)
        # It may have to close itself before the handshake returns.
        connection.transport = below.transport
        try:
            if below.transport.is_closing():
                raise ConnectionError(_NO_HANDSHAKE)
            transport = await asyncio.get_running_loop().start_tls(
                below.transport, connection, self.access.tls, server_hostname=name
            )
        except BaseException:
            below.close()
            raise
        finally:
            below.retire()
        if transport is None:
            raise ConnectionError(_NO_HANDSHAKE)
        connection.connection_made(transport)
        return connection


def _name_of(url: URL, configured: str | None) -> str:
    """What the certificate must have."""
    return (configured or url.raw_host or "").rstrip(".")


def _lines(headers: Iterable[tuple[str, str]]) -> str:
    return "".join(f"{name}: {value}\r\n" for name, value in headers)
