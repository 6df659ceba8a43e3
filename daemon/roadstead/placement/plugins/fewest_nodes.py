"""Leaves empty nodes empty and, when one must be opened, opens the roomiest.

MostAllocated alone does neither: an empty small node is fuller, with the pod, than a large one in use.
At twice its weight, this score turns that order round among empty nodes and ranks them all last.
"""

import numpy as np

from roadstead.placement.plugins.resources_args import ResourcesArgs, Strategy, WeightedResource
from roadstead.placement.plugins.resources_score import Asks, ResourcesScore
from roadstead.plugins import Array, Cluster, Node, Nodes, Pod, Reads, Scorer
from roadstead.settings.base import Section


class FewestNodesArgs(Section, frozen=True, kw_only=True):
    resources: tuple[WeightedResource, ...] = Strategy().resources


class FewestNodes(Scorer[Asks]):
    reads = Reads.NODE_AND_PODS
    weight = 2
    Args = FewestNodesArgs

    def __init__(self, cluster: Cluster, args: FewestNodesArgs) -> None:
        super().__init__(cluster, args)
        least_allocated = Strategy(resources=args.resources)
        self._emptiness = ResourcesScore(cluster, ResourcesArgs(scoring_strategy=least_allocated))

    def prepare(self, pod: Pod) -> Asks:
        return self._emptiness.prepare(pod)

    def score(self, state: Asks, nodes: Nodes) -> Array:
        emptiness = np.minimum(self._emptiness.score(state, nodes), 99)
        return np.where(nodes.column("in use", _in_use), 100, emptiness)

    def score_node(self, state: Asks, node: Node) -> int:
        return 100 if _in_use(node) else min(self._emptiness.score_node(state, node), 99)


def _in_use(node: Node) -> bool:
    """Pods that are there only because the node is do not count."""
    owners = (pod.controller for pod in node.pods.values())
    return any(owner is None or owner.kind not in ("DaemonSet", "Node") for owner in owners)
