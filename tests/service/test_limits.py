import json

import pytest

from roadstead.bus import Route
from roadstead.service.limits import Limits, decode_within_limits
from tests.support.memory_daemon import ScriptedBus, in_virtual_time, running
from tests.support.workloads import node, pod

MANY = 7_000_000
ITEMS = b"[" + b"1," * MANY + b"1]"


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b" " * (2**24 + 1), "16 MiB"),
        (b"x\n" * MANY, "100,000 events"),
        (ITEMS, "100,000 events"),
        (b'{"kind":"List","items":%s}\n{}' % ITEMS, "100,000 events"),
        (b'{"type":"ADDED","object":{"kind":"List","items":%s}}' % ITEMS, "100,000 events"),
        (b"[" * MANY, "nested too deeply"),
    ],
    ids=["bytes", "lines", "array", "list", "list in an event", "nesting"],
)
def test_a_message_past_a_limit_is_one_rejection(body, cause):
    [(_, event)] = decode_within_limits(body)
    assert cause in event.cause


def test_a_long_indented_list_is_not_mistaken_for_many_events():
    body = json.dumps({"kind": "List", "items": [node(index) for index in range(5000)]}, indent=2).encode()
    assert body.count(b"\n") > 100_000
    assert len(decode_within_limits(body)) == 5000


@in_virtual_time
async def test_a_flood_of_bad_lines_is_reported_in_brief():
    bus = ScriptedBus()
    async with running(bus):
        bus.queues[Route.EVENTS].put(b"x\n" * 1500)
        await bus.send(node(0), pod("a", "web"))
    reports = bus.published(Route.REJECTED)
    assert len(reports) == 1001
    assert [each["line"] for each in reports if each["cause"].startswith("500 more")] == [1001]
    assert bus.published(type="Bind")


@in_virtual_time
async def test_past_the_limits_new_objects_are_refused_but_not_updates_or_bound_pods():
    bus = ScriptedBus()
    async with running(bus, limits=Limits(waiting_pods=2, objects_of_a_kind=3)) as daemon:
        await bus.send(
            *(node(index, cpus=1) for index in range(4)), *(pod(name, "web", "2") for name in "aabc")
        )
        await bus.send(
            node(0, cpus=1), pod("a", "web", "3"), pod("d", "web"), pod("e", "web", nodeName="node-0")
        )
        assert sorted(daemon.state.engine.pods) == ["default/a", "default/b", "default/e"]
    refused = [report["event"]["object"]["metadata"]["name"] for report in bus.published(Route.REJECTED)]
    assert sorted(refused) == ["c", "d", "node-3"]
