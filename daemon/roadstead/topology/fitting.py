"""Kueue's choice of domains for equal pods, from how many each node could take. It only counts.

One domain is chosen at the rule's level, or several at the top. Down to the level of the slices, the children
of all that were chosen are pooled and filled with the whole count. Below it, each domain fills its own.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from roadstead.cluster.columns import Array, Mask
from roadstead.topology.domains import Domains
from roadstead.topology.rules import Rule

_NO_LEADER = np.iinfo(np.int64).max


class Leader(NamedTuple):
    """By row: the nodes that it fits, and how many workers each could take beside it."""

    fits: Mask
    workers: Array


class Share(NamedTuple):
    domain: int
    pods: int
    has_leader: bool


class _Counts(NamedTuple):
    """For each domain of one level. Below the level of the slices, none has any."""

    pods: Array
    slices: Array


class Capacity:
    def __init__(self, domains: Domains, rule: Rule, fits: Array, leader: Leader | None = None) -> None:
        """`fits` is by row."""
        self._domains, self._rule, self._has_leader = domains, rule, leader is not None
        self._slice_level = rule.slices[0][0] if rule.slices else domains.node_level - 1
        self._inner = dict(rule.slices[1:])
        pods = fits[domains.rows].astype(np.int64)
        self._alone = [_Counts(pods, np.zeros_like(pods))]
        for level in reversed(range(domains.node_level)):
            below = self._whole(level + 1, self._alone[0])
            self._alone.insert(0, self._sliced(level, *(domains.over_children(level, n) for n in below)))
        # With the leader in the child where it displaces the least.
        self._led, self._takes_leader = self._alone, list[Mask]()
        if leader is not None:
            self._count_with(leader)

    def most(self, level: int) -> Array:
        """How many pods each domain could take, in whole slices."""
        pods: Array = self._led[level].slices * self._rule.slice_size
        return pods * self._takes_leader[level] if self._has_leader else pods

    def largest(self) -> int:
        """The most pods that the rule lets in, leaving a leader aside."""
        slices = self._alone[self._rule.widest or 0].slices
        return (
            int(slices.sum() if self._rule.widest is None else slices.max(initial=0)) * self._rule.slice_size
        )

    def shares(self, count: int) -> list[Share] | None:
        """For rows, in the order of their paths. The count is of whole slices, and leaves out the leader."""
        domains, size = self._domains, self._rule.slice_size
        start, shares = self._choose(count // size)
        for level in range(start, domains.node_level) if shares else ():
            if level < self._slice_level:
                pooled = [child for share in shares for child in domains.children(level, share.domain)]
                shares = list(self._fill(level + 1, pooled, count, size, self._has_leader))
            else:
                shares = [inner for share in shares for inner in self._fill_children(level, share)]
        if sum(share.pods for share in shares) < count or sum(each[2] for each in shares) < self._has_leader:
            return None
        return [Share(domains.rows.item(domain), pods, leads) for domain, pods, leads in sorted(shares)]

    def _choose(self, slices: int) -> tuple[int, list[Share]]:
        rule, count = self._rule, slices * self._rule.slice_size
        last = rule.level if rule.fills_gaps else rule.widest or 0
        for level in range(rule.level, last - 1, -1):
            pods, room = self._led[level]
            if len(holding := np.flatnonzero(self.most(level) >= count)):
                holding = holding[room[holding] == room[holding].min()]
                return level, [Share(int(holding[pods[holding].argmin()]), count, self._has_leader)]
        if rule.widest is not None:
            return last, []
        useful = self._alone[last].slices > 0
        everywhere = np.flatnonzero(
            useful | self._takes_leader[last] if self._has_leader else useful
        ).tolist()
        return last, list(self._fill(last, everywhere, count, rule.slice_size, self._has_leader, is_top=True))

    def _fill_children(self, level: int, share: Share) -> Iterator[Share]:
        children = self._domains.children(level, share.domain)
        if len(children) == 1:
            return iter([Share(children[0], share.pods, share.has_leader)])
        return self._fill(level + 1, children, share.pods, self._inner.get(level + 1, 1), share.has_leader)

    def _fill(
        self, level: int, among: Sequence[int], count: int, unit: int, leads: bool, *, is_top: bool = False
    ) -> Iterator[Share]:
        """Takes domains whole, in order, until one would hold the rest. The smallest such domain gets it."""
        room = self._room(level, self._alone, among, unit)
        order = self._sorted(level, self._alone, among)
        if leads:
            led, spare = self._room(level, self._led, among, unit), sum(room.values()) - count
            able = self._sorted(level, self._led, among) if is_top else order
            able = [domain for domain in able if self._takes_leader[level][domain]]
            if (first := next((each for each in able if room[each] - led[each] <= spare), None)) is None:
                return
            if led[first] >= count:
                yield Share(
                    min((each for each in able if led[each] >= count), key=led.__getitem__), count, True
                )
                return
            yield Share(first, led[first], True)
            count -= led[first]
            order.remove(first)
        for index, domain in enumerate(order):
            if room[domain] >= count:
                holding = (each for each in order[index:] if room[each] >= count)
                yield Share(min(holding, key=room.__getitem__), count, False)
                return
            if room[domain]:
                yield Share(domain, room[domain], False)
                count -= room[domain]

    def _room(self, level: int, counts: list[_Counts], among: Sequence[int], unit: int) -> dict[int, int]:
        pods, slices = counts[level]
        units = slices[among] if level <= self._slice_level else pods[among] // unit
        return dict(zip(among, (units * unit).tolist(), strict=True))

    def _sorted(self, level: int, counts: list[_Counts], among: Sequence[int]) -> list[int]:
        pods, slices = (values[among] for values in counts[level])
        # Kueue leaves the nodes of a wider leaf to the scheduler. They go as hostnames would.
        first = pods if level == self._domains.node_level else slices
        order = np.lexsort((np.asarray(among), pods, first if self._rule.fills_gaps else -first))
        return [among[index] for index in order.tolist()]

    def _count_with(self, leader: Leader) -> None:
        domains, rows = self._domains, self._domains.rows
        self._led = [_Counts(leader.workers[rows].astype(np.int64), self._alone[-1].slices)]
        self._takes_leader = [leader.fits[rows]]
        for level in reversed(range(domains.node_level)):
            alone, led = self._whole(level + 1, self._alone[level + 1]), self._whole(level + 1, self._led[0])
            takes = domains.over_children(level, self._takes_leader[0], np.logical_or)
            left = []
            for total, without, beside in zip(self._alone[level], alone, led, strict=True):
                losses = np.where(self._takes_leader[0], without - beside, _NO_LEADER)
                left.append(np.where(takes, total - domains.over_children(level, losses, np.minimum), 0))
            self._led.insert(0, self._sliced(level, *left))
            self._takes_leader.insert(0, takes)

    def _whole(self, level: int, counts: _Counts) -> _Counts:
        """What the domains of an inner layer give their parents."""
        size = self._inner.get(level)
        return _Counts(counts.pods // size * size, counts.slices) if size else counts

    def _sliced(self, level: int, pods: Array, slices: Array) -> _Counts:
        return _Counts(pods, pods // self._rule.slice_size if level == self._slice_level else slices)
