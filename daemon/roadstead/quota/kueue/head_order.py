"""Which of a cohort tree's queues has its head served first."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from roadstead.quota.kueue.fairness import Standings, fairest
from roadstead.workloads.amounts import Usage
from roadstead.workloads.model import Workload
from roadstead.workloads.tree import Leaf, Queue, Tree


@dataclass(frozen=True, slots=True)
class Contender:
    """A queue's head, with what it would use."""

    leaf: Leaf
    workload: Workload
    usage: Usage
    borrow_level: int
    # It breaks ties.
    order: tuple[Any, ...]

    @classmethod
    def of(cls, workload: Workload, usage: Usage, borrow_level: int) -> "Contender":
        assert workload.leaf is not None
        order = -workload.priority, workload.place_ms, workload.status.arrival
        return cls(workload.leaf, workload, usage, borrow_level, order)


class HeadOrder:
    def __init__(self, tree: Tree, past_share: Callable[[Leaf, Queue], float], *, fair: bool) -> None:
        self._tree, self._past_share, self._fair = tree, past_share, fair

    def key(self, head: Contender) -> tuple[Any, ...]:
        """One that waited for victims or replaces a moved pod goes first, as its quota is its own already."""
        return not head.workload.holds_quota, head.borrow_level, self._past_shares(head), head.order

    def next_leaf(self, heads: list[Contender], standings: Standings) -> Queue:
        """The heads are sorted by `key`. The standings may be kept while no head or usage changes."""
        first = heads[0]
        if not self._fair or len(heads) == 1 or first.workload.holds_quota:
            return first.leaf
        usages: Mapping[Queue, tuple[Usage, Any]] = {head.leaf: (head.usage, head.order) for head in heads}
        return fairest(self._tree.root, usages, self._past_share, standings) or first.leaf

    def _past_shares(self, head: Contender) -> list[float]:
        """From the top down, for a head that would borrow."""
        shares = [self._past_share(head.leaf, queue) for queue in head.leaf.path[-2::-1] if head.borrow_level]
        return shares if any(shares) else []
