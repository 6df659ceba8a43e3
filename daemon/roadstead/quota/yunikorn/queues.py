"""YuniKorn's queues, as nodes of the shared quota tree."""

from collections import Counter
from typing import Any

from roadstead.queueing.entry import WorkloadEntry
from roadstead.queueing.pending import PendingQueue
from roadstead.quota.yunikorn.layout import Layout, Properties, QueueLayout
from roadstead.workloads.amounts import demand_of
from roadstead.workloads.tree import Leaf, Queue, Tree


class Branch(Queue):
    """Any queue of the hierarchy."""

    path: tuple["Branch", ...]
    properties: Properties
    # What the workloads that wait below it ask for, as of the last `Hierarchy.count_demand`.
    demand: Counter[str]

    def lift(self, priority: int) -> int:
        """A priority inside this queue, as it is seen from outside."""
        return self.properties.offset + (0 if self.properties.priority_fence else priority)


class LeafQueue(Branch, Leaf):
    tree: "Hierarchy"

    def __init__(self, name: str, parent: Queue | None) -> None:
        super().__init__(name, parent, _Backlog(self))

    def enlist(self, listing: tuple[Any, ...]) -> None:
        super().enlist(listing)
        self.tree.occupied[self] = None

    def delist(self, listing: tuple[Any, ...]) -> None:
        super().delist(listing)
        if not self.admitted:
            self.tree.occupied.pop(self, None)


class Hierarchy(Tree):
    """It knows which leaves are in use, so that idle ones cost nothing. Those indexes have no order."""

    def __init__(self, policy: str, layout: Layout) -> None:
        super().__init__(policy, _grow(layout.root, None))
        self.preempts = layout.preempts
        self.by_name = {leaf.name: leaf for leaf in self.leaves if isinstance(leaf, LeafQueue)}
        limits = (pair for queue in self.root.walk() for pair in (*queue.guaranteed, *queue.ceiling))
        self.limited_resources = sorted({resource for _, resource in limits})
        self.occupied: dict[LeafQueue, None] = {}
        self.awaited: dict[LeafQueue, None] = {}
        # The workloads whose demand may have changed, and what the others were counted with.
        self.uncounted: dict[tuple[LeafQueue, str], None] = {}
        self.counted: dict[tuple[LeafQueue, str], Counter[str]] = {}

    def leaf_for(self, named: str) -> LeafQueue | None:
        path = named if named.startswith("root.") else f"root.{named}"
        return self.by_name.get(path) or self.by_name.get("root.default")

    def count_demand(self) -> None:
        for leaf, key in self.uncounted:
            before, after = self.counted.pop((leaf, key), Counter()), Counter[str]()
            if (entry := leaf.pending.entries.get(key)) is not None:
                self.counted[leaf, key] = after
                for member in entry.workload.waiting.values():
                    after.update(demand_of(member.pod))
            for queue in leaf.path:
                queue.demand.update(after)
                queue.demand.subtract(before)
        self.uncounted.clear()


class _Backlog(PendingQueue):
    def __init__(self, leaf: LeafQueue) -> None:
        super().__init__()
        self._leaf = leaf

    def add(self, entry: WorkloadEntry) -> None:
        super().add(entry)
        self._leaf.tree.awaited[self._leaf] = self._leaf.tree.uncounted[self._leaf, entry.key] = None

    def remove(self, entry: WorkloadEntry) -> None:
        super().remove(entry)
        leaf, tree, key = self._leaf, self._leaf.tree, entry.key
        if (leaf, key) in tree.counted:
            tree.uncounted[leaf, key] = None
        else:
            tree.uncounted.pop((leaf, key), None)
        if not self:
            del tree.awaited[leaf]


def _grow(layout: QueueLayout, parent: Branch | None) -> Branch:
    queue = LeafQueue(layout.name, parent) if layout.children is None else Branch(layout.name, parent)
    queue.guaranteed, queue.ceiling = dict(layout.guaranteed), dict(layout.ceiling)
    queue.properties, queue.demand = layout.properties, Counter()
    for child in layout.children or ():
        _grow(child, queue)
    return queue
