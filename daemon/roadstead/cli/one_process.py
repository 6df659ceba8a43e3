"""The daemon and the bridge in one process, joined by the memory bus."""

import socket
from collections.abc import Callable
from dataclasses import replace

import anyio

from roadstead.bridge.api import open_api
from roadstead.bridge.credentials import Credentials
from roadstead.bridge.process import COLLECT_EVERY
from roadstead.bridge.replica import Lease, MakeBridge, Replica
from roadstead.bridge.reviews import Reviews
from roadstead.bus import Route
from roadstead.bus.memory import MemoryBus
from roadstead.service.daemon import Daemon
from roadstead.service.hooks import Hooks
from roadstead.service.process import serving
from roadstead.service.reloading import Reloader
from roadstead.service.routes import health_routes
from roadstead.service.runtime import run_loop
from roadstead.web.routes import Site, site_routes


def run_one_process(
    credentials: Credentials,
    bus: MemoryBus,
    make_daemon: Callable[[], Daemon],
    make_bridge: MakeBridge,
    reloader: Reloader,
    listener: socket.socket | None,
    site: Site,
    lease: Lease | None,
    hooks: Hooks,
) -> None:
    """Returns after SIGTERM or SIGINT. Raises CredentialsError, JournalError or LeaseLostError."""

    async def main() -> None:
        async with open_api(credentials) as api, anyio.create_task_group() as chores:
            daemon, replica = make_daemon(), Replica(api, make_bridge, reloader.settings, lease)
            reloader.followers += daemon.reconfigure, replica.reconfigure

            def stop() -> None:
                # The daemon misses the bridge's farewell, so its next run decides nothing before a relist.
                daemon.stop()
                replica.stop()

            def unready_reason() -> str | None:
                return (replica.leader is None and daemon.unready_reason()) or replica.unready_reason()

            health = health_routes(
                unready_reason,
                lambda: [*daemon.samples(), *replica.samples(), *reloader.samples()],
                daemon.between_steps,
            )
            pages = site_routes(
                daemon, replace(site, review=Reviews(api).review, leader=lambda: replica.leader)
            )
            chores.start_soon(_discard_rejections, bus)
            chores.start_soon(_pulse_while_standing_by, replica, hooks)
            async with serving(listener, {**health, **pages}, reloader, stop):
                await replica.run(daemon.run)
            chores.cancel_scope.cancel()

    run_loop(main, collect_every=COLLECT_EVERY)


async def _discard_rejections(bus: MemoryBus) -> None:
    """They have been logged, and a queue that filled would stop the daemon."""
    async with bus.connect() as link:
        rejections = await link.subscribe(Route.REJECTED)
        while deliveries := await rejections.receive():
            await rejections.ack(deliveries[-1].tag)


async def _pulse_while_standing_by(replica: Replica, hooks: Hooks) -> None:
    while replica.leader is not None:
        await anyio.sleep(min(hooks.pulse_seconds or 1, 1))
        if replica.leader is not None:
            hooks.ready()
            hooks.alive()
