"""Topology spread: hard constraints filter, and soft ones score."""

import math
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from roadstead.cluster.changes import changed_label_keys
from roadstead.cluster.columns import highest, lowest
from roadstead.cluster.domains import UNLABELLED, DomainCounts
from roadstead.cluster.topology_counts import TopologyCounts
from roadstead.model.node import Node as NodeVersion
from roadstead.model.pod_query import shelves_of
from roadstead.model.topology import OWNER_KINDS
from roadstead.placement.plugins.masks import first_reasons
from roadstead.placement.plugins.spread_constraints import (
    Constraint,
    Constraints,
    ConstraintSource,
    SpreadArgs,
)
from roadstead.plugins import Array, Change, Cluster, Filter, Mask, Node, Nodes, Pod, Scorer, Topic
from roadstead.queueing.hints import ANY_KEY, HasHintKeys, HintKeys
from roadstead_schemas.apps import Service

_SKEWED = "node(s) didn't match pod topology spread constraints"
_UNLABELLED = f"{_SKEWED} (missing required label)"
_CAME_OR_WENT = "a node with this label came or went"
_POD_TOPICS = frozenset({Topic.POD_ADDED, Topic.POD_DELETED, Topic.POD_LABELS, Topic.POD_TERMINATING})
_NODE_TOPICS = frozenset({Topic.NODE_ADDED, Topic.NODE_DELETED, Topic.NODE_LABELS, Topic.NODE_TAINTS})


class HardSpread(Filter[Constraints], HasHintKeys):
    name = "PodTopologySpread"
    topics = _POD_TOPICS | _NODE_TOPICS | {Service.__name__, *OWNER_KINDS}
    incurable = frozenset({_UNLABELLED})
    Args = SpreadArgs

    def __init__(self, cluster: Cluster, args: SpreadArgs) -> None:
        super().__init__(cluster, args)
        self._topology_counts = TopologyCounts.of(cluster)
        self._source = ConstraintSource(cluster.objects, args, hard=True)

    def prepare(self, pod: Pod) -> Constraints | None:
        return self._source.of(pod) or None

    def filter(self, state: Constraints, nodes: Nodes) -> Iterator[tuple[str, Mask]]:
        return first_reasons(self._reasons(state, nodes))

    def _reasons(self, state: Constraints, nodes: Nodes) -> Iterator[tuple[str, Mask]]:
        for constraint in state:
            counts = self._topology_counts.matching(constraint.query, constraint.topology)
            if not counts.domains.is_complete:
                yield _UNLABELLED, counts.domains.unlabelled[nodes.rows]
            crowded = counts.values > _most_allowed(constraint, counts)
            yield _SKEWED, counts.domains.of_nodes(crowded, nodes.rows)

    def filter_node(self, state: Constraints, node: Node) -> str | None:
        for constraint in state:
            if constraint.topology.key not in node.labels:
                return _UNLABELLED
            counts = self._topology_counts.matching(constraint.query, constraint.topology)
            if counts.at(node.row) > _most_allowed(constraint, counts):
                return _SKEWED
        return None

    def hint(self, pod: Pod, change: Change) -> bool:
        old, new, objects = change.old, change.new, self.cluster.objects
        if change.topic in _POD_TOPICS:
            queries = (constraint.query for constraint in self._source.of(pod))
            return any(query.matches(old, objects) != query.matches(new, objects) for query in queries)
        if change.topic in _NODE_TOPICS:
            constraints = self._source.of(pod)
            return not constraints or _standing(constraints, old) != _standing(constraints, new)
        return not pod.shape.spread and _may_change_defaults(pod, old, new)

    def hint_on_update(self, old: Pod, new: Pod) -> bool:
        return self.hint_group(old) != self.hint_group(new)

    def hint_group(self, pod: Pod) -> Hashable:
        # The priority decides which claims count against the pod.
        if pod.shape.spread:
            return self._source.of(pod), pod.priority
        # Defaults change with Services and owners, while a parked pod's group must not.
        rules = pod.shape.node_rule, pod.spec.tolerations
        return pod.namespace, frozenset(pod.labels.items()), pod.controller, rules, pod.priority

    def keys_awaited(self, pod: Pod) -> HintKeys:
        if not pod.shape.spread or not (constraints := self._source.of(pod)):
            return ANY_KEY
        return [hint_key for constraint in constraints for hint_key in _keys_of(constraint)]

    def keys_given(self, change: Change) -> HintKeys:
        old, new = change.old, change.new
        if change.topic in _POD_TOPICS:
            return shelves_of(old, new)
        if change.topic not in _NODE_TOPICS:
            return ()
        if old is None or new is None:
            return [(_CAME_OR_WENT, key) for key in (old or new).manifest.metadata.labels]
        is_retainted = old.manifest.spec.taints != new.manifest.spec.taints
        return [*changed_label_keys(old, new), *[Topic.NODE_TAINTS] * is_retainted]


class SoftSpread(Scorer[Constraints]):
    name = "PodTopologySpread"
    weight = 2
    Args = SpreadArgs

    def __init__(self, cluster: Cluster, args: SpreadArgs) -> None:
        super().__init__(cluster, args)
        self._topology_counts = TopologyCounts.of(cluster)
        self._source = ConstraintSource(cluster.objects, args, hard=False)

    def prepare(self, pod: Pod) -> Constraints | None:
        return self._source.of(pod) or None

    def score(self, state: Constraints, nodes: Nodes) -> Array:
        """The nodes must be all those that the pod fits, since a constraint's weight depends on them."""
        counted = [(each, self._topology_counts.matching(each.query, each.topology)) for each in state]
        gaps = [
            counts.domains.unlabelled[nodes.rows]
            for constraint, counts in counted
            if constraint.topology.required_keys and not counts.domains.is_complete
        ]
        if not gaps:
            return _scores(counted, nodes)
        ignored = np.logical_or.reduce(gaps)
        scores = np.zeros(len(nodes))
        if not ignored.all():
            scores[~ignored] = _scores(counted, nodes.where(~ignored))
        return scores


def _most_allowed(constraint: Constraint, counts: DomainCounts) -> int:
    """The most pods that a domain may have before this one joins it."""
    fewest = counts.lowest() if counts.domains.size >= constraint.min_domains else 0
    return fewest + constraint.max_skew - constraint.own_count


def _keys_of(constraint: Constraint) -> Iterator[Hashable]:
    """Where the pods that it counts are shelved, and what about a node decides its standing."""
    topology = constraint.topology
    yield from constraint.query.shelves
    yield from (topology.key, (_CAME_OR_WENT, topology.key))
    if topology.node_rule is not None:
        yield from (requirement.key for requirement in topology.node_rule.label_requirements)
    if topology.tolerations is not None:
        yield Topic.NODE_TAINTS


def _standing(constraints: Constraints, node: NodeVersion | None) -> list[tuple[str, bool]] | None:
    """The node's domain for each constraint and whether it is eligible, or None if it lacks a key."""
    if node is None:
        return None
    labels, topologies = node.manifest.metadata.labels, [each.topology for each in constraints]
    if any(topology.key not in labels for topology in topologies):
        return None
    return [(labels[topology.key], topology.admits(node.manifest)) for topology in topologies]


def _may_change_defaults(pod: Pod, old: Any, new: Any) -> bool:
    manifest = old or new
    if (manifest.metadata.namespace or "default") != pod.namespace or (old and new and old.spec == new.spec):
        return False
    if isinstance(manifest, Service):
        return any(each.spec.selector.items() <= pod.labels.items() for each in (old, new) if each)
    return pod.controller is not None and pod.controller.name == manifest.metadata.name


def _scores(counted: list[tuple[Constraint, DomainCounts]], nodes: Nodes) -> Array:
    raw = _crowding(*counted[0], nodes)
    for constraint, counts in counted[1:]:
        raw += _crowding(constraint, counts, nodes)
    raw += 0.5
    np.floor(raw, out=raw)
    if not (most := highest(raw)):
        return np.full(len(raw), 100.0)
    np.subtract(most + lowest(raw), raw, out=raw)
    raw *= 100
    raw /= most
    return np.floor(raw, out=raw)


def _crowding(constraint: Constraint, counts: DomainCounts, nodes: Nodes) -> Array:
    """In a new array."""
    domains = counts.domains
    size = len(nodes) if constraint.topology.by_node else domains.count_among(nodes.rows)
    by_domain = counts.values * math.log(size + 2)
    if constraint.max_skew > 1:
        by_domain += constraint.max_skew - 1
        by_domain[UNLABELLED] = 0
    return domains.of_nodes(by_domain, nodes.rows)
