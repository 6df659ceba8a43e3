"""Events: what producers and executors tell the scheduler."""

from datetime import datetime
from typing import Any

from msgspec import Struct

from roadstead_schemas.apps import AppsObject
from roadstead_schemas.batch import BatchObject
from roadstead_schemas.config_maps import ConfigMap
from roadstead_schemas.devices import DeviceObject
from roadstead_schemas.gangs import CompositePodGroup, PodGroup
from roadstead_schemas.kueue import KueueObject
from roadstead_schemas.migration import MigrationObject
from roadstead_schemas.nodes import Node
from roadstead_schemas.pods import Pod
from roadstead_schemas.policy import PolicyObject
from roadstead_schemas.storage import StorageObject
from roadstead_schemas.topology import TopologyObject

AnyObject = (
    Pod
    | Node
    | PolicyObject
    | StorageObject
    | DeviceObject
    | AppsObject
    | BatchObject
    | KueueObject
    | PodGroup
    | CompositePodGroup
    | TopologyObject
    | ConfigMap
    | MigrationObject
)


class _Event(
    Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False, tag_field="type", tag=str.upper
):
    at: datetime | None = None
    source: str | None = None


class Added(_Event, frozen=True):
    """The whole of an object, new or not."""

    object: AnyObject


class Modified(_Event, frozen=True):
    """The whole of an object, new or not. It never unbinds a pod."""

    object: AnyObject


class Deleted(_Event, frozen=True):
    """The object with this name and uid is gone."""

    object: AnyObject


class Refused(_Event, frozen=True):
    """This Bind or Evict did not happen and never will."""

    epoch: str
    seq: int
    reason: str = ""


class Relist(_Event, frozen=True):
    """Every object of these kinds and this source is about to be announced again.

    No other source has objects of the kinds that are `exclusive`, so theirs are swept away too.
    """

    id: str
    kinds: tuple[str, ...]
    exclusive: tuple[str, ...] = ()


class Synced(_Event, frozen=True):
    """The relist is complete: whatever it did not announce is gone.

    `unlisted` names the kinds that could not be listed, each as `Kind.group`. Their objects are kept, and
    the pods that depend on them wait for another relist.
    """

    id: str
    unlisted: tuple[str, ...] = ()


Event = Added | Modified | Deleted | Refused | Relist | Synced


class Rejected(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """An event that could not be used, as found in the rejected queue."""

    path: str
    cause: str
    line: int | None = None
    message_id: str | None = None
    # Only the fields that scheduling reads, so that no secret is passed on.
    event: Any = None
