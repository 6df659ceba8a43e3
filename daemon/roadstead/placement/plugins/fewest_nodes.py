"""Leaves empty nodes empty and, when one must be opened, opens the roomiest.

MostAllocated alone does neither: an empty small node is fuller, with the pod, than a large one in use.
At twice its weight, this score turns that order round among empty nodes and ranks them all last.
"""

import numpy as np

from roadstead.placement.plugins.resources_score import Asks, ResourcesScore
from roadstead.plugins import Array, Node, Nodes


class FewestNodes(ResourcesScore):
    weight = 2

    def score(self, state: Asks, nodes: Nodes) -> Array:
        return np.where(nodes.column("in use", _in_use), 100, np.minimum(super().score(state, nodes), 99))

    def score_node(self, state: Asks, node: Node) -> int:
        return 100 if _in_use(node) else min(super().score_node(state, node), 99)


def _in_use(node: Node) -> bool:
    """Pods that are there only because the node is do not count."""
    owners = (pod.controller for pod in node.pods.values())
    return any(owner is None or owner.kind not in ("DaemonSet", "Node") for owner in owners)
