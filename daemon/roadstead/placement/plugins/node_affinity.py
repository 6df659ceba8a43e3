"""The node selector, and required and preferred node affinity."""

from collections.abc import Hashable, Iterator

import numpy as np

from roadstead.cluster.changes import changed_label_keys
from roadstead.cluster.columns import floor_divide
from roadstead.model.selectors import NodeRule, NodeTerm, labels_meeting
from roadstead.placement.extensions import ForSpecialPods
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
from roadstead.queueing.hints import ANY_CUE, Cued, Cues
from roadstead_schemas.meta import Requirement

_UNNAMED = "node(s) didn't satisfy plugin(s) [NodeAffinity]"
_MISMATCH = "node(s) didn't match Pod's node affinity/selector"

Preferences = tuple[tuple[int, NodeTerm], ...]


class NamedNodes(Filter[tuple[str, ...]], Cued, ForSpecialPods):
    """When every term names its nodes, as a DaemonSet's does, the others are ruled out before all else."""

    name = "NodeAffinity"
    reads = Reads.NODE
    topics = frozenset({Topic.NODE_ADDED})

    def prepare(self, pod: Pod) -> tuple[str, ...] | None:
        if (names := _names_in(pod.shape.node_rule)) is None:
            return None
        if not names:
            raise UnschedulableError("pod affinity terms conflict")
        return tuple(sorted(names))

    def filter(self, state: tuple[str, ...], nodes: Nodes) -> Iterator[tuple[str, Mask]]:
        named = Requirement(key="metadata.name", operator="In", values=state)
        yield _UNNAMED, ~nodes.matching_term(NodeTerm((), (named,)))

    def filter_node(self, state: tuple[str, ...], node: Node) -> str | None:
        return None if node.name in state else _UNNAMED

    def cues_awaited(self, pod: Pod) -> Cues:
        return _names_in(pod.shape.node_rule)

    def cues_given(self, change: Change) -> Cues:
        return (change.node_name,)


class RequiredNodes(Filter[NodeRule], Cued, ForSpecialPods):
    name = "NodeAffinity"
    reads = Reads.NODE
    topics = frozenset({Topic.NODE_ADDED, Topic.NODE_LABELS})

    def prepare(self, pod: Pod) -> NodeRule | None:
        return pod.shape.node_rule

    def filter(self, state: NodeRule, nodes: Nodes) -> Iterator[tuple[str, Mask]]:
        yield _MISMATCH, ~nodes.matching_rule(state)

    def filter_node(self, state: NodeRule, node: Node) -> str | None:
        return None if state.matches(node.name, node.labels) else _MISMATCH

    def cues_awaited(self, pod: Pod) -> Cues:
        """The labels that would meet a requirement, and those of which a new node must have one."""
        if (rule := pod.shape.node_rule) is None:
            return ANY_CUE
        cues: list[Hashable] = [(Topic.NODE_ADDED, label) for label in rule.telltale_labels]
        for requirement in rule.label_requirements:
            cues += labels_meeting(requirement) or [requirement.key]
        return cues

    def cues_given(self, change: Change) -> Cues:
        if change.topic == Topic.NODE_ADDED:
            node = self.cluster.nodes.get(change.node_name)
            return [(Topic.NODE_ADDED, label) for label in (None, *node.labels.items())] if node else ()
        keys, labels = changed_label_keys(change.old, change.new), change.new.manifest.metadata.labels
        return [*keys, *((key, labels.get(key)) for key in keys)]


def _names_in(rule: NodeRule | None) -> set[str] | None:
    """The only nodes that the rule can match, if each of its terms names some."""
    if rule is None or not rule.terms:
        return None
    names: set[str] = set()
    for term in rule.terms:
        listed = [set(field.values) for field in term.name if field.operator == "In"]
        if not listed:
            return None
        names |= set.intersection(*listed)
    return names


class PreferredNodes(Scorer[Preferences], ForSpecialPods):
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
