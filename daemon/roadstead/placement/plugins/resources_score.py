"""Scores a node by how full it would be: LeastAllocated, MostAllocated or RequestedToCapacityRatio."""

from itertools import pairwise

import numpy as np

from roadstead.cluster.columns import floor_divide
from roadstead.model.quantity import CPU, MEMORY
from roadstead.placement.extensions import Estimator, PreparesByShape, ReadsLoads
from roadstead.placement.plugins.percentages import percentages
from roadstead.placement.plugins.resources_args import Curve, ResourcesArgs
from roadstead.plugins import Array, Cluster, Node, Nodes, Pod, Reads, Scorer

_ALWAYS_SCORED = (CPU, MEMORY, "ephemeral-storage")

# For each resource that counts: its name, its weight and the pod's request.
Asks = tuple[tuple[str, int, int], ...]


class ResourcesScore(Scorer[Asks], Estimator[Asks], ReadsLoads, PreparesByShape):
    name = "NodeResourcesFit"
    reads = Reads.NODE_AND_PODS
    Args = ResourcesArgs

    def __init__(self, cluster: Cluster, args: ResourcesArgs) -> None:
        super().__init__(cluster, args)
        strategy = args.scoring_strategy
        self._weights = [(resource.name, resource.weight) for resource in strategy.resources]
        self._spreads = strategy.type == "LeastAllocated"
        curve = strategy.requested_to_capacity_ratio
        self._curve = _tabulate(curve) if curve and strategy.type == "RequestedToCapacityRatio" else None
        self._coefficients = percentages(cluster.table, tuple(name for name, _ in self._weights))
        weights = np.array([weight for _, weight in self._weights], dtype=np.float32)
        self._shares = weights / max(weights.sum(), 1)
        self._shares_are_exact = int(weights.sum()).bit_count() == 1
        self._asked = np.zeros((len(weights), 1), dtype=np.float32)
        # Against an array, not a number, NumPy's maximum is four times as quick.
        self._zeros = np.zeros(0, dtype=np.float32)

    def prepare(self, pod: Pod) -> Asks:
        asked = pod.shape.scored_requests
        asks: Asks = ()
        for name, weight in self._weights:
            if (amount := asked.get(name, 0)) or name in _ALWAYS_SCORED:
                asks += ((name, weight, amount),)
        return asks

    def score(self, state: Asks, nodes: Nodes) -> Array:
        total = np.zeros(len(nodes))
        weights: Array | int = 0
        for resource, weight, asked in state:
            usage = nodes.usage(resource)
            left = usage.unscored - 100 * asked
            np.maximum(left, 0, out=left)
            percent = floor_divide(left if self._spreads else 100 * usage.allocatable - left, usage.divisor)
            counts: Array | bool = usage.everywhere or usage.allocatable > 0
            if self._curve is not None:
                percent = np.array(self._curve)[percent.astype(np.intp)] * counts
                counts = percent > 0
            total += percent if weight == 1 else percent * weight
            weights = weights + counts * weight
        total /= (weights or 1) if isinstance(weights, int) else np.maximum(weights, 1)
        return np.floor(total if self._curve is None else total + 0.5, out=total)

    def score_node(self, state: Asks, node: Node) -> int:
        total = weights = 0
        for resource, weight, asked in state:
            if allocatable := node.allocatable.get(resource):
                if (left := allocatable - node.scored(resource) - asked) < 0:
                    left = 0
                percent = 100 * (left if self._spreads else allocatable - left) // allocatable
                if self._curve is not None and not (percent := self._curve[percent]):
                    continue
                total += percent * weight
                weights += weight
        if not weights:
            return 0
        return total // weights if self._curve is None else (2 * total + weights) // (2 * weights)

    def ceiling(self, state: Asks) -> Array | None:
        # Under the other strategies the highest scores go to nodes that are too full, which is no help.
        if not self._spreads or not state or len(state) != len(self._weights):
            return None
        coefficients = self._coefficients.read()
        for index, (_, _, asked) in enumerate(state):
            self._asked[index, 0] = asked
        percents = coefficients[len(state) : -1] * self._asked
        np.subtract(coefficients[: len(state)], percents, out=percents)
        if len(self._zeros) != percents.shape[1]:
            self._zeros = np.zeros(percents.shape[1], dtype=np.float32)
        np.maximum(percents, self._zeros, out=percents)
        np.floor(percents, out=percents)
        scores: Array = self._shares.dot(percents)
        if not self._shares_are_exact:
            scores += self.MARGIN
        return np.floor(scores, out=scores)


def _tabulate(curve: Curve) -> list[int]:
    """The score at each whole percentage of use. Steps are cut towards zero, as Go's division does."""
    points = [(point.utilization, 10 * point.score) for point in curve.shape]
    table = [points[0][1]] * (points[0][0] + 1)
    for (start, low), (end, high) in pairwise(points):
        table += [low + int((high - low) * step / (end - start)) for step in range(1, end - start + 1)]
    return table + [points[-1][1]] * (100 - points[-1][0])
