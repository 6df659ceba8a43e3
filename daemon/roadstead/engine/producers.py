"""Follows the producers that number their messages, to know whether the picture has a gap.

A source is in doubt from a reconnection until its producer is heard again, and from a gap until it is
relisted. Only a producer that has relisted can put its source in doubt: nobody could end any other's.
"""

from collections import OrderedDict
from collections.abc import Collection
from enum import StrEnum

from msgspec import Struct

from roadstead.cluster.clock import Clock
from roadstead.wire import InvalidFieldError
from roadstead.wire.errors import quoted
from roadstead.wire.positions import Position
from roadstead_schemas.events import Relist

# Three heartbeats. A producer that is silent for longer has died or lost the broker, and relists later.
_AWAIT_MS = 15_000
_ALIVE_MS = 60_000
_ASK_AGAIN_MS = 60_000
_REMEMBER_MS = 24 * 3600_000
_MAX_PRODUCERS = 50_000

Source = str | None


class Cause(StrEnum):
    UNHEARD = "unheard"
    GAP = "gap"


class Doubt(Struct, frozen=True, array_like=True):
    cause: Cause
    since_ms: int


class _Heard(Struct, frozen=True, array_like=True):
    number: int
    relist: str | None
    at_ms: int


class _Owner(Struct, frozen=True):
    source: Source
    kinds: tuple[str, ...]


class SavedProducers(Struct, frozen=True):
    heard: list[tuple[str, _Heard]] = []
    relisters: list[tuple[Source, str]] = []
    doubts: list[tuple[Source, Doubt]] = []
    owner: _Owner | None = None


class Producers:
    def __init__(self, clock: Clock, saved: SavedProducers) -> None:
        self._clock = clock
        # By producer, least recently heard first.
        self._heard = OrderedDict(saved.heard)
        # The producer that made each source's latest relist, if it numbers its messages.
        self._relisters = dict(saved.relisters)
        self._doubts = dict(saved.doubts)
        self.owner = saved.owner

    @property
    def in_doubt(self) -> bool:
        return bool(self._doubts) and bool(self.gaps() or self.awaited())

    def gaps(self) -> list[Source]:
        return [source for source, doubt in self._doubts.items() if doubt.cause is Cause.GAP]

    def awaited(self) -> dict[Source, int]:
        """When the wait for each producer that has not been heard since the reconnection ends."""
        return {
            source: doubt.since_ms + _AWAIT_MS
            for source, doubt in self._doubts.items()
            if doubt.cause is Cause.UNHEARD and self._clock.elapsed_ms < doubt.since_ms + _AWAIT_MS
        }

    def reconnected(self) -> None:
        for source in self._relisters:
            self._doubts.setdefault(source, Doubt(Cause.UNHEARD, self._clock.elapsed_ms))

    def hear(self, position: Position) -> bool:
        """Returns whether messages before this one are missing."""
        source, now_ms = position.source, self._clock.elapsed_ms
        known = self._heard.pop(position.producer, None)
        latest = known.number if known else 0
        self._forget_old()
        self._heard[position.producer] = _Heard(max(latest, position.number), position.relist, now_ms)
        if position.after > latest and (position.relist or self._is_alive(source)):
            self._doubts[source] = Doubt(Cause.GAP, now_ms)
        if self._relisters.get(source) == position.producer:
            if (doubt := self._doubts.get(source)) and doubt.cause is Cause.UNHEARD:
                del self._doubts[source]
            if position.is_last:
                del self._relisters[source]
        return position.after > latest

    def remind(self, source: Source) -> bool:
        """True once a minute while the source's gap lasts, since a Resync can be lost too."""
        doubt, now_ms = self._doubts.get(source), self._clock.elapsed_ms
        if doubt is None or doubt.cause is not Cause.GAP or now_ms < doubt.since_ms + _ASK_AGAIN_MS:
            return False
        self._doubts[source] = Doubt(Cause.GAP, now_ms)
        return True

    def begin_relist(self, event: Relist) -> bool:
        """Returns whether it ends any doubt: its source's or, if it is exclusive, any source's."""
        sources: Collection[Source] = {*self._relisters, *self._doubts} if event.exclusive else [event.source]
        had_doubt = any(source in self._doubts for source in sources)
        for source in sources:
            self._relisters.pop(source, None)
            self._doubts.pop(source, None)
        sender = next(reversed(self._heard), None)
        if sender is not None and self._heard[sender].relist == event.id:
            self._relisters[event.source] = sender
        if event.exclusive or (self.owner and self.owner.source == event.source):
            self.owner = _Owner(event.source, event.exclusive) if event.exclusive else None
        return had_doubt

    def check_source(self, source: Source, kind: str) -> None:
        """Raises InvalidFieldError if another source has the kind to itself."""
        owner = self.owner
        if owner is None or source == owner.source or kind not in owner.kinds:
            return
        if self._is_alive(owner.source):
            cause = f"only {name_of(owner.source)} may announce a {kind}, since it speaks for the cluster"
            raise InvalidFieldError("source", cause)
        # Should the owner come back, its next message shows as a gap, and its relist sweeps this away.
        self._heard.pop(self._relisters.pop(owner.source, ""), None)
        self.owner = None

    def save(self) -> SavedProducers:
        heard, relisters, doubts = self._heard.items(), self._relisters.items(), self._doubts.items()
        return SavedProducers(list(heard), list(relisters), list(doubts), self.owner)

    def _is_alive(self, source: Source) -> bool:
        heard = self._heard.get(self._relisters.get(source, ""))
        return heard is not None and self._clock.elapsed_ms < heard.at_ms + _ALIVE_MS

    def _forget_old(self) -> None:
        while self._heard and (
            len(self._heard) >= _MAX_PRODUCERS
            or next(iter(self._heard.values())).at_ms + _REMEMBER_MS < self._clock.elapsed_ms
        ):
            self._heard.popitem(last=False)


def name_of(source: Source) -> str:
    return "the unnamed source" if source is None else f"source {quoted(source)}"
