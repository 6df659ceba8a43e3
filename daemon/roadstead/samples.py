"""Internal. Metrics as plain data, so that the engine counts without knowing how they are served."""

from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(slots=True)
class Histogram:
    bounds: tuple[float, ...]
    # One count for each bound, not cumulative, and a last one for what exceeds them all.
    counts: list[int] = field(init=False)
    total: float = 0

    def __post_init__(self) -> None:
        self.counts = [0] * (len(self.bounds) + 1)

    @classmethod
    def exponential(cls, first: float, factor: float, count: int) -> "Histogram":
        return cls(tuple(first * factor**step for step in range(count)))

    def observe(self, value: float, times: int = 1) -> None:
        self.counts[bisect_left(self.bounds, value)] += times
        self.total += value * times


@dataclass(frozen=True, slots=True)
class Sample:
    """One metric under its full Prometheus name, with a value for each tuple of label values."""

    name: str
    kind: Literal["gauge", "counter", "histogram"]
    help: str
    labels: tuple[str, ...]
    values: Mapping[Any, float | Histogram]
