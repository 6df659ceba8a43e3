"""The bridge as a whole process: its event loop, its signals and its HTTP server."""

import asyncio
import signal
import socket
from collections.abc import Callable, Iterator
from typing import Protocol

import anyio

from roadstead.bridge.api import Api, open_api
from roadstead.bridge.credentials import Credentials
from roadstead.bridge.mirror import Mirror
from roadstead.samples import Sample
from roadstead.service import logs
from roadstead.service.meters import single
from roadstead.service.routes import health_routes
from roadstead.service.runtime import run_loop
from roadstead.service.server import Routes, serve


class Bridge(Protocol):
    mirror: Mirror

    async def run(self, stop: anyio.Event) -> None: ...

    def unready_reason(self) -> str | None: ...

    def samples(self) -> Iterator[Sample]: ...


def run_process(
    credentials: Credentials,
    make_bridge: Callable[[Api], Bridge],
    listener: socket.socket | None,
    *,
    read_only: bool,
) -> None:
    """Returns after SIGTERM or SIGINT. Raises CredentialsError or BusError."""

    async def main() -> None:
        stop = anyio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        async with open_api(credentials, read_only=read_only) as api, anyio.create_task_group() as tasks:
            bridge = make_bridge(api)
            if listener:
                tasks.start_soon(serve, listener, _routes(bridge, api))
            await bridge.run(stop)
            tasks.cancel_scope.cancel()
        logs.info("stopped")

    # A burst makes many short-lived tasks.
    run_loop(main, collect_every=20_000)


def _routes(bridge: Bridge, api: Api) -> Routes:
    def samples() -> list[Sample]:
        meaning, labels = "Requests to the API server; code 0 is no answer.", ("method", "code")
        return [
            single("bridge_ready", "gauge", "1 while /readyz succeeds.", not bridge.unready_reason()),
            single("bridge_relists_total", "counter", "Relists begun.", bridge.mirror.relists),
            Sample("roadstead_bridge_requests_total", "counter", meaning, labels, api.requests),
            *bridge.samples(),
        ]

    return health_routes(bridge.unready_reason, samples)
