"""Whose pods an ask may take: relative priority, the fences, and what remains of each guarantee."""

from collections.abc import Iterable
from math import inf

from roadstead.quota.yunikorn.queues import Branch, LeafQueue
from roadstead.workloads.amounts import Pair, Usage


class Reach:
    """The search root is fixed when it is made. All else follows the quota cache, and so the open plan."""

    def __init__(self, leaf: LeafQueue, priority: int, usage: Usage) -> None:
        self.leaf = leaf
        # The ask's priority as each queue shows it, from its leaf up to the search root.
        self._priorities: dict[Branch, int] = {}
        for queue in leaf.path:
            priority = self._priorities[queue] = queue.lift(priority)
            if queue.properties.preemption_fence or _would_pass_max(queue, usage):
                break
        # A leaf with a guarantee of its own is owed it, whatever its ancestors use.
        self._uncounted = frozenset(leaf.path[1:] if leaf.guaranteed else ())

    def exposed(self) -> dict[LeafQueue, float]:
        """The leaves that may lose pods, each with the highest priority that may go. In no order."""
        return {
            leaf: threshold
            for leaf in self.leaf.tree.occupied
            if leaf is not self.leaf
            and not leaf.properties.shielded
            and (threshold := self._threshold(leaf)) is not None
            and (not (remaining := self.remaining(leaf)) or min(remaining.values()) < 0)
        }

    def remaining(self, leaf: LeafQueue) -> Usage:
        """Empty if no guarantee applies."""
        remaining: Usage = {}
        for queue in leaf.path:
            for pair in () if queue in self._uncounted else queue.guaranteed:
                own = -queue.excess(pair)
                remaining[pair] = min(own, remaining.get(pair, own))
        return remaining

    def covers(self, usage: Usage) -> bool:
        """Whether this much more stays within the guarantee of the ask's leaf."""
        remaining = self.remaining(self.leaf)
        return bool(remaining) and all(n <= remaining.get(pair, n) for pair, n in usage.items())

    def overdraft(self, leaf: LeafQueue, pairs: Iterable[Pair]) -> tuple[Branch, Pair] | None:
        """The lowest queue, from this leaf up, that is over its guarantee in one of these."""
        counted = (queue for queue in leaf.path if queue not in self._uncounted)
        limits = ((queue, pair) for queue in counted for pair in pairs if pair in queue.guaranteed)
        return next(((queue, pair) for queue, pair in limits if queue.excess(pair) > 0), None)

    def guarantor(self) -> Branch:
        return next(queue for queue in self.leaf.path if queue.guaranteed)

    def is_outside_guarantee(self, leaf: LeafQueue) -> bool:
        """Leaves that share an ancestor's guarantee win nothing back from each other."""
        return self.guarantor() not in leaf.path

    def _threshold(self, leaf: LeafQueue) -> float | None:
        shared = next((depth for depth, queue in enumerate(leaf.path) if queue in self._priorities), None)
        if shared is None:
            return None
        threshold, is_open = self._priorities[leaf.path[shared]], False
        for queue in reversed(leaf.path[:shared]):
            if not queue.properties.priority_fence:
                threshold -= queue.properties.offset
            elif queue.properties.offset > threshold:
                return None
            else:
                is_open = True
        return inf if is_open else threshold


def _would_pass_max(queue: Branch, usage: Usage) -> bool:
    return any(
        queue.usage.get(pair, 0) + usage[pair] > most
        for above in queue.path
        for pair, most in above.ceiling.items()
        if pair in usage
    )
