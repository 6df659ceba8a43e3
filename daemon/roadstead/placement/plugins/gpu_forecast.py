"""What free room is worth to the GPU pods that are expected. Amounts of GPU are in thousandths.

Every sum across nodes or along a matrix is of whole numbers, which doubles add exactly in any order. The
rest is arithmetic on one node at a time, so no result depends on the order of the rows.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from roadstead.cluster.columns import Column, Rows
from roadstead.cluster.gpu_mix import Kind, Weights
from roadstead.cluster.table import NodeTable
from roadstead.model.pod import WHOLE_GPU
from roadstead.model.selectors import NodeRule
from roadstead.plugins import Array, Nodes

# A gap stays open for about this many arrivals, so one that only a rare share fits counts as mostly lost.
PATIENCE = 16
# The number of node rules, and of kinds with several GPUs, whose supply is watched.
MAX_WATCHED = 12
PRICE_STEPS = 2**16


class Room(NamedTuple):
    """What is free, with one value for each of some nodes."""

    cpu: Array
    memory: Array
    gpu: Array
    untouched: Array

    def at(self, rows: Rows) -> "Room":
        return Room(*(amounts[rows] for amounts in self))

    def less(self, kind: Kind, opened: int) -> "Room":
        cpu, memory, gpu, untouched = self
        return Room(cpu - kind.cpu_milli, memory - kind.memory, gpu - kind.gpu_milli, untouched - opened)


class Forecast:
    """All that follows from one state of the mix."""

    def __init__(self, table: NodeTable, weights: Weights) -> None:
        self.weights = weights
        total = sum(kind.gpu_milli * weight for kind, weight in weights)
        # Each kind's share of the demand for GPUs.
        demand = {kind: kind.gpu_milli * weight / total for kind, weight in weights}
        self.waste = _waste_by_gap(weights)
        self._cpu = _Starvation([(kind.cpu_milli / kind.gpu_milli, share) for kind, share in demand.items()])
        self._memory = _Starvation([(kind.memory / kind.gpu_milli, share) for kind, share in demand.items()])
        self.selective = SelectivePods(table, demand)
        self.large = LargePods(table, demand)

    def stranded(self, room: Room) -> Array:
        """The free GPU that the node's CPU or memory could not keep busy."""
        stranded: Array = np.maximum(self._cpu.of(room.gpu, room.cpu), self._memory.of(room.gpu, room.memory))
        return stranded


def _waste_by_gap(weights: Weights) -> Array:
    """For each amount that can be free on one device, how much of it is expected to stay unused.

    A gap takes the next pod that fits, and what that leaves is a gap again. So 0.5 is worth more than
    0.6 where pods ask for halves, and nothing where they all ask for 0.7.
    """
    by_size: Counter[int] = Counter()
    for kind, weight in weights:
        by_size[min(kind.gpu_milli, WHOLE_GPU)] += weight
    sizes, rates = np.array(sorted(by_size.items()) or [(WHOLE_GPU, 1)]).T
    closing_rate = rates.sum() / PATIENCE
    free = np.arange(WHOLE_GPU + 1)
    filled = np.zeros(WHOLE_GPU + 1, dtype=np.int64)
    # Gaps that differ by less than the smallest size do not depend on each other.
    for first in range(sizes[0], WHOLE_GPU + 1, sizes[0]):
        block = slice(first, first + sizes[0])
        left = free[block, np.newaxis] - sizes
        fitting = rates * (left >= 0)
        gains = fitting * (sizes * PRICE_STEPS + filled[np.maximum(left, 0)])
        filled[block] = gains.sum(axis=1) // (fitting.sum(axis=1) + closing_rate)
    waste: Array = free - filled / PRICE_STEPS
    return waste


class _Starvation:
    """For one resource: the GPU left idle if a node were filled with one kind, averaged over the demand."""

    def __init__(self, appetites: list[tuple[float, float]]) -> None:
        """Each kind's need for each thousandth of a GPU, with its share of the demand."""
        self._needs, shares = np.array(sorted(each for each in appetites if each[0])).reshape(-1, 2).T
        self._hungrier = _sums_from(shares)
        self._fed_by_one = _sums_from(shares / self._needs)

    def of(self, gpu: Array, resource: Array) -> Array:
        first_starved = self._needs.searchsorted(resource / np.maximum(gpu, 1))
        idle: Array = gpu * self._hungrier[first_starved] - resource * self._fed_by_one[first_starved]
        return idle


def _sums_from(values: Array) -> Array:
    return np.append(values[::-1].cumsum()[::-1], 0)


class SelectivePods:
    """The pods that accept only some nodes, as those that need one model of GPU do."""

    def __init__(self, table: NodeTable, demand: dict[Kind, float]) -> None:
        by_rule: dict[NodeRule, float] = {}
        for kind, share in demand.items():
            if kind.rule is not None:
                by_rule[kind.rule] = by_rule.get(kind.rule, 0) + share
        rules = sorted(by_rule, key=by_rule.__getitem__, reverse=True)[:MAX_WATCHED]
        self._shares = np.array([by_rule[rule] for rule in rules])
        self._accepted = _accepted_by(table, rules)

    def prices(self, everywhere: Room, rows: Rows) -> Array | int:
        """What they lose for each thousandth of a GPU that is taken on these nodes."""
        if not len(self._shares):
            return 0
        accepted = self._accepted.read()
        prices = _prices(self._shares, np.einsum("kn,n->k", accepted, everywhere.gpu), everywhere)
        by_node: Array = np.minimum(np.einsum("k,kn->n", prices, accepted)[rows] / PRICE_STEPS, 1)
        return by_node


class LargePods:
    """The pods that need several untouched GPUs on one node."""

    def __init__(self, table: NodeTable, demand: dict[Kind, float]) -> None:
        large = (kind for kind in demand if kind.gpu_milli > WHOLE_GPU)
        kinds = sorted(large, key=demand.__getitem__, reverse=True)[:MAX_WATCHED]
        self._shares = np.array([demand[kind] for kind in kinds])
        self._gpus = np.array([kind.gpu_milli // WHOLE_GPU for kind in kinds], dtype=np.float64)
        # A need of nothing becomes one that any room meets countless times.
        self._cpu = np.array([[kind.cpu_milli or 2**-20] for kind in kinds], dtype=np.float64)
        self._memory = np.array([[kind.memory or 2**-20] for kind in kinds], dtype=np.float64)
        self._accepted = _accepted_by(table, [kind.rule for kind in kinds])

    def losses(self, everywhere: Room, kind: Kind, openings: Sequence[int]) -> Array:
        """What they lose on each node if it takes this pod, for each number of devices that it might open."""
        losses = np.zeros((len(openings), len(everywhere.gpu)))
        if not len(self._shares) or not len(rows := np.flatnonzero(everywhere.untouched > 1)):
            return losses
        room = everywhere.at(rows)
        before = self._places(room) * self._accepted.read().take(rows, axis=1)
        supply = before.sum(axis=1) * self._gpus * WHOLE_GPU
        worth = _prices(self._shares, supply, everywhere) * self._gpus
        for loss, opened in zip(losses, openings, strict=True):
            lost = np.maximum(before - self._places(room.less(kind, opened)), 0)
            loss[rows] = np.einsum("k,kn->n", worth, lost) * (WHOLE_GPU / PRICE_STEPS)
        return losses

    def _places(self, room: Room) -> Array:
        """How many pods of each kind each node has room for."""
        fed = np.minimum((room.cpu + 0.5) / self._cpu, (room.memory + 0.5) / self._memory)
        places: Array = np.floor(np.minimum(fed, room.untouched / self._gpus[:, np.newaxis]))
        return places


def _prices(shares: Array, supply: Array, everywhere: Room) -> Array:
    """The chance, in steps, that pods with these shares of the demand miss what is taken from their supply.

    It is certain once their share of the demand reaches their share of the free GPUs, and falls quickly
    below that, so plenty is not hoarded.
    """
    pressure = np.minimum(shares * everywhere.gpu.sum() / np.maximum(supply, 1), 1)
    prices: Array = np.floor(pressure * pressure * PRICE_STEPS)
    return prices


def _accepted_by(table: NodeTable, rules: Sequence[NodeRule | None]) -> Column:
    """For each rule, 1 for each node that it accepts."""

    def many(rows: Rows) -> Array:
        nodes = Nodes(table, rows)
        return np.array([nodes.matching_rule(rule or NodeRule((), None)) for rule in rules], dtype=np.float64)

    return Column(table.edits, many)
