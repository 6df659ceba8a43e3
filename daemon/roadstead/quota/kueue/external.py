"""Under `--quota external`, holds back the pods that Kueue has not admitted and cannot hold itself.

Kueue holds a pod with a gate that its webhook adds, so it cannot hold one that was made while Roadstead
admitted. It does queue that pod's record like any other Workload, and the pod waits here for the outcome.
"""

from collections.abc import Callable

from roadstead.cluster.changes import Change
from roadstead.cluster.context import Context
from roadstead.model.pod import Pod
from roadstead.quota.kueue.policy import KueuePolicy
from roadstead.quota.policy import Impact
from roadstead.wire.reports import recorded_key
from roadstead.workloads.denials import Cause, Denial
from roadstead.workloads.kinds.declared import is_finished
from roadstead.workloads.kinds.pod_group import gang_spec
from roadstead.workloads.model import POD, Workload, WorkloadSpec
from roadstead.workloads.past_usage import PastUsage
from roadstead.workloads.status import WorkloadRef
from roadstead.workloads.tree import Tree
from roadstead_schemas import kueue
from roadstead_schemas.meta import Object


class ExternalKueue(KueuePolicy):
    """It finds a pod's workload as built-in quota does, has no queues, and owns only the pods that wait."""

    name = "external"
    api_group = ""

    def __init__(self, context: Context, takes: Callable[[Pod], bool], past_usage: PastUsage | None) -> None:
        super().__init__(context, takes, past_usage, warn=lambda _: None)
        self._pods = context.pods
        # The pending pods of each workload, and the reverse.
        self._pending: dict[str, set[str]] = {}
        self._workload_of: dict[str, str] = {}

    def check(self, manifest: Object) -> None:
        """Kueue's objects are Kueue's to judge."""

    def configure(self) -> list[Tree]:
        return []

    def impact_of(self, change: Change) -> Impact:
        impact = super().impact_of(change)
        pods = (pod for key in impact.workloads for pod in self._pending.get(key, ()) if pod in self._pods)
        return Impact(pods=sorted({*impact.pods, *pods}))

    def ref_for(self, pod: Pod, gang: WorkloadRef | None) -> WorkloadRef | None:
        self._forget_pending(pod.key)
        ref = super().ref_for(pod, gang)
        if ref is None or pod.node_name or pod.shape.spec.scheduling_gates:
            return None
        self._workload_of[pod.key] = ref.key
        self._pending.setdefault(ref.key, set()).add(pod.key)
        manifests = (self._owners.declaration(ref.key), *self._records.of(ref.key))
        awaited = [each for each in manifests if each is not None and not is_finished(each)]
        if not awaited or any(map(_is_admitted, awaited)):
            return None
        return WorkloadRef(f"{POD}:{pod.key}", self.name, awaited[0].metadata.name, pod.priority)

    def forget(self, pod: Pod) -> None:
        super().forget(pod)
        self._forget_pending(pod.key)

    def spec_of(self, workload: Workload) -> WorkloadSpec:
        spec = gang_spec(workload, self._objects)
        spec.obstacle = Denial(Cause.AwaitsKueue, (workload.status.ref.queue,))
        return spec

    def _forget_pending(self, pod_key: str) -> None:
        if (key := self._workload_of.pop(pod_key, None)) is not None:
            self._pending[key].remove(pod_key)
            if not self._pending[key]:
                del self._pending[key]


def _is_admitted(manifest: kueue.Workload) -> bool:
    """A record may show quota for only some of its pods, which then are those that run."""
    status = manifest.status
    holding = {each.type for each in status.conditions if each.status == "True"}
    if status.admission is None or "Admitted" not in holding or "Evicted" in holding:
        return False
    counts = {each.name: each.count for each in status.admission.pod_set_assignments}
    done = {each.name: each.count for each in status.reclaimable_pods}
    return not recorded_key(manifest.metadata) or all(
        (count := counts.get(each.name)) is None or count + done.get(each.name, 0) >= each.count
        for each in manifest.spec.pod_sets
    )
