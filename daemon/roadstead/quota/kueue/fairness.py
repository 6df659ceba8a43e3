"""Fair sharing, in exact fractions: the order of heads, and the victims."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from math import inf
from typing import Any

from roadstead.quota.kueue.candidates import FAIR_SHARING, RECLAMATION, WITHIN_QUEUE, Candidates
from roadstead.quota.kueue.queues import Sharer
from roadstead.quota.selection import footprint
from roadstead.workloads.amounts import Usage
from roadstead.workloads.model import Workload
from roadstead.workloads.tree import Leaf, Queue

# Whether it is infinite, then its value, which for an infinite one is unweighted.
Share = tuple[bool, Fraction]

# By a child queue and the leaf that wins below it: what the child is ordered by among its siblings.
Standings = dict[tuple[Queue, Queue], tuple[bool, float, Share, Any]]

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


def fairest(
    queue: Queue,
    heads: Mapping[Queue, tuple[Usage, Any]],
    past_share: Callable[[Leaf, Queue], float],
    standings: Standings,
) -> Queue | None:
    """The leaf whose head goes next. Each head comes with its usage and with what breaks ties."""
    if not queue.children:
        return queue if queue in heads else None
    winners = [
        (child, leaf)
        for child in queue.children
        if (leaf := fairest(child, heads, past_share, standings)) is not None
    ]
    if len(winners) < 2:
        return winners[0][1] if winners else None
    for child, leaf in winners:
        if (child, leaf) not in standings:
            usage, order = heads[leaf]
            assert isinstance(leaf, Leaf)
            with leaf.charged(usage):
                borrows = any(child.excess(pair) > 0 for pair in usage)
                past = past_share(leaf, child) if borrows else 0
                standings[child, leaf] = borrows, past, share_of(child), order
    return min(winners, key=standings.__getitem__)[1]


class FairRules:
    def __init__(self, candidates: Candidates, strategies: Sequence[str]) -> None:
        self._candidates = candidates
        self._leaf = leaf = candidates.leaf
        self._strategies = strategies
        others = candidates.others()
        self._common: dict[Queue, Queue] = dict(others)
        self._streams: dict[Queue, Iterator[Workload]] = {
            other: candidates.of([(other, common)], inf) for other, common in others
        }
        self._streams[leaf] = candidates.own()
        # The next candidate of each leaf that has one.
        self._next: dict[Queue, Workload] = {}

    def fits_quota(self) -> bool:
        return self._leaf.has_room(self._candidates.usage)

    def passes(self) -> Iterator[None]:
        yield

    def in_order(self) -> Iterator[tuple[Workload, str]]:
        for leaf in self._streams:
            self._draw(leaf)
        rejected: dict[Queue, Workload] = {}
        while (richest := self._richest(self._leaf.path[-1])) is not None:
            victim = self._next[richest]
            if reason := self._reason(victim, self._strategies[:1]):
                yield victim, reason
            else:
                rejected.setdefault(richest, victim)
            self._draw(richest)
        self._next = rejected if len(self._strategies) > 1 else {}
        while (richest := self._richest(self._leaf.path[-1])) is not None:
            victim = self._next.pop(richest)
            if self._passes(self._strategies[1], victim, taken=False):
                yield victim, FAIR_SHARING

    def reason_for(self, victim: Workload) -> str | None:
        leaf = victim.leaf
        if (
            leaf is not None
            and leaf is not self._leaf
            and not self._candidates.owes(leaf, self._common[leaf])
        ):
            return None
        return self._reason(victim, self._strategies)

    def accepts(self, victims: Iterable[Workload]) -> bool:
        """Sparing our own workloads has raised our share, perhaps so far that they would take it all back."""
        return self._is_within_nominal() or all(map(self._is_still_fair, victims))

    def _reason(self, victim: Workload, strategies: Sequence[str]) -> str | None:
        if victim.leaf is self._leaf:
            return WITHIN_QUEUE
        if self._is_within_nominal():
            return RECLAMATION
        return FAIR_SHARING if any(self._passes(one, victim, taken=False) for one in strategies) else None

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
        return all(self._leaf.excess(pair) + usage[pair] <= 0 for pair in self._candidates.contested)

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
