"""Long computations that change nothing, and between whose parts the engine may take steps."""

from collections.abc import Generator, Iterator, Sequence
from typing import TypeVar

ResultT = TypeVar("ResultT")
ItemT = TypeVar("ItemT")

# It yields wherever it may be paused, which is never inside a plan, and returns its result.
Pausable = Generator[None, None, ResultT]

_SLICE = 100


def at_once(computation: Pausable[ResultT]) -> ResultT:
    try:
        while True:
            next(computation)
    except StopIteration as end:
        result: ResultT = end.value
        return result


def slices(items: Sequence[ItemT], size: int = _SLICE) -> Iterator[Sequence[ItemT]]:
    return (items[start : start + size] for start in range(0, len(items), size))
