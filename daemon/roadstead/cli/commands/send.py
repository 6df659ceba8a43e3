import asyncio
from collections.abc import AsyncIterator, Iterable, Iterator
from pathlib import Path
from typing import Annotated

import typer

from roadstead.bus.addresses import DEFAULT_URL
from roadstead.bus.threads import in_thread
from roadstead.cli.broker import AmqpUrl, Cluster, PasswordFile, password_from, run_client
from roadstead.cli.options import fail, warn
from roadstead.client import connect
from roadstead.manifests import ManifestError, read_events
from roadstead.model.node import parse_node
from roadstead.model.objects import Objects
from roadstead.model.parser import PodParser
from roadstead.model.pod import FINISHED_PHASES
from roadstead.wire import InvalidFieldError, Skipped, Unreadable, key_of
from roadstead_schemas import Event
from roadstead_schemas.events import Added, Modified
from roadstead_schemas.nodes import Node
from roadstead_schemas.pods import Pod

_READ_AHEAD = 2000


def send(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Events or manifests; - is stdin.")],
    amqp_url: AmqpUrl = DEFAULT_URL,
    password_file: PasswordFile = None,
    cluster: Cluster = "default",
    source: Annotated[
        str | None, typer.Option("--source", metavar="NAME", help="Put on every event that has no source.")
    ] = None,
) -> None:
    """Publish the events in files, in order."""
    password = password_from(password_file)

    async def work(events: Iterable[Event]) -> None:
        count = 0
        async with connect(amqp_url, cluster=cluster, password=password, source=source) as client:
            async for batch in _as_they_come(events):
                await client.send(batch)
                count += len(batch)
        typer.echo(f"sent {count:,} event{'s' * (count != 1)}", err=True)

    try:
        # Files are read whole first, so a bad one sends nothing. A pipe may never end.
        run_client(work(_events_in(files) if Path("-") in files else list(_events_in(files))))
    except (ManifestError, ValueError) as error:
        fail(str(error))


def _events_in(files: list[Path]) -> Iterator[Event]:
    parser = PodParser(Objects())
    for located in read_events(files, warn):
        try:
            match located.event:
                case Skipped():
                    continue
                case Unreadable(excerpt=excerpt):
                    # As the bridge does: the daemon rejects it too, and knows from it that the object exists.
                    yield excerpt
                    continue
                case _ if located.is_invalid:
                    pass
                case Added(object=Pod() as pod) | Modified(object=Pod() as pod):
                    if pod.status.phase not in FINISHED_PHASES:
                        parser.parse(key_of(pod), pod)
                case Added(object=Node() as node) | Modified(object=Node() as node):
                    parse_node(node)
        except InvalidFieldError as error:
            raise located.error(error.path, error.cause) from None
        yield located.event


async def _as_they_come(events: Iterable[Event]) -> AsyncIterator[list[Event]]:
    """Batches of whatever has been read so far, so that a slow pipe is not kept waiting."""
    if isinstance(events, list):
        yield events
        return
    loop = asyncio.get_running_loop()
    queue: asyncio.Queue[Event | None] = asyncio.Queue(_READ_AHEAD)

    def read() -> None:
        try:
            for event in events:
                asyncio.run_coroutine_threadsafe(queue.put(event), loop).result()
        finally:
            asyncio.run_coroutine_threadsafe(queue.put(None), loop).result()

    reading = in_thread(read)
    has_ended = False
    while not has_ended:
        batch = [await queue.get(), *(queue.get_nowait() for _ in range(queue.qsize()))]
        has_ended = batch[-1] is None
        yield [event for event in batch if event is not None]
    await reading
