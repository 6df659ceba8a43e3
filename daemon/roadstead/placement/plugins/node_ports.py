"""Host ports."""

from collections.abc import Iterable, Iterator

from roadstead.cluster.columns import Codes
from roadstead.model.shape import HostPort
from roadstead.placement.extensions import ForSpecialPods, ReadsLoads
from roadstead.plugins import Change, Filter, Mask, Node, Nodes, Pod, Reads, Topic
from roadstead.queueing.hints import ANY_KEY, HasHintKeys, HintKeys

_REASON = "node(s) didn't have free ports for the requested pod ports"

Ports = tuple[HostPort, ...]


class NodePorts(Filter[Ports], ReadsLoads, HasHintKeys, ForSpecialPods):
    reads = Reads.NODE_AND_PODS
    topics = frozenset({Topic.NODE_ADDED, Topic.POD_DELETED})

    def prepare(self, pod: Pod) -> Ports | None:
        return pod.shape.ports or None

    def filter(self, state: Ports, nodes: Nodes) -> Iterator[tuple[str, Mask]]:
        table = nodes.table
        taken = table.column("ports", lambda: Codes(table.loads, lambda node: frozenset(node.ports)))
        wanted = _by_number(state)
        yield _REASON, taken.map(lambda ports: _clash(wanted, ports or ()), nodes.rows)

    def filter_node(self, state: Ports, node: Node) -> str | None:
        return _REASON if node.ports and _clash(_by_number(state), node.ports) else None

    def hint(self, pod: Pod, change: Change) -> bool:
        return change.topic == Topic.NODE_ADDED or _clash(_by_number(pod.shape.ports), change.old.shape.ports)

    def keys_awaited(self, pod: Pod) -> HintKeys:
        return [port.number for port in pod.shape.ports]

    def keys_given(self, change: Change) -> HintKeys:
        return ANY_KEY if change.topic == Topic.NODE_ADDED else self.keys_awaited(change.old)


def _by_number(ports: Ports) -> dict[int, list[HostPort]]:
    grouped: dict[int, list[HostPort]] = {}
    for port in ports:
        grouped.setdefault(port.number, []).append(port)
    return grouped


def _clash(wanted: dict[int, list[HostPort]], taken: Iterable[HostPort]) -> bool:
    return any(port.clashes_with(other) for other in taken for port in wanted.get(other.number, ()))
