"""Kubernetes Events, which are what `kubectl describe` shows.

Clusters keep them in a store of their own, which may stall while the rest works. So nothing waits for an
Event, and their requests have slots of their own.
"""

import asyncio
import hashlib
import socket
from datetime import UTC, datetime
from typing import NamedTuple

import anyio

from roadstead.bridge.api import Api, path_to
from roadstead.bridge.caller import Caller, Slots
from roadstead.bridge.redaction import Redactor

_MAX_NOTE_BYTES = 1024
_MAX_WAITING = 50_000
_WRITERS = 8
_WARNINGS = {"FailedScheduling", "Pending", "Evicted", "OtherScheduler"}
_ACTIONS = {"Scheduled": "Binding", "FailedScheduling": "Scheduling", "Preempted": "Preempting"}


class Notice(NamedTuple):
    """Notices with the same `uid`, `reason` and `occasion` are one Event, however often they are written."""

    subject: str
    uid: str | None
    reason: str
    note: str
    occasion: str = ""
    kind: str = "Pod"
    api_version: str = "v1"


class Recorder:
    def __init__(self, api: Api, scheduler_name: str, redactor: Redactor) -> None:
        self._caller = Caller(Slots(api, _WRITERS), tries=2)
        self._redactor = redactor
        self._reporter = {"reportingController": scheduler_name, "reportingInstance": socket.gethostname()}
        self._waiting: asyncio.Queue[tuple[Notice, datetime]] = asyncio.Queue(_MAX_WAITING)
        self.dropped = 0

    def post(self, notice: Notice) -> None:
        """Writes it later. It is lost if the bridge dies first."""
        if self._waiting.full():
            self.dropped += 1
        else:
            note = self._redactor.redact(notice.note, notice.subject)
            self._waiting.put_nowait((notice._replace(note=note), datetime.now(UTC)))

    async def run(self) -> None:
        async with anyio.create_task_group() as tasks:
            for _ in range(_WRITERS):
                tasks.start_soon(self._write_posted)

    async def until_written(self) -> None:
        await self._waiting.join()

    async def _write_posted(self) -> None:
        while True:
            await self._write(*await self._waiting.get())
            self._waiting.task_done()

    async def _write(self, notice: Notice, at: datetime) -> None:
        namespace, _, name = notice.subject.partition("/")
        digest = hashlib.sha256(f"{notice.uid} {notice.reason} {notice.occasion}".encode()).hexdigest()
        regarding = {"kind": notice.kind, "namespace": namespace, "name": name, "uid": notice.uid}
        event = {
            "metadata": {"name": f"{name[:200].rstrip('.-')}.{digest[:16]}"},
            "eventTime": f"{at:%Y-%m-%dT%H:%M:%S.%fZ}",
            "type": "Warning" if notice.reason in _WARNINGS else "Normal",
            "reason": notice.reason,
            "action": _ACTIONS.get(notice.reason, notice.reason),
            "note": notice.note.encode()[:_MAX_NOTE_BYTES].decode(errors="ignore"),
            "regarding": regarding | {"apiVersion": notice.api_version},
            **self._reporter,
        }
        path = path_to("events", f"{namespace}/", root="/apis/events.k8s.io/v1")
        reply = await self._caller.call("POST", path, event)
        self.dropped += not reply.ok and b'"AlreadyExists"' not in reply.body
