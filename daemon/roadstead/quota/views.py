"""Read-only pictures of the queues and of one workload. Amounts are as in `amounts`."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice
from math import inf
from typing import Any

from msgspec import Struct

from roadstead.model.pod import Pod
from roadstead.queueing.entry import Place
from roadstead.workloads.amounts import Pair, Usage, add_to, total
from roadstead.workloads.cache import QuotaCache
from roadstead.workloads.denials import Denial, Shortfall
from roadstead.workloads.lifecycle import obstacle_of
from roadstead.workloads.model import Workload
from roadstead.workloads.proposals import Result
from roadstead.workloads.status import Unadmitted
from roadstead.workloads.tree import Leaf, Queue

_STATES = {Place.ACTIVE: "pending", Place.IN_FLIGHT: "in-flight"}
_MAX_LISTED = 20


class QuotaView(Struct, frozen=True):
    flavor: str
    resource: str
    guaranteed: int
    used: int
    reserved: int
    # None is no limit.
    ceiling: int | None
    available: int | None
    # The most that it could use if nothing else ran.
    limit: int | None
    # What it uses above its guarantee, if it has one.
    borrowed: int | None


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


def queue_views(cache: QuotaCache) -> Iterator[QueueView]:
    """Parents come before their children. The queue of gangs that name none has the empty name."""
    reserved: dict[Queue | None, Usage] = {}
    for claim in cache.claims.values():
        if claim.charge is not None and not claim.charge.source:
            add_to(reserved.setdefault(cache.leaf_of(claim.charge), {}), claim.charge.usage)
    for tree in cache.trees.values():
        tried = {leaf: _active_in(leaf) for leaf in tree.leaves}
        for queue in tree.root.walk():
            leaves = [below for below in queue.walk() if isinstance(below, Leaf)]
            ahead, charged = (
                total(reserved.get(leaf, {}) for leaf in leaves),
                total(leaf.usage for leaf in leaves),
            )
            pairs = sorted({*queue.guaranteed, *queue.ceiling, *(pair for pair, n in charged.items() if n)})
            yield QueueView(
                queue.name,
                tree.policy,
                queue.parent.name if queue.parent else None,
                len(queue.path) - 1,
                isinstance(queue, Leaf),
                any(leaf.is_active for leaf in leaves),
                sum(tried[leaf] for leaf in leaves),
                sum(len(leaf.pending) - tried[leaf] for leaf in leaves),
                sum(len(leaf.admitted) for leaf in leaves),
                [_quota_view(queue, pair, charged.get(pair, 0), ahead.get(pair, 0)) for pair in pairs],
            )


def workload_view(
    workload: Workload,
    attempt: Callable[[Workload], Result],
    order_in: Callable[[Leaf], list[Workload]],
    *,
    is_imagined: bool,
) -> WorkloadView:
    leaf, spec = workload.leaf, workload.spec
    holders = workload.assignments.values() or filter(
        None, (claim.charge for claim in workload.reserved.values())
    )
    fields: dict[str, Any] = {
        "kind": spec.kind,
        "name": spec.name,
        "queue": (leaf.name if leaf else spec.queue) or None,
        "priority": workload.priority,
        "state": _state_of(workload),
        "size": spec.size,
        "pods": list(workload.members),
        "flavors": {holder.pod_set: dict(holder.flavors) for holder in holders},
    }
    obstacle = obstacle_of(workload) or spec.notice
    if obstacle is not None and (workload.waiting or not workload.assignments):
        fields |= {"short": obstacle.short, "message": obstacle.message}
    if leaf is not None and workload.key in leaf.tree.pending:
        order = [each.key for each in order_in(leaf)]
        if workload.key not in order:
            # It is gated, so this is the place that it would come back to.
            order = [entry.workload.key for entry in leaf.pending.in_order()]
        place = order.index(workload.key) if workload.key in order else len(order)
        ahead = order[max(place - _MAX_LISTED, 0) : place]
        fields |= {"position": place + 1, "ahead": [key.partition(":")[2] for key in ahead]}
    if leaf is not None and obstacle is None and (is_imagined or "position" in fields):
        fields |= _prospects(leaf, attempt(workload))
    return WorkloadView(**fields)


def _prospects(leaf: Leaf, result: Result) -> dict[str, object]:
    if isinstance(result, Denial):
        shortfalls = [_short_view(leaf, shortfall) for shortfall in result.shortfalls]
        return {"short": result.short, "message": result.message, "shortfalls": shortfalls}
    if not result.waits:
        return {"message": "it fits, and waits only for its turn"}
    victims = [who.key if isinstance(who, Pod) else who.spec.name for who, *_ in result.victims]
    return {"short": "victims", "message": "it fits once its victims have left", "victims": victims}


def _short_view(leaf: Leaf, shortfall: Shortfall) -> ShortView:
    holders = [
        Holder(workload.spec.kind, workload.spec.name, each.name, workload.priority, amount)
        for each in leaf.tree.leaves
        for *_, workload in each.admitted
        if (amount := workload.usage.get(shortfall.pair))
    ]
    holders.sort(key=lambda holder: (-holder.amount, holder.workload))
    return ShortView(*shortfall.pair, shortfall.wanted, shortfall.missing, holders[:_MAX_LISTED])


def _active_in(leaf: Leaf) -> int:
    """As in Kueue, a refused workload stays active in a strict queue."""
    places = Counter(entry.place for entry in leaf.pending.entries.values())
    if leaf.pending.is_strict and leaf.is_active:
        return places.total() - places[Place.GATED]
    return places[Place.ACTIVE] + places[Place.IN_FLIGHT]


def _quota_view(queue: Queue, pair: Pair, charged: int, reserved: int) -> QuotaView:
    available = queue.available(pair)
    limits = queue.ceiling.get(pair), None if available == inf else int(available)
    # What a queue keeps from its siblings is no part of its parent's limits, though it is of what that uses.
    kept = sum(below.held.get(pair, 0) for below in islice(queue.walk(), 1, None))
    limit = None if (capacity := queue.capacity(pair)) == inf else int(capacity) + kept
    borrowed = max(queue.excess(pair) - reserved, 0) if queue.parent else 0
    amounts = queue.guaranteed.get(pair, 0), charged - reserved, reserved
    return QuotaView(*pair, *amounts, *limits, limit, borrowed if pair in queue.guaranteed else None)


def _state_of(workload: Workload) -> str:
    state = workload.status.state
    if not isinstance(state, Unadmitted):
        return "evicting" if workload.is_evicting else "admitted"
    if state in (Unadmitted.PREEMPTING, Unadmitted.RESERVED):
        return "reserving"
    entry = workload.leaf.pending.entries.get(workload.queue_key) if workload.leaf else None
    return "unqueued" if entry is None else _STATES.get(entry.place, "inadmissible")
