"""Which workload each pod belongs to, and what its coming and going does to that workload."""

from collections.abc import Callable, Iterable, Mapping

from roadstead.cluster.clock import Clock
from roadstead.cluster.state import Cluster
from roadstead.model.pod import Pod
from roadstead.queueing.queue import SchedulingQueue
from roadstead.quota.agenda import Agenda
from roadstead.quota.amounts import usage_of
from roadstead.quota.books import Books
from roadstead.quota.gangs import gang_ticket
from roadstead.quota.padding import padding_of
from roadstead.quota.policy import Policy
from roadstead.quota.seating import Seating, covers
from roadstead.quota.workload import JOB, POD, History, Member, Obstacle, Seat, Terms, Ticket, Workload
from roadstead.wire.times import unix_ms
from roadstead_schemas.kueue import KUEUE

ADMISSION_GATE = "kueue.x-k8s.io/admission"


class Roster:
    def __init__(
        self,
        cluster: Cluster,
        queue: SchedulingQueue,
        books: Books,
        policies: Mapping[str, Policy],
        seating: Seating,
        agenda: Agenda,
        clock: Clock,
    ) -> None:
        self._cluster = cluster
        self._queue = queue
        self._books = books
        self._policies = policies
        self._seating = seating
        self._agenda = agenda
        self._clock = clock
        self.bequests = seating.bequests
        self.workloads: dict[str, Workload] = {}
        self.of_pod: dict[str, Workload] = {}
        # The workloads whose size each PodGroup states.
        self.by_source: dict[str, dict[str, None]] = {}
        self.arrivals = 0

    def put(self, pod: Pod, is_ours: Callable[[Pod], bool]) -> bool:
        """Returns whether the pod belongs to a workload. If not, it is the caller's to queue."""
        ticket, workload = self.ticket_for(pod, is_ours), self.of_pod.get(pod.key)
        if workload is not None:
            # Losing its owner or its label frees no quota while the pod runs.
            if pod.key in self._cluster.placed and (ticket is None or _is_orphaned(ticket, workload)):
                ticket = workload.members[pod.key].ticket
            if ticket is None or ticket.key != workload.key:
                self.remove(pod.key)
        if ticket is None:
            return False
        self._join(self.workloads.get(ticket.key) or self.create(ticket, pod), pod, ticket)
        return True

    def ticket_for(self, pod: Pod, is_ours: Callable[[Pod], bool]) -> Ticket | None:
        gang = gang_ticket(pod)
        for policy in self._policies.values():
            if (ticket := policy.ticket_for(pod, gang)) is not None:
                return ticket if pod.node_name or (is_ours(pod) and _may_start(pod, ticket)) else None
        return None

    def remove(self, key: str, phase: str = "") -> None:
        workload = self.of_pod.pop(key, None)
        if workload is None:
            return
        member, past = workload.members.pop(key), workload.history
        self._seating.stop_waiting(workload, key)
        self._seating.drop_hold(key)
        workload.running.discard(key)
        workload.ready.discard(key)
        past.settled = False
        past.told_surplus = tuple(each for each in past.told_surplus if each != key)
        self._count_ticket(workload, member.ticket, -1)
        if key in workload.seats:
            if phase == "Succeeded" and not (past.evicted or member.ticket.serving or member.pod.terminating):
                past.succeeded[member.role] = past.succeeded.get(member.role, 0) + 1
            if _keeps_seats(workload) and _is_covered(workload, workload.seats[key]):
                self._seating.vacate(workload, key)
            else:
                self._seating.take(workload, key)
        if not workload.members and (member.ticket.final or not phase) and not workload.terms.declared:
            self._seating.take_vacancies(workload)
        self.restate(workload)

    def create(self, ticket: Ticket, pod: Pod | None = None) -> Workload:
        self.arrivals += 1
        created = pod.metadata.creation_timestamp if pod else None
        history = History(
            ticket=ticket,
            queued_ms=unix_ms(created) if created else self._clock.wall_ms,
            arrival=self.arrivals,
            since_ms=self._clock.now_ms,
            turn=self._queue.arrivals,
        )
        return self.enter(history)

    def enter(self, history: History) -> Workload:
        key = history.ticket.key
        workload = self.workloads[key] = Workload(key, history, Terms(kind="", name=""))
        self._index_source(workload, 1)
        return workload

    def enrol(self, workload: Workload, pod: Pod, ticket: Ticket, role: str) -> Member:
        """Record this version of a member, and no more."""
        old = workload.members.get(pod.key)
        member = workload.members[pod.key] = Member(pod, ticket, role)
        self.of_pod[pod.key] = workload
        if old is None or old.ticket != ticket:
            self._count_ticket(workload, ticket, 1)
            if old is not None:
                self._count_ticket(workload, old.ticket, -1)
        return member

    def observe(self, workload: Workload, pod: Pod) -> None:
        """Note whether a member runs, and whether it is ready."""
        past = workload.history
        if pod.node_name and pod.key in workload.seats:
            if past.unlaunched and pod.key not in workload.running:
                _count_down(workload, past.unlaunched - 1)
            workload.running.add(pod.key)
            if workload.terms.must_get_ready:
                (workload.ready.add if pod.ready else workload.ready.discard)(pod.key)

    def terms_of(self, workload: Workload) -> Terms:
        terms = self.policy_of(workload).terms_of(workload)
        terms.obstacle = _unlisted_kind(workload.history.ticket, self._cluster) or terms.obstacle
        return terms

    def restate(self, workload: Workload) -> None:
        """Work its terms out again, and all that follows from them."""
        self._renew_terms(workload)
        self.follow_up(workload)

    def follow_up(self, workload: Workload) -> None:
        """Call after any change to a workload."""
        terms, past, seating = workload.terms, workload.history, self._seating
        if workload.vacancies:
            seating.take_vacancies(workload, terms.size if _keeps_seats(workload) else 0)
            self._fill_vacancies(workload)
            if workload.waiting and workload.vacancies:
                self._give_up_useless_vacancies(workload)
        if past.unlaunched and len(workload.running) >= max(terms.size, 1):
            # It has shrunk since its admission.
            _count_down(workload, 0)
        if past.succeeded and not (terms.size or workload.seats or terms.declared) and past.ticket.exact:
            # That group has finished, so any pods that are left begin another.
            past.succeeded = {}
            self._renew_terms(workload)
        if workload.waiting and _has_free_seats(workload):
            for member in list(workload.waiting.values()):
                seating.seat_member(workload, member, {})
        if self.bequests.by_claim or workload.heirs:
            workload.heirs = tuple(self.bequests.heirs_in(workload))
        self.rehome(workload)
        if not self._agenda.update(workload):
            self.drop(workload)

    def note_true_size(self, workload: Workload) -> None:
        """A Job is next admitted at the size of its pods, which suspending it would delete."""
        past = workload.history
        if workload.terms.kind == JOB and workload.terms.sets and workload.members:
            old, past.padding = past.padding, padding_of(workload)
            if past.padding != old:
                self._renew_terms(workload)

    def drop(self, workload: Workload) -> None:
        self._seating.take_vacancies(workload)
        self._seating.reserve(workload, {})
        self._seating.move(workload, None)
        self._agenda.forget(workload)
        self._index_source(workload, -1)
        del self.workloads[workload.key]

    def policy_of(self, workload: Workload) -> Policy:
        return self._policies[workload.history.ticket.policy]

    def _join(self, workload: Workload, pod: Pod, ticket: Ticket) -> None:
        old, past = workload.members.get(pod.key), workload.history
        if old is not None and old.ticket == ticket and old.pod.looks_like(pod):
            member = self.enrol(workload, pod, ticket, old.role)
        else:
            self.enrol(workload, pod, ticket, old.role if old else "")
            self._renew_terms(workload)
            seat = workload.seats.get(pod.key)
            role = seat.role if seat else self.policy_of(workload).role_of(pod, ticket, workload.terms)
            member = self.enrol(workload, pod, ticket, role)
        if old is None:
            past.settled = False
            # Each member has to be reported as unschedulable.
            past.told = "" if past.told.startswith("nodes") else past.told
            self._cluster.touch(pod.node_name)
        self._seat(workload, member, old)
        self.observe(workload, pod)
        self.follow_up(workload)

    def _seat(self, workload: Workload, member: Member, old: Member | None) -> None:
        key, seating = member.pod.key, self._seating
        if (seat := workload.seats.get(key)) is not None:
            if key not in self._cluster.placed and not covers(workload, seat, member.pod):
                seating.take(workload, key)
            elif old is None or not member.pod.node_name or old.pod.shape is not member.pod.shape:
                seating.seat_member(workload, member, seat.flavors, inferred=seat.inferred)
        elif key not in self._cluster.placed:
            seating.wait(workload, member)
        # A pod that has lost its seat by being stuck does not get one back.
        elif (old is None or key in workload.waiting) and not seating.fill_vacancy(workload, member):
            seating.seat_as_found(workload, member)

    def _fill_vacancies(self, workload: Workload) -> None:
        if any(role in workload.vacancies for role, _ in workload.waiting_shapes):
            for member in list(workload.waiting.values()):
                self._seating.fill_vacancy(workload, member)

    def _give_up_useless_vacancies(self, workload: Workload) -> None:
        """A pod that is too large for the seats of its role queues for one of its own size."""
        terms, vacancies = workload.terms, workload.vacancies
        outgrown = not terms.trades_seats and any(role in vacancies for role, _ in workload.waiting_shapes)
        if not workload.occupied and (outgrown or not terms.sets):
            self._seating.take_vacancies(workload)
            self.note_true_size(workload)
        elif outgrown:
            roles = [member.role for member in workload.waiting.values() if member.role in vacancies]
            for role in roles[max(terms.size - len(workload.seats), 0) :]:
                if role in vacancies:
                    self._seating.take(workload, next(reversed(vacancies[role])))

    def _renew_terms(self, workload: Workload) -> None:
        past, old = workload.history, workload.terms
        terms = workload.terms = self.terms_of(workload)
        if terms.uid and terms.uid != past.uid:
            if past.uid and terms.declared:
                self._begin_anew(workload)
            past.uid = terms.uid
        if terms.created_ms is not None and not past.timeouts:
            past.queued_ms = terms.created_ms
        if terms.priority is not None and terms.priority != past.priority:
            past.priority = terms.priority
            self._seating.relist(workload)
        if terms.is_part and not (old.is_part and (old.suspended, old.uid) == (terms.suspended, terms.uid)):
            past.owes_admit = terms.suspended
        elif old.is_part:
            past.owes_admit &= terms.is_part
        elif old.kind:
            past.owes_admit |= terms.suspended and not (old.suspended or past.evicted) and past.admit_seq > 0
            if old.drain == "Deactivated" and not terms.drain:
                past.deactivated, past.timeouts = False, 0
        if terms.requeue_at_ms != old.requeue_at_ms:
            ahead_ms = (terms.requeue_at_ms or 0) - self._clock.wall_ms
            past.not_before_ms = self._clock.now_ms + ahead_ms if ahead_ms > 0 else None
            past.retries_idly = False
        self.rehome(workload)
        if [each.name for each in terms.sets] != [each.name for each in old.sets]:
            self._recast(workload, list(workload.waiting.values()))
        if terms.granted and not past.took_grant:
            self._take_grant(workload)

    def _begin_anew(self, workload: Workload) -> None:
        """The object has been made again under its old name. The old one's pods keep their seats."""
        past = workload.history
        past.succeeded, past.timeouts, past.deactivated, past.told, past.padding = {}, 0, False, "", ()
        past.not_before_ms, past.revoked_seq, past.false_starts, past.preemptions = None, 0, 0, 0
        if workload.seats and workload.terms.kind == JOB:
            past.evicted, past.revoked = "Replaced", True
            self._seating.relist(workload)

    def _recast(self, workload: Workload, members: Iterable[Member]) -> None:
        for member in members:
            role = self.policy_of(workload).role_of(member.pod, member.ticket, workload.terms)
            self._seating.wait(workload, self.enrol(workload, member.pod, member.ticket, role))

    def _take_grant(self, workload: Workload) -> None:
        """What was admitted before we came keeps its quota, even for pods that are yet to come."""
        workload.history.took_grant = True
        if workload.history.admit_seq or workload.terms.suspended:
            return
        self._seating.move(workload, workload.leaf)
        for each in workload.terms.sets:
            flavors = workload.terms.granted.get(each.name, {})
            seat = Seat(each.name, flavors, usage_of(each.template, flavors))
            for index in range(min(each.size, workload.terms.size - len(workload.seats))):
                self._seating.give(workload, workload.stand_in_key(f"{each.name}-{index}"), seat)

    def rehome(self, workload: Workload) -> None:
        past = workload.history
        name = workload.terms.queue if past.admitted_to is None else past.admitted_to
        leaf = self._books.leaves.get((past.ticket.policy, name))
        if leaf is not workload.leaf:
            self._seating.reserve(workload, {})
            self._seating.move(workload, leaf)

    def _count_ticket(self, workload: Workload, ticket: Ticket, sign: int) -> None:
        workload.tickets[ticket] += sign
        if not workload.tickets[ticket]:
            del workload.tickets[ticket]
        if (first := workload.leading_ticket) != workload.history.ticket:
            self._index_source(workload, -1)
            workload.history.ticket = first
            self._index_source(workload, 1)

    def _index_source(self, workload: Workload, sign: int) -> None:
        if source := workload.history.ticket.source:
            keys = self.by_source.setdefault(source, {})
            if sign > 0:
                keys[workload.key] = None
            elif keys.pop(workload.key) is None and not keys:
                del self.by_source[source]


def _count_down(workload: Workload, unlaunched: int) -> None:
    past = workload.history
    past.unlaunched = unlaunched
    if not (unlaunched or past.evicted):
        past.false_starts = past.preemptions = 0


def _may_start(pod: Pod, ticket: Ticket) -> bool:
    gates = pod.shape.spec.scheduling_gates
    return not pod.terminating and all(ticket.policy and gate.name == ADMISSION_GATE for gate in gates)


def _is_orphaned(ticket: Ticket, workload: Workload) -> bool:
    return ticket.key != workload.key and ticket.key.startswith(f"{POD}:")


def _keeps_seats(workload: Workload) -> bool:
    """Whether a replacement is spared the queue. A Job that nobody will unsuspend makes none."""
    past = workload.history
    abandoned = workload.terms.suspended and not past.admit_seq
    return bool(past.ticket.policy) and not (workload.is_lone or past.evicted or abandoned)


def _is_covered(workload: Workload, seat: Seat) -> bool:
    """A pod that was found running hands its seat on only if there is quota for it."""
    leaf = workload.leaf
    return not seat.inferred or (leaf is not None and all(leaf.available(pair) >= 0 for pair in seat.usage))


def _unlisted_kind(ticket: Ticket, cluster: Cluster) -> Obstacle | None:
    """No workload is admitted while a kind that its admission depends on cannot be listed."""
    if not cluster.objects.unlisted:
        return None
    source = (ticket.source or "").partition(":")[0].replace(" ", ".")
    why = cluster.objects.awaited(source, KUEUE if ticket.policy == "kueue" else "")
    return Obstacle("queue", why) if why else None


def _has_free_seats(workload: Workload) -> bool:
    """With no queue, the members above a gang's minimum are pods like any other."""
    past, terms = workload.history, workload.terms
    unlimited = not past.ticket.policy and terms.most is None and terms.obstacle is None
    return unlimited and len(workload.seats) >= terms.size and not past.evicted
