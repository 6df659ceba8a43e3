import anyio
import typer

from roadstead.cli.lines import decision_line
from roadstead.cli.options import Policy, settings_from
from roadstead.demo.stage import Stage
from roadstead.demo.story import tell


def demo(policy: Policy = None) -> None:
    """Watch the real daemon schedule a simulated cluster. It needs no broker."""
    settings = settings_from(None, policy)

    async def play() -> None:
        await tell(
            Stage(
                settings,
                say=lambda text: typer.secho(f"\n{text}", bold=True),
                show=lambda decision: typer.echo(decision_line(decision)),
            )
        )

    anyio.run(play, backend_options={"use_uvloop": True})
