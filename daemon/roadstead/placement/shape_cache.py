"""Node-local results, shared by the pods whose plugins have equal states.

Each cached column holds a number for each node: minus infinity where a filter refuses, and otherwise
the sum of the absolute scores. Only the nodes that have changed since it was last read are redone.
"""

from math import ceil
from typing import Any

import numpy as np

from roadstead.cluster.columns import EVERY_ROW, Column, Recent, Rows
from roadstead.cluster.table import RANK_STEP, NodeTable
from roadstead.placement.extensions import ReadsLoads
from roadstead.placement.slots import FilterSlot, PluginError, ScorerSlot
from roadstead.plugins import Array, Mask, Node, Nodes, Reads

REFUSED = -np.inf

Checks = tuple[tuple[FilterSlot, Any], ...]
Ratings = tuple[tuple[ScorerSlot, Any], ...]
Stage = tuple[Checks, Ratings]
Reasons = list[tuple[str, Mask]]

_MAX_SHAPES = 512
_MAX_CELLS = 2_000_000
# Redoing more rows than this costs more than an estimate.
_FRESH_ROWS = 6
_MAX_GUESSES = 8
_EXACT_AS_SINGLE = 2**24


class ShapeCache:
    """With `may_skip_nodes`, a filter is not asked about nodes that cannot win."""

    def __init__(self, table: NodeTable, *, may_skip_nodes: bool) -> None:
        self._table = table
        self._may_skip_nodes = may_skip_nodes
        self._layout = table.layout
        self._static: Recent[_Base] = Recent(self._capacity)
        self._reasons: Recent[tuple[int, Reasons]] = Recent(self._capacity)
        self._ranked: Recent[Column] = Recent(self._capacity)
        self._raw: Recent[Column] = Recent(self._capacity)
        # By the hash of each recent shape: where the log of changed rows ended when it was last seen.
        self._last_seen: dict[int, int] = {}

    def best(self, static: Stage, local: Stage) -> int | None:
        """The row with the highest sum, or None if all are refused."""
        behind = self._see((static, local))
        if (behind is None or behind > _FRESH_ROWS) and self._may_skip_nodes:
            row = self._sums(static, local).best_by_estimate()
            if row is not None:
                return row
        ranked = self._read(static, local, behind)
        row = int(ranked.argmax())
        return None if ranked.item(row) == REFUSED else row

    def column_of(self, static: Stage, local: Stage) -> Column | None:
        """The one that `ranked` reads, if this shape has one."""
        return self._ranked.get((static, local))

    def ranked(self, static: Stage, local: Stage) -> Array:
        """The sums less the name penalties, so that the largest is the best node."""
        return self._read(static, local, self._see((static, local)))

    def mapped(self, slot: ScorerSlot, state: Any) -> Array:
        """The scores of a node-local scorer that still have to be reduced."""
        table = self._table
        log = table.edits if slot.reads is Reads.NODE else table.touches
        column = self._raw.get((slot, state)) or self._raw.put(
            (slot, state), Column(log, lambda rows: slot.mapped(state, Nodes(table, rows)).copy())
        )
        return column.read()

    def reasons(self, slot: FilterSlot, state: Any) -> Reasons:
        """Why the filter refuses which of all the nodes."""
        table = self._table
        if slot.reads is not Reads.NODE:
            return slot.reasons(state, table.everything)
        known = self._reasons.get((slot, state))
        if known is None or known[0] != table.edits.end:
            reasons = [each for each in slot.reasons(state, table.everything) if each[1].any()]
            known = self._reasons.put((slot, state), (table.edits.end, reasons))
        return known[1]

    def _see(self, shape: tuple[Stage, Stage]) -> int | None:
        """How many rows have changed since the shape was last seen. It steers only what is cached."""
        if self._layout != self._table.layout:
            self._layout = self._table.layout
            self._ranked.clear()
        if len(self._last_seen) > 8 * _MAX_SHAPES:
            self._last_seen.clear()
        digest, now = hash(shape), self._table.loads.end
        before, self._last_seen[digest] = self._last_seen.get(digest), now
        return None if before is None else now - before

    def _read(self, static: Stage, local: Stage, behind: int | None) -> Array:
        """A column is kept only for a shape that comes often, since picking many rows costs more than all."""
        if behind is None or behind > 4 * _FRESH_ROWS + len(self._table.states) // 8:
            return self._sums(static, local).many(EVERY_ROW)
        if (column := self._ranked.get((static, local))) is not None:
            return column.read()
        sums = self._sums(static, local)
        plugins = [slot.plugin for slot, _ in local[0]] + [slot.plugin for slot, _ in local[1]]
        loads_suffice = all(isinstance(plugin, ReadsLoads) for plugin in plugins)
        log = self._table.loads if loads_suffice else self._table.touches
        return self._ranked.put((static, local), Column(log, sums.many, sums.one)).read()

    def _sums(self, static: Stage, local: Stage) -> "_Sums":
        base = self._static.get(static) or self._static.put(static, _Base(self._table, static))
        return _Sums(self._table, base, local)

    def _capacity(self) -> int:
        return max(16, min(_MAX_SHAPES, _MAX_CELLS // (len(self._table.states) + 1)))


class _Base:
    """The sums of the plugins that read the Node objects alone, less the name penalties."""

    def __init__(self, table: NodeTable, static: Stage) -> None:
        self._table = table
        self._sums = Column(table.edits, lambda rows: _summed(static, Nodes(table, rows), None))
        self._position = -1
        self._values: Array = np.empty(0)
        self._compact: dict[int, Array] = {}

    def read(self) -> Array:
        if self._position != self._table.edits.end:
            self._values = self._sums.read() - self._table.name_penalties()
            self._position = self._table.edits.end
            self._compact.clear()
        return self._values

    def compact(self, headroom: int) -> Array:
        """In the same order and with the same whole parts, but in single precision if that can be.

        It stays so when whole numbers up to `headroom` are added.
        """
        values = self.read()
        if headroom not in self._compact:
            steps = 2 ** len(values).bit_length()
            if (np.max(values, initial=0) + headroom + 1) * steps <= _EXACT_AS_SINGLE:
                penalties = self._table.name_penalties() / RANK_STEP / steps
                values = (self._sums.read() - penalties).astype(np.float32)
            self._compact[headroom] = values
        return self._compact[headroom]


class _Sums:
    """One shape's results, on top of a base."""

    __slots__ = ("_base", "_local", "_table")

    def __init__(self, table: NodeTable, base: _Base, local: Stage) -> None:
        self._table = table
        self._base = base
        self._local = local

    def many(self, rows: Rows) -> Array:
        return _summed(self._local, Nodes(self._table, rows), self._base.read()[rows].copy())

    def one(self, node: Node) -> float:
        checks, ratings = self._local
        total: float = self._base.read().item(node.row)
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

    def best_by_estimate(self) -> int | None:
        """The best row, or None if estimates cannot tell.

        A row whose exact sum is as high as every other row's ceiling is the best, so the answer is exact.
        """
        estimate: Array | None = None
        headroom = 0
        for slot, state in self._local[1]:
            ceiling = slot.estimator.ceiling(state) if slot.estimator else None
            if ceiling is None:
                return None
            if slot.weight != 1:
                ceiling *= slot.weight
            estimate = ceiling if estimate is None else np.add(estimate, ceiling, out=estimate)
            headroom += 100 * slot.weight
        if estimate is None:
            return None
        base = self._base.compact(headroom)
        ceilings = np.add(estimate, base, out=estimate if base.dtype is estimate.dtype else None)
        for _ in range(_MAX_GUESSES):
            row = int(ceilings.argmax())
            if (highest := ceilings.item(row)) == REFUSED:
                break
            exact = self.one(self._table.states[row])
            if exact == REFUSED:
                ceilings[row] = REFUSED
            elif excess := ceil(highest) - ceil(exact):
                ceilings[row] -= excess
            else:
                return row
        return None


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
