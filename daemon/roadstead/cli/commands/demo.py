"""`roadstead demo`."""

import signal
import socket
from typing import Annotated

import anyio
import typer

from roadstead.cli.lines import decision_line
from roadstead.cli.options import Policy, fail, settings_from
from roadstead.demo.stage import Stage
from roadstead.demo.story import tell
from roadstead.demo.traffic import keep_busy
from roadstead.service import server
from roadstead.service.routes import health_routes
from roadstead.web.routes import Site, site_routes


def demo(
    policy: Policy = None,
    serve: Annotated[bool, typer.Option("--serve", help="Stay up afterwards, and serve the page.")] = False,
    port: Annotated[
        int, typer.Option("--port", metavar="PORT", min=0, max=65535, help="For --serve; 0 is any free one.")
    ] = 9470,
) -> None:
    """Watch the real daemon schedule a simulated cluster. It needs no broker."""
    settings = settings_from(None, policy)
    try:
        listener = server.listen(f"127.0.0.1:{port}") if serve else None
    except OSError as error:
        fail(f"--port {port}: {error}")

    async def play() -> None:
        stage = Stage(
            settings,
            say=lambda text: typer.secho(f"\n{text}", bold=True),
            show=lambda decision: typer.echo(decision_line(decision)),
        )
        async with stage.running():
            await tell(stage)
            if listener:
                await _stay_up(stage, listener)
            else:
                typer.echo("\nWith --serve, the cluster stays busy and you can watch it in a browser.")

    anyio.run(play, backend_options={"use_uvloop": True})


async def _stay_up(stage: Stage, listener: socket.socket) -> None:
    host, port = listener.getsockname()
    health = health_routes(stage.daemon.unready_reason, stage.daemon.samples, stage.daemon.between_steps)
    routes = {**health, **site_routes(stage.daemon, Site(host))}
    with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(server.serve, listener, routes)
            tasks.start_soon(keep_busy, stage)
            stage.say(f"Pods now come and go. Watch them at http://{host}:{port}/ and stop with Ctrl-C.")
            await anext(signals)
            tasks.cancel_scope.cancel()
