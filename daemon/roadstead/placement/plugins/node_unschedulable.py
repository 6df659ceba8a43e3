"""Cordoned nodes."""

from collections.abc import Iterator

from roadstead.model.taints import CORDON, tolerates
from roadstead.placement.extensions import PreparesByShape
from roadstead.plugins import Filter, Mask, Node, Nodes, Pod, Reads, Topic

_REASON = "node(s) were unschedulable"


class NodeUnschedulable(Filter[bool], PreparesByShape):
    reads = Reads.NODE
    topics = frozenset({Topic.NODE_ADDED, Topic.NODE_TAINTS})

    def prepare(self, pod: Pod) -> bool | None:
        tolerations = pod.shape.spec.tolerations
        return None if tolerations and tolerates(tolerations, CORDON) else True

    def filter(self, state: bool, nodes: Nodes) -> Iterator[tuple[str, Mask]]:
        cordoned = nodes.table.codes("cordoned", lambda node: node.manifest.spec.unschedulable)
        yield _REASON, cordoned.map(bool, nodes.rows)

    def filter_node(self, state: bool, node: Node) -> str | None:
        return _REASON if node.manifest.spec.unschedulable else None
