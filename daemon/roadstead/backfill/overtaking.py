"""Whether a waiter has been overtaken: later or lower work has taken room that it could have used."""

from collections.abc import Sequence
from typing import NamedTuple

from roadstead.backfill.waiters import Kind, Option, Waiter
from roadstead.cluster.context import Context
from roadstead.cluster.node_state import NodeState
from roadstead.model.pod import WHOLE_GPU, Pod
from roadstead.model.quantity import GPU
from roadstead.queueing.queue import SchedulingQueue
from roadstead.workloads.amounts import demand_of
from roadstead.workloads.model import Workloads

_MAX_STARTS = 1024


class Started(NamedTuple):
    """Times are on the clock's `now_ms`."""

    at_ms: int
    # Those of the pod or of its workload.
    since_ms: int
    priority: int


class Overtaking:
    def __init__(self, context: Context, queue: SchedulingQueue, workloads: Workloads) -> None:
        self._cluster, self._clock = context.cluster, context.clock
        self._queue, self._workloads = queue, workloads
        # The latest pods that were given a node while something waited and that still run, oldest first.
        self.starts: dict[str, Started] = {}

    def note(self, pod: Pod) -> bool:
        """The pod has been placed. Returns whether that was our doing."""
        if (entry := self._queue.entries.get(pod.key)) is None:
            return False
        workload = self._workloads.of_pod.get(pod.key)
        since_ms = workload.status.since_ms if workload else entry.first_active_ms or 0
        self.starts[pod.key] = Started(self._clock.now_ms, since_ms, (workload or pod).priority)
        if len(self.starts) > _MAX_STARTS:
            del self.starts[next(iter(self.starts))]
        return True

    def rivals_of(self, waiter: Waiter) -> list[Pod]:
        """The later or lower pods that have started while it waited."""
        placed, own = self._cluster.placed, (waiter.priority, -waiter.since_ms)
        rivals = []
        for key, (at_ms, since_ms, priority) in reversed(self.starts.items()):
            if at_ms < waiter.since_ms:
                break
            if (priority, -since_ms) <= own and key in placed:
                rivals.append(placed[key])
        return rivals

    def took_room(self, pod: Pod, waiter: Waiter, options: Sequence[Option]) -> bool:
        workload, node = self._workloads.of_pod.get(pod.key), self._cluster.nodes.get(pod.node_name)
        if workload is waiter.work:
            return False
        leaf = waiter.leaf
        shares_quota = workload and workload.leaf and leaf and workload.leaf.tree is leaf.tree
        for option in options:
            if leaf and not leaf.has_room(option.usage):
                short = (pair for pair, amount in option.usage.items() if amount > leaf.available(pair))
                if workload and shares_quota and any(workload.usage.get(pair) for pair in short):
                    return True
            elif node and any(
                kind.nodes[node.row] and _takes_the_scarcest(pod, node, kind) for kind in option.kinds
            ):
                return True
        return False


def _takes_the_scarcest(pod: Pod, node: NodeState, kind: Kind) -> bool:
    """Whether the pod uses a resource that limits how many of the kind the node can take."""
    free = {name: node.free(name) for name in kind.demand}
    if GPU in free:
        free[GPU] = node.allocatable.get(GPU, 0) * WHOLE_GPU - sum(node.devices.values())
    fitting = {name: max(free[name], 0) // amount for name, amount in kind.demand.items()}
    fewest = min(fitting.values(), default=0)
    return any(fitting.get(name) == fewest for name, amount in demand_of(pod).items() if amount)
