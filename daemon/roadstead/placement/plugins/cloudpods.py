"""Cloudpods' five priorities, which are off unless a profile names them. Its project is our namespace."""

import numpy as np

from roadstead.cluster.columns import floor_divide
from roadstead.model.quantity import CPU, MEMORY
from roadstead.model.shape import Demand
from roadstead.model.topology import ZONE
from roadstead.plugins import Array, Node, Nodes, Pod, Reads, Scorer
from roadstead.settings.base import Section

_MAX_COPIES = 2**31


class AvoidSameHost(Scorer[str]):
    """The fewer of the namespace's pods on the node, the better."""

    reads = Reads.NODE_AND_PODS
    raw = True
    front = True

    def prepare(self, pod: Pod) -> str:
        return pod.namespace

    def score(self, state: str, nodes: Nodes) -> Array:
        return -_pods_of(state, nodes)


class ClusterArgs(Section, frozen=True, kw_only=True):
    topology_key: str = ZONE


class AvoidSameCluster(Scorer[str]):
    """Prefers a group of nodes, by a label, that has none of the namespace's pods."""

    cuts = (0, 1, 2)
    Args = ClusterArgs

    def prepare(self, pod: Pod) -> str:
        return pod.namespace

    def score(self, state: str, nodes: Nodes) -> Array:
        groups = nodes.table.label(self.args.topology_key).read()
        counts = np.bincount(groups, weights=_pods_of(state, nodes.table.everything))
        # Nodes without the label are in no group.
        counts[0] = 0
        scores: Array = -20 * counts[groups[nodes.rows]]
        return scores


class Capacity(Scorer[Demand]):
    """How many copies of the pod still fit."""

    reads = Reads.NODE_AND_PODS
    raw = True

    def prepare(self, pod: Pod) -> Demand:
        return pod.shape.demand

    def score(self, state: Demand, nodes: Nodes) -> Array:
        copies = np.full(len(nodes), float(_MAX_COPIES))
        for resource, amount in state:
            if amount:
                copies = np.minimum(copies, floor_divide(nodes.free(resource), amount).astype(np.float64))
        return copies


class Creating(Scorer[bool]):
    """Avoids a node that is still starting pods: those with an unconfirmed Bind, or in phase Pending."""

    reads = Reads.NODE_AND_PODS
    front = True
    cuts = (0, 1, 2)

    def prepare(self, pod: Pod) -> bool:
        return True

    def score_node(self, state: bool, node: Node) -> int:
        unconfirmed = self.cluster.claims
        return -sum(pod.status.phase == "Pending" or key in unconfirmed for key, pod in node.pods.items())


class LowLoad(Scorer[bool]):
    """Prefers a node that has less than half of its CPU and less than half of its memory requested."""

    reads = Reads.NODE_AND_PODS
    cuts = (0, 1, 5)

    def prepare(self, pod: Pod) -> bool:
        return True

    def score_node(self, state: bool, node: Node) -> int:
        cpus, memory = node.allocatable.get(CPU, 0), node.allocatable.get(MEMORY, 0)
        used_cpus, used_memory = node.used.get(CPU, 0), node.used.get(MEMORY, 0)
        if 2 * used_cpus >= cpus or 2 * used_memory >= memory:
            return 0
        return 10 * (cpus * memory - used_cpus * memory - used_memory * cpus) // (cpus * memory)


def _pods_of(namespace: str, nodes: Nodes) -> Array:
    return nodes.column(
        ("pods of", namespace), lambda node: sum(pod.namespace == namespace for pod in node.pods.values())
    )
