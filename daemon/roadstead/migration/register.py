"""Every change to a job: the effects of decisions, and of what then happens to the pods."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from roadstead.cluster.changes import UNLISTED_CHANGED, Change, Topic
from roadstead.migration import manifests
from roadstead.migration.context import MigrationContext
from roadstead.migration.cooldowns import Cooldowns
from roadstead.migration.jobs import FINAL_PHASES, By, Job, Jobs, Phase, Reason, Stage
from roadstead.migration.limits import Pacing, reports_readiness
from roadstead.migration.reservations import Reservations, placeholder, reservation_key
from roadstead.migration.strategies import URGENT
from roadstead.model.allocations import Allocations
from roadstead.model.pod import Pod
from roadstead.preemption.ledger import MOVED, EvictionState
from roadstead.wire.times import unix_ms
from roadstead_schemas import Decision
from roadstead_schemas.decisions import Evict, Migration
from roadstead_schemas.migration import PodMigrationJob

# How long a manifest with no ttl may wait for the arbitrator.
_LONGEST_WAIT_SECONDS = 1800
_RECORD_SECONDS = 300
# How long after a pod has gone its controller has to make one like it.
_LIKENESS_SECONDS = 10
_MAX_STRANGERS = 8


class Register:
    def __init__(
        self,
        context: MigrationContext,
        jobs: Jobs,
        reservations: Reservations,
        pacing: Pacing,
        cooldowns: Cooldowns,
    ) -> None:
        self._context = context
        self._jobs = jobs
        self._reservations = reservations
        self._pacing = pacing
        self._cooldowns = cooldowns
        # The manifests that have no job yet.
        self.requests: set[str] = set()
        # Each is told of every Migration, with the job as it then is, unless it is a dry run.
        self.listeners: list[Callable[[Migration, Job | None], None]] = []
        self.ended: Counter[tuple[str, str, str]] = Counter()

    # Decisions

    def announce(self, name: str, pod_key: str, phase: Phase, reason: Reason, **fields: Any) -> None:
        fields = {"uid": None, "node": None} | fields
        about = {"job": name, "pod": pod_key, "phase": phase.value, "reason": reason.value}
        self.adopt(self._context.outbox.issue(Migration, **about, **fields))

    def report(self, job: Job, phase: Phase, reason: Reason, message: str, room: Pod | None = None) -> Job:
        """A live job has the room that is given here, and no other."""
        pod, manifest = self.pod_of(job), self.manifest_of(job)
        final = phase in FINAL_PHASES
        if final:
            self.ended[job.strategy or "", phase.value, reason.value] += 1
        self.announce(
            job.name,
            job.pod,
            phase,
            reason,
            uid=job.uid or (pod.uid if pod else None),
            node=room.node_name if room else (job.node if final else "") or None,
            source=job.source or (pod.node_name if pod else "") or None,
            message=message,
            strategy=job.strategy,
            beneficiary=job.beneficiary,
            job_uid=manifest.metadata.uid if manifest else None,
            **(room.allocations.as_fields() if room else {}),
        )
        return self._jobs.all.get(job.name, job)

    def evict(self, job: Job, pod: Pod) -> None:
        target = f" to {job.node}" if job.node else ""
        message = f"moved{target} by migration job {job.name}"
        if self._context.ledger.evict(pod, MOVED, job.beneficiary or job.name, message):
            self._note_eviction(job, pod)

    def adopt(self, decision: Decision) -> None:
        if isinstance(decision, Migration):
            job = None if decision.reason == Reason.DRY_RUN else self._apply(decision)
            for listener in self.listeners:
                listener(decision, job)
        elif isinstance(decision, Evict) and decision.reason == MOVED and not decision.repeats:
            for job in self._jobs.find(By.POD, decision.pod):
                if job.phase is Phase.RUNNING and (pod := self.pod_of(job)):
                    self._note_eviction(job, pod)

    def take_requests(self) -> None:
        for name in sorted(self.requests):
            manifest = self._context.cluster.objects.of(PodMigrationJob)[name]
            uid = manifest.spec.pod_ref.uid if manifest.spec.pod_ref else None
            uids = {"uid": uid or None, "job_uid": manifest.metadata.uid}
            self.announce(name, manifests.pod_key(manifest), Phase.PENDING, Reason.CREATED, **uids)

    def settle_for_a_stranger(self, job: Job) -> Job:
        """No like pod has come, so the controller's pods have changed, as under a vertical autoscaler."""
        for key in job.strangers:
            pod = self._context.pods.get(key)
            is_kin = pod is not None and not pod.terminating and pod.controller_key == job.workload
            if is_kin and not any(each.replacement == key for each in self._jobs.find(By.POD, key)):
                job = self._set_replacement(job, key)
                self._context.wake(key)
                break
        return job

    def forget(self, name: str) -> None:
        self._jobs.forget(name)
        self._note_request(name)

    # Questions

    def manifest_of(self, job: Job) -> PodMigrationJob | None:
        is_own = job.strategy is None and not job.withdrawn
        return self._context.cluster.objects.get(PodMigrationJob, job.name) if is_own else None

    def is_paused(self, job: Job) -> bool:
        manifest = self.manifest_of(job)
        # While its kind cannot be listed, the manifest may have been paused or deleted.
        is_stale = self._context.cluster.objects.awaited(*PodMigrationJob.api_groups) is not None
        return manifest is not None and (manifest.spec.paused or is_stale)

    def pod_of(self, job: Job) -> Pod | None:
        pod = None if job.pod_gone else self._context.pods.get(job.pod)
        return pod if pod is None or not (job.uid and pod.uid) or job.uid == pod.uid else None

    # Events

    def pod_changed(self, old: Pod | None, new: Pod | None) -> Job | None:
        """Returns the job whose replacement a new pod is."""
        pod = new or old
        assert pod is not None
        for job in self._jobs.find(By.POD, pod.key):
            if new is None and job.replacement == pod.key:
                job = self._drop_replacement(job)
            elif new is None and job.has_its_pod:
                job = self._jobs.put(
                    replace(
                        job,
                        stage=Stage.REPLACING if job.evicted else Stage.POD_LOST,
                        settles_ms=self._context.after(_LIKENESS_SECONDS),
                    )
                )
                self._context.wake(job.replacement)
            self.visit_soon(job)
        return self._offer(pod) if old is None and not pod.terminating else None

    def cluster_changed(self, change: Change) -> None:
        if change.topic is Topic.NODE_DELETED:
            for job in self._jobs.find(By.DESTINATION, change.node_name):
                self.visit_soon(job)
        elif change.topic == UNLISTED_CHANGED:
            for name in self._context.cluster.objects.of(PodMigrationJob):
                self.manifest_changed(name, deleted=False)

    def victim_stays(self, pod: Pod) -> None:
        for job in (
            self._jobs.find(By.POD, pod.key)
            if self._context.ledger.state(pod) is not EvictionState.STUCK
            else ()
        ):
            if job.stage is Stage.EVICTING and job.pod == pod.key:
                self._undo_eviction(job)

    def manifest_changed(self, name: str, *, deleted: bool) -> None:
        job = self._jobs.all.get(name)
        if job is not None and job.strategy is None:
            if job.is_live:
                self.visit_soon(self._jobs.put(replace(job, withdrawn=job.withdrawn or deleted)))
            elif deleted:
                self._jobs.forget(name)
        self._note_request(name)

    def visit_soon(self, job: Job) -> None:
        self._jobs.visit_at(job, self._context.clock.now_ms)

    def _apply(self, decision: Migration) -> Job | None:
        phase, known = Phase(decision.phase), self._jobs.all.get(decision.job)
        job = known if known and known.is_live else self._new_job(decision)
        was_pending = job.phase is Phase.PENDING
        job = replace(job, phase=phase, reason=decision.reason, message=decision.message, uid=decision.uid)
        if job.node and (phase in FINAL_PHASES or not decision.node):
            self._reservations.free(reservation_key(job.pod))
        job = replace(job, node=decision.node or "", source=decision.source or "")
        if phase in FINAL_PHASES:
            return self._end(job)
        if job.has_its_pod and (pod := self.pod_of(job)):
            # A node that broke a rule is as good as any once it no longer does.
            left = (
                ()
                if job.strategy in URGENT
                else tuple(dict.fromkeys((*self._cooldowns.left_by(pod), job.source)))
            )
            job = replace(job, workload=pod.controller_key, left=left)
            if job.node:
                key = reservation_key(job.pod)
                self._reservations.hold(placeholder(pod, key, job.node, Allocations.of(decision)))
        if was_pending and phase is Phase.RUNNING:
            job = replace(job, started_seq=decision.seq)
            if (manifest := self.manifest_of(job)) and not manifests.ttl_ms(manifest):
                job = replace(job, expires_ms=self._context.after(self._context.settings.ttl_seconds))
        self.visit_soon(self._jobs.put(job))
        return job

    def _new_job(self, decision: Migration) -> Job:
        context, clock = self._context, self._context.clock
        job = Job(
            name=decision.job,
            pod=decision.pod,
            strategy=decision.strategy,
            beneficiary=decision.beneficiary,
            created_wall_ms=clock.wall_ms,
            expires_ms=context.after(context.settings.ttl_seconds),
        )
        self._jobs.removals.discard(job.name)
        if (manifest := self.manifest_of(job)) is None:
            return job
        self.requests.discard(job.name)
        created = manifest.metadata.creation_timestamp
        created_ms = min(unix_ms(created), clock.wall_ms) if created else clock.wall_ms
        if ttl_ms := manifests.ttl_ms(manifest):
            expires_ms = clock.now_ms + ttl_ms - (clock.wall_ms - created_ms)
        else:
            expires_ms = context.after(_LONGEST_WAIT_SECONDS)
        directly = manifest.spec.mode == manifests.EVICT_DIRECTLY
        return replace(job, created_wall_ms=created_ms, expires_ms=expires_ms, evicts_directly=directly)

    def _end(self, job: Job) -> Job:
        clock = self._context.clock
        forgotten_ms = max(job.expires_ms, clock.now_ms) + _RECORD_SECONDS * 1000
        job = self._jobs.put(replace(job, ended_wall_ms=clock.wall_ms, expires_ms=forgotten_ms))
        if job.withdrawn:
            self.forget(job.name)
        return job

    def _note_request(self, name: str) -> None:
        manifest = self._context.cluster.objects.get(PodMigrationJob, name)
        if manifest is None or manifest.status.phase in FINAL_PHASES or name in self._jobs.all:
            self.requests.discard(name)
        else:
            self.requests.add(name)

    def _note_eviction(self, job: Job, pod: Pod) -> None:
        self._pacing.spend(job.workload)
        self._reservations.hand_on(pod)
        grace_seconds = min(max(pod.spec.termination_grace_period_seconds, 0), 10**9)
        # However late the eviction, the replacement must have time to take its room.
        held_ms = self._context.after(grace_seconds + self._context.settings.hold_seconds)
        expires_ms = max(job.expires_ms, held_ms)
        job = replace(
            job, stage=Stage.EVICTING, expires_ms=expires_ms, reports_readiness=reports_readiness(pod)
        )
        self._jobs.visit_at(self._jobs.put(job), expires_ms)

    def _undo_eviction(self, job: Job) -> None:
        self._pacing.refund(job.workload)
        self._drop_replacement(replace(job, stage=Stage.WAITING, strangers=()))

    def _drop_replacement(self, job: Job) -> Job:
        """Room that it has taken is not held again, since it may have been preempted for another pod."""
        key = reservation_key(job.pod)
        if job.node and key not in self._context.cluster.claims:
            self._reservations.free(key)
            job = replace(job, node="")
        return self._set_replacement(job, "")

    def _set_replacement(self, job: Job, key: str) -> Job:
        job = self._jobs.put(replace(job, replacement=key))
        self._reservations.set_beneficiary(reservation_key(job.pod), key or None)
        if key:
            self._cooldowns.after_move(key, job.workload, job.left)
        self.visit_soon(job)
        return job

    def _offer(self, pod: Pod) -> Job | None:
        """A new pod replaces the one of its own name, or else one that asked for the same."""

        def may_fill(job: Job) -> bool:
            # A StatefulSet replaces a pod only once it is gone, so one that comes earlier is an addition.
            return job.pod_gone or not (job.workload or "").startswith("StatefulSet/")

        def is_alike(job: Job) -> bool:
            claim = self._reservations.held.get(reservation_key(job.pod))
            return job.pod == pod.key or claim is None or _wants(claim.pod) == _wants(pod)

        unfilled = list(filter(may_fill, self._jobs.find(By.AWAITED, pod.controller_key or pod.key)))
        if alike := list(filter(is_alike, unfilled)):
            first = min(alike, key=lambda job: (job.pod != pod.key, not job.node, job.started_seq))
            return self._set_replacement(first, pod.key)
        for job in unfilled:
            self.visit_soon(
                self._jobs.put(replace(job, strangers=(*job.strangers, pod.key)[-_MAX_STRANGERS:]))
            )
        return None


def _wants(pod: Pod) -> object:
    return pod.requests, pod.gpu_share, pod.shape.node_rule
