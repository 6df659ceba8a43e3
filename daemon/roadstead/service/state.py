"""The engine and all that the daemon owes the bus. Each method is one step, and none does I/O.

A step is taken and recorded in one call, so the order of calls is the order of the journal.
"""

import traceback
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple, ParamSpec, TypeVar

import msgspec
from msgspec.structs import replace

from roadstead import __version__
from roadstead.engine import Answer, Deadline, Engine, Outcome, Question
from roadstead.explain.history import History
from roadstead.journal import records
from roadstead.journal.records import Checkpoint, Step
from roadstead.service.duplicates import Duplicates
from roadstead.settings import Settings
from roadstead.wire import Input, InvalidFieldError, Unreadable
from roadstead.wire.positions import Notice
from roadstead_schemas import Decision, Rejected
from roadstead_schemas.events import Refused

MAX_REJECTIONS_PER_MESSAGE = 1000

P = ParamSpec("P")
T = TypeVar("T")


class EngineFaultError(Exception):
    """The engine broke and may be half changed, so the state must be recovered from the journal."""


class Flight(NamedTuple):
    """A decided cycle, which finishes when the bus has confirmed every decision up to `last_seq`."""

    cycle: int
    last_seq: int


def origin_of(error: BaseException) -> str:
    """Where an error was raised. Its text is left out, since that may quote a manifest."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} in {frame.name} ({frame.filename.rpartition('/')[2]}:{frame.lineno})"


class State:
    def __init__(self, settings: Settings, checkpoint: Checkpoint | None = None) -> None:
        self.settings = settings
        self.flights: deque[Flight] = deque()
        # By cycle and pod, the questions for extenders that have no answer yet.
        self.questions: dict[int, dict[str, Question]] = {}
        self.unasked: list[Question] = []
        self.history = History(checkpoint.decisions, checkpoint.evictions) if checkpoint else History()
        self.record: Callable[[Step], None] = lambda _: None
        self._fault: EngineFaultError | None = None
        if checkpoint is None:
            self.engine, self.duplicates, self.wall_ms = Engine(settings), Duplicates(), 0
        else:
            self.engine, self.wall_ms = Engine.restore(settings, checkpoint.engine), checkpoint.wall_ms
            self.duplicates = Duplicates(checkpoint.message_ids, checkpoint.unacked_digests)
        self.unsent: deque[Decision] = deque(checkpoint.unsent if checkpoint else ())
        self.unreported: deque[Rejected] = deque(checkpoint.unreported if checkpoint else ())

    def start(self, epoch: str, *, resync: bool) -> None:
        self._guarded("start", self.engine.start, epoch, resync=resync)
        self.record(records.Start(epoch, resync))

    def advance(self, elapsed_ms: int, wall_ms: int) -> None:
        if (elapsed_ms, wall_ms) != (self.engine.elapsed_ms, self.wall_ms):
            self._guarded("advance", self.engine.advance, elapsed_ms, wall_ms)
            self.wall_ms = wall_ms
            self.record(records.Advance(elapsed_ms, wall_ms))

    def take(
        self, message_id: str | None, digest: str | None, lines: Sequence[tuple[int, Input | Notice]]
    ) -> list[Rejected]:
        """Apply a message's events, each given with its line, and return the rejections."""
        if self._fault:
            raise self._fault
        apply = self.engine.apply
        events = [event for _, event in lines]
        rejections: list[Rejected] = []
        bug = None
        for index, event in enumerate(events):
            try:
                apply(event)
            except InvalidFieldError as error:
                report = Rejected(path=error.path, cause=error.cause, event=event)
            except Exception as error:
                # Recovery applies the whole message again, and finds out which events are to blame.
                bug = bug or error
                continue
            else:
                if type(event) is not Unreadable:
                    continue
                report = Rejected(path=event.path, cause=event.cause, event=event.excerpt)
                events[index] = replace(event, excerpt=None)
            rejections.append(replace(report, line=lines[index][0], message_id=message_id))
        step = records.Take(events, message_id, digest, _abridged(rejections))
        self.note(step)
        self.record(step)
        if bug:
            raise self._break("apply", bug) from bug
        return rejections

    def note(self, step: records.Take) -> None:
        self.duplicates.note(step.message_id, step.digest)
        self.unreported.extend(step.rejections)
        for event in step.events:
            if type(event) is Refused:
                self.history.note_refusal(event)

    def report(self, rejections: list[Rejected]) -> None:
        """Rejections that belong to no one message."""
        if rejections:
            self.note(step := records.Take([], rejections=_abridged(rejections)))
            self.record(step)

    def settle(self, digests: list[str], reported: int) -> None:
        """These messages without an id are acknowledged, and this many rejections are published."""
        self.duplicates.note_acked(digests)
        for _ in range(min(reported, len(self.unreported))):
            self.unreported.popleft()
        if digests or reported:
            self.record(records.Settle(digests, reported))

    def begin(self) -> int | None:
        cycle = self._guarded("cycle", self.engine.begin)
        if cycle is not None:
            self.record(records.Begin(cycle))
        return cycle

    def attempt(self, cycle: int) -> Outcome:
        """The engine's `decide`. It may run in another thread, so `conclude` does the rest."""
        return self._guarded("cycle", self.engine.decide, cycle)

    def conclude(self, cycle: int, outcome: Outcome) -> None:
        self.record(records.Decide(cycle, outcome.decisions))
        self._await(cycle, outcome)

    def answer(self, answer: Answer) -> None:
        """Harmless if a checkpoint has ended its cycle."""
        if self.questions.get(answer.cycle, {}).pop(answer.pod, None):
            outcome = self._guarded("cycle", self.engine.answer, answer)
            self.record(records.Answered(answer, outcome.decisions))
            self._await(answer.cycle, outcome)

    def _await(self, cycle: int, outcome: Outcome) -> None:
        self.unsent.extend(outcome.decisions)
        self.history.note(outcome.decisions)
        self.unasked.extend(outcome.questions)
        if questions := self.questions.pop(cycle, {}) | {each.pod: each for each in outcome.questions}:
            self.questions[cycle] = questions
        else:
            self.flights.append(Flight(cycle, self.engine.seq))

    def confirm(self, seq: int) -> None:
        """The bus has every decision up to this one."""
        while self.unsent and self.unsent[0].seq <= seq:
            self.unsent.popleft()
        self.record(records.Confirm(seq))

    def finish_confirmed(self) -> None:
        while self.flights and not (self.unsent and self.unsent[0].seq <= self.flights[0].last_seq):
            cycle = self.flights.popleft().cycle
            self._guarded("cycle", self.engine.finish, cycle)
            self.record(records.Finish(cycle))

    def has_work(self) -> bool:
        return self._guarded("query", lambda: self.engine.has_work)

    def next_deadline(self) -> Deadline | None:
        return self._guarded("query", self.engine.next_deadline)

    def checkpoint(self) -> Checkpoint:
        """It shares only what is immutable, so it can be encoded while steps go on."""
        snapshot = self._guarded("checkpoint", self.engine.checkpoint)
        self.flights.clear()
        self.questions.clear()
        self.unasked.clear()
        self.record(records.Checkpointed())
        return Checkpoint(
            version=__version__,
            settings=msgspec.to_builtins(self.settings.without_logins()),
            wall_ms=self.wall_ms,
            engine=snapshot,
            message_ids=tuple(self.duplicates.ids),
            unacked_digests=tuple(self.duplicates.unacked),
            unsent=tuple(self.unsent),
            unreported=tuple(self.unreported),
            decisions=tuple(self.history.decisions),
            evictions=self.history.all_evictions(),
        )

    def _guarded(self, during: str, step: Callable[P, T], *arguments: P.args, **options: P.kwargs) -> T:
        if self._fault:
            raise self._fault
        try:
            return step(*arguments, **options)
        except Exception as error:
            raise self._break(during, error) from error

    def _break(self, during: str, error: Exception) -> EngineFaultError:
        self.record(records.Fault(during, origin_of(error)))
        self._fault = EngineFaultError(f"a bug in the engine, during {during}: {origin_of(error)}")
        return self._fault


def _abridged(rejections: list[Rejected]) -> list[Rejected]:
    kept, rest = rejections[:MAX_REJECTIONS_PER_MESSAGE], rejections[MAX_REJECTIONS_PER_MESSAGE:]
    if rest:
        cause = f"{len(rest):,} more events were rejected from this line on"
        kept.append(Rejected(path="", cause=cause, line=rest[0].line, message_id=rest[0].message_id))
    return kept
