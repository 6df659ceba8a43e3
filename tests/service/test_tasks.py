import asyncio

from roadstead.bus import Route
from roadstead.service.hooks import Hooks
from roadstead.service.loop import MAX_CYCLES_IN_FLIGHT
from tests.support.daemons import lines_of
from tests.support.memory_daemon import ScriptedBus, cut, in_virtual_time, running
from tests.support.workloads import node, pod

WEB = pod("web", "web")
GONE = {"type": "DELETED", "object": WEB}


@in_virtual_time
async def test_a_full_decisions_queue_pauses_cycles_but_not_intake():
    bus = ScriptedBus()
    async with running(bus) as daemon:
        bus.queues[Route.DECISIONS].capacity = 1
        await bus.send(node(0), pod("first", "web"))
        await bus.send(pod("second", "web"))
        assert len(bus.queues[Route.EVENTS]) == 0
        assert daemon.state.engine.queue.place_of("default/second") == "active"
        assert "full" in daemon.unready_reason()

        bus.queues[Route.DECISIONS].capacity = 100
        await asyncio.sleep(5)
        assert [bind["pod"] for bind in bus.published(type="Bind")] == ["default/first", "default/second"]
        assert daemon.unready_reason() is None


@in_virtual_time
async def test_cycles_in_flight_are_bounded():
    bus = ScriptedBus()
    async with running(bus) as daemon:
        bus.at["confirm decisions"] = lambda _: asyncio.sleep(20)
        await bus.send(node(0))
        for index in range(MAX_CYCLES_IN_FLIGHT + 5):
            await bus.send(pod(f"pod-{index}", "web"))
        assert len(daemon.state.flights) == MAX_CYCLES_IN_FLIGHT
        await asyncio.sleep(20)
        assert len(bus.published(type="Bind")) == MAX_CYCLES_IN_FLIGHT + 5
        assert daemon.state.engine.queue.stored_events == 0


@in_virtual_time
async def test_equal_messages_without_an_id_are_both_applied():
    bus = ScriptedBus()
    async with running(bus):
        await bus.send(node(0))
        for event in (WEB, GONE, WEB):
            await bus.send(event)
        assert len(bus.published(type="Bind")) == 2


@in_virtual_time
async def test_a_redelivered_message_without_an_id_is_dropped_if_it_was_applied():
    bus = ScriptedBus()
    async with running(bus):
        await bus.send(node(0))
        bus.at["ack events"] = cut
        await bus.send(GONE, WEB)
        assert len(bus.queues[Route.EVENTS]) == 0
        assert len({bind["seq"] for bind in bus.published(type="Bind")}) == 1


@in_virtual_time
async def test_a_redelivered_message_is_applied_if_it_only_equals_an_acknowledged_one():
    bus = ScriptedBus()

    async def deliver_and_cut(link):
        bus.queues[Route.EVENTS].put(lines_of([WEB]).encode())
        link.cut()

    async with running(bus):
        for event in (node(0), WEB, GONE):
            await bus.send(event)
        bus.at["acked events"] = deliver_and_cut
        await bus.send(node(1), message_id="last")
        assert len(bus.published(type="Bind")) == 2


@in_virtual_time
async def test_a_rejection_survives_a_lost_link():
    bus = ScriptedBus()
    async with running(bus):
        bus.at["publish rejected"] = cut
        await bus.send(pod("greedy", "web", cpu="lots"), message_id="m")
        assert [report["message_id"] for report in bus.published(Route.REJECTED)] == ["m"]


@in_virtual_time
async def test_the_clock_fires_the_engines_deadlines():
    bus = ScriptedBus()
    async with running(bus) as daemon:
        await bus.send({"type": "RELIST", "id": "r", "kinds": ["Node"]})
        await asyncio.sleep(58)
        assert daemon.unready_reason() is None
        await asyncio.sleep(3)
        assert "relist" in daemon.unready_reason()
        assert len(bus.published(type="Resync")) == 2


class Recording(Hooks):
    pulse_seconds = 1

    def __init__(self):
        self.calls = []

    def starting(self):
        self.calls.append("starting")

    def ready(self):
        self.calls.append("ready")

    def alive(self):
        self.calls.append("alive")

    def stopping(self):
        self.calls.append("stopping")


@in_virtual_time
async def test_the_supervisor_hears_a_pulse_with_and_without_a_broker():
    bus, hooks = ScriptedBus(), Recording()
    bus.at["connect"] = lambda _: asyncio.sleep(10)
    async with running(bus, hooks=hooks) as daemon:
        assert hooks.calls[:3] == ["starting", "starting", "ready"]
        for is_ready in (False, True):
            hooks.calls.clear()
            await asyncio.sleep(9)
            assert hooks.calls.count("alive") >= 8
            assert (daemon.unready_reason() is None) is is_ready
        daemon.stop()
        await asyncio.sleep(0.1)
        assert "stopping" in hooks.calls
