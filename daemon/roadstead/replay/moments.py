"""Durations and times as people write and read them."""

from datetime import datetime, timedelta
from itertools import pairwise

from roadstead.wire.durations import UNITS_MS, parse_duration
from roadstead.wire.errors import quoted
from roadstead.wire.times import unix_ms

Moment = datetime | timedelta


def parse_moment(text: str) -> Moment:
    """A time, or a duration from the start."""
    try:
        return datetime.fromisoformat(text) if "-" in text else parse_duration(text)
    except ValueError:
        examples = "a time, such as 2026-01-01T12:00:00Z, nor a duration from the start, such as 90 or 2h30m"
        raise ValueError(f"{quoted(text)} is neither {examples}") from None


def moment_ms(moment: Moment, start_ms: int) -> int:
    return unix_ms(moment) if isinstance(moment, datetime) else start_ms + moment // timedelta(milliseconds=1)


def spell_duration(duration_ms: int) -> str:
    """Its two largest units: `2h30m`, `45s`, `0.25s`."""
    if duration_ms < UNITS_MS["m"]:
        return f"{duration_ms / 1000:g}s"
    large, small = next(pair for pair in pairwise(UNITS_MS) if duration_ms >= UNITS_MS[pair[0]])
    whole, rest = divmod(duration_ms, UNITS_MS[large])
    return f"{whole}{large}" + (f"{rest // UNITS_MS[small]}{small}" if rest >= UNITS_MS[small] else "")
