"""What the scheduling queue knows of a workload: its place, and which others ask for the same."""

from collections.abc import Hashable
from typing import Any

from roadstead.placement.likeness import likeness_of
from roadstead.queueing.entry import Request
from roadstead.workloads.denials import Cause
from roadstead.workloads.model import Workload
from roadstead.workloads.past_usage import local_queue_of
from roadstead.workloads.run_times import JobKind
from roadstead.workloads.tree import Ordering

_NOT_SELECTED = (Cause.NamespaceNotSelected.name, Cause.NoNamespaceSelector.name)


def order_of(workload: Workload, ordering: Ordering) -> tuple[Any, ...]:
    """Its place in its leaf. The smallest goes first."""
    status = workload.status
    # Quota that is held must not wait behind a strict queue's head. Elsewhere it may yet be displaced.
    is_strict = workload.leaf is not None and workload.leaf.pending.is_strict
    lacks_quota = not workload.holds_quota
    return (
        is_strict and lacks_quota,
        ordering.lead,
        -status.priority,
        lacks_quota,
        ordering.tie,
        workload.place_ms,
        # Creation times are whole seconds, and the nodes that come are for the one that asked.
        not (status.scale_up and status.scale_up.is_asked),
        status.uid or "",
        status.arrival,
    )


def request_of(workload: Workload, kind: JobKind, topology: Hashable) -> Request:
    status, spec = workload.status, workload.spec
    ordering = workload.leaf.ordering_of(workload) if workload.leaf else Ordering()
    sets = tuple([(likeness_of(each.template), each.size, each.least) for each in spec.sets])
    asks = (workload.wanted, sets, tuple(sorted(workload.waiting_shapes.items())), workload.is_overdue)
    share = local_queue_of(workload) if workload.leaf and workload.leaf.pending.usage_of else ""
    is_unique = (
        workload.holds_quota
        or workload.has_reservation
        or workload.assignments
        or spec.set_sizes
        or status.false_starts
        or not spec.may_preempt
        or spec.ready_checks
        or any(spec.added_selectors.values())
    )
    who = (
        (workload.key, workload.is_whole, tuple(spec.set_sizes.items()))
        if is_unique
        else (kind, status.priority, share)
    )
    is_gated = status.requeue is not None or _is_turned_away(workload) or workload.awaits_checks
    return Request(
        order_of(workload, ordering),
        (who, asks, ordering.likeness, topology, *spec.min_resources.items()),
        is_gated,
        status.reported is not None,
        share,
    )


def _is_turned_away(workload: Workload) -> bool:
    """It has been told that its queue does not select its namespace, so it blocks nobody."""
    reported, leaf = workload.status.reported, workload.leaf
    return bool(
        reported and reported.cause in _NOT_SELECTED and leaf and not leaf.selects(workload.namespace)
    )
