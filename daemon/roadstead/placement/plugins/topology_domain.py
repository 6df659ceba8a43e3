"""Keeps a pod that is placed by itself in the domains of its peers. Groups go by `domain_search`."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np

from roadstead.model.topology_request import is_placed_by_kueue, request_of
from roadstead.plugins import Change, Filter, Mask, Node, Nodes, Pod, Reads, Topic, UnschedulableError
from roadstead.topology.demands import Pin, Scope, demands_of
from roadstead.topology.domains import OUTSIDE, Path, Paths, domains_of, is_usable, usable_nodes
from roadstead.topology.rules import Layout, UnmetRequestError, rule_for
from roadstead_schemas.topology import HyperNode, Topology

LAYOUT_TOPICS = frozenset({Topology.__name__, HyperNode.__name__})

_OUTSIDE = "node(s) were not ready, or not in the topology"
_ELSEWHERE = "node(s) were not in the topology domain of the pod's peers"
# Each pod of these is a workload by itself.
_LONE_OWNERS = ("ReplicaSet", "ReplicationController")


class Fence(NamedTuple):
    layout: Layout
    # With no paths, any node of the layout will do.
    level: int = 0
    paths: frozenset[Path] = frozenset()


class TopologyDomain(Filter[tuple[Fence, ...]]):
    reads = Reads.NODE
    topics = LAYOUT_TOPICS | {
        Topic.NODE_ADDED,
        Topic.NODE_LABELS,
        Topic.NODE_TAINTS,
        Topic.NODE_CONDITIONS,
        Topic.POD_DELETED,
    }

    def prepare(self, pod: Pod) -> tuple[Fence, ...] | None:
        if pod.topology is None and not (pod.metadata.annotations and request_of(pod.metadata.annotations)):
            return None
        try:
            return tuple(self._fences(pod) if pod.topology else self._unaided(pod)) or None
        except UnmetRequestError as error:
            raise UnschedulableError(str(error)) from None

    def filter(self, state: tuple[Fence, ...], nodes: Nodes) -> Iterator[tuple[str, Mask]]:
        outside, elsewhere = ~usable_nodes(self.cluster), np.zeros(len(nodes.table.states), dtype=np.bool_)
        for layout, level, paths in state:
            domains = domains_of(self.cluster, layout)
            outside |= domains.of_row[0] == OUTSIDE
            if paths:
                elsewhere |= ~domains.mask(level, domains.find(level, paths))
        yield _OUTSIDE, outside[nodes.rows]
        yield _ELSEWHERE, (elsewhere & ~outside)[nodes.rows]

    def filter_node(self, state: tuple[Fence, ...], node: Node) -> str | None:
        reason = None
        for layout, level, paths in state:
            if (path := Paths.of(self.cluster, layout).of_node(node)) is None or not is_usable(node):
                return _OUTSIDE
            reason = _ELSEWHERE if paths and path[: level + 1] not in paths else reason
        return reason

    def hint(self, pod: Pod, change: Change) -> bool:
        """A node's labels may also move it, with its room or the pod's peers, to another domain."""
        if change.topic != Topic.POD_DELETED:
            return True
        if pod.topology is None or pod.topology.peers is None:
            return False
        # A peer that pinned it may have gone.
        node = self.cluster.nodes.get(change.node_name)
        if node is None or not is_usable(node):
            return True
        return self.filter_node(self.prepare(pod) or (), node) is None

    def hint_on_update(self, old: Pod, new: Pod) -> bool:
        return old.annotations != new.annotations or old.labels != new.labels

    def hint_group(self, pod: Pod) -> Hashable:
        return pod.key if pod.topology is not None and pod.topology.peers is not None else None

    def _fences(self, pod: Pod) -> Iterator[Fence]:
        assert pod.topology is not None
        if pod.topology.is_planned:
            return
        for part in demands_of(self.cluster, [pod]).walk():
            if part.rule is None or not part.pods:
                continue
            domains, widest = domains_of(self.cluster, part.rule.layout), part.rule.widest
            if not isinstance(part, Scope):
                yield self._fence(part.rule.layout, part.pin)
            elif widest is not None:
                yield self._fence(part.rule.layout, part.pin(domains, widest))

    def _fence(self, layout: Layout, pin: Pin | None) -> Fence:
        if pin is None:
            return Fence(layout)
        domains = domains_of(self.cluster, layout)
        return Fence(layout, pin.level, frozenset(domains.path(pin.level, each) for each in pin.domains))

    def _unaided(self, pod: Pod) -> Iterator[Fence]:
        """For a pod that is in no workload, and so has no peers that are known."""
        request, owner = request_of(pod.annotations), pod.controller
        if request is None or not request.is_binding or is_placed_by_kueue(pod.labels, pod.annotations):
            return
        rule = rule_for(request, "", self.cluster.objects)
        assert rule is not None
        if rule.slice_size > 1 or (owner is not None and owner.kind not in _LONE_OWNERS):
            noun = rule.layout.noun(rule.slices[0][0] if rule.widest is None else rule.widest)
            raise UnmetRequestError(
                f"it must share a {noun} with its peers, "
                "but names no queue or gang that would start them together"
            )
        yield Fence(rule.layout)
