"""The order in which waiting work would be admitted, if room came free for one at a time and nothing ended.

Each turn is chosen as a cycle chooses it: a leaf's PendingQueue gives its head, the tree's policy picks a
leaf, and ranks merge the trees and the plain pods. The workload is then supposed to be admitted, so that its
usage counts in the next choice. All of that is undone before the engine's next step.
"""

import heapq
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from roadstead.model.pod import Pod
from roadstead.queueing.entry import Place, PodEntry
from roadstead.queueing.heap import KeyHeap
from roadstead.queueing.pausable import Pausable, at_once, slices
from roadstead.quota.controller import Quota
from roadstead.quota.lines import Line
from roadstead.quota.preview import Preview
from roadstead.workloads.amounts import Usage, total
from roadstead.workloads.model import Rank, Workload
from roadstead.workloads.past_usage import local_queue_of
from roadstead.workloads.stated_times import Work
from roadstead.workloads.tree import Leaf, Tree

# Choosing among a tree's leaves costs a look at each head. After so many looks, ranks alone merge the leaves.
_MAX_LOOKS = 10_000
_LOOKS_PER_BATCH = 30
_PODS_PER_LOOK = 20
_MAX_AT_ONCE = 2_000


class Turn(NamedTuple):
    work: Work
    # From 1, in its leaf or among the plain pods.
    position: int


@dataclass(slots=True)
class _Pods:
    order: KeyHeap = field(default_factory=KeyHeap)
    by_key: dict[str, tuple[Rank, Pod]] = field(default_factory=dict)
    taken: int = 0


class _Choice(NamedTuple):
    """The line whose head goes next, and the lines that it was chosen from."""

    line: Line
    among: list[Line]


class ServingOrder:
    """Call `gather` first. The order is of the work that waited then."""

    def __init__(self, quota: Quota) -> None:
        self._quota, self._trees = quota, quota.cache.trees
        self._lines: dict[Leaf, Line] = {}
        self._previews: dict[Tree, Preview] = {}
        self._pods = _Pods()
        self._next: list[tuple[Rank, str, int, _Choice | _Pods]] = []
        self._numbers = count()
        # By leaf and LocalQueue, what the supposed admissions use.
        self._supposed: dict[tuple[Leaf, str], Usage] = {}
        self._looks = 0

    def gather(self, leaves: Collection[Leaf], pods: list[PodEntry]) -> Pausable[None]:
        by_tree: dict[Tree, list[Line]] = {}
        for leaf in (leaf for leaf in leaves if leaf.is_active and leaf.pending):
            line = self._lines[leaf] = Line(leaf)
            yield from line.fill()
            by_tree.setdefault(leaf.tree, []).append(line)
        for entries in slices(pods):
            for entry in (each for each in entries if each.place is not Place.GATED):
                self._pods.order.push(entry.key, *entry.order)
                self._pods.by_key[entry.key] = entry.rank, entry.pod
            yield
        for tree, lines in by_tree.items():
            self._previews[tree] = self._quota.policies[tree.policy].preview(tree, self._quota.planner)
            self._choose(lines)
            yield
        self._offer_pod()

    def awaits_turn(self, work: Work) -> bool:
        if isinstance(work, Pod):
            return work.key in self._pods.order
        return work.leaf in self._lines and work in self._lines[work.leaf]

    def batch(self) -> list[Turn]:
        """The next few turns, or none at the end."""
        turns: list[Turn] = []
        with self._supposing():
            began, pods = self._looks, 0
            while self._next and self._looks - began + len(turns) + pods // _PODS_PER_LOOK < _LOOKS_PER_BATCH:
                source = heapq.heappop(self._next)[-1]
                turns.append(self._take_pod() if isinstance(source, _Pods) else self._take(source))
                pods += 0 if isinstance(work := turns[-1].work, Pod) else work.spec.size
        return turns

    @property
    def _is_current(self) -> bool:
        """Whether the policies may still be asked about these trees."""
        return self._quota.cache.trees is self._trees and not self._quota.is_stale

    def _offer_pod(self) -> None:
        if (first := self._pods.order.peek()) is not None:
            rank, _ = self._pods.by_key[first[-1]]
            heapq.heappush(self._next, (rank, "", next(self._numbers), self._pods))

    def _take_pod(self) -> Turn:
        _, pod = self._pods.by_key.pop(self._pods.order.pop())
        self._pods.taken += 1
        self._offer_pod()
        return Turn(pod, self._pods.taken)

    def _choose(self, lines: list[Line]) -> None:
        """Among the lines of one tree."""
        heads = {line.leaf: line.head() for line in lines if line}
        lines = [line for line in lines if line]
        if len(lines) < 2 or self._looks >= _MAX_LOOKS or not self._is_current:
            for line in lines:
                self._offer(heads[line.leaf].rank, _Choice(line, [line]))
        elif left := next((line for line in lines if not line.still_waits(heads[line.leaf])), None):
            self._offer(heads[left.leaf].rank, _Choice(left, lines))
        else:
            self._looks += len(heads)
            rank, leaf = self._previews[lines[0].leaf.tree].next_turn(heads)
            self._offer(rank, _Choice(self._lines[leaf], lines))

    def _offer(self, rank: Rank, choice: _Choice) -> None:
        heapq.heappush(self._next, (rank, choice.line.leaf.tree.name, next(self._numbers), choice))

    def _take(self, choice: _Choice) -> Turn:
        line, leaf = choice.line, choice.line.leaf
        workload, preview = line.take(), self._previews[leaf.tree]
        if self._is_current and line.still_waits(workload):
            if (promoted := preview.leave_leaf(workload)) is not None:
                line.reorder(*promoted)
            if len(choice.among) > 1 or leaf.pending.usage_of:
                preview.leave_tree(workload)
                self._suppose(workload, preview.usage_of(workload))
        self._choose(choice.among)
        return Turn(workload, line.taken)

    def _suppose(self, workload: Workload, usage: Usage) -> None:
        assert workload.leaf is not None
        account = workload.leaf, local_queue_of(workload)
        # A new total, since the open plan undoes the old one as it was.
        self._supposed[account] = total([self._supposed.get(account, {}), usage])
        self._charge(*account, usage)

    @contextmanager
    def _supposing(self) -> Iterator[None]:
        with self._quota.planner.cluster.plan():
            for account, usage in self._supposed.items():
                self._charge(*account, usage)
            yield

    def _charge(self, leaf: Leaf, local_queue: str, usage: Usage) -> None:
        cache = self._quota.cache
        cache.charge(leaf, usage, 1)
        if cache.past_usage is not None:
            self._quota.planner.cluster.on_rollback(cache.past_usage.suppose(leaf, local_queue, usage))


def order_in(quota: Quota, leaf: Leaf) -> list[Workload]:
    """Those that await a turn. A long queue is given as it stands, though admissions may reorder it."""
    if len(leaf.pending) > _MAX_AT_ONCE or not leaf.is_active:
        return [entry.workload for entry in leaf.pending.in_order() if not entry.request.gated]
    at_once((order := ServingOrder(quota)).gather([leaf], []))
    return [work for turns in iter(order.batch, []) for work, _ in turns if isinstance(work, Workload)]
