"""Taints that repel a pod, and taints that it would rather avoid."""

from collections.abc import Iterator

import numpy as np

from roadstead.cluster.columns import Codes, floor_divide
from roadstead.model.taints import PREFER_NO_SCHEDULE, Tolerations, repels, tolerates
from roadstead.placement.extensions import PreparesByShape
from roadstead.plugins import Array, Change, Cluster, Filter, Mask, Node, Nodes, Pod, Reads, Scorer, Topic
from roadstead.queueing.hints import ANY_KEY, HasHintKeys, HintKeys
from roadstead_schemas.nodes import Taint

_REASON = "node(s) had untolerated taint(s)"


class HardTaints(Filter[Tolerations], HasHintKeys, PreparesByShape):
    name = "TaintToleration"
    reads = Reads.NODE
    topics = frozenset({Topic.NODE_ADDED, Topic.NODE_TAINTS})

    def prepare(self, pod: Pod) -> Tolerations:
        return pod.shape.spec.tolerations

    def filter(self, state: Tolerations, nodes: Nodes) -> Iterator[tuple[str, Mask]]:
        yield _REASON, nodes.table.taints().map(lambda taints: repels(taints or (), state), nodes.rows)

    def filter_node(self, state: Tolerations, node: Node) -> str | None:
        return _REASON if repels(node.taints, state) else None

    def keys_awaited(self, pod: Pod) -> HintKeys:
        return [toleration.key for toleration in pod.shape.spec.tolerations]

    def keys_given(self, change: Change) -> HintKeys:
        """A pod has to tolerate every taint, so any one will do. The empty key tolerates all."""
        node = self.cluster.nodes.get(change.node_name)
        if node is None:
            return ()
        return next(((each.key, "") for each in node.taints if each.effect != PREFER_NO_SCHEDULE), ANY_KEY)


class SoftTaints(Scorer[Tolerations], PreparesByShape):
    name = "TaintToleration"
    reads = Reads.NODE
    weight = 3
    skipped_score = 100

    def __init__(self, cluster: Cluster, args: None) -> None:
        super().__init__(cluster, args)
        self._soft = Codes(cluster.table.edits, _soft_taints)
        self._any_node_has_some = (-1, False)

    def prepare(self, pod: Pod) -> Tolerations | None:
        edits = self.cluster.table.edits.end
        if self._any_node_has_some[0] != edits:
            self._any_node_has_some = (edits, bool(self._soft.read().any()))
        return pod.shape.spec.tolerations if self._any_node_has_some[1] else None

    def score(self, state: Tolerations, nodes: Nodes) -> Array:
        return self._soft.map(
            lambda taints: sum(not tolerates(state, each) for each in taints or ()), nodes.rows
        )

    def normalize(self, state: Tolerations, scores: Array, nodes: Nodes) -> Array:
        return np.subtract(100, floor_divide(100 * scores, max(scores.max(), 1)))


def _soft_taints(node: Node) -> tuple[Taint, ...] | None:
    return tuple(taint for taint in node.taints if taint.effect == PREFER_NO_SCHEDULE) or None
