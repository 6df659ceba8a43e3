"""What a run came to: placements, waits, evictions, and how full the cluster was."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import NamedTuple

from roadstead.cluster.node_state import NodeState
from roadstead.engine import Engine
from roadstead.model.pod import WHOLE_GPU, Pod
from roadstead.model.quantity import GPU, PODS
from roadstead.replay.queues import QueueFigures, QueueTotals, percentile
from roadstead.replay.simulation import Observer
from roadstead.replay.waiting import WaitReasons
from roadstead.wire import Input
from roadstead_schemas import Decision
from roadstead_schemas.batch import CustomJob, Job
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


class Outcome(StrEnum):
    PLACED = auto()
    EVICTED = auto()
    WAITING = auto()
    # While it waited.
    DELETED = auto()


class Fate(NamedTuple):
    """How a pod stands at the end of a run, or stood when it went."""

    outcome: Outcome
    node: str = ""
    wait_ms: int = 0
    # The key of its workload, if it has one.
    workload: str = ""


class RunTotals(Observer):
    """Watches an engine from its present state on. Call `close` at the end."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.start_ms, self.span_ms = engine.view.clock.wall_ms, 0
        # By seq. A decision that is refused is taken out again.
        self.binds: dict[int, Bind] = {}
        self.evictions: dict[int, Evict] = {}
        self._waits_ms: dict[int, int] = {}
        self._evicted_from: dict[int, str] = {}
        # A job's first pods count as having come when it began to wait for them.
        self._arrived_ms: dict[str, int] = {}
        self._workload_of: dict[str, str] = {}
        self._gone_waiting: dict[str, Fate] = {}
        # These are filled in at the end: the pods that wait and the jobs that wait without pods, by reason;
        # the fates of the pods, and those of such jobs by their workloads' keys; and the figures by queue.
        self.waiting: dict[str, list[str]] = {}
        self.waiting_jobs: dict[str, list[str]] = {}
        self.fates: dict[str, Fate] = {}
        self.job_fates: dict[str, Fate] = {}
        self.queues: list[QueueFigures] = []
        self._queues = QueueTotals(engine)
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
        manifest = getattr(event, "object", None)
        if isinstance(manifest, Node):
            self._recount(manifest.metadata.name)
        elif isinstance(manifest, Job | CustomJob):
            self._queues.catch_up(self.span_ms)
        elif isinstance(event, Synced):
            for name in list(self._counted_nodes):
                self._recount(name)
        elif isinstance(event, Refused):
            self._undo(event)

    def decided(self, decisions: list[Decision]) -> None:
        self._queues.catch_up(self.span_ms)
        for decision in decisions:
            match decision:
                case Bind(repeats=None):
                    self.binds[decision.seq] = decision
                    self._reasons.pop(decision.pod, None)
                    if workload := self.engine.quota.workloads.of_pod.get(decision.pod):
                        self._workload_of[decision.pod] = workload.key
                    self._waits_ms[decision.seq] = self.span_ms - self._arrived_ms.get(decision.pod, 0)
                case Evict(repeats=None):
                    self.evictions[decision.seq] = decision
                    workload = self.engine.quota.workloads.of_pod.get(decision.pod)
                    self._evicted_from[decision.seq] = workload.queue if workload else ""
                case Unschedulable():
                    self._reasons[decision.pod] = decision.message
                case Inadmissible():
                    self._reasons |= dict.fromkeys(decision.pods, decision.message)

    def time_passes(self, duration_ms: int) -> None:
        self._queues.catch_up(self.span_ms)
        self.span_ms += duration_ms
        self.nodes_in_use.hold(len(self._pods_on), duration_ms)
        for resource, room in self.allocatable.items():
            if room and resource != PODS:
                shares = self._shared_gpu_milli / WHOLE_GPU if resource == GPU else 0
                level = self.utilisation.get(resource) or self.utilisation.setdefault(resource, Level())
                level.hold((self._requested[resource] + shares) / room, duration_ms)

    def close(self) -> None:
        self.time_passes(0)
        engine, reasons = self.engine, WaitReasons(self.engine, self._reasons)
        self.fates = self._fates_of_the_placed() | self._gone_waiting
        for key in sorted(engine.pods.keys() - engine.cluster.placed.keys()):
            if engine.view.takes(pod := engine.pods[key]):
                self.waiting.setdefault(reasons.of_pod(pod), []).append(key)
                self.fates[key] = self._unplaced(key, Outcome.WAITING)
        for workload, wait_ms in self._queues.waiting_without_pods(self.span_ms):
            name = f"{workload.spec.kind} {workload.spec.name}"
            self.waiting_jobs.setdefault(reasons.of_workload(workload), []).append(name)
            self.job_fates[workload.key] = Fate(Outcome.WAITING, "", wait_ms, workload.key)
        self.queues = self._queues.figures(self.span_ms, map(self._evicted_from.__getitem__, self.evictions))

    def wait_ms(self, rank: int) -> int:
        """The wait that this many in a hundred placed pods did not exceed."""
        return percentile(sorted(self._waits_ms.values()), rank)

    def _fates_of_the_placed(self) -> dict[str, Fate]:
        waits_ms = {bind.pod: self._waits_ms[seq] for seq, bind in self.binds.items()}
        places = {bind.pod: (Outcome.PLACED, bind.node) for bind in self.binds.values()}
        places |= {evict.pod: (Outcome.EVICTED, evict.node) for evict in self.evictions.values()}
        running = (pod for pod in self.engine.cluster.placed.values() if not pod.terminating)
        places |= {pod.key: (Outcome.PLACED, pod.node_name) for pod in running}
        return {
            key: Fate(*place, waits_ms.get(key, 0), self._workload_of.get(key, ""))
            for key, place in places.items()
        }

    def _unplaced(self, key: str, outcome: Outcome) -> Fate:
        workload = self.engine.quota.workloads.of_pod.get(key)
        return Fate(
            outcome, "", self.span_ms - self._arrived_ms.get(key, 0), workload.key if workload else ""
        )

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if new is not None and old is None:
            self._arrived_ms[new.key] = self.span_ms - self._queues.wait_before(new.key, self.span_ms)
            self._gone_waiting.pop(new.key, None)
        elif old is not None and new is None:
            if not old.node_name and self.engine.view.takes(old):
                self._gone_waiting[old.key] = self._unplaced(old.key, Outcome.DELETED)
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
