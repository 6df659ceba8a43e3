"""The levels of each topology: the room that each has in one domain, and the domain of each node."""

from collections.abc import Iterator, Sequence

import numpy as np

from roadstead.cluster.node_state import NodeState
from roadstead.cluster.state import Cluster
from roadstead.explain.answers import LevelRow
from roadstead.explain.listing_answers import DomainRow
from roadstead.migration.eligibility import is_tied_to_node
from roadstead.model.quantity import CPU, GPU
from roadstead.model.shape import LOWEST_PRIORITY
from roadstead.placement.plugins.resources_fit import room_column
from roadstead.topology.domains import OUTSIDE, domains_of, usable_nodes
from roadstead.topology.rules import Layout, hypernode_layout, levels_of
from roadstead.wire.errors import InvalidFieldError, quoted
from roadstead_schemas.topology import HyperNode, Topology


def level_rows(cluster: Cluster) -> Iterator[LevelRow]:
    layouts = _layouts(cluster)
    if not (layouts and cluster.nodes):
        return
    nodes, claims = cluster.table.everything, cluster.level_against(LOWEST_PRIORITY)
    rooms = [nodes.column("idle", _is_idle), *(room_column(nodes, name, claims) for name in (GPU, CPU))]
    usable = usable_nodes(cluster)
    for name, layout in layouts.items():
        domains = domains_of(cluster, layout)
        for level, label in enumerate(layout.levels):
            idle, gpus, cpu = (domains.over_nodes(level, room.astype(np.float64) * usable) for room in rooms)
            roomiest = domains.name(level, np.lexsort((-cpu, -gpus, -idle))[0]) if len(idle) else None
            most = [int(each.max(initial=0)) for each in (idle, gpus, cpu)]
            yield LevelRow(name, label, len(idle), roomiest, most[0], most[1], most[2] / 1000)


def domains_at(cluster: Cluster, level: str, nodes: Sequence[NodeState]) -> list[str | None]:
    """`level` is TOPOLOGY/LEVEL. Raises InvalidFieldError."""
    topology, _, label = level.partition("/")
    if (layout := _layouts(cluster).get(topology)) is None or label not in layout.levels:
        known = [f"{name}/{each}" for name, layout in _layouts(cluster).items() for each in layout.levels]
        raise InvalidFieldError(
            "level", f"{quoted(level)} is not one of the levels: {', '.join(known) or 'none'}"
        )
    return _domain_names(cluster, layout, layout.levels.index(label), nodes) if nodes else []


def domains_of_node(cluster: Cluster, node: NodeState) -> Iterator[DomainRow]:
    for topology, layout in _layouts(cluster).items():
        domains = domains_of(cluster, layout)
        for level, label in enumerate(layout.levels):
            if (domain := domains.of_row.item(level, node.row)) != OUTSIDE:
                yield DomainRow(topology, label, domains.name(level, domain))


def _layouts(cluster: Cluster) -> dict[str, Layout]:
    layouts = {name: Layout(levels_of(each)) for name, each in sorted(cluster.objects.of(Topology).items())}
    if cluster.objects.of(HyperNode):
        layouts["HyperNodes"] = hypernode_layout(cluster.objects)
    return layouts


def _domain_names(
    cluster: Cluster, layout: Layout, level: int, nodes: Sequence[NodeState]
) -> list[str | None]:
    domains = domains_of(cluster, layout)
    names = domains.names(level)
    found = (domains.of_row.item(level, node.row) for node in nodes)
    return [None if domain == OUTSIDE else names[domain] for domain in found]


def _is_idle(node: NodeState) -> bool:
    """With all its GPUs free or, if it has none, with no pods but those that every node has."""
    if node.claims:
        return False
    if node.allocatable.get(GPU):
        return not node.devices and not node.used.get(GPU)
    return all(map(is_tied_to_node, node.pods.values()))
