"""New settings at awkward moments."""

import asyncio
import gc
import itertools
import os
import signal
import subprocess
import weakref

from roadstead.bus import Route
from roadstead.service.hooks import Hooks
from roadstead.service.recovery import Follower
from roadstead.settings import Settings
from tests.support.daemons import ROADSTEAD
from tests.support.memory_daemon import ScriptedBus, in_virtual_time, running
from tests.support.workloads import node, pod


@in_virtual_time
async def test_the_old_state_is_freed_without_waiting_for_a_full_collection():
    bus = ScriptedBus()
    async with running(bus) as daemon:
        await bus.send(node(0), pod("web", "web"))
        old = weakref.ref(daemon.state.engine.cluster)
        usual = gc.get_threshold()
        gc.set_threshold(100_000, 20, 100)
        try:
            daemon.reconfigure(Settings())
            await asyncio.sleep(1)
            assert old() is None
        finally:
            gc.set_threshold(*usual)


@in_virtual_time
async def test_a_reload_waits_for_room_in_the_decisions_queue_and_loses_nothing():
    bus, settings = ScriptedBus(), Settings()
    async with running(bus) as daemon:
        bus.queues[Route.DECISIONS].capacity = 0
        await bus.send(node(0), pod("before", "web"))
        daemon.reconfigure(settings)
        await bus.send(pod("after", "web"))
        assert daemon.state.settings is not settings
        bus.queues[Route.DECISIONS].capacity = 100
        await asyncio.sleep(30)
        assert daemon.state.settings is settings
        assert len(daemon.state.history.decisions) == len(bus.published())
    assert [bind["pod"] for bind in bus.published(type="Bind")] == ["default/before", "default/after"]


@in_virtual_time
async def test_the_watchdog_hears_from_a_daemon_that_takes_long_to_reload(monkeypatch):
    load, hooks, pulses, settings = Follower.at, Hooks(), [], Settings()
    hooks.pulse_seconds, hooks.alive = 1, lambda: pulses.append(asyncio.get_running_loop().time())

    async def load_slowly(*arguments):
        await asyncio.sleep(100)
        return await load(*arguments)

    async with running(ScriptedBus(), hooks=hooks) as daemon:
        monkeypatch.setattr(Follower, "at", load_slowly)
        daemon.reconfigure(settings)
        await asyncio.sleep(110)
        assert daemon.state.settings is settings
    assert max(later - earlier for earlier, later in itertools.pairwise(pulses)) < 2


def test_sighup_does_not_end_a_process_that_is_still_starting(tmp_path):
    os.mkfifo(config := tmp_path / "config.yaml")
    command = [*ROADSTEAD, "run", "--bus", "stdio", "--config", config]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as daemon:
        # This opens once the daemon is reading it.
        with config.open("w") as pipe:
            pipe.write("{}")
            pipe.flush()
            daemon.send_signal(signal.SIGHUP)
        assert daemon.wait(60) == 0
