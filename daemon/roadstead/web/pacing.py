"""Keeps questions from taking more than their share of the one thread that also schedules."""

import asyncio
import gc
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import TypeVar

import anyio
from anyio.lowlevel import checkpoint

from roadstead.queueing.pausable import Pausable

ResultT = TypeVar("ResultT")

_SHARE = 0.2
_BURST_SECONDS = 0.5
_SEARCH_SECONDS = 0.25
_PART_SECONDS = 0.005
_MAX_WAITING = 32
_SHORT_LIVED_OBJECTS = 300_000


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
        self._waiting = self._in_parts = 0
        self._credit, self._filled_at = _BURST_SECONDS, -math.inf

    async def run(self, question: Callable[[Callable[[], bool]], ResultT]) -> ResultT:
        """The question is given a test of whether it has time left. It never awaits, so no step splits it."""
        with self._admitted():
            async with self._turn_between_steps() as started:
                return question(lambda: self._cpu_time() - started < _SEARCH_SECONDS)

    async def run_in_parts(self, question: Callable[[Callable[[], bool]], Pausable[ResultT]]) -> ResultT:
        """Steps and other questions have turns between its parts. Its time runs from its first test of it."""
        spent, started = 0.0, 0.0
        deadline: float | None = None

        def has_time() -> bool:
            nonlocal deadline
            now = spent + self._cpu_time() - started
            deadline = now + _SEARCH_SECONDS if deadline is None else deadline
            return now < deadline

        parts = question(has_time)
        with self._admitted(), self._collecting_later():
            while True:
                async with self._turn_between_steps() as started:
                    try:
                        next(parts)
                        while self._cpu_time() - started < _PART_SECONDS:
                            next(parts)
                    except StopIteration as end:
                        result: ResultT = end.value
                        return result
                    spent += self._cpu_time() - started

    @contextmanager
    def _admitted(self) -> Iterator[None]:
        if self._waiting >= _MAX_WAITING:
            raise BusyError
        self._waiting += 1
        try:
            yield
        finally:
            self._waiting -= 1

    @contextmanager
    def _collecting_later(self) -> Iterator[None]:
        """A long list makes many objects that it soon frees, and a collection of those cannot be split."""
        self._in_parts += 1
        if self._in_parts == 1:
            _raise_gc_threshold(_SHORT_LIVED_OBJECTS)
        try:
            yield
        finally:
            self._in_parts -= 1
            if not self._in_parts:
                _raise_gc_threshold(-_SHORT_LIVED_OBJECTS)

    @asynccontextmanager
    async def _turn_between_steps(self) -> AsyncIterator[float]:
        """Gives the CPU time at which the turn began."""
        async with self._turn:
            await anyio.sleep(max(-self._fill(), 0) / _SHARE)
            await self._readable()
            self._fill()
            started = self._cpu_time()
            try:
                yield started
            finally:
                self._credit -= self._cpu_time() - started

    def _fill(self) -> float:
        now = anyio.current_time()
        self._credit = min(self._credit + (now - self._filled_at) * _SHARE, _BURST_SECONDS)
        self._filled_at = now
        return self._credit


def _raise_gc_threshold(objects: int) -> None:
    youngest, *older = gc.get_threshold()
    gc.set_threshold(youngest + objects, *older)
