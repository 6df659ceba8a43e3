"""How full each node is, in single precision, for the scorers' estimates. They share it to stay in cache."""

from functools import partial

import numpy as np

from roadstead.cluster.columns import Array, Coefficients
from roadstead.cluster.node_state import NodeState
from roadstead.cluster.table import NodeTable
from roadstead.placement.extensions import Estimator


def percentages(table: NodeTable, resources: tuple[str, ...]) -> Coefficients:
    """A row for each resource with the percentage that scoring takes to be unused, then a row for each
    with the percentage that one unit is, then one row: how much fuller the first resource is than the last.
    """
    read_all, read = partial(_percentages_of_all, resources), partial(_percentages_of, resources)
    return table.column(("percentages", resources), lambda: Coefficients(table.loads, read_all, read))


def _percentages_of_all(resources: tuple[str, ...], nodes: list[NodeState]) -> Array:
    if not resources:
        return np.zeros((1, len(nodes)))
    allocatable = np.array([[node.allocatable.get(name, 0) for node in nodes] for name in resources], float)
    scored = np.array([[node.scored(name) for node in nodes] for name in resources], float)
    used = np.array([[node.used.get(name, 0) for node in nodes] for name in resources], float)
    has_all = allocatable.all(axis=0)
    per_unit = has_all * 100 / np.maximum(allocatable, 1)
    unused = np.where(has_all, Estimator.MARGIN + np.maximum((allocatable - scored) * per_unit, 0), 100)
    taken = np.minimum(used * per_unit, 100)
    return np.vstack([unused, per_unit, taken[0] - taken[-1]])


def _percentages_of(resources: tuple[str, ...], node: NodeState) -> list[float]:
    unused, per_unit, used = [], [], []
    for resource in resources:
        if not (allocatable := node.allocatable.get(resource)):
            # This gives the highest ceilings, whatever the pod.
            return [100.0] * len(resources) + [0.0] * (len(resources) + 1)
        unit = 100 / allocatable
        left, taken = (allocatable - node.scored(resource)) * unit, node.used.get(resource, 0) * unit
        unused.append(Estimator.MARGIN + (left if left > 0 else 0))
        per_unit.append(unit)
        used.append(taken if taken < 100 else 100)
    return [*unused, *per_unit, used[0] - used[-1]] if used else [0.0]
