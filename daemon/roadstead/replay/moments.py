"""Durations and times as people write and read them."""

import re
from datetime import datetime, timedelta
from itertools import pairwise

from roadstead.wire.errors import quoted
from roadstead.wire.times import unix_ms

Moment = datetime | timedelta

_UNITS_MS = {"d": 86_400_000, "h": 3_600_000, "m": 60_000, "s": 1000, "ms": 1}
_NUMBER = r"(?:[0-9]{1,12}(?:\.[0-9]*)?|\.[0-9]+)"
_PART = re.compile(rf"({_NUMBER})(ms|[dhms]|$)")
_LONGEST_MS = 365_000 * _UNITS_MS["d"]


def parse_duration(text: str) -> timedelta:
    """`90`, `1.5s` or `2h30m`. A bare number is seconds."""
    parts = _PART.findall(text)
    if not parts or "".join(number + unit for number, unit in parts) != text:
        raise ValueError(f"{quoted(text)} is not a duration, such as 90, 1.5s or 2h30m")
    total_ms = sum(float(number) * _UNITS_MS[unit or "s"] for number, unit in parts)
    if total_ms > _LONGEST_MS:
        raise ValueError(f"{quoted(text)} is more than a thousand years")
    return timedelta(milliseconds=round(total_ms))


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
    if duration_ms < _UNITS_MS["m"]:
        return f"{duration_ms / 1000:g}s"
    large, small = next(pair for pair in pairwise(_UNITS_MS) if duration_ms >= _UNITS_MS[pair[0]])
    whole, rest = divmod(duration_ms, _UNITS_MS[large])
    return f"{whole}{large}" + (f"{rest // _UNITS_MS[small]}{small}" if rest >= _UNITS_MS[small] else "")
