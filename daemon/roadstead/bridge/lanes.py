"""Work that runs side by side, but in order for each key."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable

from anyio.abc import TaskGroup

Work = Callable[[], Awaitable[None]]


class Lanes:
    """A lane and its task exist only while it has work."""

    def __init__(self, tasks: TaskGroup) -> None:
        self._tasks = tasks
        self._lanes: dict[str, deque[Work]] = {}
        self._shrunk = asyncio.Event()
        self.backlog = 0

    def add(self, key: str, work: Work) -> None:
        self.backlog += 1
        if key in self._lanes:
            self._lanes[key].append(work)
        else:
            self._lanes[key] = deque([work])
            self._tasks.start_soon(self._work_through, key)

    async def until_backlog_is_at_most(self, count: int) -> None:
        while self.backlog > count:
            self._shrunk.clear()
            await self._shrunk.wait()

    async def _work_through(self, key: str) -> None:
        lane = self._lanes[key]
        while lane:
            await lane.popleft()()
            self.backlog -= 1
            self._shrunk.set()
        del self._lanes[key]
