"""A PodGroup's `minResources`: what it will need beyond the pods that it starts with.

A driver makes its executors only once it runs, so drivers alone could fill the cluster and wait for ever.
As in Volcano, the amounts are counted over all nodes together and hold no room. They keep back only other
such gangs.
"""

from collections import Counter
from collections.abc import Iterable

from roadstead.model.pod import WHOLE_GPU, Pod
from roadstead.model.quantity import GPU
from roadstead.placement.room import total_room
from roadstead.quota.planner import Planner
from roadstead.workloads.amounts import demand_of, spelled
from roadstead.workloads.denials import Awaits, Cause, Denial, Need
from roadstead.workloads.model import Workload
from roadstead.workloads.proposals import Proposal

_ANY_RELEASE = (Need(Awaits.LEAVERS, {}),)


def lack_of_min_resources(workload: Workload, proposal: Proposal, planner: Planner) -> Denial | None:
    """One that has victims on their way was judged before they were taken."""
    pods, wanted = [placement.pod for placement in proposal.placements], workload.spec.min_resources
    if workload.assignments or workload.reserved or not (beyond := _still_needed(workload, pods)):
        return None
    others = planner.workloads.with_min_resources.values()
    owed = {other: _still_needed(other, planner.pods_of(other)) for other in others}
    below = planner.preempts_below(pods)
    for name in beyond:
        room = total_room(planner.cluster, name, below) * (WHOLE_GPU if name == GPU else 1)
        room -= sum(amounts[name] for other, amounts in owed.items() if other.priority >= below)
        if room < wanted[name]:
            return Denial(Cause.MinResources, (name,), _amounts(name, wanted[name], room), needs=_ANY_RELEASE)
    leaf = workload.leaf
    assert leaf is not None
    for pair in () if proposal.victims else proposal.usage(workload):
        name = pair[1]
        room = leaf.available(pair) - sum(each[name] for other, each in owed.items() if other.leaf is leaf)
        if name in beyond and room < wanted[name]:
            detail = f"its minResources need more {name} {_amounts(name, wanted[name], room)}"
            return Denial(Cause.InsufficientQuota, ("minResources", name), detail, needs=_ANY_RELEASE)
    return None


def _still_needed(workload: Workload, pods: Iterable[Pod]) -> Counter[str]:
    """Once a pod has succeeded, the gang has had what it needed."""
    needed = Counter({} if workload.status.succeeded or workload.is_evicting else workload.spec.min_resources)
    for pod in pods if needed else ():
        needed.subtract(demand_of(pod))
    return +needed


def _amounts(name: str, wanted: int, room: float) -> str:
    return f"({spelled(name, wanted)} wanted, {spelled(name, max(int(room), 0))} free and not promised)"
