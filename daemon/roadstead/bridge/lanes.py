"""Work that runs side by side, but in order for each key."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress

from roadstead.bridge.caller import Slots

Work = Callable[[], Awaitable[None]]

# How often lanes that wait are offered the slots that workers have left without finishing.
_REVIEW_SECONDS = 0.05
# If no lane has started for this long, other requests are taking every slot.
_PATIENCE_SECONDS = 0.5


class Lanes:
    """A lane exists only while it has work.

    In a burst, lanes wait here and about one worker for each slot takes them in turn, which costs far less
    than a task for each. Work may also wait long without a slot, so the number of workers has no limit.
    """

    def __init__(self, slots: Slots) -> None:
        self._slots = slots
        self._lanes: dict[str, list[Work]] = {}
        self._unstarted: deque[str] = deque()
        self._grown, self._shrunk = asyncio.Event(), asyncio.Event()
        self._started_at = time.monotonic()
        self._awaited_backlog = 0
        self.backlog = 0

    def add(self, key: str, work: Work) -> None:
        self.backlog += 1
        if key in self._lanes:
            self._lanes[key].append(work)
        else:
            self._lanes[key] = [work]
            self._unstarted.append(key)
            self._grown.set()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as workers:
            while True:
                with suppress(TimeoutError):
                    async with asyncio.timeout(_REVIEW_SECONDS if self._unstarted else None):
                        await self._grown.wait()
                self._grown.clear()
                count = self._slots.spare
                if count <= 0 and time.monotonic() > self._started_at + _PATIENCE_SECONDS:
                    # As many as queue for a slot already, and one more, so that they get half.
                    count = 1 - count
                for _ in range(min(count, len(self._unstarted))):
                    workers.create_task(self._work(self._unstarted.popleft()))

    async def until_backlog_is_at_most(self, count: int) -> None:
        while self.backlog > count:
            self._awaited_backlog = max(self._awaited_backlog, count)
            self._shrunk.clear()
            await self._shrunk.wait()

    async def _work(self, key: str) -> None:
        while True:
            lane, self._started_at = self._lanes[key], time.monotonic()
            while lane:
                await lane.pop(0)()
                self.backlog -= 1
                if self.backlog <= self._awaited_backlog:
                    self._awaited_backlog = 0
                    self._shrunk.set()
            del self._lanes[key]
            if not self._unstarted or self._slots.spare <= 0:
                return
            key = self._unstarted.popleft()
