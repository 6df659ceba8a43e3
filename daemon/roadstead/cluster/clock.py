"""Time as the engine is told it."""

from dataclasses import dataclass
from typing import NamedTuple


@dataclass(slots=True)
class Clock:
    # Timers run on this. It stands still while the daemon is down or a relist is open.
    now_ms: int = 0
    # The driver's monotonic time, which only stands still while the daemon is down.
    elapsed_ms: int = 0
    # Unix time, for stamping decisions and for comparing with the times in manifests.
    wall_ms: int = 0


class Deadline(NamedTuple):
    at_ms: int
    # True for what would come again for ever: a flush, an error retry, a round that changes nothing.
    periodic: bool = False
