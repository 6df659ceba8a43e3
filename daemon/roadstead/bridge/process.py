"""The bridge as a whole process."""

import socket

from roadstead.bridge.api import open_api
from roadstead.bridge.credentials import Credentials
from roadstead.bridge.replica import Lease, MakeBridge, Replica
from roadstead.service import logs
from roadstead.service.process import serving
from roadstead.service.reloading import Reloader
from roadstead.service.routes import health_routes
from roadstead.service.runtime import run_loop

# A burst makes many short-lived tasks.
COLLECT_EVERY = 20_000


def run_process(
    credentials: Credentials,
    make_bridge: MakeBridge,
    reloader: Reloader,
    listener: socket.socket | None,
    lease: Lease | None,
    *,
    read_only: bool,
) -> None:
    """Returns after SIGTERM or SIGINT. Raises CredentialsError, BusError or LeaseLostError."""

    async def main() -> None:
        async with open_api(credentials, read_only=read_only) as api:
            replica = Replica(api, make_bridge, reloader.settings, lease)
            reloader.followers.append(replica.reconfigure)
            routes = health_routes(replica.unready_reason, lambda: [*replica.samples(), *reloader.samples()])
            async with serving(listener, routes, reloader, replica.stop):
                await replica.run()
        logs.info("stopped")

    run_loop(main, collect_every=COLLECT_EVERY)
