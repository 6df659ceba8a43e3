"""Whether a node has room for a pod's requests."""

from collections.abc import Iterator, Sequence

import numpy as np

from roadstead.cluster.claims import ABOVE_ALL_CLAIMS
from roadstead.cluster.columns import EXACT_AS_FLOAT
from roadstead.cluster.node_state import amount_of
from roadstead.model.quantity import EVERY_NODE_HAS, PODS
from roadstead.model.shape import Demand
from roadstead.placement.extensions import IndexesWaiters, PreparesByShape, ReadsLoads, SeesClaims
from roadstead.placement.plugins.resources_args import ResourcesArgs
from roadstead.placement.plugins.short_pods import ShortPods, Stance, fits
from roadstead.plugins import Array, Change, Cluster, Filter, Mask, Node, Nodes, Pod, Reads, Topic
from roadstead.queueing.hints import Waiters

_INSUFFICIENT = "Insufficient "
_FEW_NODES = 16

# The demand, and the lowest level of claim that the pod respects.
Need = tuple[Demand, int]


class ResourcesFit(Filter[Need], IndexesWaiters, SeesClaims, ReadsLoads, PreparesByShape):
    name = "NodeResourcesFit"
    reads = Reads.NODE_AND_PODS
    topics = frozenset({Topic.NODE_ADDED, Topic.NODE_ALLOCATABLE, Topic.POD_DELETED, Topic.POD_SHRUNK})
    Args = ResourcesArgs

    def __init__(self, cluster: Cluster, args: ResourcesArgs) -> None:
        super().__init__(cluster, args)
        self._ignores = bool(args.ignored_resources or args.ignored_resource_groups)

    def prepare(self, pod: Pod) -> Need:
        return self.demand_of(pod), self.cluster.level_against(pod.priority)

    def filter(self, state: Need, nodes: Nodes) -> Iterator[tuple[str, Mask]]:
        demand, level = state
        for resource, amount in demand:
            yield _reason(resource), room_column(nodes, resource, level) < amount

    def filter_node(self, state: Need, node: Node) -> str | None:
        demand, level = state
        for resource, amount in demand:
            if node.room(resource, level) < amount:
                return _reason(resource)
        return None

    def hint(self, pod: Pod, change: Change) -> bool:
        """Only the node that changed is looked at, and only a pod that could now get onto it is woken."""
        node = self.cluster.nodes.get(change.node_name)
        resources, amounts = zip(*self.demand_of(pod), strict=True)
        return node is not None and fits(amounts, self.reach(node, resources, self.stance_of(pod)))

    def waiters(self) -> Waiters:
        return ShortPods(self)

    def demand_of(self, pod: Pod) -> Demand:
        if not self._ignores:
            return pod.shape.demand
        return tuple(item for item in pod.shape.demand if not self.args.ignores(item[0]))

    def stance_of(self, pod: Pod) -> Stance:
        return pod.priority, pod.spec.preemption_policy != "Never" and pod.key not in self.cluster.claims

    def reach(self, node: Node, resources: Sequence[str], stance: Stance) -> list[int]:
        """The room for each, and what preemption could add to it."""
        priority, seeks_victims = stance
        room = [node.room(resource, priority) for resource in resources]
        if seeks_victims and self.cluster.has_pods_below(priority):
            lower = [pod for pod in node.pods.values() if pod.priority < priority]
            room = [
                free + sum(amount_of(pod, each) for pod in lower)
                for each, free in zip(resources, room, strict=True)
            ]
        return room

    def _is_curable(self, reason: str) -> bool:
        """No eviction brings a resource that no node has."""
        resource = reason.removeprefix(_INSUFFICIENT)
        return (
            resource == reason
            or resource in EVERY_NODE_HAS
            or bool(self.cluster.table.resources.rows_with(resource))
        )


def room_column(nodes: Nodes, resource: str, level: int) -> Array:
    table = nodes.table
    if resource not in EVERY_NODE_HAS and len(rows := table.resources.rows_with(resource)) <= _FEW_NODES:
        # Pods that each name resources of their own would otherwise build one column after another.
        amounts = [max(table.states[row].room(resource, level), 0) for row in rows]
        sparse = np.zeros(
            len(table.states), dtype=object if max(amounts, default=0) > EXACT_AS_FLOAT else np.float64
        )
        sparse[list(rows)] = amounts
        return sparse[nodes.rows]
    if level == ABOVE_ALL_CLAIMS:
        return nodes.free(resource)
    room: Array = nodes.amounts(
        ("room", resource, level), lambda node: (max(node.room(resource, level), 0),)
    )[0]
    return room


def _reason(resource: str) -> str:
    return "Too many pods" if resource == PODS else _INSUFFICIENT + resource
