"""The node selector, and required and preferred node affinity."""

from collections.abc import Iterable, Iterator

import numpy as np

from roadstead.cluster.columns import floor_divide
from roadstead.model.selectors import NodeRule, NodeTerm
from roadstead.placement.extensions import IndexesWaiters
from roadstead.plugins import (
    Array,
    Change,
    Filter,
    Mask,
    Node,
    Nodes,
    Pod,
    Reads,
    Scorer,
    Topic,
    UnschedulableError,
)
from roadstead.queueing.hints import GroupedWaiters, Waiters
from roadstead_schemas.meta import Requirement

_UNNAMED = "node(s) didn't satisfy plugin(s) [NodeAffinity]"
_MISMATCH = "node(s) didn't match Pod's node affinity/selector"

Label = tuple[str, str]
Preferences = tuple[tuple[int, NodeTerm], ...]


class NamedNodes(Filter[tuple[str, ...]]):
    """When every term names its nodes, as a DaemonSet's does, the others are ruled out before all else."""

    name = "NodeAffinity"
    reads = Reads.NODE
    topics = frozenset({Topic.NODE_ADDED})

    def prepare(self, pod: Pod) -> tuple[str, ...] | None:
        rule = pod.shape.node_rule
        if rule is None or not rule.terms:
            return None
        names: set[str] = set()
        for term in rule.terms:
            listed = [set(field.values) for field in term.name if field.operator == "In"]
            if not listed:
                return None
            names |= set.intersection(*listed)
        if not names:
            raise UnschedulableError("pod affinity terms conflict")
        return tuple(sorted(names))

    def filter(self, state: tuple[str, ...], nodes: Nodes) -> Iterator[tuple[str, Mask]]:
        named = Requirement(key="metadata.name", operator="In", values=state)
        yield _UNNAMED, ~nodes.matching_term(NodeTerm((), (named,)))

    def filter_node(self, state: tuple[str, ...], node: Node) -> str | None:
        return None if node.name in state else _UNNAMED


class RequiredNodes(Filter[NodeRule], IndexesWaiters):
    name = "NodeAffinity"
    reads = Reads.NODE
    topics = frozenset({Topic.NODE_ADDED, Topic.NODE_LABELS})

    def prepare(self, pod: Pod) -> NodeRule | None:
        return pod.shape.node_rule

    def filter(self, state: NodeRule, nodes: Nodes) -> Iterator[tuple[str, Mask]]:
        yield _MISMATCH, ~nodes.matching_rule(state)

    def filter_node(self, state: NodeRule, node: Node) -> str | None:
        return None if state.matches(node.name, node.labels) else _MISMATCH

    def waiters(self) -> Waiters:
        return _PickyPods(self)


class _PickyPods:
    """Files each parked pod under labels of which a node must have one, so most are never asked about."""

    def __init__(self, plugin: RequiredNodes) -> None:
        self._plugin = plugin
        # The pods with no such labels are under None.
        self._by_label: dict[Label | None, GroupedWaiters] = {}
        self._filed: dict[str, set[Label | None]] = {}

    def add(self, pod: Pod) -> None:
        self._filed[pod.key] = _telltale_labels(pod.shape.node_rule)
        for label in self._filed[pod.key]:
            if label not in self._by_label:
                self._by_label[label] = GroupedWaiters(self._plugin.hint_group, self._plugin.hint)
            self._by_label[label].add(pod)

    def remove(self, key: str) -> None:
        for label in self._filed.pop(key):
            self._by_label[label].remove(key)
            if not self._by_label[label]:
                del self._by_label[label]

    def helped_by(self, change: Change) -> Iterable[str]:
        node = self._plugin.cluster.nodes.get(change.node_name)
        labels = self._by_label.keys() & {None, *node.labels.items()} if node else ()
        return [key for label in labels for key in self._by_label[label].helped_by(change)]


def _telltale_labels(rule: NodeRule | None) -> set[Label | None]:
    if rule is None:
        return {None}
    alternatives = [rule.selector] if rule.selector else [term.labels for term in rule.terms or ()]
    labels: set[Label | None] = set()
    for requirements in alternatives:
        listed = next((each for each in requirements if each.operator == "In"), None)
        if listed is None:
            return {None}
        labels.update((listed.key, value) for value in listed.values)
    return labels


class PreferredNodes(Scorer[Preferences]):
    name = "NodeAffinity"
    reads = Reads.NODE
    weight = 2

    def prepare(self, pod: Pod) -> Preferences | None:
        return pod.shape.node_preferences or None

    def score(self, state: Preferences, nodes: Nodes) -> Array:
        scores = np.zeros(len(nodes))
        for weight, term in state:
            scores += weight * nodes.matching_term(term)
        return scores

    def normalize(self, state: Preferences, scores: Array, nodes: Nodes) -> Array:
        return floor_divide(100 * scores, max(scores.max(), 1))
