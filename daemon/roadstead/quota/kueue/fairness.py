"""Fair sharing, in exact fractions: the order of heads, and the victims."""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from math import inf
from typing import Any

from roadstead.quota.amounts import Usage
from roadstead.quota.kueue.candidates import FAIR_SHARING, RECLAMATION, WITHIN_QUEUE, Candidates
from roadstead.quota.kueue.queues import Sharer
from roadstead.quota.selection import Selection, footprint
from roadstead.quota.tree import Queue
from roadstead.quota.workload import Workload

# Whether it is infinite, then its value, which for an infinite one is unweighted.
Share = tuple[bool, Fraction]

_NO_SHARE: Share = (False, Fraction(0))
_FINAL, _INITIAL = "LessThanOrEqualToFinalShare", "LessThanInitialShare"


def share_of(queue: Queue) -> Share:
    parent = queue.parent
    if not isinstance(parent, Sharer) or not isinstance(queue, Sharer):
        return _NO_SHARE
    borrowed: dict[str, int] = {}
    for pair in queue.usage:
        if (excess := queue.excess(pair)) > 0 and parent.lendable.get(pair[1]):
            borrowed[pair[1]] = borrowed.get(pair[1], 0) + excess
    if not borrowed:
        return _NO_SHARE
    ratio = max(Fraction(1000 * amount, parent.lendable[name]) for name, amount in borrowed.items())
    return (False, ratio / queue.weight) if queue.weight else (True, ratio)


def fairest(queue: Queue, heads: Mapping[Queue, tuple[Usage, Any]]) -> Queue | None:
    """The leaf whose head goes next. Each head comes with its usage and with what breaks ties."""
    if not queue.children:
        return queue if queue in heads else None
    winners = [(child, leaf) for child in queue.children if (leaf := fairest(child, heads)) is not None]

    def standing(winner: tuple[Queue, Queue]) -> tuple[bool, Share, Any]:
        child, leaf = winner
        usage, order = heads[leaf]
        with leaf.charged(usage):
            return any(child.excess(pair) > 0 for pair in usage), share_of(child), order

    if len(winners) > 1:
        return min(winners, key=standing)[1]
    return winners[0][1] if winners else None


class FairSearch:
    def __init__(self, candidates: Candidates, strategies: Sequence[str]) -> None:
        self._candidates = candidates
        self._leaf = leaf = candidates.leaf
        self._strategies = strategies
        self._common: dict[Queue, Queue] = dict(candidates.others())
        self._streams: dict[Queue, Iterator[Workload]] = {
            other: candidates.of([(other, common)], inf) for other, common in candidates.others()
        }
        self._streams[leaf] = candidates.own()
        # The next candidate of each leaf that has one.
        self._next: dict[Queue, Workload] = {}

    def fits_quota(self) -> bool:
        return self._leaf.has_room(self._candidates.usage)

    def run(self, selection: Selection) -> dict[Workload, str] | None:
        """The victims with their reasons, left taken in the selection."""
        reasons: dict[Workload, str] = {}
        if not selection.take_until_it_fits(self._in_order(reasons)):
            return None
        selection.spare_the_unneeded(reasons)
        victims = {each: reason for each, reason in reasons.items() if each in selection.taken}
        # Sparing our own workloads has raised our share, perhaps so far that they would take it all back.
        if self._is_within_nominal() or all(self._is_still_fair(each) for each in victims):
            return victims
        return None

    def _in_order(self, reasons: dict[Workload, str]) -> Iterator[Workload]:
        for each in self._streams:
            self._draw(each)
        rejected: dict[Queue, Workload] = {}
        while (leaf := self._richest(self._leaf.path[-1])) is not None:
            victim = self._next[leaf]
            if leaf is self._leaf or self._is_within_nominal():
                reasons[victim] = WITHIN_QUEUE if leaf is self._leaf else RECLAMATION
                yield victim
            elif self._passes(self._strategies[0], victim, taken=False):
                reasons[victim] = FAIR_SHARING
                yield victim
            else:
                rejected.setdefault(leaf, victim)
            self._draw(leaf)
        self._next = rejected if len(self._strategies) > 1 else {}
        while (leaf := self._richest(self._leaf.path[-1])) is not None:
            victim = self._next.pop(leaf)
            if self._passes(self._strategies[1], victim, taken=False):
                reasons[victim] = FAIR_SHARING
                yield victim

    def _draw(self, leaf: Queue) -> None:
        self._next.pop(leaf, None)
        if (candidate := next(self._streams[leaf], None)) is not None:
            self._next[leaf] = candidate

    def _richest(self, queue: Queue) -> Queue | None:
        """Descends into the child with the highest share that still has candidates."""
        if not queue.children:
            return queue if queue in self._next else None
        children = (
            each for each in queue.children if each in self._leaf.path or self._candidates.is_borrowing(each)
        )
        found = [(child, leaf) for child in children if (leaf := self._richest(child)) is not None]
        if len(found) < 2:
            return found[0][1] if found else None
        with self._leaf.charged(self._candidates.usage):
            shares = [share_of(child) for child, _ in found]
        highest = max(shares)
        tied = [leaf for (_, leaf), share in zip(found, shares, strict=True) if share == highest]
        return min(tied, key=lambda leaf: (leaf is self._leaf, self._next[leaf].listing or ()))

    def _is_within_nominal(self) -> bool:
        usage = self._candidates.usage
        return all(self._leaf.excess(pair) + usage[pair] <= 0 for pair in self._candidates.short)

    def _is_still_fair(self, victim: Workload) -> bool:
        return victim.leaf is self._leaf or any(
            self._passes(each, victim, taken=True) for each in self._strategies
        )

    def _passes(self, strategy: str, victim: Workload, *, taken: bool) -> bool:
        """Compares the two branches just below the common ancestor, counting the new workload."""
        leaf = victim.leaf
        assert leaf is not None
        ours, theirs = (each.path[each.path.index(self._common[leaf]) - 1] for each in (self._leaf, leaf))
        # The final share is without the victim, and the initial share with it.
        sign = int(taken) - (strategy == _FINAL)
        # Its bonus does not count against it, or it would come back without and have the better claim.
        bonus = victim.bonus_usage if strategy == _INITIAL else {}
        with (
            self._leaf.charged(self._candidates.usage),
            leaf.charged(footprint(victim), sign),
            leaf.charged(bonus, -1),
        ):
            own, other = share_of(ours), share_of(theirs)
        return own < other if strategy == _INITIAL else own <= other
