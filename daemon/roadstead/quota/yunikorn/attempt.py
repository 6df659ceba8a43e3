"""One workload's verdict: it fits, it fits once a guarantee is won back, or it waits."""

from collections import Counter

from roadstead.quota.amounts import Usage, demand_of, spelled
from roadstead.quota.pending import Wait
from roadstead.quota.planner import Planner
from roadstead.quota.verdicts import Ask, Assignment, Denial, Grant, NoRoom, Shortfall, Verdict
from roadstead.quota.workload import Workload
from roadstead.quota.yunikorn.candidates import Candidates
from roadstead.quota.yunikorn.marks import Originators
from roadstead.quota.yunikorn.queues import LeafQueue
from roadstead.quota.yunikorn.reach import Reach
from roadstead.quota.yunikorn.search import Search


def verdict_on(workload: Workload, planner: Planner, originators: Originators) -> Verdict:
    leaf = workload.leaf
    assert isinstance(leaf, LeafQueue)
    with planner.trial(workload):
        ask = planner.asks(workload)[-1]
        _trade_in_place(ask, leaf, planner)
        if workload.reserved and (kept := planner.honour_reservation(ask)):
            return kept
        if workload.heirs and (inherited := planner.honour_bequests(ask)):
            return inherited
        flavors = _charged_for(ask, leaf)
        usage = ask.usage(flavors)
        if not leaf.has_room(usage):
            denial = _over_max(leaf, usage)
        elif isinstance(spots := planner.place(ask, flavors), NoRoom):
            denial = planner.no_room(ask, spots)
        else:
            return Grant(flavors, spots)
        if not workload.history.overdue or not any(queue.guaranteed for queue in leaf.path):
            return denial
        reach = Reach(leaf, workload.priority, usage)
        candidates = Candidates(reach, usage, planner, originators)
        # Only an inherited guarantee can grow as victims go.
        if leaf.guaranteed and not reach.covers(usage):
            return denial
        found = Search(ask, leaf, candidates, planner).spots(flavors, usage)
        if found is not None and reach.covers(usage):
            return Grant(flavors, found, candidates.victims(workload.terms.name), waits=True)
        # Any pod that starts may take its queue over a guarantee, and so expose victims.
        return denial._replace(wait=Wait.ANY_CHANGE)


def _trade_in_place(ask: Ask, leaf: LeafQueue, planner: Planner) -> None:
    """A pod that is too large for its group's held place may count on it, as its admission ends that hold."""
    workload = ask.workload
    if not (workload.terms.trades_seats and workload.vacancies):
        return
    # Only then is it certain which vacancy the admission makes spare.
    sizes = Counter({each.name: each.size for each in workload.terms.sets})
    if Counter(seat.role for seat in workload.seats.values()) == sizes:
        for role in ask.sets.keys() & workload.vacancies.keys():
            vacancy = next(reversed(workload.vacancies[role]))
            planner.books.try_charge(leaf, workload.seats[vacancy].usage, -1)
            planner.release_claims({vacancy: None})


def _charged_for(ask: Ask, leaf: LeafQueue) -> Assignment:
    """A gang's seat may pass to a pod that asks for other resources than its first holder."""
    others = [] if ask.workload.is_lone else leaf.tree.limited_resources
    return {
        role: dict.fromkeys(sorted({name for pod in pods for name in demand_of(pod)}.union(others)), "")
        for role, pods in ask.sets.items()
    }


def _over_max(leaf: LeafQueue, usage: Usage) -> Denial:
    shortfalls, causes = [], []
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
            shortfalls.append(Shortfall(pair, wanted, wanted - int(room)))
    return Denial("quota", f"quota is short: {'; '.join(causes)}", shortfalls=shortfalls)
