import asyncio
import uuid
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, TypeVar, cast

from roadstead.bus import Bus, BusError, Link, LinkLostError, QueueFullError, Route, Subscription
from roadstead.bus.addresses import DEFAULT_URL
from roadstead.bus.rabbitmq import RabbitBus, RabbitLink
from roadstead.bus.recent import Recent
from roadstead.bus.retrying import pauses
from roadstead.client._bodies import bodies, decisions_in
from roadstead_schemas import AnyObject, Decision, Event
from roadstead_schemas.decisions import Admit, Bind, Evict, Inadmissible, Resync
from roadstead_schemas.decisions import Synced as SyncedDecision
from roadstead_schemas.events import Relist, Synced

Sendable = Event | AnyObject | Mapping[str, Any]

_REMEMBERED_DECISIONS = 200_000

T = TypeVar("T")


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
                await client._sender.link()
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
        self._sender = _Line(bus, patience)
        self._lines = {self._sender}
        self._awaited_relist: str | None = None
        self._sending = asyncio.Lock()
        self._handled = Recent[tuple[str, int]](_REMEMBERED_DECISIONS)

    async def __aenter__(self) -> "Client":
        return self

    async def __aexit__(self, *_: object) -> None:
        while self._lines:
            await self._lines.pop().hang_up()

    async def send(self, events: Iterable[Sendable]) -> None:
        """Publish events or bare objects in order, in batches, and return when the broker has them all.

        If this fails or is cancelled, some first part of them has been published.
        """
        await self._publish_all(bodies(events, self._source))

    async def relist(self, kinds: Iterable[str], objects: Iterable[Sendable]) -> str:
        """Announce all objects of these kinds, so that any others are forgotten. Returns the relist's id.

        Until its Synced comes, `decisions` skips commands: they were made without this knowledge, and those
        that still hold are issued again. What only informs is not issued again, so it is passed on.
        """
        relist_id = uuid.uuid4().hex
        opening = Relist(id=relist_id, kinds=(kinds,) if isinstance(kinds, str) else tuple(kinds))
        # Encoded first, because a relist that broke off at a bad object would stop all scheduling.
        encoded = list(bodies([opening, *objects, Synced(id=relist_id)], self._source))
        self._awaited_relist = relist_id
        await self._publish_all(encoded)
        return relist_id

    def decisions(self) -> AsyncGenerator[list[Decision], None]:
        """Consume decisions as the executor, in order, in batches and without duplicates.

        A batch is acknowledged when the next is asked for, so one whose handling fails comes again.
        A Resync is always last in its batch.
        """
        return self._follow(self._new_line(), _consume, None, self._handled, self._current)

    async def watch(self) -> AsyncGenerator[list[Decision], None]:
        """Follow decisions from now on, without taking them from the executor.

        Those made while the connection is down are missed.
        """
        line = self._new_line()
        subscription = await line.insist(_observe)
        return self._follow(line, _observe, subscription, Recent(_REMEMBERED_DECISIONS), lambda all_: [all_])

    def _current(self, decisions: list[Decision]) -> Iterator[list[Decision]]:
        """It is lazy, because the caller may relist between two batches."""
        batch: list[Decision] = []
        for decision in decisions:
            if isinstance(decision, SyncedDecision) and decision.id == self._awaited_relist:
                self._awaited_relist = None
            if isinstance(decision, Resync):
                yield [*batch, decision]
                batch = []
            elif self._awaited_relist is None or _is_note(decision):
                batch.append(decision)
        yield batch

    def _new_line(self) -> "_Line":
        self._lines.add(line := _Line(self._bus, self._patience))
        return line

    async def _publish_all(self, encoded: Iterable[bytes]) -> None:
        async with self._sending:
            for body in encoded:
                await self._publish(body)

    async def _publish(self, body: bytes) -> None:
        # One message at a time keeps the order; one id for all tries lets the daemon drop duplicates.
        message_id = uuid.uuid4().hex
        await self._sender.insist(lambda link: link.publish(Route.EVENTS, body, message_id))

    async def _follow(
        self,
        line: "_Line",
        subscribe: Callable[[Link], Awaitable[Subscription]],
        subscription: Subscription | None,
        seen: Recent[tuple[str, int]],
        sift: Callable[[list[Decision]], Iterable[list[Decision]]],
    ) -> AsyncGenerator[list[Decision], None]:
        try:
            while True:
                subscription = subscription or await line.insist(subscribe)
                try:
                    while deliveries := await subscription.receive():
                        arrived = {(d.epoch, d.seq): d for one in deliveries for d in decisions_in(one.body)}
                        fresh = [decision for key, decision in arrived.items() if key not in seen]
                        for batch in sift(fresh):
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


def _is_note(decision: Decision) -> bool:
    match decision:
        case Bind() | Evict() | SyncedDecision() | Admit(kind="Job"):
            return False
        case Inadmissible(kind="Job"):
            return not decision.reason
    return True


def _consume(link: Link) -> Awaitable[Subscription]:
    return link.subscribe(Route.DECISIONS)


def _observe(link: Link) -> Awaitable[Subscription]:
    return cast(RabbitLink, link).observe(Route.DECISIONS)


class _Line:
    """A link that is made again when it is next needed."""

    def __init__(self, bus: Bus, patience: float) -> None:
        self._bus = bus
        self._patience = patience
        self._link: Link | None = None
        self._closing = AsyncExitStack()

    async def link(self) -> Link:
        self._link = self._link or await self._closing.enter_async_context(self._bus.connect())
        return self._link

    async def hang_up(self) -> None:
        self._link = None
        await self._closing.aclose()

    async def insist(self, request: Callable[[Link], Awaitable[T]]) -> T:
        clock = asyncio.get_running_loop().time
        deadline = clock() + self._patience
        waits = pauses()
        while True:
            try:
                return await request(await self.link())
            except (LinkLostError, QueueFullError) as error:
                if isinstance(error, LinkLostError):
                    await self.hang_up()
                if clock() >= deadline:
                    raise BusError(f"{error}; gave up after {self._patience:g} s") from None
            await asyncio.sleep(next(waits))
