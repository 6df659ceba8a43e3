"""Decides which of the waiting jobs start."""

from roadstead.migration.context import MigrationContext
from roadstead.migration.eligibility import Eligibility
from roadstead.migration.jobs import By, Job, Jobs, Phase, Reason
from roadstead.migration.limits import Traffic
from roadstead.migration.manifests import refusal
from roadstead.migration.order import Contender, Order
from roadstead.migration.register import Register
from roadstead.migration.runner import Runner
from roadstead.migration.workloads import Workloads
from roadstead.model.pod import Pod

_INTERVAL_MS = 500


class Arbitrator:
    """It sits only when something has changed since it last did, and at most twice a second."""

    def __init__(
        self,
        context: MigrationContext,
        jobs: Jobs,
        register: Register,
        runner: Runner,
        workloads: Workloads,
        order: Order,
    ) -> None:
        self._context = context
        self._jobs = jobs
        self._register = register
        self._runner = runner
        self._workloads = workloads
        self._order = order
        self._eligibility = Eligibility(context)
        self.has_news = False
        self.earliest_ms = 0

    def due_ms(self) -> int | None:
        return self.earliest_ms if self.has_news and self._jobs.count(By.STEP, Phase.PENDING) else None

    def sit_if_due(self) -> None:
        due_ms, now_ms = self.due_ms(), self._context.clock.now_ms
        if due_ms is None or due_ms > now_ms:
            return
        self.has_news, self.earliest_ms = False, now_ms + _INTERVAL_MS
        traffic = Traffic(self._context, self._workloads, self._jobs.find(By.STEP, Phase.RUNNING))
        waiting = [
            Contender(job.name, job.created_wall_ms, self._register.pod_of(job))
            for job in self._jobs.find(By.STEP, Phase.PENDING)
            if not self._register.is_paused(job)
        ]
        for name, _, pod in self._order.arbitrated(waiting, traffic.by_workload):
            self._judge(self._jobs.all[name], pod, traffic)

    def _judge(self, job: Job, pod: Pod | None, traffic: Traffic) -> None:
        runner = self._runner
        if not job.pod:
            runner.end(job, Phase.FAILED, Reason.INVALID_POD_REF, "spec.podRef names no pod")
        elif pod is None:
            runner.end(job, Phase.FAILED, Reason.MISSING_POD, "there is no such pod")
        elif (manifest := self._register.manifest_of(job)) and (refused := refusal(manifest, pod)):
            runner.end(job, Phase.FAILED, *refused)
        elif any(each.has_its_pod and each is not job for each in self._jobs.find(By.POD, pod.key)):
            runner.waits[job.name] = "another job for the same pod"
        elif objection := self._eligibility.objection(pod, traffic, evicts_directly=job.evicts_directly):
            runner.end(job, Phase.FAILED, Reason.FORBIDDEN, f"the pod {objection}")
        elif obstacle := traffic.obstacle(pod):
            runner.waits[job.name] = obstacle
        else:
            runner.start(job, pod)
            if job.name in self._jobs.live:
                traffic.add(pod)
