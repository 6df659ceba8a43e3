"""How long to wait between tries."""

from collections.abc import Iterator


def pauses(first: float = 0.05, longest: float = 2) -> Iterator[float]:
    pause = first
    while True:
        yield pause
        pause = min(2 * pause, longest)
