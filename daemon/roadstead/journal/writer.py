"""Buffers steps, and commits them in groups."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

import anyio

from roadstead.journal.codec import encode_checkpoint, encode_steps
from roadstead.journal.records import Checkpoint, Step
from roadstead.journal.store import Store


class Writer:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._buffer: list[Step] = []
        self._writing = asyncio.Lock()
        self._groups_taken = self._groups_written = 0
        self._failure: BaseException | None = None
        self._snapshot_bytes = 0
        self.bytes_since_snapshot = 0

    def record(self, step: Step) -> None:
        self._buffer.append(step)

    @property
    def is_snapshot_due(self) -> bool:
        """A large state is not saved again until its steps outweigh it. Snapshots compress tenfold."""
        least = self._store.segment_bytes
        return self.bytes_since_snapshot >= max(least, min(10 * self._snapshot_bytes, 4 * least))

    async def sync(self) -> None:
        """Return when every step recorded so far is durable. Callers that wait together share one write."""
        awaited = self._groups_taken + bool(self._buffer)
        if self._groups_written < awaited:
            async with self._turn():
                if self._groups_written < awaited:
                    await self._write_buffer()

    async def snapshot(self, take: Callable[[], Awaitable[Checkpoint]]) -> None:
        """Begin a new segment from the checkpoint that `take` returns. Steps may go on while it is saved.

        If cancelled, the segment stays without a checkpoint, and recovery starts from an earlier one.
        """
        async with self._turn():
            checkpoint = await take()
            await self._write_buffer()
            await self._store.roll()
            earlier_bytes = self.bytes_since_snapshot
        data = await encode_checkpoint(checkpoint)
        await self._store.save(data)
        self.bytes_since_snapshot -= earlier_bytes
        self._snapshot_bytes = len(data)

    @asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        """After a failed write, nothing that follows it may be called durable."""
        async with self._writing:
            if self._failure:
                raise self._failure
            try:
                with anyio.CancelScope(shield=True):
                    yield
            except BaseException as error:
                self._failure = error
                raise

    async def _write_buffer(self) -> None:
        if self._buffer:
            block, self._buffer = encode_steps(self._buffer), []
            self._groups_taken += 1
            await self._store.append(block)
            self._groups_written += 1
            self.bytes_since_snapshot += len(block)
