"""Announces all of the cluster's objects, then follows their changes.

Every relist names every kind. One of a single kind would be cheaper, but a daemon that had just lost
its state would take it for the whole cluster and start to decide.
"""

import uuid
from collections.abc import Awaitable, Callable

import anyio

from roadstead.bridge.api import Api
from roadstead.bridge.discovery import Resource, metrics_resources, watchable_resources
from roadstead.bridge.listing import OutdatedError, Sink, pages, watch
from roadstead.bus.retrying import pauses
from roadstead.service import logs
from roadstead.wire import KINDS, key_of
from roadstead_schemas import AnyObject
from roadstead_schemas.events import Added, Deleted, Relist, Synced

_DISCOVERY_SECONDS = 30
# After a relist that stood for this long, the next begins without delay.
_STEADY_SECONDS = 30


class Mirror:
    """`before_listing` is awaited ahead of each relist, once the one before has been given up."""

    def __init__(
        self,
        api: Api,
        sink: Sink,
        *,
        metrics_seconds: float = 0,
        before_listing: Callable[[], Awaitable[None]] = anyio.lowlevel.checkpoint,
    ) -> None:
        self._api = api
        self._sink = sink
        self._metrics_seconds = metrics_seconds
        self._before_listing = before_listing
        self._following = anyio.CancelScope()
        # The relist that the events now being sent build on.
        self.relist_id: str | None = None
        self.is_listed = False
        self.relists = 0

    async def run(self) -> None:
        waits = pauses(longest=10)
        while True:
            resources = await watchable_resources(self._api)
            await self._before_listing()
            began = anyio.current_time()
            self._following = anyio.CancelScope()
            with self._following:
                try:
                    await self._follow(resources)
                except* OutdatedError as errors:
                    self.start_over(str(errors.exceptions[0]))
            self._api.troubles.clear()
            if anyio.current_time() - began > _STEADY_SECONDS:
                waits = pauses(longest=10)
            await anyio.sleep(next(waits))

    def start_over(self, reason: str) -> None:
        """A relist will begin after this call."""
        if self.relist_id is not None:
            logs.info("relisting", reason=reason)
            self.relist_id, self.is_listed = None, False
            self._following.cancel()

    def unready_reason(self) -> str | None:
        for path, trouble in self._api.troubles.items():
            return f"cannot read {path}: {trouble.message}"
        return None if self.is_listed else "listing the cluster"

    async def _follow(self, resources: list[Resource]) -> None:
        self.relist_id = relist_id = uuid.uuid4().hex
        self.relists += 1
        await self._sink([Relist(id=relist_id, kinds=tuple(KINDS))])
        versions, count = {}, 0
        for resource in resources:
            async for events, version in pages(self._api.read, resource):
                versions[resource], count = version, count + len(events)
                await self._sink(events)
        await self._sink([Synced(id=relist_id)])
        self.is_listed = self.relist_id == relist_id
        logs.info("listed the cluster", objects=count, kinds=sorted({each.kind for each in resources}))
        async with anyio.create_task_group() as tasks:
            for resource in resources:
                tasks.start_soon(watch, self._api, resource, versions[resource], self._sink)
            if self._metrics_seconds:
                tasks.start_soon(self._poll_metrics)
            while await self._still_served(resources):
                pass
            raise OutdatedError("a custom resource was installed or removed")

    async def _still_served(self, resources: list[Resource]) -> bool:
        await anyio.sleep(_DISCOVERY_SECONDS)
        return await watchable_resources(self._api) == resources

    async def _poll_metrics(self) -> None:
        known: dict[str, dict[str, AnyObject]] = {}
        trouble = ""
        while True:
            for resource in await metrics_resources(self._api):
                try:
                    known[resource.kind] = await self._poll(resource, known.get(resource.kind, {}))
                except OutdatedError as error:
                    if trouble != (trouble := str(error)):
                        logs.warning("cannot read metrics", reason=trouble)
            await anyio.sleep(self._metrics_seconds)

    async def _poll(self, resource: Resource, earlier: dict[str, AnyObject]) -> dict[str, AnyObject]:
        found: dict[str, AnyObject] = {}
        async for events, _ in pages(lambda path: self._api.request("GET", path), resource):
            found |= {key_of(event.object): event.object for event in events if isinstance(event, Added)}
            await self._sink(events)
        await self._sink([Deleted(object=manifest) for key, manifest in earlier.items() if key not in found])
        return found
