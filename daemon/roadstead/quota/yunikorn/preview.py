"""The hierarchy's order of service, as supposed admissions change its demand and its applications."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping

from roadstead.quota.planner import Planner
from roadstead.quota.preview import Preview
from roadstead.quota.yunikorn.applications import Progress
from roadstead.quota.yunikorn.queues import Hierarchy, LeafQueue, waiting_demand
from roadstead.quota.yunikorn.service import Order
from roadstead.workloads.model import Rank, Workload
from roadstead.workloads.proposals import Ask, SetFlavors
from roadstead.workloads.tree import Leaf, Ordering, Queue


class HierarchyPreview(Preview):
    def __init__(
        self, tree: Hierarchy, planner: Planner, flavor_choices: Callable[[Ask], list[SetFlavors]]
    ) -> None:
        super().__init__(planner, flavor_choices)
        self._tree = tree
        self._met: defaultdict[Queue, Counter[str]] = defaultdict(Counter)
        self._progress: defaultdict[Leaf, dict[str, Progress]] = defaultdict(dict)

    def next_turn(self, heads: Mapping[Leaf, Workload]) -> tuple[Rank, Leaf]:
        leaf = Order(self._tree, heads.get, self._planner.cache, self._met).first()
        assert leaf is not None
        return heads[leaf].rank, leaf

    def leave_tree(self, workload: Workload) -> None:
        assert workload.leaf is not None
        demand = waiting_demand(workload)
        for queue in workload.leaf.path:
            self._met[queue].update(demand)

    def leave_leaf(self, workload: Workload) -> tuple[Workload, Ordering] | None:
        leaf = workload.leaf
        assert isinstance(leaf, LeafQueue)
        promoted = leaf.applications.suppose_admitted(workload, self.usage_of, self._progress[leaf])
        if promoted is None:
            return None
        key, rank = promoted
        return self._planner.workloads.by_key[key], leaf.ordering_by(rank)
