"""Serves one cohort tree in rounds: a head from each queue, all judged on one view, then taken in turn."""

from collections.abc import Callable
from typing import Any, NamedTuple

from roadstead.quota.amounts import Usage
from roadstead.quota.books import Tree
from roadstead.quota.desk import Desk
from roadstead.quota.kueue.attempt import Attempt
from roadstead.quota.kueue.fairness import fairest
from roadstead.quota.kueue.flavors import Choice, Grade
from roadstead.quota.kueue.queues import ClusterQueue
from roadstead.quota.pending import Wait
from roadstead.quota.policy import Service
from roadstead.quota.tree import Queue
from roadstead.quota.verdicts import Denial, Grant
from roadstead.quota.workload import Rank, Workload

_HELD = "quota is short: what is free is held for a workload that comes first in the cohort"


class _Head(NamedTuple):
    attempt: Attempt
    choice: Choice
    order: tuple[Any, ...]


class Round:
    def __init__(
        self, tree: Tree, desk: Desk, attempt_on: Callable[[Workload], Attempt], *, fair: bool
    ) -> None:
        self._tree = tree
        self._desk = desk
        self._attempt_on = attempt_on
        self._fair = fair
        self._heads: dict[Queue, _Head] = {}
        self._holds: list[tuple[Queue, Usage]] = []
        self._outrun: list[Workload] = []
        # Whether usage differs from what the heads were judged on, and whether the possible victims do.
        self._changed = self._victims_changed = False
        # Whether another round could end differently.
        self.progressed = False

    def run(self) -> Service:
        try:
            self._pop_heads()
            ranks = sorted(
                ((head.attempt.workload.rank, leaf.name, leaf) for leaf, head in self._heads.items()),
                reverse=True,
            )
            while self._heads and not self._desk.blocks_admission:
                # A head that goes first in the round lends its turn the best rank of those behind it.
                while ranks[-1][2] not in self._heads:
                    ranks.pop()
                rank: Rank = ranks[-1][0]
                yield rank
                self._take_turn(self._heads.pop(self._next_leaf()))
            for workload in () if self.progressed else self._outrun:
                self._desk.tell(workload, Denial("quota", _HELD))
        finally:
            for queue, usage in self._holds:
                queue.charge(usage, -1)
            for head in self._heads.values():
                self._desk.give_back(head.attempt.leaf, head.attempt.workload)

    def _pop_heads(self) -> None:
        heads = []
        for leaf in self._tree.leaves:
            if self._desk.head(leaf) is None or (workload := self._desk.pop(leaf)) is None:
                continue
            attempt, past = self._attempt_on(workload), workload.history
            if denial := attempt.barred():
                self._desk.conclude(workload, denial)
                self.progressed = True
                continue
            order = (-past.priority, past.queued_ms, past.arrival)
            heads.append(_Head(attempt, attempt.assess(), order))
        # One that waited for victims or replaces a moved pod goes first, as its quota is its own already.
        heads.sort(
            key=lambda head: (
                not head.attempt.workload.holds_quota,
                head.choice.rating.borrow_level,
                head.order,
            )
        )
        self._heads = {head.attempt.leaf: head for head in heads}

    def _next_leaf(self) -> Queue:
        first = next(iter(self._heads))
        if not self._fair or len(self._heads) == 1 or self._heads[first].attempt.workload.holds_quota:
            return first
        usages = {leaf: (head.choice.usage, head.order) for leaf, head in self._heads.items()}
        return fairest(self._tree.root, usages) or first

    def _take_turn(self, head: _Head) -> None:
        attempt, choice, desk = head.attempt, head.choice, self._desk
        workload, leaf, grade = attempt.workload, attempt.leaf, choice.rating.grade
        if not leaf.pending.is_unchanged(workload.key):
            # An earlier turn has evicted it or taken its reservation.
            desk.give_back(leaf, workload)
            self.progressed = True
            return
        if self._changed and not workload.holds_quota and grade > Grade.NO_CANDIDATES:
            choice = self._reassess(attempt, choice)
            if choice.rating.grade <= (Grade.RECLAIM if grade is Grade.FIT else Grade.NO_CANDIDATES):
                desk.give_back(leaf, workload, Wait.QUOTA)
                self._outrun.append(workload)
                return
        was_reserved, held_quota = dict(workload.reserved), workload.holds_quota
        stale = self._changed and (held_quota or self._victims_changed)
        verdict = desk.attempt(workload, lambda _: attempt.verdict(None if stale else choice))
        desk.conclude(workload, verdict, blocks=leaf.is_strict)
        acted = isinstance(verdict, Grant) and (not verdict.waits or bool(verdict.victims))
        acted |= workload.reserved != was_reserved
        # Quota that was only held could not be reclaimed, but can be once it is in use.
        self._victims_changed |= (
            acted and isinstance(verdict, Grant) and (held_quota or bool(verdict.victims))
        )
        self._changed |= acted
        self.progressed |= acted or not leaf.is_strict
        if isinstance(verdict, Denial) and choice.rating.grade is Grade.NO_CANDIDATES:
            self._hold(leaf, choice)

    def _reassess(self, attempt: Attempt, choice: Choice) -> Choice:
        if choice.rating.grade is Grade.FIT and attempt.leaf.has_room(choice.usage):
            return choice
        return attempt.assess()

    def _hold(self, leaf: ClusterQueue, choice: Choice) -> None:
        """Keep later heads from borrowing what this one could never reclaim."""
        if leaf.spec.preemption.reclaim_within_cohort == "Any" or not self._heads:
            return
        limits = leaf.ceiling if choice.rating.borrow_level else leaf.guaranteed
        held = {
            pair: max(0, min(amount, limits[pair] - leaf.usage.get(pair, 0))) if pair in limits else amount
            for pair, amount in choice.usage.items()
        }
        leaf.charge(held)
        self._holds.append((leaf, held))
        self._changed = True
