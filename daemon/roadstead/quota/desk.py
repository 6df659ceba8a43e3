"""Where policies pop workloads and hand in verdicts, and where those become decisions."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, Protocol

from roadstead.cluster.claims import ClaimKind
from roadstead.cluster.outbox import Outbox
from roadstead.model.pod import Pod
from roadstead.placement.slots import PluginError
from roadstead.preemption.ledger import EvictionLedger
from roadstead.preemption.nominations import Nominations
from roadstead.quota.agenda import Agenda, gist_of, item_of
from roadstead.quota.books import Leaf
from roadstead.quota.false_starts import AWAITS_CONSENT
from roadstead.quota.metrics import Tallies
from roadstead.quota.pending import Wait
from roadstead.quota.planner import NO_NODES, Planner
from roadstead.quota.records import VICTIMS, Records
from roadstead.quota.roster import Roster
from roadstead.quota.verdicts import Denial, Grant, Scores, Spot, Verdict, Victim
from roadstead.quota.workload import Workload
from roadstead_schemas.decisions import Admit, HeldSeat, Inadmissible, Nominate, Unschedulable

_DISPLACED = "its reservation was given to a workload that comes first"


class Binder(Protocol):
    def needs_extenders(self, pod: Pod) -> bool: ...

    def bind(self, placed: Pod, scores: Scores | None) -> None: ...


# A refused workload, in flight until its cycle finishes.
Flight = tuple[Leaf, str, Denial]


class Desk:
    """Only while a cycle is being decided. Nothing here may be called inside a plan."""

    def __init__(
        self,
        planner: Planner,
        roster: Roster,
        agenda: Agenda,
        records: Records,
        ledger: EvictionLedger,
        nominations: Nominations,
        binder: Binder,
        outbox: Outbox,
        tallies: Tallies,
    ) -> None:
        self.planner = planner
        self._cluster, self._books = planner.cluster, planner.books
        self._roster = roster
        self._agenda = agenda
        self._records = records
        self._ledger = ledger
        self._nominations = nominations
        self._binder = binder
        self._outbox = outbox
        self._tallies = tallies
        self.flights: list[Flight] = []
        # The workloads that the extenders are to be asked about, each with its pods and stand-ins.
        self.inquiries: dict[str, list[Pod]] = {}

    @property
    def blocks_admission(self) -> bool:
        return self._agenda.blocks_admission

    @property
    def output(self) -> int:
        """It grows with each decision, and with each workload that is left in flight."""
        return self._outbox.seq + len(self.flights)

    def head(self, leaf: Leaf) -> Workload | None:
        key = leaf.pending.head() if leaf.pending.active else None
        return None if key is None else self._roster.workloads[key]

    def pop(self, leaf: Leaf) -> Workload | None:
        """It must be handed in again, to `conclude` or `give_back`."""
        key = leaf.pending.pop()
        return None if key is None else self._roster.workloads[key]

    def attempt(self, workload: Workload, find: Callable[[Workload], Verdict]) -> Verdict:
        """A plugin that fails costs this one attempt."""
        try:
            return self.planner.vet(workload, find(workload))
        except PluginError as error:
            self._outbox.warn(f"the attempt on {workload.terms.name} will be retried: {error}")
            return Denial("", str(error), Wait.ANY_CHANGE, alone=True)

    def give_back(self, leaf: Leaf, workload: Workload, wait: Wait | None = None) -> None:
        """Straight to the heap. If the tree then runs dry, it is served again when `wait` ends."""
        leaf.pending.give_back(workload.key, None)
        if wait is not None:
            self._books.watch(leaf.tree, wait)

    def conclude(self, workload: Workload, verdict: Verdict, *, blocks: bool = False) -> None:
        """With `blocks`, a workload that is not admitted stays at the head of its queue."""
        leaf = workload.leaf
        assert leaf is not None
        if isinstance(verdict, Grant) and not verdict.waits:
            leaf.pending.remove(workload.key)
            self._admit(workload, verdict)
            return
        if isinstance(verdict, Grant):
            self._reserve(workload, verdict)
            verdict = Denial(VICTIMS, "", Wait.NODE_ROOM)
        else:
            self.tell(workload, verdict)
            if verdict is AWAITS_CONSENT:
                self._await_consent(workload, leaf)
        if not leaf.pending.is_in_flight(workload.key):
            return
        leaf.pending.amend(item_of(workload))
        if blocks:
            self.give_back(leaf, workload, verdict.wait)
            return
        self._books.watch(leaf.tree, verdict.wait)
        if not verdict.alone:
            leaf.pending.park_alike(workload.key, verdict.wait)
        self.flights.append((leaf, workload.key, verdict))

    def tell(self, workload: Workload, denial: Denial) -> None:
        """Say why it waits, unless that has been said. Any reservation ends."""
        if workload.reserved or gist_of(denial.short, denial.message) != workload.history.told:
            waiting = [member.pod for member in workload.waiting.values()]
            self.issue_denial(workload, waiting, short=denial.short, message=denial.message)
            if denial.no_room is not None:
                self._report_nodes(waiting, denial)
        self.withdraw_nominations(workload)

    def withdraw_nominations(self, workload: Workload) -> None:
        for key, member in workload.waiting.items() if self._nominations.announced else ():
            if key not in workload.reserved:
                self._nominations.withdraw(member.pod)

    def evict(self, workload: Workload, reason: str, beneficiary: str | None, message: str) -> None:
        """Take its admission back, and stop all its pods."""
        pods = self.planner.pods_of(workload)
        if not workload.history.evicted or not workload.history.revoked:
            self._tallies.count_eviction(workload, reason)
            if workload.is_lone and pods:
                self._records.doom(workload, reason)
            else:
                members = [member.pod for member in workload.members.values()]
                self.issue_denial(workload, members, reason=reason, message=message)
        for pod in pods:
            self._ledger.evict(pod, reason, beneficiary, message)
        workload.history.owes_evictions = False
        self.follow_up(workload)

    def issue_denial(self, workload: Workload, pods: Iterable[Pod], /, **fields: Any) -> None:
        about = _about(workload) | {"pods": tuple(pod.key for pod in pods)}
        self._records.deny(workload, self._outbox.issue(Inadmissible, **about | fields))
        self.follow_up(workload)

    def repeat_admit(self, workload: Workload) -> None:
        """Or, for a Job that is part of a group, give the Admit that only has it make its pods."""
        flavors = {seat.role: dict(seat.flavors) for seat in workload.seats.values()}
        pods = tuple(key for key in workload.seats if key in workload.members)
        fields = {"pods": pods, "flavors": flavors, "repeats": workload.history.admit_seq or None}
        self._records.admit(workload, self._outbox.issue(Admit, **_about(workload), **fields))

    def follow_up(self, workload: Workload) -> None:
        if self._roster.workloads.get(workload.key) is workload:
            self._roster.follow_up(workload)

    def _await_consent(self, workload: Workload, leaf: Leaf) -> None:
        if workload.history.vetoes is None:
            pods = self.planner.asks(workload)[-1].pods
            self.inquiries[workload.key] = list(filter(self._binder.needs_extenders, pods))
        self._records.await_consent(workload)
        self.follow_up(workload)
        # While it pauses, it blocks not even a strict queue.
        self._books.wake(leaf.tree)

    def _admit(self, workload: Workload, grant: Grant) -> None:
        real = [spot for spot in grant.spots if spot.placed.key in workload.members]
        # Extenders cannot be asked inside a plan, so room is held until they have answered.
        asks_first = any(self._binder.needs_extenders(spot.placed) for spot in real)
        held = grant.spots if asks_first else [s for s in grant.spots if s.placed.key not in workload.members]
        self._tallies.count_admission(workload)
        admit = self._outbox.issue(
            Admit,
            **_about(workload),
            pods=tuple(spot.placed.key for spot in real),
            flavors=_flavors(grant),
            held=_rooms(workload, held),
        )
        self._records.admit(workload, admit)
        for spot in () if asks_first else real:
            if spot.inherited is not None and spot.inherited in self._cluster.claims:
                self._cluster.release(spot.inherited)
            self._binder.bind(spot.placed, spot.scores)
        self.follow_up(workload)
        self.withdraw_nominations(workload)

    def _reserve(self, workload: Workload, grant: Grant) -> None:
        real = [spot.placed for spot in grant.spots if spot.placed.key in workload.members]
        if grant.victims or not self._is_reserved(workload, grant):
            self.issue_denial(
                workload,
                real,
                short=VICTIMS,
                message=_waiting_for(grant.victims),
                flavors=_flavors(grant),
                held=_rooms(workload, [s for s in grant.spots if s.placed.key not in workload.members]),
            )
        self.withdraw_nominations(workload)
        for placed in real:
            claim = self._cluster.claims.get(placed.key)
            if claim is None or claim.kind is not ClaimKind.HOLD or claim.pod.node_name != placed.node_name:
                self._nominate(workload, placed)
                self._nominations.displace_lower(placed)
        for who, reason, message in grant.victims:
            if isinstance(who, Pod):
                self._ledger.evict(who, reason, workload.terms.name, message)
            elif who.seats:
                self.evict(who, reason, workload.terms.name, message)
            else:
                self.tell(who, Denial("quota", _DISPLACED))

    def _nominate(self, workload: Workload, placed: Pod) -> None:
        where = {"node": placed.node_name, "devices": placed.devices or None}
        self._nominations.announced.add(placed.key)
        self._records.nominate(
            workload, self._outbox.issue(Nominate, pod=placed.key, uid=placed.uid, **where)
        )

    def _is_reserved(self, workload: Workload, grant: Grant) -> bool:
        claims = self._cluster.claims
        return len(workload.reserved) == len(grant.spots) and all(
            (seat := workload.reserved.get(placed.key)) is not None
            and seat.flavors == grant.flavors[role]
            and (claim := claims.get(placed.key)) is not None
            and claim.pod.node_name == placed.node_name
            for role, placed, *_ in grant.spots
        )

    def _report_nodes(self, pods: list[Pod], denial: Denial) -> None:
        """Cluster autoscalers look only at pods that are unschedulable."""
        rejection = denial.no_room.rejection if denial.no_room else None
        reasons = dict(sorted(rejection.reasons.items())) if rejection else {}
        message = denial.message.partition(": ")[2] or NO_NODES
        for pod in pods:
            self._outbox.issue(Unschedulable, pod=pod.key, uid=pod.uid, message=message, reasons=reasons)


def _about(workload: Workload) -> dict[str, Any]:
    terms, past = workload.terms, workload.history
    queue = terms.queue if past.admitted_to is None else past.admitted_to
    return {"workload": terms.name, "kind": terms.kind, "uid": terms.uid, "queue": queue or None}


def _flavors(grant: Grant) -> dict[str, dict[str, str]]:
    return {role: dict(flavors) for role, flavors in grant.flavors.items() if flavors}


def _rooms(workload: Workload, spots: Iterable[Spot]) -> tuple[HeldSeat, ...]:
    return tuple(
        HeldSeat(
            role, placed.node_name, placed.key if placed.key in workload.members else None, placed.devices
        )
        for role, placed, *_ in spots
    )


def _waiting_for(victims: Iterable[Victim]) -> str:
    counts = Counter("pod" if isinstance(victim.who, Pod) else "workload" for victim in victims)
    preempted = " and ".join(f"{count} preempted {kind}(s)" for kind, count in sorted(counts.items()))
    return f"quota and room are held for it, while {preempted or 'pods that are terminating'} leave"
