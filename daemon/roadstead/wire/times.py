"""Converts between the wire's timestamps and Unix time in milliseconds."""

from datetime import UTC, datetime, timedelta
from functools import lru_cache

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_LATEST_MS = (datetime.max.replace(tzinfo=UTC) - _EPOCH) // _MILLISECOND
_EARLIEST_MS = (datetime.min.replace(tzinfo=UTC) - _EPOCH) // _MILLISECOND


# Kubernetes' times are whole seconds, so pods share them.
@lru_cache(maxsize=1024)
def unix_ms(time: datetime) -> int:
    """A time with no zone is UTC, never the local time, so that every machine reads it alike."""
    return ((time if time.tzinfo else time.replace(tzinfo=UTC)) - _EPOCH) // _MILLISECOND


def time_at(ms: int) -> datetime:
    return _EPOCH + within_calendar(ms) * _MILLISECOND


def spell_time(ms: int) -> str:
    """As Kubernetes writes it, with milliseconds if there are any."""
    return time_at(ms).isoformat(timespec="milliseconds" if ms % 1000 else "seconds").replace("+00:00", "Z")


def within_calendar(ms: int) -> int:
    """The nearest time that can be written down, which is from the year 1 to the year 9999."""
    return max(_EARLIEST_MS, min(ms, _LATEST_MS))
