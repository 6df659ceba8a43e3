"""The workloads that a preemptor's policies let it consider, in the order in which it takes them."""

from collections.abc import Iterable, Iterator
from heapq import merge
from typing import Any

from roadstead.quota.amounts import Usage
from roadstead.quota.books import Leaf
from roadstead.quota.kueue.queues import ClusterQueue
from roadstead.quota.planner import Planner
from roadstead.quota.selection import footprint
from roadstead.quota.tree import Queue
from roadstead.quota.workload import Workload

WITHIN_QUEUE, RECLAMATION = "InClusterQueue", "InCohortReclamation"
WHILE_BORROWING, FAIR_SHARING = "InCohortReclaimWhileBorrowing", "InCohortFairSharing"


class Candidates:
    """Every list is drawn lazily, so a search costs as much as it takes, however much is running."""

    def __init__(self, planner: Planner, workload: Workload, leaf: ClusterQueue, usage: Usage) -> None:
        self._planner = planner
        self.workload = workload
        self.leaf = leaf
        self.usage = usage
        # When only nodes are short, every pair counts.
        self.short = [pair for pair, amount in usage.items() if amount > leaf.available(pair)] or list(usage)

    def own(self) -> Iterator[Workload]:
        """A reservation goes before anything that runs, since giving it up costs nothing."""
        policy, past = self.leaf.spec.preemption.within_cluster_queue, self.workload.history
        if policy == "Never":
            return
        reserving = self.leaf.tree.reserving
        for other in (reserving[key] for key in sorted(reserving)):
            if (
                other.leaf is self.leaf
                and not other.seats
                and other.priority < past.priority
                and self._helps(other)
            ):
                yield other
        for entry in self._listed(self.leaf, past.priority + (policy != "LowerPriority")):
            other = entry[-1]
            newer = (other.history.queued_ms, other.history.arrival) > (past.queued_ms, past.arrival)
            if other.priority < past.priority or newer:
                yield other

    def others(self) -> list[tuple[Leaf, Queue]]:
        """The leaves that may be reclaimed from, each with its lowest ancestor that is also ours."""
        if not self.leaf.reclaims:
            return []
        found = []
        for leaf in self.leaf.tree.leaves:
            if leaf.admitted and leaf is not self.leaf and self.is_borrowing(leaf):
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
        for pair in self.short:  # noqa: SIM110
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
        for entry in leaf.admitted:
            if entry[0] >= below:
                return
            other = entry[-1]
            if other is not self.workload and self._helps(other) and self._planner.is_evictable(other):
                yield entry

    def _helps(self, other: Workload) -> bool:
        return any(map(footprint(other).get, self.short))
