"""A span of a journal, or a file that records a cluster, and the events that would make it happen again."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import msgspec
from msgspec.structs import replace

from roadstead.engine import Engine, Snapshot
from roadstead.engine.intake import Intake
from roadstead.engine.versions import Versions
from roadstead.journal import JournalError, Segment, read_journal, records
from roadstead.manifests import Located
from roadstead.replay.causes import Causes
from roadstead.replay.invalid_objects import is_invalid
from roadstead.replay.moments import Moment, moment_ms
from roadstead.replay.player import Timeline
from roadstead.replay.simulation import Observer
from roadstead.replay.tally import RunTotals
from roadstead.settings import Settings
from roadstead.settings.job_kinds import job_kinds
from roadstead.wire import Input, InvalidFieldError, Unreadable, key_of
from roadstead.wire.positions import Notice
from roadstead.wire.times import spell_time, unix_ms, within_calendar
from roadstead_schemas.batch import CustomJob, Job
from roadstead_schemas.events import Added, Deleted, Modified
from roadstead_schemas.meta import ObjectMeta
from roadstead_schemas.pods import Pod, PodSpec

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
    *,
    admits: Callable[[Settings], bool] = lambda recorded: not recorded.quota.is_external,
) -> Recording:
    """A duration counts from the journal's start for `since`, and from `since` for `until`.

    `admits` is given the recorded settings, and says whether the replay will admit jobs itself.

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
    follower.tell_time()
    kinds = job_kinds(follower.settings.job_kinds) if admits(follower.settings) else None
    causes, outcome = Causes(follower.engine, start_ms, kinds), tally_type(follower.engine)
    follower.observers = [causes, outcome]
    if follower.follow_to(until_ms) and until_ms is not None:
        follower.move_clock(until_ms)
    follower.tell_time()
    outcome.close()
    return Recording(follower.settings, start_ms, follower.now_ms, _located(causes, str(path)), outcome)


def shows_outcomes(events: Sequence[Located]) -> bool:
    """Whether, as time passes, a pod that waited gets a node or a job that was suspended is resumed."""
    waiting, is_timed = set[tuple[type, str]](), False
    for event in (each.event for each in events if isinstance(each.event, Added | Modified)):
        is_timed |= event.at is not None
        if isinstance(manifest := event.object, Pod | Job | CustomJob):
            if not manifest.spec.node_name if isinstance(manifest, Pod) else manifest.spec.suspend:
                waiting.add((type(manifest), key_of(manifest)))
            elif is_timed and (type(manifest), key_of(manifest)) in waiting:
                return True
    return False


def causes_in(events: Sequence[Located], settings: Settings) -> tuple[list[Located], tuple[int, int]]:
    """As for a journal, with their first and last time. Raises ManifestError."""
    engine = Engine(replace(settings, take_every_pod=True, require_sync=False))
    start_ms = now_ms = Timeline(events).start_ms
    engine.advance(0, within_calendar(start_ms))
    causes = Causes(engine, start_ms, None if settings.quota.is_external else job_kinds(settings.job_kinds))
    for located in events:
        if (at := getattr(located.event, "at", None)) and unix_ms(at) > now_ms:
            causes.time_passes(unix_ms(at) - now_ms)
            now_ms = unix_ms(at)
        try:
            engine.apply(located.event)
        except InvalidFieldError as error:
            if not located.is_invalid:
                raise located.error(error.path, error.cause) from None
        causes.applied(located.event)
    return _located(causes, events[0].file), (start_ms, now_ms)


def _located(causes: Causes, file: str) -> list[Located]:
    return [
        Located(event, file, 0, is_invalid=not isinstance(event, Deleted) and is_invalid(event.object))
        for event in causes.events()
    ]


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

    def tell_time(self) -> None:
        """The engine counts hours by its own clock, which stands still between recorded steps."""
        self.engine.advance(self.engine.elapsed_ms, self.now_ms)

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
        self._catch_up_with_unreadable_pods(snapshot, versions)

    def _catch_up_with_unreadable_pods(self, snapshot: Snapshot, versions: Versions) -> None:
        """They are not among the snapshot's objects."""
        closed = msgspec.convert(snapshot.parts.get(Intake.name, {}), dict[str, str])
        for key in sorted(self.engine.view.unreadable_pods.keys() - closed.keys()):
            self._apply(Deleted(object=_bare_pod(key), source=self.engine.source_of(Pod.__name__, key)))
        for key, node_name in closed.items():
            version = versions.known[Pod.__name__][key]
            remains = Added(object=_bare_pod(key, version.uid, node_name), source=version.source)
            self._apply(Unreadable("", "was unreadable in an earlier run", remains))

    def _apply(self, event: Input | Notice) -> None:
        try:
            with suppress(InvalidFieldError):
                self.engine.apply(event)
        except Exception as error:
            # The daemon survived this event by setting it aside, and so must a replay of that day.
            self._warn(
                f"an event at {spell_time(self.now_ms)} trips a bug and is left out: {type(error).__name__}"
            )
            return
        if not isinstance(event, Notice):
            for observer in self.observers:
                observer.applied(event)


def _bare_pod(key: str, uid: str | None = None, node_name: str = "") -> Pod:
    namespace, _, name = key.partition("/")
    return Pod(
        metadata=ObjectMeta(name=name, namespace=namespace, uid=uid), spec=PodSpec(node_name=node_name)
    )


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
