"""Runs real daemons, on real files, through one seed's worth of events and faults."""

import asyncio
import random
import shutil
from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import anyio
import msgspec

from roadstead.bus import Route
from roadstead.bus.mailbox import Mailbox
from roadstead.engine import Engine
from roadstead.journal.files import FileStore
from roadstead.service.daemon import Daemon
from roadstead.settings import Settings
from tests.simulation.faults import CrashError, Faults, FaultyBus, FaultyDiskLoop, Life
from tests.simulation.feature import discover
from tests.simulation.world import World
from tests.support.virtual_time import run_virtually

_CHANGES = 60
_NEW_YEAR = 1_767_225_600
_HEARTBEAT_SECONDS = 5
# Longer than any backoff, and than it takes heartbeats to show a loss.
_QUIET_SECONDS = 20
_MAX_SECONDS_TO_REST = 1200


@dataclass
class Run:
    world: World
    features: dict
    faults: Counter
    # In order of arrival, without duplicates.
    decisions: list
    rejections: list
    engine: Engine
    state_dirs: list[Path]
    # The entries of the journal's stream, if it was one.
    stream: list


def simulate(seed, folder, only=None, changes=_CHANGES):
    """`only` names the features that take part, which are otherwise drawn from the seed."""
    return run_virtually(Simulation(seed, folder, only).run(partial(_churn, changes)), FaultyDiskLoop)


async def _churn(changes, world, _):
    for _ in range(3):
        world.add_node()
    for _ in range(changes):
        await asyncio.sleep(world.rng.choice([0, 0.02, 0.1, 0.4]))
        world.churn()


def _draw_features(seed, only):
    chosen = {}
    available = list(discover().items())
    random.Random(f"{seed} order").shuffle(available)
    for name, kind in available:
        rng = random.Random(f"{seed} {name}")
        clashes = any(
            name in other.excludes or its_name in kind.excludes for its_name, other in chosen.items()
        )
        if (rng.random() < kind.share and not clashes and only is None) or name in (only or ()):
            chosen[name] = kind(rng)
    for name, share in [pair for each in chosen.values() for pair in each.brings] if only is None else ():
        if (rng := random.Random(f"{seed} brings {name}")).random() < share:
            chosen.setdefault(name, dict(available)[name](rng))
    for each in chosen.values():
        each.company = frozenset(chosen)
    return dict(sorted(chosen.items()))


class Simulation:
    def __init__(self, seed, folder, only=None, *, faults=None, has_standbys=None):
        self._rng = rng = random.Random(seed)
        self._folder = folder
        self._has_standbys = rng.random() < 0.3 if has_standbys is None else has_standbys
        self._faults = faults or Faults(random.Random(f"{seed} faults"))
        self._reloads = None if faults else random.Random(f"{seed} reloads")
        self._features = _draw_features(seed, only)
        self._bus = FaultyBus(self._faults, has_standbys=self._has_standbys)
        self._world = World(rng, self._faults, list(self._features.values()))
        self._extra_settings = {}
        for key, value in (pair for one in self._features.values() for pair in one.settings().items()):
            earlier = self._extra_settings.get(key)
            self._extra_settings[key] = earlier | value if key == "quota" and earlier else value
        self._daemons, self._state_dirs, self._backups = {}, [], []

    async def run(self, script):
        world = self._world
        for feature in self._features.values():
            feature.populate(world)
        world.relist()
        with_ids = self._has_standbys or self._rng.random() < 0.8
        world.is_numbered = with_ids and self._faults.rng.random() < 0.6
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._produce, with_ids)
            tasks.start_soon(self._execute)
            for replica in range(1 + self._has_standbys):
                tasks.start_soon(self._keep_running, replica)
            await script(world, self._faults)
            self._faults.are_on = False
            for feature in self._features.values():
                feature.wind_down(world)
            outcome = self._outcome(await self._come_to_rest())
            tasks.cancel_scope.cancel()
        return outcome

    async def _produce(self, with_ids):
        world, sent_at = self._world, 0
        while True:
            is_idle = not (self._world.outbox or self._faults.are_on)
            await asyncio.sleep(1 if is_idle else self._rng.uniform(0.01, 0.1))
            beats = anyio.current_time() > sent_at + _HEARTBEAT_SECONDS
            for message in world.next_messages(self._rng.randint(1, 12), with_ids=with_ids, beats=beats):
                sent_at = anyio.current_time()
                if world.is_numbered and self._faults.strikes("lost message", 0.02):
                    world.lose(*message[:2])
                else:
                    self._bus.queues[Route.EVENTS].put(*message)
            if self._reloads and self._faults.are_on and self._reloads.random() < 0.02:
                self._faults.struck["reload"] += 1
                for daemon in self._daemons.values():
                    daemon.reconfigure(self._settings(self._reloads))
            if world.is_numbered and not self._has_standbys and self._faults.strikes("backup", 0.02):
                self._back_up()

    def _back_up(self):
        if self._state_dirs and self._state_dirs[-1].is_dir():
            copy = self._folder / self._world.new_name("backup")
            self._backups.append(shutil.copytree(self._state_dirs[-1], copy))

    def _expire(self):
        waiting = self._bus.queues[Route.EVENTS].waiting
        for _ in range(self._rng.randint(1, len(waiting))):
            message = waiting.popleft()
            self._world.lose(message.body, message.message_id)

    async def _execute(self):
        queue, mailbox = self._bus.queues[Route.DECISIONS], Mailbox()
        queue.join(mailbox)
        while deliveries := await mailbox.receive():
            is_slow = self._faults.strikes("full decisions queue", 0.05)
            queue.capacity = 1 if is_slow else 1000
            await asyncio.sleep(self._rng.uniform(0, 2 if is_slow else 0.1))
            queue.capacity = 1000
            self._world.receive(deliveries)
            queue.ack(deliveries[-1].tag)

    async def _keep_running(self, replica):
        state_dir = None
        while True:
            if state_dir is None or self._faults.strikes("lost state directory", 0.12):
                self._state_dirs.append(state_dir := self._folder / f"state-{len(self._state_dirs)}")
                self._backups = []
            elif self._backups and self._faults.strikes("old journal", 0.3):
                self._state_dirs.append(state_dir := self._folder / f"state-{len(self._state_dirs)}")
                shutil.copytree(self._rng.choice(self._backups), state_dir)
                self._backups = []
            is_exposed = self._world.is_numbered and self._bus.queues[Route.EVENTS].waiting
            if is_exposed and self._faults.strikes("expired messages", 0.2):
                self._expire()
            Life.current.set(life := Life(self._faults, state_dir))
            store = FileStore(state_dir)
            store.segment_bytes = self._rng.choice([2_000, 20_000, 10**6])
            clock = asyncio.get_running_loop().time
            self._daemons[replica] = daemon = Daemon(
                self._settings(self._rng),
                self._bus,
                store=store,
                replicated=self._has_standbys,
                wall_clock=lambda clock=clock: _NEW_YEAR + clock(),
            )
            try:
                with life.scope:
                    await daemon.run()
            except* CrashError:
                pass
            finally:
                store.close()
            await asyncio.sleep(self._rng.uniform(0, 0.5))

    def _settings(self, rng):
        """They differ from one start or reload to the next."""
        drawn = {
            "requireSync": not self._world.is_numbered,
            "profiles": [{"policy": rng.choice(["kubernetes", "binpack"])}],
            "queue": {"flushAfterSeconds": 0, "batchSize": rng.choice([1, 4, 256])},
        }
        return msgspec.convert(drawn | self._extra_settings, Settings)

    async def _come_to_rest(self):
        world = self._world
        for _ in range(_MAX_SECONDS_TO_REST // _QUIET_SECONDS):
            decided = len(world.decisions)
            await asyncio.sleep(_QUIET_SECONDS)
            is_busy = world.is_busy or len(world.decisions) > decided
            leaders = [daemon for daemon in self._daemons.values() if daemon.role == "leader"]
            is_busy = is_busy or any(each.state.engine.next_deadline(periodic=False) for each in leaders)
            is_busy = is_busy or any(each.state.engine.queue.in_flight.flights for each in leaders)
            if not is_busy and len(leaders) == 1 and not leaders[0].unready_reason():
                return leaders[0]
        raise AssertionError(f"it never came to rest; the last decisions are {world.decisions[-3:]}")

    def _outcome(self, leader):
        rejected = self._bus.queues[Route.REJECTED].waiting
        return Run(
            world=self._world,
            features=self._features,
            faults=+self._faults.struck,
            decisions=list(self._world.distinct_decisions.values()),
            rejections=[msgspec.json.decode(message.body) for message in rejected],
            engine=leader.state.engine,
            state_dirs=self._state_dirs,
            stream=list(self._bus.stream.entries),
        )
