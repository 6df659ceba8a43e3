"""The API server's lists and watches, as events that hold only what scheduling reads."""

import math
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, suppress
from functools import cache
from http import HTTPStatus
from typing import Any
from urllib.parse import urlencode

import anyio
import msgspec
from msgspec import Raw, Struct, field
from msgspec.structs import replace

from roadstead.bridge.api import NO_ANSWER, NOT_JSON, WATCH_SECONDS, Api, Reply
from roadstead.bridge.discovery import Resource
from roadstead.bus.retrying import pauses
from roadstead.wire import KINDS, Input, decode_exact, decode_line, decode_value, key_of, parse_json
from roadstead.wire.jobs import DEFAULT_JOB_KINDS
from roadstead_schemas.events import Added

SOURCE = "bridge"
_PAGE_SIZE = 500
# A watch that lasted this long was a good one, so the next is opened without delay.
_STEADY_SECONDS = 5
# A kind whose watch the server has turned down for this long is too stale to decide on.
_STALE_SECONDS = 30

Sink = Callable[[list[Input]], Awaitable[None]]


class OutdatedError(Exception):
    """The list or the watch cannot go on from where it was."""


class _Position(Struct, rename="camel"):
    resource_version: str = ""
    next_page: str = field(default="", name="continue")


class _Page(Struct):
    metadata: _Position = field(default_factory=_Position)
    items: list[Raw] | None = None


class Follower:
    """Lists one resource, and watches it from its first page on.

    The server keeps changes for about a minute, so a watch that awaited the end of a long list would fail.
    """

    def __init__(self, api: Api, resource: Resource, sink: Sink) -> None:
        self.resource = resource
        self.scope = anyio.CancelScope()
        self.listed = anyio.Event()
        self.count = 0
        self.progressed_at = anyio.current_time()
        self._api = api
        self._sink = sink
        # The objects that the watch has overtaken the list with.
        self._watched: set[str | None] = set()
        self._turn = anyio.Lock()

    async def run(self) -> None:
        """Raises OutdatedError."""
        with self.scope:
            async with anyio.create_task_group() as tasks:
                is_first = True
                async for events, version in pages(self._api.read, self.resource):
                    async with self._turn:
                        if self._watched:
                            events = [event for event in events if _key_of(event) not in self._watched]
                        await self._sink(events)
                    self.count, self.progressed_at = self.count + len(events), anyio.current_time()
                    if is_first:
                        tasks.start_soon(watch, self._api, self.resource, version, self._pass_on)
                        is_first = False
                self._watched.clear()
                self.listed.set()

    async def _pass_on(self, events: list[Input]) -> None:
        async with self._turn:
            if not self.listed.is_set():
                self._watched.update(filter(None, map(_key_of, events)))
            await self._sink(events)


def _key_of(event: Input) -> str | None:
    manifest = getattr(getattr(event, "remains", event), "object", None)
    return key_of(manifest) if manifest else None


async def pages(
    get: Callable[[str], Awaitable[Reply]], resource: Resource
) -> AsyncIterator[tuple[list[Input], str]]:
    """Each page's objects, and the resource version that they are of."""
    query: dict[str, object] = {"limit": _PAGE_SIZE, **resource.selector}
    while True:
        reply = await get(f"{resource.path}?{urlencode(query)}")
        if "continue" in query and (token := _newer_token(reply)):
            query["continue"] = token
            continue
        if not reply.ok:
            raise OutdatedError(f"{resource.path}: {reply.message}")
        page = msgspec.json.decode(reply.body, type=_Page)
        events = [event for item in page.items or () for event in _listed(resource, item)]
        yield events, page.metadata.resource_version
        if not page.metadata.next_page:
            return
        query["continue"] = page.metadata.next_page


def _newer_token(reply: Reply) -> str:
    """A list that outlasts its snapshot may go on in a newer one. The watch covers the difference."""
    if reply.status == HTTPStatus.GONE:
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(reply.body, type=_Page).metadata.next_page
    return ""


async def watch(api: Api, resource: Resource, version: str, sink: Sink) -> None:
    """Passes on every change after `version`, over any number of connections. Raises OutdatedError."""
    waits, refused_since = pauses(), math.inf
    while True:
        began, failure = anyio.current_time(), None
        query = {"resourceVersion": version, "allowWatchBookmarks": "true", "timeoutSeconds": WATCH_SECONDS}
        path = f"{resource.path}?watch=true&{urlencode({**query, **resource.selector})}"
        async with aclosing(api.watch(path)) as arrivals:
            async for arrival in arrivals:
                failure = arrival if isinstance(arrival, Reply) else None
                if not isinstance(arrival, Reply):
                    events, version, failure = _watched(resource, arrival, version)
                    if events:
                        refused_since = math.inf
                        await sink(events)
                if failure is not None:
                    _raise_if_outdated(resource, failure)
                    api.complain(resource.path, failure)
                    break
        if failure is None or failure.status == NO_ANSWER:
            refused_since = math.inf
        elif (refused_since := min(refused_since, anyio.current_time())) < began - _STALE_SECONDS:
            raise OutdatedError(f"{resource.path}: {failure.message}")
        if anyio.current_time() - began > _STEADY_SECONDS:
            waits = pauses(first=0.01)
        await anyio.sleep(max(failure.retry_after if failure else 0, next(waits)))


def _raise_if_outdated(resource: Resource, failure: Reply) -> None:
    # A version is "too large" once etcd has been restored from a backup.
    if (
        failure.status in (HTTPStatus.GONE, HTTPStatus.NOT_FOUND)
        or b"ResourceVersionTooLarge" in failure.body
    ):
        raise OutdatedError(f"{resource.path}: {failure.message}")


@cache
def _decoder(kind: str) -> Callable[[Raw], Any]:
    return msgspec.json.Decoder(KINDS[kind]).decode


def _listed(resource: Resource, item: Raw) -> list[Input]:
    """The items of a list name no kind or version of their own."""
    if resource.jobs is None:
        try:
            return [Added(object=replace(_decoder(resource.kind)(item), api_version=resource.api_version))]
        except msgspec.ValidationError:
            pass
    document = {"kind": resource.kind, "apiVersion": resource.api_version} | parse_json(item)
    return decode_value({"type": "ADDED", "object": document}, resource.jobs or DEFAULT_JOB_KINDS)


def _watched(resource: Resource, lines: list[bytes], version: str) -> tuple[list[Input], str, Reply | None]:
    """The events in these lines, the version that they bring the watch to, and any error that ends it."""
    events: list[Input] = []
    for line in filter(None, lines):
        event: Any = decode_exact(line)
        if event is not None:
            events.append(event)
            version = event.object.metadata.resource_version
            continue
        try:
            envelope = parse_json(line)
            if envelope["type"] == "ERROR":
                status = envelope["object"]
                return events, version, Reply(status.get("code", 0), msgspec.json.encode(status))
            version = envelope["object"]["metadata"]["resourceVersion"]
        except (ValueError, KeyError, TypeError):
            # With a status, so that it counts as a refusal and brings a relist if it lasts.
            return events, version, Reply(HTTPStatus.OK, NOT_JSON)
        if envelope["type"] != "BOOKMARK":
            events += decode_line(line, resource.jobs or DEFAULT_JOB_KINDS)
    return events, version, None
