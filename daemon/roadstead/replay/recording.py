"""A span of a journal: what happened in it, and the events that would make it happen again."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from roadstead.engine import Engine, Snapshot
from roadstead.engine.versions import Versions
from roadstead.journal import JournalError, Segment, read_journal, records
from roadstead.manifests import Located
from roadstead.replay.causes import Causes
from roadstead.replay.moments import Moment, moment_ms
from roadstead.replay.simulation import Observer
from roadstead.replay.tally import RunTotals
from roadstead.settings import Settings
from roadstead.wire import Input, InvalidFieldError, key_of
from roadstead.wire.positions import Notice
from roadstead.wire.times import spell_time
from roadstead_schemas.events import Added, Deleted

_Step = records.Step | records.Checkpoint


@dataclass(frozen=True, slots=True)
class Recording:
    # The settings in force at its start.
    settings: Settings
    start_ms: int
    end_ms: int
    # The starting state, then the causes of all that followed.
    events: list[Located]
    outcome: RunTotals


def read_recording(
    path: Path,
    since: Moment | None,
    until: Moment | None,
    warn: Callable[[str], None],
    tally_type: type[RunTotals] = RunTotals,
) -> Recording:
    """A duration counts from the journal's start for `since`, and from `since` for `until`.

    Raises JournalError, also for a span that the journal does not reach.
    """
    segments = read_journal(path)
    checkpoint = _checkpoint_of(segments[0])
    # A new engine has not been told the time when its first snapshot is taken.
    times = (step.wall_ms for step in _steps_in(segments) if isinstance(step, records.Advance))
    first_ms = checkpoint.wall_ms or next(times, 0)
    start_ms = first_ms if since is None else moment_ms(since, first_ms)
    until_ms = None if until is None else moment_ms(until, start_ms)
    if start_ms < first_ms:
        warn(f"{path}: the journal starts only at {spell_time(first_ms)}")
        start_ms = first_ms
    if until_ms is not None and until_ms < start_ms:
        raise JournalError(f"{path}: --until is before the start, which is {spell_time(start_ms)}")
    starts = [segment for segment in segments if segment.snapshot_path.exists()]
    if later := bisect_right(starts, start_ms, lo=1, key=lambda each: _checkpoint_of(each).wall_ms) - 1:
        checkpoint, segments = _checkpoint_of(starts[later]), segments[segments.index(starts[later]) :]

    follower = _Follower(checkpoint, _steps_in(segments), warn)
    if not follower.follow_to(start_ms - 1) and max(follower.now_ms, first_ms) < start_ms:
        raise JournalError(f"{path}: the journal ends at {spell_time(follower.now_ms)}, before --since")
    follower.now_ms = start_ms
    causes, outcome = Causes(follower.engine, start_ms), tally_type(follower.engine)
    follower.observers = [causes, outcome]
    if follower.follow_to(until_ms) and until_ms is not None:
        follower.move_clock(until_ms)
    outcome.close()
    events = [Located(event, str(path), 0) for event in causes.events()]
    return Recording(follower.settings, start_ms, follower.now_ms, events, outcome)


class _Follower:
    """Takes recorded decisions as facts, as recovery does. Its clock is the wall's, held from going back."""

    def __init__(
        self, checkpoint: records.Checkpoint, steps: Iterator[_Step], warn: Callable[[str], None]
    ) -> None:
        self.settings = checkpoint.recorded_settings()
        self.engine = Engine.restore(self.settings, checkpoint.engine)
        self.now_ms = checkpoint.wall_ms
        self.observers: list[Observer] = []
        self._steps = steps
        self._warn = warn

    def follow_to(self, last_ms: int | None) -> bool:
        """Returns whether the journal goes on beyond that time."""
        for step in self._steps:
            match step:
                case records.Advance() | records.Checkpoint() if (
                    last_ms is not None and step.wall_ms > last_ms
                ):
                    self._steps = chain([step], self._steps)
                    return True
                case records.Advance():
                    self.move_clock(step.wall_ms)
                    self.engine.advance(step.elapsed_ms, step.wall_ms)
                case records.Checkpoint():
                    self.move_clock(step.wall_ms)
                    self._catch_up(step.engine)
                case records.Take():
                    for event in step.events:
                        self._apply(event)
                case records.Decide() | records.Answered():
                    for observer in self.observers:
                        observer.decided(step.decisions)
                    for decision in step.decisions:
                        self.engine.adopt(decision)
                case records.Start():
                    self.engine.start(step.epoch, resync=step.resync)
        return False

    def move_clock(self, time_ms: int) -> None:
        if time_ms > self.now_ms:
            for observer in self.observers:
                observer.time_passes(time_ms - self.now_ms)
            self.now_ms = time_ms

    def _catch_up(self, snapshot: Snapshot) -> None:
        """Another replica may have led since the last step here, so a new run's state is a relist."""
        versions = Versions()
        versions.load(snapshot.parts[versions.name])
        for manifest in self.engine.checkpoint().objects:
            if key_of(manifest) not in versions.known[type(manifest).__name__]:
                self._apply(Deleted(object=manifest))
        for manifest in snapshot.objects:
            version = versions.known[type(manifest).__name__].get(key_of(manifest))
            self._apply(Added(object=manifest, source=version.source if version else None))

    def _apply(self, event: Input | Notice) -> None:
        try:
            self.engine.apply(event)
        except InvalidFieldError:
            return
        except Exception as error:
            # The daemon survived this event by setting it aside, and so must a replay of that day.
            self._warn(
                f"an event at {spell_time(self.now_ms)} trips a bug and is left out: {type(error).__name__}"
            )
            return
        if not isinstance(event, Notice):
            for observer in self.observers:
                observer.applied(event)


def _steps_in(segments: list[Segment]) -> Iterator[_Step]:
    for segment in segments:
        for step in segment.steps():
            is_restart = isinstance(step, records.Start) and segment is not segments[0]
            if is_restart and (checkpoint := segment.checkpoint()):
                yield checkpoint
            yield step


def _checkpoint_of(segment: Segment) -> records.Checkpoint:
    if (checkpoint := segment.checkpoint()) is None:
        raise JournalError(f"{segment.snapshot_path}: was removed while it was being read; try again")
    return checkpoint
