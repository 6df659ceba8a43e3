"""An upper bound on the quota that a workload could get by preempting. Hints go by it.

It must never be below what a search would find. The nearer it is, the fewer workloads are tried in vain.
"""

from collections.abc import Sequence
from itertools import takewhile
from math import inf

from roadstead.quota.kueue.fairness import share_of
from roadstead.quota.kueue.queues import ClusterQueue, Sharer
from roadstead.quota.planner import Planner
from roadstead.workloads.amounts import Pair, Usage, total
from roadstead.workloads.denials import Awaits
from roadstead.workloads.model import Workload
from roadstead.workloads.tree import Leaf, Tree


class Reaches:
    def __init__(self, tree: Tree, *, fair: bool) -> None:
        self._tree = tree
        self._fair = fair
        # As of this revision: the leaves that borrow, each with its share, and what is being evicted.
        self._revision = -1
        self._borrowers: dict[Leaf, float] = {}
        self._leaving: list[Usage] = []
        self._reserving: list[Workload] = []

    def of(
        self, leaf: ClusterQueue, priority: int, awaits: Awaits, pairs: Sequence[Pair], planner: Planner
    ) -> list[float] | None:
        self._catch_up(planner)
        preemption, own = leaf.spec.preemption, list(self._leaving)
        if preemption.within_cluster_queue != "Never":
            own += self._usages(leaf, priority + (preemption.within_cluster_queue != "LowerPriority"))
        below = priority if preemption.reclaim_within_cohort == "LowerPriority" else inf
        borrowers = [
            other
            for other in (self._borrowers if leaf.reclaims else ())
            if other is not leaf
            and self._lowest(other) < below
            and any(other.excess(pair) > 0 for pair in pairs)
        ]
        if not own and not borrowers:
            return [leaf.available(pair) for pair in pairs] if awaits is Awaits.QUOTA else None
        freed, borrowed = (
            total(own),
            total(usage for other in borrowers for usage in self._usages(other, below)),
        )
        reach = []
        for pair in pairs:
            free = leaf.available(pair)
            reclaimed = (
                min(self._entitlement(leaf, priority, pair, borrowers), free + borrowed.get(pair, 0))
                if borrowers
                else -inf
            )
            reach.append(
                freed.get(pair, 0) + (max(free, reclaimed) if own or awaits is Awaits.QUOTA else reclaimed)
            )
        return reach

    def _entitlement(self, leaf: ClusterQueue, priority: int, pair: Pair, borrowers: list[Leaf]) -> float:
        """The most that it may end up with, if it takes any from other queues."""
        if self._fair:
            share = max(self._borrowers[other] if other.parent is leaf.parent else inf for other in borrowers)
            assert isinstance(leaf.parent, Sharer)
            lendable = leaf.parent.lendable.get(pair[1], 0)
            # The margin is for rounding.
            return (
                inf
                if share == inf
                else 1.000001 * share * float(leaf.weight) * lendable / 1000 - leaf.excess(pair)
            )
        if leaf.spec.preemption.borrow_within_cohort.policy != "Never" and any(
            self._lowest(other) < priority for other in borrowers
        ):
            return inf
        most, held = -inf, 0
        for queue in leaf.path[:-1]:
            most = max(most, held - queue.excess(pair))
            held += max(0, queue.held.get(pair, 0) - queue.usage.get(pair, 0))
        return most

    def _catch_up(self, planner: Planner) -> None:
        tree = self._tree
        if self._revision != tree.revision:
            self._revision = tree.revision
            self._leaving = [planner.workloads.by_key[key].usage for key in tree.evicting]
            self._reserving = planner.reserving(tree)
            self._borrowers = {
                leaf: self._share(leaf)
                for leaf in tree.leaves
                if any(leaf.excess(pair) > 0 for pair in leaf.usage)
            }

    def _share(self, leaf: Leaf) -> float:
        is_infinite, share = share_of(leaf) if self._fair else (False, 0)
        return inf if is_infinite else float(share)

    def _lowest(self, leaf: Leaf) -> float:
        """The lowest priority that uses or has reserved any of its quota."""
        reserved = [one.priority for one in self._reserving if one.leaf is leaf]
        return min([leaf.admitted[0][0] if leaf.admitted else inf, *reserved])

    def _usages(self, leaf: Leaf, below: float) -> list[Usage]:
        if below == inf:
            return [leaf.usage]
        lower = takewhile(lambda listing: listing[0] < below, leaf.admitted)
        reserved = (one for one in self._reserving if one.leaf is leaf and one.priority < below)
        return [listing[-1].usage for listing in lower] + [one.reserved_usage for one in reserved]
