"""A small HTTP server on h11. A web framework would take longer to import than 2,000 pods take to place."""

import asyncio
import socket
import traceback
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from urllib.parse import parse_qsl, unquote

import h11

from roadstead.service import logs

_MAX_BODY_BYTES = 2**20
_MAX_CONNECTIONS = 128
_PATIENCE_SECONDS = 30


@dataclass(frozen=True, slots=True)
class Request:
    method: str
    path: str
    query: Mapping[str, str]
    # Names are in lower case.
    headers: Mapping[str, str]
    body: bytes


@dataclass(frozen=True, slots=True)
class Response:
    body: bytes
    status: int = HTTPStatus.OK
    content_type: str = "text/plain; charset=utf-8"
    headers: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def text(cls, text: str, status: int = HTTPStatus.OK) -> "Response":
        return cls(f"{text}\n".encode(), status)


Handler = Callable[[Request], Awaitable[Response]]
# By method and path. HEAD is served by the handler for GET.
Routes = Mapping[tuple[str, str], Handler]


def listen(address: str) -> socket.socket:
    """Open HOST:PORT, where an empty host means loopback. Raises ValueError or OSError."""
    host, _, port = address.rpartition(":")
    if not port.isdecimal() or int(port) > 65535:
        raise ValueError("expected HOST:PORT")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    return socket.create_server((host.strip("[]") or "127.0.0.1", int(port)), family=family)


async def serve(listener: socket.socket, routes: Routes) -> None:
    """Answer requests until cancelled."""
    clients: set[asyncio.StreamWriter] = set()

    async def converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        clients.add(writer)
        try:
            with suppress(OSError, h11.LocalProtocolError):
                if len(clients) <= _MAX_CONNECTIONS:
                    await _converse(reader, writer, routes)
        finally:
            clients.discard(writer)
            writer.close()

    server = await asyncio.start_server(converse, sock=listener)
    try:
        await asyncio.Event().wait()
    finally:
        server.close()
        for writer in clients:
            writer.close()


async def _converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, routes: Routes) -> None:
    connection = h11.Connection(h11.SERVER)
    while True:
        request = None
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                request = await _read(connection, reader)
            if request is None:
                return
            response = await _answer(request, routes)
        except h11.RemoteProtocolError as error:
            response = Response.text(HTTPStatus(error.error_status_hint).phrase, error.error_status_hint)
        writer.write(_encode(connection, response, with_body=not request or request.method != "HEAD"))
        async with asyncio.timeout(_PATIENCE_SECONDS):
            await writer.drain()
        if connection.states != {h11.CLIENT: h11.DONE, h11.SERVER: h11.DONE}:
            return
        connection.start_next_cycle()


async def _read(connection: h11.Connection, reader: asyncio.StreamReader) -> Request | None:
    head, body = None, bytearray()
    while True:
        event = connection.next_event()
        if event is h11.NEED_DATA:
            connection.receive_data(await reader.read(2**16))
        elif isinstance(event, h11.Request):
            head = event
        elif isinstance(event, h11.Data):
            body += event.data
            if len(body) > _MAX_BODY_BYTES:
                raise h11.RemoteProtocolError("too large", HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        elif isinstance(event, h11.EndOfMessage) and head:
            path, _, query = head.target.decode().partition("?")
            headers = {name.decode(): value.decode("latin-1") for name, value in head.headers}
            return Request(head.method.decode(), unquote(path), dict(parse_qsl(query)), headers, bytes(body))
        else:
            return None


async def _answer(request: Request, routes: Routes) -> Response:
    handler = routes.get(("GET" if request.method == "HEAD" else request.method, request.path))
    if handler is None:
        known = any(path == request.path for _, path in routes)
        status = HTTPStatus.METHOD_NOT_ALLOWED if known else HTTPStatus.NOT_FOUND
        return Response.text(status.phrase, status)
    try:
        return await handler(request)
    except Exception:
        logs.error("a request failed", path=request.path, traceback=traceback.format_exc())
        return Response.text("Internal Server Error", HTTPStatus.INTERNAL_SERVER_ERROR)


def _encode(connection: h11.Connection, response: Response, *, with_body: bool) -> bytes:
    headers = {
        "Content-Type": response.content_type,
        "Content-Length": str(len(response.body)),
        "X-Content-Type-Options": "nosniff",
        **response.headers,
    }
    reason = HTTPStatus(response.status).phrase
    head = h11.Response(status_code=response.status, reason=reason, headers=list(headers.items()))
    events = (head, h11.Data(response.body if with_body else b""), h11.EndOfMessage())
    return b"".join(connection.send(event) or b"" for event in events)
