"""Open relists, and the Resync and Synced decisions that are owed."""

from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec import Struct

from roadstead.cluster.clock import Clock, Deadline
from roadstead.cluster.controller import Controller
from roadstead.cluster.outbox import Outbox
from roadstead.readings import Reading
from roadstead_schemas import Decision
from roadstead_schemas.decisions import Resync, Synced
from roadstead_schemas.events import Relist

_IDLE_LIMIT_MS = 60_000
_EMPTY_START = "the scheduler started with no state"


class OpenRelist(Struct):
    id: str
    source: str | None
    # By kind, the keys that were known and have not been announced again.
    unannounced: dict[str, set[str]]
    active_ms: int
    complained: bool = False


class _Saved(Struct, frozen=True):
    open: list[OpenRelist]
    owed_synced: list[str]
    owes_resync: bool
    has_synced: bool


class Relists(Controller):
    """Its deadlines are on elapsed time, since the timers' clock stands still during a relist."""

    name = "relists"

    def __init__(self, clock: Clock, outbox: Outbox, *, require_sync: bool) -> None:
        self._clock = clock
        self._outbox = outbox
        self._require_sync = require_sync
        self.open: dict[str | None, OpenRelist] = {}
        self._owed_synced: list[str] = []
        self.owes_resync = False
        self._has_synced = False

    @property
    def blocks_decisions(self) -> bool:
        return bool(self.open) or (self._require_sync and not self._has_synced)

    @property
    def has_news(self) -> bool:
        if self.open:
            return self.owes_resync or any(not each.complained for each in self._overdue())
        return self.owes_resync or bool(self._owed_synced)

    def unready_reason(self) -> str | None:
        if overdue := self._overdue():
            return _idle_message(overdue[0])
        return "waiting for a first relist" if self._require_sync and not self._has_synced else None

    def begin(self, event: Relist, known: dict[str, set[str]]) -> None:
        self.open.pop(event.source, None)
        self.open[event.source] = OpenRelist(event.id, event.source, known, self._clock.elapsed_ms)

    def announce(self, source: str | None, kind: str, key: str) -> bool:
        """Note that the object was mentioned, and say whether that was as part of a relist."""
        relist = self.open.get(source)
        if relist is None or kind not in relist.unannounced:
            return False
        relist.unannounced[kind].discard(key)
        relist.active_ms, relist.complained = self._clock.elapsed_ms, False
        return True

    def end(self, relist_id: str, source: str | None) -> OpenRelist | None:
        """A SYNCED need not repeat its relist's source."""
        matching = [
            each for each in self.open.values() if each.id == relist_id and source in (None, each.source)
        ]
        if not matching:
            return None
        self._owed_synced.append(relist_id)
        self._has_synced = True
        return self.open.pop(source if source in [each.source for each in matching] else matching[0].source)

    def idle_deadline(self) -> Deadline | None:
        waiting = [each.active_ms + _IDLE_LIMIT_MS for each in self.open.values() if not each.complained]
        return Deadline(min(waiting)) if waiting else None

    def issue_news(self) -> bool:
        """Returns whether a relist was acknowledged, after which unconfirmed decisions are repeated."""
        reasons = [_idle_message(each) for each in self._overdue() if not each.complained]
        for reason in [_EMPTY_START] * self.owes_resync + reasons:
            self.adopt(self._outbox.issue(Resync, reason=reason))
        owed = [] if self.open else list(self._owed_synced)
        for relist_id in owed:
            self.adopt(self._outbox.issue(Synced, id=relist_id))
        return bool(owed)

    def adopt(self, decision: Decision) -> None:
        if isinstance(decision, Resync):
            self.owes_resync = False
            for relist in self._overdue():
                relist.complained = True
        elif isinstance(decision, Synced) and decision.id in self._owed_synced:
            self._owed_synced.remove(decision.id)

    def save(self) -> _Saved:
        relists = [_copy(each) for each in self.open.values()]
        return _Saved(relists, list(self._owed_synced), self.owes_resync, self._has_synced)

    def load(self, saved: Any) -> None:
        state = msgspec.convert(saved, _Saved)
        self.open = {each.source: _copy(each) for each in state.open}
        self._owed_synced = list(state.owed_synced)
        self.owes_resync, self._has_synced = state.owes_resync, state.has_synced

    def readings(self) -> Iterable[Reading]:
        yield Reading("roadstead_open_relists", "gauge", "Relists under way.", (), {(): len(self.open)})
        overdue = {(): len(self._overdue())}
        yield Reading(
            "roadstead_overdue_relists", "gauge", "Relists that have been idle for 60 s.", (), overdue
        )

    def _overdue(self) -> list[OpenRelist]:
        return [
            each for each in self.open.values() if self._clock.elapsed_ms >= each.active_ms + _IDLE_LIMIT_MS
        ]


def _copy(relist: OpenRelist) -> OpenRelist:
    return msgspec.structs.replace(
        relist, unannounced={kind: set(keys) for kind, keys in relist.unannounced.items()}
    )


def _idle_message(relist: OpenRelist) -> str:
    return f"relist {relist.id!r} has been idle for {_IDLE_LIMIT_MS // 1000} s"
