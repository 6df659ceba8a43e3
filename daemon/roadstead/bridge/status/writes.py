"""Work on objects, of which only the latest for each is done."""

import asyncio
from collections import OrderedDict
from collections.abc import Iterator
from http import HTTPStatus
from typing import Any

import anyio

from roadstead.bridge.api import MERGE_PATCH
from roadstead.bridge.caller import Caller, FailedError, WithdrawnError
from roadstead.bridge.lanes import Work
from roadstead.bridge.pod_status import Document
from roadstead.bus.retrying import pauses
from roadstead.service import logs


class Writes:
    """Work that fails is tried again, ever more rarely, however often it is added meanwhile."""

    def __init__(self, workers: int) -> None:
        self._workers = workers
        self._due: OrderedDict[str, Work] = OrderedDict()
        self._has_work = asyncio.Event()
        # For each key that is being worked on, what has come for it meanwhile.
        self._busy: dict[str, Work | None] = {}
        # For each key whose work has failed, the work that follows its pause, and the pauses to come.
        self._resting: dict[str, Work] = {}
        self._pauses: dict[str, Iterator[float]] = {}
        self.failures = 0

    @property
    def backlog(self) -> int:
        return len(self._due) + len(self._busy) + len(self._resting)

    def add(self, key: str, work: Work) -> None:
        if key in self._busy:
            self._busy[key] = work
        elif key in self._resting:
            self._resting[key] = work
        else:
            self._due[key] = work
            self._has_work.set()

    async def run(self) -> None:
        async with anyio.create_task_group() as tasks:
            for _ in range(self._workers):
                tasks.start_soon(self._work)

    async def _work(self) -> None:
        while True:
            while not self._due:
                self._has_work.clear()
                await self._has_work.wait()
            key, work = self._due.popitem(last=False)
            self._busy[key] = None
            await self._try(key, work)
            if later := self._busy.pop(key):
                self.add(key, later)
            await anyio.lowlevel.checkpoint()

    async def _try(self, key: str, work: Work) -> None:
        waits = self._pauses.pop(key, None)
        try:
            await work()
        except WithdrawnError:
            pass
        # A custom resource can hold anything, and no object may stop the bindings.
        except (FailedError, LookupError, TypeError, AttributeError, ValueError) as error:
            self.failures += 1
            if waits is None:
                reason = str(error) if isinstance(error, FailedError) else repr(error)
                logs.warning("an object cannot be brought up to date", subject=key, reason=reason)
            self._resting[key], self._pauses[key] = work, waits or pauses(first=2, longest=120)
            loop = asyncio.get_running_loop()
            loop.call_later(next(self._pauses[key]), lambda: self.add(key, self._resting.pop(key)))


async def patch(caller: Caller, path: str, document: Document, change: dict[str, Any]) -> Document:
    """Guarded by version. If the object has changed or gone, its watch brings the work again."""
    metadata = {"resourceVersion": document["metadata"]["resourceVersion"]} | change.get("metadata", {})
    reply = await caller.call("PATCH", path, change | {"metadata": metadata}, MERGE_PATCH)
    if reply.status == HTTPStatus.NOT_FOUND and path.endswith("/status") and "/podgroups/" in path:
        # The definition of Volcano's PodGroup has no such subresource.
        return await patch(caller, path.removesuffix("/status"), document, change)
    if reply.status in (HTTPStatus.CONFLICT, HTTPStatus.NOT_FOUND):
        raise WithdrawnError
    if not reply.ok:
        raise FailedError(reply.message)
    patched: Document = reply.json()
    return patched


async def patch_status(caller: Caller, path: str, document: Document, status: Document) -> Document:
    """A field that is None is removed. Nothing is sent if nothing would change."""
    old = document.get("status") or {}
    if all(old.get(field) == value for field, value in status.items()):
        return document
    return await patch(caller, f"{path}/status", document, {"status": status})
