"""Kubernetes Events, which are what `kubectl describe` shows.

Clusters keep them in a store of their own, which may stall while the rest works. So nothing waits for an
Event, and their requests have slots of their own.
"""

import asyncio
import hashlib
import socket
from datetime import UTC, datetime
from functools import lru_cache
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
        self._controller, self._instance = scheduler_name, socket.gethostname()
        self._waiting: asyncio.Queue[tuple[Notice, datetime]] = asyncio.Queue(_MAX_WAITING)
        self.dropped = 0

    def post(self, notice: Notice) -> None:
        """Writes it later. It is lost if the bridge dies first."""
        self.post_unredacted(notice._replace(note=self._redactor.redact(notice.note, notice.subject)))

    def post_unredacted(self, notice: Notice) -> None:
        """For a note that names nothing but its subject and a node."""
        try:
            self._waiting.put_nowait((notice, datetime.now(UTC)))
        except asyncio.QueueFull:
            self.dropped += 1

    async def run(self) -> None:
        async with anyio.create_task_group() as tasks:
            for _ in range(_WRITERS):
                tasks.start_soon(self._write_posted)

    async def until_written(self) -> None:
        await self._waiting.join()

    async def _write_posted(self) -> None:
        while True:
            notice, at = await self._waiting.get()
            path = _path_for(notice.subject.partition("/")[0])
            reply = await self._caller.call("POST", path, self._event_for(notice, at))
            self.dropped += not reply.ok and b'"AlreadyExists"' not in reply.body
            self._waiting.task_done()

    def _event_for(self, notice: Notice, at: datetime) -> dict[str, object]:
        subject, uid, reason, note, occasion, kind, api_version = notice
        namespace, _, name = subject.partition("/")
        digest = hashlib.blake2s(f"{uid} {reason} {occasion}".encode()).hexdigest()
        return {
            "metadata": {"name": f"{name[:200].rstrip('.-')}.{digest[:16]}"},
            "eventTime": at.isoformat("T", "microseconds"),
            "type": "Warning" if reason in _WARNINGS else "Normal",
            "reason": reason,
            "action": _ACTIONS.get(reason, reason),
            "note": note.encode()[:_MAX_NOTE_BYTES].decode(errors="ignore"),
            "regarding": {
                "apiVersion": api_version,
                "kind": kind,
                "namespace": namespace,
                "name": name,
                "uid": uid,
            },
            "reportingController": self._controller,
            "reportingInstance": self._instance,
        }


@lru_cache(maxsize=1024)
def _path_for(namespace: str) -> str:
    return path_to("events", f"{namespace}/", root="/apis/events.k8s.io/v1")
