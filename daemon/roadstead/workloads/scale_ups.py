"""Which of the workloads that lack only nodes may ask an autoscaler for them.

Together they ask for no more than the free quota could run. That quota is not theirs: whatever fits on the
nodes that exist is admitted as if they did not wait, and the last of them then stop asking.
"""

from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from roadstead.workloads.amounts import Usage, add_to, total
from roadstead.workloads.model import Rank, Workload
from roadstead.workloads.tree import Leaf, Tree

# Of each queue, after each change: how many are looked at that ask, and how many that do not.
_MAX_REVIEWED = 64
# Who gives way to whom can form a circle. After so many stops with no workload come or gone, none is woken.
_MAX_STOPS = 32


class _Row(NamedTuple):
    rank: Rank
    key: str
    workload: Workload
    leaf: Leaf
    usage: Usage
    is_asked: bool


class _Line:
    """One queue's rows, in order, by whether they ask. The usage of those that do is summed by priority."""

    def __init__(self) -> None:
        self.rows: dict[bool, list[_Row]] = {True: [], False: []}
        self.sums: dict[int, Usage] = {}


class ScaleUps:
    """An index of the workloads' statuses."""

    def __init__(self) -> None:
        self._rows: dict[str, _Row] = {}
        self._lines: dict[Tree, dict[Leaf, _Line]] = {}
        # The revision at which each tree was last reviewed, unless its rows have changed since.
        self.reviewed: dict[Tree, int] = {}
        self._stops: Counter[Tree] = Counter()

    def forget_reviews(self) -> None:
        self.reviewed.clear()
        self._stops.clear()

    @property
    def is_due(self) -> bool:
        return any(self.reviewed.get(tree) != tree.revision for tree in self._lines)

    def note(self, workload: Workload) -> None:
        """Call after any change to a workload."""
        scale_up, leaf, row = workload.status.scale_up, workload.leaf, None
        # A moved pod's replacement has its quota already, so it takes none from those that ask.
        is_waiting = leaf and workload.key in leaf.tree.pending and not workload.replacements
        if scale_up and scale_up.usage and leaf and is_waiting:
            usage = {(flavor, resource): amount for flavor, resource, amount in scale_up.usage}
            row = _Row(workload.rank, workload.key, workload, leaf, usage, scale_up.is_asked)
        if row != (old := self._rows.get(workload.key)):
            if (row is None) != (old is None):
                self._stops.clear()
            if old is not None:
                self._remove(old)
            if row is not None:
                self._add(row)

    @contextmanager
    def others_charged(self, workload: Workload) -> Iterator[Callable[[Usage], bool]]:
        """Gives a test of whether the workload may ask for nodes for so much.

        Lower priorities in its queue give way to it, and so do other queues while it would not borrow.
        """
        leaf, own = workload.leaf, self._rows.get(workload.key)
        assert leaf is not None
        lines = self._lines.get(leaf.tree, {})
        sums = lines[leaf].sums if leaf in lines else {}
        ahead = total(usage for priority, usage in sums.items() if priority >= workload.priority)
        add_to(ahead, own.usage if own and own.is_asked else {}, -1)
        with leaf.charged(ahead), ExitStack() as stack:
            unborrowed = {pair: min(leaf.available(pair), -leaf.excess(pair)) for pair in leaf.guaranteed}
            for other, line in lines.items():
                if other is not leaf:
                    stack.enter_context(other.charged(total(line.sums.values())))
            yield lambda usage: all(
                amount <= max(leaf.available(pair), unborrowed.get(pair, 0)) for pair, amount in usage.items()
            )

    def review(self) -> Iterator[tuple[Workload, bool]]:
        """Each that should stop asking or could begin, with whether it may. Stop one before the next."""
        for tree in sorted(self._lines, key=lambda each: each.name):
            if self.reviewed.get(tree) != tree.revision:
                self.reviewed[tree] = tree.revision
                lines = sorted(self._lines[tree].items(), key=lambda each: each[0].name)
                for _, line in lines:
                    for workload, may_ask in self._review_line(line):
                        self._stops[tree] += not may_ask
                        if not may_ask or self._stops[tree] <= _MAX_STOPS:
                            yield workload, may_ask

    def _review_line(self, line: _Line) -> Iterator[tuple[Workload, bool]]:
        cleared: set[tuple[int, tuple[object, ...]]] = set()
        for row in reversed(line.rows[True][-_MAX_REVIEWED:]):
            # The test counts all of its priority, so it is the same for all that use the same quota.
            if (kind := (row.rank[0], tuple(row.usage))) not in cleared:
                if self._has_room(row, row.usage):
                    cleared.add(kind)
                else:
                    yield row.workload, False
        woken: Usage = {}
        refused: list[tuple[int, Usage]] = []
        for row in line.rows[False][:_MAX_REVIEWED]:
            if (row.rank[0], row.usage) in refused:
                continue
            if self._has_room(row, {pair: amount + woken.get(pair, 0) for pair, amount in row.usage.items()}):
                add_to(woken, row.usage)
                yield row.workload, True
            else:
                refused.append((row.rank[0], row.usage))

    def _has_room(self, row: _Row, usage: Usage) -> bool:
        with self.others_charged(row.workload) as has_room:
            return has_room(usage)

    def _add(self, row: _Row) -> None:
        self._rows[row.key] = row
        line = self._lines.setdefault(row.leaf.tree, {}).setdefault(row.leaf, _Line())
        insort(line.rows[row.is_asked], row)
        self._count(line, row, 1)

    def _remove(self, row: _Row) -> None:
        del self._rows[row.key]
        lines = self._lines[row.leaf.tree]
        line = lines[row.leaf]
        rows = line.rows[row.is_asked]
        del rows[bisect_left(rows, (row.rank, row.key), key=lambda each: each[:2])]
        self._count(line, row, -1)
        if not any(line.rows.values()):
            del lines[row.leaf]
            if not lines:
                del self._lines[row.leaf.tree]
                self.reviewed.pop(row.leaf.tree, None)

    def _count(self, line: _Line, row: _Row, sign: int) -> None:
        if row.is_asked:
            priority = -row.rank[0]
            add_to(line.sums.setdefault(priority, {}), row.usage, sign)
            if not any(line.sums[priority].values()):
                del line.sums[priority]
            self.reviewed.pop(row.leaf.tree, None)
