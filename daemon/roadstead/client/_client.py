import asyncio
import math
import time
import uuid
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import asynccontextmanager
from typing import Any, cast

from roadstead.bus import Bus, Delivery, Link, LinkLostError, Route, Subscription
from roadstead.bus.addresses import DEFAULT_URL
from roadstead.bus.rabbitmq import RabbitBus, RabbitLink
from roadstead.bus.recent import Recent
from roadstead.client._bodies import bodies, decisions_in
from roadstead.client._line import Line
from roadstead.client._numbering import FORGOTTEN, NEVER_SYNCED, SYNCED_PATIENCE_SECONDS, Receipts, Sender
from roadstead.wire.times import spell_time
from roadstead_schemas import AnyObject, Decision, Event
from roadstead_schemas.decisions import Admit, Bind, Deallocate, Evict, Inadmissible, Resync
from roadstead_schemas.decisions import Synced as SyncedDecision
from roadstead_schemas.events import Relist, Synced

Sendable = Event | AnyObject | Mapping[str, Any]

_REMEMBERED_DECISIONS = 200_000


@asynccontextmanager
async def connect(
    url: str = DEFAULT_URL,
    *,
    cluster: str = "default",
    password: str | None = None,
    source: str | None = None,
    patience: float = 60,
) -> AsyncIterator["Client"]:
    """Connect to RabbitMQ and declare the cluster's queues, or raise BusError.

    `url` may list several brokers, separated by commas. `source` is put on every event that has none.
    Later, each operation outlasts a lost connection or a full queue for `patience` seconds.
    """
    bus = RabbitBus(url, cluster, password=password)
    async with Client(bus, source=source, patience=patience) as client:
        for untried in reversed(range(len(bus.urls))):
            try:
                await client._sender.line.link()
                break
            except LinkLostError:
                if not untried:
                    raise
        yield client


class Client:
    """Made by `connect`. The constructor is internal."""

    def __init__(self, bus: Bus, *, source: str | None = None, patience: float = 60) -> None:
        self._bus = bus
        self._source = source
        self._patience = patience
        self._sender = Sender(bus, source, patience)
        self._lines: set[Line] = set()
        self._awaited_relist: str | None = None
        self._relisted_at = math.inf
        self._receipts = Receipts()
        self._handled = Recent[tuple[str, int]](_REMEMBERED_DECISIONS)

    async def __aenter__(self) -> "Client":
        return self

    async def __aexit__(self, *_: object) -> None:
        while self._lines:
            await self._lines.pop().hang_up()
        await self._sender.close()

    async def send(self, events: Iterable[Sendable]) -> None:
        """Publish events or bare objects in order, in batches, and return when the broker has them all.

        If this fails or is cancelled, some first part of them has been published.
        """
        await self._sender.send(bodies(events, self._source))

    async def relist(self, kinds: Iterable[str], objects: Iterable[Sendable]) -> str:
        """Announce all objects of these kinds, so that any others are forgotten. Returns the relist's id.

        Until its Synced comes, `decisions` skips commands: they were made without this knowledge, and those
        that still hold are issued again. What only informs is not issued again, so it is passed on.
        """
        relist_id = uuid.uuid4().hex
        opening = Relist(id=relist_id, kinds=(kinds,) if isinstance(kinds, str) else tuple(kinds))
        # Encoded first, because a relist that broke off at a bad object would stop all scheduling.
        encoded = list(bodies([opening, *objects, Synced(id=relist_id)], self._source))
        self._awaited_relist, self._relisted_at = relist_id, math.inf
        await self._sender.send(encoded, relist_id)
        self._relisted_at = asyncio.get_running_loop().time()
        return relist_id

    def decisions(self) -> AsyncGenerator[list[Decision], None]:
        """Consume decisions as the executor, in order, in batches and without duplicates.

        A batch is acknowledged when the next is asked for, so one whose handling fails comes again.
        A Resync is always last in its batch. If decisions were lost, the client makes one up, with seq 0.
        """
        return self._follow(self._new_line(), _consume, None, self._handled, self._current)

    async def watch(self) -> AsyncGenerator[list[Decision], None]:
        """Follow decisions from now on, without taking them from the executor.

        Those made while the connection is down are missed.
        """
        line = self._new_line()
        subscription = await line.insist(_observe)
        return self._follow(
            line, _observe, subscription, Recent(_REMEMBERED_DECISIONS), lambda _, all_: [all_]
        )

    def _current(self, deliveries: list[Delivery], decisions: list[Decision]) -> Iterator[list[Decision]]:
        """It is lazy, because the caller may relist between two batches."""
        if self._receipts.find_gap(deliveries):
            yield [_resync("decisions were lost")]
        batch: list[Decision] = []
        for decision in decisions:
            if self._receipts.goes_back(decision):
                self._sender.show_gap()
                yield [*batch, _resync(FORGOTTEN)]
                batch = []
            if isinstance(decision, SyncedDecision) and decision.id == self._awaited_relist:
                self._awaited_relist = None
            if isinstance(decision, Resync):
                yield [*batch, decision]
                batch = []
            elif self._awaited_relist is None or _is_note(decision):
                batch.append(decision)
        yield batch
        # A Synced that was lost before the first delivery leaves no gap to find.
        now = asyncio.get_running_loop().time()
        if self._awaited_relist and now > self._relisted_at + SYNCED_PATIENCE_SECONDS:
            self._relisted_at = now
            yield [_resync(NEVER_SYNCED)]

    def _new_line(self) -> Line:
        self._lines.add(line := Line(self._bus, self._patience))
        return line

    async def _follow(
        self,
        line: Line,
        subscribe: Callable[[Link], Awaitable[Subscription]],
        subscription: Subscription | None,
        seen: Recent[tuple[str, int]],
        sift: Callable[[list[Delivery], list[Decision]], Iterable[list[Decision]]],
    ) -> AsyncGenerator[list[Decision], None]:
        try:
            while True:
                subscription = subscription or await line.insist(subscribe)
                try:
                    while deliveries := await subscription.receive():
                        arrived = {(d.epoch, d.seq): d for one in deliveries for d in decisions_in(one.body)}
                        fresh = [decision for key, decision in arrived.items() if key not in seen]
                        for batch in sift(deliveries, fresh):
                            if batch:
                                yield batch
                        for key in arrived:
                            seen.add(key)
                        await subscription.ack(deliveries[-1].tag)
                except LinkLostError:
                    subscription = None
                    await line.hang_up()
        finally:
            self._lines.discard(line)
            await line.hang_up()


def _resync(reason: str) -> Resync:
    return Resync(epoch=uuid.uuid4().hex[:12], seq=0, at=spell_time(int(time.time() * 1000)), reason=reason)


def _is_note(decision: Decision) -> bool:
    match decision:
        case Bind() | Evict() | Deallocate() | SyncedDecision() | Admit(kind="Job"):
            return False
        case Admit(resume=True) | Inadmissible(suspend=True) | Inadmissible(resume=True):
            return False
        case Inadmissible(kind="Job"):
            return not decision.reason
    return True


def _consume(link: Link) -> Awaitable[Subscription]:
    return link.subscribe(Route.DECISIONS)


def _observe(link: Link) -> Awaitable[Subscription]:
    return cast(RabbitLink, link).observe(Route.DECISIONS)
