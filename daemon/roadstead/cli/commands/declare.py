import typer

from roadstead.bus.addresses import DEFAULT_URL
from roadstead.bus.topology import QUEUE_ARGUMENTS, Topology
from roadstead.cli.broker import AmqpUrl, Cluster, PasswordFile, password_from, run_client
from roadstead.client import connect


def declare(
    amqp_url: AmqpUrl = DEFAULT_URL, password_file: PasswordFile = None, cluster: Cluster = "default"
) -> None:
    """Create a cluster's exchange and queues, unless they exist."""

    async def work() -> None:
        async with connect(amqp_url, cluster=cluster, password=password_from(password_file)):
            for route in QUEUE_ARGUMENTS:
                typer.echo(Topology(cluster).queue(route))

    run_client(work())
