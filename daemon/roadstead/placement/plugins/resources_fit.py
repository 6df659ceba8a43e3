"""Whether a node has room for a pod's requests."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from roadstead.cluster.claims import ABOVE_ALL_CLAIMS
from roadstead.cluster.node_state import amount_of
from roadstead.model.quantity import PODS
from roadstead.model.shape import Demand
from roadstead.placement.extensions import IndexesWaiters, ReadsLoads, SeesClaims
from roadstead.placement.plugins.resources_args import ResourcesArgs
from roadstead.plugins import Array, Change, Cluster, Filter, Mask, Node, Nodes, Pod, Reads, Topic
from roadstead.queueing.hints import Waiters

_REMEMBERED_REACHES = 8

# The demand, and the lowest level of claim that the pod respects.
Need = tuple[Demand, int]
# A parked pod's priority, and whether it is looking for victims. One that is nominated has found them.
Stance = tuple[int, bool]


class ResourcesFit(Filter[Need], IndexesWaiters, SeesClaims, ReadsLoads):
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
        return node is not None and _fits(amounts, self.reach(node, resources, self.stance_of(pod)))

    def waiters(self) -> Waiters:
        return _ShortPods(self)

    def demand_of(self, pod: Pod) -> Demand:
        if not self._ignores:
            return pod.shape.demand
        return tuple(item for item in pod.shape.demand if not self._is_ignored(item[0]))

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

    def _is_ignored(self, resource: str) -> bool:
        group, is_extended, _ = resource.partition("/")
        listed = resource in self.args.ignored_resources or group in self.args.ignored_resource_groups
        return bool(is_extended) and listed


class _Demands:
    """The parked pods of one stance that want the same resources."""

    def __init__(self) -> None:
        self.pods: dict[tuple[int, ...], set[str]] = {}
        # Rounded to doubles, which keeps order, so it can only let too many through. None when stale.
        self._matrix: tuple[list[tuple[int, ...]], Array] | None = None
        # At most the smallest amount of each resource.
        self.least: tuple[int, ...] = ()
        # Recent reaches that were too short for all. Any reach within one of them is too.
        self._too_short: deque[Sequence[int]] = deque(maxlen=_REMEMBERED_REACHES)

    def add(self, key: str, amounts: tuple[int, ...]) -> None:
        if amounts not in self.pods:
            self._matrix = None
            self._too_short.clear()
            self.least = tuple(map(min, amounts, self.least or amounts))
        self.pods.setdefault(amounts, set()).add(key)

    def remove(self, key: str, amounts: tuple[int, ...]) -> None:
        self.pods[amounts].remove(key)
        if not self.pods[amounts]:
            del self.pods[amounts]

    def within(self, reach: list[int]) -> list[str]:
        if not _fits(self.least, reach):
            return []
        for known in self._too_short:
            if _fits(reach, known):
                return []
        if self._matrix is None or len(self._matrix[0]) > 2 * len(self.pods):
            self._matrix = list(self.pods), np.array(list(self.pods), dtype=np.float64).T.copy()
            self.least = tuple(map(min, zip(*self.pods, strict=True)))
        listed, matrix = self._matrix
        fitting = (matrix <= np.array(reach, dtype=np.float64)[:, np.newaxis]).all(axis=0)
        candidates = (listed[index] for index in np.flatnonzero(fitting).tolist())
        helped = [key for each in candidates if _fits(each, reach) for key in self.pods.get(each, ())]
        if not helped:
            self._too_short.appendleft(reach)
        return helped


class _ShortPods:
    def __init__(self, plugin: ResourcesFit) -> None:
        self._plugin = plugin
        self._groups: dict[tuple[Stance, tuple[str, ...]], _Demands] = {}
        self._filed: dict[str, tuple[tuple[Stance, tuple[str, ...]], tuple[int, ...]]] = {}

    def add(self, pod: Pod) -> None:
        resources, amounts = zip(*self._plugin.demand_of(pod), strict=True)
        group = (self._plugin.stance_of(pod), resources)
        self._filed[pod.key] = group, amounts
        self._groups.setdefault(group, _Demands()).add(pod.key, amounts)

    def remove(self, key: str) -> None:
        group, amounts = self._filed.pop(key)
        self._groups[group].remove(key, amounts)
        if not self._groups[group].pods:
            del self._groups[group]

    def helped_by(self, change: Change) -> Iterable[str]:
        helped: list[str] = []
        if (node := self._plugin.cluster.nodes.get(change.node_name)) is not None:
            for (stance, resources), demands in self._groups.items():
                helped += demands.within(self._plugin.reach(node, resources, stance))
        return helped


def room_column(nodes: Nodes, resource: str, level: int) -> Array:
    if level == ABOVE_ALL_CLAIMS:
        return nodes.free(resource)
    room: Array = nodes.amounts(
        ("room", resource, level), lambda node: (max(node.room(resource, level), 0),)
    )[0]
    return room


def _fits(amounts: Sequence[int], reach: Sequence[int]) -> bool:
    return all(map(int.__le__, amounts, reach))


def _reason(resource: str) -> str:
    return "Too many pods" if resource == PODS else f"Insufficient {resource}"
