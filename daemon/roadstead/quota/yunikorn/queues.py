"""YuniKorn's queues, as nodes of the shared quota tree."""

from collections import Counter
from collections.abc import Iterable, Mapping

from roadstead.quota.amounts import demand_of
from roadstead.quota.books import Leaf, Tree
from roadstead.quota.pending import Item, PendingQueue
from roadstead.quota.policy import Policy
from roadstead.quota.tree import Queue
from roadstead.quota.workload import Workload
from roadstead.quota.yunikorn.layout import Layout, Properties, QueueLayout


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

    def enlist(self, workload: Workload) -> None:
        super().enlist(workload)
        self.tree.occupied[self] = None

    def delist(self, workload: Workload) -> None:
        super().delist(workload)
        if not self.admitted:
            self.tree.occupied.pop(self, None)


class Hierarchy(Tree):
    """It knows which leaves are in use, so that idle ones cost nothing. Those indexes have no order."""

    def __init__(self, policy: Policy, layout: Layout) -> None:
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

    def backlogged(self) -> Iterable[LeafQueue]:
        return self.awaited

    def leaf_for(self, named: str) -> LeafQueue | None:
        path = named if named.startswith("root.") else f"root.{named}"
        return self.by_name.get(path) or self.by_name.get("root.default")

    def count_demand(self, workloads: Mapping[str, Workload]) -> None:
        for leaf, key in self.uncounted:
            before, after = self.counted.pop((leaf, key), Counter()), Counter[str]()
            if key in leaf.pending:
                self.counted[leaf, key] = after
                for member in workloads[key].waiting.values():
                    after.update(demand_of(member.pod))
            for queue in leaf.path:
                queue.demand.update(after)
                queue.demand.subtract(before)
        self.uncounted.clear()


class _Backlog(PendingQueue):
    def __init__(self, leaf: LeafQueue) -> None:
        super().__init__()
        self._leaf = leaf

    def put(self, item: Item) -> bool:
        is_news, leaf = super().put(item), self._leaf
        leaf.tree.awaited[leaf] = leaf.tree.uncounted[leaf, item.key] = None
        return is_news

    def remove(self, key: str) -> None:
        if key not in self:
            return
        super().remove(key)
        leaf, tree = self._leaf, self._leaf.tree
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
