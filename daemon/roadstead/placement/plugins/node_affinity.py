"""The node selector, and required and preferred node affinity."""

from collections.abc import Iterator

import numpy as np

from roadstead.cluster.columns import floor_divide
from roadstead.model.selectors import NodeRule, NodeTerm
from roadstead.plugins import Array, Filter, Mask, Node, Nodes, Pod, Reads, Scorer, Topic, UnschedulableError
from roadstead_schemas.meta import Requirement

_UNNAMED = "node(s) didn't satisfy plugin(s) [NodeAffinity]"
_MISMATCH = "node(s) didn't match Pod's node affinity/selector"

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


class RequiredNodes(Filter[NodeRule]):
    name = "NodeAffinity"
    reads = Reads.NODE
    topics = frozenset({Topic.NODE_ADDED, Topic.NODE_LABELS})

    def prepare(self, pod: Pod) -> NodeRule | None:
        return pod.shape.node_rule

    def filter(self, state: NodeRule, nodes: Nodes) -> Iterator[tuple[str, Mask]]:
        yield _MISMATCH, ~nodes.matching_rule(state)

    def filter_node(self, state: NodeRule, node: Node) -> str | None:
        return None if state.matches(node.name, node.labels) else _MISMATCH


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
