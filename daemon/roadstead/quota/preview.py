"""A tree's order of service, for admissions that are only supposed. It decides nothing."""

from collections.abc import Callable, Mapping

from roadstead.quota.planner import Planner
from roadstead.workloads.amounts import Usage
from roadstead.workloads.model import Rank, Workload
from roadstead.workloads.proposals import Ask, SetFlavors
from roadstead.workloads.tree import Leaf, Ordering


class Preview:
    """A policy whose trees have several leaves extends it, with the code that orders its real turns."""

    def __init__(self, planner: Planner, flavor_choices: Callable[[Ask], list[SetFlavors]]) -> None:
        self._planner, self._flavor_choices = planner, flavor_choices
        self._usages: dict[Workload, Usage] = {}

    def usage_of(self, workload: Workload) -> Usage:
        """What the least that it can start with would add. Nothing, if that could never be admitted."""
        if workload not in self._usages:
            ask = self._planner.asks(workload)[-1]
            self._usages[workload] = {} if workload.holds_quota else self._usage_for(ask)
        return self._usages[workload]

    def next_turn(self, heads: Mapping[Leaf, Workload]) -> tuple[Rank, Leaf]:
        """The leaf that is served next, and the rank that its turn has among other trees' turns."""
        leaf = min(heads, key=lambda each: heads[each].rank)
        return heads[leaf].rank, leaf

    def leave_tree(self, workload: Workload) -> None:
        """`next_turn` is to take it as admitted. The caller charges its usage."""

    def leave_leaf(self, workload: Workload) -> tuple[Workload, Ordering] | None:
        """The workload of its leaf that gets another place once this one is admitted, if any does."""
        return None

    def _usage_for(self, ask: Ask) -> Usage:
        leaf = ask.workload.leaf
        assert leaf is not None
        usages = map(ask.usage, self._flavor_choices(ask))
        return next((one for one in usages if all(n <= leaf.capacity(pair) for pair, n in one.items())), {})
