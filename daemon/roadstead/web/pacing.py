"""Keeps questions from taking more than their share of the one thread that also schedules."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

import anyio
from anyio.lowlevel import checkpoint

ResultT = TypeVar("ResultT")

_SHARE = 0.2
_BURST_SECONDS = 0.5
_SEARCH_SECONDS = 0.25
_MAX_WAITING = 32


class BusyError(Exception):
    pass


class Pacer:
    """A bucket of CPU time that fills at a fixed share of the clock."""

    def __init__(
        self,
        cpu_time: Callable[[], float] = time.thread_time,
        readable: Callable[[], Awaitable[None]] = checkpoint,
    ) -> None:
        self._readable = readable
        self._cpu_time = cpu_time
        self._turn = asyncio.Lock()
        self._waiting = 0
        self._credit, self._filled_at = _BURST_SECONDS, -math.inf

    async def run(self, question: Callable[[Callable[[], bool]], ResultT]) -> ResultT:
        """The question is given a test of whether it has time left. It never awaits, so no step splits it."""
        if self._waiting >= _MAX_WAITING:
            raise BusyError
        self._waiting += 1
        try:
            async with self._turn:
                await anyio.sleep(max(-self._fill(), 0) / _SHARE)
                await self._readable()
                self._fill()
                started = self._cpu_time()
                try:
                    return question(lambda: self._cpu_time() - started < _SEARCH_SECONDS)
                finally:
                    self._credit -= self._cpu_time() - started
        finally:
            self._waiting -= 1

    def _fill(self) -> float:
        now = anyio.current_time()
        self._credit = min(self._credit + (now - self._filled_at) * _SHARE, _BURST_SECONDS)
        self._filled_at = now
        return self._credit
