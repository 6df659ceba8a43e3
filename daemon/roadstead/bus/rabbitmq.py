"""The RabbitMQ bus.

It uses plain connections, because a self-repairing one would let a deposed daemon go on publishing
and would hide a deleted queue. Messages go through the aiormq channel that lies under aio-pika's,
which costs a third less for each.
"""

import asyncio
import itertools
import re
import ssl
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

import aio_pika
import anyio
from aiormq import exceptions, spec
from aiormq.abc import AbstractChannel, DeliveredMessage
from pamqp.common import FieldTable
from yarl import URL

from roadstead.bus import (
    PREFETCH,
    AlarmError,
    BusError,
    Delivery,
    LinkLostError,
    QueueFullError,
    RefusedError,
    Route,
    Subscription,
    TooLargeError,
)
from roadstead.bus.addresses import parse_urls, shown
from roadstead.bus.mailbox import Mailbox
from roadstead.bus.topology import EXCHANGE, OBSERVER_ARGUMENTS, QUEUE_ARGUMENTS, STREAM_ARGUMENTS, Topology

_CONNECT_SECONDS = 15
_REPLY_SECONDS = 30
_PROBE_SECONDS = 2
_POLL_SECONDS = 0.2
_CLOSE_SECONDS = 2
# Longer than the broker takes to notice that this daemon's previous host has died.
_LOCK_SECONDS = 20
_PERSISTENT = 2
_OFFSET = "x-stream-offset"
_POSITION = "roadstead-position"

_FAILURES = (exceptions.AMQPError, exceptions.ChannelInvalidStateError, OSError, EOFError, RuntimeError)


class RabbitBus:
    """Each connection goes to the next broker in turn. Only one bus `alone` can be connected to a cluster."""

    def __init__(self, urls: str, cluster: str, *, password: str | None = None, alone: bool = False) -> None:
        self.topology = Topology(cluster)
        self.urls = parse_urls(urls, password)
        self._turns = itertools.cycle(self.urls)
        self._alone = alone
        self._locked_out_since: float | None = None
        self._has_held_lock = False

    @asynccontextmanager
    async def connect(self) -> AsyncIterator["RabbitLink"]:
        url = next(self._turns)
        async with self._link_to(url) as link:
            if self._alone:
                await self._lock(link, url)
            yield link

    @asynccontextmanager
    async def _link_to(self, url: URL) -> AsyncIterator["RabbitLink"]:
        link = RabbitLink(aio_pika.Connection(url), shown(url), self.topology)
        try:
            await link.open()
            yield link
        finally:
            await link.close()

    async def _lock(self, link: "RabbitLink", url: URL) -> None:
        if await link.lock():
            self._locked_out_since, self._has_held_lock = None, True
            return
        since, self._locked_out_since = self._locked_out_since, None
        # During an alarm the broker is slow to see that the lock's holder has gone.
        async with self._link_to(url) as other:
            with anyio.move_on_after(_PROBE_SECONDS / 2):
                await other.watch_for_alarm()
        self._locked_out_since = since or anyio.current_time()
        is_lasting = anyio.current_time() - self._locked_out_since > _LOCK_SECONDS
        if self._has_held_lock and not is_lasting:
            raise LinkLostError("the broker has yet to clear away this daemon's previous connection")
        raise (RefusedError if is_lasting else LinkLostError)(
            f"another daemon serves cluster {self.topology.cluster}; standbys need --journal stream"
        )


class RabbitLink:
    def __init__(self, connection: aio_pika.Connection, address: str, topology: Topology) -> None:
        self._connection = connection
        self.address = address
        self._topology = topology
        self._publisher: AbstractChannel
        self._channels: list[aio_pika.abc.AbstractChannel] = []
        self._mailboxes: list[Mailbox] = []
        self._loss: LinkLostError | None = None

    async def open(self) -> None:
        async with self._guard(_CONNECT_SECONDS):
            await self._connection.connect()
            self._connection.close_callbacks.add(lambda _, cause: self._lose(cause))
            self._publisher = await self._new_channel()
            await self._publisher.exchange_declare(EXCHANGE, exchange_type="topic", durable=True)
            for route, arguments in QUEUE_ARGUMENTS.items():
                queue = self._topology.queue(route)
                await self._publisher.queue_declare(queue, durable=True, arguments=arguments)
                await self._publisher.queue_bind(queue, EXCHANGE, self._topology.routing_key(route))

    async def close(self) -> None:
        self._lose("closed")
        with anyio.move_on_after(_CLOSE_SECONDS, shield=True), suppress(*_FAILURES):
            await self._connection.close()

    async def subscribe(self, route: Route) -> Subscription:
        async with self._guard():
            return await self._consume(self._topology.queue(route))

    async def lock(self) -> bool:
        """Hold the cluster's exclusive queue for as long as this link lasts, unless another link does."""
        async with self._guard():
            try:
                await self._publisher.queue_declare(self._topology.queue("lock"), exclusive=True)
            except exceptions.ChannelLockedResource:
                return False
        return True

    async def tail(self, offset: int | None) -> Subscription:
        stream = self._topology.queue(Route.JOURNAL)
        async with self._guard():
            await self._publisher.queue_declare(stream, durable=True, arguments=STREAM_ARGUMENTS)
            await self._publisher.queue_bind(stream, EXCHANGE, self._topology.routing_key(Route.JOURNAL))
            return await self._consume(stream, {_OFFSET: "first" if offset is None else offset})

    async def observe(self, route: Route) -> Subscription:
        """Copies of what is published from now on, through a queue that lasts as long as this link."""
        queue = f"{self._topology.queue(route)}.observer.{uuid.uuid4().hex}"
        async with self._guard():
            await self._publisher.queue_declare(queue, exclusive=True, arguments=OBSERVER_ARGUMENTS)
            await self._publisher.queue_bind(queue, EXCHANGE, self._topology.routing_key(route))
            return await self._consume(queue)

    async def publish(
        self, route: Route, body: bytes, message_id: str | None = None, position: str | None = None
    ) -> None:
        properties = spec.Basic.Properties(
            content_type="application/json",
            delivery_mode=_PERSISTENT,
            message_id=message_id or uuid.uuid4().hex,
            headers={_POSITION: position} if position else None,
        )
        key = self._topology.routing_key(route)
        async with self._guard():
            try:
                await self._publisher.basic_publish(
                    body, exchange=EXCHANGE, routing_key=key, properties=properties, mandatory=True
                )
            except exceptions.PublishError:
                raise self._lose(f"queue {self._topology.queue(route)} is gone") from None
            except exceptions.DeliveryError:
                if route is Route.JOURNAL:
                    raise self._lose("the journal's stream refused an entry") from None
                raise QueueFullError(f"queue {self._topology.queue(route)} is full") from None

    async def watch_for_alarm(self) -> None:
        """The broker tells only a connection that publishes, so this sends empty messages to be dropped."""
        name = f"{self._topology.queue('probe')}.{uuid.uuid4().hex}"
        async with self._guard():
            channel = await self._new_channel(confirms=False)
            await channel.queue_declare(name, exclusive=True, arguments={"x-max-length": 0})
            await channel.queue_bind(name, EXCHANGE, key := name.removeprefix(f"{EXCHANGE}."))
        while True:
            async with self._guard():
                await channel.basic_publish(b"", exchange=EXCHANGE, routing_key=key)
            for pause in (_POLL_SECONDS, _PROBE_SECONDS):
                await anyio.sleep(pause)
                if await self._is_blocked():
                    raise self._alarm()

    async def outlast_alarm(self) -> None:
        while await self._is_blocked():  # noqa: ASYNC110 - aiormq has no event for a connection's end too.
            await anyio.sleep(_POLL_SECONDS)

    async def _is_blocked(self) -> bool:
        transport = self._connection.transport
        if transport is None or transport.connection.is_closed:
            return False
        # It returns without a pause, unless the broker has sent `connection.blocked`.
        with anyio.move_on_after(0) as waiting:
            await transport.ready()
        return waiting.cancelled_caught

    def _alarm(self) -> AlarmError:
        return AlarmError(f"{self.address}: the broker has a memory or disk alarm, and takes no messages")

    async def _new_channel(self, *, confirms: bool = True) -> AbstractChannel:
        channel = await self._connection.channel(publisher_confirms=confirms, on_return_raises=confirms)
        channel.close_callbacks.add(lambda _, cause: self._lose(cause))
        # aio-pika closes a channel that nothing refers to.
        self._channels.append(channel)
        return await channel.get_underlay_channel()

    async def _consume(self, queue: str, arguments: FieldTable | None = None) -> Subscription:
        channel = await self._new_channel()

        async def ack(tag: int, surely: bool) -> None:
            async with self._guard():
                await channel.basic_ack(tag, multiple=True)
                if surely:
                    # An ack has no reply, but the reply to a later request shows that it arrived.
                    await channel.queue_declare(queue, passive=True)

        subscription = _Consumer(ack)
        self._mailboxes.append(subscription)
        channel.on_consumer_cancel_callbacks.add(lambda _: self._lose(f"queue {queue} is gone"))
        await channel.basic_qos(prefetch_count=PREFETCH)
        await channel.basic_consume(queue, subscription.deliver, arguments=arguments)
        return subscription

    def _lose(self, cause: object) -> LinkLostError:
        if self._loss is None:
            message = f"{self.address}: {str(cause or '') or 'the connection was lost'}"
            limit = re.search(r"is larger than .*max size (\d+)", message)
            self._loss = TooLargeError(message, int(limit[1])) if limit else LinkLostError(message)
            for mailbox in self._mailboxes:
                mailbox.fail(self._loss)
        return self._loss

    @asynccontextmanager
    async def _guard(self, seconds: float = _REPLY_SECONDS) -> AsyncIterator[None]:
        """Put a deadline on requests, and turn each of their ways to fail into a BusError."""
        if self._loss:
            raise self._loss
        try:
            async with asyncio.timeout(seconds):
                yield
        except TimeoutError:
            if await self._is_blocked():
                raise self._alarm() from None
            raise self._lose(f"no answer in {seconds:g} s") from None
        except asyncio.CancelledError:
            # aiormq cancels its callers when the connection dies, which would end a task group quietly.
            task = asyncio.current_task()
            if task is None or task.cancelling():
                raise
            raise self._lose(None) from None
        except _FAILURES as error:
            raise self._refusal(error) or self._lose(error) from None

    def _refusal(self, error: BaseException) -> BusError | None:
        if isinstance(error, exceptions.AuthenticationError | exceptions.ProbableAuthenticationError):
            return RefusedError(f"{self.address}: the user name or the password was refused")
        if isinstance(error.__cause__, ssl.SSLCertVerificationError):
            return RefusedError(f"{self.address}: {error.__cause__.verify_message}")
        if isinstance(error, exceptions.InvalidFrameError) and "Connection.OpenOk" in str(error):
            # aiormq drops the broker's reason. It may pass, as when the broker is still starting.
            return self._lose("the virtual host does not exist, is not running or is closed to this user")
        if any(sign in str(error) for sign in ("ACCESS_REFUSED", "NOT_ALLOWED", "inequivalent arg")):
            return RefusedError(f"{self.address}: {error}")
        return None


class _Consumer(Mailbox):
    def __init__(self, ack: Callable[[int, bool], Awaitable[None]]) -> None:
        super().__init__()
        self._ack = ack

    async def deliver(self, message: DeliveredMessage) -> None:
        assert message.delivery_tag is not None
        properties = message.header.properties
        headers = properties.headers or {}
        offset, position = headers.get(_OFFSET), headers.get(_POSITION)
        self.put(
            Delivery(
                message.body,
                message.delivery_tag,
                properties.message_id or None,
                bool(message.redelivered),
                offset=offset if isinstance(offset, int) else 0,
                position=position if isinstance(position, str) else None,
            )
        )

    async def ack(self, tag: int, *, surely: bool = False) -> None:
        await self._ack(tag, surely)
