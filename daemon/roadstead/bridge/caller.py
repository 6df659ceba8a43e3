"""Makes the executor's requests: a bounded number at once, each repeated until its outcome is known."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from typing import Any

import anyio
from msgspec import Struct

from roadstead.bridge.api import JSON, NO_ANSWER, Api, Reply
from roadstead.bus.retrying import pauses
from roadstead.service import logs

# These say nothing about the request, and would be the answer to any other too.
_SERVER_TROUBLES = {
    NO_ANSWER,
    HTTPStatus.UNAUTHORIZED,
    HTTPStatus.TOO_MANY_REQUESTS,
    HTTPStatus.BAD_GATEWAY,
    HTTPStatus.SERVICE_UNAVAILABLE,
}
# The Eviction API's final answers, which it gives under 429 and 500.
_BUDGET_VERDICTS = (b'"DisruptionBudget"', b"more than one PodDisruptionBudget")
_COMPLAINT_SECONDS = 10
_POLL_SECONDS = 0.01


class WithdrawnError(Exception):
    """The decision no longer stands. If it is still wanted, it will be issued again."""


class FailedError(Exception):
    """The decision did not take effect and never will."""


class Slots:
    """What all callers share."""

    def __init__(self, api: Api, count: int) -> None:
        self.api = api
        self.free = asyncio.Semaphore(count)
        # Below zero, so many requests queue for a slot.
        self.spare = count
        self.writing: set[Awaitable[Reply]] = set()
        self._complained_at = -float(_COMPLAINT_SECONDS)

    async def until_writes_end(self) -> None:
        """Waits for the writes that are on the wire now."""
        writes = set(self.writing)
        while writes & self.writing:  # noqa: ASYNC110
            await anyio.sleep(_POLL_SECONDS)

    def complain(self, path: str, reply: Reply) -> None:
        if time.monotonic() - self._complained_at > _COMPLAINT_SECONDS:
            self._complained_at = time.monotonic()
            logs.warning("a request failed; trying again", path=path, reason=reply.message)


class Caller(Struct, frozen=True):
    """The requests for one decision. Each raises WithdrawnError once `stands` says no.

    With `tries`, for writes that only inform, an error about this one object is final after that many.
    """

    slots: Slots
    stands: Callable[[], bool] = lambda: True
    tries: int | None = None

    async def call(self, method: str, path: str, body: Any = None, content_type: str = JSON) -> Reply:
        slots, waits, tries = self.slots, None, 0
        while True:
            slots.spare -= 1
            try:
                async with slots.free:
                    reply = await self._send(method, path, body, content_type)
                    if reply.ok or self._is_final(reply, tries):
                        return reply
                    slots.complain(path, reply)
                    waits = waits or pauses(first=0.1)
                    if reply.status in _SERVER_TROUBLES:
                        # Keeping the slot meanwhile slows everything down, which is what the server needs.
                        await anyio.sleep(max(reply.retry_after, next(waits)))
                        continue
            finally:
                slots.spare += 1
            tries += 1
            await anyio.sleep(max(reply.retry_after, next(waits)))

    async def require(self, method: str, path: str, body: Any = None, content_type: str = JSON) -> Reply:
        """Raises FailedError for any final answer but success."""
        reply = await self.call(method, path, body, content_type)
        if not reply.ok:
            raise FailedError(reply.message)
        return reply

    async def get(self, path: str, uid: str | None = None) -> Any:
        """The object as it is now, or None if it is gone or another has taken its name."""
        waits = pauses(first=0.1)
        while not (reply := await self.call("GET", path)).ok:
            if reply.status == HTTPStatus.NOT_FOUND:
                return None
            if self.tries is not None:
                raise FailedError(reply.message)
            # Not being allowed to look is no proof that a decision failed.
            self.slots.complain(path, reply)
            await anyio.sleep(next(waits))
        document = reply.json()
        return document if uid in (None, document["metadata"].get("uid")) else None

    async def _send(self, method: str, path: str, body: Any, content_type: str) -> Reply:
        if not self.stands():
            raise WithdrawnError
        self.slots.writing.add(request := self.slots.api.request(method, path, body, content_type))
        try:
            return await request
        finally:
            self.slots.writing.discard(request)

    def _is_final(self, reply: Reply, tries: int) -> bool:
        if any(sign in reply.body for sign in _BUDGET_VERDICTS):
            return True
        if reply.status in _SERVER_TROUBLES:
            return False
        is_unknown = (
            reply.status >= HTTPStatus.INTERNAL_SERVER_ERROR or reply.status == HTTPStatus.REQUEST_TIMEOUT
        )
        if self.tries is None:
            return not is_unknown
        # A server that has just started forbids everything for a moment.
        return tries + 1 >= self.tries or not (is_unknown or reply.status == HTTPStatus.FORBIDDEN)
