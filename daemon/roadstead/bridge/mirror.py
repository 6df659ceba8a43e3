"""Announces all of the cluster's objects, then follows their changes.

Every relist names every kind. One of a single kind would be cheaper, but a daemon that had just lost
its state would take it for the whole cluster and start to decide. A kind that only some pods depend on
is left out if it cannot be listed, and brings a new relist when it can.
"""

import uuid
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable

import anyio
from anyio.abc import TaskGroup

from roadstead.bridge.api import Api
from roadstead.bridge.discovery import Resource, metrics_resources, watchable_resources
from roadstead.bridge.listing import Follower, OutdatedError, Sink, pages
from roadstead.bus.retrying import pauses
from roadstead.service import logs
from roadstead.service.runtime import first_of
from roadstead.settings.jobs import JobKind
from roadstead.wire import KINDS, key_of
from roadstead.wire.jobs import JobKinds
from roadstead_schemas import AnyObject
from roadstead_schemas.events import Added, Deleted, Relist, Synced

_DISCOVERY_SECONDS = 30
# After a relist that stood for this long, the next begins without delay.
_STEADY_SECONDS = 30
# How long a relist waits for the next page of an optional kind.
_PATIENCE_SECONDS = 3
_POLL_SECONDS = 0.1


class Mirror:
    """`before_listing` is awaited ahead of each relist, once the one before has been given up.

    `may_list` has the last word, since the API server may have been awaited for long after that.
    """

    def __init__(
        self,
        api: Api,
        sink: Sink,
        *,
        job_kinds: Iterable[JobKind] = (),
        metrics_seconds: float = 0,
        wants_metrics: Callable[[], bool] = lambda: True,
        before_listing: Callable[[], Awaitable[None]] = anyio.lowlevel.checkpoint,
        may_list: Callable[[], bool] = lambda: True,
    ) -> None:
        self._api = api
        self._sink = sink
        self.jobs = JobKinds(job_kinds, unnamed_scheduler="default-scheduler")
        # As of the latest relist.
        self.resources: list[Resource] = []
        self._metrics_seconds = metrics_seconds
        self._wants_metrics = wants_metrics
        self._before_listing = before_listing
        self._may_list = may_list
        # Longer for a kind that was left out and then could be listed, since it may only be slow.
        self._patience: defaultdict[Resource, float] = defaultdict(lambda: _PATIENCE_SECONDS)
        self._unlisted: tuple[str, ...] = ()
        self._following = anyio.CancelScope()
        # The relist that the events now being sent build on.
        self.relist_id: str | None = None
        self._listed_at: float | None = None
        self.relists = 0

    @property
    def is_listed(self) -> bool:
        return self._listed_at is not None

    def resource_of(self, kind: str, group: str) -> Resource | None:
        return next((each for each in self.resources if each.is_of(kind, group)), None)

    def is_listed_for(self, seconds: float) -> bool:
        return self._listed_at is not None and anyio.current_time() > self._listed_at + seconds

    async def run(self) -> None:
        waits = pauses(longest=10)
        while True:
            await self._before_listing()
            resources = await watchable_resources(self._api, self.jobs)
            if not self._may_list():
                continue
            began = anyio.current_time()
            self._following = anyio.CancelScope()
            with self._following:
                try:
                    await self._follow(resources)
                except* OutdatedError as errors:
                    self.start_over(str(first_of(errors)))
            self._api.troubles.clear()
            if anyio.current_time() - began > _STEADY_SECONDS:
                waits = pauses(longest=10)
            await anyio.sleep(next(waits))

    def start_over(self, reason: str) -> None:
        """A relist will begin after this call."""
        if self.relist_id is not None:
            logs.info("relisting", reason=reason)
            self.relist_id = self._listed_at = None
            self._following.cancel()

    def unready_reason(self) -> str | None:
        for path, trouble in self._api.troubles.items():
            return f"cannot read {path}: {trouble.message}"
        if not self.is_listed:
            return "listing the cluster"
        return f"cannot list {', '.join(self._unlisted)}" if self._unlisted else None

    async def _follow(self, resources: list[Resource]) -> None:
        self.relist_id = relist_id = uuid.uuid4().hex
        self.relists += 1
        self.resources = resources
        served = tuple(sorted({resource.announced_kind for resource in resources}))
        await self._sink([Relist(id=relist_id, kinds=tuple(KINDS), exclusive=served)])
        followers = [Follower(self._api, resource, self._sink) for resource in resources]
        async with anyio.create_task_group() as tasks:
            left_out = await self._list(followers, tasks)
            self._unlisted = tuple(resource.name for resource in left_out)
            await self._sink([Synced(id=relist_id, unlisted=self._unlisted)])
            self._listed_at = anyio.current_time() if self.relist_id == relist_id else None
            logs.info("listed the cluster", objects=sum(one.count for one in followers), kinds=served)
            for resource in left_out:
                logs.warning("a kind cannot be listed; the pods that depend on it wait", kind=resource.name)
                tasks.start_soon(self._relist_once_listable, resource)
            if self._metrics_seconds:
                tasks.start_soon(self._poll_metrics)
            while await self._still_served(resources):
                pass
            raise OutdatedError("a custom resource was installed or removed")

    async def _list(self, followers: list[Follower], tasks: TaskGroup) -> list[Resource]:
        """Starts them all, and returns the resources that had to be given up."""
        optional = [follower for follower in followers if follower.resource.is_optional]
        for follower in optional:
            tasks.start_soon(follower.run)
        for follower in followers:
            if not follower.resource.is_optional:
                tasks.start_soon(follower.run)
                await follower.listed.wait()
        for follower in optional:
            while not (follower.listed.is_set() or self._is_stuck(follower)):
                with anyio.move_on_after(_POLL_SECONDS):
                    await follower.listed.wait()
        left_out = [follower for follower in optional if not follower.listed.is_set()]
        for follower in left_out:
            follower.scope.cancel()
        return [follower.resource for follower in left_out]

    def _is_stuck(self, follower: Follower) -> bool:
        is_failing = follower.resource.path in self._api.troubles
        patience = _PATIENCE_SECONDS if is_failing else self._patience[follower.resource]
        return anyio.current_time() > follower.progressed_at + patience

    async def _relist_once_listable(self, resource: Resource) -> None:
        async for _ in pages(self._api.read, resource):
            pass
        self._patience[resource] *= 2
        raise OutdatedError(f"{resource.name} can be listed again")

    async def _still_served(self, resources: list[Resource]) -> bool:
        await anyio.sleep(_DISCOVERY_SECONDS)
        return await watchable_resources(self._api, self.jobs) == resources

    async def _poll_metrics(self) -> None:
        known: dict[str, dict[str, AnyObject]] = {}
        trouble = ""
        while True:
            while not self._wants_metrics():  # noqa: ASYNC110
                await anyio.sleep(min(self._metrics_seconds, 1))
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
