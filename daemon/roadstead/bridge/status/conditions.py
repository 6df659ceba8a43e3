"""The conditions of a custom resource."""

from datetime import UTC, datetime

from roadstead.bridge.pod_status import Document

_MAX_MESSAGE_LENGTH = 4096


def now() -> str:
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"


class Conditions:
    """Those that others have written stay as they are."""

    def __init__(self, document: Document) -> None:
        self._generation = document["metadata"].get("generation", 0)
        self._by_type = {each["type"]: each for each in (document.get("status") or {}).get("conditions", ())}

    def __getitem__(self, kind: str) -> Document:
        found: Document = self._by_type.get(kind, {})
        return found

    def holds(self, kind: str) -> bool:
        return self[kind].get("status") == "True"

    def set(self, kind: str, holds: bool, reason: str, message: str) -> None:
        old, status = self[kind], str(holds)
        self._by_type[kind] = {
            "type": kind,
            "status": status,
            "reason": reason,
            "message": message[:_MAX_MESSAGE_LENGTH],
            "observedGeneration": self._generation,
            "lastTransitionTime": old.get("lastTransitionTime") if old.get("status") == status else now(),
        }

    def listed(self) -> list[Document]:
        return list(self._by_type.values())
