"""A broker in memory that keeps RabbitMQ's rules: one active consumer, prefetch and redelivery."""

import asyncio
import itertools
from collections import defaultdict, deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from roadstead.bus import PREFETCH, Delivery, LinkLostError, QueueFullError, Route
from roadstead.bus.mailbox import Mailbox


class MemoryQueue:
    def __init__(self) -> None:
        self.capacity = 100_000
        self.waiting: deque[Delivery] = deque()
        self.unacked: deque[Delivery] = deque()
        self._consumers: list[Mailbox] = []
        self._last_tag = 0

    def __len__(self) -> int:
        return len(self.waiting) + len(self.unacked)

    def put(self, body: bytes, message_id: str | None = None, position: str | None = None) -> None:
        if len(self) >= self.capacity:
            raise QueueFullError("the queue is full")
        self._last_tag += 1
        self.waiting.append(Delivery(body, self._last_tag, message_id, position=position))
        self._dispatch()

    def ack(self, tag: int) -> None:
        while self.unacked and self.unacked[0].tag <= tag:
            self.unacked.popleft()
        self._dispatch()

    def join(self, consumer: Mailbox) -> None:
        self._consumers.append(consumer)
        self._dispatch()

    def leave(self, consumer: Mailbox) -> None:
        if self._consumers[0] is consumer:
            self.waiting.extendleft(held._replace(redelivered=True) for held in reversed(self.unacked))
            self.unacked.clear()
        self._consumers.remove(consumer)
        self._dispatch()

    def _dispatch(self) -> None:
        while self._consumers and self.waiting and len(self.unacked) < PREFETCH:
            self.unacked.append(self.waiting.popleft())
            self._consumers[0].put(self.unacked[-1])


class MemoryStream:
    def __init__(self) -> None:
        self.entries: deque[Delivery] = deque()
        self._readers: list[Mailbox] = []
        self._offsets = itertools.count()

    def put(self, body: bytes) -> None:
        offset = next(self._offsets)
        self.entries.append(Delivery(body, offset, offset=offset))
        for reader in self._readers:
            reader.put(self.entries[-1])

    def ack(self, tag: int) -> None:
        """Reading takes nothing away."""

    def join(self, reader: Mailbox, offset: int = 0) -> None:
        self._readers.append(reader)
        for entry in self.entries:
            if entry.offset >= offset:
                reader.put(entry)

    def leave(self, reader: Mailbox) -> None:
        self._readers.remove(reader)


class MemoryBus:
    def __init__(self) -> None:
        self.stream = MemoryStream()
        self.queues: dict[Route, MemoryQueue] = defaultdict(MemoryQueue)

    @asynccontextmanager
    async def connect(self) -> AsyncIterator["MemoryLink"]:
        link = MemoryLink(self)
        try:
            await self.transit(link, "connect")
            yield link
        finally:
            link.cut()

    async def transit(self, link: "MemoryLink", stage: str) -> None:
        """Every request and every reply passes through here, so a subclass can delay or break it."""
        await asyncio.sleep(0)


class MemoryLink:
    address = "memory"

    def __init__(self, bus: MemoryBus) -> None:
        self._bus = bus
        self.consumers: list[_Consumer] = []
        self._is_cut = False

    def cut(self) -> None:
        self._is_cut = True
        while self.consumers:
            consumer = self.consumers.pop()
            consumer.queue.leave(consumer)
            consumer.fail(LinkLostError("the link was cut"))

    async def subscribe(self, route: Route) -> "_Consumer":
        await self.cross(f"subscribe {route}")
        consumer = _Consumer(self, route, self._bus.queues[route])
        self.consumers.append(consumer)
        consumer.queue.join(consumer)
        return consumer

    async def tail(self, offset: int | None) -> "_Consumer":
        await self.cross(f"subscribe {Route.JOURNAL}")
        consumer = _Consumer(self, Route.JOURNAL, self._bus.stream)
        self.consumers.append(consumer)
        self._bus.stream.join(consumer, offset or 0)
        return consumer

    async def watch_for_alarm(self) -> None:
        """There are none."""

    async def outlast_alarm(self) -> None:
        """There are none."""

    async def publish(
        self, route: Route, body: bytes, message_id: str | None = None, position: str | None = None
    ) -> None:
        await self.cross(f"publish {route}")
        if route is Route.JOURNAL:
            self._bus.stream.put(body)
        else:
            self._bus.queues[route].put(body, message_id, position)
        await self.cross(f"confirm {route}")

    async def cross(self, stage: str) -> None:
        await self._bus.transit(self, stage)
        if self._is_cut:
            raise LinkLostError("the link was cut")


class _Consumer(Mailbox):
    def __init__(self, link: MemoryLink, route: Route, queue: MemoryQueue | MemoryStream) -> None:
        super().__init__()
        self.queue = queue
        self._link = link
        self._route = route

    async def ack(self, tag: int, *, surely: bool = False) -> None:
        await self._link.cross(f"ack {self._route}")
        self.queue.ack(tag)
        await self._link.cross(f"acked {self._route}")
