"""Lost messages, between the real client and the real daemon."""

import asyncio
import json
import shutil
from contextlib import asynccontextmanager, closing

import anyio
import msgspec
import pytest

from roadstead.bus import Route
from roadstead.client import BusError, Client
from roadstead.journal.files import FileStore
from roadstead_schemas.decisions import Bind, Resync
from tests.support.memory_daemon import ScriptedBus, in_virtual_time, running
from tests.support.stepper import bound
from tests.support.workloads import node, pod

KINDS = ["Node", "Pod"]


class Agent:
    """An executor like that of docs/wire.md, on one node of four CPUs."""

    def __init__(self, client):
        self.client = client
        self.objects = {"node": node(0, cpus=4)}
        self.binds, self.resyncs = [], []

    async def put(self, manifest):
        self.objects[f"default/{manifest['metadata']['name']}"] = manifest
        await self.client.send([manifest])

    async def execute(self):
        async for decisions in self.client.decisions():
            for bind in (decision for decision in decisions if isinstance(decision, Bind)):
                self.binds.append(bind.pod)
                await self.put(bound(self.objects[bind.pod], bind.node))
            if isinstance(decisions[-1], Resync):
                self.resyncs.append(decisions[-1].reason)
                await self.client.relist(KINDS, list(self.objects.values()))


@asynccontextmanager
async def agent_on(bus):
    async with Client(bus, source="agent") as client, anyio.create_task_group() as tasks:
        agent = Agent(client)
        await client.relist(KINDS, list(agent.objects.values()))
        tasks.start_soon(agent.execute)
        yield agent
        tasks.cancel_scope.cancel()


@asynccontextmanager
async def one_life(bus, folder):
    with closing(FileStore(folder)) as store:
        async with running(bus, store=store) as daemon:
            yield daemon


def squatter():
    return pod("squatter", "web", "4", nodeName="node-0")


def purge(bus, route=Route.EVENTS):
    assert bus.queues[route].waiting
    bus.queues[route].waiting.clear()


@in_virtual_time
async def test_a_loss_that_no_event_follows_is_noticed_and_mended(tmp_path):
    bus = ScriptedBus()
    async with agent_on(bus) as agent:
        async with one_life(bus, tmp_path):
            pass
        await agent.put(pod("unseen", "web"))
        purge(bus)
        async with one_life(bus, tmp_path):
            await asyncio.sleep(11)
    assert agent.binds == ["default/unseen"]
    assert agent.resyncs[-1] == "events of source 'agent' were lost"


@pytest.mark.parametrize("loss", ["purge", "old backup", "no journal"])
@in_virtual_time
async def test_nothing_is_decided_from_a_picture_with_a_gap(tmp_path, loss):
    bus, state = ScriptedBus(), tmp_path / "state"
    async with agent_on(bus) as agent:
        async with one_life(bus, state):
            pass
        shutil.copytree(state, tmp_path / "old backup")
        await agent.put(squatter())
        if loss == "purge":
            purge(bus)
        else:
            async with one_life(bus, state):
                state = tmp_path / loss
        await agent.put(node(0, cpus=4))
        await agent.put(pod("late", "web"))
        published, queue = [], bus.queues[Route.DECISIONS]
        queue.put = lambda body, *rest, put=queue.put: published.append(body) or put(body, *rest)
        async with one_life(bus, state) as daemon:
            await asyncio.sleep(1)
            assert daemon.state.engine.pods.keys() == {"default/squatter", "default/late"}
            assert daemon.unready_reason() is None
    assert not [body for body in published if b'"Bind"' in body]


@in_virtual_time
async def test_a_daemon_that_has_forgotten_only_decisions_is_not_obeyed():
    def bind(epoch, seq):
        line = msgspec.json.encode(
            Bind(epoch=epoch, seq=seq, at="", pod=f"default/{epoch}", uid=None, node="n")
        )
        bus.queues[Route.DECISIONS].put(line)

    bus = ScriptedBus()
    async with Client(bus) as client:
        agent = Agent(client)
        agent.objects |= {f"default/{name}": pod(name, "web") for name in ("first", "restored")}
        bind("first", 7)
        bind("restored", 7)
        with anyio.move_on_after(1):
            await agent.execute()
    first = json.loads(bus.queues[Route.EVENTS].waiting[0].position)
    assert (agent.binds, len(agent.resyncs)) == (["default/first"], 1)
    assert first["after"] > 0, "the daemon is shown a gap"


@in_virtual_time
async def test_after_a_restart_another_producers_pod_waits_until_the_numbered_one_is_heard(tmp_path):
    bus = ScriptedBus()
    async with Client(bus, source="agent") as client:
        async with one_life(bus, tmp_path):
            await client.relist(KINDS, [node(0, cpus=4)])
            await asyncio.sleep(0.5)
        await client.send([squatter()])
        purge(bus)
        await bus.send(pod("plain", "web"))
        async with one_life(bus, tmp_path) as daemon:
            await asyncio.sleep(100)
            assert daemon.unready_reason() == "events of source 'agent' were lost; waiting for its relist"
    assert bus.published(type="Bind") == []
    assert len(bus.published(reason="events of source 'agent' were lost")) == 2, "it asks once a minute"


@pytest.mark.parametrize(("says_farewell", "seconds"), [(True, 0), (False, 15)])
@in_virtual_time
async def test_a_producer_that_is_gone_holds_up_no_other_for_long(tmp_path, says_farewell, seconds):
    bus = ScriptedBus()
    async with Client(bus) as client, one_life(bus, tmp_path):
        await client.relist(KINDS, [node(0)])
        await asyncio.sleep(0.5)
    if not says_farewell:
        purge(bus)
    async with one_life(bus, tmp_path):
        await bus.send(pod("plain", "web"))
        await asyncio.sleep(seconds)
    assert len(bus.published(type="Bind")) == 1


@in_virtual_time
async def test_a_gap_in_a_producer_that_never_relists_is_reported_and_stops_nothing():
    bus = ScriptedBus()
    async with Client(bus, source="script") as client:
        await client.send([pod("lost", "web")])
        purge(bus)
        async with running(bus):
            await client.send([node(0), pod("web", "web")])
            await asyncio.sleep(1)
    assert "'script' were lost" in bus.published(type="Resync")[-1]["reason"]
    assert len(bus.published(type="Bind")) == 1


@in_virtual_time
async def test_a_send_that_failed_is_no_gap():
    bus = ScriptedBus()
    async with running(bus), Client(bus, patience=1) as client:
        await client.relist(KINDS, [node(0)])
        bus.queues[Route.EVENTS].capacity = 0
        with pytest.raises(BusError):
            await client.send([pod("web", "web")])
        bus.queues[Route.EVENTS].capacity = 10
        await client.send([pod("web", "web")])
        await asyncio.sleep(1)
    assert [decision["type"] for decision in bus.published()] == ["Resync", "Synced", "Bind"]


@pytest.mark.parametrize(
    ("has_consumed", "reason"), [(True, "decisions were lost"), (False, "the relist's Synced never came")]
)
@in_virtual_time
async def test_a_lost_decision_that_no_other_follows_is_made_again(has_consumed, reason):
    bus = ScriptedBus()
    async with running(bus), Client(bus) as client:
        agent = Agent(client)
        await client.relist(KINDS, list(agent.objects.values()))
        with anyio.move_on_after(has_consumed):
            await agent.execute()
        await agent.put(pod("web", "web"))
        await asyncio.sleep(1)
        purge(bus, Route.DECISIONS)
        with anyio.move_on_after(20 if has_consumed else 80):
            await agent.execute()
    assert (agent.binds, agent.resyncs[-1]) == (["default/web"], reason)
