"""Keeps a pod waiting rather than place it on incomplete knowledge."""

from collections.abc import Hashable, Iterator

from roadstead.model.defaults import lacks_runtime_class
from roadstead.placement.extensions import PreparesByShape
from roadstead.plugins import Change, Filter, Mask, Node, Nodes, Pod, Reads, Topic, UnschedulableError
from roadstead.wire.errors import quoted
from roadstead_schemas.policy import RuntimeClass


class Prerequisites(Filter[None]):
    """A pod's classes must exist, and it must need nothing that is not supported or makes no sense."""

    # A PriorityClass that arrives is filled into its pods, which is an update of their own.
    topics = frozenset({RuntimeClass.__name__})

    def prepare(self, pod: Pod) -> None:
        spec = pod.shape.spec
        if flaw := pod.flaw or pod.shape.flaw:
            raise UnschedulableError(flaw)
        if pod.shape.lacks_priority:
            raise UnschedulableError(f"PriorityClass {quoted(spec.priority_class_name)} not found")
        if spec.runtime_class_name and lacks_runtime_class(spec, pod.metadata, self.cluster.objects):
            raise UnschedulableError(f"RuntimeClass {quoted(spec.runtime_class_name)} not found")

    def hint(self, pod: Pod, change: Change) -> bool:
        return change.new is not None and change.new.metadata.name == pod.spec.runtime_class_name

    def hint_group(self, pod: Pod) -> Hashable:
        return pod.spec.runtime_class_name


class UnreadablePods(Filter[bool], PreparesByShape):
    """Nobody knows how much room is left on a node that runs a pod which could not be read."""

    reads = Reads.NODE
    topics = frozenset({Topic.NODE_ADDED, Topic.NODE_OTHER})
    reason = "node(s) ran a pod that could not be read"

    def prepare(self, pod: Pod) -> bool | None:
        return True if self.cluster.unreadable_pods else None

    def filter(self, state: bool, nodes: Nodes) -> Iterator[tuple[str, Mask]]:
        closed = nodes.table.codes("closed", lambda node: node.unreadable > 0)
        yield self.reason, closed.map(bool, nodes.rows)

    def filter_node(self, state: bool, node: Node) -> str | None:
        return self.reason if node.unreadable else None

    def hint(self, pod: Pod, change: Change) -> bool:
        node = self.cluster.nodes.get(change.node_name)
        return node is not None and not node.unreadable
