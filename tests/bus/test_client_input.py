"""A relist deletes what it leaves out and pauses scheduling while open, so a faulty one must not start."""

import asyncio
import json

import pytest

from roadstead.bus import Route
from roadstead.bus.memory import MemoryBus
from roadstead.client import Client
from roadstead.testing import pod


def relist(bus, kinds, objects):
    async def work():
        async with Client(bus) as client:
            await client.relist(kinds, objects)

    asyncio.run(work())


def sent(bus):
    return [json.loads(line) for each in bus.queues[Route.EVENTS].waiting for line in each.body.splitlines()]


@pytest.mark.parametrize(
    "objects",
    [{"web": pod("web")}, [*(pod(f"p{n}") for n in range(300)), pod("odd", labels={"a": object()})]],
    ids=["a mapping by name", "a late object that is not JSON"],
)
def test_a_relist_of_something_that_cannot_be_sent_sends_nothing(objects):
    bus = MemoryBus()
    with pytest.raises(TypeError):
        relist(bus, ["Pod"], objects)
    assert sent(bus) == []


def test_one_kind_needs_no_list():
    bus = MemoryBus()
    relist(bus, "Pod", [])
    assert sent(bus)[0]["kinds"] == ["Pod"]
