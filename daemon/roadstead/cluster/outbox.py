"""Numbers and stamps decisions, and holds them and warnings until the driver takes them."""

from typing import Any, TypeVar

from roadstead.cluster.clock import Clock
from roadstead.wire.times import spell_time
from roadstead_schemas import Decision

DecisionT = TypeVar("DecisionT", bound=Decision)

_MAX_WARNINGS = 1000


class Outbox:
    def __init__(self, clock: Clock) -> None:
        self.epoch = ""
        self.seq = 0
        self._clock = clock
        self._stamp = (0, spell_time(0))
        self._decisions: list[Decision] = []
        self._warnings: dict[str, None] = {}

    def issue(self, kind: type[DecisionT], /, **fields: Any) -> DecisionT:
        """Only while a cycle is being decided, and never inside a plan."""
        if self._stamp[0] != self._clock.wall_ms:
            self._stamp = (self._clock.wall_ms, spell_time(self._clock.wall_ms))
        self.seq += 1
        fields["epoch"], fields["seq"], fields["at"] = self.epoch, self.seq, self._stamp[1]
        decision: Any = kind(**fields)
        self._decisions.append(decision)
        return decision  # type: ignore[no-any-return]

    def warn(self, message: str) -> None:
        if len(self._warnings) < _MAX_WARNINGS:
            self._warnings[message] = None

    def take_decisions(self) -> list[Decision]:
        decisions, self._decisions = self._decisions, []
        return decisions

    def take_warnings(self) -> list[str]:
        warnings, self._warnings = self._warnings, {}
        return list(warnings)
