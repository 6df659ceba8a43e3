"""Serves one cohort tree in rounds: a head from each queue, all judged on one view, then taken in turn."""

from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from roadstead.quota.kueue.attempt import Attempt
from roadstead.quota.kueue.fairness import Standings
from roadstead.quota.kueue.flavors import Choice, Grade
from roadstead.quota.kueue.head_order import Contender, HeadOrder
from roadstead.quota.kueue.queues import ClusterQueue
from roadstead.quota.policy import Turns
from roadstead.quota.selection import footprint
from roadstead.workloads.amounts import Usage
from roadstead.workloads.cache import QuotaCache
from roadstead.workloads.denials import Awaits, Cause, Denial, Need
from roadstead.workloads.model import Rank, Workload
from roadstead.workloads.proposals import Proposal, Result
from roadstead.workloads.tree import Queue, Tree

_HELD = Denial(Cause.QuotaHeld, needs=[Need(Awaits.QUOTA, {})])


class _Head(NamedTuple):
    attempt: Attempt
    choice: Choice
    contender: Contender
    # False for the first of a strict queue that has been refused. It takes part only to hold quota.
    is_due: bool
    request: object


class Round:
    def __init__(
        self,
        tree: Tree,
        turns: Turns,
        attempt_on: Callable[[Workload], Attempt],
        cache: QuotaCache,
        *,
        fair: bool,
    ) -> None:
        self._tree = tree
        self._turns = turns
        self._attempt_on = attempt_on
        self._order = HeadOrder(tree, cache.past_share, fair=fair)
        self._heads: dict[Queue, _Head] = {}
        self._holds: list[tuple[Queue, Usage]] = []
        # The heads that would have fitted but for an earlier turn.
        self._outrun: list[Attempt] = []
        self._revision = tree.revision
        self._has_committed = False

    def run(self) -> Generator[Rank, None, bool]:
        """Returns whether there was any head to try."""
        self._gather_heads()
        due = (
            (head.attempt.workload.rank, leaf.name, leaf) for leaf, head in self._heads.items() if head.is_due
        )
        if not (ranks := sorted(due, reverse=True)):
            return False
        standings: Standings = {}
        revision = self._revision
        while ranks and not self._turns.blocks_admission:
            # A head that goes first in the round lends its turn the best rank of those behind it.
            yield ranks[-1][0]
            if revision != self._tree.revision:
                standings, revision = {}, self._tree.revision
            contenders = [head.contender for head in self._heads.values()]
            self._take_turn(self._heads.pop(self._order.next_leaf(contenders, standings)))
            while ranks and ranks[-1][2] not in self._heads:
                ranks.pop()
        for attempt in () if self._has_committed or self._revision != self._tree.revision else self._outrun:
            yield attempt.workload.rank
            if self._turns.head(attempt.leaf) is attempt.workload:
                self._turns.commit(attempt.workload, _HELD)
        return True

    def _gather_heads(self) -> None:
        due = {
            leaf: workload
            for leaf in self._tree.leaves
            if leaf.pending and (workload := self._turns.head(leaf))
        }
        heads = []
        for leaf in self._tree.leaves if due else ():
            blocked = leaf.pending.first() if leaf.pending.is_strict and leaf.is_active else None
            if (workload := due.get(leaf) or (blocked.workload if blocked else None)) is not None:
                attempt, request = (
                    self._attempt_on(workload),
                    leaf.pending.entries[workload.queue_key].request,
                )
                choice = self._turns.assess(workload, attempt.assess)
                contender = Contender.of(workload, choice.usage, choice.rating.borrow_level)
                heads.append(_Head(attempt, choice, contender, leaf in due, request))
        heads.sort(key=lambda head: self._order.key(head.contender))
        self._heads = {head.attempt.leaf: head for head in heads}

    def _take_turn(self, head: _Head) -> None:
        workload, leaf = head.attempt.workload, head.attempt.leaf
        entry = leaf.pending.entries.get(workload.queue_key)
        # An earlier turn may have evicted it, taken its reservation, or used up what it was woken for.
        if (
            entry is None
            or entry.request is not head.request
            or (head.is_due and self._turns.head(leaf) is not workload)
        ):
            return
        if not head.is_due:
            self._hold(leaf, head.choice)
        elif (choice := self._reassess(head)) is None or (
            result := self._attempt(head.attempt, choice)
        ) is None:
            self._outrun.append(head.attempt)
        else:
            self._turns.commit(workload, result)
            self._has_committed = True
            if isinstance(result, Denial):
                self._hold(leaf, choice)

    def _reassess(self, head: _Head) -> Choice | None:
        """None if it now fares worse, and so has to be ordered afresh in the next round."""
        attempt, choice, before = head.attempt, head.choice, head.choice.rating.grade
        if not self._holds and self._revision == self._tree.revision:
            return choice
        with self._held():
            if before is not Grade.FIT or not attempt.leaf.has_room(choice.usage):
                choice = self._turns.assess(attempt.workload, attempt.assess)
        is_worse = (
            choice.rating.grade <= (Grade.RECLAIM if before is Grade.FIT else Grade.NO_CANDIDATES) < before
        )
        return None if is_worse and not attempt.workload.holds_quota else choice

    def _attempt(self, attempt: Attempt, choice: Choice) -> Result | None:
        """None if it would take what is held."""
        assessed = None if self._holds and choice.rating.grade is not Grade.FIT else choice
        result = self._turns.attempt(attempt.workload, lambda: attempt.result(assessed))
        is_bound_by_holds = self._holds and not attempt.workload.holds_quota
        if is_bound_by_holds and isinstance(result, Proposal) and not self._respects_holds(attempt, result):
            return None
        return result

    def _hold(self, leaf: ClusterQueue, choice: Choice) -> None:
        """Keep later heads from borrowing what this one could never reclaim."""
        if choice.rating.grade is Grade.NO_CANDIDATES and leaf.spec.preemption.reclaim_within_cohort != "Any":
            limits = leaf.ceiling if choice.rating.borrow_level else leaf.guaranteed
            held = {
                pair: max(0, min(amount, limits[pair] - leaf.usage.get(pair, 0)))
                if pair in limits
                else amount
                for pair, amount in choice.usage.items()
            }
            self._holds.append((leaf, held))

    @contextmanager
    def _held(self) -> Iterator[ExitStack]:
        with ExitStack() as stack:
            for queue, usage in self._holds:
                stack.enter_context(queue.charged(usage))
            yield stack

    def _respects_holds(self, attempt: Attempt, proposal: Proposal) -> bool:
        """Victims are chosen without the holds, since nobody is evicted for a head that may evict nobody."""
        gone = [who for who, *_ in proposal.victims if isinstance(who, Workload)]
        with self._held() as stack:
            for workload in [*gone, *attempt.leavers()] if proposal.waits else ():
                assert workload.leaf is not None
                stack.enter_context(workload.leaf.charged(footprint(workload), -1))
            return attempt.leaf.has_room(proposal.usage(attempt.workload))
