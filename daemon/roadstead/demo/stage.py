"""What the demo's scenes act on: a running daemon, and an executor with a simulated cluster behind it."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any

import anyio

from roadstead.bus.memory import MemoryBus, MemoryLink
from roadstead.client import Client
from roadstead.replay.cluster import SimulatedCluster
from roadstead.service.daemon import Daemon
from roadstead.settings import Settings
from roadstead.wire import Skipped, Unreadable, decode_value
from roadstead_schemas import Decision
from roadstead_schemas.events import Deleted, Modified

_PATIENCE_SECONDS = 120
_POLL_SECONDS = 0.005


class _SlowBus(MemoryBus):
    def __init__(self) -> None:
        super().__init__()
        self.confirming = asyncio.Event()
        self.confirming.set()

    async def transit(self, link: MemoryLink, stage: str) -> None:
        await super().transit(link, stage)
        if stage == "confirm decisions":
            await self.confirming.wait()


class Stage:
    def __init__(self, settings: Settings, say: Callable[[str], None], show: Callable[[Decision], None]):
        self._bus = _SlowBus()
        self._client = Client(self._bus)
        self._cluster = SimulatedCluster()
        self._show = show
        self.daemon = Daemon(settings, self._bus)
        self.say = say
        self.decisions: list[Decision] = []
        self.is_showing_decisions = True
        # Once the story is over, decisions are no longer kept.
        self.is_telling = True

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self._client, anyio.create_task_group() as tasks:
            tasks.start_soon(self.daemon.run)
            tasks.start_soon(self._execute)
            yield
            tasks.cancel_scope.cancel()

    async def send(self, documents: Iterable[dict[str, Any]]) -> None:
        events = []
        for event in decode_value(list(documents)):
            assert not isinstance(event, Unreadable | Skipped), event
            self._cluster.observe(event, _now_ms())
            events.append(event)
        await self._client.send(events)

    async def clear_away_finished_pods(self) -> None:
        events = self._cluster.due(_now_ms())
        await self._client.send(Deleted(object=e.object) if isinstance(e, Modified) else e for e in events)

    async def until(self, has_happened: Callable[[], bool]) -> None:
        with anyio.fail_after(_PATIENCE_SECONDS):
            while not has_happened():  # noqa: ASYNC110 - any condition can be polled
                await anyio.sleep(_POLL_SECONDS)

    async def until_decided(self, kind: type, pod: str) -> None:
        key = f"default/{pod}"
        await self.until(
            lambda: any(type(d) is kind and getattr(d, "pod", "") == key for d in self.decisions)
        )

    @contextmanager
    def confirmations_held_back(self) -> Iterator[None]:
        self._bus.confirming.clear()
        try:
            yield
        finally:
            self._bus.confirming.set()

    async def _execute(self) -> None:
        async for decisions in self._client.decisions():
            for decision in decisions if self.is_showing_decisions else ():
                self._show(decision)
            now_ms = _now_ms()
            await self._client.send(e for one in decisions for e in self._cluster.carry_out(one, now_ms))
            if self.is_telling:
                self.decisions += decisions


def _now_ms() -> int:
    return int(time.time() * 1000)
