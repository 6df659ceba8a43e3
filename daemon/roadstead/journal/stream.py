"""The journal in a RabbitMQ stream, which every replica reads.

A replica that becomes the active consumer of events appends a claim. All readers apply one rule: an
entry counts only if it bears the latest claim and the next number under it. The leader reads its own
entries back under that rule before it acts on them, so a deposed leader can publish nothing new.
"""

import asyncio
import secrets
import zlib
from collections.abc import Callable, Iterator
from typing import Literal

import anyio
import msgspec

from roadstead.bus import BrokerLink, LinkLostError, Route, Subscription
from roadstead.journal.errors import DamagedJournalError
from roadstead.journal.frames import check_format
from roadstead.journal.records import FORMAT, Checkpoint, Step
from roadstead.journal.store import MemoryStore, Store

_PLACE = "the journal's stream"
_PART_BYTES = 2**20
_READ_BACK_SECONDS = 30

# A mark is a replica's way to find the end of the stream.
Kind = Literal["mark", "claim", "steps", "roll", "snapshot"]


class _Versioned(msgspec.Struct):
    format: int


class Heading(_Versioned):
    """The first line of an entry. A long payload takes several entries, and all but the last have `more`."""

    kind: Kind
    claim: str
    number: int
    more: bool
    checksum: int


def entry(kind: Kind, claim: str, number: int = 0, payload: bytes = b"", *, more: bool = False) -> bytes:
    heading = Heading(FORMAT, kind, claim, number, more, zlib.crc32(payload))
    return msgspec.json.encode(heading) + b"\n" + payload


def _parse(body: bytes, offset: int) -> tuple[Heading, bytes]:
    line, _, payload = body.partition(b"\n")
    try:
        check_format(msgspec.json.decode(line, type=_Versioned).format, _PLACE)
        heading = msgspec.json.decode(line, type=Heading)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise DamagedJournalError(f"{_PLACE}: offset {offset} is no journal entry") from None
    if heading.checksum != zlib.crc32(payload):
        raise DamagedJournalError(f"{_PLACE}: damaged at offset {offset}")
    return heading, payload


class Replica:
    """What counts in the stream, from its latest snapshot on. It outlives links."""

    def __init__(self) -> None:
        self.copy = MemoryStore()
        self.claim: str | None = None
        self.number = 0
        # Whether this replica's own latest mark or claim has come back.
        self.awaited: dict[str, bool] = {}
        self.last: tuple[int, bytes] | None = None
        self.has_seen_the_start = False
        self._parts: dict[Kind, list[bytes]] = {}

    async def read(self, body: bytes, offset: int) -> None:
        heading, payload = _parse(body, offset)
        self.has_seen_the_start |= offset == 0
        self.last = offset, body
        if heading.claim in self.awaited:
            self.awaited[heading.claim] = True
        # Retention may have taken the claim. A roll can stand in for it, since a leader saves a snapshot
        # only after it has read the roll back, and nothing is believed here until that snapshot comes.
        is_anchor = heading.kind == "roll" and not (self.copy.has_checkpoint or self.has_seen_the_start)
        if heading.kind == "claim" or is_anchor:
            self._parts.clear()
        elif (heading.claim, heading.number) != (self.claim, self.number + 1):
            return
        self.claim, self.number = heading.claim, heading.number
        self._parts.setdefault(heading.kind, []).append(payload)
        if not heading.more:
            await self._accept(heading.kind, b"".join(self._parts.pop(heading.kind)))

    async def _accept(self, kind: Kind, payload: bytes) -> None:
        if kind == "steps":
            await self.copy.append(payload)
        elif kind == "roll":
            await self.copy.roll()
        elif kind == "snapshot":
            await self.copy.save(payload)


class StreamMovedError(LinkLostError):
    """The stream no longer holds the last entry that the replica read, so a new replica must read it all."""


class Stream:
    """One link's use of the stream. Once `claim` has returned, it is a Store.

    What the leader writes is copied to `local`, so that its spans can be verified and replayed.
    """

    def __init__(self, link: BrokerLink, replica: Replica, local: Store) -> None:
        self._link = link
        self._replica = replica
        self._local = local
        self.segment_bytes = local.segment_bytes
        self._entries: Subscription
        self._progress = asyncio.Condition()
        self._sending = asyncio.Lock()
        self._claim: str | None = None
        self._number = 0
        self._failure: Exception | None = None

    async def open(self) -> None:
        last = self._replica.last
        self._entries = await self._link.tail(last[0] if last else None)

    async def follow(self) -> None:
        """Read until the link fails, or until another replica claims the lead from this one."""
        replica = self._replica
        expected = replica.last
        try:
            while deliveries := await self._entries.receive():
                for delivery in deliveries:
                    if expected is None:
                        await replica.read(delivery.body, delivery.offset)
                    elif expected != (delivery.offset, delivery.body):
                        raise StreamMovedError(f"{_PLACE} has moved on; reading it from its start")
                    expected = None
                    if self._claim and replica.awaited[self._claim] and replica.claim != self._claim:
                        raise LinkLostError("another daemon has claimed the lead")
                await self._tell()
                await self._entries.ack(deliveries[-1].tag)
        except Exception as error:
            self._failure = error
            raise
        finally:
            # A write is never cancelled, so it must be told that its entry will not come back.
            self._failure = self._failure or LinkLostError("the link was closed")
            await self._tell()

    async def reach_the_end(self) -> None:
        await self._leave("mark", secrets.token_hex(8))

    async def claim(self) -> None:
        self._claim = secrets.token_hex(8)
        await self._leave("claim", self._claim)
        if not (self._replica.copy.has_checkpoint or self._replica.has_seen_the_start):
            raise DamagedJournalError(f"{_PLACE}: has lost its first entry, and holds no whole snapshot")

    @property
    def is_new(self) -> bool:
        """Then the local journal is the place to start, which hands a file journal over to a stream."""
        return not self._replica.copy.has_checkpoint

    def checkpoint(self) -> Checkpoint | None:
        return (self._local if self.is_new else self._replica.copy).checkpoint()

    def steps(self) -> Iterator[Step]:
        return (self._local if self.is_new else self._replica.copy).steps()

    async def append(self, block: bytes) -> None:
        await self._write("steps", block)
        await self._local.append(block)

    async def roll(self) -> None:
        await self._write("roll", b"")
        await self._local.roll()

    async def save(self, checkpoint: bytes) -> None:
        await self._write("snapshot", checkpoint)
        await self._local.save(checkpoint)

    async def _leave(self, kind: Kind, name: str) -> None:
        self._replica.awaited = {name: False}
        await self._link.publish(Route.JOURNAL, entry(kind, name))
        await self._read_until(lambda: self._replica.awaited[name])

    async def _write(self, kind: Kind, payload: bytes) -> None:
        assert self._claim
        for start in range(0, max(1, len(payload)), _PART_BYTES):
            part, more = payload[start : start + _PART_BYTES], start + _PART_BYTES < len(payload)
            # A number that was drawn and never sent would void every entry after it.
            with anyio.CancelScope(shield=True):
                async with self._sending:
                    self._number = number = self._number + 1
                    await self._link.publish(Route.JOURNAL, entry(kind, self._claim, number, part, more=more))
        await self._read_until(lambda: self._replica.claim == self._claim and self._replica.number >= number)

    async def _read_until(self, has_come: Callable[[], bool]) -> None:
        """The deadline is for silence, not for the whole of a long stream."""
        async with self._progress:
            while not has_come():
                if self._failure:
                    raise self._failure
                with anyio.move_on_after(_READ_BACK_SECONDS) as waiting:
                    await self._progress.wait()
                if waiting.cancelled_caught:
                    raise LinkLostError(f"{_PLACE}: an entry did not come back in {_READ_BACK_SECONDS} s")

    async def _tell(self) -> None:
        async with self._progress:
            self._progress.notify_all()
