"""One attempt on one workload: it fits, it fits once a guarantee is won back, or it waits."""

from collections import Counter
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from roadstead.placement.group import NoRoom, Placement
from roadstead.quota.node_victims import NodeVictims
from roadstead.quota.planner import Planner
from roadstead.quota.yunikorn.candidates import Candidate, Candidates
from roadstead.quota.yunikorn.marks import Originators, required_node_of
from roadstead.quota.yunikorn.queues import LeafQueue
from roadstead.quota.yunikorn.reach import Reach
from roadstead.workloads.amounts import Usage, add_to, demand_of, spelled
from roadstead.workloads.denials import Awaits, Cause, Denial, Need, Shortfall
from roadstead.workloads.model import Workload
from roadstead.workloads.proposals import Ask, Proposal, Result, SetFlavors

# Each costs another search.
_MAX_UNFILLED_GANGS = 8


class Attempt:
    """Made inside the planner's trial of the workload."""

    def __init__(self, workload: Workload, planner: Planner, originators: Originators) -> None:
        assert isinstance(workload.leaf, LeafQueue)
        self._workload, self._leaf = workload, workload.leaf
        self._planner, self._originators = planner, originators
        self.ask = ask = planner.asks(workload)[-1]
        self._traded = _trade_in_place(ask, self._leaf, planner)
        self._flavors = charged_for(ask, self._leaf)
        self._usage, self._group = ask.usage(self._flavors), planner.group(ask, self._flavors)
        # What it would trade in makes any usage an overstatement.
        self._needed = {} if workload.unfilled else self._usage

    def over_limit(self) -> Denial | None:
        if not self._leaf.tree.has_limits:
            return None
        more = dict(self._usage)
        add_to(more, self._traded, -1)
        return self._leaf.limits.refusal(self._leaf.entry_for(self._workload.status.ref, more))

    def without_victims(self) -> Result:
        workload, planner = self._workload, self._planner
        if workload.reserved and (kept := planner.honour_reservation(self.ask)):
            return kept
        inherited = planner.honour_inheritance(self.ask) if workload.replacements else None
        if inherited is not None and not isinstance(inherited, NoRoom):
            return inherited
        if not self._leaf.has_room(self._usage):
            return _over_max(self._leaf, self._usage)._replace(needs=[Need(Awaits.QUOTA, self._needed)])
        if isinstance(placements := planner.placer.place(self._group), NoRoom):
            return planner.no_room(self.ask, [placements])
        return Proposal(placements, self._flavors)

    def on_required_node(self, denial: Denial, clear: Callable[[], Proposal | None]) -> Result:
        """For a DaemonSet's pod, which needs no guarantee and waits for no delay, but keeps to every max."""
        if denial.no_room is None:
            return denial
        [pod], refusals = self.ask.pods, self._workload.status.refusals or {}
        if required_node_of(pod) not in refusals.get(pod.key, ()) and (proposal := clear()) is not None:
            return replace(proposal, flavors=self._flavors)
        return denial._replace(needs=[Need(Awaits.LEAVERS, self._needed)])

    def with_victims(self, denial: Denial) -> Result:
        workload, leaf = self._workload, self._leaf
        if not workload.is_overdue or not any(queue.guaranteed for queue in leaf.path):
            return denial
        reach = Reach(leaf, workload.priority, self._usage)
        candidates = Candidates(reach, self._usage, self._planner, self._originators)
        # Only an inherited guarantee can grow as victims go.
        if reach.covers(self._usage) or not leaf.guaranteed:
            self._planner.release_claims(workload.reserved)
            if (proposal := self._reclaim(reach, candidates)) is not None:
                return proposal
        return denial._replace(needs=[*denial.needs, Need(Awaits.VICTIMS, self._needed)])

    def _reclaim(self, reach: Reach, candidates: Candidates) -> Proposal | None:
        """Victims that are larger than the guarantee go only if smaller ones will not do."""
        proposal = self._try(reach, candidates)
        candidates.any_size = True
        if proposal is None and candidates.has_skipped_for_size:
            proposal = self._try(reach, candidates)
        if proposal is not None:
            return proposal
        # The search goes by the pods on each node, and so misses the room that is held for pods to come.
        gangs = candidates.unfilled_gangs()[:_MAX_UNFILLED_GANGS]
        proposal = self._try(reach, candidates, gangs) if gangs else None
        for spared in gangs[::-1] if proposal else ():
            rest = [each for each in gangs if each is not spared]
            if rest and (smaller := self._try(reach, candidates, rest)):
                gangs, proposal = rest, smaller
        return proposal

    def _try(self, reach: Reach, candidates: Candidates, first: Sequence[Candidate] = ()) -> Proposal | None:
        with self._planner.cluster.plan():
            for candidate in first:
                candidates.take(candidate)
            placements = self._take_victims(candidates)
            if placements is None or not reach.covers(self._usage):
                return None
            return Proposal(
                placements, self._flavors, candidates.victims(self._workload.spec.name), waits=True
            )

    def _take_victims(self, candidates: Candidates) -> list[Placement] | None:
        """Victims for the nodes first, and then any more that the limits of the queues call for."""
        placer, leaf, group, usage = self._planner.placer, self._leaf, self._group, self._usage
        if isinstance(placer.place(group), NoRoom) and not (
            candidates.exposed
            and placer.place_with_victims(group, NodeVictims(self._planner.cluster, candidates))
        ):
            return None
        for candidate in () if leaf.has_room(usage) else candidates.everywhere():
            short = [pair for pair, amount in usage.items() if amount > leaf.available(pair)]
            if not short:
                break
            if not candidate.usage.keys().isdisjoint(short):
                candidates.take(candidate)
        placements = placer.place(group) if leaf.has_room(usage) else None
        return None if isinstance(placements, NoRoom) else placements


def _trade_in_place(ask: Ask, leaf: LeafQueue, planner: Planner) -> Usage:
    """A pod that is too large for its group's held place may count on it, as its admission ends that hold."""
    workload, traded = ask.workload, Usage()
    if not (workload.spec.trades_assignments and workload.unfilled):
        return traded
    # Only then is it certain which assignment the admission makes spare.
    sizes = Counter({each.name: each.size for each in workload.spec.sets})
    if Counter(assignment.pod_set for assignment in workload.assignments.values()) == sizes:
        for pod_set in ask.sets.keys() & workload.unfilled.keys():
            unfilled = next(reversed(workload.unfilled[pod_set]))
            add_to(traded, workload.assignments[unfilled].usage)
            planner.release_claims([unfilled])
        planner.cache.charge(leaf, traded, -1)
    return traded


def charged_for(ask: Ask, leaf: LeafQueue) -> SetFlavors:
    """A gang's assignment may pass to a pod that asks for other resources than its first holder."""
    others = [] if ask.workload.is_lone else leaf.tree.limited_resources
    return {
        pod_set: dict.fromkeys(sorted({name for pod in pods for name in demand_of(pod)}.union(others)), "")
        for pod_set, pods in ask.sets.items()
    }


def _over_max(leaf: LeafQueue, usage: Usage) -> Denial:
    shortfalls, causes, about = [], [], []
    for pair, wanted in sorted(usage.items()):
        if (room := leaf.available(pair)) < wanted:
            limited = (queue for queue in leaf.path if pair in queue.ceiling)
            queue = next(each for each in limited if each.ceiling[pair] - each.usage.get(pair, 0) == room)
            needs, left, most = (
                spelled(pair[1], n) for n in (wanted, max(int(room), 0), queue.ceiling[pair])
            )
            causes.append(
                f"it needs {needs} of {pair[1]}, and {queue.name} has {left} left of its max of {most}"
            )
            about.append(f"{queue.name}/{pair[1]}")
            shortfalls.append(Shortfall(pair, wanted, wanted - int(room)))
    return Denial(Cause.InsufficientQuota, tuple(about), "; ".join(causes), shortfalls)
