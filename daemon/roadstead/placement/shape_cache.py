"""Node-local results, shared by the pods whose plugins have equal states.

Each cached column holds a number for each node: minus infinity where a filter refuses, and otherwise
the sum of the absolute scores. Only the nodes that have changed since it was last read are redone.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from roadstead.cluster.columns import Column, Recent, Rows
from roadstead.cluster.table import NodeTable
from roadstead.placement.slots import FilterSlot, PluginError, ScorerSlot
from roadstead.plugins import Array, Node, Nodes, Reads

REFUSED = -np.inf

Checks = tuple[tuple[FilterSlot, Any], ...]
Ratings = tuple[tuple[ScorerSlot, Any], ...]

_MOST_SHAPES = 512
_MOST_CELLS = 2_000_000


class ShapeCache:
    def __init__(self, table: NodeTable) -> None:
        self._table = table
        self._layout = table.layout
        self._static: Recent[Column] = Recent(self._capacity)
        self._ranked: Recent[Column] = Recent(self._capacity)
        self._raw: Recent[Column] = Recent(self._capacity)

    def ranked(self, static: tuple[Checks, Ratings], local: tuple[Checks, Ratings]) -> Array:
        """The sums less the name penalties, so that the largest is the best node."""
        if self._layout != self._table.layout:
            self._layout = self._table.layout
            self._ranked.clear()
        key = (static, local)
        return (self._ranked.get(key) or self._ranked.put(key, self._build_ranked(static, *local))).read()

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

    def _build_ranked(self, static: tuple[Checks, Ratings], checks: Checks, ratings: Ratings) -> Column:
        table = self._table
        penalties = table.name_penalties()
        base = self._static.get(static) or self._static.put(
            static, Column(table.edits, self._summing(*static, start=lambda nodes: np.zeros(len(nodes))))
        )

        def one(node: Node) -> float:
            slot: FilterSlot | ScorerSlot
            total: float = base.read().item(node.row) - penalties.item(node.row)
            try:
                for slot, state in checks:
                    if slot.plugin.filter_node(state, node):
                        return REFUSED
                for slot, state in ratings:
                    total += slot.weight * slot.plugin.score_node(state, node)
            except Exception as error:
                raise PluginError(slot.name, error) from error
            return total

        def start(nodes: Nodes) -> Array:
            return base.read()[nodes.rows] - penalties[nodes.rows]

        return Column(table.touches, self._summing(checks, ratings, start), one)

    def _summing(
        self, checks: Checks, ratings: Ratings, start: Callable[[Nodes], Array]
    ) -> Callable[[Rows], Array]:
        def many(rows: Rows) -> Array:
            nodes = Nodes(self._table, rows)
            total = start(nodes)
            refused = np.zeros(len(total), dtype=np.bool_)
            for check, state in checks:
                check.refuse(state, nodes, refused)
            if not refused.all():
                for rating, state in ratings:
                    scores = rating.mapped(state, nodes)
                    total += scores if rating.weight == 1 else scores * rating.weight
            total[refused] = REFUSED
            return total

        return many
