"""Internal. What the engine is configured with. Field names, in camel case, are the configuration's keys."""

import re
from typing import Annotated, Any, Self

from msgspec import Meta
from msgspec.structs import replace

from roadstead.settings.backfill import BackfillSettings
from roadstead.settings.base import Seconds, Section
from roadstead.settings.jobs import JobKind
from roadstead.settings.migration import MigrationSettings
from roadstead.settings.preemption import PreemptionSettings
from roadstead.settings.quota import QuotaSettings
from roadstead.settings.yunikorn import YuniKornSettings

_LOGIN = re.compile(r"(?<=://)[^/?#]*@")


class QueueSettings(Section, frozen=True, kw_only=True):
    initial_backoff_seconds: Seconds = 1
    max_backoff_seconds: Seconds = 10
    # Zero turns the periodic flush off.
    flush_after_seconds: Seconds = 300
    batch_size: Annotated[int, Meta(ge=1, le=10_000)] = 256
    max_in_flight_events: Annotated[int, Meta(ge=1)] = 50_000


class PluginSettings(Section, frozen=True, kw_only=True):
    """Adds a plugin to a profile, or changes one that the profile's policy already has."""

    name: str
    # What is not set is as the policy has it.
    filter: bool | None = None
    score: bool | None = None
    weight: Annotated[int, Meta(ge=0, le=10_000)] | None = None
    front: bool | None = None
    cuts: tuple[int, int, int] | None = None
    args: dict[str, Any] = {}


class ManagedResource(Section, frozen=True, kw_only=True):
    name: str
    ignored_by_scheduler: bool = False


class ExtenderSettings(Section, frozen=True, kw_only=True):
    url_prefix: str
    filter_verb: str = ""
    prioritize_verb: str = ""
    weight: Annotated[int, Meta(ge=1, le=10_000)] = 1
    timeout_seconds: Annotated[float, Meta(gt=0, le=600)] = 5
    ignorable: bool = False
    node_cache_capable: bool = False
    managed_resources: tuple[ManagedResource, ...] = ()


class ProfileSettings(Section, frozen=True, kw_only=True):
    scheduler_name: str = "roadstead"
    policy: str = "kubernetes"
    plugins: tuple[PluginSettings, ...] = ()


class Settings(Section, frozen=True, kw_only=True):
    # The first profile also serves pods that name no scheduler.
    profiles: Annotated[tuple[ProfileSettings, ...], Meta(min_length=1)] = (ProfileSettings(),)
    queue: QueueSettings = QueueSettings()
    preemption: PreemptionSettings = PreemptionSettings()
    quota: QuotaSettings = QuotaSettings()
    job_kinds: tuple[JobKind, ...] = ()
    backfill: BackfillSettings = BackfillSettings()
    yunikorn: YuniKornSettings = YuniKornSettings()
    migration: MigrationSettings = MigrationSettings()
    extenders: tuple[ExtenderSettings, ...] = ()
    take_every_pod: bool = False
    require_sync: bool = False

    def without_logins(self) -> Self:
        """For storing: no user or password is left in an extender's URL."""
        extenders = (replace(each, url_prefix=_LOGIN.sub("", each.url_prefix, 1)) for each in self.extenders)
        return replace(self, extenders=tuple(extenders))
