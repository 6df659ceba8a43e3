"""An asyncio condition that may be waited for inside an anyio cancel scope."""

import asyncio
from typing import Literal

import anyio


class Condition(asyncio.Condition):
    """A cancelled `wait` tries for the lock until it has it, and anyio cancels each try anew.

    Unshielded, that keeps the event loop busy for as long as a cycle holds the lock, and slows its thread.
    """

    def __init__(self, lock: asyncio.Lock) -> None:
        super().__init__(lock)

        async def acquire() -> Literal[True]:
            if not lock.locked():
                return await lock.acquire()
            with anyio.CancelScope(shield=True):
                await lock.acquire()
            return True

        self.acquire = acquire  # type: ignore[method-assign]
