"""The real daemon's tasks on the memory bus, in virtual time."""

import asyncio
import functools
import json
from contextlib import asynccontextmanager

import anyio

from roadstead.bus import Route
from roadstead.bus.memory import MemoryBus
from roadstead.service.daemon import Daemon
from roadstead.settings import Settings
from tests.support.daemons import lines_of
from tests.support.virtual_time import run_virtually


def in_virtual_time(test):
    @functools.wraps(test)
    def run(*arguments, **fixtures):
        run_virtually(test(*arguments, **fixtures))

    return run


class ScriptedBus(MemoryBus):
    """`at[stage]` is awaited, with the link, the next time that a request or a reply passes that stage."""

    def __init__(self):
        super().__init__()
        self.at = {}

    async def transit(self, link, stage):
        await asyncio.sleep(0.001)
        if action := self.at.pop(stage, None):
            await action(link)

    async def send(self, *events, message_id=None):
        """Returns when the daemon has had time to deal with them."""
        self.queues[Route.EVENTS].put(lines_of(events).encode(), message_id)
        await asyncio.sleep(0.5)

    def published(self, route=Route.DECISIONS, **fields):
        lines = [line for message in self.queues[route].waiting for line in message.body.splitlines()]
        return [each for each in map(json.loads, lines) if fields.items() <= each.items()]


async def cut(link):
    link.cut()


@asynccontextmanager
async def running(bus, settings=None, **options):
    """Leaving the block is a crash: the daemon's tasks are cancelled wherever they are."""
    daemon = Daemon(settings or Settings(), bus, **options)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(daemon.run)
        await asyncio.sleep(0.5)
        yield daemon
        tasks.cancel_scope.cancel()
