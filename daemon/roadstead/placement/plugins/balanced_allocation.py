"""Prefers the node whose CPU and memory would be equally full. In doubles, as kube-scheduler has it."""

import numpy as np

from roadstead.cluster.usage import Usage
from roadstead.model.quantity import CPU, MEMORY
from roadstead.placement.extensions import Estimator, PreparesByShape, ReadsLoads
from roadstead.placement.plugins.percentages import percentages
from roadstead.plugins import Array, Cluster, Node, Nodes, Pod, Reads, Scorer


class BalancedAllocation(Scorer[tuple[int, int]], Estimator[tuple[int, int]], ReadsLoads, PreparesByShape):
    name = "NodeResourcesBalancedAllocation"
    reads = Reads.NODE_AND_PODS

    def __init__(self, cluster: Cluster, args: None) -> None:
        super().__init__(cluster, args)
        self._coefficients = percentages(cluster.table, (CPU, MEMORY))

    def prepare(self, pod: Pod) -> tuple[int, int] | None:
        requests = pod.shape.requests
        return (
            (requests.get(CPU, 0), requests.get(MEMORY, 0)) if CPU in requests or MEMORY in requests else None
        )

    def score(self, state: tuple[int, int], nodes: Nodes) -> Array:
        cpu, memory = nodes.usage(CPU), nodes.usage(MEMORY)
        scores = _fractions(cpu, state[0])
        scores -= _fractions(memory, state[1])
        # Doubling is exact, so (2 - gap) * 50 rounds just as (1 - gap / 2) * 100 does.
        np.subtract(2, np.abs(scores, out=scores), out=scores)
        scores *= 50
        if not (cpu.everywhere and memory.everywhere):
            scores[(cpu.allocatable == 0) | (memory.allocatable == 0)] = 100
        return np.floor(scores, out=scores)

    def score_node(self, state: tuple[int, int], node: Node) -> int:
        cpus, memory = node.allocatable.get(CPU), node.allocatable.get(MEMORY)
        if not cpus or not memory:
            return 100
        cpu_fraction = float(node.used.get(CPU, 0) + state[0]) / cpus
        memory_fraction = float(node.used.get(MEMORY, 0) + state[1]) / memory
        if cpu_fraction > 1 or memory_fraction > 1:
            cpu_fraction, memory_fraction = min(cpu_fraction, 1), min(memory_fraction, 1)
        return int((1 - abs(cpu_fraction - memory_fraction) / 2) * 100)

    def ceiling(self, state: tuple[int, int]) -> Array:
        halving = np.array((state[0] / 2, state[1] / -2, 0.5), dtype=np.float32)
        scores: Array = halving.dot(self._coefficients.read()[2:])
        np.subtract(100 + self.MARGIN, np.abs(scores, out=scores), out=scores)
        return np.floor(scores, out=scores)


def _fractions(usage: Usage, asked: int) -> Array:
    fractions = np.asarray(usage.requested + asked, np.float64)
    fractions /= np.asarray(usage.divisor, np.float64)
    return np.minimum(fractions, 1, out=fractions)
