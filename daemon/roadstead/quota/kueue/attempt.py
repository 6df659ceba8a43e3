"""One attempt on one workload: flavors, nodes and victims, in a single plan."""

from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from roadstead.quota.amounts import Pair, Usage
from roadstead.quota.kueue.candidates import RECLAMATION, WITHIN_QUEUE, Candidates
from roadstead.quota.kueue.checks import TRY_NEXT
from roadstead.quota.kueue.classic import ClassicSearch
from roadstead.quota.kueue.fairness import FairSearch
from roadstead.quota.kueue.flavors import Choice, Excluded, FlavorScan, Grade, Rating
from roadstead.quota.kueue.queues import ClusterQueue
from roadstead.quota.planner import Planner
from roadstead.quota.selection import Selection
from roadstead.quota.verdicts import Ask, Assignment, Denial, Grant, NoRoom, Verdict, Victim
from roadstead.quota.workload import Workload
from roadstead.settings.quota import FairSharingSettings
from roadstead.wire.errors import quoted
from roadstead_schemas import kueue

_MOST_CHOICES = 64
_MOST_CAUSES = 8


class Attempt:
    """It changes nothing."""

    def __init__(
        self,
        workload: Workload,
        planner: Planner,
        flavors: Mapping[str, kueue.ResourceFlavor],
        fair: FairSharingSettings | None,
    ) -> None:
        assert isinstance(workload.leaf, ClusterQueue)
        self.workload, self.leaf = workload, workload.leaf
        self._planner = planner
        self._fair = fair
        self._preempts = self.leaf.preempts and not workload.is_whole
        self._asks = planner.asks(workload)
        self._scan = FlavorScan(self.leaf, flavors, self._simulate, fair=fair is not None)

    def barred(self) -> Denial | None:
        leaf, namespace = self.leaf, self.workload.namespace
        if leaf.pending.admits(namespace):
            return None
        why = f"does not select namespace {quoted(namespace)}"
        if leaf.spec.namespace_selector is None:
            why = "has no namespaceSelector, so it selects no namespace; {} would select all"
        return Denial("queue", f"ClusterQueue {quoted(leaf.name)} {why}")

    def assess(self) -> Choice:
        """By quota alone, for the least that it can start with."""
        with self._planner.trial(self.workload):
            return self._scan.choose(self._asks[-1])

    def verdict(self, assessed: Choice | None = None) -> Verdict:
        """An assessment that is still true saves making another."""
        *larger, least = self._asks
        with self._planner.trial(self.workload):
            if self._keeps_its_flavors() and (kept := self._planner.honour_reservation(least)):
                return kept
            if self._inherits_its_flavors() and (inherited := self._planner.honour_bequests(least)):
                return inherited
            for ask in larger:
                choice = self._scan.choose(ask)
                fits = choice.rating.grade is Grade.FIT
                if fits and not isinstance(spots := self._planner.place(ask, choice.flavors), NoRoom):
                    return Grant(choice.flavors, spots)
            return self._explore(least, assessed or self._scan.choose(least))

    def _keeps_its_flavors(self) -> bool:
        seats = self.workload.reserved.values()
        return bool(seats) and all(pair in self.leaf.guaranteed for seat in seats for pair in seat.usage)

    def _inherits_its_flavors(self) -> bool:
        if not self.workload.heirs:
            return False
        bequests = self._planner.roster.bequests.heirs_in(self.workload).values()
        return all(pair in self.leaf.guaranteed for each in bequests for pair in each.usage)

    def _explore(self, ask: Ask, first: Choice) -> Verdict:
        """A flavor that has quota but no nodes is struck out for that pod set, and the scan is made again."""
        trials: deque[Excluded] = deque([frozenset()])
        seen = set(trials)
        cramped: list[Choice] = []
        no_room: NoRoom | None = None
        patient = self.leaf.spec.flavor_fungibility.when_can_preempt == TRY_NEXT
        while trials:
            excluded = trials.popleft()
            choice = self._scan.choose(ask, excluded) if excluded else first
            outcome = self._try(ask, choice, patient=patient)
            if isinstance(outcome, Grant):
                return outcome
            if outcome is None:
                continue
            no_room = no_room or outcome
            if patient and choice.rating.grade is Grade.FIT:
                cramped.append(choice)
            for resource, flavor in choice.flavors[outcome.role].items():
                more = excluded | {(outcome.role, flavor)}
                if (
                    more not in seen
                    and len(seen) < _MOST_CHOICES
                    and len(self.leaf.group_of[resource].flavors) > 1
                ):
                    seen.add(more)
                    trials.append(more)
        for choice in cramped:
            if isinstance(outcome := self._preempt(ask, choice), Grant):
                return outcome
        return self._denial(
            ask, first.rating, no_room, has_quota=first.rating.grade is Grade.FIT or bool(cramped)
        )

    def _try(self, ask: Ask, choice: Choice, *, patient: bool) -> Grant | NoRoom | None:
        if choice.rating.grade <= Grade.NO_CANDIDATES:
            return None
        if choice.rating.grade < Grade.FIT:
            return self._preempt(ask, choice)
        spots = self._planner.place(ask, choice.flavors)
        if not isinstance(spots, NoRoom):
            return Grant(choice.flavors, spots)
        outcome = None if patient else self._preempt(ask, choice)
        return outcome if isinstance(outcome, Grant) else spots

    def _denial(self, ask: Ask, rating: Rating, no_room: NoRoom | None, *, has_quota: bool) -> Denial:
        nodes = self._planner.no_room(ask, no_room) if no_room else None
        if nodes is not None and has_quota:
            return nodes
        message = f"quota is short: {'; '.join(rating.causes[:_MOST_CAUSES])}"
        if nodes is None:
            return Denial("quota", message, shortfalls=rating.shortfalls)
        message += f"; preempting would not help, as {nodes.message}"
        return Denial("quota", message, nodes.wait, alone=nodes.alone, shortfalls=rating.shortfalls)

    def _preempt(self, ask: Ask, choice: Choice) -> Grant | NoRoom | None:
        """By the queue's policies or else, for room on nodes, by priority among pods outside quota."""
        no_room = None
        if self._preempts:
            with self._search(choice.usage, (ask, choice.flavors)) as (selection, victims):
                if victims is not None:
                    return Grant(choice.flavors, selection.spots, self._victims(victims), waits=True)
                no_room = selection.no_room
            if no_room is None:
                return None
        if self.workload.is_whole or not self._planner.may_preempt_by_priority(ask):
            return no_room
        with self._search(choice.usage, None) as (selection, victims):
            # A borrower could be reclaimed by a workload that its own victim outranks, and so on for ever.
            if victims is not None and not any(
                self.leaf.borrow_level(*item) for item in choice.usage.items()
            ):
                selection.clear_nodes()
                if grant := self._planner.place_by_priority(ask, choice.flavors):
                    return grant._replace(victims=[*self._victims(victims), *grant.victims])
        return no_room

    def _simulate(self, pair: Pair, amount: int) -> Rating:
        if self._preempts:
            with self._search({pair: amount}, None) as (_, victims):
                if victims is not None:
                    grade = Grade.PREEMPT if WITHIN_QUEUE in victims.values() else Grade.RECLAIM
                    return Rating(grade, self.leaf.borrow_level(pair, amount))
        return Rating(Grade.NO_CANDIDATES, self.leaf.borrow_level(pair, amount))

    @contextmanager
    def _search(
        self, usage: Usage, nodes: tuple[Ask, Assignment] | None
    ) -> Iterator[tuple[Selection, dict[Workload, str] | None]]:
        """Victims are chosen as though those already evicted had left."""
        with Selection(self._planner, lambda: search.fits_quota(), nodes) as selection:
            for leaver in self._planner.leavers(self.leaf.tree) if self._preempts else ():
                selection.take(leaver)
            candidates = Candidates(self._planner, self.workload, self.leaf, usage)
            search: ClassicSearch | FairSearch = (
                FairSearch(candidates, self._fair.preemption_strategies)
                if self._fair
                else ClassicSearch(candidates)
            )
            yield selection, search.run(selection)

    def _victims(self, reasons: Mapping[Workload, str]) -> list[Victim]:
        return [Victim(victim, reason, self._why(victim, reason)) for victim, reason in reasons.items()]

    def _why(self, victim: Workload, reason: str) -> str:
        workload, ours = self.workload, quoted(self.leaf.name)
        start = f"preempted for {workload.terms.name} (priority {workload.priority})"
        if reason == WITHIN_QUEUE:
            return f"{start}, which comes before its priority of {victim.priority} in ClusterQueue {ours}"
        theirs = quoted(victim.leaf.name if victim.leaf else "")
        aim = "reclaims its quota" if reason == RECLAMATION else "has the better claim to it"
        return f"{start}: ClusterQueue {theirs} is borrowing, and {ours} {aim}"
