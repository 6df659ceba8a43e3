"""The engine as it was at a past moment of a journal.

Where it can, it takes the journal's steps again, which gives the queue exactly, with its flights and wakes.
Under another release, or if that goes astray, it takes the recorded decisions as facts, as recovery does.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from roadstead import __version__
from roadstead.engine import Engine
from roadstead.explain.history import History
from roadstead.journal import JournalError, Segment, records
from roadstead.service.verification import DifferenceError, check_step
from roadstead.wire.times import spell_time
from roadstead_schemas.decisions import Bind


class _Mark(NamedTuple):
    """A segment's index, and how many of its steps have been taken."""

    segment: int
    steps: int


class TimeTravel:
    """Its methods raise JournalError. Each engine is given to `prepare` before it takes a step."""

    def __init__(
        self, segments: Sequence[Segment], prepare: Callable[[Engine], None], warn: Callable[[str], None]
    ) -> None:
        self._segments = segments
        self._prepare = prepare
        self._warn = warn

    def first_time_ms(self) -> int:
        return next((step.wall_ms for _, step in self._steps() if isinstance(step, records.Advance)), 0)

    def at(self, wall_ms: int | None, seq: int | None, pod: str) -> tuple[Engine, History]:
        """At a time, or just after the step that made a decision, or else at the end.

        If the pod's last Bind is in an earlier segment, that is replayed first.
        """
        if wall_ms is not None and wall_ms < (first_ms := self.first_time_ms()):
            raise JournalError(f"the journal starts only at {spell_time(first_ms)}")
        history, end, bound = History(), _Mark(0, 0), None
        for mark, step in self._steps():
            if wall_ms is not None and isinstance(step, records.Advance) and step.wall_ms > wall_ms:
                break
            end = mark
            if isinstance(step, records.Decide | records.Answered) and step.decisions:
                history.note(step.decisions)
                if any(
                    type(each) is Bind and each.pod == pod and not each.repeats for each in step.decisions
                ):
                    bound = mark
                if seq is not None and step.decisions[-1].seq >= seq:
                    break
        if seq is not None and not any(each.seq == seq for each in history.decisions):
            raise JournalError(f"the journal holds no decision {seq}")
        if bound is not None and bound.segment != end.segment:
            self._engine_at(bound)
        return self._engine_at(end), history

    def _steps(self) -> Iterator[tuple[_Mark, records.Step]]:
        for index, segment in enumerate(self._segments):
            yield from ((_Mark(index, taken), step) for taken, step in enumerate(segment.steps(), 1))

    def _engine_at(self, end: _Mark) -> Engine:
        starts = (
            index for index in range(end.segment, -1, -1) if self._segments[index].snapshot_path.exists()
        )
        first = next(starts, 0)
        if (checkpoint := self._segments[first].checkpoint()) is None:
            raise JournalError("a snapshot was removed while the journal was being read; try again")
        steps = [step for segment in self._segments[first : end.segment] for step in segment.steps()]
        steps += islice(self._segments[end.segment].steps(), end.steps)
        if checkpoint.version == __version__:
            with suppress(DifferenceError):
                engine = self._restored(checkpoint)
                for step in steps:
                    check_step(engine, step, "")
                return engine
        self._warn(
            "its decisions cannot be derived again here, so places in the queue and wakes are not exact"
        )
        engine = self._restored(checkpoint)
        for step in steps:
            _adopt(engine, step)
        return engine

    def _restored(self, checkpoint: records.Checkpoint) -> Engine:
        engine = Engine.restore(checkpoint.recorded_settings(), checkpoint.engine)
        self._prepare(engine)
        return engine


def _adopt(engine: Engine, step: records.Step) -> None:
    if isinstance(step, records.Decide | records.Answered):
        for decision in step.decisions:
            engine.adopt(decision)
    elif isinstance(step, records.Take | records.Advance | records.Start):
        # An event that trips a bug was set aside by the daemon too.
        with suppress(DifferenceError):
            check_step(engine, step, "")
