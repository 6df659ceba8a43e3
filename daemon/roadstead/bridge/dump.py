"""Reads once all that the bridge would announce."""

from datetime import UTC, datetime
from typing import Any, NamedTuple

from msgspec.structs import replace

from roadstead.bridge.api import Api, open_api
from roadstead.bridge.credentials import Credentials
from roadstead.bridge.discovery import metrics_resources
from roadstead.bridge.listing import OutdatedError, pages
from roadstead.bridge.mirror import Mirror
from roadstead.bridge.preflight import list_once
from roadstead.engine import Engine
from roadstead.manifests.invalid import invalid_line
from roadstead.manifests.opening import Warn
from roadstead.settings import Settings
from roadstead.settings.job_kinds import job_kinds
from roadstead.wire import Input, InvalidFieldError, Unreadable, key_of
from roadstead.wire.jobs import as_custom
from roadstead.workloads.kinds.declared import Declared
from roadstead_schemas import Event
from roadstead_schemas.batch import CustomJob, Job
from roadstead_schemas.events import Added, Deleted, Modified, Relist, Synced
from roadstead_schemas.pods import Pod

_RELIST_ID = "dump"


class Dump(NamedTuple):
    lines: list[Event | dict[str, Any]]
    objects: int


async def read_cluster(credentials: Credentials, settings: Settings, warn: Warn) -> Dump:
    """Raises CredentialsError and UnreadableClusterError."""
    listing = _Listing()
    async with open_api(credentials, read_only=True) as api:
        await list_once(api, Mirror(api, listing.take, job_kinds=settings.job_kinds))
        await _read_usage(api, listing, warn)
    lines = listing.lines(settings, warn)
    objects = len(lines)
    for kind in listing.unlisted:
        warn(f"{kind} cannot be listed; in a replay, the pods that depend on it wait")
    if listing.unlisted:
        lines += Relist(id=_RELIST_ID, kinds=()), Synced(id=_RELIST_ID, unlisted=listing.unlisted)
    # The others share the time of the first, at which a replay then starts.
    if lines and not isinstance(lines[0], dict):
        lines[0] = replace(lines[0], at=datetime.now(UTC))
    return Dump(lines, objects)


async def _read_usage(api: Api, listing: "_Listing", warn: Warn) -> None:
    for resource in await metrics_resources(api):
        try:
            async for events, _ in pages(lambda path: api.request("GET", path), resource):
                await listing.take(events)
        except OutdatedError as error:
            warn(f"{resource.kind} is left out: {error}")


class _Listing:
    """The newest version of each object, since changes go on while the list is made."""

    def __init__(self) -> None:
        self._objects: dict[tuple[str, str], Added | Unreadable] = {}
        self.unlisted: tuple[str, ...] = ()

    async def take(self, events: list[Input]) -> None:
        for event in events:
            read = event.remains if isinstance(event, Unreadable) else event
            if isinstance(read, Relist):
                self._objects = {}
            elif isinstance(read, Synced):
                self.unlisted = read.unlisted
            elif isinstance(read, Added | Modified | Deleted):
                identity = type(read.object).__name__, key_of(read.object)
                self._objects[identity] = (
                    event if isinstance(event, Unreadable) else Added(object=read.object)
                )
                if isinstance(read, Deleted):
                    del self._objects[identity]

    def lines(self, settings: Settings, warn: Warn) -> list[Event | dict[str, Any]]:
        """The valid objects, with the pods last, and then the invalid ones, which are marked as such."""
        engine = Engine(settings)
        templates = Declared(engine.cluster.objects, job_kinds(settings.job_kinds))
        valid, invalid = [], []
        for kind, key in sorted(self._objects, key=lambda each: (each[0] == Pod.__name__, each)):
            event = self._objects[kind, key]
            if isinstance(event, Unreadable):
                fault = f"{event.path}: {event.cause}"
            elif not (fault := _fault_in(event, engine, templates)):
                valid.append(event)
                continue
            name = key.replace(":", " ", 1) if kind == CustomJob.__name__ else f"{kind} {key}"
            warn(f"{name} is invalid: {fault.removeprefix('object.')}")
            invalid.append(invalid_line(event))
        return [*valid, *invalid]


def _fault_in(event: Added, engine: Engine, templates: Declared) -> str:
    try:
        engine.apply(event)
        # The engine keeps some jobs whose templates are invalid, and a replay must not make their pods.
        if isinstance(event.object, Job | CustomJob) and not (job := as_custom(event.object)).outcome:
            for each in job.spec.pod_sets:
                path = "spec.template" if isinstance(event.object, Job) else f"podSets.{each.name}.template"
                templates.template(job, each.template, path)
    except InvalidFieldError as error:
        return str(error)
    return ""
