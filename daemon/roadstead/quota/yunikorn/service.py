"""The order of service. Siblings go by priority, then usage relative to guarantee, then pending demand."""

from collections.abc import Callable, Mapping

from roadstead.queueing.heap import KeyHeap
from roadstead.quota.policy import Service, Turns
from roadstead.quota.yunikorn.applications import BY_WEIGHT, share_of
from roadstead.quota.yunikorn.queues import Branch, Hierarchy, LeafQueue
from roadstead.workloads.cache import QuotaCache
from roadstead.workloads.model import Workload
from roadstead.workloads.tree import Leaf, Queue


def serve(tree: Hierarchy, turns: Turns, cache: QuotaCache) -> Service:
    order = Order(tree, turns.head, cache)
    while (leaf := order.first()) is not None:
        if (workload := turns.head(leaf)) is not None:
            yield workload.rank
            turns.take(leaf)
        order.update(leaf)


class Order:
    """For each parent, a heap of the children that have something to serve."""

    def __init__(
        self,
        tree: Hierarchy,
        head: Callable[[Leaf], Workload | None],
        cache: QuotaCache,
        met: Mapping[Queue, Mapping[str, int]] = {},
    ) -> None:
        """`met` is the part of each queue's demand that is supposed to have been admitted."""
        self._tree, self._head, self._cache, self._met = tree, head, cache, met
        self._heaps: dict[str, KeyHeap] = {}
        self._leaves: dict[str, LeafQueue] = {}
        for leaf in tree.awaited:
            if head(leaf) is not None:
                self.update(leaf)

    def first(self) -> LeafQueue | None:
        key = f"{self._tree.root.name}."
        while key in self._heaps and (top := self._heaps[key].peek()):
            key = top[-1]
        return self._leaves.get(key)

    def update(self, leaf: LeafQueue) -> None:
        self._tree.count_demand()
        self._leaves[leaf.name] = leaf
        head = self._head(leaf)
        priority = None if head is None else head.priority
        for queue, parent in zip(leaf.path, leaf.path[1:], strict=False):
            if (siblings := self._heaps.get(_key_of(parent))) is None:
                siblings = self._heaps[_key_of(parent)] = KeyHeap()
            siblings.discard(_key_of(queue))
            if priority is not None:
                share, lowness = share_of(queue.usage, queue.guaranteed), -queue.lift(priority)
                met = self._met.get(queue, {})
                demand = [met.get(resource, 0) - queue.demand[resource] for resource in BY_WEIGHT]
                lead = lowness if parent.properties.sorts_by_priority else 0
                is_owed = bool(queue.guaranteed) and all(queue.excess(pair) < 0 for pair in queue.guaranteed)
                past = 0 if is_owed else self._cache.past_share(leaf, queue)
                siblings.push(_key_of(queue), lead, (past, share), lowness, demand)
            top = siblings.peek()
            priority = -top[2] if top else None


def _key_of(queue: Branch) -> str:
    """A created leaf and a created parent may have the same name."""
    return queue.name if isinstance(queue, LeafQueue) else f"{queue.name}."
