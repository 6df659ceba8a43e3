"""The pods of each controller, and how many it should have."""

from collections.abc import Collection

from roadstead.migration.context import MigrationContext
from roadstead.migration.jobs import By, Jobs
from roadstead.migration.reservations import reservation_key
from roadstead.model.pod import Pod
from roadstead_schemas.apps import ReplicaSet, ReplicationController, StatefulSet
from roadstead_schemas.batch import Job as BatchJob

_REPLICATED: dict[str, type[ReplicaSet] | type[StatefulSet] | type[ReplicationController]] = {
    "ReplicaSet": ReplicaSet,
    "StatefulSet": StatefulSet,
    "ReplicationController": ReplicationController,
}


class Workloads:
    """With no strategy, the index is built when first asked for, so that only those who move pods pay."""

    def __init__(self, context: MigrationContext, jobs: Jobs) -> None:
        self._pods = context.pods
        self._cluster = context.cluster
        self._jobs = jobs
        self._members: dict[str, set[str]] | None = None

    def members(self, workload: str) -> Collection[str]:
        if self._members is None:
            self._members = {}
            for pod in self._pods.values():
                self.pod_changed(None, pod)
        return self._members.get(workload, ())

    def replicas(self, workload: str) -> int:
        """What its manifest asks for or, with none, its pods and the replacements that are on their way."""
        if (stated := self._stated_replicas(workload)) is not None:
            return stated
        pods = {key for key in self.members(workload) if not self._pods[key].terminating}
        return len(pods | {job.pod for job in self._jobs.find(By.AWAITED, workload)})

    def placed(self, workload: str) -> list[Pod]:
        """Its pods that stay, and the placeholders that an open plan has put in the place of the others."""
        keys = {*self.members(workload), *(job.pod for job in self._jobs.find(By.WORKLOAD, workload))}
        pods = (self._cluster.placed.get(each) for key in keys for each in (key, reservation_key(key)))
        return [pod for pod in pods if pod is not None and not pod.terminating]

    def pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if self._members is None:
            return
        if old is not None and (workload := old.controller_key):
            self._members[workload].remove(old.key)
            if not self._members[workload]:
                del self._members[workload]
        if new is not None and (workload := new.controller_key):
            self._members.setdefault(workload, set()).add(new.key)

    def keep_index(self) -> None:
        """From now on, so that the first round does not have to build it."""
        self.members("")

    def drop_index(self) -> None:
        self._members = None

    def _stated_replicas(self, workload: str) -> int | None:
        kind, _, key = workload.partition("/")
        if kind in _REPLICATED and (owner := self._cluster.objects.of(_REPLICATED[kind]).get(key)):
            replicas: int | None = owner.spec.replicas
            return replicas
        if kind == "Job" and (job := self._cluster.objects.get(BatchJob, key)):
            return min(job.spec.parallelism, job.spec.completions or job.spec.parallelism)
        return None
