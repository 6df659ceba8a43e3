"""The workloads that a preemptor's policies let it consider, in the order in which it takes them."""

from collections.abc import Container, Iterable, Iterator
from heapq import merge
from math import inf
from typing import Any

from roadstead.quota.kueue.queues import ClusterQueue
from roadstead.quota.planner import Planner
from roadstead.quota.selection import footprint
from roadstead.workloads.amounts import Usage
from roadstead.workloads.model import Workload
from roadstead.workloads.tree import Leaf, Queue

WITHIN_QUEUE, RECLAMATION = "InClusterQueue", "InCohortReclamation"
WHILE_BORROWING, FAIR_SHARING = "InCohortReclaimWhileBorrowing", "InCohortFairSharing"


class Candidates:
    """Every list is drawn lazily, so a search costs as much as it takes, however much is running."""

    def __init__(
        self,
        planner: Planner,
        workload: Workload,
        usage: Usage,
        *,
        for_nodes: bool,
        spared: Container[Workload],
    ) -> None:
        """With `for_nodes`, victims are wanted for their room, so borrowing in any pair exposes them."""
        assert isinstance(workload.leaf, ClusterQueue)
        self._planner = planner
        self.workload = workload
        self.leaf = leaf = workload.leaf
        self.usage, self._spared = usage, spared
        # When only nodes are short, every pair counts.
        self.short = [pair for pair, amount in usage.items() if amount > leaf.available(pair)] or list(usage)
        self.contested = list(usage) if for_nodes else self.short

    def everyone(self) -> list[Workload]:
        """Whatever they use."""
        short, self.short = self.short, []
        found = [*self.of(self.others(), inf), *self.own()]
        self.short = short
        return found

    def own(self) -> Iterator[Workload]:
        policy, status = self.leaf.spec.preemption.within_cluster_queue, self.workload.status
        if policy == "Never":
            return
        for entry in self._listed(self.leaf, status.priority + (policy != "LowerPriority")):
            other = entry[-1]
            newer = (other.status.queued_ms, other.status.arrival) > (status.queued_ms, status.arrival)
            if other.priority < status.priority or newer:
                yield other

    def others(self) -> list[tuple[Leaf, Queue]]:
        """The leaves that may be reclaimed from, each with its lowest ancestor that is also ours."""
        if not self.leaf.reclaims:
            return []
        found = []
        for leaf in self.leaf.tree.leaves:
            if (leaf.admitted or leaf.tree.reserving) and leaf is not self.leaf and self.is_borrowing(leaf):
                common = next(filter(self.leaf.path.__contains__, leaf.path))
                if common is leaf.parent or self.owes(leaf, common):
                    found.append((leaf, common))
        return found

    def of(self, leaves: Iterable[tuple[Leaf, Queue]], at_most: float) -> Iterator[Workload]:
        """Those of this priority or less, for as long as their queues go on borrowing."""
        if self.leaf.spec.preemption.reclaim_within_cohort == "LowerPriority":
            at_most = min(at_most, self.workload.priority - 1)
        streams = (self._while_owing(leaf, common, at_most + 1) for leaf, common in leaves)
        return (entry[-1] for entry in merge(*streams))

    def is_borrowing(self, queue: Queue) -> bool:
        # A plain loop, as each search asks this of every queue.
        usage, guaranteed = queue.usage, queue.guaranteed
        for pair in self.contested:  # noqa: SIM110
            if usage.get(pair, 0) > guaranteed.get(pair, 0):
                return True
        return False

    def owes(self, leaf: Leaf, common: Queue) -> bool:
        """Whether it borrows at every level below the common ancestor."""
        return all(map(self.is_borrowing, leaf.path[: leaf.path.index(common)]))

    def _while_owing(self, leaf: Leaf, common: Queue, below: float) -> Iterator[tuple[Any, ...]]:
        for entry in self._listed(leaf, below):
            if not self.owes(leaf, common):
                return
            yield entry

    def _listed(self, leaf: Leaf, below: float) -> Iterator[tuple[Any, ...]]:
        """Reservations come first. To admit such a workload and then evict it would cost its pods too."""
        for other in self._planner.reserving(leaf.tree) if leaf.tree.reserving else ():
            is_lower = other.leaf is leaf and other.priority < below and other is not self.workload
            if is_lower and not other.assignments and self._helps(other):
                yield -inf, other.priority, other.key, other
        for entry in leaf.admitted:
            if entry[0] >= below:
                return
            other = entry[-1]
            if other is not self.workload and self._helps(other) and self._planner.is_evictable(other):
                yield entry

    def _helps(self, other: Workload) -> bool:
        return other not in self._spared and (not self.short or any(map(footprint(other).get, self.short)))
