"""The questions that a policy asks during an attempt. Asking changes nothing."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice

from roadstead.cluster.context import Context
from roadstead.model.pod import Pod
from roadstead.placement.group import Group, NoRoom, Placement
from roadstead.placement.group_placer import GroupPlacer
from roadstead.placement.placer import ExtenderResult, Refusal
from roadstead.placement.room import NO_VICTIMS
from roadstead.plugins import Reads
from roadstead.preemption.ledger import EvictionLedger, EvictionState
from roadstead.preemption.priority import REASON, ByPriority, Preemptor, why_preempted
from roadstead.workloads.amounts import is_within, total
from roadstead.workloads.denials import REFUSED_OUTRIGHT, Awaits, Cause, Denial, Need
from roadstead.workloads.memberships import vacant_ranks
from roadstead.workloads.model import Member, Workload
from roadstead.workloads.proposals import Ask, Proposal, Result, SetFlavors, Victim
from roadstead.workloads.store import WorkloadStore
from roadstead.workloads.tree import Tree
from roadstead.workloads.updates import as_judged

_MAX_REASONS = 16


class Planner:
    def __init__(
        self,
        context: Context,
        store: WorkloadStore,
        ledger: EvictionLedger,
        preemptor: Preemptor,
        placer: GroupPlacer,
    ) -> None:
        self._context, self.cluster = context, context.cluster
        self.cache, self.workloads = store.cache, store.workloads
        self._memberships = store.assignments.memberships
        self.ledger, self.has_overtaken = ledger, store.has_overtaken
        self.scale_ups = store.scale_ups
        self._preemptor = preemptor
        self.placer = placer

    # What it asks for

    def asks(self, workload: Workload) -> list[Ask]:
        """The least that it can start with comes last, after all that it could use."""
        wanted, spec = workload.wanted, workload.spec
        if spec.sets and not workload.assignments:
            sizes = dict.fromkeys(zip(*((each.size, each.least) for each in spec.sets), strict=True))
            return [self.ask_for(workload, each) for each in sizes]
        waiting = _needed_first(as_judged(workload), spec.set_sizes)
        if workload.replacements and workload.is_whole:
            waiting.sort(key=lambda member: member.pod.key not in workload.replacements)
        least = Ask(workload, _by_pod_set(waiting[:wanted]), wanted)
        if spec.most is None and len(waiting) > wanted and not (workload.assignments or workload.reserved):
            return [Ask(workload, _by_pod_set(waiting), len(waiting)), least]
        return [least]

    def ask_for(self, workload: Workload, sizes: Sequence[int]) -> Ask:
        """So many of each declared pod set: the pods that exist, and placeholders for the rest."""
        present, sets = _by_pod_set(as_judged(workload)), {}
        for pod_set, size in zip(workload.spec.sets, sizes, strict=True):
            if size:
                pods = present.get(pod_set.name, [])[:size]
                ranks = islice(vacant_ranks(workload, pod_set.name, pods), size - len(pods))
                sets[pod_set.name] = pods + [workload.placeholder(pod_set, rank) for rank in ranks]
        return Ask(workload, sets, sum(sizes))

    @contextmanager
    def trial(self, workload: Workload) -> Iterator[None]:
        """A plan in which the quota that claims hold for the workload does not count against it."""
        with self.cluster.plan():
            if workload.holds_quota:
                inherited = self.cache.inherited_by(workload).values()
                self._discharge([*workload.reserved, *(claim.pod.key for claim in inherited)])
            yield

    # Nodes

    def group(self, ask: Ask, flavors: SetFlavors) -> Group:
        workload = ask.workload
        members = [
            (name, pod)
            for name, pods in ask.sets.items()
            for pod in self._memberships.all_as_placed(workload, name, pods, flavors[name])
        ]
        results = {
            key: ExtenderResult(refusals) for key, refusals in (workload.status.refusals or {}).items()
        }
        return Group(members, ask.needed, {} if workload.assignments else workload.spec.set_sizes, results)

    def place(self, ask: Ask, flavors: SetFlavors, *, only_held: bool = False) -> list[Placement] | NoRoom:
        return self.placer.place(self.group(ask, flavors), only_held=only_held)

    def preempts_below(self, pods: Sequence[Pod]) -> int:
        """The priority under which these may evict pods outside quota."""
        return (
            min(pod.priority for pod in pods) if all(map(self._preemptor.may_preempt, pods)) else NO_VICTIMS
        )

    def may_preempt_by_priority(self, ask: Ask) -> bool:
        below, cluster = self.preempts_below(ask.pods), self.cluster
        outranks = cluster.has_pods_below(below) or cluster.has_preemptors_below(below)
        return ask.workload.spec.may_preempt and outranks

    def place_by_priority(self, ask: Ask, flavors: SetFlavors) -> Proposal | None:
        """Make room as a pod with no queue would. Queued workloads leave each other to their policy."""
        if not self.may_preempt_by_priority(ask):
            return None
        workload, below = ask.workload, self.preempts_below(ask.pods)
        spare = self._is_queued if workload.policy else None
        make_room = ByPriority(self._context, self._preemptor.search, below, workload.members, spare)
        with self.cluster.plan():
            if (placements := self.placer.place_with_victims(self.group(ask, flavors), make_room)) is None:
                return None
            victims = [
                Victim(pod, REASON, why_preempted(workload.spec.name, below, pod))
                for pod in make_room.victims
            ]
        return Proposal(placements, flavors, victims, waits=True)

    def depends_on_other_nodes(self, group: Group) -> bool:
        """Whether what runs on one node can keep any of these pods off another."""
        checks = (self.placer.placer_for(pod).checks(pod) for pod, _ in group.samples())
        return any(
            slot.reads is Reads.CLUSTER
            for some in checks
            if not isinstance(some, Refusal)
            for slot, _ in some
        )

    def no_room(self, ask: Ask, unplaced: Sequence[NoRoom]) -> Denial:
        rejection = unplaced[0].rejection
        why = rejection.message if rejection else Cause.NoNodes.template
        if flaw := unplaced[0].flaw:
            return Denial(Cause.InvalidGroup, (flaw,), unplaced=unplaced)
        if nearest := unplaced[0].nearest:
            why = f"it {nearest}"
        elif ask.needed > 1:
            some = f"only {fitting}" if (fitting := unplaced[0].fitting) else "none"
            why = f"{some} of the {ask.needed} pods that must start together fit: {why}"
        reasons = sorted(rejection.reasons)[:_MAX_REASONS] if rejection else ()
        wording = REFUSED_OUTRIGHT if rejection and rejection.outright else ""
        return Denial(Cause.NoRoom, tuple(reasons), why, unplaced=unplaced, wording=wording)

    # Victims

    def pods_of(self, workload: Workload) -> list[Pod]:
        placed = self.cluster.placed
        return [placed[key] for key in workload.assignments if key in placed]

    def is_evictable(self, workload: Workload) -> bool:
        records = self.ledger.records
        if workload.is_evicting:
            return False
        return not records or all(
            records[key].state is EvictionState.LEAVING for key in workload.assignments if key in records
        )

    def reserving(self, tree: Tree) -> list[Workload]:
        return [self.workloads.by_key[key] for key in sorted(tree.reserving)]

    def leavers(self, tree: Tree) -> list[Workload]:
        """Those whose quota will come free with no further decision."""
        evicting = (self.workloads.by_key[key] for key in sorted(tree.evicting))
        return [workload for workload in evicting if all(map(self.frees_quota, self.pods_of(workload)))]

    def frees_quota(self, pod: Pod) -> bool:
        """A moved pod leaves, but its quota goes to its replacement."""
        return self.ledger.is_leaving(pod) and pod.key not in self.cache.by_source

    # Results that every policy shares

    def honour_reservation(self, ask: Ask) -> Proposal | None:
        """Inside `trial`. A reservation that still holds good is kept, and costs no new victims."""
        workload, leaf = ask.workload, ask.workload.leaf
        if leaf is None or workload.reserved.keys() != {pod.key for pod in ask.pods}:
            return None
        flavors = workload.reserved_flavors
        if flavors.keys() != ask.sets.keys():
            return None
        usage, group = ask.usage(flavors), self.group(ask, flavors)
        if leaf.has_room(usage) and not isinstance(placements := self.placer.place(group), NoRoom):
            return Proposal(placements, flavors)
        with self.cluster.plan():
            self.release_claims(self._reserved_by_others(workload, leaf.tree))
            for waits in (False, True):
                if waits:
                    self._remove_leavers(leaf.tree)
                if leaf.has_room(usage) and not isinstance(
                    placements := self.placer.place(group, only_held=True), NoRoom
                ):
                    return Proposal(placements, flavors, waits=waits)
        return None

    def honour_inheritance(self, ask: Ask) -> Result | NoRoom | None:
        """Inside `trial`. A replacement keeps its predecessor's flavors, and evicts nobody for that quota."""
        workload, leaf = ask.workload, ask.workload.leaf
        charges = {
            key: claim.charge for key, claim in self.cache.inherited_by(workload).items() if claim.charge
        }
        if leaf is None or not all(
            pod.key in charges and self.cache.leaf_of(charges[pod.key]) is leaf for pod in ask.pods
        ):
            return None
        flavors = {name: charges[pods[0].key].flavors for name, pods in ask.sets.items()}
        if not all(
            workload.has_flavors_for(pod, flavors[name]) for name, pods in ask.sets.items() for pod in pods
        ):
            return None
        left = [charges[pod.key] for pod in ask.pods]
        usage, sources = ask.usage(flavors), [charge.source for charge in left if charge.source]
        with self.cluster.plan():
            if not sources and is_within(usage, total(charge.usage for charge in left)):
                self._discharge(self._reserved_by_others(workload, leaf.tree))
            if leaf.has_room(usage):
                placements = self.place(ask, flavors)
                return placements if isinstance(placements, NoRoom) else Proposal(placements, flavors)
        return (
            Denial(Cause.AwaitsMovedPod, (sources[0],), needs=[Need(Awaits.QUOTA, {})]) if sources else None
        )

    def release_claims(self, keys: Iterable[str]) -> None:
        for key in keys:
            if key in self.cluster.claims and key not in self.cluster.placed:
                self.cluster.release(key)

    def _discharge(self, keys: Iterable[str]) -> None:
        for key in keys:
            if key in self.cluster.claims:
                self.cluster.recharge(key, None)

    def _reserved_by_others(self, workload: Workload, tree: Tree) -> list[str]:
        """Reservations are charged on top of their victims, which must not hold up quota that is its own."""
        return [key for other in self.reserving(tree) if other is not workload for key in other.reserved]

    def _remove_leavers(self, tree: Tree) -> None:
        for leaver in self.leavers(tree):
            assert leaver.leaf is not None
            self.cache.charge(leaver.leaf, leaver.usage, -1)
        # One that keeps a pod off its node by anti-affinity may be anywhere.
        for key, record in self.ledger.records.items():
            if record.state is EvictionState.LEAVING and key in self.cluster.placed:
                self.cluster.remove(key)

    def _is_queued(self, pod: Pod) -> bool:
        workload = self.workloads.of_pod.get(pod.key)
        return workload is not None and bool(workload.policy)


def _needed_first(members: list[Member], set_sizes: Mapping[str, int]) -> list[Member]:
    if not set_sizes:
        return members
    seen: Counter[str] = Counter()

    def is_spare(member: Member) -> bool:
        seen[member.pod_set] += 1
        return seen[member.pod_set] > set_sizes.get(member.pod_set, 0)

    return sorted(members, key=is_spare)


def _by_pod_set(members: list[Member]) -> dict[str, list[Pod]]:
    sets: dict[str, list[Pod]] = {}
    for member in members:
        sets.setdefault(member.pod_set, []).append(member.pod)
    return sets
