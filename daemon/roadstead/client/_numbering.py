"""Numbers a producer's messages, and checks the daemon's numbers, so that no loss goes unnoticed."""

import asyncio
import uuid
from collections.abc import Iterable
from contextlib import suppress

import anyio

from roadstead.bus import Bus, BusError, Delivery, Link, Route
from roadstead.client._line import Line
from roadstead.wire.positions import Position, Progress, from_header, to_header

# An empty message after this much silence shows the daemon a gap that no event follows.
_HEARTBEAT_SECONDS = 5
_FAREWELL_SECONDS = 1


class Sender:
    """From its first message until `close`, it sends heartbeats."""

    def __init__(self, bus: Bus, source: str | None, patience: float) -> None:
        self.line = Line(bus, patience)
        self._source = source
        self._producer = uuid.uuid4().hex
        self._relist: str | None = None
        self._number = self._confirmed = 0
        # One message at a time keeps the order.
        self._sending = asyncio.Lock()
        self._heartbeats: asyncio.Task[None] | None = None

    async def send(self, bodies: Iterable[bytes], relist: str | None = None) -> None:
        """`relist` is the id of the last relist that the bodies begin, if they begin any."""
        async with self._sending:
            self._relist = relist or self._relist
            for body in bodies:
                self._heartbeats = self._heartbeats or asyncio.create_task(self._keep_beating())
                await self._publish(body)

    async def close(self) -> None:
        """A producer that has said that it is gone is not waited for when the daemon restarts."""
        if self._heartbeats:
            self._heartbeats.cancel()
        try:
            if self._relist:
                await self._beat(_FAREWELL_SECONDS, is_last=True)
        finally:
            await self.line.hang_up()

    async def _keep_beating(self) -> None:
        while True:
            number = self._number
            await asyncio.sleep(_HEARTBEAT_SECONDS)
            if self._number == number:
                await self._beat(_HEARTBEAT_SECONDS)

    async def _beat(self, seconds: float, *, is_last: bool = False) -> None:
        """It gives up soon, since a `send` may be waiting for its turn."""
        with anyio.move_on_after(seconds), suppress(BusError):
            async with self._sending:
                await self._publish(b"", is_last=is_last)

    async def _publish(self, body: bytes, *, is_last: bool = False) -> None:
        self._number += 1
        position = Position(
            producer=self._producer,
            number=self._number,
            after=self._confirmed,
            source=self._source,
            relist=self._relist,
            is_last=is_last,
        )

        async def publish(link: Link) -> None:
            # One id for all tries lets the daemon drop duplicates.
            await link.publish(Route.EVENTS, body, f"{self._producer}-{position.number}", to_header(position))

        await self.line.insist(publish)
        self._confirmed = position.number


class Receipts:
    """How far an executor has been given the daemon's decisions."""

    def __init__(self) -> None:
        self.latest: Progress | None = None

    def find_gap(self, deliveries: Iterable[Delivery]) -> bool:
        """Takes note of these, and says whether decisions before or among them are missing."""
        has_gap = False
        for delivery in deliveries:
            if progress := from_header(delivery.position, Progress):
                has_gap |= self.latest is not None and progress.after > self.latest.last
                self.latest = progress
        return has_gap
