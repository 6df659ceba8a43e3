"""A bus on two file descriptors: events come in as JSON Lines, and decisions go out the same way."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Self

from roadstead.bus import BusError, Delivery, Route
from roadstead.bus.limits import MAX_MESSAGE_BYTES
from roadstead.bus.threads import in_thread

_READ_BYTES = 2**16


class StdioBus:
    """It is its own link and subscription, since there is nothing to connect to."""

    address = "stdio"

    def __init__(self, source: int = 0, sink: int = 1) -> None:
        self._source = source
        self._sink = sink
        self._unfinished = bytearray()
        self._next_line = 1
        self._reading: asyncio.Future[bytes] | None = None

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Self]:
        yield self

    async def subscribe(self, route: Route) -> Self:
        return self

    async def receive(self) -> list[Delivery]:
        """If cancelled, the read under way is kept for the next call."""
        self._reading = self._reading or in_thread(self._read_lines)
        try:
            body = await asyncio.shield(self._reading)
        except OSError as error:
            raise BusError(f"standard input: {error.strerror}") from None
        self._reading = None
        # Only the first line can be longer than one read. Alone, it takes no other over the limit.
        cut = body.find(b"\n") + 1 if len(body) > 2 * _READ_BYTES else 0
        deliveries = []
        for part in filter(None, (body[:cut], body[cut:])):
            deliveries.append(Delivery(part, self._next_line, first_line=self._next_line))
            self._next_line += part.count(b"\n")
        return deliveries

    async def ack(self, tag: int, *, surely: bool = False) -> None:
        """A pipe cannot deliver anything again."""

    async def watch_for_alarm(self) -> None:
        """There are none."""

    async def outlast_alarm(self) -> None:
        """There are none."""

    async def publish(
        self, route: Route, body: bytes, message_id: str | None = None, position: str | None = None
    ) -> None:
        # Rejections are in the log already.
        if route is not Route.DECISIONS:
            return
        try:
            await in_thread(lambda: self._write(body))
        except OSError as error:
            raise BusError(f"standard output: {error.strerror}") from None

    def _read_lines(self) -> bytes:
        while chunk := os.read(self._source, _READ_BYTES):
            whole, newline, rest = chunk.rpartition(b"\n")
            if newline:
                body, self._unfinished = bytes(self._unfinished) + whole + newline, bytearray(rest)
                return body
            # Past the limit the line will be rejected, so there is no need to hold the rest of it.
            if len(self._unfinished) <= MAX_MESSAGE_BYTES:
                self._unfinished += chunk
        body, self._unfinished = bytes(self._unfinished), bytearray()
        return body

    def _write(self, body: bytes) -> None:
        unwritten = memoryview(body)
        while unwritten:
            unwritten = unwritten[os.write(self._sink, unwritten) :]
