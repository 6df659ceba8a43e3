"""What `status` prints for people."""

from typing import Any

from roadstead.cli.layout import in_bytes, rounded
from roadstead.cli.printing import say, table
from roadstead.explain import answers
from roadstead.explain.words import counted

_PLACES = {"inFlight": "in flight"}
_OF_QUOTA = ("Resource", "Used", "Guaranteed", "Borrowed", "Limit", "Available")


def print_status(status: answers.Status, queues: list[answers.QueueRow], moves: list[dict[str, Any]]) -> None:
    health = f"not ready: {status.unready}" if status.unready else "ready"
    say(f"Roadstead {status.version}: {status.role}, {health}", bold=True)
    if not status.epoch:
        say("It has yet to load the cluster's state.")
        return
    say(f"Decision {status.seq:,} of epoch {status.epoch}; {status.unsent:,} not yet confirmed.")
    journal = status.journal
    segments = counted(journal.segments, "segment")
    size = f", {segments} of {in_bytes(journal.bytes)} in all, in {journal.directory}"
    say(f"Journal: {journal.kind}{size if journal.directory else ''}")
    say(f"{counted(status.placed, 'pod')} on {counted(status.nodes, 'node')}.")
    _counts("Waiting", {_PLACES.get(place, place): count for place, count in status.waiting.items()})
    _counts("Claims", status.claims)
    usage = [
        (
            r.name,
            rounded(r.name, r.requested),
            rounded(r.name, r.allocatable),
            f"{r.requested / r.allocatable:.0%}",
        )
        for r in status.resources
    ]
    table(("Resource", "Requested", "Allocatable", ""), usage)
    levels = [
        (
            row.topology,
            row.level,
            f"{row.domains:,}",
            f"{row.nodes:,}",
            f"{row.gpus:,}",
            rounded("cpu", row.cpu),
            row.roomiest or "",
        )
        for row in status.levels
    ]
    table(
        ("Topology", "Level", "Domains", "Largest gang: nodes", "GPUs", "CPUs", "Roomiest"), levels, most=None
    )
    print_queues(queues)
    fields = ("name", "pod", "phase", "source", "destination")
    rows = [(*(move[field] or "" for field in fields), _why(move)) for move in moves]
    table(("Migration", "Pod", "Phase", "From", "To", ""), rows)


def print_queues(queues: list[answers.QueueRow]) -> None:
    heading = ("Queue", "Pending", "Inadmissible", "Admitted", *_OF_QUOTA)
    table(heading, [row for queue in queues for row in _queue_rows(queue)], most=None)


def _why(move: dict[str, str]) -> str:
    return move["message"] if move["phase"] == "Staying" else move["waitsFor"] or move["reason"]


def _queue_rows(queue: answers.QueueRow) -> list[tuple[str, ...]]:
    name = "  " * queue.depth + queue.name + ("" if queue.active else " (inactive)")
    lead = (name, *(f"{count:,}" for count in (queue.pending, queue.inadmissible, queue.admitted)))
    quotas = [_quota_cells(each) for each in queue.quotas] or [("",) * len(_OF_QUOTA)]
    return [(*(("",) * len(lead) if index else lead), *cells) for index, cells in enumerate(quotas)]


def _quota_cells(quota: answers.QuotaRow) -> tuple[str, ...]:
    def amount(value: float | None, otherwise: str = "-") -> str:
        return otherwise if value is None else rounded(quota.resource, value)

    return (
        f"{quota.resource} ({quota.flavor})" if quota.flavor else quota.resource,
        amount(quota.used) + (f" +{amount(quota.reserved)} reserved" if quota.reserved else ""),
        # Only a queue with no guarantee has nothing to borrow above.
        "-" if quota.borrowed is None and not quota.guaranteed else amount(quota.guaranteed),
        amount(quota.borrowed),
        amount(quota.limit, "none"),
        amount(quota.available, "no limit"),
    )


def _counts(title: str, counts: dict[str, int]) -> None:
    table((title, *counts), [("", *(f"{count:,}" for count in counts.values()))])
