"""The simulation's world and checks, on real brokers and real daemon processes."""

import asyncio
import random
import time
from contextlib import asynccontextmanager, closing

import anyio

from roadstead.bus import LinkLostError, QueueFullError, Route
from roadstead.bus.rabbitmq import RabbitBus
from roadstead.journal.files import FileStore
from roadstead.journal.stream import entry
from roadstead.service.recovery import recover
from roadstead.settings import Settings
from tests.simulation.faults import Faults
from tests.simulation.harness import Run
from tests.simulation.invariants import check_all
from tests.simulation.world import World
from tests.support.daemons import roadstead

_TICK_SECONDS = 0.05
_CHANGES_PER_TICK = 10


class _OrdinaryFaults(Faults):
    def strikes(self, name, chance):
        return name in ("refusal", "stale event", "duplicate") and super().strikes(name, chance / 4)


class Load:
    """About 200 changes a second, and the executor's reports on top."""

    def __init__(self, urls, cluster, daemons):
        self._urls, self._cluster, self._daemons = urls, cluster, daemons
        self._faults = _OrdinaryFaults(random.Random(1))
        self._unconfirmed = []
        self.world = World(random.Random(1), self._faults, [])

    @asynccontextmanager
    async def running(self):
        self.world.relist()
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._reconnecting, self._produce)
            tasks.start_soon(self._reconnecting, self._execute)
            tasks.start_soon(self._churn)
            yield
            self._faults.are_on = False
            await self._come_to_rest()
            tasks.cancel_scope.cancel()

    async def seconds_to_a_new_epoch(self):
        started, known = time.monotonic(), self.epochs()
        await self.until(lambda: self.epochs() - known)
        return round(time.monotonic() - started, 2)

    async def progress(self):
        count = len(self.world.distinct_decisions)
        await self.until(lambda: len(self.world.distinct_decisions) > count + 50)

    def leader(self):
        return next((daemon for daemon in self._daemons if daemon.metric("roadstead_leader")), None)

    def epochs(self):
        return {epoch for epoch, _ in self.world.distinct_decisions}

    async def until(self, condition):
        with anyio.fail_after(240):
            while not condition():  # noqa: ASYNC110
                await asyncio.sleep(0.02)

    async def check(self):
        """Verifies the journals while the daemons run, then stops them, the leader last."""
        daemons = sorted(self._daemons, key=lambda daemon: daemon.metric("roadstead_leader"))
        for daemon in daemons:
            result = await asyncio.to_thread(roadstead, "verify", daemon.state_dir)
            assert result.returncode == 0, result
            assert daemon.stop() == 0, daemon.log()
        with closing(FileStore(daemons[-1].state_dir, self._cluster)) as store:
            follower = await recover(Settings(), store, lambda: None)
        run = Run(
            world=self.world,
            features={},
            faults=self._faults.struck,
            decisions=list(self.world.distinct_decisions.values()),
            rejections=[],
            engine=follower.state.engine,
            state_dirs=[daemon.state_dir for daemon in daemons],
            stream=await self._read_stream() if len(daemons) > 1 else [],
        )
        check_all(run)
        return {"messages": len(self.world.message_ids), "decisions": len(run.decisions)}

    async def _churn(self):
        while self._faults.are_on:
            for _ in range(_CHANGES_PER_TICK):
                self.world.churn()
            await asyncio.sleep(_TICK_SECONDS)

    async def _reconnecting(self, use):
        bus = RabbitBus(self._urls, self._cluster)
        while True:
            try:
                async with bus.connect() as link:
                    await use(link)
            except (LinkLostError, QueueFullError):
                await asyncio.sleep(0.1)

    async def _produce(self, link):
        while True:
            self._unconfirmed = self._unconfirmed or self.world.next_messages(50)
            if self._unconfirmed:
                await link.publish(Route.EVENTS, *self._unconfirmed[0])
                del self._unconfirmed[0]
            else:
                await asyncio.sleep(0.01)

    async def _execute(self, link):
        decisions = await link.subscribe(Route.DECISIONS)
        while deliveries := await decisions.receive():
            self.world.receive(deliveries)
            await decisions.ack(deliveries[-1].tag)

    async def _come_to_rest(self):
        """At rest, a relist of nothing is answered by its Synced alone."""
        world = self.world
        while True:
            await self.until(lambda: not (world.is_busy or self._unconfirmed))
            count = len(world.distinct_decisions)
            world.awaited_relist = name = world.new_name("rest")
            world.outbox += [{"type": "RELIST", "id": name, "kinds": []}, {"type": "SYNCED", "id": name}]
            await self.until(lambda: not world.awaited_relist)
            # Asked first, so that the decision of a pod whose delay has just ended has time to arrive.
            backing_off = self._backing_off()
            await asyncio.sleep(1)
            if len(world.distinct_decisions) == count + 1 and not backing_off:
                return

    def _backing_off(self):
        return self.leader().metric('scheduler_pending_pods{queue="backoff"}')

    async def _read_stream(self):
        async with RabbitBus(self._urls, self._cluster).connect() as link:
            stream, entries = await link.tail(None), []
            await link.publish(Route.JOURNAL, end := entry("mark", "end"))
            while not entries or entries[-1].body != end:
                entries += await stream.receive()
                await stream.ack(entries[-1].tag)
        return entries
