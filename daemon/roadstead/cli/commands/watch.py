from typing import Annotated, Literal

import msgspec
import typer

from roadstead.bus.addresses import DEFAULT_URL
from roadstead.cli.broker import AmqpUrl, Cluster, PasswordFile, password_from, run_client
from roadstead.cli.lines import decision_line
from roadstead.client import connect


def watch(
    amqp_url: AmqpUrl = DEFAULT_URL,
    password_file: PasswordFile = None,
    cluster: Cluster = "default",
    output: Annotated[
        Literal["text", "json"], typer.Option("--output", "-o", help="json is JSON Lines.")
    ] = "text",
) -> None:
    """Print decisions as they are made, without taking them from the executor."""
    password = password_from(password_file)

    async def work() -> None:
        async with connect(amqp_url, cluster=cluster, password=password) as client:
            batches = await client.watch()
            typer.echo(f"watching the decisions of cluster {cluster}", err=True)
            async for decisions in batches:
                if output == "json":
                    typer.echo(msgspec.json.Encoder().encode_lines(decisions), nl=False)
                else:
                    typer.echo("\n".join(map(decision_line, decisions)))

    try:
        run_client(work())
    except KeyboardInterrupt:
        return
