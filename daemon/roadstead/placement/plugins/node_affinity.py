"""The node selector, and required and preferred node affinity."""

from collections.abc import Hashable, Iterator

import numpy as np

from roadstead.cluster.changes import changed_label_keys
from roadstead.cluster.columns import floor_divide
from roadstead.model.selectors import (
    NodePreferences,
    NodeRule,
    NodeTerm,
    labels_meeting,
    non_integer_bound,
    parse_node_preferences,
    parse_node_rule,
)
from roadstead.placement.extensions import DependsOnArgs, ForSpecialPods
from roadstead.plugins import (
    Array,
    Change,
    Cluster,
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
from roadstead.queueing.hints import ANY_KEY, HasHintKeys, HintKeys
from roadstead.settings.base import Section
from roadstead.wire import InvalidFieldError
from roadstead_schemas.meta import Requirement
from roadstead_schemas.pods import NodeAffinity

_UNNAMED = "node(s) didn't satisfy plugin(s) [NodeAffinity]"
_MISMATCH = "node(s) didn't match Pod's node affinity/selector"
_NOT_ADDED = "node(s) didn't match scheduler-enforced node affinity"


class NodeAffinityArgs(Section, frozen=True, kw_only=True):
    added_affinity: NodeAffinity = NodeAffinity()


class NamedNodes(Filter[tuple[str, ...]], HasHintKeys, ForSpecialPods):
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

    def keys_awaited(self, pod: Pod) -> HintKeys:
        return _names_in(pod.shape.node_rule)

    def keys_given(self, change: Change) -> HintKeys:
        return (change.node_name,)


class AddedNodes(Filter[NodeRule], DependsOnArgs):
    """The required terms that a profile adds to every pod's own."""

    name = "NodeAffinity"
    reads = Reads.NODE
    topics = frozenset({Topic.NODE_ADDED, Topic.NODE_LABELS})
    Args = NodeAffinityArgs

    def __init__(self, cluster: Cluster, args: NodeAffinityArgs) -> None:
        super().__init__(cluster, args)
        path = "addedAffinity.requiredDuringSchedulingIgnoredDuringExecution"
        self._rule = parse_node_rule({}, args.added_affinity.required, path)
        for index, term in enumerate((self._rule and self._rule.terms) or ()):
            if cause := non_integer_bound(term):
                raise InvalidFieldError(f"{path}.nodeSelectorTerms[{index}]", cause)

    def is_needed(self) -> bool:
        return self._rule is not None

    def prepare(self, pod: Pod) -> NodeRule | None:
        return self._rule

    def filter(self, state: NodeRule, nodes: Nodes) -> Iterator[tuple[str, Mask]]:
        yield _NOT_ADDED, ~nodes.matching_rule(state)

    def filter_node(self, state: NodeRule, node: Node) -> str | None:
        return None if state.matches(node.name, node.labels) else _NOT_ADDED


class RequiredNodes(Filter[NodeRule], HasHintKeys, ForSpecialPods):
    name = "NodeAffinity"
    reads = Reads.NODE
    topics = frozenset({Topic.NODE_ADDED, Topic.NODE_LABELS})

    def prepare(self, pod: Pod) -> NodeRule | None:
        return pod.shape.node_rule

    def filter(self, state: NodeRule, nodes: Nodes) -> Iterator[tuple[str, Mask]]:
        yield _MISMATCH, ~nodes.matching_rule(state)

    def filter_node(self, state: NodeRule, node: Node) -> str | None:
        return None if state.matches(node.name, node.labels) else _MISMATCH

    def keys_awaited(self, pod: Pod) -> HintKeys:
        """The labels that would meet a requirement, and those of which a new node must have one."""
        if (rule := pod.shape.node_rule) is None:
            return ANY_KEY
        hint_keys: list[Hashable] = [(Topic.NODE_ADDED, label) for label in rule.telltale_labels]
        for requirement in rule.label_requirements:
            hint_keys += labels_meeting(requirement) or [requirement.key]
        return hint_keys

    def keys_given(self, change: Change) -> HintKeys:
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


class _Preferences(Scorer[NodePreferences], DependsOnArgs):
    reads = Reads.NODE
    weight = 2
    Args = NodeAffinityArgs

    def __init__(self, cluster: Cluster, args: NodeAffinityArgs) -> None:
        super().__init__(cluster, args)
        self._added = parse_node_preferences(args.added_affinity, "addedAffinity")

    def prepare(self, pod: Pod) -> NodePreferences | None:
        return self._added + pod.shape.node_preferences or None

    def score(self, state: NodePreferences, nodes: Nodes) -> Array:
        scores = np.zeros(len(nodes))
        for weight, term in state:
            scores += weight * nodes.matching_term(term)
        return scores

    def normalize(self, state: NodePreferences, scores: Array, nodes: Nodes) -> Array:
        return floor_divide(100 * scores, max(scores.max(), 1))


class PreferredNodes(_Preferences, ForSpecialPods):
    name = "NodeAffinity"

    def is_needed(self) -> bool:
        return not self._added


class AddedPreferredNodes(_Preferences):
    """Takes the place of PreferredNodes where the profile has preferences for every pod."""

    name = "NodeAffinity"

    def is_needed(self) -> bool:
        return bool(self._added)
