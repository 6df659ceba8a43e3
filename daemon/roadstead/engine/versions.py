"""Which version of each object was seen last. A broker redelivers, so the watch's order cannot be trusted."""

from collections import OrderedDict, defaultdict
from typing import Any

import msgspec
from msgspec import Struct

from roadstead.cluster.controller import Controller
from roadstead_schemas.meta import ObjectMeta

_MAX_DELETED_UIDS = 50_000


class Version(Struct, frozen=True, array_like=True, gc=False):
    uid: str | None
    number: int | None
    source: str | None

    @classmethod
    def after(
        cls, known: "Version | None", uid: str | None, number: int | None, source: str | None
    ) -> "Version":
        """What an update leaves out stays as it was."""
        if known is None:
            return cls(uid, number, source)
        return cls(uid or known.uid, known.number if number is None else number, source)

    def is_of(self, metadata: ObjectMeta) -> bool:
        """An object with no uid goes by its name."""
        return not self.uid or not metadata.uid or self.uid == metadata.uid


class _Saved(Struct, frozen=True):
    # Versions by kind and key. They are converted one by one, since msgspec holds the GIL.
    known: dict[str, Any]
    deleted: list[str]


class Versions(Controller):
    name = "versions"

    def __init__(self) -> None:
        # By kind and key. It includes objects that were announced but could never be read.
        self.known: defaultdict[str, dict[str, Version]] = defaultdict(dict)
        self._deleted: OrderedDict[str, None] = OrderedDict()

    def is_stale(self, known: Version | None, uid: str | None, number: int | None) -> bool:
        if uid in self._deleted:
            return True
        return known is not None and number is not None and known.number is not None and number < known.number

    def bury(self, uid: str | None) -> None:
        if uid:
            self._deleted[uid] = None
            if len(self._deleted) > _MAX_DELETED_UIDS:
                self._deleted.popitem(last=False)

    def unbury(self, uid: str | None) -> None:
        self._deleted.pop(uid or "", None)

    def save(self) -> _Saved:
        return _Saved({kind: dict(versions) for kind, versions in self.known.items()}, list(self._deleted))

    def load(self, saved: Any) -> None:
        state = msgspec.convert(saved, _Saved)
        for kind, versions in state.known.items():
            self.known[kind] = {key: msgspec.convert(each, Version) for key, each in versions.items()}
        self._deleted = OrderedDict.fromkeys(state.deleted)


def version_number(metadata: ObjectMeta) -> int | None:
    text = metadata.resource_version
    return int(text) if text and len(text) < 20 and text.isascii() and text.isdigit() else None
