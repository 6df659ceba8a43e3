"""Arrays with a value for each node, which catch up with the cluster when they are read.

Whatever changes a node notes its row in a log. A column remembers how far it has read that log and
recomputes only those rows, so a column that nobody reads costs nothing, and a plan that is rolled
back needs no special care.
"""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from roadstead.cluster.node_state import NodeState

Array = NDArray[Any]
Mask = NDArray[np.bool_]
Rows = NDArray[np.intp] | slice
ValueT = TypeVar("ValueT")

EVERY_ROW = slice(None)
# Up to here a double holds 100 times an amount, and floors its quotient by another, exactly.
EXACT_AS_FLOAT = 2**46
_FEW_ROWS = 12


class RowLog:
    def __init__(self, states: list[NodeState]) -> None:
        self.states = states
        self.end = 0
        self._rows: list[int] = []

    def note(self, row: int) -> None:
        self._rows.append(row)
        self.end += 1
        if not self.end % 4096 and len(self._rows) > (kept := 4096 + 2 * len(self.states)):
            del self._rows[:-kept]

    def since(self, position: int) -> Sequence[int] | None:
        """The rows noted after `position` that still exist, or None if the log no longer reaches it."""
        behind = self.end - position
        size = len(self.states)
        if behind == 1 and position >= 0 and self._rows[-1] < size:
            return self._rows[-1:]
        if behind > len(self._rows) or position < 0:
            return None
        return [row for row in set(self._rows[len(self._rows) - behind :]) if row < size]


class Column:
    """The last axis is the node's row. `one` is a short cut for a few rows; it must agree with `many`."""

    def __init__(
        self, log: RowLog, many: Callable[[Rows], Array], one: Callable[[NodeState], Any] | None = None
    ) -> None:
        self._log = log
        self._many = many
        self._one = one
        self._position = -1
        self._values: Array = np.empty(0)

    def read(self) -> Array:
        """Valid until the cluster next changes. Never write to it."""
        if self._position != self._log.end:
            self._catch_up()
            self._position = self._log.end
        return self._values

    def forget(self) -> None:
        self._position = -1

    def _catch_up(self) -> None:
        states = self._log.states
        rows = self._log.since(self._position)
        if rows is None or 2 * len(rows) > len(states) + _FEW_ROWS:
            self._values = self._many(EVERY_ROW)
            return
        if self._values.shape[-1] != len(states):
            self._values = _resized(self._values, len(states))
        if self._one is not None and len(rows) <= _FEW_ROWS:
            for row in rows:
                self._values[row] = self._one(states[row])
        elif rows:
            self._update(rows)

    def _update(self, rows: Sequence[int]) -> None:
        index = np.array(rows, dtype=np.intp)
        self._values[..., index] = self._many(index)


class AmountColumns(Column):
    """Several integers for each node: as doubles while that is exact, and as Python integers beyond.

    `read` must give first the amount that the others are at most 100 times.
    """

    def __init__(self, log: RowLog, read: Callable[[NodeState], tuple[int, ...]]) -> None:
        super().__init__(log, self._read_all)
        self._read = read

    def _read_all(self, _: Rows) -> Array:
        amounts = [self._read(state) for state in self._log.states or [NodeState("")]]
        wide = max(amounts)[0] > EXACT_AS_FLOAT
        return np.array(amounts, dtype=object if wide else np.float64).T[:, : len(self._log.states)].copy()

    def _update(self, rows: Sequence[int]) -> None:
        amounts = [self._read(self._log.states[row]) for row in rows]
        if max(amounts)[0] > EXACT_AS_FLOAT and self._values.dtype != object:
            self._values = self._read_all(EVERY_ROW)
        elif len(rows) == 1:
            self._values[:, rows[0]] = amounts[0]
        else:
            self._values.T[rows] = amounts


class Coefficients(Column):
    """Several numbers for each node, in single precision, for estimates. Both readers must agree."""

    def __init__(
        self,
        log: RowLog,
        read_all: Callable[[list[NodeState]], Array],
        read: Callable[[NodeState], Sequence[float]],
    ) -> None:
        super().__init__(log, lambda _: read_all(log.states).astype(np.float32))
        self._read = read

    def _update(self, rows: Sequence[int]) -> None:
        for row in rows:
            self._values[:, row] = self._read(self._log.states[row])


class Codes(Column, Generic[ValueT]):
    """A hashable value for each node, as an index into `values`. Code 0 is None."""

    def __init__(self, log: RowLog, read: Callable[[NodeState], ValueT | None]) -> None:
        super().__init__(log, self._codes_of)
        self._read = read
        self.values: list[ValueT | None] = [None]
        self.codes: dict[ValueT | None, int] = {None: 0}

    def _catch_up(self) -> None:
        if len(self.values) > 2 * len(self._log.states) + 64:
            self.values, self.codes = [None], {None: 0}
            self.forget()
        super()._catch_up()

    def _codes_of(self, rows: Rows) -> Array:
        values = [self._read(state) for state in states_at(self._log.states, rows)]
        for value in values:
            if value not in self.codes:
                self.codes[value] = len(self.values)
                self.values.append(value)
        return np.array([self.codes[value] for value in values], dtype=np.intp)

    def map(self, function: Callable[[ValueT | None], Any], rows: Rows) -> Array:
        """The function's result for each row, computed once for each distinct value."""
        codes = self.read()[rows]
        return np.array([function(value) for value in self.values])[codes]


class Recent(Generic[ValueT]):
    """A cache that drops what was used longest ago."""

    def __init__(self, capacity: Callable[[], int]) -> None:
        self._capacity = capacity
        self._items: OrderedDict[Hashable, ValueT] = OrderedDict()
        # Until then the order is not kept up, which would hash each key twice.
        self._has_been_full = False

    def __len__(self) -> int:
        return len(self._items)

    def get(self, key: Hashable) -> ValueT | None:
        item = self._items.get(key)
        if item is not None and self._has_been_full:
            self._items.move_to_end(key)
        return item

    def put(self, key: Hashable, item: ValueT) -> ValueT:
        self._items[key] = item
        while len(self._items) > self._capacity():
            self._items.popitem(last=False)
            self._has_been_full = True
        return item

    def clear(self) -> None:
        self._items.clear()


def states_at(states: list[NodeState], rows: Rows) -> list[NodeState]:
    return states if isinstance(rows, slice) else [states[row] for row in rows.tolist()]


def pick(values: Array, rows: Rows) -> Array:
    """`values[rows]`, which for an array of rows is slower."""
    return values[rows] if isinstance(rows, slice) else values.take(rows)


def highest(values: Array) -> Any:
    """`values.max()`, which is several times slower."""
    return values.item(values.argmax())


def lowest(values: Array) -> Any:
    return values.item(values.argmin())


def floor_divide(dividend: Array, divisor: Array | int) -> Array:
    """Exact for amounts of either type, and always in doubles, on which `//` is several times slower."""
    if dividend.dtype.hasobject:
        return (dividend // divisor).astype(np.float64)
    quotient: Array = dividend / divisor
    return np.floor(quotient, out=quotient)


def _resized(values: Array, size: int) -> Array:
    resized = np.zeros((*values.shape[:-1], size), dtype=values.dtype)
    kept = min(size, values.shape[-1])
    resized[..., :kept] = values[..., :kept]
    return resized
