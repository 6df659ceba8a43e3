"""Tells a bridge how workloads and queues stand, for it to write their status.

It only reads the engine, so reports are outside the journal and cannot change a decision. What has changed
many times since the last message is read once.
"""

import asyncio
from collections import OrderedDict, deque
from collections.abc import Iterable

import anyio
import msgspec
from msgspec.structs import replace

from roadstead.engine import Engine
from roadstead.quota.reports import is_reported, queue_reports, workload_report
from roadstead.service.start_reports import StartReports
from roadstead.wire.positions import Position
from roadstead.wire.reports import QueueReport, Report
from roadstead.workloads.model import Workload
from roadstead_schemas import Decision
from roadstead_schemas.decisions import Inadmissible

_PAUSE_SECONDS = 1
_PAUSE_IN_BACKLOG_SECONDS = 0.05
# A bridge that has missed three heartbeats is away, and reports would only fill its queue.
_SILENCE_SECONDS = 15
# The engine waits while a message is made. A workload costs ten, and one more for each pod.
_MAX_EFFORT, _EFFORT_PER_WORKLOAD = 2_000, 10
_BATCH_BYTES = 2**18
_HEAD_BYTES = 256

_encode = msgspec.json.Encoder().encode


class Reporter:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._workloads = engine.quota.workloads
        self._starts = StartReports(engine)
        self._is_wanted = asyncio.Event()
        self._heard_at = 0.0
        self._relist = ""
        self._number = 0
        self._changed: OrderedDict[str, Workload] = OrderedDict()
        # How many of the changed workloads, at the front, the series has to tell of before it is whole.
        self._untold = 0
        self._has_backlog = False
        self._queues: dict[str, QueueReport] = {}
        self._lines: deque[bytes] = deque()
        # By workload, and by whether it took an admission back, the message of its last Inadmissible.
        self._messages: dict[tuple[str, bool], str] = {}

    def hear(self, position: Position) -> None:
        if position.wants_reports and position.relist:
            self._heard_at = anyio.current_time()
            self._engine.quota.store.changed = self._changed
            self._is_wanted.set()
            if position.relist != self._relist:
                self._relist, self._number = position.relist, 0

    def note(self, decisions: Iterable[Decision]) -> None:
        """The engine keeps why a workload waits, but not the amounts that the message gave."""
        for decision in decisions if self._relist else ():
            if type(decision) is Inadmissible and decision.repeats is None:
                for workload in self._workloads.by_name.get(decision.workload, ()):
                    if workload.spec.kind == decision.kind:
                        self._messages[workload.key, bool(decision.reason)] = decision.message

    async def until_due(self) -> None:
        await self._is_wanted.wait()
        await anyio.sleep(_PAUSE_IN_BACKLOG_SECONDS if self._has_backlog else _PAUSE_SECONDS)
        self._has_backlog = False

    def message(self, max_bytes: int) -> bytes:
        """Empty if there is nothing to tell, or the picture is not whole."""
        is_away = anyio.current_time() > self._heard_at + _SILENCE_SECONDS
        if is_away or self._engine.parts.relists.blocks_decisions or self._engine.quota.is_stale:
            return b""
        is_first = not self._number
        if is_first:
            self._changed.update(self._workloads.by_key)
            self._untold = len(self._changed)
            self._queues.clear()
            self._lines.clear()
        had_untold = self._untold > 0
        if not self._lines:
            self._read_queues()
            self._read_workloads()
            self._lines += (_encode(one) + b"\n" for one in self._starts.take())
        if not (self._lines or is_first or had_untold):
            return b""
        lines, room = [], min(max_bytes, _BATCH_BYTES) - _HEAD_BYTES
        while self._lines and len(self._lines[0]) <= room:
            lines.append(self._lines.popleft())
            room -= len(lines[-1])
        if self._lines and not lines:
            # The broker would never take it.
            self._lines.popleft()
        head = Report(
            relist=self._relist,
            number=self._number,
            is_whole=not (self._untold or self._lines),
            admits=not self._engine.parts.settings.quota.is_external,
        )
        self._number += 1
        self._has_backlog = bool(self._changed or self._lines)
        return b"".join([_encode(head), b"\n", *lines])

    def _read_queues(self) -> None:
        with_shares = self._engine.parts.settings.quota.fair_sharing is not None
        queues = {one.name: one for one in queue_reports(self._engine.quota.cache, with_shares=with_shares)}
        self._lines += (_encode(one) + b"\n" for one in queues.values() if one != self._queues.get(one.name))
        self._queues = queues

    def _read_workloads(self) -> None:
        effort = 0
        while self._changed and effort < _MAX_EFFORT:
            key, workload = self._changed.popitem(last=False)
            self._untold = max(self._untold - 1, 0)
            effort += 1
            is_dropped = self._workloads.by_key.get(key) is not workload
            find = self._messages.pop if is_dropped else self._messages.get
            waiting, evicted = find((key, False), ""), find((key, True), "")
            if is_reported(workload):
                effort += _EFFORT_PER_WORKLOAD + max(len(workload.members), len(workload.assignments))
                report = workload_report(workload, is_dropped=is_dropped)
                messages = {
                    "message": report.message or (report.cause and waiting),
                    "eviction_message": report.eviction and evicted,
                }
                self._lines.append(_encode(replace(report, **messages)) + b"\n")
