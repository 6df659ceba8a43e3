"""Quota's place in the engine: it wires the parts of this package together and passes events on to them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Protocol

import msgspec

from roadstead.cluster.changes import NODE_TOPICS, UNLISTED_CHANGED, Change, Topic
from roadstead.cluster.clock import Clock, Deadline
from roadstead.cluster.controller import Controller
from roadstead.cluster.outbox import Outbox
from roadstead.cluster.state import Cluster
from roadstead.cluster.succession import HANDED_ON, HEIR_CHANGED, MOVED
from roadstead.model.pod import Pod
from roadstead.placement.placer import Placer
from roadstead.preemption.ledger import VICTIM_AVAILABLE, VICTIM_EVICTED, VICTIM_STAYS, EvictionLedger
from roadstead.preemption.preemptor import Preemptor
from roadstead.queueing.entry import Entry, Verdict
from roadstead.queueing.queue import SchedulingQueue
from roadstead.quota.agenda import Agenda
from roadstead.quota.books import Books
from roadstead.quota.desk import Binder, Desk
from roadstead.quota.false_starts import deserves_moves
from roadstead.quota.gangs import FreeGangs, source_of
from roadstead.quota.kueue.policy import KueuePolicy
from roadstead.quota.launch import Launch, is_launching, launch_of
from roadstead.quota.metrics import Tallies
from roadstead.quota.pending import Wait
from roadstead.quota.planner import Planner
from roadstead.quota.policy import Policy, Surroundings
from roadstead.quota.readmission import would_readmit
from roadstead.quota.records import Records
from roadstead.quota.reviews import Reviews
from roadstead.quota.roster import Roster
from roadstead.quota.saving import Archive, Saved
from roadstead.quota.seating import Seating
from roadstead.quota.shift import Shift
from roadstead.quota.verdicts import Denial
from roadstead.quota.views import QueueView, WorkloadView, queue_views, workload_view
from roadstead.quota.workload import JOB, Ticket
from roadstead.quota.yunikorn.policy import YuniKornPolicy
from roadstead.readings import Reading
from roadstead.settings import Settings
from roadstead_schemas import Decision
from roadstead_schemas.decisions import Admit, Evict, Inadmissible, Nominate
from roadstead_schemas.meta import Object

_LEDGER_TOPICS = frozenset({VICTIM_EVICTED, VICTIM_STAYS, VICTIM_AVAILABLE})
_ROOM_TOPICS = NODE_TOPICS | {Topic.POD_DELETED, Topic.POD_SHRUNK, VICTIM_STAYS, VICTIM_AVAILABLE}
_RESERVATION_TOPICS = frozenset({HANDED_ON, HEIR_CHANGED, Topic.POD_DELETED})
_GROUP_KINDS = ("PodGroup", "Workload")


class Scheduler(Binder, Protocol):
    """What quota needs of the engine."""

    def takes(self, pod: Pod) -> bool: ...

    def placer_for(self, pod: Pod) -> Placer: ...


def policies_in(surroundings: Surroundings) -> Iterator[Policy]:
    """The first that gives a pod a ticket owns it."""
    if not surroundings.settings.quota.is_external:
        yield KueuePolicy(surroundings)
    yield YuniKornPolicy(surroundings)
    yield FreeGangs(surroundings)


class Quota(Controller):
    name = "quota"

    def __init__(
        self,
        settings: Settings,
        cluster: Cluster,
        pods: Mapping[str, Pod],
        queue: SchedulingQueue,
        scheduler: Scheduler,
        ledger: EvictionLedger,
        preemptor: Preemptor,
        outbox: Outbox,
        clock: Clock,
        *,
        explain: bool,
    ) -> None:
        self._settings, self._cluster, self._pods, self._queue = settings, cluster, pods, queue
        self._takes, self._clock = scheduler.takes, clock
        surroundings = Surroundings(settings, cluster.objects, pods, clock, scheduler.takes, outbox.warn)
        self._policies = policies = {policy.name: policy for policy in policies_in(surroundings)}
        self._books = books = Books(cluster)
        self._seating = seating = Seating(cluster, queue, books, policies, clock)
        self._bequests = seating.bequests
        self._agenda = agenda = Agenda(settings.quota, books, seating, clock)
        self._roster = roster = Roster(cluster, queue, books, policies, seating, agenda, clock)
        self._planner = Planner(
            cluster,
            books,
            roster,
            ledger,
            preemptor,
            scheduler.placer_for,
            scheduler.needs_extenders,
            explain=explain,
        )
        self._records = records = Records(settings.quota, cluster, policies, roster, seating, clock)
        self._tallies = Tallies(clock)
        nominations = preemptor.nominations
        self._desk = Desk(
            self._planner, roster, agenda, records, ledger, nominations, scheduler, outbox, self._tallies
        )
        self._reviews = Reviews(cluster, queue, roster, seating, agenda, records, self._desk, ledger, clock)
        self._archive = Archive(cluster, books, roster, seating)
        self._kinds = frozenset(_GROUP_KINDS).union(*(policy.kinds for policy in policies.values()))
        # The trees are rebuilt once for a burst of changes, just before they are next needed.
        self._stale = False
        books.open(tree for policy in policies.values() for tree in policy.configure())
        # Set while a snapshot's objects come back, with the workloads that they declare.
        self._restoring: dict[str, Policy] | None = None
        self._loaded = Saved()
        ledger.companions = self._reviews.companions
        ledger.job_of = self._job_of
        ledger.unwanted.append(self._has_lost_its_purpose)
        nominations.wakers.append(self._wake)

    # Pods and objects

    def put(self, pod: Pod) -> bool:
        """Returns whether the pod is part of a workload. If so, quota alone puts it in the queue."""
        return self._restoring is None and self._roster.put(pod, self._takes)

    def remove(self, pod: Pod, phase: str) -> None:
        for policy in self._policies.values():
            policy.forget(pod)
        self._roster.remove(pod.key, phase)

    def bind_undone(self, placed: Pod, failed: bool) -> None:
        if (workload := self._roster.of_pod.get(placed.key)) is not None:
            self._reviews.bind_undone(workload, placed, failed=failed)

    def check(self, manifest: Object) -> None:
        for policy in self._policies.values():
            policy.check(manifest)

    def cluster_changed(self, change: Change) -> None:
        self._stale |= change.topic == UNLISTED_CHANGED
        if change.topic in self._kinds:
            self._object_changed(change)
        if not self._roster.workloads and not self._bequests.by_claim:
            return
        if change.topic in _RESERVATION_TOPICS:
            self._reviews.follow_reservation(change)
        elif change.topic in _LEDGER_TOPICS:
            if (workload := self._roster.of_pod.get(change.new.key)) is not None:
                self._reviews.standing_changed(workload, change)
        elif change.topic is Topic.NODE_DELETED:
            self._reviews.node_deleted(change.node_name)
        elif change.topic is Topic.NODE_ADDED and (node := self._cluster.nodes.get(change.node_name)):
            # Its labels tell the flavors of the pods that were found running on it.
            self._stale |= not self._roster.of_pod.keys().isdisjoint(node.pods)
        self._books.flush_all(Wait.NODE_ROOM if change.topic in _ROOM_TOPICS else Wait.ANY_CHANGE)

    # Cycles

    def retry_all(self) -> None:
        self._books.retry_all()

    @property
    def has_work(self) -> bool:
        return bool(self._books.awake)

    def deadline(self) -> Deadline | None:
        if self._stale:
            return Deadline(self._clock.now_ms)
        return self._agenda.deadline()

    def act(self) -> None:
        self.refresh()
        for key in self._agenda.pop_due():
            if (workload := self._roster.workloads.get(key)) is not None:
                self._reviews.review(workload)

    def open_shift(self) -> Shift:
        return Shift(self._books, self._desk, self._settings.queue.batch_size)

    def attempted(self, entry: Entry) -> None:
        workload = self._roster.of_pod.get(entry.pod.key)
        if (
            workload is not None
            and entry.verdict in (Verdict.REJECTED, Verdict.ERROR)
            and self._queue.holds(entry)
        ):
            self._reviews.attempted(workload, entry)

    def take_inquiries(self) -> dict[str, list[Pod]]:
        """By workload, the pods that the extenders must accept before anybody is evicted for them."""
        inquiries, self._desk.inquiries = self._desk.inquiries, {}
        return inquiries

    def answered(self, key: str, vetoes: dict[str, dict[str, str]]) -> None:
        if (workload := self._roster.workloads.get(key)) is not None:
            self._records.take_answers(workload, vetoes)

    def repeat(self) -> None:
        self.refresh()
        for workload in list(self._roster.workloads.values()):
            self._reviews.repeat(workload)

    def adopt(self, decision: Decision) -> None:
        # Whatever was decided, the trees had been rebuilt first.
        self.refresh()
        if isinstance(decision, Admit | Inadmissible):
            self._records.adopt(decision)
        elif isinstance(decision, Nominate) and (workload := self._roster.of_pod.get(decision.pod)):
            self._records.nominate(workload, decision)

    # Snapshots

    def save(self) -> Saved | None:
        saved = self._archive.save()
        return saved if saved.workloads or saved.bequests or saved.awake or saved.waits_for else None

    def begin_restore(self) -> None:
        self._restoring = {}

    def load(self, saved: Any) -> None:
        self._loaded = msgspec.convert(saved, Saved)

    def end_restore(self, spread_changes: Callable[[], None]) -> None:
        """Once every object and every other part is back."""
        saved, self._loaded = self._loaded, Saved()
        declared, self._restoring = self._restoring or {}, None
        self.refresh()
        self._archive.load_workloads(saved, self._pods, self._policies)
        for key, policy in declared.items():
            self._declare(policy, key)
        for pod in self._pods.values():
            self._reroute(pod)
        spread_changes()
        self._archive.load_places(saved)

    # Questions that change nothing

    @property
    def insides(self) -> tuple[Roster, Planner, Mapping[str, Policy], bool]:
        """For `trials`. The last says whether the trees are behind the objects, until the next cycle."""
        return self._roster, self._planner, self._policies, self._stale

    def launching_gang(self, pod_key: str) -> str | None:
        """The key of the pod's workload, if that is admitted and has not started as a whole."""
        workload = self._roster.of_pod.get(pod_key)
        return workload.key if workload and is_launching(workload) else None

    def launch_of(self, gang: str) -> Launch | None:
        workload = self._roster.workloads.get(gang)
        return launch_of(workload, self._cluster.placed) if workload and is_launching(workload) else None

    def queues(self) -> list[QueueView]:
        return list(queue_views(self._books, self._bequests))

    def describe(self, name: str) -> WorkloadView | None:
        """The workload of the pod with this `namespace/name`, or else the workload that has that name."""
        named = (each for each in self._roster.workloads.values() if each.terms.name == name)
        workload = self._roster.of_pod.get(name) or next(named, None)
        return workload_view(workload, self._roster.policy_of(workload), self._planner) if workload else None

    def waiting_pods(self) -> list[str]:
        """The pending pods that wait for admission, and so are not in the scheduling queue."""
        return [key for workload in self._roster.workloads.values() for key in workload.waiting]

    def short_of_nodes(self) -> Iterator[tuple[str, list[Pod]]]:
        """Each workload that lacks only nodes, best first, with its pods as they would be placed."""
        lacking = (each for each in self._roster.workloads.values() if each.history.told.startswith("nodes"))
        for workload in sorted(filter(deserves_moves, lacking), key=lambda each: each.rank):
            if workload.leaf is not None and workload.key in workload.leaf.pending:
                verdict = self._roster.policy_of(workload).verdict_on(workload, self._planner)
                if isinstance(verdict, Denial) and verdict.no_room is not None:
                    yield workload.terms.name, list(verdict.no_room.together)

    def successor_of(self, pod: Pod) -> Pod | None:
        """A running pod as its replacement would be placed, or None if that might not be admitted."""
        workload = self._roster.of_pod.get(pod.key)
        if workload is None or (seat := workload.seats.get(pod.key)) is None:
            return pod
        if workload.history.ticket.policy and not would_readmit(workload, pod, seat):
            return None
        return self._roster.policy_of(workload).constrain(pod, seat.flavors)

    def missing_references(self) -> Iterator[str]:
        for workload in self._roster.workloads.values():
            yield from workload.terms.missing

    def readings(self) -> Iterable[Reading]:
        return self._tallies.readings(self.queues(), self._roster.workloads.values())

    def _object_changed(self, change: Change) -> None:
        roster = self._roster
        if change.topic in _GROUP_KINDS and (source := source_of(change)):
            for key in sorted(roster.by_source.get(source, ())):
                roster.restate(roster.workloads[key])
        for policy in self._policies.values():
            if change.topic not in policy.kinds:
                continue
            impact = policy.impact_of(change)
            self._stale |= impact.reconfigure
            if self._restoring is not None:
                self._restoring |= dict.fromkeys(impact.workloads, policy)
                continue
            for key in impact.workloads:
                self._declare(policy, key)
            for key in impact.pods:
                self._reroute(self._pods[key])
            if impact.flush:
                self._books.retry_all()

    def _declare(self, policy: Policy, key: str) -> None:
        roster = self._roster
        roster.restate(roster.workloads.get(key) or roster.create(Ticket(key, policy.name)))

    def _reroute(self, pod: Pod) -> None:
        if not self.put(pod) and not pod.node_name and self._takes(pod):
            self._queue.put(pod)

    def refresh(self) -> None:
        """Rebuild the trees, if the objects that they come from have changed."""
        if not self._stale:
            return
        self._stale = False
        workloads = list(self._roster.workloads.values())
        self._books.open(tree for policy in self._policies.values() for tree in policy.configure())
        self._bequests.recharge()
        for workload in workloads:
            self._roster.restate(workload)

    def _wake(self, key: str) -> None:
        workload = self._roster.of_pod.get(key)
        if workload is not None and key in workload.waiting and workload.leaf is not None:
            self._books.flush(workload.leaf.tree, Wait.NODE_ROOM)

    def _job_of(self, pod: Pod, reason: str) -> str | None:
        workload = None if reason == MOVED else self._roster.of_pod.get(pod.key)
        return (
            workload.terms.name
            if workload and workload.terms.kind == JOB and workload.terms.declared
            else None
        )

    def _has_lost_its_purpose(self, eviction: Evict) -> bool:
        """A gang that has begun to go goes on, but a lone pod stays if nobody waits for its quota."""
        workload = self._roster.of_pod.get(eviction.pod)
        if workload is None or workload.leaf is None or not workload.is_lone:
            return False
        tree = workload.leaf.tree
        return eviction.reason in tree.policy.reasons and not tree.reserving
