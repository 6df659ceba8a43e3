"""What a run came to: placements, waits, evictions, and how full the cluster was."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from roadstead.cluster.node_state import NodeState
from roadstead.engine import Engine
from roadstead.model.pod import WHOLE_GPU, Pod
from roadstead.model.quantity import GPU, PODS
from roadstead.replay.simulation import Observer
from roadstead.wire import Input
from roadstead_schemas import Decision
from roadstead_schemas.decisions import Bind, Evict, Inadmissible, Unschedulable
from roadstead_schemas.events import Refused, Synced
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


class RunTotals(Observer):
    """Watches an engine from its present state on. Call `close` at the end."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.span_ms = 0
        # By seq. A decision that is refused is taken out again.
        self.binds: dict[int, Bind] = {}
        self.evictions: dict[int, Evict] = {}
        self._waits_ms: dict[int, int] = {}
        self._arrived_ms: dict[str, int] = {}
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
        for node in engine.cluster.nodes.values():
            self._recount(node.name)
            for pod in node.pods.values():
                self.count(pod, node, 1)
        engine.cluster.indexes.append(self)
        engine.view.watch_pods(self._pod_changed)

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
        elif isinstance(event, Refused):
            self._undo(event)

    def decided(self, decisions: list[Decision]) -> None:
        for decision in decisions:
            match decision:
                case Bind(repeats=None):
                    self.binds[decision.seq] = decision
                    self._reasons.pop(decision.pod, None)
                    self._waits_ms[decision.seq] = self.span_ms - self._arrived_ms.get(decision.pod, 0)
                case Evict(repeats=None):
                    self.evictions[decision.seq] = decision
                case Unschedulable():
                    self._reasons[decision.pod] = decision.message
                case Inadmissible():
                    self._reasons |= dict.fromkeys(decision.pods, decision.message)

    def time_passes(self, duration_ms: int) -> None:
        self.span_ms += duration_ms
        self.nodes_in_use.hold(len(self._pods_on), duration_ms)
        for resource, room in self.allocatable.items():
            if room and resource != PODS:
                shares = self._shared_gpu_milli / WHOLE_GPU if resource == GPU else 0
                level = self.utilisation.get(resource) or self.utilisation.setdefault(resource, Level())
                level.hold((self._requested[resource] + shares) / room, duration_ms)

    def close(self) -> None:
        self.time_passes(0)
        engine = self.engine
        for key in sorted(engine.pods.keys() - engine.cluster.placed.keys()):
            if engine.view.takes(pod := engine.pods[key]):
                self.waiting.setdefault(self._reasons.get(key) or _untried(pod), []).append(key)

    def wait_ms(self, percentile: int) -> int:
        """The wait that this many in a hundred placed pods did not exceed."""
        waits_ms = sorted(self._waits_ms.values())
        return waits_ms[-(-percentile * len(waits_ms) // 100) - 1] if waits_ms else 0

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if new is not None and old is None:
            self._arrived_ms[new.key] = self.span_ms
        elif old is not None and new is None:
            self._arrived_ms.pop(old.key, None)
            self._reasons.pop(old.key, None)

    def _undo(self, refusal: Refused) -> None:
        decision = self.binds.get(refusal.seq) or self.evictions.get(refusal.seq)
        if decision is None or decision.epoch != refusal.epoch:
            return
        if isinstance(decision, Evict):
            del self.evictions[refusal.seq]
        elif decision.pod not in self.engine.cluster.placed:
            del self.binds[refusal.seq], self._waits_ms[refusal.seq]

    def _recount(self, name: str) -> None:
        self.allocatable.subtract(self._counted_nodes.pop(name, {}))
        if node := self.engine.cluster.nodes.get(name):
            self._counted_nodes[name] = node.allocatable
            self.allocatable.update(node.allocatable)


def _untried(pod: Pod) -> str:
    if gates := pod.spec.scheduling_gates:
        return f"held by scheduling gates: {', '.join(gate.name for gate in gates)}"
    return "being deleted" if pod.terminating else "not tried yet"
