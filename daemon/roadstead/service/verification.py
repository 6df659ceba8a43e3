"""Derives a journal's decisions again, from its snapshots and steps, and compares."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise, zip_longest

import msgspec

from roadstead import __version__
from roadstead.engine import Engine
from roadstead.journal import JournalError, Segment, records
from roadstead.journal.records import Step
from roadstead.service.state import origin_of
from roadstead.wire import InvalidFieldError
from roadstead_schemas import Decision


class DifferenceError(Exception):
    def __init__(self, what: str, recorded: object, derived: object) -> None:
        super().__init__(what)
        self.recorded = msgspec.json.encode(recorded).decode()
        self.derived = msgspec.json.encode(derived).decode()


@dataclass(slots=True)
class Span:
    """What became of one segment."""

    number: int
    decisions: int = 0
    # Why it was not checked, if it was not.
    excuse: str | None = None


def verify(segments: Sequence[Segment]) -> Iterator[Span]:
    """Raises DifferenceError at the first difference.

    It starts afresh from every snapshot, which shows that each one holds all that affects decisions.
    """
    engine: Engine | None = None
    excuse = "it has no snapshot to start from"
    for segment in segments:
        try:
            checkpoint, steps = segment.checkpoint(), list(segment.steps())
        except JournalError:
            if not segment.was_pruned:
                raise
            engine, excuse = None, "the daemon has deleted it, or its snapshot, meanwhile"
            checkpoint, steps = None, []
        if checkpoint:
            engine, excuse = None, f"it was written by release {checkpoint.version}"
            if checkpoint.version == __version__:
                engine = Engine.restore(checkpoint.recorded_settings(), checkpoint.engine)
        span = Span(segment.number, excuse=None if engine else excuse)
        for step, following in pairwise([*steps, None]):
            assert step is not None
            if isinstance(step, records.Decide | records.Answered):
                span.decisions += len(step.decisions)
            broke = isinstance(following, records.Fault) and following.during == "apply"
            if engine and not broke:
                check_step(engine, step, f"segment {segment.number}")
        yield span


def check_step(engine: Engine, step: Step, place: str) -> None:
    try:
        _take(engine, step, place)
    except DifferenceError:
        raise
    except Exception as error:
        raise DifferenceError(
            f"{place}, after seq {engine.seq}", type(step).__name__, origin_of(error)
        ) from error


def _take(engine: Engine, step: Step, place: str) -> None:
    match step:
        case records.Take():
            for event in step.events:
                with suppress(InvalidFieldError):
                    engine.apply(event)
        case records.Advance():
            engine.advance(step.elapsed_ms, step.wall_ms)
        case records.Begin():
            if (cycle := engine.begin()) != step.cycle:
                raise DifferenceError(f"{place}, the cycle after seq {engine.seq}", step.cycle, cycle)
        case records.Decide():
            _compare(step.decisions, engine.decide(step.cycle).decisions, place)
        case records.Answered():
            _compare(step.decisions, engine.answer(step.answer).decisions, place)
        case records.Finish():
            engine.finish(step.cycle)
        case records.Start():
            engine.start(step.epoch, resync=step.resync)
        case records.Checkpointed():
            engine.checkpoint()


def _compare(recorded: Sequence[Decision], derived: Sequence[Decision], place: str) -> None:
    for one, other in zip_longest(recorded, derived):
        if one != other:
            raise DifferenceError(f"{place}, seq {(one or other).seq}", one, other)
