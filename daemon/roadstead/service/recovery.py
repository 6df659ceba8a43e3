"""Rebuilds the state from a journal.

Recorded decisions are taken as facts and nothing is decided again, so this works under another
release or configuration. An event that trips a bug is set aside, and the rebuilding starts over.
"""

import asyncio
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from roadstead.journal import DamagedJournalError, JournalError, records
from roadstead.journal.records import Checkpoint, Step
from roadstead.journal.store import Source
from roadstead.service.quarantine import substitute_for
from roadstead.service.state import State, origin_of
from roadstead.settings import Settings
from roadstead.wire import Input, InvalidFieldError
from roadstead.wire.positions import Notice
from roadstead_schemas import Rejected

_EVENTS_PER_TURN = 2000
# A load that is cancelled runs on, and the next must not take as much memory again meanwhile.
_LOADER = ThreadPoolExecutor(1)

# The number of a message since the checkpoint, and of an event in it.
_Place = tuple[int, int]


@dataclass(frozen=True, slots=True)
class _Trip:
    position: _Place
    event: Input | Notice
    message_id: str | None
    origin: str


@dataclass(slots=True)
class Follower:
    """Keeps a state abreast of a journal's steps."""

    state: State
    is_empty: bool
    substitutes: dict[_Place, Input] = field(default_factory=dict)
    # With any of these, the state cannot be trusted.
    trips: list[_Trip] = field(default_factory=list)
    rejections: list[Rejected] = field(default_factory=list)
    # The fault that ended the latest run, if one did.
    fault: records.Fault | None = None
    _messages: int = 0

    @classmethod
    async def at(cls, settings: Settings, read: Callable[[], Checkpoint | None]) -> "Follower":
        """In a thread: a large snapshot takes longer to load than health checks and the Lease wait."""

        def load() -> "Follower":
            checkpoint = read()
            # A run that died before its first step has left a checkpoint, but has asked for no relist.
            is_empty = checkpoint is None or not checkpoint.engine.epoch
            return cls(State(settings, checkpoint), is_empty)

        return await asyncio.get_running_loop().run_in_executor(_LOADER, load)

    async def follow(self, steps: Iterable[Step], on_progress: Callable[[], None]) -> None:
        since_turn = 0
        for step in steps:
            self._adopt(step)
            since_turn += len(step.events) if type(step) is records.Take else 1
            if since_turn >= _EVENTS_PER_TURN:
                since_turn = 0
                on_progress()
                await asyncio.sleep(0)

    def _adopt(self, step: Step) -> None:
        state = self.state
        match step:
            case records.Take():
                self._take(step)
            case records.Advance():
                state.advance(step.elapsed_ms, step.wall_ms)
            case records.Decide() | records.Answered():
                for decision in step.decisions:
                    state.engine.adopt(decision)
                state.unsent.extend(step.decisions)
                state.history.note(step.decisions)
            case records.Confirm():
                state.confirm(step.seq)
            case records.Settle():
                state.settle(step.digests, step.reported)
            case records.Start():
                state.start(step.epoch, resync=step.resync)
                self.is_empty, self.fault = False, None
            case records.Fault():
                self.fault = step

    def _take(self, step: records.Take) -> None:
        self._messages += 1
        self.state.note(step)
        for index, recorded in enumerate(step.events):
            event = self.substitutes.get((self._messages, index), recorded) if self.substitutes else recorded
            try:
                self.state.engine.apply(event)
            except InvalidFieldError:
                continue
            except Exception as error:
                self.trips.append(_Trip((self._messages, index), event, step.message_id, origin_of(error)))


async def recover(settings: Settings, source: Source, on_progress: Callable[[], None]) -> Follower:
    try:
        return await _recover(settings, source, on_progress)
    except JournalError:
        raise
    except Exception as error:
        # It would do so at every start, so it is reported as something that a restart cannot mend.
        raise DamagedJournalError(
            f"the journal trips a bug in the engine: {origin_of(error.__cause__ or error)}; "
            "start another release, or move the journal away and relist"
        ) from error


async def _recover(settings: Settings, source: Source, on_progress: Callable[[], None]) -> Follower:
    substitutes: dict[_Place, Input] = {}
    rejections: dict[_Place, Rejected] = {}
    while True:
        follower = await Follower.at(settings, source.checkpoint)
        follower.substitutes = substitutes
        try:
            await follower.follow(source.steps(), on_progress)
        except Exception:
            if not follower.trips:
                raise
        if not follower.trips:
            follower.rejections = list(rejections.values())
            return follower
        # A later trip may be only the first one's after-effect, unless it is the same bug.
        for trip in follower.trips:
            if trip.origin == follower.trips[0].origin:
                substitutes[trip.position] = substitute_for(trip.event)
                cause = f"set aside, because it trips a bug in the engine: {trip.origin}"
                report = Rejected(path="", cause=cause, message_id=trip.message_id, event=trip.event)
                rejections.setdefault(trip.position, report)
