"""Read-only pictures of the queues and of one workload. Amounts are as in `amounts`."""

from collections.abc import Iterator
from math import inf
from typing import Any

from msgspec import Struct

from roadstead.model.pod import Pod
from roadstead.quota.agenda import obstacle_of
from roadstead.quota.amounts import Pair, Usage, total
from roadstead.quota.bequests import Bequests
from roadstead.quota.books import Books, Leaf
from roadstead.quota.planner import Planner
from roadstead.quota.policy import Policy
from roadstead.quota.tree import Queue
from roadstead.quota.verdicts import Denial, Shortfall
from roadstead.quota.workload import Workload

_MOST_LISTED = 20


class QuotaView(Struct, frozen=True):
    flavor: str
    resource: str
    guaranteed: int
    used: int
    reserved: int
    # None is no limit.
    ceiling: int | None
    available: int | None


class QueueView(Struct, frozen=True):
    """For an inner queue, `used`, `reserved` and the counts are those of all the leaves below it."""

    name: str
    policy: str
    parent: str | None
    depth: int
    is_leaf: bool
    active: bool
    pending_active: int
    pending_inadmissible: int
    admitted: int
    quotas: list[QuotaView]


class Holder(Struct, frozen=True):
    kind: str
    workload: str
    queue: str
    priority: int
    amount: int


class ShortView(Struct, frozen=True):
    flavor: str
    resource: str
    wanted: int
    missing: int
    # The largest users of the pair in the tree.
    holders: list[Holder]


class WorkloadView(Struct, frozen=True):
    kind: str
    name: str
    queue: str | None
    priority: int
    # One of unqueued, pending, inadmissible, in-flight, reserving, admitted and evicting.
    state: str
    size: int
    pods: list[str]
    flavors: dict[str, dict[str, str]]
    # From 1, with the nearest of those that are ahead of it.
    position: int | None = None
    ahead: list[str] = []
    # What an attempt would find now: `short` is empty if it would be admitted.
    short: str = ""
    message: str = ""
    shortfalls: list[ShortView] = []
    victims: list[str] = []


def queue_views(books: Books, bequests: Bequests) -> Iterator[QueueView]:
    """Parents come before their children. The queue of gangs that name none has the empty name."""
    reserved: dict[Queue | None, list[Usage]] = {}
    for leaf, usage in bequests.charges(bequests.by_claim.values()):
        reserved.setdefault(leaf, []).append(usage)
    for tree in books.trees:
        for workload in tree.reserving.values():
            reserved.setdefault(workload.leaf, []).append(workload.reserved_usage)
        for queue in tree.root.walk():
            leaves = [each for each in queue.walk() if isinstance(each, Leaf)]
            ahead = total(usage for leaf in leaves for usage in reserved.get(leaf, ()))
            charged = total(leaf.usage for leaf in leaves)
            pairs = sorted({*queue.guaranteed, *queue.ceiling, *(pair for pair, n in charged.items() if n)})
            yield QueueView(
                queue.name,
                tree.policy.name,
                queue.parent.name if queue.parent else None,
                len(queue.path) - 1,
                isinstance(queue, Leaf),
                any(leaf.pending.active for leaf in leaves),
                sum(leaf.pending.active_count for leaf in leaves),
                sum(leaf.pending.parked_count for leaf in leaves),
                sum(len(leaf.admitted) for leaf in leaves),
                [_quota_view(queue, pair, charged.get(pair, 0), ahead.get(pair, 0)) for pair in pairs],
            )


def workload_view(workload: Workload, policy: Policy, planner: Planner) -> WorkloadView:
    leaf, terms = workload.leaf, workload.terms
    seats = workload.seats or workload.reserved
    fields: dict[str, Any] = {
        "kind": terms.kind,
        "name": terms.name,
        "queue": (leaf.name if leaf else terms.queue) or None,
        "priority": workload.priority,
        "state": _state_of(workload),
        "size": terms.size,
        "pods": list(workload.members),
        "flavors": {seat.role: dict(seat.flavors) for seat in seats.values()},
    }
    obstacle = obstacle_of(workload) or terms.notice
    if obstacle is not None and (workload.waiting or not workload.seats):
        fields |= {"short": obstacle.short, "message": obstacle.message}
    if leaf is not None and workload.key in leaf.pending:
        order = leaf.pending.snapshot()
        place = order.index(workload.key)
        ahead = order[max(place - _MOST_LISTED, 0) : place]
        fields |= {"position": place + 1, "ahead": [key.partition(":")[2] for key in ahead]}
        if obstacle is None:
            fields |= prospects(workload, leaf, policy, planner)
    return WorkloadView(**fields)


def prospects(workload: Workload, leaf: Leaf, policy: Policy, planner: Planner) -> dict[str, object]:
    verdict = planner.vet(workload, policy.verdict_on(workload, planner))
    if isinstance(verdict, Denial):
        shortfalls = [_short_view(leaf, each) for each in verdict.shortfalls]
        return {"short": verdict.short, "message": verdict.message, "shortfalls": shortfalls}
    if not verdict.waits:
        return {"message": "it fits, and waits only for its turn"}
    victims = [who.key if isinstance(who, Pod) else who.terms.name for who, *_ in verdict.victims]
    return {"short": "victims", "message": "it fits once its victims have left", "victims": victims}


def _short_view(leaf: Leaf, shortfall: Shortfall) -> ShortView:
    holders = [
        Holder(workload.terms.kind, workload.terms.name, each.name, workload.priority, amount)
        for each in leaf.tree.leaves
        for *_, workload in each.admitted
        if (amount := workload.usage.get(shortfall.pair))
    ]
    holders.sort(key=lambda holder: (-holder.amount, holder.workload))
    return ShortView(*shortfall.pair, shortfall.wanted, shortfall.missing, holders[:_MOST_LISTED])


def _quota_view(queue: Queue, pair: Pair, charged: int, reserved: int) -> QuotaView:
    available = queue.available(pair)
    limits = queue.ceiling.get(pair), None if available == inf else int(available)
    return QuotaView(*pair, queue.guaranteed.get(pair, 0), charged - reserved, reserved, *limits)


def _state_of(workload: Workload) -> str:
    if workload.seats:
        return "evicting" if workload.history.evicted else "admitted"
    if workload.reserved:
        return "reserving"
    if workload.leaf is None or workload.key not in (pending := workload.leaf.pending):
        return "unqueued"
    if pending.is_in_flight(workload.key):
        return "in-flight"
    return "inadmissible" if pending.waits_for(workload.key) else "pending"
