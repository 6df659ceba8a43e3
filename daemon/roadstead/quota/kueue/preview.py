"""The first turn of a round in which every head has the quota that it asks for."""

from collections.abc import Callable, Mapping

from roadstead.quota.kueue.flavors import FlavorScan, Grade, Rating
from roadstead.quota.kueue.head_order import Contender, HeadOrder
from roadstead.quota.kueue.queues import ClusterQueue
from roadstead.quota.planner import Planner
from roadstead.quota.preview import Preview
from roadstead.workloads.amounts import Usage
from roadstead.workloads.model import Rank, Workload
from roadstead.workloads.proposals import Ask, SetFlavors
from roadstead.workloads.tree import Leaf, Tree
from roadstead_schemas import kueue


class CohortPreview(Preview):
    def __init__(
        self,
        tree: Tree,
        planner: Planner,
        flavor_choices: Callable[[Ask], list[SetFlavors]],
        flavors: Mapping[str, kueue.ResourceFlavor],
        *,
        fair: bool,
    ) -> None:
        super().__init__(planner, flavor_choices)
        self._flavors, self._fair = flavors, fair
        self._order = HeadOrder(tree, planner.cache.past_share, fair=fair)

    def next_turn(self, heads: Mapping[Leaf, Workload]) -> tuple[Rank, Leaf]:
        contenders = sorted(map(self._contender, heads.values()), key=self._order.key)
        leaf = self._order.next_leaf(contenders, {})
        assert isinstance(leaf, Leaf)
        # As in a round, the first head lends its turn the best rank of those behind it.
        return min(head.rank for head in heads.values()), leaf

    def _contender(self, workload: Workload) -> Contender:
        leaf, usage = workload.leaf, self.usage_of(workload)
        assert isinstance(leaf, ClusterQueue)
        level = max((leaf.borrow_level(pair, amount) for pair, amount in usage.items()), default=0)
        return Contender.of(workload, usage, level)

    def _usage_for(self, ask: Ask) -> Usage:
        """In the flavors that it would get now or, if none has quota free, in the first that suit it."""
        leaf = ask.workload.leaf
        assert isinstance(leaf, ClusterQueue)
        scan = FlavorScan(leaf, self._flavors, lambda *_: Rating(Grade.NO_CANDIDATES), fair=self._fair)
        choice = scan.choose(ask)
        return choice.usage if choice.rating.grade is Grade.FIT else super()._usage_for(ask)
