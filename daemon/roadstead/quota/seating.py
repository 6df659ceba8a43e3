"""Gives and takes seats, and keeps the books, the nodes and the scheduling queue in step with them.

A pending member with no seat waits here. One with a seat is in the scheduling queue, held to its flavors,
and is placed like any other pod unless its admission has placed it already.
"""

from collections.abc import Mapping

from msgspec.structs import replace

from roadstead.cluster.claims import Claim, ClaimKind
from roadstead.cluster.clock import Clock
from roadstead.cluster.state import Cluster
from roadstead.model.pod import Pod
from roadstead.queueing.queue import SchedulingQueue
from roadstead.quota.amounts import Flavors, Usage, has_flavors_for, is_within, total, usage_of
from roadstead.quota.bequests import Bequests
from roadstead.quota.books import Books, Leaf
from roadstead.quota.policy import Policy
from roadstead.quota.roles import likeness_of
from roadstead.quota.workload import Member, Seat, Workload


class Seating:
    def __init__(
        self,
        cluster: Cluster,
        queue: SchedulingQueue,
        books: Books,
        policies: Mapping[str, Policy],
        clock: Clock,
    ) -> None:
        self._cluster = cluster
        self._queue = queue
        self._books = books
        self._policies = policies
        self._clock = clock
        self.bequests = Bequests(books)
        # The workload of each stand-in that holds room.
        self.stand_ins: dict[str, Workload] = {}

    # Members with no seat

    def wait(self, workload: Workload, member: Member) -> None:
        key = member.pod.key
        if (old := workload.waiting.get(key)) is not None:
            _count_shape(workload, old, -1)
        workload.waiting[key] = member
        _count_shape(workload, member, 1)
        self._queue.remove(key)

    def stop_waiting(self, workload: Workload, key: str) -> None:
        if (member := workload.waiting.pop(key, None)) is not None:
            _count_shape(workload, member, -1)

    # Seats

    def give(self, workload: Workload, holder: str, seat: Seat) -> None:
        """To a member, in place of any seat that it has, or else as a vacancy."""
        old = workload.seats.get(holder)
        if not workload.seats:
            self._begin_admission(workload, holder, seat)
        workload.seats[holder] = seat
        if old is None or old.usage != seat.usage:
            self._charge(workload, seat.usage, 1)
            if old is not None:
                self._charge(workload, old.usage, -1)
        member = workload.members.get(holder)
        if member is None:
            workload.vacancies.setdefault(seat.role, {})[holder] = None
            return
        self.stop_waiting(workload, holder)
        self.bequests.heir_seated(holder)
        if not member.pod.node_name:
            self._queue.put(self._policy(workload).constrain(member.pod, seat.flavors))

    def seat_member(
        self, workload: Workload, member: Member, flavors: Flavors, *, inferred: bool = False
    ) -> None:
        self.give(
            workload, member.pod.key, Seat(member.role, flavors, usage_of(member.pod, flavors), inferred)
        )

    def seat_as_found(self, workload: Workload, member: Member) -> None:
        """A pod that has a node uses quota, whether or not anyone admitted it."""
        flavors = workload.terms.granted.get(member.role)
        if flavors is None and workload.leaf is not None:
            placed = self._cluster.placed.get(member.pod.key, member.pod)
            node = self._cluster.nodes.get(placed.node_name)
            flavors = self._policy(workload).flavors_found(workload.leaf, placed, node.labels if node else {})
        self.seat_member(workload, member, flavors or {}, inferred=True)

    def fill_vacancy(self, workload: Workload, member: Member) -> bool:
        """The member takes a seat of its role, with any room that is held for it."""
        vacancies, key = workload.vacancies.get(member.role), member.pod.key
        if not vacancies or workload.history.evicted:
            return False
        vacancy = next(iter(vacancies))
        if key not in self._cluster.placed:
            fitting = (each for each in vacancies if covers(workload, workload.seats[each], member.pod))
            if not (vacancy := next(fitting, "")):
                return False
        held = self._cluster.claims.get(vacancy)
        seat = workload.seats[key] = workload.seats.pop(vacancy)
        self._forget_vacancy(workload, vacancy, seat)
        self.seat_member(workload, member, seat.flavors, inferred=seat.inferred)
        # Room that was found for the template may not suit a pod that asks for other amounts.
        if held is not None and key not in self._cluster.placed and workload.seats[key].usage == seat.usage:
            self.hold(workload, member.pod, held.pod.node_name, held.pod.devices)
        return True

    def vacate(self, workload: Workload, key: str) -> None:
        """Keep a departed member's seat for its replacement."""
        seat, vacancy = workload.seats.pop(key), workload.stand_in_key(key)
        self.bequests.donor_left(key)
        while vacancy in workload.seats:
            vacancy += "+"
        workload.seats[vacancy] = seat
        workload.vacancies.setdefault(seat.role, {})[vacancy] = None

    def take(self, workload: Workload, holder: str) -> None:
        """A member that is still pending goes back to waiting."""
        seat = workload.seats.pop(holder)
        self._charge(workload, seat.usage, -1)
        self.bequests.donor_left(holder)
        self._forget_vacancy(workload, holder, seat)
        workload.running.discard(holder)
        workload.ready.discard(holder)
        if (member := workload.members.get(holder)) is not None and holder not in self._cluster.placed:
            self.drop_hold(holder)
            self.wait(workload, member)
        if not workload.seats:
            self._end_admission(workload)

    def take_vacancies(self, workload: Workload, down_to: int = 0) -> None:
        """Those of a pod set that has more seats than pods go first."""
        if len(workload.seats) <= down_to or not workload.vacancies:
            return
        sizes = {each.name: each.size for each in workload.terms.sets}
        spare = dict.fromkeys(workload.vacancies, 0)
        if down_to and len(spare) > 1:
            for role in spare:
                spare[role] = sum(seat.role == role for seat in workload.seats.values()) - sizes.get(role, 0)
        while len(workload.seats) > down_to and workload.vacancies:
            role = max(sorted(workload.vacancies), key=spare.__getitem__)
            spare[role] -= 1
            self.take(workload, next(reversed(workload.vacancies[role])))

    # Room on nodes

    def hold(self, workload: Workload, pod: Pod, node_name: str, devices: tuple[int, ...]) -> None:
        if pod.key not in workload.members:
            self.stand_ins[pod.key] = workload
        old = self._cluster.claims.get(pod.key)
        if old is None or (old.kind, old.pod.node_name, old.pod.devices) != (
            ClaimKind.HOLD,
            node_name,
            devices,
        ):
            # Snapshots and decisions record no volumes for a hold, so it has none.
            held = replace(pod, node_name=node_name, devices=devices, volumes=())
            self._cluster.claim(Claim(ClaimKind.HOLD, held))

    def drop_hold(self, key: str) -> None:
        self.stand_ins.pop(key, None)
        if (claim := self._cluster.claims.get(key)) is not None and claim.kind is ClaimKind.HOLD:
            self._cluster.release(key)

    # Reservations

    def reserve(self, workload: Workload, seats: dict[str, Seat]) -> None:
        """Charge for these seats ahead of time, in place of any that were reserved."""
        old, workload.reserved = workload.reserved, seats
        for holder in old:
            if holder not in seats and holder not in workload.seats:
                self.drop_hold(holder)
        if (leaf := workload.leaf) is None or not (old or seats):
            return
        leaf.charge(total(seat.usage for seat in old.values()), -1)
        leaf.charge(workload.reserved_usage)
        leaf.tree.reserving.pop(workload.key, None)
        if seats:
            leaf.tree.reserving[workload.key] = workload
        if old:
            self._books.flush(leaf.tree)

    # Leaves

    def move(self, workload: Workload, leaf: Leaf | None) -> None:
        """Charge it to this leaf from now on."""
        reserved = workload.reserved_usage
        if (old := workload.leaf) is not None:
            old.pending.remove(workload.key)
            old.delist(workload)
            old.charge(total([workload.usage, reserved]), -1)
            old.tree.evicted.pop(workload.key, None)
            old.tree.reserving.pop(workload.key, None)
            self._books.wake(old.tree)
            if workload.seats or reserved:
                self._books.flush(old.tree)
        workload.leaf, workload.listing = leaf, None
        if leaf is not None:
            leaf.charge(total([workload.usage, reserved]))
            if workload.reserved:
                leaf.tree.reserving[workload.key] = workload
            self.relist(workload)
        for key, seat in list(workload.seats.items()):
            if (member := workload.members.get(key)) is None:
                continue
            placed = self._cluster.placed.get(key)
            # A node that has gone no longer tells the flavors, and the earlier guess was better informed.
            if seat.inferred and placed and (placed.node_name in self._cluster.nodes or not seat.flavors):
                self.seat_as_found(workload, member)
            elif not member.pod.node_name:
                self.give(workload, key, seat)

    def relist(self, workload: Workload) -> None:
        """Its priority, its admission or its eviction has changed."""
        if (leaf := workload.leaf) is None:
            return
        leaf.delist(workload)
        leaf.tree.evicted.pop(workload.key, None)
        if workload.seats:
            leaf.enlist(workload)
            if workload.history.evicted:
                leaf.tree.evicted[workload.key] = workload

    def _begin_admission(self, workload: Workload, holder: str, seat: Seat) -> None:
        past, member = workload.history, workload.members.get(holder)
        if not past.admit_seq:
            started_ms = member.pod.started_ms if member else None
            past.admitted_ms = self._clock.wall_ms if started_ms is None else started_ms
        if workload.leaf is not None:
            workload.leaf.enlist(workload)

    def _end_admission(self, workload: Workload) -> None:
        past = workload.history
        past.admitted_to, past.admit_seq, past.unlaunched, past.evicted = None, 0, 0, ""
        past.owes_admit &= workload.terms.is_part
        past.owes_evictions = past.revoked = past.was_ready = past.settled = False
        workload.usage = {}
        self.relist(workload)

    def _charge(self, workload: Workload, usage: Usage, sign: int) -> None:
        for pair, amount in usage.items():
            workload.usage[pair] = workload.usage.get(pair, 0) + sign * amount
        if workload.leaf is not None and usage:
            workload.leaf.charge(usage, sign)
            if sign < 0:
                self._books.flush(workload.leaf.tree)

    def _forget_vacancy(self, workload: Workload, holder: str, seat: Seat) -> None:
        vacancies = workload.vacancies.get(seat.role, {})
        if holder in vacancies:
            del vacancies[holder]
            self.drop_hold(holder)
            if not vacancies:
                del workload.vacancies[seat.role]

    def _policy(self, workload: Workload) -> Policy:
        return self._policies[workload.history.ticket.policy]


def covers(workload: Workload, seat: Seat, pod: Pod) -> bool:
    """Whether the pod can have the seat with no further admission."""
    is_lenient = seat.inferred or workload.terms.trades_seats or not workload.history.ticket.policy
    return (is_lenient or has_flavors_for(pod, seat.flavors)) and is_within(
        usage_of(pod, seat.flavors), seat.usage
    )


def _count_shape(workload: Workload, member: Member, sign: int) -> None:
    shape = member.role, likeness_of(member.pod)
    workload.waiting_shapes[shape] += sign
    if not workload.waiting_shapes[shape]:
        del workload.waiting_shapes[shape]
