"""Reads once all that the bridge would announce."""

from roadstead.bridge.api import Api, open_api
from roadstead.bridge.credentials import Credentials
from roadstead.bridge.discovery import metrics_resources
from roadstead.bridge.listing import OutdatedError, pages
from roadstead.bridge.mirror import Mirror
from roadstead.bridge.preflight import list_once
from roadstead.engine import Engine
from roadstead.manifests.opening import Warn
from roadstead.settings import Settings
from roadstead.wire import Input, InvalidFieldError, Unreadable, key_of
from roadstead_schemas import AnyObject, Event
from roadstead_schemas.events import Added, Deleted, Modified, Relist, Synced
from roadstead_schemas.pods import Pod

_RELIST_ID = "dump"


async def read_cluster(credentials: Credentials, settings: Settings, warn: Warn) -> list[Event]:
    """Its objects, with the pods last. Raises CredentialsError and UnreadableClusterError."""
    listing = _Listing()
    async with open_api(credentials, read_only=True) as api:
        await list_once(api, Mirror(api, listing.take, job_kinds=settings.job_kinds))
        await _read_usage(api, listing, warn)
    events: list[Event] = [*listing.valid_objects(settings, warn)]
    for kind in listing.unlisted:
        warn(f"{kind} cannot be listed; in a replay, the pods that depend on it wait")
    if listing.unlisted:
        events += Relist(id=_RELIST_ID, kinds=()), Synced(id=_RELIST_ID, unlisted=listing.unlisted)
    return events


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
        self._objects: dict[tuple[str, str], AnyObject] = {}
        self._faults: dict[tuple[str, str], str] = {}
        self.unlisted: tuple[str, ...] = ()

    async def take(self, events: list[Input]) -> None:
        for event in events:
            read = event.remains if isinstance(event, Unreadable) else event
            if isinstance(read, Relist):
                self._objects, self._faults = {}, {}
            elif isinstance(read, Synced):
                self.unlisted = read.unlisted
            elif isinstance(read, Added | Modified | Deleted):
                identity = type(read.object).__name__, key_of(read.object)
                self._objects[identity] = read.object
                self._faults[identity] = (
                    f"{event.path}: {event.cause}" if isinstance(event, Unreadable) else ""
                )
                if isinstance(read, Deleted):
                    del self._objects[identity]

    def valid_objects(self, settings: Settings, warn: Warn) -> list[Added]:
        """A daemon rejects an invalid object and goes on, but one in a file would end its replay."""
        engine, valid = Engine(settings), []
        for identity in sorted(self._objects, key=lambda each: (each[0] == Pod.__name__, each)):
            event, fault = Added(object=self._objects[identity]), self._faults[identity]
            try:
                if not fault:
                    engine.apply(event)
                    valid.append(event)
            except InvalidFieldError as error:
                fault = str(error)
            if fault:
                warn(f"{' '.join(identity)} is left out: {fault.removeprefix('object.')}")
        return valid
