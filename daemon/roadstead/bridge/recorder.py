"""Kubernetes Events, which are what `kubectl describe` shows."""

import asyncio
import hashlib
import socket
from datetime import UTC, datetime
from typing import NamedTuple

from roadstead.bridge.api import path_to
from roadstead.bridge.caller import Caller, Slots

_LONGEST_NOTE_BYTES = 1024
_MOST_WAITING = 50_000
_WARNINGS = {"FailedScheduling", "Pending", "Evicted"}
_ACTIONS = {"Scheduled": "Binding", "FailedScheduling": "Scheduling", "Preempted": "Preempting"}


class Notice(NamedTuple):
    """Notices with the same `uid`, `reason` and `occasion` are one Event, however often they are written."""

    subject: str
    uid: str | None
    reason: str
    note: str
    occasion: str = ""
    kind: str = "Pod"


class Recorder:
    def __init__(self, slots: Slots, scheduler_name: str) -> None:
        self._caller = Caller(slots, tries=2)
        self._reporter = {"reportingController": scheduler_name, "reportingInstance": socket.gethostname()}
        self._waiting: asyncio.Queue[tuple[Notice, datetime]] = asyncio.Queue(_MOST_WAITING)
        self.dropped = 0

    def post(self, notice: Notice) -> None:
        """Writes it later, so that it does not hold up bindings. It is lost if the bridge dies first."""
        if self._waiting.full():
            self.dropped += 1
        else:
            self._waiting.put_nowait((notice, datetime.now(UTC)))

    async def write_posted(self) -> None:
        while True:
            await self.write(*await self._waiting.get())
            self._waiting.task_done()

    async def until_written(self) -> None:
        await self._waiting.join()

    async def write(self, notice: Notice, at: datetime | None = None) -> None:
        namespace, _, name = notice.subject.partition("/")
        digest = hashlib.sha256(f"{notice.uid} {notice.reason} {notice.occasion}".encode()).hexdigest()
        version = "batch/v1" if notice.kind == "Job" else "v1"
        regarding = {"kind": notice.kind, "namespace": namespace, "name": name, "uid": notice.uid}
        event = {
            "metadata": {"name": f"{name[:200].rstrip('.-')}.{digest[:16]}"},
            "eventTime": f"{at or datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}",
            "type": "Warning" if notice.reason in _WARNINGS else "Normal",
            "reason": notice.reason,
            "action": _ACTIONS.get(notice.reason, notice.reason),
            "note": notice.note.encode()[:_LONGEST_NOTE_BYTES].decode(errors="ignore"),
            "regarding": regarding | {"apiVersion": version},
            **self._reporter,
        }
        path = path_to("events", f"{namespace}/", root="/apis/events.k8s.io/v1")
        reply = await self._caller.call("POST", path, event)
        self.dropped += not reply.ok and b'"AlreadyExists"' not in reply.body
