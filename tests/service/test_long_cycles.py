"""While a large gang is being decided, health checks are answered and nobody reads a half-made plan."""

import asyncio
import threading

import anyio

from roadstead.engine import Deadline, Engine
from roadstead.service.state import State
from roadstead.testing import manifest, node, pod
from tests.support.memory_daemon import ScriptedBus, running

SIZE = 600


def hold_the_gangs_cycle(monkeypatch):
    began, released = threading.Event(), threading.Event()

    def decide(engine, cycle, decide=Engine.decide):
        if len(engine.pods) == SIZE:
            began.set()
            assert released.wait(10), "the event loop stood still"
        return decide(engine, cycle)

    monkeypatch.setattr(Engine, "decide", decide)
    return began, released


def gang():
    labels = {"scheduling.x-k8s.io/pod-group": "g"}
    group = manifest("PodGroup", "g", apiVersion="scheduling.x-k8s.io/v1alpha1", spec={"minMember": SIZE})
    return node("a", pods=SIZE), group, *(pod(f"g-{n}", labels=labels) for n in range(SIZE))


def test_the_event_loop_goes_on_but_readers_wait(monkeypatch):
    began, released = hold_the_gangs_cycle(monkeypatch)

    async def run():
        async with running(bus := ScriptedBus()) as daemon:
            await bus.send(*gang())
            await anyio.to_thread.run_sync(began.wait, 10)
            reader = asyncio.ensure_future(daemon.between_steps())
            await asyncio.sleep(0.01)
            assert (daemon.unready_reason(), reader.done()) == (None, False)
            released.set()
            await reader
            assert len(daemon.state.engine.cluster.placed) == SIZE
            with anyio.fail_after(10):
                while len(bus.published(type="Bind")) < SIZE:  # noqa: ASYNC110
                    await asyncio.sleep(0.01)

    anyio.run(run)


def test_a_deadline_that_passes_during_the_cycle_does_not_spin_the_event_loop(monkeypatch):
    began, released = hold_the_gangs_cycle(monkeypatch)
    tries = []

    def acquire(lock, acquire=asyncio.Lock.acquire):
        tries.append(lock.locked())
        return acquire(lock)

    monkeypatch.setattr(asyncio.Lock, "acquire", acquire)
    monkeypatch.setattr(State, "next_deadline", lambda state: Deadline(500))

    async def run():
        async with running(bus := ScriptedBus()):
            await bus.send(*gang())
            await anyio.to_thread.run_sync(began.wait, 10)
            tries.clear()
            await asyncio.sleep(1.1)
            released.set()
            assert sum(tries) < 10

    anyio.run(run)
