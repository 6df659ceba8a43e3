"""The room that each level of each topology has in one domain."""

from collections.abc import Iterator

import numpy as np

from roadstead.cluster.node_state import NodeState
from roadstead.cluster.state import Cluster
from roadstead.explain.answers import LevelRow
from roadstead.migration.eligibility import is_tied_to_node
from roadstead.model.quantity import CPU, GPU
from roadstead.model.shape import LOWEST_PRIORITY
from roadstead.placement.plugins.resources_fit import room_column
from roadstead.topology.domains import domains_of, usable_nodes
from roadstead.topology.rules import Layout, hypernode_layout, levels_of
from roadstead_schemas.topology import HyperNode, Topology


def level_rows(cluster: Cluster) -> Iterator[LevelRow]:
    layouts = {name: Layout(levels_of(each)) for name, each in sorted(cluster.objects.of(Topology).items())}
    if cluster.objects.of(HyperNode):
        layouts["HyperNodes"] = hypernode_layout(cluster.objects)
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


def _is_idle(node: NodeState) -> bool:
    """With all its GPUs free or, if it has none, with no pods but those that every node has."""
    if node.claims:
        return False
    if node.allocatable.get(GPU):
        return not node.devices and not node.used.get(GPU)
    return all(map(is_tied_to_node, node.pods.values()))
