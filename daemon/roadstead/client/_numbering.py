"""Numbers a producer's messages, and checks the daemon's numbers, so that no loss goes unnoticed."""

import asyncio
import uuid
from collections.abc import Iterable
from contextlib import suppress

import anyio

from roadstead.bus import Bus, BusError, Delivery, Link, Route, TooLargeError
from roadstead.bus.limits import MAX_MESSAGE_BYTES
from roadstead.client._line import Line
from roadstead.wire.positions import Position, Progress, from_header, to_header
from roadstead_schemas import Decision
from roadstead_schemas.decisions import Resync

# An empty message after this much silence shows the daemon a gap that no event follows.
_HEARTBEAT_SECONDS = 5
_FAREWELL_SECONDS = 1

FORGOTTEN = "the scheduler has forgotten decisions that it made"
NEVER_SYNCED = "the relist's Synced never came"
SYNCED_PATIENCE_SECONDS = 60


class Sender:
    """From its first message until `close`, it sends heartbeats."""

    def __init__(self, bus: Bus, source: str | None, patience: float, *, wants_reports: bool = False) -> None:
        self._wants_reports = wants_reports
        self.line = Line(bus, patience)
        self._source = source
        self._producer = uuid.uuid4().hex
        self._relist: str | None = None
        self._number = self._confirmed = self._skipped = 0
        # Lowered whenever the broker turns out to have a lower limit.
        self._max_bytes = MAX_MESSAGE_BYTES
        # One message at a time keeps the order.
        self._sending = asyncio.Lock()
        self._heartbeats: asyncio.Task[None] | None = None

    async def send(self, bodies: Iterable[bytes], relist: str | None = None) -> None:
        """`relist` is the id of the last relist that the bodies begin, if they begin any."""
        async with self._sending:
            self._relist = relist or self._relist
            for body in bodies:
                self._heartbeats = self._heartbeats or asyncio.create_task(self._keep_beating())
                await self._publish_within_limit(body)

    def show_gap(self) -> None:
        """Skips a number, so that the daemon distrusts its open Binds and awaits a relist."""
        self._number += 1
        self._skipped = self._number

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

    async def _publish_within_limit(self, body: bytes) -> None:
        """Raises BusError for one event that the broker will never take."""
        if len(body) <= self._max_bytes:
            try:
                return await self._publish(body)
            except TooLargeError as error:
                self._max_bytes = error.limit
        lines = body.splitlines(keepends=True)
        if len(lines) == 1:
            raise BusError(
                f"an event of {len(body):,} bytes is over the broker's max_message_size, {self._max_bytes:,}"
            )
        await self._publish_within_limit(b"".join(lines[: len(lines) // 2]))
        return await self._publish_within_limit(b"".join(lines[len(lines) // 2 :]))

    async def _publish(self, body: bytes, *, is_last: bool = False) -> None:
        self._number += 1
        position = Position(
            producer=self._producer,
            number=self._number,
            after=max(self._confirmed, self._skipped),
            source=self._source,
            relist=self._relist,
            is_last=is_last,
            wants_reports=self._wants_reports,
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
        self._previous = ("", -1)

    def goes_back(self, decision: Decision) -> bool:
        """For each decision that is no duplicate: whether the daemon has forgotten earlier ones."""
        (epoch, seq), self._previous = self._previous, (decision.epoch, decision.seq)
        return decision.epoch != epoch and decision.seq <= seq and not isinstance(decision, Resync)

    def find_gap(self, deliveries: Iterable[Delivery]) -> bool:
        """Takes note of these, and says whether decisions before or among them are missing."""
        has_gap = False
        for delivery in deliveries:
            if progress := from_header(delivery.position, Progress):
                known = self.latest.last if self.latest else progress.after
                # Decisions may come twice, but a heartbeat goes back only if the daemon has lost its state.
                has_gap |= progress.after > known or progress.after == progress.last < known
                self.latest = progress
        return has_gap
