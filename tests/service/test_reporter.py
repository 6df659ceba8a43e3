"""Reports, from the daemon that makes them to the totals and the writes of a bridge."""

import asyncio

import anyio

from roadstead.bridge.caller import FailedError
from roadstead.bridge.status.standings import Standings
from roadstead.bridge.status.writes import Writes
from roadstead.bus import Route
from roadstead.testing import node, pod
from roadstead.wire.positions import Position, to_header
from roadstead.wire.reports import Standing, WorkloadReport, reports_in
from tests.support.daemons import lines_of
from tests.support.memory_daemon import ScriptedBus, in_virtual_time, running
from tests.support.queues import QUEUE, kueue_object, queue_objects
from tests.support.stepper import deleted


async def send(bus, number, *events, wants_reports=True):
    position = Position(
        producer="p", number=number, after=number - 1, relist="r", wants_reports=wants_reports
    )
    async with bus.connect() as link:
        await link.publish(Route.EVENTS, lines_of(events).encode(), str(number), to_header(position))
    await asyncio.sleep(5)


def relist(*objects):
    queues = kueue_object("ResourceFlavor", "std"), *queue_objects("main", {"std": 100})
    return (
        {"type": "RELIST", "id": "r", "kinds": ["Pod"]},
        node("n", cpu=500, pods=500),
        *queues,
        *objects,
        {"type": "SYNCED", "id": "r"},
    )


def messages(bus):
    return [found for each in bus.queues[Route.DECISIONS].waiting if (found := reports_in(each.body))]


def totals(bus):
    standings = Standings()
    for report in (
        each for _, reports in messages(bus) for each in reports if isinstance(each, WorkloadReport)
    ):
        standings.take(report, report.key if report.is_queued else "")
    found = standings.totals["main"]
    return found.counts[Standing.ADMITTED], found.counts[Standing.PENDING], found.used


@in_virtual_time
async def test_a_series_is_whole_once_it_has_told_of_everything_and_then_tells_of_changes():
    pods = [pod(f"p-{index}", cpu=1, labels={QUEUE: "main"}) for index in range(250)]
    async with running(bus := ScriptedBus()):
        await send(bus, 1, *relist(*pods))
        assert [(head.number, head.is_whole) for head, _ in messages(bus)] == [(0, False), (1, True)]
        assert totals(bus) == (100, 150, {("std", "cpu"): 100_000})
        await send(bus, 2, *map(deleted, pods[:200]))
        assert totals(bus) == (50, 0, {("std", "cpu"): 50_000})
        told = len(messages(bus))
        await send(bus, 3, pod("plain", cpu=1))
        assert len(messages(bus)) == told


@in_virtual_time
async def test_a_producer_that_does_not_ask_gets_no_reports():
    async with running(bus := ScriptedBus()):
        await send(bus, 1, *relist(pod("p", cpu=1, labels={QUEUE: "main"})), wants_reports=False)
        assert bus.published(type="Admit")
        assert not messages(bus)


@in_virtual_time
async def test_a_burst_costs_one_more_write_and_a_failing_object_is_tried_ever_more_rarely():
    writes, written, tries = Writes(2), [], []

    async def write(value):
        written.append(value)
        await asyncio.sleep(100)

    async def fail():
        tries.append(anyio.current_time())
        raise FailedError("forbidden")

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(writes.run)
        for value in range(50):
            writes.add("busy", lambda value=value: write(value))
            writes.add("forbidden", fail)
            await asyncio.sleep(1)
        assert [round(at - tries[0]) for at in tries] == [0, 2, 6, 14, 30]
        await asyncio.sleep(200)
        tasks.cancel_scope.cancel()
    assert written == [0, 49]
