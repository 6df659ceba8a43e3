"""Quota's part of a snapshot. Journals store it, so a field is never renamed and a new one has a default."""

from collections.abc import Iterable, Mapping

from msgspec import Struct
from msgspec.structs import replace

from roadstead.cluster.claims import ClaimKind
from roadstead.cluster.state import Cluster
from roadstead.model.pod import Pod
from roadstead.quota.agenda import item_of
from roadstead.quota.amounts import FlatUsage, flattened, unflattened
from roadstead.quota.books import Books
from roadstead.quota.pending import Wait
from roadstead.quota.planner import stand_in
from roadstead.quota.roster import Roster
from roadstead.quota.seating import Seating
from roadstead.quota.workload import Bequest, History, Seat, Ticket, Workload


class _Seat(Struct, frozen=True, array_like=True):
    holder: str
    role: str
    flavors: dict[str, str]
    usage: FlatUsage
    inferred: bool
    # The node and devices that are held for it.
    room: tuple[str, tuple[int, ...]] | None


class _Workload(Struct, frozen=True, omit_defaults=True):
    history: History
    # Each pod's key and role, and its ticket if that is not the history's.
    members: list[tuple[str, str, Ticket | None]] = []
    waiting: list[str] = []
    seats: list[_Seat] = []
    reserved: list[_Seat] = []
    parked: Wait | None = None
    alone: bool = False


class Saved(Struct, frozen=True):
    workloads: list[_Workload] = []
    arrivals: int = 0
    # By the names of trees.
    awake: list[str] = []
    waits_for: dict[str, Wait] = {}
    bequests: list[Bequest] = []


class Archive:
    def __init__(self, cluster: Cluster, books: Books, roster: Roster, seating: Seating) -> None:
        self._cluster = cluster
        self._books = books
        self._roster = roster
        self._seating = seating

    def save(self) -> Saved:
        return Saved(
            [self._saved(workload) for workload in self._roster.workloads.values()],
            self._roster.arrivals,
            sorted(tree.name for tree in self._books.awake),
            {tree.name: tree.waits_for for tree in self._books.trees if tree.waits_for},
            list(self._seating.bequests.by_claim.values()),
        )

    def load_workloads(self, saved: Saved, pods: Mapping[str, Pod], policies: Iterable[str]) -> None:
        """A changed configuration may have dropped a policy, whose pods are then taken as new."""
        self._roster.arrivals = saved.arrivals
        for bequest in saved.bequests:
            self._seating.bequests.put(bequest)
        for each in saved.workloads:
            if each.history.ticket.policy in policies:
                self._load(each, pods)

    def load_places(self, saved: Saved) -> None:
        for each in saved.workloads:
            workload = self._roster.workloads.get(each.history.ticket.key)
            if workload is None or workload.leaf is None or workload.key not in workload.leaf.pending:
                continue
            pending, item = workload.leaf.pending, item_of(workload)
            if each.parked is not None:
                pending.park(workload.key, each.parked, alone=each.alone or item.backing_off)
            elif item.backing_off:
                pending.put(item._replace(backing_off=False))
                pending.put(item)
        known = {each.history.ticket.key for each in saved.workloads}
        if known == self._roster.workloads.keys():
            self._books.awake = {tree: None for tree in self._books.trees if tree.name in saved.awake}
        for tree in self._books.trees:
            if tree.name in saved.waits_for:
                self._books.watch(tree, saved.waits_for[tree.name])

    def _saved(self, workload: Workload) -> _Workload:
        past, pending = workload.history, workload.leaf.pending if workload.leaf else None
        return _Workload(
            _copy(past),
            [
                (key, member.role, None if member.ticket == past.ticket else member.ticket)
                for key, member in workload.members.items()
            ],
            list(workload.waiting),
            self._saved_seats(workload.seats),
            self._saved_seats(workload.reserved),
            None if pending is None else pending.waits_for(workload.key),
            pending is not None and pending.is_aside(workload.key),
        )

    def _saved_seats(self, seats: Mapping[str, Seat]) -> list[_Seat]:
        saved = []
        for holder, seat in seats.items():
            claim = self._cluster.claims.get(holder)
            room = (
                (claim.pod.node_name, claim.pod.devices) if claim and claim.kind is ClaimKind.HOLD else None
            )
            usage = flattened(seat.usage)
            saved.append(_Seat(holder, seat.role, dict(seat.flavors), usage, seat.inferred, room))
        return saved

    def _load(self, saved: _Workload, pods: Mapping[str, Pod]) -> None:
        roster, seating = self._roster, self._seating
        workload = roster.enter(_copy(saved.history))
        for key, role, ticket in saved.members:
            if key in pods:
                roster.enrol(workload, pods[key], ticket or saved.history.ticket, role)
        workload.history = _copy(saved.history)
        workload.terms = roster.terms_of(workload)
        roster.rehome(workload)
        for key in saved.waiting:
            if key in workload.members:
                seating.wait(workload, workload.members[key])
        for each in saved.seats:
            seating.give(workload, each.holder, _seat(each))
            if (member := workload.members.get(each.holder)) is not None:
                roster.observe(workload, member.pod)
        seating.reserve(workload, {each.holder: _seat(each) for each in saved.reserved})
        templates = {each.name: each.template for each in workload.terms.sets}
        for each in (*saved.seats, *saved.reserved):
            holder, role, room = each.holder, each.role, each.room
            if room is not None and holder in workload.members:
                seating.hold(workload, workload.members[holder].pod, *room)
            elif room is not None and role in templates:
                seating.hold(workload, stand_in(templates[role], holder), *room)
        # Seating has treated all this as news.
        workload.history = _copy(saved.history)
        seating.relist(workload)
        roster.follow_up(workload)


def _seat(saved: _Seat) -> Seat:
    return Seat(saved.role, saved.flavors, unflattened(saved.usage), saved.inferred)


def _copy(history: History) -> History:
    return replace(history, succeeded=dict(history.succeeded))
