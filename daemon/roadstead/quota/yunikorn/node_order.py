"""A partition's `nodesortpolicy`, as a score that outranks all others."""

import numpy as np

from roadstead.placement.extensions import ReadsLoads
from roadstead.placement.slots import ScorerSlot
from roadstead.plugins import Array, Cluster, Nodes, Pod, Reads, Scorer
from roadstead.quota.yunikorn.layout import NodeOrder

# Fine enough that one small pod tells a large node from an empty one.
_STEPS = 1_000_000


class NodeSortPolicy(Scorer[NodeOrder], ReadsLoads):
    """The weighted mean of how full a node is, in the resources that it has, before the pod comes."""

    reads = Reads.NODE_AND_PODS

    def prepare(self, pod: Pod) -> NodeOrder:
        order: NodeOrder = self.args
        return order

    def score(self, state: NodeOrder, nodes: Nodes) -> Array:
        used, weights = np.zeros(len(nodes)), np.zeros(len(nodes))
        heaviest = max(weight for _, weight in state.weights) or 1
        for resource, weight in state.weights:
            usage = nodes.usage(resource)
            used += (usage.requested / usage.divisor).astype(np.float64) * (weight / heaviest)
            weights += (usage.allocatable > 0) * (weight / heaviest)
        fullness: Array = np.round(_STEPS * used / np.where(weights > 0, weights, 1))
        return fullness if state.packs else _STEPS - fullness


def scorer_for(order: NodeOrder | None, cluster: Cluster) -> ScorerSlot | None:
    return None if order is None else ScorerSlot(NodeSortPolicy(cluster, order), 1, front=True, cuts=None)
