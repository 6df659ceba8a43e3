"""Takes each job as far as it can go: reserve, evict, then follow the replacement."""

from collections.abc import Callable

from roadstead.cluster.columns import Mask
from roadstead.migration.context import MigrationContext
from roadstead.migration.destinations import Destinations
from roadstead.migration.eligibility import Eligibility
from roadstead.migration.jobs import EVICTED, By, Job, Jobs, Phase, Reason
from roadstead.migration.limits import Pacing, Traffic, is_available
from roadstead.migration.register import Register
from roadstead.migration.reservations import Reservations, reservation_key
from roadstead.migration.workloads import Workloads
from roadstead.model.allocations import Allocations
from roadstead.model.pod import Pod
from roadstead.placement.slots import PluginError
from roadstead.preemption.ledger import EvictionState

_RECHECK_MS = 3000


class Runner:
    def __init__(
        self,
        context: MigrationContext,
        jobs: Jobs,
        register: Register,
        reservations: Reservations,
        workloads: Workloads,
        pacing: Pacing,
        is_wanted: Callable[[Job], bool],
        cures: Callable[[Job, Pod], Mask | None],
    ) -> None:
        """`cures` gives the nodes where the pod would have no reason to move, or None if it has none now."""
        self._context = context
        self._jobs = jobs
        self._register = register
        self._reservations = reservations
        self._workloads = workloads
        self._pacing = pacing
        self._is_wanted = is_wanted
        self._cures = cures
        self._eligibility = Eligibility(context)
        self._destinations = Destinations(context)
        # What each live job waits for. It is for people, and no decision depends on it.
        self.waits: dict[str, str] = {}

    def visit_due(self) -> None:
        for name in self._jobs.visits.pop_due(self._context.clock.now_ms):
            job = self._jobs.all[name]
            if job.evicted:
                self._follow(job)
            elif not self._gives_up(job):
                self._advance(job)

    def start(self, job: Job, pod: Pod) -> None:
        if not pod.node_name:
            self._register.report(job, Phase.RUNNING, Reason.POD_PENDING, "the pod has no node to leave")
        elif job.evicts_directly:
            self._register.report(job, Phase.RUNNING, Reason.EVICTION, "nothing is reserved")
        elif job.node:
            # It was planned together with other moves, so it is judged again only once they are under way.
            room = self._reservations.held[reservation_key(job.pod)].pod
            message = f"room is reserved on {job.node}"
            self._register.report(job, Phase.RUNNING, Reason.RESERVATION_SCHEDULED, message, room)
        else:
            self._reserve(job, pod)

    def end(self, job: Job, phase: Phase, reason: Reason, message: str) -> None:
        self.waits.pop(job.name, None)
        self._register.report(job, phase, reason, message)

    def _gives_up(self, job: Job) -> bool:
        manifest = self._register.manifest_of(job)
        holds_nothing = job.phase is Phase.PENDING and self._register.is_paused(job)
        if job.withdrawn or (manifest and manifest.status.phase == Phase.ABORTED):
            self.end(job, Phase.ABORTED, Reason.WITHDRAWN, "its manifest was deleted or aborted")
        elif job.has_its_pod and self._register.pod_of(job) is None:
            self.end(job, Phase.FAILED, Reason.MISSING_POD, "the pod is gone")
        elif job.beneficiary and not self._is_wanted(job):
            self.end(job, Phase.ABORTED, Reason.NO_LONGER_NEEDED, f"it would not place {job.beneficiary}")
        elif job.expires_ms <= self._context.clock.now_ms and not holds_nothing:
            stage = "to start" if job.phase is Phase.PENDING else "to evict" if job.node else "for room"
            self.end(job, Phase.FAILED, Reason.TIMEOUT, f"it was still waiting {stage}")
        else:
            return holds_nothing
        return True

    def _advance(self, job: Job) -> None:
        pod = self._register.pod_of(job)
        if job.phase is Phase.PENDING or pod is None:
            self._jobs.visit_at(job, job.expires_ms)
        elif self._register.is_paused(job):
            self._wait(job, "paused", job.expires_ms)
        elif not job.source and pod.node_name:
            self.end(job, Phase.SUCCEEDED, Reason.POD_SCHEDULED, f"the pod was scheduled to {pod.node_name}")
        elif not job.source:
            self._wait(job, "the pod to be scheduled", job.expires_ms)
        elif self._context.ledger.state(pod) in (EvictionState.LEAVING, EvictionState.STUCK):
            self.end(job, Phase.FAILED, Reason.MISSING_POD, "the pod is leaving for another reason")
        elif job.evicts_directly or job.node in self._context.cluster.nodes or self._reserve(job, pod):
            self._try_to_evict(self._jobs.all[job.name], pod)

    def _try_to_evict(self, job: Job, pod: Pod) -> None:
        context = self._context
        if (ready_ms := self._pacing.ready_ms(job.workload)) > context.clock.now_ms:
            self._wait(job, "pacing", ready_ms)
            return
        gone = (each for each in self._jobs.find(By.WORKLOAD, job.workload) if each.evicted)
        traffic = Traffic(context, self._workloads, gone)
        if objection := self._eligibility.objection(pod, traffic, evicts_directly=job.evicts_directly):
            self.end(job, Phase.FAILED, Reason.FORBIDDEN, f"the pod {objection}")
        elif context.ledger.state(pod) is EvictionState.PROTECTED:
            self._wait(job, "the pod to be evictable")
        elif traffic.breaks_a_budget(pod):
            self._wait(job, "a disruption budget")
        elif traffic.lacks_replicas(pod):
            self._wait(job, "maxUnavailablePerWorkload")
        elif job.evicts_directly or self._reserve(job, pod):
            self.waits[job.name] = "the pod to leave" if job.evicts_directly else "the replacement"
            self._register.evict(self._jobs.all[job.name], pod)

    def _reserve(self, job: Job, pod: Pod) -> bool:
        """Keep the job's room if it is still good, or find another. Returns whether it now has any."""
        held = self._reservations.held.get(reservation_key(job.pod)) if job.node else None
        needed, room = self._room_for(job, pod)
        if not needed:
            self.end(job, Phase.ABORTED, Reason.NO_LONGER_NEEDED, "the reason for the move has passed")
            return False
        admissible = room is not None or self._context.successor_of(pod) is not None
        if job.phase is Phase.PENDING or _spot(room) != _spot(held.pod if held else None):
            reason = Reason.RESERVATION_SCHEDULED if room else Reason.RESERVATION_CREATED
            lack = "no other node will do yet" if admissible else "its queue might not admit a replacement"
            message = f"room is reserved on {room.node_name}" if room else lack
            job = self._register.report(job, Phase.RUNNING, reason, message, room)
        if room is None:
            self._wait(job, "room on another node" if admissible else "its queue")
        return room is not None

    def _room_for(self, job: Job, pod: Pod) -> tuple[bool, Pod | None]:
        """It must do both now and once the replacements that are on their way have landed."""
        try:
            with self._context.cluster.plan():
                self._reservations.lift(reservation_key(job.pod))
                feasible = self._destinations.feasible(pod)
                if job.strategy is None and not feasible.any():
                    return True, None
                self._destinations.foresee(self._jobs.find(By.STEP, EVICTED))
                if (curing := self._cures(job, pod)) is None:
                    return False, None
                return True, self._destinations.best(pod, feasible & curing, job.node)
        except PluginError as error:
            self._context.outbox.warn(f"migration job {job.name} found no room: {error}")
            return True, None

    def _follow(self, job: Job) -> None:
        due_ms = job.expires_ms
        if job.strangers and job.pod_gone and not job.replacement:
            if job.settles_ms <= self._context.clock.now_ms:
                job = self._register.settle_for_a_stranger(job)
            else:
                due_ms = min(due_ms, job.settles_ms)
        cluster, replacement = self._context.cluster, self._context.pods.get(job.replacement)
        landed = replacement.node_name if replacement else ""
        if job.evicts_directly and job.pod_gone:
            self.end(job, Phase.SUCCEEDED, Reason.EVICT_COMPLETE, "the pod is gone")
        elif landed == job.source:
            message = f"the replacement, {job.replacement}, is on the node that the pod left"
            self.end(job, Phase.FAILED, Reason.FORBIDDEN, message)
        elif replacement and job.pod_gone and _is_up(job, replacement):
            self.waits.pop(job.name, None)
            message = f"the replacement, {job.replacement}, is ready"
            self._register.report(job, Phase.SUCCEEDED, Reason.BOUND_POD_READY, message, replacement)
        elif job.node and job.node not in cluster.nodes and job.replacement not in cluster.placed:
            self.end(job, Phase.FAILED, Reason.MISSING_RESERVATION, "the reserved node is gone")
        elif job.expires_ms <= self._context.clock.now_ms:
            late = "the pod has not left" if not job.pod_gone else "no replacement is ready"
            self.end(job, Phase.FAILED, Reason.TIMEOUT, late)
        else:
            self._jobs.visit_at(job, due_ms)

    def _wait(self, job: Job, cause: str, until_ms: int | None = None) -> None:
        self.waits[job.name] = cause
        now_ms = self._context.clock.now_ms
        self._jobs.visit_at(job, min(now_ms + _RECHECK_MS if until_ms is None else until_ms, job.expires_ms))


def _spot(room: Pod | None) -> tuple[str, Allocations] | None:
    return (room.node_name, room.allocations) if room else None


def _is_up(job: Job, replacement: Pod) -> bool:
    return is_available(replacement) and (replacement.ready or not job.reports_readiness)
