"""Node-local results, shared by the pods whose plugins have equal states.

Each cached column holds a number for each node: minus infinity where a filter refuses, and otherwise
the sum of the absolute scores. Only the nodes that have changed since it was last read are redone.
"""

from typing import Any

import numpy as np

from roadstead.cluster.columns import EVERY_ROW, Column, Recent, Rows
from roadstead.cluster.table import NodeTable
from roadstead.placement.slots import FilterSlot, PluginError, ScorerSlot
from roadstead.plugins import Array, Node, Nodes, Reads

REFUSED = -np.inf

Checks = tuple[tuple[FilterSlot, Any], ...]
Ratings = tuple[tuple[ScorerSlot, Any], ...]
Stage = tuple[Checks, Ratings]

_MOST_SHAPES = 512
_MOST_CELLS = 2_000_000


class ShapeCache:
    def __init__(self, table: NodeTable) -> None:
        self._table = table
        self._layout = table.layout
        self._static: Recent[Column] = Recent(self._capacity)
        self._ranked: Recent[Column] = Recent(self._capacity)
        self._raw: Recent[Column] = Recent(self._capacity)
        # The hashes of shapes that have been seen once. Only a second pod makes a column worth its memory.
        self._glimpsed: set[int] = set()

    def ranked(self, static: Stage, local: Stage) -> Array:
        """The sums less the name penalties, so that the largest is the best node."""
        table = self._table
        if self._layout != table.layout:
            self._layout = table.layout
            self._ranked.clear()
        key = (static, local)
        if (column := self._ranked.get(key)) is not None:
            return column.read()
        base = self._static.get(static) or self._static.put(
            static, Column(table.edits, lambda rows: _summed(static, Nodes(table, rows), None))
        )
        sums = _Sums(table, base, local)
        if (glimpse := hash(key)) in self._glimpsed:
            return self._ranked.put(key, Column(table.touches, sums.many, sums.one)).read()
        if len(self._glimpsed) > 8 * _MOST_SHAPES:
            self._glimpsed.clear()
        self._glimpsed.add(glimpse)
        return sums.many(EVERY_ROW)

    def mapped(self, slot: ScorerSlot, state: Any) -> Array:
        """The scores of a node-local scorer that still have to be reduced."""
        table = self._table
        log = table.edits if slot.reads is Reads.NODE else table.touches
        column = self._raw.get((slot, state)) or self._raw.put(
            (slot, state), Column(log, lambda rows: slot.mapped(state, Nodes(table, rows)).copy())
        )
        return column.read()

    def _capacity(self) -> int:
        return max(16, min(_MOST_SHAPES, _MOST_CELLS // (len(self._table.states) + 1)))


class _Sums:
    """One shape's results, on top of those that depend on the Node objects alone."""

    __slots__ = ("_base", "_local", "_penalties", "_table")

    def __init__(self, table: NodeTable, base: Column, local: Stage) -> None:
        self._table = table
        self._base = base
        self._local = local
        self._penalties = table.name_penalties()

    def many(self, rows: Rows) -> Array:
        return _summed(self._local, Nodes(self._table, rows), self._base.read()[rows] - self._penalties[rows])

    def one(self, node: Node) -> float:
        checks, ratings = self._local
        total: float = self._base.read().item(node.row) - self._penalties.item(node.row)
        slot: FilterSlot | ScorerSlot
        try:
            for slot, state in checks:
                if slot.plugin.filter_node(state, node):
                    return REFUSED
            for slot, state in ratings:
                total += slot.weight * slot.plugin.score_node(state, node)
        except Exception as error:
            raise PluginError(slot.name, error) from error
        return total


def _summed(stage: Stage, nodes: Nodes, start: Array | None) -> Array:
    checks, ratings = stage
    total = np.zeros(len(nodes)) if start is None else start
    refused = np.zeros(len(total), dtype=np.bool_)
    for check, state in checks:
        check.refuse(state, nodes, refused)
    count = np.count_nonzero(refused)
    for rating, state in ratings if count < len(total) else ():
        scores = rating.mapped(state, nodes)
        total += scores if rating.weight == 1 else scores * rating.weight
    if count:
        np.putmask(total, refused, REFUSED)
    return total
