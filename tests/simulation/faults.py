"""A bus and a disk that break at any stage, and processes that die there."""

import asyncio
from collections import Counter
from contextvars import ContextVar

import anyio

from roadstead.bus import Route
from roadstead.bus.memory import MemoryBus, MemoryStream
from tests.support.virtual_time import VirtualLoop


class Faults:
    def __init__(self, rng):
        self.rng = rng
        self.are_on = True
        self.struck = Counter()
        self._intensity = rng.choice([0.5, 1, 2])

    def strikes(self, name, chance):
        struck = self.are_on and self.rng.random() < chance * self._intensity
        self.struck[name] += struck
        return struck


class CrashError(Exception):
    pass


class Life:
    """One run of a daemon's process. Once it has died, nothing that it does reaches the bus or the disk."""

    current = ContextVar("life")

    def __init__(self, faults, state_dir):
        self.faults, self.state_dir = faults, state_dir
        self.scope = anyio.CancelScope()
        self.link = None
        self._is_dead = False

    def risk(self, stage):
        if self._is_dead or self.faults.strikes(f"crash at {stage}", 0.004):
            self.die()

    def die(self):
        self._is_dead = True
        self.scope.cancel()
        if self.link:
            self.link.cut()
        raise CrashError


class FaultyBus(MemoryBus):
    def __init__(self, faults, *, has_standbys):
        super().__init__()
        self._faults = faults
        self._has_standbys = has_standbys
        self._deposed = set()

    async def transit(self, link, stage):
        life = Life.current.get()
        life.link = link
        await asyncio.sleep(self._faults.rng.expovariate(200))
        if stage == "ack events" and link in self._deposed:
            link.cut()
        life.risk(stage)
        if self._faults.strikes("disconnect", 0.006):
            link.cut()
        elif self._faults.strikes("slow broker", 0.01):
            await asyncio.sleep(self._faults.rng.uniform(0.1, 1))
        elif self._has_standbys and stage.startswith("publish") and self._faults.strikes("zombie", 0.01):
            await self._depose(link)

    async def _depose(self, link):
        """It loses its place as a consumer while it is paused, and wakes still able to publish.

        Half of the time it hears nothing more from the stream either, so only its read-back can stop it.
        """
        lost = [self.queues[Route.EVENTS], *[self.stream] * (self._faults.rng.random() < 0.5)]
        for consumer in [each for each in link.consumers if any(each.queue is queue for queue in lost)]:
            consumer.queue.leave(consumer)
            consumer.queue = MemoryStream()
            consumer.queue.join(consumer)
            self._deposed.add(link)
            asyncio.get_running_loop().call_later(3, link.cut)
        await asyncio.sleep(self._faults.rng.uniform(0, 2))


class FaultyDiskLoop(VirtualLoop):
    async def in_place_of_a_thread(self, work):
        life = Life.current.get()
        await asyncio.sleep(life.faults.rng.expovariate(300))
        life.risk("before a write")
        if not life.faults.strikes("crash within a write", 0.004):
            work()
            life.risk("after a write")
            return
        sizes = {path: path.stat().st_size for path in life.state_dir.glob("journal/*.steps")}
        work()
        if set(life.state_dir.glob("journal/*.steps")) == set(sizes):
            for path, size in sizes.items():
                if (grown := path.stat().st_size) > size:
                    path.write_bytes(path.read_bytes()[: life.faults.rng.randrange(size, grown)])
        life.die()
