"""Internal. What carries events and decisions: RabbitMQ, a pair of pipes, or memory.

A link is one connection. It is never repaired: after any failure its owner closes it and connects
again, and whatever it had not acknowledged is delivered again.
"""

from contextlib import AbstractAsyncContextManager
from enum import StrEnum
from typing import NamedTuple, Protocol

# The same for every consumer, because RabbitMQ reorders redeliveries between unequal ones.
PREFETCH = 256


class Route(StrEnum):
    EVENTS = "events"
    DECISIONS = "decisions"
    REJECTED = "rejected"
    JOURNAL = "journal"


class BusError(Exception):
    """The message never holds a password."""


class LinkLostError(BusError):
    """The connection failed, and a new one may work."""


class AlarmError(LinkLostError):
    """The broker is short of memory or disk, and reads nothing more from a connection that publishes."""


class TooLargeError(LinkLostError):
    """The broker ended the link over a message that is past its own limit."""

    def __init__(self, message: str, limit: int) -> None:
        super().__init__(message)
        self.limit = limit


class RefusedError(BusError):
    """The address, the login or the topology is wrong, and trying again will not help."""


class QueueFullError(BusError):
    """The message was not taken, but the link is still good."""


class Delivery(NamedTuple):
    body: bytes
    tag: int
    message_id: str | None = None
    redelivered: bool = False
    # Where it starts, in a pipe and in a stream.
    first_line: int = 1
    offset: int = 0
    # Where it stands among its sender's messages; see `wire/positions.py`.
    position: str | None = None


class Subscription(Protocol):
    async def receive(self) -> list[Delivery]:
        """Wait for messages and take all that have arrived. None at all means that input has ended."""

    async def ack(self, tag: int, *, surely: bool = False) -> None:
        """Acknowledge this delivery and all before it; `surely` waits until the broker has heard."""


class Link(Protocol):
    # For logs, so it holds no password.
    address: str

    async def subscribe(self, route: Route) -> Subscription: ...

    async def publish(
        self, route: Route, body: bytes, message_id: str | None = None, position: str | None = None
    ) -> None:
        """Return once the message is safe. After a failure or a cancellation it may still arrive."""

    async def watch_for_alarm(self) -> None:
        """Raise AlarmError once the broker has one. It returns only if the bus never has any."""

    async def outlast_alarm(self) -> None:
        """Return once the alarm or the connection has ended."""


class BrokerLink(Link, Protocol):
    async def tail(self, offset: int | None) -> Subscription:
        """Read the journal's stream from this offset, or from the oldest entry that it still holds."""


class Bus(Protocol):
    def connect(self) -> AbstractAsyncContextManager[Link]: ...
