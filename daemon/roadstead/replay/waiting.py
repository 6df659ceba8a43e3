"""Why work waits at the end of a run, where no decision has said so."""

from collections.abc import Hashable

from roadstead.engine import Engine
from roadstead.model.pod import Pod
from roadstead.placement.slots import PluginError
from roadstead.workloads.denials import Denial
from roadstead.workloads.lifecycle import obstacle_of
from roadstead.workloads.model import Workload


class WaitReasons:
    """The engine must not take a step while this is in use."""

    def __init__(self, engine: Engine) -> None:
        # The run may have ended between a change of the queues and the cycle that takes it in.
        engine.quota.act()
        self._engine = engine
        # The workloads of a lane ask for the same, so one attempt answers for all.
        self._by_lane: dict[Hashable, str] = {}

    def of_pod(self, pod: Pod) -> str:
        workload = self._engine.quota.workloads.of_pod.get(pod.key)
        if workload is not None and pod.key in workload.waiting:
            return self.of_workload(workload)
        if gates := pod.spec.scheduling_gates:
            return f"held by scheduling gates: {', '.join(gate.name for gate in gates)}"
        return "being deleted" if pod.terminating else "not tried yet"

    def of_workload(self, workload: Workload) -> str:
        if (obstacle := obstacle_of(workload) or workload.spec.notice) is not None:
            return obstacle.message
        leaf = workload.leaf
        if leaf is None or (entry := leaf.pending.entries.get(workload.queue_key)) is None:
            return self._attempt(workload)
        head = leaf.pending.first()
        if leaf.pending.is_strict and head is not None and head is not entry and not entry.request.gated:
            first = self._engine.quota.workloads.by_key[head.workload.key]
            return f"behind {first.spec.name} in the StrictFIFO queue {leaf.name}: {self.of_workload(first)}"
        if (lane := (leaf.name, entry.request.likeness)) not in self._by_lane:
            self._by_lane[lane] = self._attempt(workload)
        return self._by_lane[lane]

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
