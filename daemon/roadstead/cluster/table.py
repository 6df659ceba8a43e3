"""The nodes as dense rows, and selections of those rows for plugins to judge."""

from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterator
from typing import Any, TypeVar, cast

import numpy as np

from roadstead.cluster.columns import (
    EVERY_ROW,
    AmountColumns,
    Array,
    Codes,
    Column,
    Mask,
    Recent,
    RowLog,
    Rows,
    states_at,
)
from roadstead.cluster.key_index import KeyIndex
from roadstead.cluster.node_state import ABSENT, NodeState
from roadstead.cluster.usage import Usage, UsageColumns
from roadstead.model.selectors import NodeRule, NodeTerm, Selector, holds
from roadstead_schemas.meta import Requirement
from roadstead_schemas.nodes import Taint

ColumnT = TypeVar("ColumnT", bound=Column)
ValueT = TypeVar("ValueT")

_MAX_COLUMNS = 256
_MAX_RANK_EDITS = 64
# Small enough that the ranks of 16 million nodes stay below one point of score.
RANK_STEP = 2.0**-24


class NodeTable:
    def __init__(self) -> None:
        self.states: list[NodeState] = []
        # `edits` has the rows whose Node object changed. `loads` adds those where what pods and claims hold
        # did, and `touches` those where anything else about a pod did, such as its status.
        self.edits, self.loads, self.touches = (RowLog(self.states) for _ in range(3))
        # Counts the times that rows came or went.
        self.layout = 0
        self.everything = Nodes(self, EVERY_ROW)
        self._columns: Recent[Column] = Recent(lambda: _MAX_COLUMNS)
        self._usage: Recent[UsageColumns] = Recent(lambda: _MAX_COLUMNS)
        self.resources = KeyIndex(self.edits, lambda state: state.allocatable)
        self.labels = KeyIndex(self.edits, lambda state: state.labels)
        self._names: list[str] = []
        self._penalties: Array | None = None
        self._rank_edits = 0

    def append(self, state: NodeState) -> None:
        state.row = len(self.states)
        self.states.append(state)
        self.note_edit(state)
        if (penalties := self._penalties_to_edit()) is not None:
            rank = bisect_left(self._names, state.name)
            self._names.insert(rank, state.name)
            self._penalties = np.append(
                penalties + (penalties >= rank * RANK_STEP) * RANK_STEP, rank * RANK_STEP
            )

    def remove(self, state: NodeState) -> None:
        """The last row moves into the gap."""
        row, last = state.row, self.states[-1]
        self.states[row], last.row = last, row
        self.note_edit(last)
        self.states.pop()
        state.row = ABSENT
        if (penalties := self._penalties_to_edit()) is not None:
            del self._names[bisect_left(self._names, state.name)]
            penalties = penalties - (penalties > penalties[row]) * RANK_STEP
            penalties[row] = penalties[-1]
            self._penalties = penalties[:-1]

    def note_edit(self, state: NodeState) -> None:
        if state.row != ABSENT:
            self.edits.note(state.row)
            self.loads.note(state.row)
            self.touches.note(state.row)

    def name_penalties(self) -> Array:
        """A fraction of a point that grows with the node's name. Taken off a score, it breaks ties."""
        if self._penalties is None:
            by_name = sorted(self.states, key=lambda state: state.name)
            self._names = [state.name for state in by_name]
            self._penalties = np.empty(len(by_name))
            self._penalties[[state.row for state in by_name]] = np.arange(len(by_name)) * RANK_STEP
        self._rank_edits = 0
        return self._penalties

    def column(self, key: Hashable, build: Callable[[], ColumnT]) -> ColumnT:
        """The column kept under this key, built if there is none."""
        return cast(ColumnT, self._columns.get(key) or self._columns.put(key, build()))

    def usage(self, resource: str) -> UsageColumns:
        return self._usage.get(resource) or self._usage.put(
            resource, UsageColumns(self.loads, self.edits, resource)
        )

    def codes(self, key: Hashable, read: Callable[[NodeState], ValueT | None]) -> Codes[ValueT]:
        """Codes for something that depends on the Node object alone."""
        return self.column(key, lambda: Codes(self.edits, read))

    def label(self, key: str) -> Codes[str]:
        """Valid until a node next changes."""
        if not self.labels.rows_with(key):
            return self.codes("absent label", lambda _: None)
        return self.codes(("label", key), lambda state: state.labels.get(key))

    def taints(self) -> Codes[tuple[Taint, ...]]:
        return self.codes("taints", lambda state: state.taints or None)

    def _penalties_to_edit(self) -> Array | None:
        self.layout += 1
        self._rank_edits += 1
        if self._rank_edits > _MAX_RANK_EDITS:
            self._penalties = None
        return self._penalties


class Nodes:
    """Some rows of the table. Each array has one value for each of them, in order, and is read-only."""

    __slots__ = ("rows", "table")

    def __init__(self, table: NodeTable, rows: Rows) -> None:
        self.table = table
        self.rows = rows

    def __len__(self) -> int:
        return len(self.table.states if isinstance(self.rows, slice) else self.rows)

    def __iter__(self) -> Iterator[NodeState]:
        return iter(states_at(self.table.states, self.rows))

    def where(self, mask: Mask) -> "Nodes":
        if np.count_nonzero(mask) == len(mask):
            return self
        return Nodes(self.table, mask.nonzero()[0] if isinstance(self.rows, slice) else self.rows[mask])

    def allocatable(self, resource: str) -> Array:
        return self.usage(resource).allocatable

    def requested(self, resource: str) -> Array:
        """What the node's pods request, up to its allocatable."""
        return self.usage(resource).requested

    def free(self, resource: str) -> Array:
        return self.usage(resource).free

    def has_label(self, key: str, *values: str) -> Mask:
        """Whether the node has the label, with one of these values if any are given."""
        return self.matching((Requirement(key=key, operator="In" if values else "Exists", values=values),))

    def column(self, key: Hashable, read: Callable[[NodeState], float]) -> Array:
        """A number of your own for each node. `read` runs again only when the node or its pods change."""
        table = self.table

        def build() -> Column:
            def many(rows: Rows) -> Array:
                return np.array([read(state) for state in states_at(table.states, rows)], dtype=np.float64)

            return Column(table.touches, many, read)

        return table.column(("own", key), build).read()[self.rows]

    def amounts(self, key: Hashable, read: Callable[[NodeState], tuple[int, ...]]) -> Array:
        """Exact integers, one array for each that `read` gives. The first must be the largest."""
        table = self.table
        amounts = table.column(key, lambda: AmountColumns(table.touches, read)).read()
        return amounts if self.rows is EVERY_ROW else amounts.take(self.rows, axis=1)  # type: ignore[arg-type]

    def usage(self, resource: str) -> Usage:
        return self.table.usage(resource).at(self.rows)

    def matching(self, selector: Selector) -> Mask:
        passed = np.ones(len(self), dtype=np.bool_)
        for requirement in selector:
            passed &= self._meeting(requirement, self.table.label(requirement.key))
        return passed

    def matching_term(self, term: NodeTerm) -> Mask:
        passed = self.matching(term.labels) & bool(term.labels or term.name)
        for requirement in term.name:
            passed &= self._meeting(requirement, self.table.codes("name", lambda state: state.name))
        return passed

    def matching_rule(self, rule: NodeRule) -> Mask:
        passed = self.matching(rule.selector)
        if rule.terms is not None:
            any_term = np.zeros(len(self), dtype=np.bool_)
            for term in rule.terms:
                any_term |= self.matching_term(term)
            passed &= any_term
        return passed

    def _meeting(self, requirement: Requirement, column: Codes[str]) -> Any:
        if requirement.operator in ("Gt", "Lt"):
            return column.map(lambda value: holds(requirement, value), self.rows)
        codes = column.read()[self.rows]
        if requirement.operator in ("Exists", "DoesNotExist"):
            return (codes != 0) == (requirement.operator == "Exists")
        # Looked up, since asking every distinct value would be a loop over the nodes for a host name.
        listed = np.zeros(len(column.values), dtype=np.bool_)
        listed[[column.codes[value] for value in requirement.values if value in column.codes]] = True
        return listed[codes] == (requirement.operator == "In")
