"""Which of the kinds that the engine reads this API server has, and under which versions."""

from collections.abc import Awaitable, Callable, Collection
from http import HTTPStatus
from typing import NamedTuple, get_args

import anyio

from roadstead.bridge.api import NO_ANSWER, Api, Reply, path_to
from roadstead.bus.retrying import pauses
from roadstead.wire import KINDS
from roadstead.wire.jobs import DEFAULT_JOB_KINDS, JobKinds
from roadstead.wire.kinds import group_of, qualified
from roadstead_schemas.batch import CustomJob
from roadstead_schemas.config_maps import QUEUES_CONFIG_MAPS
from roadstead_schemas.devices import DeviceObject
from roadstead_schemas.gangs import CompositePodGroup, PodGroup
from roadstead_schemas.kueue import KueueObject
from roadstead_schemas.migration import PodMigrationJob
from roadstead_schemas.storage import StorageObject
from roadstead_schemas.topology import TopologyObject

# An add-on serves this group. It cannot be watched, and scheduling must go on while it is down.
_METRICS_GROUP = "metrics.k8s.io"
# Without the checks of stores apart from the main one, such as that of Events.
_READY = "/readyz?" + "&".join(
    f"exclude=etcd-override{check}-{n}" for check in ("", "-readiness") for n in range(4)
)

# Only some pods depend on these, and the engine has those wait while one cannot be listed.
_OPTIONAL_KINDS = frozenset(
    kind.__name__
    for kind in (
        *get_args(KueueObject),
        *get_args(StorageObject),
        *get_args(DeviceObject),
        *get_args(TopologyObject),
        PodGroup,
        CompositePodGroup,
        PodMigrationJob,
    )
)


class Resource(NamedTuple):
    kind: str
    api_version: str
    path: str
    # For a kind of job that has no schema, the table that it is read by.
    jobs: JobKinds | None = None
    # The one name that is asked for, if not all are.
    only: str = ""

    def is_of(self, kind: str, group: str) -> bool:
        return (self.kind, group_of(self.api_version)) == (kind, group)

    @property
    def announced_kind(self) -> str:
        return CustomJob.__name__ if self.jobs else self.kind

    @property
    def name(self) -> str:
        return qualified(self.kind, group_of(self.api_version))

    def path_to(self, key: str) -> str:
        """Of the object `namespace/name` or `name`."""
        root, _, collection = self.path.rpartition("/")
        return path_to(collection, key, root=root)

    @property
    def is_optional(self) -> bool:
        return self.jobs is not None or self.kind in _OPTIONAL_KINDS

    @property
    def selector(self) -> dict[str, str]:
        return {"fieldSelector": f"metadata.name={self.only}"} if self.only else {}


async def watchable_resources(api: Api, jobs: JobKinds = DEFAULT_JOB_KINDS) -> list[Resource]:
    """Waits for a full answer, because a kind that is wrongly left out loses all its objects."""
    groups = {group for kind in KINDS.values() for group in kind.api_groups} - {_METRICS_GROUP}
    groups |= {kind.group for kind in jobs.by_name.values()}
    waits = pauses()
    while True:
        await _until_started(api)
        resources = await _resources(api.read, groups, jobs)
        if {"Pod", "PriorityClass"} <= {each.kind for each in resources}:
            api.troubles.pop("/", None)
            # Pods last: they are the most, and refer to the rest.
            return sorted(resources, key=lambda each: (each.kind == "Pod", each))
        api.complain("/", Reply(HTTPStatus.NOT_FOUND, b"this is not the address of a Kubernetes API"))
        await anyio.sleep(next(waits))


async def metrics_resources(api: Api) -> list[Resource]:
    return await _resources(lambda path: api.request("GET", path), {_METRICS_GROUP})


async def _until_started(api: Api) -> None:
    """A server that is still starting leaves custom resources out of its answers."""
    waits = pauses()
    # Any other answer will do, since some proxies do not pass this path on.
    while (reply := await api.request("GET", _READY, wants_json=False)).status in (
        NO_ANSWER,
        HTTPStatus.INTERNAL_SERVER_ERROR,
    ):
        api.complain(
            "/readyz", reply._replace(body=b"the API server is not ready") if reply.status else reply
        )
        await anyio.sleep(next(waits))
    api.troubles.pop("/readyz", None)


async def _resources(
    get: Callable[[str], Awaitable[Reply]], groups: Collection[str], jobs: JobKinds = DEFAULT_JOB_KINDS
) -> list[Resource]:
    served = await get("/apis")
    # The server lists each group's versions best first.
    versions = [("", "v1")] + [
        (group["name"], version["groupVersion"])
        for group in (served.json()["groups"] if served.ok else ())
        for version in group["versions"]
    ]
    found: dict[tuple[str, str], Resource] = {}
    for group, api_version in versions:
        root = f"/apis/{api_version}" if group else "/api/v1"
        if group in groups and (reply := await get(root)).ok:
            for entry in reply.json()["resources"]:
                kind, name = entry["kind"], entry["name"]
                table = jobs if jobs.find(kind, api_version) else None
                if (table or (kind in KINDS and group in KINDS[kind].api_groups)) and "/" not in name:
                    found.setdefault((group, kind), Resource(kind, api_version, f"{root}/{name}", table))
    # Other ConfigMaps hold secrets, and the bridge's role does not let it see them.
    return [
        resource._replace(only=name)
        for resource in found.values()
        for name in (QUEUES_CONFIG_MAPS if resource.kind == "ConfigMap" else ("",))
    ]
