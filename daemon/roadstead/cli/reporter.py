"""Passes on a replay's decisions as they are made, and counts them."""

import sys
from collections import Counter

import msgspec
import typer

from roadstead.explain.words import counted
from roadstead.replay.moments import spell_duration
from roadstead.replay.simulation import Observer
from roadstead.wire import Input
from roadstead_schemas import Decision


class Reporter(Observer):
    def __init__(self, *, prints_json: bool, keeps_decisions: bool) -> None:
        self.decisions: list[Decision] = []
        self._encode = msgspec.json.Encoder().encode_lines if prints_json else None
        self._keeps_decisions = keeps_decisions
        self._events = self._span_ms = 0
        self._counts = Counter[type]()

    def applied(self, event: Input) -> None:
        self._events += 1

    def decided(self, decisions: list[Decision]) -> None:
        self._counts.update(map(type, decisions))
        if self._encode:
            sys.stdout.buffer.write(self._encode(decisions))
        if self._keeps_decisions:
            self.decisions += decisions

    def time_passes(self, duration_ms: int) -> None:
        self._span_ms += duration_ms

    def describe(self) -> str:
        """Safe to call from another thread."""
        return self._totals() if self._events else "reading the input"

    def close(self) -> None:
        if self._encode:
            sys.stdout.flush()
            typer.echo(self._totals(), err=True)

    def _totals(self) -> str:
        counts = ", ".join(f"{count:,} {kind.__name__}" for kind, count in self._counts.copy().items())
        span = f" over {spell_duration(self._span_ms)}" if self._span_ms else ""
        return f"replayed {counted(self._events, 'event')}{span}: {counts or 'no decisions'}"
