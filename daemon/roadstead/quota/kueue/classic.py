"""Victims by the three preemption policies, without fair sharing."""

from collections.abc import Iterable, Iterator
from math import inf

from roadstead.quota.kueue.candidates import RECLAMATION, WHILE_BORROWING, WITHIN_QUEUE, Candidates
from roadstead.workloads.model import Workload
from roadstead.workloads.tree import Leaf, Queue


class ClassicRules:
    def __init__(self, candidates: Candidates) -> None:
        self._candidates = candidates
        self._leaf = leaf = candidates.leaf
        self._borrowing = leaf.spec.preemption.borrow_within_cohort
        self._may_borrow = True
        # The highest priority that it may take while it borrows.
        self._highest = -inf
        if self._borrowing.policy != "Never":
            threshold = self._borrowing.max_priority_threshold
            self._highest = min(candidates.workload.priority - 1, inf if threshold is None else threshold)
        # Victims outside the lowest subtree whose own quota covers the request are taken by right.
        covered = [True] * len(leaf.path)
        for pair, amount in candidates.usage.items():
            for level, (queue, usage) in enumerate(leaf.usage_after(pair, amount)):
                covered[level] &= usage <= queue.guaranteed.get(pair, 0)
        above = leaf.path[covered.index(True) + 1 :] if True in covered else ()
        self._by_right: dict[Leaf, Queue] = {}
        self._by_priority: dict[Leaf, Queue] = {}
        # At its nominal quota, with no right and no leave to borrow, it can take nothing from others.
        self._must_borrow = any(leaf.excess(pair) >= 0 for pair in candidates.short)
        confined = self._must_borrow and not above and self._borrowing.policy == "Never"
        for other, common in () if confined else candidates.others():
            (self._by_right if common in above else self._by_priority)[other] = common

    def fits_quota(self) -> bool:
        leaf, usage = self._leaf, self._candidates.usage
        if not self._may_borrow and any(leaf.excess(pair) + amount > 0 for pair, amount in usage.items()):
            return False
        return leaf.has_room(usage)

    def passes(self) -> Iterator[None]:
        for self._may_borrow in self._borrowing_in_turn():  # noqa: B020
            yield

    def in_order(self) -> Iterator[tuple[Workload, str]]:
        for leaves, at_most in (
            (self._by_right, inf),
            (self._by_priority, self._highest if self._may_borrow else inf),
        ):
            for victim in self._candidates.of(leaves.items(), at_most) if at_most > -inf else ():
                # The merge draws ahead, so taking another may have ended this one's debt meanwhile.
                if reason := self.reason_for(victim):
                    yield victim, reason
        for victim in self._candidates.own():
            yield victim, WITHIN_QUEUE

    def reason_for(self, victim: Workload) -> str | None:
        leaf, owes = victim.leaf, self._candidates.owes
        if leaf is None or leaf is self._leaf:
            return WITHIN_QUEUE
        if leaf in self._by_right:
            return RECLAMATION if owes(leaf, self._by_right[leaf]) else None
        if leaf not in self._by_priority or (self._may_borrow and victim.priority > self._highest):
            return None
        # A gang that borrows only for its bonus would come back without it and reclaim from a borrower.
        with leaf.charged(victim.bonus_usage if self._may_borrow else {}, -1):
            if not owes(leaf, self._by_priority[leaf]):
                return None
        return WHILE_BORROWING if victim.priority <= self._highest else RECLAMATION

    def accepts(self, victims: Iterable[Workload]) -> bool:
        return True

    def _borrowing_in_turn(self) -> tuple[bool, ...]:
        """Whether it may end up borrowing, for each try."""
        candidates = self._candidates
        by_right = bool(self._by_right) and any(candidates.of(self._by_right.items(), inf))
        if not by_right and not (self._by_priority and any(candidates.of(self._by_priority.items(), inf))):
            return (True,)
        if self._borrowing.policy != "Never":
            return True, False
        if self._must_borrow:
            return (True,)
        return (True, False) if by_right else (False, True)
