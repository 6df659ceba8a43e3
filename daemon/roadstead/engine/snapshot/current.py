"""All that affects decisions, taken with nothing in flight. Caches and counters for metrics are left out.

Journals store this, so a field is never renamed or removed, and a new one has a default.
"""

from typing import Any

from msgspec import Struct

from roadstead.queueing.saved import SavedEntry
from roadstead_schemas import AnyObject

FORMAT = 2


class Snapshot(Struct, frozen=True, kw_only=True):
    # Those of format 1 do not state it.
    format: int = 1
    now_ms: int
    elapsed_ms: int
    wall_ms: int
    epoch: str
    seq: int
    cycles: int
    pops: int
    arrivals: int
    # Pods have their defaults filled in, and bound GPU pods name their devices.
    objects: list[AnyObject]
    queue: list[SavedEntry]
    # What each controller saved, by its name.
    parts: dict[str, Any]
