"""A bug is planted in the engine, where it strikes after the state has been half changed."""

import asyncio
from contextlib import AsyncExitStack, closing

import pytest

from roadstead.bus import Route
from roadstead.engine import Engine
from roadstead.journal import DamagedJournalError, read_journal
from roadstead.journal.files import FileStore
from roadstead.journal.store import MemoryStore
from roadstead.placement.placer import Placer
from roadstead.service.daemon import Daemon
from roadstead.service.verification import verify
from roadstead.settings import Settings
from roadstead.wire import decoding
from tests.support.memory_daemon import ScriptedBus, in_virtual_time, running
from tests.support.queues import QUEUE, kueue_object, queue_objects
from tests.support.workloads import node, pod


def is_poisoned(manifest):
    return manifest is not None and manifest.metadata.labels.get("app") == "poison"


@pytest.fixture
def bug_in_apply(monkeypatch):
    def apply(engine, event, apply=Engine.apply):
        apply(engine, event)
        if is_poisoned(getattr(event, "object", None)):
            engine.cluster.drop_node("node-0")
            raise ZeroDivisionError

    monkeypatch.setattr(Engine, "apply", apply)


@pytest.fixture
def bug_in_decide(monkeypatch):
    def decide(engine, cycle, decide=Engine.decide):
        outcome = decide(engine, cycle)
        if any(
            is_poisoned(engine.pods[each.pod].manifest) for each in outcome.decisions if hasattr(each, "node")
        ):
            raise ZeroDivisionError
        return outcome

    monkeypatch.setattr(Engine, "decide", decide)


def bound(bus):
    return [pod for _, pod in sorted({(each["seq"], each["pod"]) for each in bus.published(type="Bind")})]


def set_aside(bus):
    reports = [each for each in bus.published(Route.REJECTED) if "set aside" in each["cause"]]
    return sorted({report["event"]["object"]["metadata"]["name"] for report in reports})


@pytest.mark.parametrize("replicas", [0, 2], ids=["file", "stream"])
@pytest.mark.parametrize("bug", ["bug_in_apply", "bug_in_decide"])
@in_virtual_time
async def test_the_pods_that_trip_it_are_set_aside_and_their_neighbours_go_on(
    request, tmp_path, bug, replicas
):
    request.getfixturevalue(bug)
    bus = ScriptedBus()
    async with AsyncExitStack() as stack:
        for index in range(replicas or 1):
            store = stack.enter_context(closing(FileStore(tmp_path / str(index))))
            await stack.enter_async_context(running(bus, store=store, replicated=bool(replicas)))
        await bus.send(node(0), pod("a", "web"), pod("x", "poison"), pod("b", "web"), pod("y", "poison"))
        await asyncio.sleep(3)
        assert (bound(bus), set_aside(bus)) == (["default/a", "default/b"], ["x", "y"])
        told = {each["pod"] for each in bus.published(type="Unschedulable")}
        assert told == {"default/x", "default/y"}
        await bus.send(pod("x", "mended"))
    assert bound(bus)[2:] == ["default/x"]
    assert [each["seq"] for each in bus.published()] == [1, 2, 3, 4, 5, 6]
    spans = [span for folder in tmp_path.glob("*") for span in verify(read_journal(folder))]
    assert sum(span.decisions for span in spans if not span.excuse) == 6


def queued(name, app):
    made = pod(name, app)
    made["metadata"]["labels"][QUEUE] = "team"
    made["spec"]["containers"][0]["resources"]["requests"] = {"cpu": "100m"}
    return made


def queued_job(name, app):
    template = {"metadata": {"labels": {"app": app}}, "spec": queued(name, app)["spec"]}
    metadata = {"name": name, "namespace": "default", "labels": {QUEUE: "team"}}
    return {"kind": "Job", "metadata": metadata, "spec": {"suspend": True, "template": template}}


@pytest.mark.parametrize("poisoned", [queued, queued_job])
@in_virtual_time
async def test_a_queued_workload_that_trips_it_is_set_aside_and_nobody_else(monkeypatch, poisoned):
    def place(placer, pod, said=None, place=Placer.place):
        return 1 / 0 if pod.labels.get("app") == "poison" else place(placer, pod, said)

    monkeypatch.setattr(Placer, "place", place)
    bus, queues = ScriptedBus(), [kueue_object("ResourceFlavor", "any"), *queue_objects("team", {"any": 9})]
    async with running(bus):
        await bus.send(node(0), *queues, poisoned("x", "poison"), queued("a", "web"), pod("b", "web"))
        await asyncio.sleep(3)
    assert (sorted(bound(bus)), set_aside(bus)) == (["default/a", "default/b"], ["x"])


@in_virtual_time
async def test_a_bound_pod_that_is_set_aside_closes_its_node(bug_in_apply):
    bus = ScriptedBus()
    async with running(bus):
        await bus.send(node(0), pod("x", "poison", nodeName="node-0"))
        await bus.send(pod("a", "web"))
    assert (bound(bus), set_aside(bus)) == ([], ["x"])


@in_virtual_time
async def test_a_bug_that_no_pod_trips_is_retried_ever_more_slowly(monkeypatch):
    bus, tries = ScriptedBus(), []

    def begin(engine):
        tries.append(engine.parts.outbox.epoch)
        raise ZeroDivisionError

    async with running(bus) as daemon:
        with monkeypatch.context() as broken:
            broken.setattr(Engine, "begin", begin)
            await bus.send(node(0), pod("a", "web"))
            await asyncio.sleep(600)
            assert "ZeroDivisionError in begin" in daemon.unready_reason()
        assert len(set(tries)) < 25
        await asyncio.sleep(70)
    assert (bound(bus), set_aside(bus)) == (["default/a"], [])


@in_virtual_time
async def test_a_line_that_trips_the_decoder_is_set_aside(monkeypatch):
    def decode_exact(text, decode_exact=decoding.decode_exact):
        return 1 / 0 if b"poison" in text else decode_exact(text)

    monkeypatch.setattr(decoding, "decode_exact", decode_exact)
    bus = ScriptedBus()
    async with running(bus):
        await bus.send(node(0), pod("x", "poison"), pod("a", "web"))
    [report] = bus.published(Route.REJECTED)
    assert (bound(bus), report["line"]) == (["default/a"], 2)
    assert "bug in the decoder" in report["cause"]


@in_virtual_time
async def test_a_bug_in_recovery_itself_is_reported_as_one_that_no_restart_mends(monkeypatch):
    store = MemoryStore()
    async with running(ScriptedBus(), store=store):
        monkeypatch.setattr(Engine, "adopt", lambda *_: 1 / 0)
    with pytest.raises(DamagedJournalError, match="ZeroDivisionError"):
        await Daemon(Settings(), ScriptedBus(), store=store).run()
