"""The tasks that run side by side for as long as one link lasts.

    intake    applies events                   settle    journals, reports rejections, then acknowledges
    schedule  begins and decides cycles        commit    journals, publishes decisions, then finishes cycles
    clock     advances time at each deadline   snapshot  begins a new segment of the journal when one is due
    consult   puts questions to extenders      report    tells a bridge how workloads and queues stand

One lock guards the engine's active and in-flight queues, and with them the rest of the state. It is
never held across I/O, so intake goes on, and further cycles begin, while a cycle awaits its
confirmation. Cancelling the tasks loses nothing: unacknowledged messages are delivered again, and
unconfirmed decisions stay in the state for the next loop.
"""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import anyio

from roadstead.bus import Delivery, Link, QueueFullError, Route, Subscription
from roadstead.bus.limits import MAX_MESSAGE_BYTES
from roadstead.bus.retrying import pauses
from roadstead.engine import Answer, Deadline, Outcome, Question
from roadstead.journal.records import Checkpoint
from roadstead.journal.writer import Writer
from roadstead.service import logs
from roadstead.service.condition import Condition
from roadstead.service.duplicates import digest_of
from roadstead.service.hooks import Hooks
from roadstead.service.limits import Limits, decode_within_limits, refuse_surplus, without_usage
from roadstead.service.messages import decisions_message, report_message
from roadstead.service.meters import Meters
from roadstead.service.reporter import Reporter
from roadstead.service.state import State
from roadstead.wire.jobs import JobKinds
from roadstead.wire.positions import Position, Progress, Reconnected, from_header, to_header

MAX_CYCLES_IN_FLIGHT = 16
# Just under two of a producer's heartbeats.
_HEARTBEAT_SECONDS = 9
_REPORTS_AT_ONCE = 64
_MAX_QUESTIONS = 10_000
_UPKEEP_SECONDS = 1
# Retention deletes whole segments, so even a quiet daemon must end one now and then.
_LONGEST_SEGMENT_SECONDS = 6 * 3600
# Intake lets the other tasks have a turn after about this much.
_INTAKE_TURN_BYTES = 2**17
_LOGGED_REJECTIONS_PER_MESSAGE = 20


@dataclass(slots=True)
class _Receipt:
    """What has been taken in since the last acknowledgement."""

    last_tag: int | None = None
    digests: list[str] = field(default_factory=list)


@dataclass(slots=True)
class Surroundings:
    """What stays the same from one loop to the next."""

    meters: Meters
    hooks: Hooks
    limits: Limits
    wall_clock: Callable[[], float]
    ask: Callable[[Question], Awaitable[Answer]] | None = None
    # Lowered whenever the broker turns out to have a lower limit.
    max_message_bytes: int = MAX_MESSAGE_BYTES


class Loop:
    def __init__(
        self, state: State, journal: Writer, link: Link, events: Subscription, surroundings: Surroundings
    ) -> None:
        self._state = state
        self._engine = state.engine
        self._journal = journal
        self._link = link
        self._events = events
        self._surroundings = surroundings
        self._meters = surroundings.meters
        # The engine's time stands still between loops, when it could not have heard any news.
        self._origin = anyio.current_time() - self._engine.elapsed_ms / 1000
        self._lock = asyncio.Lock()
        self._changed = Condition(self._lock)
        self._receipt = _Receipt()
        self._reporter = Reporter(self._engine)
        self._is_settling = False
        self._input_ended = False
        self.is_draining = False
        self._receiving = anyio.CancelScope()
        self._jobs = JobKinds(state.settings.job_kinds)
        self._reads_usage = state.settings.migration.strategies.low_node_load is not None
        self._published_at = -math.inf
        self._owes_heartbeat = False
        self.blockage: str | None = None

    async def run(self, deliveries: Sequence[Delivery] = (), *, is_new_link: bool = True) -> None:
        """Return once drained, or once the input has ended and nothing is left to decide."""
        if is_new_link:
            self._state.duplicates.expect_redeliveries()
            self._state.take(None, None, [(0, Reconnected())])
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._intake, deliveries)
            for task in (
                self._settle,
                self._schedule,
                self._commit,
                self._clock,
                self._snapshot,
                self._report,
            ):
                tasks.start_soon(task)
            if self._surroundings.ask:
                tasks.start_soon(self._consult, self._surroundings.ask)
            async with self._changed:
                await self._changed.wait_for(self._is_over)
            tasks.cancel_scope.cancel()

    def drain(self) -> None:
        """Take no more events and begin no more cycles. What has been delivered is taken first."""
        self.is_draining = True
        self._receiving.cancel()

    async def between_steps(self) -> None:
        async with self._lock:
            pass

    def _is_over(self) -> bool:
        if not self._input_ended:
            return False
        if not self.is_draining and (self._state.has_work() or self._state.questions):
            return False
        return not (self._has_to_settle() or self._is_settling or self._has_to_commit())

    async def _intake(self, deliveries: Sequence[Delivery]) -> None:
        while deliveries := deliveries or await self._receive():
            for turn in _turns(deliveries):
                async with self._changed:
                    self._advance()
                    for delivery in turn:
                        self._take(delivery)
                    self._announce()
                await anyio.lowlevel.checkpoint()
            deliveries = ()
        async with self._changed:
            self._input_ended = True
            self._changed.notify_all()

    async def _receive(self) -> Sequence[Delivery]:
        """Empty at the end of the input, and at a drain."""
        if not self.is_draining:
            with anyio.CancelScope() as self._receiving:
                return await self._events.receive()
        return ()

    def _take(self, delivery: Delivery) -> None:
        duplicates, digest = self._state.duplicates, digest_of(delivery)
        if not delivery.redelivered:
            self._receipt.digests += duplicates.stop_expecting()
        self._receipt.last_tag = delivery.tag
        position = from_header(delivery.position, Position)
        if not delivery.body and position is None:
            return
        if digest:
            self._receipt.digests.append(digest)
        if duplicates.is_duplicate(delivery, digest):
            self._meters.duplicates += 1
        else:
            events = refuse_surplus(
                decode_within_limits(delivery.body, self._jobs), self._engine, self._surroundings.limits
            )
            if delivery.first_line > 1:
                events = [(line + delivery.first_line - 1, event) for line, event in events]
            if not self._reads_usage:
                events = without_usage(events)
            if position is not None:
                self._owes_heartbeat |= bool(position.relist) and self._is_quiet()
                self._reporter.hear(position)
            rejections = self._state.take(
                delivery.message_id, digest, [(0, position), *events] if position else events
            )
            self._meters.messages += bool(delivery.body)
            self._meters.rejections += len(rejections)
            for one in rejections[:_LOGGED_REJECTIONS_PER_MESSAGE]:
                logs.warning(
                    "rejected an event", path=one.path, cause=one.cause, line=one.line, id=one.message_id
                )

    def _is_quiet(self) -> bool:
        """While a producer that relists is there, an executor is told now and then what it should have."""
        is_overdue = anyio.current_time() - self._published_at > _HEARTBEAT_SECONDS
        return is_overdue and not self._engine.parts.relists.open

    def _has_to_settle(self) -> bool:
        return self._receipt.last_tag is not None or bool(self._state.unreported)

    async def _settle(self) -> None:
        while True:
            async with self._changed:
                await self._changed.wait_for(self._has_to_settle)
                receipt, self._receipt = self._receipt, _Receipt()
                limit = self._surroundings.max_message_bytes
                reports = [report_message(rejection, limit) for rejection in self._state.unreported]
                self._is_settling = True
            # A cycle that these events have made possible gets its turn, and shares the write.
            await anyio.lowlevel.checkpoint()
            await self._journal.sync()
            for start in range(0, len(reports), _REPORTS_AT_ONCE):
                async with anyio.create_task_group() as publishes:
                    for report in reports[start : start + _REPORTS_AT_ONCE]:
                        publishes.start_soon(self._publish, Route.REJECTED, report)
            if receipt.last_tag is not None:
                await self._events.ack(receipt.last_tag, surely=bool(receipt.digests))
            async with self._changed:
                self._state.settle(receipt.digests, len(reports))
                self._is_settling = False
                if self._input_ended:
                    self._changed.notify_all()

    def _can_begin(self) -> bool:
        if self.is_draining or self.blockage or len(self._state.flights) >= MAX_CYCLES_IN_FLIGHT:
            return False
        return sum(map(len, self._state.questions.values())) < _MAX_QUESTIONS and self._state.has_work()

    async def _schedule(self) -> None:
        while True:
            self._surroundings.hooks.alive()
            async with self._changed:
                with anyio.move_on_after(self._surroundings.hooks.pulse_seconds):
                    await self._changed.wait_for(self._can_begin)
                if self._can_begin():
                    await self._run_cycle()
            await anyio.lowlevel.checkpoint()

    async def _run_cycle(self) -> None:
        self._advance()
        started = time.perf_counter()
        if (cycle := self._state.begin()) is not None:
            attempt = partial(self._state.attempt, cycle)
            outcome = await self._in_a_thread(attempt) if self._engine.view.has_much_work else attempt()
            self._state.conclude(cycle, outcome)
            self._reporter.note(outcome.decisions)
            self._meters.time_cycle(outcome.decisions, time.perf_counter() - started)
        self._announce()

    async def _in_a_thread(self, step: Callable[[], Outcome]) -> Outcome:
        """An attempt on a very large gang or cluster takes longer than health checks and heartbeats wait."""
        hooks, cluster = self._surroundings.hooks, self._engine.cluster
        running = asyncio.ensure_future(asyncio.to_thread(step))
        with anyio.CancelScope(shield=True):
            while not running.done():
                effort = cluster.effort
                await asyncio.wait([running], timeout=hooks.pulse_seconds)
                if cluster.effort > effort:
                    hooks.alive()
        return running.result()

    def _has_to_commit(self) -> bool:
        return bool(self._state.unsent or self._state.flights or self._owes_heartbeat)

    async def _commit(self) -> None:
        """One message is under way at a time, so a refused one is never overtaken."""
        while True:
            async with self._changed:
                await self._changed.wait_for(self._has_to_commit)
                unsent = self._state.unsent
                after = unsent[0].seq - 1 if unsent else self._engine.seq
                body, count = decisions_message(unsent, self._surroundings.max_message_bytes)
            if count or self._owes_heartbeat:
                started = time.perf_counter()
                await self._journal.sync()
                progress = Progress(after=after, last=after + count, reads_usage=self._reads_usage)
                await self._publish(Route.DECISIONS, body, to_header(progress))
                self._published_at, self._owes_heartbeat = anyio.current_time(), False
            async with self._changed:
                if count:
                    self._meters.commit_seconds.observe(time.perf_counter() - started)
                    self._meters.published += count
                    self._state.confirm(after + count)
                self._advance()
                self._state.finish_confirmed()
                self._announce()

    async def _report(self) -> None:
        while True:
            await self._reporter.until_due()
            async with self._lock:
                body = self._reporter.message(self._surroundings.max_message_bytes)
            if body:
                # An admission that a crash could undo must not be shown.
                await self._journal.sync()
                await self._publish(Route.DECISIONS, body)

    async def _publish(self, route: Route, body: bytes, position: str | None = None) -> None:
        for pause in pauses():
            try:
                await self._link.publish(route, body, position=position)
                break
            except QueueFullError as error:
                if not self.blockage:
                    logs.warning("scheduling is paused", reason=str(error))
                self.blockage = str(error)
            await anyio.sleep(pause)
        if self.blockage and route is Route.DECISIONS:
            logs.info("scheduling has resumed")
            self.blockage = None

    async def _consult(self, ask: Callable[[Question], Awaitable[Answer]]) -> None:
        async def settle(question: Question) -> None:
            answer = await ask(question)
            async with self._changed:
                self._advance()
                self._state.answer(answer)
                self._announce()

        # The answers that an earlier loop waited for will never come.
        self._state.unasked = [one for cycle in self._state.questions.values() for one in cycle.values()]
        async with anyio.create_task_group() as askers:
            while True:
                async with self._changed:
                    await self._changed.wait_for(lambda: self._state.unasked)
                    questions, self._state.unasked = self._state.unasked, []
                for question in questions:
                    askers.start_soon(settle, question)

    async def _snapshot(self) -> None:
        async def take() -> Checkpoint:
            async with self._changed:
                checkpoint = self._state.checkpoint()
                self._announce()
            return checkpoint

        latest = anyio.current_time()
        while True:
            await anyio.sleep(_UPKEEP_SECONDS)
            # Nobody waits for some steps, such as a cycle's finish, but readers of the journal want them.
            await self._journal.sync()
            if self._journal.is_snapshot_due or anyio.current_time() - latest > _LONGEST_SEGMENT_SECONDS:
                await self._journal.snapshot(take)
                latest = anyio.current_time()

    async def _clock(self) -> None:
        while True:
            async with self._changed:
                deadline = self._state.next_deadline()
                with anyio.CancelScope(deadline=self._time_of(deadline)) as waiting:
                    while self._state.next_deadline() == deadline:
                        await self._changed.wait()
                if waiting.cancelled_caught:
                    self._advance()
                    self._announce()

    def _time_of(self, deadline: Deadline | None) -> float:
        if deadline is None:
            return math.inf
        if deadline.at_ms <= self._engine.elapsed_ms:
            # It waits for a cycle, which may be paused. Meanwhile it hides any later deadline.
            return anyio.current_time() + 1
        # The extra millisecond makes up for rounding down to whole ones.
        return self._origin + (deadline.at_ms + 1) / 1000

    def _advance(self) -> None:
        elapsed_ms = int((anyio.current_time() - self._origin) * 1000)
        self._state.advance(
            max(elapsed_ms, self._engine.elapsed_ms), int(self._surroundings.wall_clock() * 1000)
        )

    def _announce(self) -> None:
        for warning in self._engine.take_warnings():
            logs.warning(warning)
        self._changed.notify_all()


def _turns(deliveries: Sequence[Delivery]) -> list[list[Delivery]]:
    turns: list[list[Delivery]] = []
    size = _INTAKE_TURN_BYTES
    for delivery in deliveries:
        if size >= _INTAKE_TURN_BYTES:
            turns.append([])
            size = 0
        turns[-1].append(delivery)
        size += len(delivery.body)
    return turns
