"""One attempt on one workload: it fits, it fits once a guarantee is won back, or it waits."""

from collections import Counter

from roadstead.placement.group import Group, NoRoom, Placement
from roadstead.quota.node_victims import NodeVictims
from roadstead.quota.planner import Planner
from roadstead.quota.yunikorn.candidates import Candidates
from roadstead.quota.yunikorn.marks import Originators
from roadstead.quota.yunikorn.queues import LeafQueue
from roadstead.quota.yunikorn.reach import Reach
from roadstead.workloads.amounts import Usage, demand_of, spelled
from roadstead.workloads.denials import Awaits, Cause, Denial, Need, Shortfall
from roadstead.workloads.model import Workload
from roadstead.workloads.proposals import Ask, Proposal, Result, SetFlavors


def attempt(workload: Workload, planner: Planner, originators: Originators) -> Result:
    leaf = workload.leaf
    assert isinstance(leaf, LeafQueue)
    with planner.trial(workload):
        ask = planner.asks(workload)[-1]
        _trade_in_place(ask, leaf, planner)
        if workload.reserved and (kept := planner.honour_reservation(ask)):
            return kept
        if workload.replacements and (inherited := planner.honour_inheritance(ask)):
            return inherited
        flavors = _charged_for(ask, leaf)
        usage, group = ask.usage(flavors), planner.group(ask, flavors)
        # What it would trade in makes any usage an overstatement.
        needed = {} if workload.unfilled else usage
        if not leaf.has_room(usage):
            denial = _over_max(leaf, usage)._replace(needs=[Need(Awaits.QUOTA, needed)])
        elif isinstance(placements := planner.placer.place(group), NoRoom):
            denial = planner.no_room(ask, [placements])
        else:
            return Proposal(placements, flavors)
        if not workload.is_overdue or not any(queue.guaranteed for queue in leaf.path):
            return denial
        reach = Reach(leaf, workload.priority, usage)
        candidates = Candidates(reach, usage, planner, originators)
        # Only an inherited guarantee can grow as victims go.
        if reach.covers(usage) or not leaf.guaranteed:
            planner.release_claims(workload.reserved)
            found = _with_victims(group, usage, leaf, candidates, planner)
            if found is not None and reach.covers(usage):
                return Proposal(found, flavors, candidates.victims(workload.spec.name), waits=True)
        return denial._replace(needs=[*denial.needs, Need(Awaits.VICTIMS, needed)])


def _with_victims(
    group: Group, usage: Usage, leaf: LeafQueue, candidates: Candidates, planner: Planner
) -> list[Placement] | None:
    """Victims for the nodes first, and then any more that the limits of the queues call for."""
    placer, make_room = planner.placer, NodeVictims(planner.cluster, candidates)
    if isinstance(placer.place(group), NoRoom) and not (
        candidates.exposed and placer.place_with_victims(group, make_room)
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


def _trade_in_place(ask: Ask, leaf: LeafQueue, planner: Planner) -> None:
    """A pod that is too large for its group's held place may count on it, as its admission ends that hold."""
    workload = ask.workload
    if not (workload.spec.trades_assignments and workload.unfilled):
        return
    # Only then is it certain which assignment the admission makes spare.
    sizes = Counter({each.name: each.size for each in workload.spec.sets})
    if Counter(assignment.pod_set for assignment in workload.assignments.values()) == sizes:
        for pod_set in ask.sets.keys() & workload.unfilled.keys():
            unfilled = next(reversed(workload.unfilled[pod_set]))
            planner.cache.charge(leaf, workload.assignments[unfilled].usage, -1)
            planner.release_claims([unfilled])


def _charged_for(ask: Ask, leaf: LeafQueue) -> SetFlavors:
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
