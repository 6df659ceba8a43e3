"""The daemon as a whole process: its event loop, its signals and its HTTP server."""

import asyncio
import signal
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import anyio

from roadstead.service import logs
from roadstead.service.daemon import Daemon
from roadstead.service.reloading import Reloader
from roadstead.service.routes import health_routes
from roadstead.service.runtime import run_loop
from roadstead.service.server import Routes, serve

COLLECT_EVERY = 100_000


def run_process(
    make_daemon: Callable[[], Daemon],
    reloader: Reloader,
    listener: socket.socket | None,
    more_routes: Callable[[Daemon], Routes],
) -> None:
    async def main() -> None:
        daemon = make_daemon()
        reloader.followers.append(daemon.reconfigure)
        routes = health_routes(
            daemon.unready_reason, lambda: [*daemon.samples(), *reloader.samples()], daemon.between_steps
        )
        async with serving(listener, {**routes, **more_routes(daemon)}, reloader, daemon.stop):
            await daemon.run()

    run_loop(main, collect_every=COLLECT_EVERY)


@asynccontextmanager
async def serving(
    listener: socket.socket | None, routes: Routes, reloader: Reloader, stop: Callable[[], None]
) -> AsyncIterator[None]:
    """What every process does beside its work."""
    for number, handler in ((signal.SIGTERM, stop), (signal.SIGINT, stop), (signal.SIGHUP, reloader.ask)):
        asyncio.get_running_loop().add_signal_handler(number, handler)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(reloader.run)
        if listener:
            host, port = listener.getsockname()[:2]
            logs.info("serving HTTP", host=host, port=port)
            tasks.start_soon(serve, listener, routes)
        yield
        tasks.cancel_scope.cancel()
