"""Whether the picture is whole: open relists, gaps, and the Resync and Synced decisions that are owed."""

from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec import Struct

from roadstead.cluster.clock import Clock, Deadline
from roadstead.cluster.controller import Controller
from roadstead.cluster.outbox import Outbox
from roadstead.engine.producers import Producers, SavedProducers, Source, name_of
from roadstead.samples import Sample
from roadstead.wire.positions import Position
from roadstead_schemas import Decision
from roadstead_schemas.decisions import Resync, Synced
from roadstead_schemas.events import Relist

_IDLE_LIMIT_MS = 60_000
_EMPTY_START = "the scheduler started with no state"


class OpenRelist(Struct):
    id: str
    source: Source
    # By kind, the keys that were known and have not been announced again.
    unannounced: dict[str, set[str]]
    active_ms: int
    complained: bool = False
    exclusive: tuple[str, ...] = ()
    # Events were lost before it, or may have been.
    follows_gap: bool = False


class _Saved(Struct, frozen=True):
    open: list[OpenRelist]
    owed_synced: list[str]
    owes_resync: bool
    has_synced: bool
    unreported_gaps: list[Source] = []
    producers: SavedProducers = SavedProducers()
    unlisted: tuple[str, ...] = ()


class Relists(Controller):
    """Its deadlines are on elapsed time, since the timers' clock stands still while decisions are blocked."""

    name = "relists"

    def __init__(self, clock: Clock, outbox: Outbox, *, require_sync: bool) -> None:
        self._clock = clock
        self._outbox = outbox
        self._require_sync = require_sync
        self.producers = Producers(clock, SavedProducers())
        self.open: dict[Source, OpenRelist] = {}
        self._owed_synced: list[str] = []
        self.owes_resync = False
        self._unreported_gaps: dict[Source, None] = {}
        self._has_synced = False
        self._gap_count = 0
        self.unlisted: tuple[str, ...] = ()

    @property
    def blocks_decisions(self) -> bool:
        return self._is_incomplete or (self._require_sync and not self._has_synced)

    @property
    def has_news(self) -> bool:
        if self.owes_resync or self._unreported_gaps:
            return True
        if self._is_incomplete:
            return any(not relist.complained for relist in self._overdue())
        return bool(self._owed_synced)

    def unready_reason(self) -> str | None:
        if overdue := self._overdue():
            return _idle_message(overdue[0])
        if gaps := self.producers.gaps():
            return f"{_gap_message(gaps[0])}; waiting for its relist"
        return "waiting for a first relist" if self._require_sync and not self._has_synced else None

    def hear(self, position: Position) -> None:
        source = position.source
        if self.producers.hear(position):
            self._gap_count += 1
            self._outbox.warn(f"{_gap_message(source)}; asking for a relist")
            self._unreported_gaps[source] = None
            if source in self.producers.gaps():
                # Its SYNCED would sweep away the objects that the lost messages announced.
                self.open.pop(source, None)
        elif self.producers.remind(source):
            self._unreported_gaps[source] = None

    def begin(self, event: Relist, known: dict[str, set[str]]) -> None:
        follows_gap = self.producers.begin_relist(event)
        for source in [*self.open, *self._unreported_gaps] if event.exclusive else [event.source]:
            self._unreported_gaps.pop(source, None)
            if superseded := self.open.pop(source, None):
                follows_gap |= superseded.follows_gap
        self.open[event.source] = OpenRelist(
            event.id,
            event.source,
            known,
            self._clock.elapsed_ms,
            exclusive=event.exclusive,
            follows_gap=follows_gap,
        )

    def announce(self, source: Source, kind: str, key: str, *, is_update: bool) -> bool:
        """Note that the object was mentioned, and say whether that was as part of a relist."""
        relist = self.open.get(source)
        if relist is None or kind not in relist.unannounced:
            return False
        # Updates to what is listed already go on while the rest of the list is stuck.
        if key in relist.unannounced[kind] or not is_update:
            relist.unannounced[kind].discard(key)
            relist.active_ms, relist.complained = self._clock.elapsed_ms, False
        return True

    def end(self, relist_id: str, source: Source) -> OpenRelist | None:
        """A SYNCED need not repeat its relist's source."""
        matching = [
            relist.source
            for relist in self.open.values()
            if relist.id == relist_id and source in (None, relist.source)
        ]
        if not matching:
            return None
        self._owed_synced.append(relist_id)
        self._has_synced = True
        return self.open.pop(source if source in matching else matching[0])

    def idle_deadline(self) -> Deadline | None:
        ends = [relist.active_ms + _IDLE_LIMIT_MS for relist in self.open.values() if not relist.complained]
        ends += self.producers.awaited().values()
        return Deadline(min(ends)) if ends else None

    def issue_news(self) -> bool:
        """Returns whether a relist was acknowledged, after which unconfirmed decisions are repeated."""
        reasons = [_EMPTY_START] * self.owes_resync + [_gap_message(gap) for gap in self._unreported_gaps]
        reasons += [_idle_message(relist) for relist in self._overdue() if not relist.complained]
        if reasons:
            self.adopt(self._outbox.issue(Resync, reason="; ".join(reasons)))
        owed = [] if self._is_incomplete else list(self._owed_synced)
        for relist_id in owed:
            self.adopt(self._outbox.issue(Synced, id=relist_id))
        return bool(owed)

    def adopt(self, decision: Decision) -> None:
        if isinstance(decision, Resync):
            self.owes_resync = False
            self._unreported_gaps.clear()
            for relist in self._overdue():
                relist.complained = True
        elif isinstance(decision, Synced) and decision.id in self._owed_synced:
            self._owed_synced.remove(decision.id)

    def save(self) -> _Saved:
        return _Saved(
            [_copy(relist) for relist in self.open.values()],
            list(self._owed_synced),
            self.owes_resync,
            self._has_synced,
            list(self._unreported_gaps),
            self.producers.save(),
            self.unlisted,
        )

    def load(self, saved: Any) -> None:
        state = msgspec.convert(saved, _Saved)
        self.open = {relist.source: _copy(relist) for relist in state.open}
        self._owed_synced = list(state.owed_synced)
        self.owes_resync, self._has_synced = state.owes_resync, state.has_synced
        self._unreported_gaps = dict.fromkeys(state.unreported_gaps)
        self.producers, self.unlisted = Producers(self._clock, state.producers), state.unlisted

    def samples(self) -> Iterable[Sample]:
        overdue, gaps = len(self._overdue()), len(self.producers.gaps())
        yield Sample("roadstead_open_relists", "gauge", "Relists under way.", (), {(): len(self.open)})
        yield Sample(
            "roadstead_overdue_relists", "gauge", "Relists that have been idle for 60 s.", (), {(): overdue}
        )
        yield Sample(
            "roadstead_open_gaps", "gauge", "Sources that lost events and are not relisted.", (), {(): gaps}
        )
        yield Sample(
            "roadstead_gaps_total", "counter", "Times that events were found lost.", (), {(): self._gap_count}
        )
        meaning = "Kinds that their producer could not list."
        yield Sample("roadstead_unlisted_kinds", "gauge", meaning, (), {(): len(self.unlisted)})

    @property
    def _is_incomplete(self) -> bool:
        return bool(self.open) or self.producers.in_doubt

    def _overdue(self) -> list[OpenRelist]:
        now_ms = self._clock.elapsed_ms
        return [relist for relist in self.open.values() if now_ms >= relist.active_ms + _IDLE_LIMIT_MS]


def _copy(relist: OpenRelist) -> OpenRelist:
    return msgspec.structs.replace(
        relist, unannounced={kind: set(keys) for kind, keys in relist.unannounced.items()}
    )


def _idle_message(relist: OpenRelist) -> str:
    return f"relist {relist.id!r} has been idle for {_IDLE_LIMIT_MS // 1000} s"


def _gap_message(source: Source) -> str:
    return f"events of {name_of(source)} were lost"
