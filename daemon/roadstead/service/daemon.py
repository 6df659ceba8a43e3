"""Recovers the state, keeps a link to the bus, and runs a Loop on each link while this daemon leads."""

import secrets
import time
import traceback
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, nullcontext
from typing import Literal, cast

import anyio

from roadstead.bus import (
    AlarmError,
    BrokerLink,
    Bus,
    BusError,
    Delivery,
    Link,
    LinkLostError,
    RefusedError,
    Route,
    Subscription,
    TooLargeError,
)
from roadstead.bus.retrying import pauses
from roadstead.extenders import Extenders
from roadstead.journal import JournalError
from roadstead.journal.records import Checkpoint
from roadstead.journal.store import MemoryStore, Store
from roadstead.journal.stream import Stream, StreamMovedError
from roadstead.journal.writer import Writer
from roadstead.samples import Sample
from roadstead.service import logs
from roadstead.service.hooks import Hooks
from roadstead.service.limits import Limits
from roadstead.service.loop import Loop, Surroundings
from roadstead.service.meters import Meters, single
from roadstead.service.quarantine import quarantine
from roadstead.service.recovery import Follower, recover
from roadstead.service.runtime import first_of, free_old_state
from roadstead.service.standby import Standby
from roadstead.service.state import EngineFaultError, State
from roadstead.settings import Settings

DRAIN_SECONDS = 10
# A link that lasted this long was a good one, so the next is tried without delay.
_STEADY_SECONDS = 5
_LONGEST_FAULT_PAUSE_SECONDS = 60


class Daemon:
    """With `replicated`, the journal is the cluster's stream, and `store` keeps the spans led here."""

    def __init__(
        self,
        settings: Settings,
        bus: Bus,
        *,
        store: Store | None = None,
        replicated: bool = False,
        hooks: Hooks | None = None,
        limits: Limits | None = None,
        wall_clock: Callable[[], float] = time.time,
    ) -> None:
        self.settings = settings
        self._state = State(settings)
        self._bus = bus
        self._store = store or MemoryStore()
        self._journal = Writer(self._store)
        self._hooks = hooks or Hooks()
        self._meters = Meters(settings.profiles[0].scheduler_name)
        self._surroundings = Surroundings(self._meters, self._hooks, limits or Limits(), wall_clock)
        self._standby = Standby(settings, self._hooks.alive) if replicated else None
        self._loop: Loop | None = None
        self._trouble: str | None = "recovering"
        self._has_connected = False
        self._fault_pauses = pauses(longest=_LONGEST_FAULT_PAUSE_SECONDS)
        self._stop_requested = anyio.Event()

    @property
    def state(self) -> State:
        """On a standby, it is a moment behind the leader's, and every pending pod looks active."""
        follower = self._standby and self._standby.follower
        return follower.state if follower else self._state

    @property
    def role(self) -> Literal["leader", "standby", "disconnected"]:
        return "leader" if self._loop else "disconnected" if self._trouble else "standby"

    async def run(self) -> None:
        """Return after `stop`, or when the input ends. Raises BusError or JournalError if it cannot go on."""
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._stop_when_asked, tasks.cancel_scope)
                if not self._standby:
                    await self._start_from_the_store()
                self._trouble = "connecting"
                self._hooks.ready()
                tasks.start_soon(self._pulse, lambda: not self._loop)
                await self._supervise()
                tasks.cancel_scope.cancel()
        except* (BusError, JournalError) as errors:
            raise first_of(errors) from None
        logs.info("stopped", unsent_decisions=len(self._state.unsent))

    async def between_steps(self) -> None:
        """After this, the state may be read until the caller next awaits."""
        if self._loop:
            await self._loop.between_steps()

    def stop(self) -> None:
        self._stop_requested.set()

    def reconfigure(self, settings: Settings) -> None:
        """They apply once the decisions under way are published or, on a standby, when it leads."""
        self.settings = settings
        if self._loop:
            self._loop.drain()

    def unready_reason(self) -> str | None:
        if self._stop_requested.is_set():
            return "stopping"
        if self._loop is None:
            return self._trouble or (self._standby.readiness.value if self._standby else None)
        return self._loop.blockage or self._state.engine.unready_reason()

    def samples(self) -> Iterator[Sample]:
        state = self.state
        yield from state.engine.samples()
        yield from self._meters.samples()
        yield single("leader", "gauge", "1 while this daemon is the one that decides.", bool(self._loop))
        yield single("ready", "gauge", "1 while /readyz succeeds.", not self.unready_reason())
        yield single(
            "unsent_decisions", "gauge", "Decisions that the bus has yet to take.", len(state.unsent)
        )
        yield single("cycles_in_flight", "gauge", "Cycles that await confirmation.", len(state.flights))
        yield single("seq", "gauge", "The number of the latest decision.", state.engine.seq)

    async def _start_from_the_store(self) -> None:
        # Loading and saving a snapshot each take long, so word is sent before both.
        self._hooks.starting()
        follower = await recover(self.settings, self._store, self._hooks.starting)
        self._hooks.starting()
        await self._resume(follower, Writer(self._store))

    @asynccontextmanager
    async def _extenders(self) -> AsyncIterator[None]:
        self._surroundings.ask = None
        if not self._state.settings.extenders:
            yield
            return
        async with Extenders(logs.warning) as extenders:
            self._surroundings.ask = extenders.ask
            yield

    async def _supervise(self) -> None:
        waits = pauses()
        while not self._stop_requested.is_set():
            began, faults = anyio.current_time(), self._meters.faults
            try:
                await self._serve_one_link()
                break
            except* (LinkLostError, RefusedError) as errors:
                self._note_loss(first_of(errors))
            except* EngineFaultError:
                pass
            lasted = anyio.current_time() - began
            if lasted > _STEADY_SECONDS:
                waits = pauses()
            if lasted > _LONGEST_FAULT_PAUSE_SECONDS:
                self._fault_pauses = pauses(longest=_LONGEST_FAULT_PAUSE_SECONDS)
            if self._meters.faults > faults:
                await self._get_over_fault()
            await anyio.sleep(next(waits))

    async def _get_over_fault(self) -> None:
        # Each recovery saves a snapshot, and a fast loop of those would push history out of the journal.
        await anyio.sleep(next(self._fault_pauses))
        if not self._standby:
            await self._resume(
                await recover(self.settings, self._store, self._hooks.alive), Writer(self._store)
            )

    def _note_loss(self, error: BaseException) -> None:
        # A refusal at the start is a mistake in the flags. Later, it is the broker that has changed.
        if isinstance(error, RefusedError) and not self._has_connected:
            raise error
        if isinstance(error, StreamMovedError):
            self._standby = Standby(self.settings, self._hooks.alive)
        if isinstance(error, TooLargeError):
            self._surroundings.max_message_bytes = error.limit
        self._meters.links_lost += 1
        if self._trouble != (trouble := f"no link to the broker: {error}"):
            logs.warning("no link to the broker; trying again", reason=str(error))
        self._trouble = trouble

    async def _serve_one_link(self) -> None:
        async with self._bus.connect() as link:
            try:
                async with anyio.create_task_group() as tasks:
                    tasks.start_soon(link.watch_for_alarm)
                    if self._standby:
                        await self._stand_by_then_lead(cast(BrokerLink, link), self._standby)
                    else:
                        await self._lead(link, await link.subscribe(Route.EVENTS))
                    tasks.cancel_scope.cancel()
            except* AlarmError as errors:
                await self._outlast_alarm(link, first_of(errors))
                raise LinkLostError("connecting again after the broker's alarm") from None

    async def _outlast_alarm(self, link: Link, alarm: BaseException) -> None:
        """The link is kept, since a broker that reads nothing would not see it close and free its lock."""
        logs.error("scheduling is paused", reason=str(alarm))
        self._trouble, self._meters.has_alarm = str(alarm), True
        try:
            await link.outlast_alarm()
        finally:
            self._meters.has_alarm = False

    async def _stand_by_then_lead(self, link: BrokerLink, standby: Standby) -> None:
        stream = Stream(link, standby.replica, self._store)
        await stream.open()
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(stream.follow)
            await stream.reach_the_end()
            await standby.catch_up()
            events = await link.subscribe(Route.EVENTS)
            self._has_connected, self._trouble = True, None
            logs.info("standing by", bus=link.address, seq=self.state.engine.seq)
            deliveries = await standby.await_election(link, events)
            follower = await standby.take_over(stream)
            # Events may have been consumed elsewhere since the local journal was written.
            follower.is_empty |= stream.is_new
            await self._resume(follower, Writer(stream))
            await self._lead(link, events, deliveries)
            tasks.cancel_scope.cancel()

    async def _resume(self, follower: Follower, journal: Writer) -> None:
        """Begin a run. It gets its own checkpoint, since recovery does not reproduce the queue exactly."""
        self._state = state = follower.state
        self._journal = journal
        checkpoint = state.checkpoint()

        async def taken() -> Checkpoint:
            return checkpoint

        await journal.snapshot(taken)
        state.record = journal.record
        state.start(secrets.token_hex(6), resync=follower.is_empty)
        set_aside = follower.rejections
        if follower.fault and follower.fault.during == "cycle":
            set_aside = set_aside + quarantine(state, checkpoint.engine)
        if set_aside:
            logs.error(
                "set events aside; see the rejected queue", count=len(set_aside), cause=set_aside[0].cause
            )
            self._meters.rejections += len(set_aside)
            self._fault_pauses = pauses(longest=_LONGEST_FAULT_PAUSE_SECONDS)
            state.report(set_aside)
        await journal.sync()

    async def _lead(self, link: Link, events: Subscription, deliveries: Sequence[Delivery] = ()) -> None:
        self._has_connected, self._trouble = True, None
        logs.info(
            "scheduling", bus=link.address, seq=self._state.engine.seq, pods=len(self._state.engine.pods)
        )
        try:
            await self._run_loops(link, events, deliveries)
        except* EngineFaultError as errors:
            fault = first_of(errors)
            self._meters.faults += 1
            self._trouble = str(fault)
            stack = traceback.format_tb(fault.__cause__.__traceback__) if fault.__cause__ else []
            logs.error("recovering from the journal", reason=str(fault), traceback="".join(stack))
            # Whoever recovers must see what broke the engine, or it would break theirs too.
            await self._journal.sync()
            raise
        finally:
            self._loop = None
            if self._standby:
                # It may hold steps that the stream never took.
                self._state = State(self.settings)
        await self._journal.sync()

    async def _run_loops(self, link: Link, events: Subscription, deliveries: Sequence[Delivery]) -> None:
        """One for each configuration. They share the link, so a reload keeps the lead and loses no event."""
        is_new_link = True
        while True:
            while self._state.settings is not self.settings:
                async with anyio.create_task_group() as tasks:
                    tasks.start_soon(self._pulse, lambda: True)
                    await self._apply_settings()
                    tasks.cancel_scope.cancel()
            self._loop = loop = Loop(self._state, self._journal, link, events, self._surroundings)
            if self._stop_requested.is_set():
                loop.drain()
            elif not is_new_link:
                free_old_state()
            async with self._extenders():
                await loop.run(deliveries, is_new_link=is_new_link)
            if self._stop_requested.is_set() or not loop.is_draining:
                return
            deliveries, is_new_link = (), False

    async def _apply_settings(self) -> None:
        """As a restart would, so the journal has a checkpoint with the new settings to verify from."""
        checkpoint = self._state.checkpoint()
        with self._standby.loading() if self._standby else nullcontext():
            follower = await Follower.at(self.settings, lambda: checkpoint)
        # The new state is not journalled until this is done. A standby's is dropped if it is cut short.
        with anyio.CancelScope(shield=not self._standby):
            await self._journal.sync()
            await self._resume(follower, self._journal)

    async def _stop_when_asked(self, everything: anyio.CancelScope) -> None:
        await self._stop_requested.wait()
        self._hooks.stopping()
        if self._loop:
            self._loop.drain()
            await anyio.sleep(DRAIN_SECONDS)
        everything.cancel()

    async def _pulse(self, is_between_loops: Callable[[], bool]) -> None:
        """A running Loop does this itself, so that the supervisor notices if it hangs."""
        while self._hooks.pulse_seconds:
            if is_between_loops():
                self._hooks.alive()
            await anyio.sleep(self._hooks.pulse_seconds)
