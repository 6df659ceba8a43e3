"""The API server's lists and watches, as events that hold only what scheduling reads."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing
from functools import cache
from http import HTTPStatus
from typing import Any
from urllib.parse import urlencode

import anyio
import msgspec
from msgspec import Raw, Struct, field
from msgspec.structs import replace

from roadstead.bridge.api import WATCH_SECONDS, Api, Reply
from roadstead.bridge.discovery import Resource
from roadstead.bus.retrying import pauses
from roadstead.wire import KINDS, Input, decode_exact, decode_line, decode_value, parse_json
from roadstead_schemas.events import Added

SOURCE = "bridge"
_PAGE_SIZE = 500
# A watch that lasted this long was a good one, so the next is opened without delay.
_STEADY_SECONDS = 5

Sink = Callable[[list[Input]], Awaitable[None]]


class OutdatedError(Exception):
    """The list or the watch cannot go on from where it was."""


class _Position(Struct, rename="camel"):
    resource_version: str = ""
    next_page: str = field(default="", name="continue")


class _Page(Struct):
    metadata: _Position = field(default_factory=_Position)
    items: list[Raw] | None = None


async def pages(
    get: Callable[[str], Awaitable[Reply]], resource: Resource
) -> AsyncIterator[tuple[list[Input], str]]:
    """Each page's objects, and the resource version that all the pages share."""
    query: dict[str, object] = {"limit": _PAGE_SIZE, **resource.selector}
    while True:
        reply = await get(f"{resource.path}?{urlencode(query)}")
        if not reply.ok:
            raise OutdatedError(f"{resource.path}: {reply.message}")
        page = msgspec.json.decode(reply.body, type=_Page)
        events = [event for item in page.items or () for event in _listed(resource, item)]
        yield events, page.metadata.resource_version
        if not page.metadata.next_page:
            return
        query["continue"] = page.metadata.next_page


async def watch(api: Api, resource: Resource, version: str, sink: Sink) -> None:
    """Passes on every change after `version`, over any number of connections. Raises OutdatedError."""
    waits = pauses()
    while True:
        began, pause = anyio.current_time(), 0.0
        query = {"resourceVersion": version, "allowWatchBookmarks": "true", "timeoutSeconds": WATCH_SECONDS}
        path = f"{resource.path}?watch=true&{urlencode({**query, **resource.selector})}"
        async with aclosing(api.watch(path)) as arrivals:
            async for arrival in arrivals:
                failure = arrival if isinstance(arrival, Reply) else None
                if not isinstance(arrival, Reply):
                    events, version, failure = _watched(arrival, version)
                    if events:
                        await sink(events)
                if failure is not None:
                    _raise_if_outdated(resource, failure)
                    api.complain(resource.path, failure)
                    pause = failure.retry_after
                    break
        if anyio.current_time() - began > _STEADY_SECONDS:
            waits = pauses(first=0.01)
        await anyio.sleep(max(pause, next(waits)))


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
    try:
        manifest = _decoder(resource.kind)(item)
    except msgspec.ValidationError:
        document = {"kind": resource.kind, "apiVersion": resource.api_version} | parse_json(item)
        return decode_value({"type": "ADDED", "object": document})
    return [Added(object=replace(manifest, api_version=resource.api_version))]


def _watched(lines: list[bytes], version: str) -> tuple[list[Input], str, Reply | None]:
    """The events in these lines, the version that they bring the watch to, and any error that ends it."""
    events: list[Input] = []
    for line in filter(None, lines):
        event: Any = decode_exact(line)
        if event is not None:
            events.append(event)
            version = event.object.metadata.resource_version
            continue
        envelope = parse_json(line)
        if envelope["type"] == "ERROR":
            status = envelope["object"]
            return events, version, Reply(status.get("code", 0), msgspec.json.encode(status))
        version = envelope["object"]["metadata"]["resourceVersion"]
        if envelope["type"] != "BOOKMARK":
            events += decode_line(line)
    return events, version, None
