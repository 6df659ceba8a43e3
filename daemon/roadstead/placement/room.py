"""Whether a group's pods could fit at all, by counting: far cheaper than placing them, and never too strict.

It goes by resources, topology and what nodes say of themselves, and takes no account of claims. A group
that fails this count needs no other hint, since nothing can help it until the count is met.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from roadstead.cluster.changes import NODE_TOPICS, Change, Topic
from roadstead.cluster.columns import Mask
from roadstead.cluster.node_state import NodeState
from roadstead.cluster.state import Cluster
from roadstead.model.pod import Pod
from roadstead.placement.likeness import likeness_of
from roadstead.placement.node_counts import NO_VICTIMS as NO_VICTIMS
from roadstead.placement.node_counts import DomainRoom, PodKind, reaches
from roadstead.placement.placer import Placer, Refusal
from roadstead.placement.plugins.pod_affinity import RequiredPods
from roadstead.queueing.hints import GroupedWaiters, Waiters
from roadstead.topology.demands import Run, Scope
from roadstead.topology.rules import Rule


class _Together(NamedTuple):
    """So many pods of one kind, which a topology rule binds."""

    kind: PodKind
    pods: int
    rule: Rule


class Room(NamedTuple):
    """What a group needs. Groups that need the same are equal, whatever their names and labels."""

    # Each with how many there are of it.
    kinds: tuple[tuple[PodKind, int], ...]
    needed: int
    # The topology keys in each of which all its pods must share one domain, by their affinity.
    keys: tuple[str, ...]
    # Pods under this priority count as gone.
    below: int
    together: tuple[_Together, ...] = ()

    @classmethod
    def of(cls, samples: Iterable[tuple[Placer, Pod, int]], needed: int, below: int) -> "Room":
        """From one pod of each kind, with how many there are of it."""
        kinds, affinities, pods = Counter[PodKind](), [], []
        for placer, pod, count in samples:
            checks = placer.checks(pod)
            checks = () if isinstance(checks, Refusal) else checks
            kinds[PodKind.of(placer, pod, checks)] += count
            affinities.append(
                next((slot.plugin for slot, _ in checks if isinstance(slot.plugin, RequiredPods)), None)
            )
            pods.append(pod)
        keys = affinities[0].shared_keys(pods) if affinities[0] and all(affinities) else ()
        return cls(tuple(kinds.items()), needed, keys, below)

    def under(self, demands: Scope, placer_for: Callable[[Pod], Placer]) -> "Room":
        """For a group that needs all its pods. Where its peers are is left out, which is never too strict."""
        return self._replace(together=tuple(dict.fromkeys(_bound_by_rules(demands, placer_for))))

    def nodes(self, cluster: Cluster) -> Mask:
        """Those whose domains could take enough of the pods, by their affinity."""
        fits = [(kind.fits(cluster, self.below), pods) for kind, pods in self.kinds]
        roomy = np.ones(len(cluster.nodes), dtype=np.bool_)
        if not self.keys:
            return roomy & (sum(min(each.sum(), pods) for each, pods in fits) >= self.needed)
        for key in self.keys:
            codes = cluster.table.label(key).read()
            taken = sum(np.minimum(np.bincount(codes, each), pods) for each, pods in fits)
            roomy &= (np.asarray(taken) >= self.needed)[codes] & (codes != 0)
        return roomy

    def exists(self, cluster: Cluster) -> bool:
        if not cluster.nodes:
            return False
        below = self.below if cluster.has_pods_below(self.below) else NO_VICTIMS
        for kind, pods, rule in self.together:
            if DomainRoom.of(cluster, kind, rule.layout, below).most(rule) < pods:
                return False
        return bool(self.nodes(cluster).any())

    def takes_any(self, cluster: Cluster, node: NodeState) -> bool:
        below = self.below if cluster.has_pods_below(self.below) else NO_VICTIMS
        return any(kind.fits_on(node, below) for kind, _ in self.kinds)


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


def _bound_by_rules(demands: Scope, placer_for: Callable[[Pod], Placer]) -> Iterator[_Together]:
    for part in demands.walk():
        if part.rule is None or (isinstance(part, Scope) and part.rule.widest is None):
            continue
        pods = part.pods
        counts, samples = Counter(map(likeness_of, pods)), {likeness_of(pod): pod for pod in pods}
        rule = part.rule if isinstance(part, Run) and len(counts) == 1 else part.rule._replace(slices=())
        for likeness, pod in samples.items():
            yield _Together(PodKind.of(placer_for(pod), pod), counts[likeness], rule)


def total_room(cluster: Cluster, resource: str, below: int) -> float:
    """Of all nodes together, with what the pods under this priority would free."""
    return float(np.maximum(reaches(cluster, resource, below), 0).sum())
