"""While a large gang is being decided, health checks are answered and nobody reads a half-made plan."""

import asyncio
import threading

import anyio

from roadstead.engine import Engine
from roadstead.testing import manifest, node, pod
from tests.support.memory_daemon import ScriptedBus, running

SIZE = 600


def test_the_event_loop_goes_on_but_readers_wait(monkeypatch):
    began, released = threading.Event(), threading.Event()

    def decide(engine, cycle, decide=Engine.decide):
        if len(engine.pods) == SIZE:
            began.set()
            assert released.wait(10), "the event loop stood still"
        return decide(engine, cycle)

    async def run():
        bus, labels = ScriptedBus(), {"scheduling.x-k8s.io/pod-group": "g"}
        group = manifest("PodGroup", "g", apiVersion="scheduling.x-k8s.io/v1alpha1", spec={"minMember": SIZE})
        async with running(bus) as daemon:
            await bus.send(node("a", pods=SIZE), group, *(pod(f"g-{n}", labels=labels) for n in range(SIZE)))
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

    monkeypatch.setattr(Engine, "decide", decide)
    anyio.run(run)
