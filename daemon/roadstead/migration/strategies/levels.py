"""Sorts nodes into hot and cold, by how much of each resource they use."""

import math
from collections.abc import Iterable, Mapping
from itertools import compress

import numpy as np

from roadstead.cluster.columns import Array, Mask
from roadstead.cluster.table import Nodes
from roadstead.migration.stays import Cause, Hindrance
from roadstead.settings.migration import Percentages

TOO_FEW_COLD = Hindrance(Cause.NO_DESTINATION, "too few nodes are under the low thresholds")


class Levels:
    """Each array has a line for each resource and a column for each node. Bounds are amounts, like usage."""

    def __init__(
        self,
        nodes: Nodes,
        usage: Mapping[str, Array],
        members: Mask,
        low: Percentages,
        high: Percentages,
        *,
        from_mean: bool = False,
    ) -> None:
        """With `from_mean`, the percentages are distances below and above the members' mean."""
        self.resources = sorted(usage)
        self.members = members
        self.usage = np.array([usage[name] for name in self.resources], dtype=np.float64)
        self._allocatable = np.array([nodes.allocatable(name) for name in self.resources], dtype=np.float64)
        means = [_mean(line[members]) for line in self._percentages()] if from_mean else None
        self.low = self._bounds(low, means, -1)
        self.high = self._bounds(high, means, 1)

    def cold(self) -> Mask:
        return self.members & (self.usage <= self.low).all(axis=0)

    def hot(self) -> Mask:
        return self.members & (self.usage > self.high).any(axis=0)

    def is_hot(self, row: int) -> bool:
        return bool(self.members[row] and (self.usage[:, row] > self.high[:, row]).any())

    def excessive(self, row: int) -> set[str]:
        """The resources that a member has too much of."""
        return set(compress(self.resources, (self.usage[:, row] > self.high[:, row]).tolist()))

    def excess_change(self, amounts: Array, row: int) -> Array:
        """For each node, how moving these amounts there from this row changes what is over the bounds."""
        moved, now = amounts[:, np.newaxis], self._excess(self.usage)
        change: Array = self._excess(self.usage + moved) - now + (self._excess(self.usage - moved) - now)[row]
        # What one node loses and a like one gains must come to nothing.
        return change.round(12)

    def amounts(self, by_resource: Mapping[str, int]) -> Array:
        return np.array([by_resource.get(name, 0) for name in self.resources], dtype=np.float64)

    def relieves(self, row: int, amounts: Array) -> bool:
        """Whether taking these amounts off the node lowers something that it has too much of."""
        return bool(self.members[row] and ((self.usage[:, row] > self.high[:, row]) & (amounts > 0)).any())

    def with_room_for(self, amounts: Array) -> Mask:
        return self.members & (self.usage + amounts[:, np.newaxis] <= self.high).all(axis=0)

    def shift(self, amounts: Array, source_row: int, target_row: int) -> None:
        self.usage[:, source_row] -= amounts
        self.usage[:, target_row] += amounts

    def loads(self, weights: Mapping[str, int]) -> Array:
        """The weighted sum of each node's percentages."""
        lines = zip(self.resources, self._percentages(), strict=True)
        return sum((weights.get(name, 1) * line for name, line in lines), np.zeros(len(self.members)))

    def _excess(self, usage: Array) -> Array:
        shares: Array = (np.maximum(usage - self.high, 0) / np.maximum(self._allocatable, 1)).sum(axis=0)
        return shares * self.members

    def _percentages(self) -> Array:
        return 100 * self.usage / np.maximum(self._allocatable, 1)

    def _bounds(self, stated: Percentages, means: list[float] | None, sign: int) -> Array:
        def percentage(index: int, name: str) -> float:
            if name not in stated:
                return 100
            return min(max(means[index] + sign * stated[name], 0), 100) if means else stated[name]

        percentages = np.array([percentage(*each) for each in enumerate(self.resources)], dtype=np.float64)
        return self._allocatable * percentages[:, np.newaxis] / 100


def _mean(values: Iterable[float]) -> float:
    """An exact sum, which does not depend on the order of the rows."""
    listed = list(values)
    return math.fsum(listed) / max(len(listed), 1)
