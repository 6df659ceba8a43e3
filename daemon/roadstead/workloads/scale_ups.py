"""Which of the workloads that lack only nodes may ask an autoscaler for them.

Together they ask for no more than the free quota could run. That quota is not theirs: whatever fits on the
nodes that exist is admitted as if they did not wait, and the last of them then stop asking.

Who gives way to whom is one order over a whole tree, as Kueue serves it: first the workloads at the front of
each queue that together would not borrow, then the rest, and each of the two by priority. Among equals,
whoever asks keeps asking. A workload's place in that order does not depend on who asks now, or they could
give way to each other in a circle.
"""

from bisect import bisect_left, insort
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from heapq import merge
from itertools import islice
from typing import NamedTuple

from roadstead.workloads.amounts import Usage, add_to, is_within, total
from roadstead.workloads.model import Rank, Workload
from roadstead.workloads.tree import Leaf, Tree

# Of each queue, after each change: how many are looked at that ask, and how many that do not.
_MAX_REVIEWED = 64


class _Row(NamedTuple):
    rank: Rank
    key: str
    workload: Workload
    leaf: Leaf
    usage: Usage
    is_asked: bool

    @property
    def priority(self) -> int:
        return -self.rank[0]


def _place(row: _Row) -> tuple[Rank, str]:
    return row.rank, row.key


def _unused_guarantee(leaf: Leaf) -> Usage:
    return {pair: max(0, -leaf.excess(pair)) for pair in leaf.guaranteed}


class _Line:
    """One queue's rows, in order, by whether they ask. The usage of those that do is summed by priority."""

    def __init__(self) -> None:
        self.rows: dict[bool, list[_Row]] = {True: [], False: []}
        self.sums: dict[int, Usage] = {}
        # The last answer of `within_guarantee`, with the unused guarantee that it was for.
        self.front: tuple[Usage, list[_Row]] | None = None

    def within_guarantee(self, leaf: Leaf) -> list[_Row]:
        """The first rows, asking or not, that together would not borrow."""
        unused = _unused_guarantee(leaf)
        if self.front is None or self.front[0] != unused:
            self.front, left = (unused, []), dict(unused)
            for row in islice(merge(*self.rows.values()), _MAX_REVIEWED):
                if not is_within(row.usage, left):
                    break
                add_to(left, row.usage, -1)
                self.front[1].append(row)
        return self.front[1]


class ScaleUps:
    """An index of the workloads' statuses."""

    def __init__(self) -> None:
        self._rows: dict[str, _Row] = {}
        self._lines: dict[Tree, dict[Leaf, _Line]] = {}
        # For those that may not ask, what their last attempts found that they could use in other flavors.
        self._alternatives: dict[str, Sequence[Usage]] = {}
        # The revision at which each tree was last reviewed, unless its rows have changed since.
        self._reviewed: dict[Tree, int] = {}

    @property
    def is_due(self) -> bool:
        return any(self._reviewed.get(tree) != tree.revision for tree in self._lines)

    def note(self, workload: Workload) -> None:
        """Call after any change to a workload."""
        scale_up, leaf, row = workload.status.scale_up, workload.leaf, None
        # A moved pod's replacement has its quota already, so it takes none from those that ask.
        is_waiting = leaf and workload.key in leaf.tree.pending and not workload.replacements
        if scale_up and scale_up.usage and leaf and is_waiting:
            usage = {(flavor, resource): amount for flavor, resource, amount in scale_up.usage}
            row = _Row(workload.rank, workload.key, workload, leaf, usage, scale_up.is_asked)
        if row != (old := self._rows.get(workload.key)):
            if old is not None:
                self._remove(old)
            if row is not None:
                self._add(row)
            else:
                self._alternatives.pop(workload.key, None)

    def note_alternatives(self, workload: Workload, usages: Sequence[Usage]) -> None:
        if usages and workload.key in self._rows:
            self._alternatives[workload.key] = usages
        else:
            self._alternatives.pop(workload.key, None)

    def forget_reviews(self) -> None:
        """Drops all that no snapshot holds. Every waiting workload must then get another attempt."""
        self._reviewed.clear()
        self._alternatives.clear()

    @contextmanager
    def others_charged(self, workload: Workload, usage: Usage) -> Iterator[Callable[[Usage], bool]]:
        """Gives a test of whether the workload may ask for nodes for this usage, or for some more."""
        leaf, own, priority = workload.leaf, self._rows.get(workload.key), workload.priority
        assert leaf is not None
        lines = self._lines.get(leaf.tree, {})
        is_contested = len(lines) > (leaf in lines)
        unused = self._guarantee_left_for(workload, leaf) if is_contested else {}
        would_borrow = not is_within(usage, unused)
        with ExitStack() as stack:
            for queue, line in lines.items():
                front = line.within_guarantee(queue) if is_contested else ()
                asked = [row for row in front if row.is_asked and row is not own]
                if not would_borrow:
                    ahead = total(row.usage for row in asked if row.priority >= priority)
                else:
                    ahead = total(summed for level, summed in line.sums.items() if level >= priority)
                    if queue is not leaf:
                        add_to(ahead, total(row.usage for row in asked if row.priority < priority))
                    elif own and own.is_asked:
                        add_to(ahead, own.usage, -1)
                stack.enter_context(queue.charged(ahead))
            yield lambda wanted: leaf.has_room(wanted) and (would_borrow or is_within(wanted, unused))

    def _guarantee_left_for(self, workload: Workload, leaf: Leaf) -> Usage:
        """After all that are ahead of it in its queue. Nothing, if one of those would borrow."""
        unused = _unused_guarantee(leaf)
        if (line := self._lines[leaf.tree].get(leaf)) is not None:
            place = (workload.rank, workload.key)
            count = sum(bisect_left(rows, place, key=_place) for rows in line.rows.values())
            if count >= _MAX_REVIEWED or count > len(front := line.within_guarantee(leaf)):
                return {}
            add_to(unused, total(row.usage for row in front[:count]), -1)
        return unused

    def review(self) -> Iterator[tuple[Workload, bool]]:
        """Each that should stop asking or could begin, with whether it may. Stop one before the next."""
        for tree in sorted(self._lines, key=lambda each: each.name):
            if self._reviewed.get(tree) != tree.revision:
                self._reviewed[tree] = tree.revision
                for _, line in sorted(self._lines[tree].items(), key=lambda each: each[0].name):
                    yield from self._review_line(line)

    def _review_line(self, line: _Line) -> Iterator[tuple[Workload, bool]]:
        cleared: set[tuple[int, tuple[object, ...]]] = set()
        for row in reversed(line.rows[True][-_MAX_REVIEWED:]):
            # The test counts all of its priority, so it passes for those ahead that use the same quota.
            if (kind := (row.priority, tuple(row.usage))) not in cleared:
                if self._has_room(row, row.usage, {}):
                    cleared.add(kind)
                else:
                    yield row.workload, False
        woken: Usage = {}
        refused: list[tuple[int, Usage]] = []
        for row in line.rows[False][:_MAX_REVIEWED]:
            for usage in (row.usage, *self._alternatives.get(row.key, ())):
                if (row.priority, usage) in refused:
                    continue
                if self._has_room(row, usage, woken):
                    add_to(woken, usage)
                    yield row.workload, True
                    break
                refused.append((row.priority, usage))

    def _has_room(self, row: _Row, usage: Usage, woken: Usage) -> bool:
        with self.others_charged(row.workload, usage) as has_room, row.leaf.charged(woken):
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
        del rows[bisect_left(rows, _place(row), key=_place)]
        self._count(line, row, -1)
        if not any(line.rows.values()):
            del lines[row.leaf]
            if not lines:
                del self._lines[row.leaf.tree]
                self._reviewed.pop(row.leaf.tree, None)

    def _count(self, line: _Line, row: _Row, sign: int) -> None:
        line.front = None
        if row.is_asked:
            add_to(line.sums.setdefault(row.priority, {}), row.usage, sign)
            if not any(line.sums[row.priority].values()):
                del line.sums[row.priority]
        # A row that does not ask still decides which of those behind it would borrow.
        if row.is_asked or len(self._lines[row.leaf.tree]) > 1:
            self._reviewed.pop(row.leaf.tree, None)
