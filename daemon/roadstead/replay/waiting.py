"""Why work waits at the end of a run."""

from collections.abc import Hashable, Mapping

from roadstead.engine import Engine
from roadstead.model.pod import Pod
from roadstead.placement.slots import PluginError
from roadstead.queueing.entry import WorkloadEntry
from roadstead.queueing.pending import PendingQueue
from roadstead.workloads.denials import Denial
from roadstead.workloads.lifecycle import obstacle_of
from roadstead.workloads.model import Workload


class WaitReasons:
    """The engine must not take a step while this is in use."""

    def __init__(self, engine: Engine, told: Mapping[str, str]) -> None:
        """`told` has, by pod, the message of the last decision that refused it."""
        # The run may have ended between a change of the queues and the cycle that takes it in.
        engine.quota.act()
        self._engine, self._told = engine, told
        # The workloads of a lane ask for the same, so one attempt answers for all.
        self._by_lane: dict[Hashable, str] = {}

    def of_pod(self, pod: Pod) -> str:
        workload = self._engine.quota.workloads.of_pod.get(pod.key)
        if workload is not None and pod.key in workload.waiting:
            return self._last_told(workload, pod) or self.of_workload(workload)
        if told := self._told.get(pod.key):
            return told
        if gates := pod.spec.scheduling_gates:
            return f"held by scheduling gates: {', '.join(gate.name for gate in gates)}"
        return "being deleted" if pod.terminating else "not tried yet"

    def of_workload(self, workload: Workload) -> str:
        if (obstacle := obstacle_of(workload) or workload.spec.notice) is not None:
            return obstacle.message
        leaf = workload.leaf
        if leaf is None or (entry := leaf.pending.entries.get(workload.queue_key)) is None:
            return self._attempt(workload)
        if (head := _strict_head_before(leaf.pending, entry)) is not None:
            first = self._engine.quota.workloads.by_key[head.workload.key]
            return f"behind {first.spec.name} in the StrictFIFO queue {leaf.name}: {self.of_workload(first)}"
        if (lane := (leaf.name, entry.request.likeness)) not in self._by_lane:
            self._by_lane[lane] = self._attempt(workload)
        return self._by_lane[lane]

    def _last_told(self, workload: Workload, pod: Pod) -> str | None:
        """A workload that is behind another gets no attempts, so what it was told may no longer be true."""
        leaf = workload.leaf
        if leaf is None or (entry := leaf.pending.entries.get(workload.queue_key)) is None:
            return self._told.get(pod.key)
        if _strict_head_before(leaf.pending, entry) is not None:
            return None
        tried = leaf.pending.tried_for(entry)
        return self._told.get(pod.key if tried is entry else next(iter(tried.workload.waiting), ""))

    def _attempt(self, workload: Workload) -> str:
        try:
            result = self._engine.view.quota.attempt(workload)
        except PluginError as error:
            return f"its attempts fail: {error}"
        if isinstance(result, Denial):
            return result.message
        if self._engine.quota.store.blocks_admission:
            return "nothing is admitted until the pods of the admitted workloads are ready"
        if workload.status.requeue is not None:
            return "it is backing off before it queues again"
        return "it waits for its turn" + (f" in the queue {workload.queue}" if workload.queue else "")


def _strict_head_before(pending: PendingQueue, entry: WorkloadEntry) -> WorkloadEntry | None:
    head = pending.first() if pending.is_strict and not entry.request.gated else None
    return None if head is entry else head
