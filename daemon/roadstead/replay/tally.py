"""What a run came to: placements, waits, evictions, and how full the cluster was."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from roadstead.cluster.node_state import NodeState
from roadstead.model.pod import WHOLE_GPU, Pod
from roadstead.model.quantity import GPU, PODS
from roadstead.replay.simulation import Observer, Simulation
from roadstead.wire import Input
from roadstead_schemas import Decision
from roadstead_schemas.decisions import Bind, Evict, Inadmissible, Unschedulable
from roadstead_schemas.events import Synced
from roadstead_schemas.nodes import Node


@dataclass(slots=True)
class Level:
    """Something that rises and falls over a run."""

    last: float = 0
    peak: float = 0
    _area: float = 0
    _duration_ms: int = 0

    @property
    def mean(self) -> float:
        return self._area / self._duration_ms if self._duration_ms else self.last

    def hold(self, value: float, duration_ms: int) -> None:
        self.last, self.peak = value, max(self.peak, value)
        self._area += value * duration_ms
        self._duration_ms += duration_ms


class Tally(Observer):
    """Watches a simulation from its start. Call `close` at its end."""

    def __init__(self, simulation: Simulation) -> None:
        self.simulation = simulation
        self.binds: list[Bind] = []
        self.evictions: list[Evict] = []
        self.waits_ms: list[int] = []
        # The pods that wait at the end, by the reason that was last given.
        self.waiting: dict[str, list[str]] = {}
        self.nodes_in_use = Level()
        # The share of each resource that is requested.
        self.utilisation: dict[str, Level] = {}
        self.allocatable = Counter[str]()
        self._requested = Counter[str]()
        self._shared_gpu_milli = 0
        self._pods_on = Counter[str]()
        self._counted_nodes: dict[str, Mapping[str, int]] = {}
        self._reasons: dict[str, str] = {}
        simulation.observers.append(self)
        simulation.engine.cluster.indexes.append(self)

    def count(self, pod: Pod, node: NodeState, sign: int) -> None:
        """As an index of the cluster, the tally keeps its totals without ever walking the nodes."""
        for resource, amount in pod.requests.items():
            self._requested[resource] += sign * amount
        self._shared_gpu_milli += sign * pod.gpu_share
        # A DaemonSet's pod is on every node, so it does not make one needed.
        if (owner := pod.controller) is None or owner.kind not in ("DaemonSet", "Node"):
            self._pods_on[node.name] += sign
            if not self._pods_on[node.name]:
                del self._pods_on[node.name]

    def applied(self, event: Input) -> None:
        if isinstance(node := getattr(event, "object", None), Node):
            self._recount(node.metadata.name)
        elif isinstance(event, Synced):
            for name in list(self._counted_nodes):
                self._recount(name)

    def decided(self, decisions: list[Decision]) -> None:
        for decision in decisions:
            match decision:
                case Bind(repeats=None):
                    self.binds.append(decision)
                    self._reasons.pop(decision.pod, None)
                    if pod := self.simulation.cluster.pods.get(decision.pod):
                        self.waits_ms.append(self.simulation.now_ms - pod.arrived_ms)
                case Evict(repeats=None):
                    self.evictions.append(decision)
                case Unschedulable():
                    self._reasons[decision.pod] = decision.message
                case Inadmissible():
                    self._reasons |= dict.fromkeys(decision.pods, decision.message)

    def time_passes(self, duration_ms: int) -> None:
        self.nodes_in_use.hold(len(self._pods_on), duration_ms)
        for resource, room in self.allocatable.items():
            if room and resource != PODS:
                shares = self._shared_gpu_milli / WHOLE_GPU if resource == GPU else 0
                level = self.utilisation.get(resource) or self.utilisation.setdefault(resource, Level())
                level.hold((self._requested[resource] + shares) / room, duration_ms)

    def close(self) -> None:
        self.time_passes(0)
        self.waits_ms.sort()
        engine = self.simulation.engine
        for key in sorted(engine.pods.keys() - engine.cluster.placed.keys()):
            reason = self._reasons.get(key) or _untried(engine.pods[key])
            self.waiting.setdefault(reason, []).append(key)

    def wait_ms(self, percentile: int) -> int:
        """The wait that this many in a hundred placed pods did not exceed."""
        return self.waits_ms[-(-percentile * len(self.waits_ms) // 100) - 1] if self.waits_ms else 0

    def _recount(self, name: str) -> None:
        self.allocatable.subtract(self._counted_nodes.pop(name, {}))
        if node := self.simulation.engine.cluster.nodes.get(name):
            self._counted_nodes[name] = node.allocatable
            self.allocatable.update(node.allocatable)


def _untried(pod: Pod) -> str:
    if gates := pod.spec.scheduling_gates:
        return f"held by scheduling gates: {', '.join(gate.name for gate in gates)}"
    return "being deleted" if pod.terminating else "not tried yet"
