import asyncio
from contextlib import asynccontextmanager, closing

import pytest

from roadstead.bus import Route
from roadstead.journal.files import FileStore
from roadstead.settings import ProfileSettings, Settings
from tests.support.memory_daemon import ScriptedBus, in_virtual_time, running
from tests.support.workloads import node, pod


@asynccontextmanager
async def one_life(bus, folder, settings=None):
    with closing(FileStore(folder)) as store:
        async with running(bus, settings, store=store) as daemon:
            yield daemon


async def hang(_):
    await asyncio.Event().wait()


@in_virtual_time
async def test_claims_and_seq_come_back_under_another_policy_without_a_resync(tmp_path):
    bus = ScriptedBus()
    async with one_life(bus, tmp_path):
        await bus.send(node(0, cpus=4), node(1, cpus=4), pod("a", "web", "3"), pod("b", "web", "1"))
    async with one_life(bus, tmp_path, Settings(profiles=(ProfileSettings(policy="binpack"),))):
        await bus.send(pod("c", "web", "4"))
        first = bus.published(type="Bind")[0]
        await bus.send({"type": "REFUSED", "epoch": first["epoch"], "seq": first["seq"]})
    decisions = list({each["seq"]: each for each in bus.published()}.values())
    assert [(each["type"], each.get("pod"), each.get("node")) for each in decisions[:5]] == [
        ("Resync", None, None),
        ("Bind", "default/a", "node-0"),
        ("Bind", "default/b", "node-1"),
        ("Unschedulable", "default/c", None),
        ("Bind", "default/c", "node-0"),
    ]
    assert [each["seq"] for each in decisions] == list(range(1, len(decisions) + 1))
    assert decisions[2]["epoch"] != decisions[3]["epoch"]


@in_virtual_time
async def test_an_unconfirmed_decision_goes_out_again_unchanged(tmp_path):
    bus = ScriptedBus()
    async with one_life(bus, tmp_path):
        bus.at["confirm decisions"] = hang
        await bus.send(node(0), pod("a", "web"))
    async with one_life(bus, tmp_path):
        first, again = bus.published(type="Bind")
    assert first == again


@pytest.mark.parametrize("message_id", ["m", None])
@in_virtual_time
async def test_a_redelivered_message_changes_nothing(tmp_path, message_id):
    bus = ScriptedBus()
    async with one_life(bus, tmp_path):
        await bus.send(node(0))
        bus.at["ack events"] = hang
        await bus.send({"type": "DELETED", "object": pod("a", "web")}, pod("a", "web"), message_id=message_id)
    assert len(bus.queues[Route.EVENTS]) == 1
    async with one_life(bus, tmp_path):
        assert len(bus.queues[Route.EVENTS]) == 0
    assert len({bind["seq"] for bind in bus.published(type="Bind")}) == 1


@in_virtual_time
async def test_a_file_journal_is_handed_over_to_a_stream_and_back(tmp_path):
    bus = ScriptedBus()
    for index, replicated in enumerate([False, True, False]):
        with closing(FileStore(tmp_path)) as store:
            async with running(bus, store=store, replicated=replicated):
                await bus.send(node(index, cpus=1), pod(f"pod-{index}", "web", "1"))
                await asyncio.sleep(2)
    assert [bind["node"] for bind in bus.published(type="Bind")] == ["node-0", "node-1", "node-2"]
    assert [each["seq"] for each in bus.published()] == [1, 2, 3, 4, 5]
