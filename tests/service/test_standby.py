import asyncio

import pytest

from roadstead.journal import JournalError
from roadstead.journal.store import MemoryStore
from roadstead.journal.stream import entry
from roadstead.service.daemon import first_of
from roadstead.service.recovery import Follower
from roadstead.settings import Settings
from tests.support.memory_daemon import ScriptedBus, cut, in_virtual_time, running
from tests.support.workloads import node, pod


def kinds(bus):
    return [each.body.split(b'"kind":"')[1].split(b'"')[0].decode() for each in bus.stream.entries]


async def lead_for_a_while(bus):
    store = MemoryStore()
    store.segment_bytes = 500
    async with running(bus, store=store, replicated=True):
        for index in range(10):
            await bus.send(node(index, cpus=1), pod(f"pod-{index}", "web", "1"))
        await asyncio.sleep(2)


@in_virtual_time
async def test_a_standby_keeps_up_and_takes_over():
    bus = ScriptedBus()
    async with running(bus, replicated=True) as first, running(bus, replicated=True) as second:
        await bus.send(node(0, cpus=1), pod("a", "web", "1"))
        assert (first.role, second.role) == ("leader", "standby")
        assert (second.unready_reason(), second.state.engine.seq) == (None, 2)
        first.stop()
        await bus.send(pod("b", "web", "1"))
        assert second.role == "leader"
    assert [each["type"] for each in bus.published()] == ["Resync", "Bind", "Unschedulable"]


@in_virtual_time
async def test_a_leader_publishes_nothing_that_it_decided_after_a_foreign_claim():
    async def claim(_):
        bus.stream.put(entry("claim", "rival"))

    bus = ScriptedBus()
    async with running(bus, replicated=True):
        epoch = bus.published()[0]["epoch"]
        bus.at["publish journal"] = claim
        await bus.send(node(0), pod("a", "web"), message_id="m")
        [bind] = bus.published(type="Bind")
    assert bind["epoch"] != epoch


@in_virtual_time
async def test_a_new_replica_starts_from_a_snapshot_when_retention_has_taken_the_start():
    await lead_for_a_while(bus := ScriptedBus())
    assert kinds(bus).count("snapshot") > 2
    for _ in range(kinds(bus).index("snapshot") + 2):
        bus.stream.entries.popleft()
    async with running(bus, replicated=True) as daemon:
        assert (daemon.role, len(daemon.state.engine.pods), daemon.state.engine.seq) == ("leader", 10, 11)


@in_virtual_time
async def test_a_stream_with_neither_its_start_nor_a_snapshot_is_not_led():
    await lead_for_a_while(bus := ScriptedBus())
    while "roll" in kinds(bus):
        bus.stream.entries.popleft()
    with pytest.raises(ExceptionGroup) as raised:
        async with running(bus, replicated=True):
            pass
    assert isinstance(first_of(raised.value), JournalError)
    assert "no whole snapshot" in str(first_of(raised.value))


@in_virtual_time
async def test_a_deleted_stream_is_begun_again_from_the_leaders_own_journal():
    async def delete_the_stream(link):
        await cut(link)
        bus.stream = type(bus.stream)()

    bus = ScriptedBus()
    async with running(bus, replicated=True):
        await bus.send(node(0, cpus=1), pod("a", "web", "1"))
        bus.at["publish journal"] = delete_the_stream
        await bus.send(pod("b", "web", "1"))
        await asyncio.sleep(60)
    latest = {each["seq"]: each["type"] for each in bus.published()}
    assert latest == {1: "Resync", 2: "Bind", 3: "Resync", 4: "Unschedulable"}


@pytest.mark.parametrize("occasion", ["a snapshot", "its settings"])
@in_virtual_time
async def test_a_standby_is_unready_while_it_loads_its_state(monkeypatch, occasion):
    bus, store, load, seen = ScriptedBus(), MemoryStore(), Follower.at, set()

    async def load_and_look(settings, read):
        seen.add((second.role, second.unready_reason()))
        return await load(settings, read)

    store.segment_bytes = 500
    async with running(bus, store=store, replicated=True) as first, running(bus, replicated=True) as second:
        monkeypatch.setattr(Follower, "at", load_and_look)
        if occasion == "a snapshot":
            await bus.send(*(node(index) for index in range(10)))
        else:
            second.reconfigure(Settings())
            first.stop()
            await bus.send(node(0))
        await asyncio.sleep(2)
        assert seen == {("standby", "loading its state from the journal")}
        assert second.unready_reason() is None
