"""The questions that a policy asks while it looks for a verdict. Asking changes nothing."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial

from msgspec.structs import replace

from roadstead.cluster.state import Cluster
from roadstead.model.pod import Pod
from roadstead.placement.placer import Placer
from roadstead.placement.rejection import Rejection
from roadstead.plugins import Reads
from roadstead.preemption.ledger import EvictionLedger, Standing
from roadstead.preemption.preemptor import REASON, Preemptor
from roadstead.quota.amounts import has_flavors_for, is_within, total
from roadstead.quota.books import Books, Tree
from roadstead.quota.false_starts import VetoedPlacer, vetted
from roadstead.quota.packing import Load, Packer
from roadstead.quota.pending import Wait
from roadstead.quota.roster import Roster
from roadstead.quota.verdicts import Ask, Assignment, Denial, Grant, NoRoom, Spot, Verdict, Victim
from roadstead.quota.workload import Bequest, Member, Workload

NO_NODES = "no nodes available to schedule pods"


class Planner:
    def __init__(
        self,
        cluster: Cluster,
        books: Books,
        roster: Roster,
        ledger: EvictionLedger,
        preemptor: Preemptor,
        placer_for: Callable[[Pod], Placer],
        needs_extenders: Callable[[Pod], bool],
        *,
        explain: bool,
    ) -> None:
        self.cluster = cluster
        self.books = books
        self._roster, self._bequests = roster, roster.bequests
        self._ledger = ledger
        self._preemptor = preemptor
        self._placer_for = placer_for
        self._needs_extenders = needs_extenders
        self._packer = Packer(cluster, self.placer_for, explain=explain)

    # What it asks for

    def asks(self, workload: Workload) -> list[Ask]:
        """The least that it can start with comes last, after all that it could use."""
        wanted, terms = workload.wanted, workload.terms
        if terms.sets and not workload.seats:
            return [Ask(workload, _declared_sets(workload), wanted)]
        waiting = _needed_first(list(workload.waiting.values()), terms.role_sizes)
        if workload.heirs and workload.is_whole:
            waiting.sort(key=lambda member: member.pod.key not in workload.heirs)
        least = Ask(workload, _by_role(waiting[:wanted]), wanted)
        if terms.most is None and len(waiting) > wanted and not (workload.seats or workload.reserved):
            return [Ask(workload, _by_role(waiting), len(waiting)), least]
        return [least]

    @contextmanager
    def trial(self, workload: Workload) -> Iterator[None]:
        """A plan in which the workload's own reservation and bequests do not count against it."""
        with self.cluster.plan():
            self.lift_reservation(workload)
            for leaf, usage in self._bequests.charges(self._bequests_of(workload)) if workload.heirs else ():
                self.books.try_charge(leaf, usage, -1)
            yield

    def lift_reservation(self, workload: Workload) -> None:
        if workload.reserved and workload.leaf is not None:
            self.books.try_charge(workload.leaf, workload.reserved_usage, -1)

    # Nodes

    def place(self, ask: Ask, flavors: Assignment, *, only_held: bool = False) -> list[Spot] | NoRoom:
        return self._packer.pack(self._load(ask, flavors), only_held=only_held)

    def may_preempt_by_priority(self, ask: Ask) -> bool:
        pods = ask.pods
        outranks = self.cluster.has_pods_below(min(pod.priority for pod in pods))
        return outranks and all(map(self._preemptor.may_preempt, pods))

    def place_by_priority(self, ask: Ask, flavors: Assignment) -> Grant | None:
        """Make room as a pod with no queue would. Queued workloads leave each other to their policy."""
        if not self.may_preempt_by_priority(ask):
            return None
        lowest = min(pod.priority for pod in ask.pods)
        victims: list[Victim] = []
        evictor = partial(self._evict_for, ask.workload, lowest, victims)
        spots = self._packer.pack(self._load(ask, flavors), evictor=evictor)
        return None if isinstance(spots, NoRoom) else Grant(flavors, spots, victims, waits=True)

    def depends_on_other_nodes(self, ask: Ask) -> bool:
        """Whether what runs on one node can keep any of these pods off another."""
        for pod in {pod.shape: pod for pod in ask.pods}.values():
            checks = self._placer_for(pod).checks(pod)
            if any(isinstance(check, tuple) and check[0].reads is Reads.CLUSTER for check in checks):
                return True
        return False

    def no_room(self, ask: Ask, failure: NoRoom) -> Denial:
        why = failure.rejection.message if failure.rejection else NO_NODES
        if ask.needed > 1:
            why = f"only {failure.placed} of the {ask.needed} pods that must start together fit: {why}"
        rejectors = failure.rejection.rejectors if failure.rejection else ()
        particular = any(slot.reads is Reads.CLUSTER for slot in rejectors)
        wait = Wait.ANY_CHANGE if particular else Wait.NODE_ROOM
        return Denial("nodes", f"nodes are short: {why}", wait, failure, alone=particular)

    # Victims

    @property
    def ledger(self) -> EvictionLedger:
        return self._ledger

    @property
    def roster(self) -> Roster:
        return self._roster

    def placer_for(self, pod: Pod) -> Placer:
        workload = self._roster.of_pod.get(pod.key) or self._roster.workloads.get(pod.key.partition("#")[0])
        vetoes, placer = workload.history.vetoes if workload else None, self._placer_for(pod)
        return VetoedPlacer(placer, vetoes[pod.key]) if vetoes and pod.key in vetoes else placer

    def pods_of(self, workload: Workload) -> list[Pod]:
        placed = self.cluster.placed
        return [placed[key] for key in workload.seats if key in placed]

    def is_evictable(self, workload: Workload) -> bool:
        records = self._ledger.records
        if workload.history.evicted:
            return False
        return not records or all(
            records[key].standing is Standing.LEAVING for key in workload.seats if key in records
        )

    def leavers(self, tree: Tree) -> list[Workload]:
        """Those whose quota will come free with no further decision."""
        evicted = (tree.evicted[key] for key in sorted(tree.evicted))
        return [each for each in evicted if all(map(self.frees_quota, self.pods_of(each)))]

    def frees_quota(self, pod: Pod) -> bool:
        """A moved pod leaves, but its quota goes to its replacement."""
        return self._ledger.is_leaving(pod) and pod.key not in self._bequests.by_donor

    # Verdicts that every policy shares

    def vet(self, workload: Workload, verdict: Verdict) -> Verdict:
        """What comes of a policy's verdict, given how the workload's earlier admissions ended."""
        return vetted(workload, verdict, self._needs_extenders)

    def honour_reservation(self, ask: Ask) -> Grant | None:
        """Inside `trial`. A reservation that still holds good is kept, and costs no new victims."""
        workload, leaf = ask.workload, ask.workload.leaf
        if leaf is None or workload.reserved.keys() != {pod.key for pod in ask.pods}:
            return None
        flavors = {seat.role: seat.flavors for seat in workload.reserved.values()}
        if flavors.keys() != ask.sets.keys():
            return None
        usage = ask.usage(flavors)
        if leaf.has_room(usage) and not isinstance(spots := self.place(ask, flavors), NoRoom):
            return Grant(flavors, spots)
        with self.cluster.plan():
            for other in self._lift_others(workload, leaf.tree):
                self.release_claims(other.reserved)
            for waits in (False, True):
                if waits:
                    self._remove_leavers(leaf.tree)
                spots = self.place(ask, flavors, only_held=True) if leaf.has_room(usage) else []
                if spots and not isinstance(spots, NoRoom):
                    return Grant(flavors, spots, waits=waits)
        return None

    def honour_bequests(self, ask: Ask) -> Verdict | None:
        """Inside `trial`. A replacement keeps its predecessor's flavors, and evicts nobody for that quota."""
        workload, leaf = ask.workload, ask.workload.leaf
        heirs = self._bequests.heirs_in(workload)
        if leaf is None or not all(pod.key in heirs for pod in ask.pods):
            return None
        bequests = [heirs[pod.key] for pod in ask.pods]
        flavors = {role: heirs[pods[0].key].flavors for role, pods in ask.sets.items()}
        if any(self._bequests.leaf_of(each) is not leaf for each in bequests) or not all(
            has_flavors_for(pod, flavors[role]) for role, pods in ask.sets.items() for pod in pods
        ):
            return None
        usage, donors = ask.usage(flavors), [each.donor for each in bequests if each.donor]
        with self.cluster.plan():
            if not donors and is_within(usage, total(each.usage for each in bequests)):
                self._lift_others(workload, leaf.tree)
            if leaf.has_room(usage):
                spots = self.place(ask, flavors)
                return None if isinstance(spots, NoRoom) else Grant(flavors, spots)
        return (
            Denial("quota", f"it gets the quota of {donors[0]}, which has yet to leave") if donors else None
        )

    def on_nodes_alone(self, workload: Workload) -> Verdict:
        """For a workload with no quota to meet: as many of its pods as fit, if that is enough."""
        asks = self.asks(workload)
        most, least = asks[0]._replace(needed=asks[-1].needed), asks[-1]
        flavors: Assignment = {role: {} for role in most.sets}
        if workload.reserved and (kept := self.honour_reservation(least)):
            return kept
        spots = self.place(most, flavors)
        if not isinstance(spots, NoRoom):
            return Grant(flavors, spots)
        return self.place_by_priority(least, flavors) or self.no_room(least, spots)

    def release_claims(self, holders: Mapping[str, object]) -> None:
        for key in holders:
            if key in self.cluster.claims and key not in self.cluster.placed:
                self.cluster.release(key)

    def _lift_others(self, workload: Workload, tree: Tree) -> list[Workload]:
        """Reservations are charged on top of their victims, which must not hold up quota that is its own."""
        others = [each for each in tree.reserving.values() if each is not workload]
        for other in others:
            self.lift_reservation(other)
        return others

    def _bequests_of(self, workload: Workload) -> Iterable[Bequest]:
        return self._bequests.heirs_in(workload).values()

    def _remove_leavers(self, tree: Tree) -> None:
        for leaver in self.leavers(tree):
            assert leaver.leaf is not None
            self.books.try_charge(leaver.leaf, leaver.usage, -1)
        # One that keeps a pod off its node by anti-affinity may be anywhere.
        for key, record in self._ledger.records.items():
            if record.standing is Standing.LEAVING and key in self.cluster.placed:
                self.cluster.remove(key)

    def _load(self, ask: Ask, flavors: Assignment) -> Load:
        constrain, workload = self._roster.policy_of(ask.workload).constrain, ask.workload
        items = [(role, constrain(pod, flavors[role])) for role, pods in ask.sets.items() for pod in pods]
        return Load(items, ask.needed, {} if workload.seats else workload.terms.role_sizes)

    def _evict_for(
        self, workload: Workload, lowest: int, victims: list[Victim], placer: Placer, pod: Pod, why: Rejection
    ) -> Pod | None:
        spare = self._is_queued if workload.history.ticket.policy else None
        best = self._preemptor.search.cheapest(placer, pod, why.curable, spare).best
        if best is None or any(
            each.priority >= lowest or each.key in workload.members for each in best.victims
        ):
            return None
        for gone in (*best.victims, *best.leaving):
            if gone.key in self.cluster.placed:
                self.cluster.remove(gone.key)
        name = workload.terms.name
        for victim in best.victims:
            message = f"preempted for {name}, whose priority of {lowest} is above its {victim.priority}"
            victims.append(Victim(victim, REASON, message))
        return best.placed

    def _is_queued(self, pod: Pod) -> bool:
        workload = self._roster.of_pod.get(pod.key)
        return workload is not None and bool(workload.history.ticket.policy)


def stand_in(template: Pod, key: str) -> Pod:
    return replace(template, key=key)


def _declared_sets(workload: Workload) -> dict[str, list[Pod]]:
    """The pods that exist, and stand-ins for the rest."""
    present = _by_role(list(workload.waiting.values()))
    sets = {}
    for name, template, size in workload.terms.sets:
        pods = present.get(name, [])[:size]
        absent = (workload.stand_in_key(f"{name}-{index}") for index in range(size - len(pods)))
        if size:
            sets[name] = pods + [stand_in(template, key) for key in absent]
    return sets


def _needed_first(members: list[Member], role_sizes: Mapping[str, int]) -> list[Member]:
    seen: Counter[str] = Counter()

    def is_spare(member: Member) -> bool:
        seen[member.role] += 1
        return seen[member.role] > role_sizes.get(member.role, 0)

    return sorted(members, key=is_spare) if role_sizes else members


def _by_role(members: list[Member]) -> dict[str, list[Pod]]:
    sets: dict[str, list[Pod]] = {}
    for member in members:
        sets.setdefault(member.role, []).append(member.pod)
    return sets
