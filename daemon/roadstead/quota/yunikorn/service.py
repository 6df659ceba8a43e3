"""The order of service. Siblings go by priority, then usage relative to guarantee, then pending demand."""

from math import inf

from roadstead.model.quantity import CPU, GPU, MEMORY
from roadstead.queueing.heap import KeyHeap
from roadstead.quota.policy import Service, Turns
from roadstead.quota.yunikorn.queues import Branch, Hierarchy, LeafQueue

_BY_WEIGHT = (GPU, CPU, MEMORY)


def serve(tree: Hierarchy, turns: Turns) -> Service:
    order = _Order(tree, turns)
    while (leaf := order.first()) is not None:
        if (workload := turns.head(leaf)) is not None:
            yield workload.rank
            turns.take(leaf)
        order.update(leaf)


class _Order:
    """For each parent, a heap of the children that have something to serve."""

    def __init__(self, tree: Hierarchy, turns: Turns) -> None:
        self._tree, self._turns = tree, turns
        self._heaps: dict[str, KeyHeap] = {}
        for leaf in tree.awaited:
            if turns.head(leaf) is not None:
                self.update(leaf)

    def first(self) -> LeafQueue | None:
        name = self._tree.root.name
        while name in self._heaps and (top := self._heaps[name].peek()):
            name = top[-1]
        return self._tree.by_name.get(name)

    def update(self, leaf: LeafQueue) -> None:
        self._tree.count_demand()
        head = self._turns.head(leaf)
        priority = None if head is None else head.priority
        for queue, parent in zip(leaf.path, leaf.path[1:], strict=False):
            if (siblings := self._heaps.get(parent.name)) is None:
                siblings = self._heaps[parent.name] = KeyHeap()
            siblings.discard(queue.name)
            if priority is not None:
                siblings.push(queue.name, -queue.lift(priority), *_standing(queue))
            top = siblings.peek()
            priority = -top[0] if top else None


def _standing(queue: Branch) -> tuple[float, ...]:
    """Queues that run something on no guarantee come last, the smallest first."""
    shares = [queue.usage.get(pair, 0) / amount for pair, amount in queue.guaranteed.items() if amount]
    used = [0 if shares else queue.usage.get(("", resource), 0) for resource in _BY_WEIGHT]
    share = max(shares, default=inf if any(used) else 0)
    return share, *used, *(-queue.demand[resource] for resource in _BY_WEIGHT)
