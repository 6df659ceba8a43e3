"""Serves routes over HTTP, with limits on what a client can take up."""

import asyncio
import logging
import socket
import traceback
from collections.abc import Mapping

import anyio
from aiohttp import web
from aiohttp.typedefs import Handler

from roadstead.service import logs

# By method and path. HEAD is served by the handler for GET.
Routes = Mapping[tuple[str, str], Handler]

_MAX_BODY_BYTES = 2**20
# A browser sends the cookies of every other server on localhost too.
_MAX_HEADER_BYTES = 2**15
_MAX_CONNECTIONS = 128
# For each of a request's head, its body and the response.
_MAX_TRANSFER_SECONDS = 30.0


def listen(address: str) -> socket.socket:
    """Open HOST:PORT, where an empty host means loopback. Raises ValueError or OSError."""
    host, _, port = address.rpartition(":")
    if not port.isdecimal() or int(port) > 65535:
        raise ValueError("expected HOST:PORT")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    return socket.create_server((host.strip("[]") or "127.0.0.1", int(port)), family=family)


async def serve(listener: socket.socket, routes: Routes) -> None:
    """Answer requests until cancelled, and then drop those that are under way."""
    # It logs a traceback for each malformed request, with which any client could fill the log.
    logging.getLogger("aiohttp.server").setLevel(logging.CRITICAL)
    app = web.Application(middlewares=[_within_limits], client_max_size=_MAX_BODY_BYTES)
    app.add_routes(web.route(method, path, handler) for (method, path), handler in routes.items())
    runner = web.AppRunner(
        app,
        access_log=None,
        auto_decompress=False,
        keepalive_timeout=_MAX_TRANSFER_SECONDS,
        max_field_size=_MAX_HEADER_BYTES,
        shutdown_timeout=0.01,
    )
    await runner.setup()

    def connect() -> asyncio.Protocol:
        assert runner.server is not None
        return runner.server() if len(runner.server.connections) < _MAX_CONNECTIONS else _Surplus()

    server = await asyncio.get_running_loop().create_server(connect, sock=listener)
    try:
        await anyio.sleep_forever()
    finally:
        server.close()
        with anyio.CancelScope(shield=True):
            await runner.cleanup()


class _Surplus(asyncio.Protocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        transport.close()


@web.middleware
async def _within_limits(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        async with asyncio.timeout(_MAX_TRANSFER_SECONDS):
            await request.read()
        response = await _answer(request, handler)
        response.headers.update({"X-Content-Type-Options": "nosniff", "Server": "roadstead"})
        async with asyncio.timeout(_MAX_TRANSFER_SECONDS):
            await response.prepare(request)
            await response.write_eof()
    except TimeoutError:
        if request.transport:
            request.transport.abort()
        raise
    return response


async def _answer(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except web.HTTPException as refusal:
        return web.Response(status=refusal.status, headers=refusal.headers, body=f"{refusal.reason}\n")
    except Exception:
        logs.error("a request failed", path=request.path, traceback=traceback.format_exc())
        return web.Response(status=500, text="Internal Server Error\n")
