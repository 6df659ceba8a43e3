"""All that affects decisions, taken with nothing in flight. Caches and counters for metrics are left out.

Journals store this, so a field is never renamed or removed, and a new one has a default.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from msgspec import Struct

from roadstead.model.pod import Pod
from roadstead.queueing.saved import SavedEntry
from roadstead_schemas import AnyObject

FORMAT = 2

# Encodes anything that holds a snapshot, since msgspec alone does not know `Manifests`.
encode = msgspec.json.Encoder(enc_hook=list).encode


class Manifests(Sequence[AnyObject]):
    """Makes a pod's manifest only when it is read, since making a million stops scheduling for seconds."""

    def __init__(self, objects: list[Any], pods: list[Pod]) -> None:
        self._objects, self._pods = objects, pods

    def __len__(self) -> int:
        return len(self._objects) + len(self._pods)

    def __iter__(self) -> Iterator[AnyObject]:
        yield from self._objects
        yield from (pod.manifest for pod in self._pods)

    def __getitem__(self, index: Any) -> Any:
        return list(self)[index]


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
    objects: Sequence[AnyObject]
    queue: list[SavedEntry]
    # What each controller saved, by its name.
    parts: dict[str, Any]
