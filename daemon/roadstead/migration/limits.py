"""The retryable filters and pacing: how many pods may be on the move, and how fast they may leave."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from roadstead.migration.context import MigrationContext
from roadstead.migration.jobs import Job
from roadstead.migration.workloads import Workloads
from roadstead.model.pod import Pod
from roadstead.preemption.budgets import Budget
from roadstead.settings.migration import MigrationSettings

_FORCE = "descheduler.alpha.kubernetes.io/evict"


def is_forced(pod: Pod) -> bool:
    return _FORCE in pod.annotations


def is_available(pod: Pod) -> bool:
    """A pod that has started, and whose readiness nobody reports, counts as ready."""
    if not pod.node_name or pod.terminating:
        return False
    return pod.ready or not (reports_readiness(pod) or pod.status.phase == "Pending")


def reports_readiness(pod: Pod) -> bool:
    return any(condition.type == "Ready" for condition in pod.status.conditions)


def workload_limit(stated: int | str | None, replicas: int) -> int:
    if stated is None:
        limit = replicas // 10 if replicas > 10 else 2 if replicas > 3 else 1
    elif isinstance(stated, str) and stated.endswith("%"):
        limit = replicas * int(stated[:-1]) // 100
    else:
        limit = int(stated)
    return max(min(limit, replicas), 1)


class Size(NamedTuple):
    replicas: int
    max_migrating: int
    max_unavailable: int

    @classmethod
    def of(cls, replicas: int, settings: MigrationSettings) -> "Size":
        return cls(
            replicas,
            workload_limit(settings.max_migrating_per_workload, replicas),
            workload_limit(settings.max_unavailable_per_workload, replicas),
        )


class Traffic:
    """The moves that count against the limits, for the length of one round. It takes part in plans."""

    def __init__(self, context: MigrationContext, workloads: Workloads, jobs: Iterable[Job]) -> None:
        self._context = context
        self._workloads = workloads
        self._sizes: dict[str, Size] = {}
        self._unready: dict[str, set[str]] = {}
        self._counts: Counter[Hashable] = Counter()
        self.by_workload: Counter[str] = Counter()
        # The moving pods and their replacements, each of which is counted with its move.
        self.pods: set[str] = set()
        for job in jobs:
            pod = None if job.pod_gone else context.pods.get(job.pod)
            source, workload = (pod.node_name, pod.controller_key) if pod else (job.source, job.workload)
            budgets = context.ledger.budgets.guarding(pod) if pod and not job.evicted else []
            self._count(job.pod, source, workload, budgets, 1)
            self.pods |= {job.pod, job.replacement}

    def size_of(self, workload: str) -> Size:
        if workload not in self._sizes:
            self._sizes[workload] = Size.of(self._workloads.replicas(workload), self._context.settings)
        return self._sizes[workload]

    def add(self, pod: Pod) -> None:
        """For a pod that is not counted yet."""
        about = (pod.key, pod.node_name, pod.controller_key, self._context.ledger.budgets.guarding(pod))

        def undo() -> None:
            self._count(*about, -1)
            self.pods.remove(pod.key)

        self._count(*about, 1)
        self.pods.add(pod.key)
        self._context.cluster.on_rollback(undo)

    def obstacle(self, pod: Pod) -> str | None:
        """The limit that one more move, of this pod, would pass."""
        if is_forced(pod):
            return None
        settings = self._context.settings
        for setting, limit, scope in (
            ("maxMigratingGlobally", settings.max_migrating_globally, "all"),
            ("maxMigratingPerNamespace", settings.max_migrating_per_namespace, ("namespace", pod.namespace)),
            ("maxMigratingPerNode", settings.max_migrating_per_node, ("node", pod.node_name or None)),
        ):
            if 0 < limit <= self._counts[scope]:
                return setting
        workload = pod.controller_key
        if workload is not None and self.by_workload[workload] >= self.size_of(workload).max_migrating:
            return "maxMigratingPerWorkload"
        return "maxUnavailablePerWorkload" if self.lacks_replicas(pod) else None

    def lacks_replicas(self, pod: Pod) -> bool:
        """Whether its workload has as many pods unready or on the move as it may."""
        return self.is_short(pod, self.by_workload[pod.controller_key or ""])

    def is_short(self, pod: Pod, moving: int = 0) -> bool:
        """The same, with so many moves. With none, whether the pod would wait even if it went first."""
        workload = pod.controller_key
        if workload is None or is_forced(pod):
            return False
        if workload not in self._unready:
            pods, members = self._context.pods, self._workloads.members(workload)
            self._unready[workload] = {key for key in members if not is_available(pods[key])}
        unready = len(self._unready[workload] - self.pods - {pod.key})
        return unready + moving >= self.size_of(workload).max_unavailable

    def breaks_a_budget(self, pod: Pod) -> bool:
        """Whether it would, once the moves that are counted have evicted their pods."""
        return any(
            self._counts[budget] >= budget.allowance and not budget.already_counts(pod)
            for budget in self._context.ledger.budgets.guarding(pod)
        )

    def _count(self, key: str, source: str, workload: str | None, budgets: list[Budget], sign: int) -> None:
        for scope in ("all", ("namespace", key.partition("/")[0]), ("node", source), *budgets):
            self._counts[scope] += sign
        if workload is not None:
            self.by_workload[workload] += sign


class Pacing:
    """Token buckets with a burst of one, each kept as the time at which it next has a token."""

    _OVERALL = ""

    def __init__(self, context: MigrationContext, workloads: Workloads) -> None:
        self._settings = context.settings
        self._clock = context.clock
        self._workloads = workloads
        self.next_token_ms: dict[str, int] = {}

    def ready_ms(self, workload: str | None) -> int:
        return max(self.next_token_ms.get(bucket, 0) for bucket in (self._OVERALL, workload or self._OVERALL))

    def spend(self, workload: str | None) -> None:
        settings, now_ms = self._settings, self._clock.now_ms
        self.next_token_ms = {bucket: at_ms for bucket, at_ms in self.next_token_ms.items() if at_ms > now_ms}
        if settings.evictions_per_second:
            self.next_token_ms[self._OVERALL] = now_ms + math.ceil(1000 / settings.evictions_per_second)
        if workload is not None:
            limit = Size.of(self._workloads.replicas(workload), settings).max_migrating
            self.next_token_ms[workload] = now_ms + math.ceil(settings.workload_pacing_seconds * 1000 / limit)

    def refund(self, workload: str | None) -> None:
        if workload is not None:
            self.next_token_ms.pop(workload, None)
