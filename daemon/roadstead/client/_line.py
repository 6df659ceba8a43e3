import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from typing import TypeVar

from roadstead.bus import Bus, BusError, Link, LinkLostError, QueueFullError, TooLargeError
from roadstead.bus.retrying import pauses

T = TypeVar("T")


class Line:
    """A link that is made again when it is next needed."""

    def __init__(self, bus: Bus, patience: float) -> None:
        self._bus = bus
        self._patience = patience
        self._link: Link | None = None
        self._closing = AsyncExitStack()

    async def link(self) -> Link:
        self._link = self._link or await self._closing.enter_async_context(self._bus.connect())
        return self._link

    async def hang_up(self) -> None:
        self._link = None
        await self._closing.aclose()

    async def insist(self, request: Callable[[Link], Awaitable[T]]) -> T:
        clock = asyncio.get_running_loop().time
        deadline = clock() + self._patience
        waits = pauses()
        while True:
            try:
                return await request(await self.link())
            except (LinkLostError, QueueFullError) as error:
                if isinstance(error, LinkLostError):
                    await self.hang_up()
                if isinstance(error, TooLargeError):
                    raise
                if clock() >= deadline:
                    raise BusError(f"{error}; gave up after {self._patience:g} s") from None
            await asyncio.sleep(next(waits))
