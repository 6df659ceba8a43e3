"""Joins the parts of migration to one another and to the engine."""

from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec import Struct

from roadstead.cluster.changes import Change, Topic
from roadstead.cluster.clock import Deadline
from roadstead.cluster.controller import Controller
from roadstead.cluster.signals import Signal, VictimAvailable, VictimEvicted, VictimStays
from roadstead.migration.arbitrator import Arbitrator
from roadstead.migration.context import MigrationContext
from roadstead.migration.cooldowns import Cooldown, Cooldowns
from roadstead.migration.defragmentation.plans import DefragPlan, DefragPlans
from roadstead.migration.jobs import By, Job, Jobs, Phase, SavedJob
from roadstead.migration.limits import Pacing
from roadstead.migration.manifests import check_job
from roadstead.migration.order import Order
from roadstead.migration.register import Register
from roadstead.migration.reservations import Reservations, SavedReservation
from roadstead.migration.rounds import Rounds, SavedRounds
from roadstead.migration.runner import Runner
from roadstead.migration.strategies.load import node_usage, pod_usage
from roadstead.migration.view import JobView, view_of, view_of_stay
from roadstead.migration.workloads import Workloads
from roadstead.model.pod import Pod
from roadstead.preemption.ledger import MOVED
from roadstead.queueing.queue import SchedulingQueue
from roadstead.samples import Sample
from roadstead_schemas import Decision
from roadstead_schemas.decisions import Evict, Migration
from roadstead_schemas.meta import Object
from roadstead_schemas.migration import NodeMetrics, PodMetrics, PodMigrationJob

_NEW_GENERATION = (
    Topic.NODE_ADDED,
    Topic.NODE_DELETED,
    Topic.NODE_ALLOCATABLE,
    Topic.NODE_LABELS,
    Topic.NODE_TAINTS,
)


class _Saved(Struct, frozen=True, kw_only=True):
    jobs: list[SavedJob] = []
    visits_ms: dict[str, int] = {}
    reservations: list[SavedReservation] = []
    plans: dict[str, DefragPlan] = {}
    next_token_ms: dict[str, int] = {}
    arbitration: tuple[bool, int] = (False, 0)
    cooldowns: dict[str, Cooldown] = {}
    generation: int = 0
    left: dict[str, dict[str, tuple[str, ...]]] = {}
    rounds: SavedRounds = SavedRounds()


class Migrations(Controller):
    """It is the last controller, so that loading the others does not look to it like news."""

    name = "migrations"

    def __init__(self, context: MigrationContext, queue: SchedulingQueue) -> None:
        """Bad settings raise InvalidFieldError."""
        self._context = context
        self._jobs = jobs = Jobs()
        self._workloads = workloads = Workloads(context, jobs)
        self._reservations = reservations = Reservations(context)
        self._pacing = pacing = Pacing(context, workloads)
        self._cooldowns = cooldowns = Cooldowns(context)
        self._register = register = Register(context, jobs, reservations, pacing, cooldowns)
        self._plans = plans = DefragPlans(context, jobs, register, reservations, cooldowns)
        order = Order(context.settings.order, context.outbox.warn)
        self._rounds = rounds = Rounds(context, queue, jobs, register, workloads, order, cooldowns)
        self._runner = runner = Runner(
            context, jobs, register, reservations, workloads, pacing, plans.is_wanted, rounds.cures
        )
        self._arbitrator = Arbitrator(context, jobs, register, runner, workloads, order)
        register.listeners += [plans.decided, rounds.decided, self._decided]
        # False while there is no strategy and has been no job, and then the hooks return at once.
        self._in_use = bool(rounds.timers)
        if self._in_use:
            workloads.keep_index()

    def jobs(self) -> list[JobView]:
        """The pods that stay, then the live jobs and those that ended lately, oldest first."""
        jobs = sorted(self._jobs.all.values(), key=lambda job: (job.created_wall_ms, job.name))
        stays = sorted(self._rounds.stays.items(), reverse=True)
        staying = [view_of_stay(key, stay) for key, stay in stays if not self._jobs.count(By.POD, key)]
        return staying + [self._view_of(job) for job in jobs]

    def about(self, key: str) -> JobView | None:
        """The job that is to move this pod, or else why it stays although a strategy would move it."""
        for job in self._jobs.find(By.POD, key):
            if job.pod == key and not job.pod_gone:
                return self._view_of(job)
        return view_of_stay(key, stay) if (stay := self._rounds.stays.get(key)) else None

    def check(self, manifest: Object) -> None:
        if isinstance(manifest, PodMigrationJob):
            check_job(manifest)
        elif isinstance(manifest, NodeMetrics):
            node_usage(manifest)
        elif isinstance(manifest, PodMetrics):
            pod_usage(manifest)

    def pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if not self._in_use:
            return
        pod = new or old
        assert pod is not None
        self._workloads.pod_changed(old, new)
        self._rounds.pod_changed(old, new)
        self._note_change()
        is_moving = bool(self._jobs.count(By.POD, pod.key))
        replaced = self._register.pod_changed(old, new) if self._jobs.live else None
        self._plans.pod_changed(pod.key, new)
        if new is None:
            self._cooldowns.pod_went(pod)
        if replaced is None and (old is None or new is None) and not is_moving:
            self._cooldowns.workload_changed(pod)

    def cluster_changed(self, change: Change) -> None:
        if change.topic == PodMigrationJob.__name__:
            self._in_use = True
            name = (change.new or change.old).metadata.name
            self._register.manifest_changed(name, deleted=change.new is None)
        if self._in_use:
            self._note_change()
            self._cooldowns.generation += change.topic in _NEW_GENERATION
            self._register.cluster_changed(change)
            self._reservations.cluster_changed(change)

    def signalled(self, signal: Signal) -> None:
        if self._in_use and isinstance(signal, VictimEvicted | VictimStays | VictimAvailable):
            self._note_change()
            if isinstance(signal, VictimEvicted) and signal.eviction.reason == MOVED:
                self._plans.pod_evicted(signal.eviction.beneficiary or "")
            elif isinstance(signal, VictimStays):
                self._register.victim_stays(signal.pod)
                self._reservations.wake_beneficiaries(signal.pod.node_name)

    def deadline(self) -> Deadline | None:
        if not self._in_use:
            return None
        deadlines = [deadline for timer in self._rounds.timers.values() if (deadline := timer.deadline())]
        for heap, periodic in (
            (self._jobs.visits, False),
            (self._plans.lapses, False),
            (self._jobs.removals, True),
        ):
            if first := heap.peek():
                deadlines.append(Deadline(first[0], periodic))
        if self._register.requests:
            deadlines.append(Deadline(0))
        if (due_ms := self._arbitrator.due_ms()) is not None:
            deadlines.append(Deadline(due_ms))
        if not deadlines:
            return None
        at_ms = max(min(deadlines).at_ms, self._context.clock.now_ms)
        return Deadline(at_ms, all(each.periodic for each in deadlines))

    def act(self) -> None:
        for name in list(self._jobs.removals.pop_due(self._context.clock.now_ms)):
            self._register.forget(name)
        self._plans.drop_lapsed()
        self._register.take_requests()
        self._runner.visit_due()
        self._rounds.hold_those_due()
        self._arbitrator.sit_if_due()
        self._runner.visit_due()
        if not self._jobs.live and not self._rounds.timers:
            self._workloads.drop_index()

    def adopt(self, decision: Decision) -> None:
        self._in_use |= isinstance(decision, Migration)
        if self._in_use:
            self._register.adopt(decision)

    def save(self) -> _Saved | None:
        if not self._in_use:
            return None
        return _Saved(
            jobs=msgspec.convert(
                [job for _, job in sorted(self._jobs.all.items())], list[SavedJob], from_attributes=True
            ),
            visits_ms=self._jobs.visit_times(),
            reservations=self._reservations.save(),
            plans=dict(self._plans.by_beneficiary),
            next_token_ms=dict(self._pacing.next_token_ms),
            arbitration=(self._arbitrator.has_news, self._arbitrator.earliest_ms),
            cooldowns=dict(self._cooldowns.by_pod),
            generation=self._cooldowns.generation,
            left={workload: dict(pods) for workload, pods in self._cooldowns.left.items()},
            rounds=self._rounds.save(),
        )

    def load(self, saved: Any) -> None:
        state = msgspec.convert(saved, _Saved)
        self._in_use = True
        for job in msgspec.convert(state.jobs, list[Job], from_attributes=True):
            self._jobs.put(job)
            self._register.requests.discard(job.name)
            if job.name in state.visits_ms:
                self._jobs.visit_at(job, state.visits_ms[job.name])
        self._reservations.load(
            state.reservations, {key: name for name, one in state.plans.items() for key in one.pods}
        )
        for name, defrag in state.plans.items():
            self._plans.put(name, defrag)
        self._pacing.next_token_ms = dict(state.next_token_ms)
        self._arbitrator.has_news, self._arbitrator.earliest_ms = state.arbitration
        self._cooldowns.by_pod, self._cooldowns.generation = dict(state.cooldowns), state.generation
        self._cooldowns.left = {workload: dict(pods) for workload, pods in state.left.items()}
        self._rounds.load(state.rounds)

    def samples(self) -> Iterable[Sample]:
        live = {(phase.value,): self._jobs.count(By.STEP, phase) for phase in (Phase.PENDING, Phase.RUNNING)}
        ended, held = dict(self._register.ended), {(): len(self._reservations.held)}
        labels = ("strategy", "phase", "reason")
        yield Sample("roadstead_migration_jobs", "gauge", "Live migration jobs.", ("phase",), live)
        yield Sample("roadstead_migrations_total", "counter", "Migration jobs that ended.", labels, ended)
        yield Sample("roadstead_reservations", "gauge", "Places held by migration.", (), held)

    def _view_of(self, job: Job) -> JobView:
        return view_of(
            job, "paused" if self._register.is_paused(job) else self._runner.waits.get(job.name, "")
        )

    def _note_change(self) -> None:
        self._arbitrator.has_news = True
        self._rounds.note_change()

    def _decided(self, decision: Migration, job: Job | None) -> None:
        if job is not None and job.phase is not Phase.RUNNING:
            self._arbitrator.has_news = True

    def disowns(self, eviction: Evict) -> bool:
        if eviction.reason != MOVED:
            return False
        return not any(job.evicted for job in self._jobs.find(By.POD, eviction.pod))
