"""Keeps a link to the bus, and runs a term on each."""

import secrets
import time
from collections.abc import Callable, Iterator

import anyio

from roadstead.bus import Bus, BusError, LinkLostError, RefusedError, Route
from roadstead.bus.retrying import pauses
from roadstead.engine import Engine
from roadstead.readings import Reading
from roadstead.service import logs
from roadstead.service.hooks import Hooks
from roadstead.service.meters import Meters, single
from roadstead.service.state import State
from roadstead.service.term import Term
from roadstead.settings import Settings

DRAIN_SECONDS = 10
# A link that lasted this long was a good one, so the next is tried without delay.
_STEADY_SECONDS = 5


class Daemon:
    def __init__(
        self,
        settings: Settings,
        bus: Bus,
        *,
        hooks: Hooks | None = None,
        wall_clock: Callable[[], float] = time.time,
    ) -> None:
        self.settings = settings
        self.state = State(Engine(settings))
        self._bus = bus
        self._hooks = hooks or Hooks()
        self._wall_clock = wall_clock
        self._meters = Meters(settings.profiles[0].scheduler_name)
        self._term: Term | None = None
        self._trouble: str | None = "starting"
        self._has_connected = False
        self._stop_requested = anyio.Event()

    async def run(self) -> None:
        """Return after `stop`, or when the input ends. Raises BusError if the bus can never work."""
        self.state.start(secrets.token_hex(6), resync=True)
        self._hooks.ready()
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._stop_when_asked, tasks.cancel_scope)
                tasks.start_soon(self._pulse_between_terms)
                await self._supervise()
                tasks.cancel_scope.cancel()
        except* BusError as errors:
            raise first_of(errors) from None
        logs.info("stopped", unsent_decisions=len(self.state.unsent))

    def stop(self) -> None:
        self._stop_requested.set()

    def unready_reason(self) -> str | None:
        if self._stop_requested.is_set():
            return "stopping"
        return self._trouble or (self._term and self._term.blockage) or self.state.engine.unready_reason()

    def readings(self) -> Iterator[Reading]:
        state = self.state
        yield from state.engine.readings()
        yield from self._meters.readings()
        yield single("leader", "gauge", "1 while this daemon is the one that decides.", bool(self._term))
        yield single("ready", "gauge", "1 while /readyz succeeds.", not self.unready_reason())
        yield single(
            "unsent_decisions", "gauge", "Decisions that the bus has yet to take.", len(state.unsent)
        )
        yield single("cycles_in_flight", "gauge", "Cycles that await confirmation.", len(state.flights))

    async def _supervise(self) -> None:
        waits = pauses()
        while not self._stop_requested.is_set():
            began = anyio.current_time()
            try:
                await self._serve_one_link()
                break
            except* (LinkLostError, RefusedError) as errors:
                self._note_loss(first_of(errors))
            if anyio.current_time() - began > _STEADY_SECONDS:
                waits = pauses()
            await anyio.sleep(next(waits))

    def _note_loss(self, error: BaseException) -> None:
        # A refusal at the start is a mistake in the flags. Later, it is the broker that has changed.
        if isinstance(error, RefusedError) and not self._has_connected:
            raise error
        self._meters.links_lost += 1
        if self._trouble != (trouble := f"no link to the broker: {error}"):
            logs.warning("no link to the broker; trying again", reason=str(error))
        self._trouble = trouble

    async def _serve_one_link(self) -> None:
        async with self._bus.connect() as link:
            events = await link.subscribe(Route.EVENTS)
            self._has_connected, self._trouble = True, None
            logs.info("scheduling", seq=self.state.engine.seq)
            self._term = Term(
                self.state, link, events, meters=self._meters, hooks=self._hooks, wall_clock=self._wall_clock
            )
            try:
                await self._term.run()
            finally:
                self._term = None

    async def _stop_when_asked(self, everything: anyio.CancelScope) -> None:
        await self._stop_requested.wait()
        self._hooks.stopping()
        if self._term:
            await self._term.drain()
            await anyio.sleep(DRAIN_SECONDS)
        everything.cancel()

    async def _pulse_between_terms(self) -> None:
        while self._hooks.pulse_seconds:
            if not self._term:
                self._hooks.alive()
            await anyio.sleep(self._hooks.pulse_seconds)


def first_of(error: BaseException) -> BaseException:
    """When a link breaks, each task that used it raises the same news."""
    return first_of(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
