"""The daemon as a whole process: its event loop, its signals and its HTTP server."""

import asyncio
import signal
import socket
from collections.abc import Callable
from functools import partial

import anyio

from roadstead.service import logs
from roadstead.service.daemon import Daemon
from roadstead.service.routes import health_routes
from roadstead.service.runtime import run_loop
from roadstead.service.server import Routes, serve

MoreRoutes = Callable[[Daemon], Routes]


def run_process(
    make_daemon: Callable[[], Daemon], listener: socket.socket | None, more_routes: MoreRoutes
) -> None:
    run_loop(partial(_main, make_daemon, listener, more_routes), collect_every=100_000)


async def _main(
    make_daemon: Callable[[], Daemon], listener: socket.socket | None, more_routes: MoreRoutes
) -> None:
    daemon = make_daemon()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, daemon.stop)
    async with anyio.create_task_group() as tasks:
        if listener:
            host, port = listener.getsockname()[:2]
            logs.info("serving HTTP", host=host, port=port)
            tasks.start_soon(
                serve,
                listener,
                {
                    **health_routes(daemon.unready_reason, daemon.samples, daemon.between_steps),
                    **more_routes(daemon),
                },
            )
        await daemon.run()
        tasks.cancel_scope.cancel()
