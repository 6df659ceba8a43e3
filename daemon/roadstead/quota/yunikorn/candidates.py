"""The pods that one ask may preempt, in order, and the taking of one inside a plan."""

from collections.abc import Iterable
from typing import NamedTuple

from roadstead.model.pod import Pod
from roadstead.model.quantity import PODS
from roadstead.preemption.companions import Companions
from roadstead.preemption.ledger import EvictionState
from roadstead.quota.node_victims import VictimCost
from roadstead.quota.planner import Planner
from roadstead.quota.yunikorn.marks import Originators, has_opted_out, is_pinned
from roadstead.quota.yunikorn.queues import LeafQueue
from roadstead.quota.yunikorn.reach import Reach
from roadstead.wire.times import unix_ms
from roadstead.workloads.amounts import Usage, spelled, total
from roadstead.workloads.model import Workload
from roadstead.workloads.proposals import Victim

REASON = "GuaranteeReclaimed"

_POD_COUNT = ("", PODS)


class Candidate(NamedTuple):
    """They sort in the order in which they are taken. The key is unique, so nothing after it is compared."""

    opted_out: bool
    is_originator: bool
    # Once victims of any size may go: the least that is enough alone, or else the largest.
    bulk: tuple[bool, float]
    age: tuple[int, int]
    key: str
    pod: Pod
    workload: Workload
    leaf: LeafQueue
    usage: Usage


class Candidates:
    """Made inside a plan, from which it removes the pods that are leaving already."""

    def __init__(self, reach: Reach, usage: Usage, planner: Planner, originators: Originators) -> None:
        self._reach, self._planner, self._originators = reach, planner, originators
        self._cluster, self._of_pod = planner.cluster, planner.workloads.of_pod
        self._usage, self._asked = usage, sorted(usage)
        self._resources = usage.keys() - {_POD_COUNT}
        self._remove_leavers()
        self.exposed = reach.exposed()
        # Those taken so far, each with how its queue stood. The plan's rollback shortens the list.
        self.taken: list[tuple[Candidate, str]] = []
        self._spent: list[Usage] = [{}]
        # Whether the victims together may be larger than what remains of the guarantee.
        self.any_size = False
        self.has_skipped_for_size = False

    def among(self, pods: Iterable[Pod]) -> list[Candidate]:
        return sorted(filter(None, map(self._candidate, pods)))

    def everywhere(self) -> list[Candidate]:
        workloads = (entry[-1] for leaf in self.exposed for entry in leaf.admitted)
        return self.among(pod for workload in workloads for pod in self._planner.pods_of(workload))

    def unfilled_gangs(self) -> list[Candidate]:
        """One pod of each gang that has room held for pods that are yet to come."""
        gangs = (entry[-1] for leaf in self.exposed for entry in leaf.admitted if entry[-1].unfilled)
        return sorted(one for gang in gangs for one in self.among(self._planner.pods_of(gang))[:1])

    def take(self, candidate: Candidate) -> bool:
        """Remove it, with the gang that it would break, unless the guarantees forbid that."""
        reach, leaf = self._reach, candidate.leaf
        overdraft = reach.overdraft(leaf, self._asked)
        if candidate.key not in self._cluster.placed or (overdraft is None and reach.remaining(leaf)):
            return False
        group, unfilled = self._group_of(candidate)
        if not group:
            return False
        standing = f"queue {leaf.name} has no guarantee"
        if overdraft is not None:
            queue, pair = overdraft
            over = spelled(pair[1], queue.excess(pair))
            standing = f"queue {queue.name} is over its guarantee by {over} of {pair[1]}"
        assignments = candidate.workload.assignments
        freed = total(assignments[key].usage for key in (*(each.key for each in group), *unfilled))
        spent = total([self._spent[-1], freed])
        # Many small pods may make way for one large one.
        spent.pop(_POD_COUNT, None)
        with self._cluster.plan() as plan:
            self._planner.cache.charge(leaf, freed, -1)
            if not reach.covers(spent) and not (self.any_size and reach.is_outside_guarantee(leaf)):
                self.has_skipped_for_size = True
                return False
            self._planner.release_claims(unfilled)
            for each in group:
                self._cluster.remove(each.key)
                self.taken.append((each, standing))
                self._cluster.on_rollback(self.taken.pop)
            self._spent.append(spent)
            self._cluster.on_rollback(self._spent.pop)
            plan.commit()
        return True

    def cost(self, start: int) -> VictimCost:
        victims = [candidate for candidate, _ in self.taken[start:]]
        return VictimCost(
            any(v.opted_out for v in victims), any(v.is_originator for v in victims), pods=len(victims)
        )

    def victims(self, beneficiary: str) -> list[Victim]:
        owed = f"queue {self._reach.guarantor().name} is under its guarantee"
        return [
            Victim(
                each.workload if each.workload.is_lone else each.pod,
                REASON,
                f"preempted for {beneficiary}: {standing}, and {owed}",
            )
            for each, standing in self.taken
        ]

    def _group_of(self, candidate: Candidate) -> tuple[list[Candidate], list[str]]:
        """The pods that go and, if that breaks their gang, its unfilled assignments."""
        gang = candidate.workload
        if gang.is_lone:
            return [candidate], []
        companions = Companions(self._cluster, self._planner.ledger)
        pods = companions.with_companions([candidate.pod]) or []
        group = sorted(filter(None, (self._candidate(pod, is_companion=True) for pod in pods)))
        if len(group) < len(pods):
            return [], []
        unfilled = [key for keys in gang.unfilled.values() for key in keys]
        return group, unfilled if companions.staying(gang).slack < 1 else []

    def _candidate(self, pod: Pod, *, is_companion: bool = False) -> Candidate | None:
        """A companion goes with its gang, even if it is pinned or uses nothing that is asked for."""
        workload = self._of_pod.get(pod.key)
        if workload is None or not isinstance(leaf := workload.leaf, LeafQueue) or leaf not in self.exposed:
            return None
        assignment, status = workload.assignments.get(pod.key), workload.status
        if assignment is None or pod.priority > self.exposed[leaf]:
            return None
        if workload.is_evicting or pod.key in self._planner.ledger.records:
            return None
        if not is_companion and (is_pinned(pod) or self._resources.isdisjoint(assignment.usage)):
            return None
        created = pod.metadata.creation_timestamp
        born_ms = unix_ms(created) if created else pod.started_ms or status.queued_ms
        last_resorts = has_opted_out(pod, self._cluster.objects), pod in self._originators
        bulk = self._bulk_of(workload.usage if workload.weight > 1 else assignment.usage)
        return Candidate(
            *last_resorts, bulk, (-born_ms, -status.arrival), pod.key, pod, workload, leaf, assignment.usage
        )

    def _bulk_of(self, usage: Usage) -> tuple[bool, float]:
        if not self.any_size:
            return False, 0
        times = [usage.get(pair, 0) / self._usage[pair] for pair in self._resources if self._usage[pair]]
        is_enough = min(times, default=1) >= 1
        return not is_enough, max(times, default=0) * (1 if is_enough else -1)

    def _remove_leavers(self) -> None:
        for key, record in self._planner.ledger.records.items():
            if record.state is EvictionState.LEAVING and key in self._cluster.placed:
                workload = (
                    self._of_pod.get(key) if self._planner.frees_quota(self._cluster.placed[key]) else None
                )
                self._cluster.remove(key)
                if workload is not None and workload.leaf is not None and key in workload.assignments:
                    self._planner.cache.charge(workload.leaf, workload.assignments[key].usage, -1)
