"""Which nodes have each label or resource, so that a rare name costs no pass over all nodes."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping

from roadstead.cluster.columns import RowLog
from roadstead.cluster.node_state import NodeState

_NOTHING: Mapping[str, object] = {}


class KeyIndex:
    """Like a column, it catches up with the nodes when it is read."""

    def __init__(self, edits: RowLog, read: Callable[[NodeState], Mapping[str, object]]) -> None:
        self._edits = edits
        self._read = read
        self._position = -1
        self._by_row: list[Mapping[str, object]] = []
        self._rows: defaultdict[str, set[int]] = defaultdict(set)

    def rows_with(self, key: str) -> Collection[int]:
        if self._position != self._edits.end:
            self._catch_up()
        return self._rows.get(key, ())

    def _catch_up(self) -> None:
        states, by_row = self._edits.states, self._by_row
        rows, self._position = self._edits.since(self._position), self._edits.end
        while len(by_row) > len(states):
            self._file(len(by_row) - 1, _NOTHING)
            by_row.pop()
        by_row += [_NOTHING] * (len(states) - len(by_row))
        for row in range(len(states)) if rows is None else rows:
            self._file(row, self._read(states[row]))

    def _file(self, row: int, new: Mapping[str, object]) -> None:
        old, self._by_row[row] = self._by_row[row], new
        for key in old.keys() - new.keys() if old else ():
            self._rows[key].remove(row)
            if not self._rows[key]:
                del self._rows[key]
        for key in new:
            self._rows[key].add(row)
