"""Victims by the three preemption policies, without fair sharing."""

from collections.abc import Iterator
from math import inf

from roadstead.quota.books import Leaf
from roadstead.quota.kueue.candidates import RECLAMATION, WHILE_BORROWING, WITHIN_QUEUE, Candidates
from roadstead.quota.selection import Selection
from roadstead.quota.tree import Queue
from roadstead.quota.workload import Workload


class ClassicSearch:
    def __init__(self, candidates: Candidates) -> None:
        self._candidates = candidates
        self._leaf = leaf = candidates.leaf
        self._borrowing = leaf.spec.preemption.borrow_within_cohort
        self._may_borrow = True
        # Victims outside the lowest subtree whose own quota covers the request are taken by right.
        covered = [True] * len(leaf.path)
        for pair, amount in candidates.usage.items():
            for level, (queue, usage) in enumerate(leaf.usage_after(pair, amount)):
                covered[level] &= usage <= queue.guaranteed.get(pair, 0)
        above = leaf.path[covered.index(True) + 1 :] if True in covered else ()
        self._by_right: list[tuple[Leaf, Queue]] = []
        self._by_priority: list[tuple[Leaf, Queue]] = []
        # At its nominal quota, with no right and no leave to borrow, it can take nothing from others.
        self._must_borrow = any(leaf.excess(pair) >= 0 for pair in candidates.short)
        confined = self._must_borrow and not above and self._borrowing.policy == "Never"
        for other in () if confined else candidates.others():
            (self._by_right if other[1] in above else self._by_priority).append(other)

    def fits_quota(self) -> bool:
        leaf, usage = self._leaf, self._candidates.usage
        if not self._may_borrow and any(leaf.excess(pair) + amount > 0 for pair, amount in usage.items()):
            return False
        return leaf.has_room(usage)

    def run(self, selection: Selection) -> dict[Workload, str] | None:
        """The victims with their reasons, left taken in the selection."""
        for may_borrow in self._passes():
            self._may_borrow = may_borrow
            reasons: dict[Workload, str] = {}
            if selection.take_until_it_fits(self._in_order(reasons)):
                selection.spare_the_unneeded(reasons)
                return {each: reason for each, reason in reasons.items() if each in selection.taken}
            for each in reasons:
                selection.put_back(each)
        return None

    def _passes(self) -> tuple[bool, ...]:
        """Whether it may end up borrowing, for each try."""
        candidates = self._candidates
        by_right = bool(self._by_right) and any(candidates.of(self._by_right, inf))
        if not by_right and not (self._by_priority and any(candidates.of(self._by_priority, inf))):
            return (True,)
        if self._borrowing.policy != "Never":
            return True, False
        if self._must_borrow:
            return (True,)
        return (True, False) if by_right else (False, True)

    def _is_owing(self, victim: Workload, common: dict[Leaf, Queue], *, to_a_borrower: bool) -> bool:
        """A gang that borrows only for its bonus would come back without it and reclaim from a borrower."""
        assert victim.leaf is not None
        if not (bonus := victim.bonus_usage if to_a_borrower else None):
            return self._candidates.owes(victim.leaf, common[victim.leaf])
        with victim.leaf.charged(bonus, -1):
            return self._candidates.owes(victim.leaf, common[victim.leaf])

    def _in_order(self, reasons: dict[Workload, str]) -> Iterator[Workload]:
        candidates = self._candidates
        highest = -inf
        if self._borrowing.policy != "Never":
            threshold = self._borrowing.max_priority_threshold
            highest = min(candidates.workload.priority - 1, inf if threshold is None else threshold)
        for leaves, at_most in (
            (self._by_right, inf),
            (self._by_priority, highest if self._may_borrow else inf),
        ):
            common = dict(leaves)
            for each in candidates.of(leaves, at_most) if at_most > -inf else ():
                # The merge draws ahead, so taking another may have ended this one's debt meanwhile.
                if self._is_owing(
                    each, common, to_a_borrower=leaves is self._by_priority and self._may_borrow
                ):
                    borrows = leaves is self._by_priority and each.priority <= highest
                    reasons[each] = WHILE_BORROWING if borrows else RECLAMATION
                    yield each
        for each in candidates.own():
            reasons[each] = WITHIN_QUEUE
            yield each
