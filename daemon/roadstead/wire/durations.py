"""Durations as people and Kubernetes manifests write them."""

import re
from datetime import timedelta

from roadstead.wire.errors import quoted

UNITS_MS = {"d": 86_400_000, "h": 3_600_000, "m": 60_000, "s": 1000, "ms": 1}

_NUMBER = r"(?:[0-9]{1,12}(?:\.[0-9]*)?|\.[0-9]+)"
_PART = re.compile(rf"({_NUMBER})(ms|[dhms]|$)")
_LONGEST_TEXT = 64
_LONGEST_MS = 365_000 * UNITS_MS["d"]


def parse_duration(text: str) -> timedelta:
    """`90`, `1.5s` or `2h30m`. A bare number is seconds."""
    parts = _PART.findall(text) if len(text) <= _LONGEST_TEXT else []
    if not parts or "".join(number + unit for number, unit in parts) != text:
        raise ValueError(f"{quoted(text)} is not a duration, such as 90, 1.5s or 2h30m")
    total_ms = sum(float(number) * UNITS_MS[unit or "s"] for number, unit in parts)
    if total_ms > _LONGEST_MS:
        raise ValueError(f"{quoted(text)} is more than a thousand years")
    return timedelta(milliseconds=round(total_ms))
