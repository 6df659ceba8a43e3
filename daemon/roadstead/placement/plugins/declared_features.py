"""A kubelet rejects a pod that needs a feature which it has not declared."""

from collections.abc import Iterator

from roadstead.placement.extensions import ForSpecialPods
from roadstead.plugins import Filter, Mask, Node, Nodes, Pod, Reads, Topic

_REASON = "node(s) didn't match Pod's required features"

Features = tuple[str, ...]


class NodeDeclaredFeatures(Filter[Features], ForSpecialPods):
    reads = Reads.NODE
    topics = frozenset({Topic.NODE_ADDED, Topic.NODE_OTHER})

    def prepare(self, pod: Pod) -> Features | None:
        return pod.shape.features or None

    def filter(self, state: Features, nodes: Nodes) -> Iterator[tuple[str, Mask]]:
        declared = nodes.table.codes("features", lambda node: node.manifest.status.declared_features)
        yield _REASON, declared.map(lambda features: not set(state).issubset(features or ()), nodes.rows)

    def filter_node(self, state: Features, node: Node) -> str | None:
        return None if set(state).issubset(node.manifest.status.declared_features) else _REASON
