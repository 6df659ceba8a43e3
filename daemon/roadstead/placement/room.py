"""Whether a group's pods could fit at all, by counting: far cheaper than placing them, and never too strict.

It goes by resources and by what nodes say of themselves, and takes no account of claims. A group that
fails this count needs no other hint, since nothing can help it until the count is met.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from roadstead.cluster.changes import NODE_TOPICS, Change, Topic
from roadstead.cluster.columns import Array, Mask, floor_divide
from roadstead.cluster.node_state import NodeState, amount_of
from roadstead.cluster.state import Cluster
from roadstead.model.pod import Pod
from roadstead.model.shape import LOWEST_PRIORITY, Demand
from roadstead.placement.placer import Placer, Refusal
from roadstead.placement.plugins.pod_affinity import RequiredPods
from roadstead.placement.plugins.resources_fit import ResourcesFit
from roadstead.placement.shape_cache import Checks
from roadstead.plugins import Reads
from roadstead.queueing.hints import GroupedWaiters, Waiters

NO_VICTIMS = LOWEST_PRIORITY


class _Kind(NamedTuple):
    placer: Placer
    static: Checks
    demand: Demand
    pods: int


class Room(NamedTuple):
    """What a group needs. Groups that need the same are equal, whatever their names and labels."""

    kinds: tuple[_Kind, ...]
    needed: int
    # The topology keys in each of which all its pods must share one domain.
    keys: tuple[str, ...]
    # Pods under this priority count as gone.
    below: int

    @classmethod
    def of(cls, samples: Iterable[tuple[Placer, Pod, int]], needed: int, below: int) -> "Room":
        """From one pod of each kind, with how many there are of it."""
        kinds, affinities, pods = [], [], []
        for placer, pod, count in samples:
            checks = placer.checks(pod)
            checks = () if isinstance(checks, Refusal) else checks
            static = tuple(
                check for check in checks if check[0].reads is Reads.NODE and not check[0].is_guarded
            )
            demand = next((state[0] for slot, state in checks if isinstance(slot.plugin, ResourcesFit)), ())
            kinds.append(_Kind(placer, static, demand, count))
            affinities.append(
                next((slot.plugin for slot, _ in checks if isinstance(slot.plugin, RequiredPods)), None)
            )
            pods.append(pod)
        keys = affinities[0].shared_keys(pods) if affinities[0] and all(affinities) else ()
        return cls(tuple(kinds), needed, keys, below)

    def nodes(self, cluster: Cluster) -> Mask:
        """Those whose domains could take enough of the pods."""
        fits = [self._fits(cluster, kind) for kind in self.kinds]
        roomy = np.ones(len(cluster.nodes), dtype=np.bool_)
        if not self.keys:
            return roomy & (
                sum(min(n.sum(), kind.pods) for n, kind in zip(fits, self.kinds, strict=True)) >= self.needed
            )
        for key in self.keys:
            codes = cluster.table.label(key).read()
            taken = sum(
                np.minimum(np.bincount(codes, n), kind.pods) for n, kind in zip(fits, self.kinds, strict=True)
            )
            roomy &= (np.asarray(taken) >= self.needed)[codes] & (codes != 0)
        return roomy

    def exists(self, cluster: Cluster) -> bool:
        return bool(cluster.nodes) and bool(self.nodes(cluster).any())

    def takes_any(self, cluster: Cluster, node: NodeState) -> bool:
        below = self.below if cluster.has_pods_below(self.below) else NO_VICTIMS
        return any(
            all(amount <= _reach(node, resource, below) for resource, amount in kind.demand)
            for kind in self.kinds
        )

    def _fits(self, cluster: Cluster, kind: _Kind) -> Array:
        """How many such pods each node could take."""
        fits = kind.placer.allowed(kind.static) * float(kind.pods)
        lower = [priority for priority in cluster.placed_priorities if priority < self.below]
        for resource, amount in kind.demand:
            if amount:
                room = (
                    _reaches(cluster, resource, max(lower) + 1)
                    if lower
                    else cluster.table.everything.free(resource)
                )
                np.minimum(fits, floor_divide(room, amount), out=fits)
        return fits


class WantedRoom(NamedTuple):
    key: str
    room: Room


class RoomHints:
    """The rejector of a workload for which the count fails."""

    id = name = "GroupRoom"
    profile = ""
    topics: frozenset[str] | None = NODE_TOPICS - {Topic.NODE_DELETED} | {Topic.POD_DELETED, Topic.POD_SHRUNK}

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.waiters: Waiters = GroupedWaiters(lambda wanted: wanted.room, self.hint)

    def hint(self, wanted: WantedRoom, change: Change) -> bool:
        cluster, node = self._cluster, self._cluster.nodes.get(change.node_name)
        return node is not None and wanted.room.takes_any(cluster, node) and wanted.room.exists(cluster)

    def hint_on_update(self, old: Pod, new: Pod) -> bool:
        return True


def _reach(node: NodeState, resource: str, below: int) -> int:
    lower = (pod for pod in node.pods.values() if pod.priority < below) if below > NO_VICTIMS else ()
    return max(node.free(resource) + sum(amount_of(pod, resource) for pod in lower), 0)


def _reaches(cluster: Cluster, resource: str, below: int) -> Array:
    nodes = cluster.table.everything
    column: Array = nodes.amounts(("reach", resource, below), lambda node: (_reach(node, resource, below),))[
        0
    ]
    return column


def total_room(cluster: Cluster, resource: str, below: int) -> float:
    """Of all nodes together, with what the pods under this priority would free."""
    lower = [priority for priority in cluster.placed_priorities if priority < below]
    room = _reaches(cluster, resource, max(lower) + 1) if lower else cluster.table.everything.free(resource)
    return float(np.maximum(room, 0).sum())
