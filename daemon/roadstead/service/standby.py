"""Follows the journal's stream until RabbitMQ makes this daemon the active consumer of events."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from enum import Enum

import anyio

from roadstead.bus import Delivery, Link, QueueFullError, Route, Subscription
from roadstead.journal.stream import Replica, Stream
from roadstead.service.recovery import Follower, recover
from roadstead.settings import Settings

_BEAT_SECONDS = 0.5
_FOLLOW_SECONDS = 0.2


class Readiness(Enum):
    """Whether a standby holds a state that it could lead with. The value is what /readyz says if not."""

    READY = None
    LOADING = "loading its state from the journal"
    TRIPPED = "an event in the journal trips a bug in the engine; waiting for the leader's next snapshot"


class Standby:
    """It outlives links, so that a new link reads only what it has missed."""

    def __init__(self, settings: Settings, on_progress: Callable[[], None]) -> None:
        self._settings = settings
        self._on_progress = on_progress
        self.replica = Replica()
        self.follower: Follower | None = None
        self._restored_at = self._next_block = 0
        self.readiness = Readiness.READY

    @contextmanager
    def loading(self) -> Iterator[None]:
        self.readiness = Readiness.LOADING
        try:
            yield
        finally:
            self.readiness = Readiness.READY

    async def await_election(self, link: Link, events: Subscription) -> list[Delivery]:
        """A consumer learns that it is active only from its first deliveries, which this returns."""
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(_beat, link)
            deliveries: list[Delivery] = []
            while not deliveries:
                await self.catch_up()
                with anyio.move_on_after(_FOLLOW_SECONDS):
                    deliveries = await events.receive()
            tasks.cancel_scope.cancel()
        return deliveries

    async def take_over(self, stream: Stream) -> Follower:
        await stream.claim()
        await self.catch_up()
        follower, self.follower = self.follower, None
        if follower and not follower.trips:
            return follower
        with self.loading():
            return await recover(self._settings, stream, self._on_progress)

    async def catch_up(self) -> None:
        copy = self.replica.copy
        if not copy.has_checkpoint:
            return
        # It is put back only when whole, in case this is cancelled.
        follower, self.follower = self.follower, None
        # The leader may save another snapshot while one is being loaded.
        while follower is None or self._next_block < copy.span.start or self._can_mend(follower):
            self.readiness = Readiness.LOADING
            self._restored_at = self._next_block = copy.span.start
            follower = await Follower.at(self._settings, copy.checkpoint)
        steps, self._next_block = copy.steps(self._next_block), copy.span.stop
        if not follower.trips:
            try:
                await follower.follow(steps, self._on_progress)
            except Exception:
                if not follower.trips:
                    raise
        self.follower, self.readiness = follower, Readiness.TRIPPED if follower.trips else Readiness.READY

    def _can_mend(self, follower: Follower) -> bool:
        """The leader that sets an event aside saves a snapshot from after it."""
        return bool(follower.trips) and self.replica.copy.span.start > self._restored_at


async def _beat(link: Link) -> None:
    """Empty messages, so that there is something to deliver even when no producer has news."""
    while True:
        with suppress(QueueFullError):
            await link.publish(Route.EVENTS, b"")
        await anyio.sleep(_BEAT_SECONDS)
