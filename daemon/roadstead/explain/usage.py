"""What each queue and namespace has used over a period."""

from datetime import date

from roadstead.engine import Engine
from roadstead.explain.answers import UsageRow, UsageTable
from roadstead.quota.hours import DAYS_KEPT
from roadstead.wire.errors import InvalidFieldError, quoted
from roadstead.wire.times import time_at

_DEFAULT_DAYS = 30
_EPOCH = date(1970, 1, 1).toordinal()


def parse_day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise ValueError(f"{quoted(text)} is not a date, such as 2026-01-31") from None


def usage_table(engine: Engine, first: date | None, last: date | None) -> UsageTable:
    """Both days count. Raises InvalidFieldError for a period that is backwards, or is no longer kept."""
    today = time_at(engine.view.clock.wall_ms).date()
    oldest, last = date.fromordinal(max(today.toordinal() - DAYS_KEPT + 1, 1)), last or today
    usual = date.fromordinal(max(last.toordinal() - _DEFAULT_DAYS + 1, 1))
    first = first or min(max(usual, oldest), last)
    if first > last:
        raise InvalidFieldError("from", f"{first} is after the last day, {last}")
    if first < oldest:
        raise InvalidFieldError(
            "from", f"{first} is too long ago; usage is kept for {DAYS_KEPT} days, since {oldest}"
        )
    used = engine.view.hours_between(first.toordinal() - _EPOCH, last.toordinal() - _EPOCH)
    return UsageTable(first, last, [UsageRow(*each) for each in used])
