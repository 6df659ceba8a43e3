"""What `queue` prints for people."""

from datetime import UTC, datetime

from roadstead.cli.layout import rounded
from roadstead.cli.printing import say, table
from roadstead.explain.listing_answers import WorkloadPage, WorkloadRow

_HEADING = ("Name", "Kind", "Queue", "Position", "Priority", "Pods", "Age", "State", "Reason", "Start (UTC)")
_UNITS = (("d", 86_400), ("h", 3600), ("m", 60), ("s", 1))


def print_workloads(page: WorkloadPage, now: datetime, *, wide: bool) -> None:
    heading = (*_HEADING, "Requests", "Message") if wide else _HEADING
    table(heading, [_cells(row, now)[: len(heading)] for row in page.items], most=None, spaced=False)
    if page.next is not None:
        say(f"... and {page.total - int(page.next):,} more; --limit 0 lists them all")


def _cells(row: WorkloadRow, now: datetime) -> tuple[str, ...]:
    requests = ", ".join(f"{name} {rounded(name, amount)}" for name, amount in row.requests.items())
    return (
        row.name,
        row.kind,
        row.queue or "-",
        "-" if row.position is None else str(row.position),
        str(row.priority),
        str(row.size),
        _age(int((now - row.created).total_seconds())),
        row.state,
        row.reason or "-",
        _start(row),
        requests or "-",
        row.message,
    )


def _age(seconds: int) -> str:
    """In its two largest units, as in 3h20m."""
    parts, left = list[str](), max(seconds, 0)
    for unit, length in _UNITS:
        count, left = divmod(left, length)
        if count or parts:
            parts.append(f"{count}{unit}" if count else "")
    return "".join(parts[:2]) or "0s"


def _start(row: WorkloadRow) -> str:
    if row.admitted is not None:
        return _minute(row.admitted)
    if row.start is None:
        return "?"
    if row.start.at is None:
        return "-"
    remarks = ["reserved"] * row.start.reserved + ["guess"] * row.start.guess
    return _minute(row.start.at) + (f" ({', '.join(remarks)})" if remarks else "")


def _minute(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M}"
