"""The bridge at work: events go to the bus, and decisions from it go to the executor."""

import asyncio
import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream

from roadstead.bridge.api import Api
from roadstead.bridge.caller import Slots
from roadstead.bridge.executor import Executor
from roadstead.bridge.jobs import Jobs
from roadstead.bridge.kueue_controller import KueueController
from roadstead.bridge.listing import SOURCE
from roadstead.bridge.mirror import Mirror
from roadstead.bridge.nodes import Nodes
from roadstead.bridge.pending import PendingPods
from roadstead.bridge.status.writer import StatusWriter
from roadstead.bus import (
    PREFETCH,
    AlarmError,
    Bus,
    BusError,
    Delivery,
    LinkLostError,
    RefusedError,
    Route,
    Subscription,
)
from roadstead.bus.recent import Recent
from roadstead.bus.retrying import pauses
from roadstead.client._bodies import bodies, decisions_in
from roadstead.client._numbering import FORGOTTEN, NEVER_SYNCED, SYNCED_PATIENCE_SECONDS, Receipts, Sender
from roadstead.samples import Sample
from roadstead.service import logs
from roadstead.service.meters import single
from roadstead.service.runtime import first_of
from roadstead.settings import Settings
from roadstead.wire import Input, Skipped, Unreadable
from roadstead.wire.reports import reports_in
from roadstead_schemas import Decision
from roadstead_schemas.decisions import Resync, Synced
from roadstead_schemas.events import Relist
from roadstead_schemas.pods import Pod

_MAX_UNSENT_BATCHES = 64
_MAX_BACKLOG = 5_000
_REMEMBERED_DECISIONS = 200_000
# In a burst, events gather for this long, since the broker and the daemon pay by the message.
_LINGER_SECONDS = 0.02
# While decisions queue for the API server, a new one could not be carried out at once anyway. Pods' events
# then gather for this long for each that queues, which is less than its writes take.
_LINGER_SECONDS_PER_DECISION = 0.0002
_LONGEST_LINGER_SECONDS = 0.2
# So many are a batch already, and a watch that lingered after them might fall behind.
_AMPLE_EVENTS = 400
_BEAT_SECONDS = 0.5
_DRAIN_SECONDS = 10

_Receipt = tuple[int, list[asyncio.Event]]


class LiveBridge:
    def __init__(
        self,
        api: Api,
        settings: Settings,
        *,
        bus: Bus,
        concurrency: int,
        metrics_seconds: float,
    ) -> None:
        self._api, self._bus = api, bus
        self._names, self._job_kinds = _names_in(settings), settings.job_kinds
        self._slots = Slots(api, concurrency)
        self._pending = PendingPods()
        self._nodes = Nodes()
        self._sender = Sender(bus, SOURCE, patience=math.inf, wants_reports=True)
        self._receipts = Receipts()
        self._executor: Executor | None = None
        self._status: StatusWriter | None = None
        # Set while the broker gives the decisions to this bridge, and not to another.
        self._active = asyncio.Event()
        self.mirror = Mirror(
            api,
            self._announce,
            job_kinds=settings.job_kinds,
            metrics_seconds=metrics_seconds,
            wants_metrics=self._daemon_reads_usage,
            before_listing=self._settle,
            may_list=self._active.is_set,
        )
        self._outbox, self._unsent = anyio.create_memory_object_stream[list[Input]](_MAX_UNSENT_BATCHES)
        self._kueue = KueueController(api, self._outbox.send, on_stop=self.mirror.start_over)
        self._seen = Recent[tuple[str, int]](_REMEMBERED_DECISIONS)
        self._synced: Synced | None = None
        self._connected = anyio.Event()
        self._trouble: str | None = "connecting to the broker"
        self._alarm: str | None = None
        self._stopping = False
        self._published = 0

    async def run(self, stop: anyio.Event) -> None:
        """Raises BusError if the broker refuses the first connection."""
        async with anyio.create_task_group() as tasks:
            self._executor = executor = Executor(
                tasks,
                self._slots,
                self._pending,
                self._nodes,
                Jobs(self.mirror.jobs, lambda: self.mirror.resources),
                self._names,
                self._outbox.send,
                lambda: self._kueue.hold,
            )
            self._status = StatusWriter(
                self._api,
                self.mirror,
                self._names,
                executor.recorder,
                executor.redactor,
                lambda: self._kueue.hold,
            )
            tasks.start_soon(self._status.run)
            tasks.start_soon(self._kueue.run)
            tasks.start_soon(self._keep_consuming, executor)
            tasks.start_soon(self._watch_for_alarms)
            tasks.start_soon(self._publish)
            tasks.start_soon(self.mirror.run)
            await stop.wait()
            self._stopping = True
            with anyio.move_on_after(_DRAIN_SECONDS):
                await executor.drain()
            tasks.cancel_scope.cancel()

    def serves(self, settings: Settings) -> bool:
        return (self._names, self._job_kinds) == (_names_in(settings), settings.job_kinds)

    def unready_reason(self) -> str | None:
        if self._stopping:
            return "stopping"
        waiting = None if self._is_in_step() else "waiting for the daemon to apply the relist"
        standby = None if self._active.is_set() else "waiting for another bridge to stop"
        return self._alarm or self._trouble or standby or self.mirror.unready_reason() or waiting

    def samples(self) -> Iterator[Sample]:
        yield single(
            "bridge_published_events_total", "counter", "Events that the broker took.", self._published
        )
        if self._executor and self._status:
            yield from self._executor.samples()
            yield from self._status.samples()

    # Events

    def _daemon_reads_usage(self) -> bool:
        return self._receipts.latest is not None and self._receipts.latest.reads_usage

    async def _settle(self) -> None:
        assert self._executor is not None
        await self._active.wait()
        await self._executor.settle()

    async def _announce(self, events: list[Input]) -> None:
        assert self._executor is not None
        assert self._status is not None
        # A batch is of one kind, and most are of pods.
        are_pods = bool(events) and type(getattr(events[-1], "object", None)) is Pod
        if not are_pods:
            events = await self._kueue.with_hold(events)
            self._executor.redactor.observe(events)
            self._nodes.observe(events)
        self._pending.observe(events)
        self._status.observe(events)
        await self._outbox.send(events)
        if are_pods and len(events) < _AMPLE_EVENTS and self._slots.spare <= 0 and self.mirror.is_listed:
            backlog = self._executor.lanes.backlog
            await anyio.sleep(min(backlog * _LINGER_SECONDS_PER_DECISION, _LONGEST_LINGER_SECONDS))

    async def _publish(self) -> None:
        try:
            async for events in self._unsent:
                waiting = self._unsent.statistics().current_buffer_used
                batches = [events, *(self._unsent.receive_nowait() for _ in range(waiting))]
                sendable = [each for batch in batches for each in _sendable(batch)]
                relist = next((event.id for event in reversed(sendable) if type(event) is Relist), None)
                try:
                    await self._sender.send(bodies(sendable, SOURCE), relist)
                    self._published += len(sendable)
                except BusError as error:
                    # The Synced of a relist that lacks them must not sweep their objects away.
                    self._sender.show_gap()
                    self.mirror.start_over(f"events were lost: {error}")
                if self._unsent.statistics().current_buffer_used < _MAX_UNSENT_BATCHES / 2:
                    await anyio.sleep(_LINGER_SECONDS)
        finally:
            with anyio.CancelScope(shield=True):
                await self._sender.close()

    async def _watch_for_alarms(self) -> None:
        """On a link of its own, since the broker stops reading from it."""
        await self._connected.wait()
        for pause in pauses():
            with suppress(BusError):
                async with self._bus.connect() as link:
                    try:
                        await link.watch_for_alarm()
                    except AlarmError as error:
                        logs.error("events are held up", reason=str(error))
                        self._alarm = str(error)
                        await link.outlast_alarm()
                        self._alarm = None
            await anyio.sleep(pause)

    # Decisions

    def _is_in_step(self) -> bool:
        return self._synced is not None and self._synced.id == self.mirror.relist_id

    async def _keep_consuming(self, executor: Executor) -> None:
        waits = pauses()
        while True:
            try:
                async with self._bus.connect() as link:
                    subscription = await link.subscribe(Route.DECISIONS)
                    self._trouble, waits = None, pauses()
                    self._connected.set()
                    await self._consume(subscription, executor)
            except* (LinkLostError, RefusedError) as errors:
                self._note_loss(errors)
            await anyio.sleep(next(waits))

    def _note_loss(self, errors: ExceptionGroup[Any]) -> None:
        error = first_of(errors)
        # A refusal at the start is a mistake in the flags. Later, it is the broker that has changed.
        if isinstance(error, RefusedError) and not self._connected.is_set():
            raise error
        # Another bridge may be given the decisions now.
        self._active.clear()
        self.mirror.start_over("the link to the broker was lost")
        if self._trouble != (trouble := f"no link to the broker: {error}"):
            logs.warning("no link to the broker; trying again", reason=str(error))
        self._trouble = trouble

    async def _consume(self, subscription: Subscription, executor: Executor) -> None:
        deliveries = await self._await_turn(subscription)
        receipts, unacknowledged = anyio.create_memory_object_stream[_Receipt](PREFETCH)
        with receipts, unacknowledged:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(_acknowledge, subscription, unacknowledged)
                while True:
                    for delivery in deliveries:
                        await executor.lanes.until_backlog_is_at_most(_MAX_BACKLOG)
                        if self._stopping:
                            await anyio.sleep_forever()
                        if self._receipts.find_gap([delivery]):
                            self.mirror.start_over("decisions were lost")
                        decisions = [] if self._take_reports(delivery) else decisions_in(delivery.body)
                        notes = [ended for one in decisions for ended in self._take(one, executor)]
                        await receipts.send((delivery.tag, notes))
                    self._check_for_synced(deliveries[-1])
                    deliveries = await subscription.receive()

    def _take_reports(self, delivery: Delivery) -> bool:
        assert self._status is not None
        if reports := reports_in(delivery.body):
            self._status.take(*reports)
        return reports is not None

    def _check_for_synced(self, latest: Delivery) -> None:
        """A bridge that has yet to notice the loss of its link can supersede this one's relist.

        Only a message of the daemon's counts: while that is down, relists would just fill its queue.
        """
        is_overdue = self.mirror.is_listed_for(SYNCED_PATIENCE_SECONDS) and not self._is_in_step()
        if is_overdue and latest.position:
            self.mirror.start_over(NEVER_SYNCED)

    async def _await_turn(self, subscription: Subscription) -> list[Delivery]:
        """A consumer learns that it is active only from its first deliveries, which this returns.

        Until then the bridge announces nothing: the Synced of its relist would go to the other one.
        """
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._beat)
            deliveries = await subscription.receive()
            tasks.cancel_scope.cancel()
        self.mirror.start_over("this bridge is given the decisions again")
        self._active.set()
        return deliveries

    async def _beat(self) -> None:
        """Empty messages, so that there is something to deliver even when the daemon has no news."""
        while True:
            with suppress(BusError):
                async with self._bus.connect() as link:
                    while True:
                        await link.publish(Route.DECISIONS, b"")
                        await anyio.sleep(_BEAT_SECONDS)
            await anyio.sleep(_BEAT_SECONDS)

    def _take(self, decision: Decision, executor: Executor) -> list[asyncio.Event]:
        if (identity := (decision.epoch, decision.seq)) in self._seen:
            return []
        self._seen.add(identity)
        if self._receipts.goes_back(decision):
            self._sender.show_gap()
            self.mirror.start_over(FORGOTTEN)
        if type(decision) is Resync:
            self.mirror.start_over(decision.reason)
        elif type(decision) is Synced and decision.id == self.mirror.relist_id:
            self._synced = decision
            logs.info("carrying out decisions", after_seq=decision.seq)
        elif (synced := self._synced) and self._is_in_step() and decision.seq > synced.seq:
            executor.command(decision, lambda: self.mirror.relist_id == synced.id)
        return executor.note(decision)


def _names_in(settings: Settings) -> list[str]:
    return [profile.scheduler_name for profile in settings.profiles]


async def _acknowledge(subscription: Subscription, receipts: MemoryObjectReceiveStream[_Receipt]) -> None:
    """Commands need not be awaited: whatever a dead bridge left undone is issued again."""
    async for tag, notes in receipts:
        for ended in notes:
            await ended.wait()
        await subscription.ack(tag)


def _sendable(events: list[Input]) -> Iterator[Any]:
    for event in events:
        if type(event) is Unreadable:
            # The daemon rejects it too, and knows from it that the object exists.
            if event.excerpt is not None:
                yield event.excerpt
        elif type(event) is not Skipped:
            yield event
