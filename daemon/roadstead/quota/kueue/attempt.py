"""One attempt on one workload: flavors, nodes and victims, in a single plan."""

from collections import Counter, deque
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager

from msgspec.structs import replace

from roadstead.cluster.claims import Claim
from roadstead.placement.group import Group, NoRoom
from roadstead.quota.kueue.candidates import RECLAMATION, WITHIN_QUEUE, Candidates
from roadstead.quota.kueue.checks import TRY_NEXT
from roadstead.quota.kueue.classic import ClassicRules
from roadstead.quota.kueue.fairness import FairRules
from roadstead.quota.kueue.flavors import MAX_CHOICES, Choice, Excluded, FlavorScan, Grade, Rating
from roadstead.quota.kueue.prospects import Prospects
from roadstead.quota.kueue.queues import ClusterQueue
from roadstead.quota.kueue.topology_flavors import in_whole_slices
from roadstead.quota.planner import Planner
from roadstead.quota.selection import Selection, dearness
from roadstead.settings.quota import FairSharingSettings
from roadstead.wire.errors import quoted
from roadstead.workloads.amounts import Pair, Usage
from roadstead.workloads.denials import NO_FLAVOR, Awaits, Cause, Denial, Need
from roadstead.workloads.model import Workload
from roadstead.workloads.proposals import Ask, Proposal, Result, SetFlavors, Victim
from roadstead_schemas import kueue

_MAX_CAUSES = 8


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
        self._preempts = self.leaf.preempts and workload.spec.may_preempt and not workload.is_whole
        self._asks = planner.asks(workload)
        self._scan = FlavorScan(self.leaf, flavors, self._simulate, fair=fair is not None)
        self._prospects = Prospects(workload, planner, flavors)
        # Of the latest search, the choices that lacked nothing but nodes.
        self._options: list[SetFlavors] = []
        if self._may_keep_flavors() and self.leaf.checks_on(workload.reserved_flavors):
            # The checks answer for these flavors.
            self._scan.only = workload.reserved_flavors

    def assess(self) -> Choice:
        """By quota alone, for the least that it can start with."""
        if not self.leaf.selects(self.workload.namespace):
            return Choice(Rating(Grade.NO_FIT), {}, {})
        if not self.workload.holds_quota:
            return self._scan.choose(self._asks[-1])
        with self._planner.trial(self.workload):
            return self._scan.choose(self._asks[-1])

    def result(self, assessed: Choice | None = None) -> Result:
        """An assessment that is still true saves making another."""
        if not self.leaf.selects(namespace := self.workload.namespace):
            cause = (
                Cause.NoNamespaceSelector
                if self.leaf.spec.namespace_selector is None
                else Cause.NamespaceNotSelected
            )
            return Denial(cause, (self.leaf.name, namespace))
        with self._planner.trial(self.workload):
            if isinstance(result := self._find(assessed), Proposal):
                return self._prospects.of_proposal(result)
            if result.cause is Cause.NoRoom and self._options:
                return self._prospects.of_no_room(result, self._asks[-1], self._options)
            return result

    def leavers(self) -> list[Workload]:
        return self._planner.leavers(self.leaf.tree) if self._preempts else []

    def _find(self, assessed: Choice | None) -> Result:
        *larger, least = self._asks
        is_partial = bool(larger and self.workload.spec.sets)
        if self._may_keep_flavors() and (
            kept := self._planner.honour_reservation(self._reserved_ask() if is_partial else least)
        ):
            return kept
        inherited = self._planner.cache.inherited_by(self.workload).values()
        kept_on = self._planner.honour_inheritance(least) if self._knows(inherited) else None
        if kept_on is not None and not isinstance(kept_on, NoRoom):
            return kept_on
        if is_partial:
            return self._largest()
        for ask in larger:
            choice = self._scan.choose(ask)
            fits = choice.rating.grade is Grade.FIT
            if fits and not isinstance(placements := self._planner.place(ask, choice.flavors), NoRoom):
                return Proposal(placements, choice.flavors)
        result = self._explore(least, assessed or self._scan.choose(least))
        if kept_on is not None and isinstance(result, Denial) and result.cause is Cause.InsufficientQuota:
            # The quota that it inherits comes before others' reservations, so only nodes stand in its way.
            return self._planner.no_room(least, [kept_on, *result.unplaced])._replace(needs=result.needs)
        return result

    def _may_keep_flavors(self) -> bool:
        """Whether it has reserved some, and no edit of the queue or of a flavor has barred them since."""
        workload = self.workload
        return self._knows(workload.reserved.values()) and self._scan.allows(
            self._asks[-1], workload.reserved_flavors
        )

    def _knows(self, claims: Collection[Claim]) -> bool:
        """Whether there are any, and the queue still has the flavors that they hold."""
        return bool(claims) and all(
            claim.charge and claim.charge.usage.keys() <= self.leaf.guaranteed.keys() for claim in claims
        )

    def _reserved_ask(self) -> Ask:
        held = Counter(claim.charge.pod_set for claim in self.workload.reserved.values() if claim.charge)
        sizes = [min(max(held[each.name], each.least), each.size) for each in self.workload.spec.sets]
        return self._planner.ask_for(self.workload, sizes)

    def _largest(self) -> Result:
        """As in Kueue, the pod sets shrink in proportion, and only as far as victims cannot make up for."""
        sets = self.workload.spec.sets
        span = sum(each.size - each.least for each in sets)

        def shrunk_by(cut: int) -> Result:
            sizes = [each.size - (each.size - each.least) * cut // span for each in sets]
            ask = self._planner.ask_for(self.workload, list(map(in_whole_slices, sets, sizes)))
            return self._explore(ask, self._scan.choose(ask))

        if isinstance(best := shrunk_by(0), Proposal) or isinstance(best := shrunk_by(span), Denial):
            return best
        fails, fits = 0, span
        while fits - fails > 1:
            middle = (fails + fits) // 2
            if isinstance(result := shrunk_by(middle), Proposal):
                best, fits = result, middle
            else:
                fails = middle
        return best

    def _explore(self, ask: Ask, first: Choice) -> Result:
        """A flavor that lacks nodes or victims is struck out for that pod set, and the scan is made again."""
        trials: deque[Excluded] = deque([frozenset()])
        seen = set(trials)
        cramped: list[Choice] = []
        unplaced: list[NoRoom] = []
        self._options = []
        patient = self.leaf.spec.flavor_fungibility.when_can_preempt == TRY_NEXT
        while trials:
            excluded = trials.popleft()
            choice = self._scan.choose(ask, excluded) if excluded else first
            outcome = self._try(ask, choice, patient=patient)
            if isinstance(outcome, Proposal):
                return outcome
            if outcome is not None:
                unplaced.append(outcome)
                self._options += [choice.flavors] * (choice.rating.grade is Grade.FIT)
                cramped += [choice] * (patient and choice.rating.grade is Grade.FIT)
            for useless in self._to_blame(choice, outcome):
                if (more := excluded | {useless}) not in seen and len(seen) < MAX_CHOICES:
                    seen.add(more)
                    trials.append(more)
        for choice in cramped:
            if isinstance(outcome := self._preempt(ask, choice), Proposal):
                return outcome
        return self._denial(
            ask, first.rating, unplaced, has_quota=first.rating.grade is Grade.FIT or bool(cramped)
        )

    def _to_blame(self, choice: Choice, no_room: NoRoom | None) -> Iterator[tuple[str, str]]:
        """Pod sets, each with a flavor that has an alternative."""
        if no_room is None and not (self._preempts and choice.rating.grade > Grade.NO_FIT):
            return
        short = self._short_pairs(choice.usage)
        for pod_set, flavors in choice.flavors.items():
            for resource, flavor in flavors.items():
                is_at_fault = pod_set == no_room.pod_set if no_room else (flavor, resource) in short
                if is_at_fault and len(self.leaf.group_of[resource].flavors) > 1:
                    yield pod_set, flavor

    def _try(self, ask: Ask, choice: Choice, *, patient: bool) -> Proposal | NoRoom | None:
        grade = choice.rating.grade
        # A victim that is taken for one resource may free another, for which there is none to take.
        if grade is Grade.NO_FIT or (
            grade is Grade.NO_CANDIDATES and len(self._short_pairs(choice.usage)) < 2
        ):
            return None
        if grade < Grade.FIT:
            return self._preempt(ask, choice)
        if not isinstance(placements := self._planner.place(ask, choice.flavors), NoRoom):
            return Proposal(placements, choice.flavors)
        outcome = None if patient else self._preempt(ask, choice)
        return outcome if isinstance(outcome, Proposal) else placements

    def _short_pairs(self, usage: Usage) -> list[Pair]:
        return [pair for pair, amount in usage.items() if amount > self.leaf.available(pair)]

    def _denial(self, ask: Ask, rating: Rating, unplaced: list[NoRoom], *, has_quota: bool) -> Denial:
        needs = list(self._needs(ask, lacks_nodes=bool(unplaced)))
        nodes = self._planner.no_room(ask, unplaced) if unplaced else None
        if nodes is not None and has_quota:
            return nodes._replace(needs=needs)
        causes = rating.causes[:_MAX_CAUSES]
        about, detail = (self.leaf.name, *(name for name, _ in causes)), "; ".join(text for _, text in causes)
        if nodes is not None:
            about, detail = about + nodes.about, f"{detail}; preempting would not help, as {nodes.message}"
        denial = Denial(Cause.InsufficientQuota, about, detail, rating.shortfalls)
        return denial._replace(unplaced=unplaced, needs=needs, wording="" if rating.shortfalls else NO_FLAVOR)

    def _needs(self, ask: Ask, *, lacks_nodes: bool) -> Iterator[Need]:
        outranks = lacks_nodes and self._planner.may_preempt_by_priority(ask)
        for usage in self._scan.options(ask):
            lacks_only_nodes = lacks_nodes and usage and self.leaf.has_room(usage)
            if not lacks_only_nodes or (outranks and self._borrows(usage)):
                yield Need(Awaits.QUOTA, usage)
            if lacks_nodes and self._preempts:
                yield Need(Awaits.VICTIMS, usage)

    def _borrows(self, usage: Usage) -> bool:
        return any(self.leaf.borrow_level(pair, amount) for pair, amount in usage.items())

    def _preempt(self, ask: Ask, choice: Choice) -> Proposal | NoRoom | None:
        """By the queue's policies or else, for room on nodes, by priority among pods outside quota."""
        no_room = None
        if self._preempts:
            group = self._planner.group(ask, choice.flavors)
            for by_node in (False, True):
                with self._search(choice.usage, group, by_node=by_node) as (selection, victims):
                    found = None if victims is None else self._proposal(selection, choice, victims)
                if found is not None:
                    return found if by_node else self._or_cheaper_domain(found, choice, group)
                if (no_room := no_room or selection.no_room) is None:
                    return None
        if self.workload.is_whole or not self._planner.may_preempt_by_priority(ask):
            return no_room
        with self._search(choice.usage, None) as (selection, victims):
            # A borrower could be reclaimed by a workload that its own victim outranks, and so on for ever.
            if victims is not None and not self._borrows(choice.usage):
                selection.clear_nodes()
                if proposal := self._planner.place_by_priority(ask, choice.flavors):
                    return replace(proposal, victims=[*self._victims(victims), *proposal.victims])
        return no_room

    def _proposal(self, selection: Selection, choice: Choice, victims: Mapping[Workload, str]) -> Proposal:
        return Proposal(selection.placements, choice.flavors, self._victims(victims), waits=True)

    def _or_cheaper_domain(self, in_order: Proposal, choice: Choice, group: Group) -> Proposal:
        """Kueue's order clears whichever domain it happens to. That stands unless another costs less."""
        if not (
            in_order.victims
            and group.needs_a_domain
            and isinstance(self._planner.placer.place(group), NoRoom)
        ):
            return in_order
        with self._search(choice.usage, group, by_node=True) as (selection, victims):
            taken = [who for who, *_ in in_order.victims if isinstance(who, Workload)]
            if victims is not None and dearness(victims, self.leaf) < dearness(taken, self.leaf):
                return self._proposal(selection, choice, victims)
        return in_order

    def _simulate(self, pair: Pair, amount: int) -> Rating:
        if self._preempts:
            with self._search({pair: amount}, None) as (_, victims):
                if victims is not None:
                    grade = Grade.PREEMPT if WITHIN_QUEUE in victims.values() else Grade.RECLAIM
                    return Rating(grade, self.leaf.borrow_level(pair, amount))
        return Rating(Grade.NO_CANDIDATES, self.leaf.borrow_level(pair, amount))

    @contextmanager
    def _search(
        self, usage: Usage, group: Group | None, *, by_node: bool = False
    ) -> Iterator[tuple[Selection, dict[Workload, str] | None]]:
        """Victims are chosen as though those already evicted had left.

        Kueue's order takes no account of nodes, so where it frees none, a second search goes `by_node`.
        """
        spared: set[Workload] = set()
        while True:
            with self._planner.cluster.plan():
                selection = Selection(self._planner, group, self.leaf)
                victims = self._select(selection, usage, spared, by_node=by_node)
                # Kueue's rules let borrowers and preemptors take one place from each other in a circle.
                ahead = {one for one in victims or () if self._planner.has_overtaken(one, self.workload)}
                if not (ahead and self._borrows(usage)):
                    yield selection, victims
                    return
            spared |= ahead

    def _select(
        self, selection: Selection, usage: Usage, spared: set[Workload], *, by_node: bool
    ) -> dict[Workload, str] | None:
        if not self._preempts:
            return {} if self.leaf.has_room(usage) else None
        for leaver in self.leavers():
            selection.take(leaver)
        candidates = Candidates(self._planner, self.workload, usage, for_nodes=by_node, spared=spared)
        everyone = candidates.everyone() if by_node else []
        rules = (
            FairRules(candidates, self._fair.preemption_strategies)
            if self._fair
            else ClassicRules(candidates)
        )
        return selection.find_victims(rules, everyone) if everyone or not by_node else None

    def _victims(self, reasons: Mapping[Workload, str]) -> list[Victim]:
        return [Victim(victim, reason, self._why(victim, reason)) for victim, reason in reasons.items()]

    def _why(self, victim: Workload, reason: str) -> str:
        workload, ours = self.workload, quoted(self.leaf.name)
        start = f"preempted for {workload.spec.name} (priority {workload.priority})"
        if reason == WITHIN_QUEUE:
            return f"{start}, which comes before its priority of {victim.priority} in ClusterQueue {ours}"
        theirs = quoted(victim.leaf.name if victim.leaf else "")
        aim = "reclaims its quota" if reason == RECLAMATION else "has the better claim to it"
        return f"{start}: ClusterQueue {theirs} is borrowing, and {ours} {aim}"
