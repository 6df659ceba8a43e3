"""How much of one resource each node has and uses, in the forms that filters and scores want."""

from typing import NamedTuple

import numpy as np

from roadstead.cluster.columns import AmountColumns, Array, RowLog, Rows
from roadstead.cluster.node_state import NodeState


class Usage(NamedTuple):
    allocatable: Array
    # Up to the allocatable, so that `free` is never negative.
    requested: Array
    free: Array
    # The allocatable, or 1 where that is 0.
    divisor: Array
    # 100 times what is free by the requests that scoring assumes.
    unscored: Array
    # Whether every node has some.
    everywhere: bool


class UsageColumns(AmountColumns):
    def __init__(self, loads: RowLog, edits: RowLog, resource: str) -> None:
        super().__init__(loads, self._amounts_of)
        self._resource = resource
        self._edits = edits
        self._of_all: tuple[Array, int, Usage] | None = None

    def at(self, rows: Rows) -> Usage:
        values = self.read()
        if self._of_all is None or self._of_all[0] is not values or self._of_all[1] != self._edits.end:
            self._of_all = values, self._edits.end, Usage._make([*values, bool(np.all(values[0]))])
        usage = self._of_all[2]
        return (
            usage if isinstance(rows, slice) else Usage._make([*values.take(rows, axis=1), usage.everywhere])
        )

    def _amounts_of(self, node: NodeState) -> tuple[int, ...]:
        allocatable = node.allocatable.get(self._resource, 0)
        free = allocatable - node.used.get(self._resource, 0)
        unscored = allocatable - node.scored(self._resource)
        if free < 0 or unscored < 0:
            free, unscored = max(free, 0), max(unscored, 0)
        return allocatable, allocatable - free, free, allocatable or 1, 100 * unscored
