"""The keys of a KubeSchedulerConfiguration, version v1. Those typed as Any are accepted but not used."""

from typing import Annotated, Any

from msgspec import Meta, field

from roadstead.settings import ManagedResource
from roadstead.settings.base import Seconds, Section


class Listed(Section, frozen=True, kw_only=True):
    name: str
    weight: Annotated[int, Meta(ge=0, le=10_000)] = 0


class PluginSet(Section, frozen=True, kw_only=True):
    enabled: tuple[Listed, ...] = ()
    disabled: tuple[Listed, ...] = ()

    def enables(self, name: str) -> bool:
        return any(each.name == name for each in self.enabled)

    def leaves_on(self, name: str, was_on: bool) -> bool:
        return self.enables(name) or (was_on and all(each.name not in (name, "*") for each in self.disabled))


class Points(Section, frozen=True, kw_only=True):
    multi_point: PluginSet = PluginSet()
    pre_enqueue: PluginSet = PluginSet()
    queue_sort: PluginSet = PluginSet()
    pre_filter: PluginSet = PluginSet()
    filter: PluginSet = PluginSet()
    post_filter: PluginSet = PluginSet()
    pre_score: PluginSet = PluginSet()
    score: PluginSet = PluginSet()
    reserve: PluginSet = PluginSet()
    permit: PluginSet = PluginSet()
    pre_bind: PluginSet = PluginSet()
    bind: PluginSet = PluginSet()
    post_bind: PluginSet = PluginSet()


class PluginConfig(Section, frozen=True, kw_only=True):
    name: str
    args: dict[str, Any] = {}


class Profile(Section, frozen=True, kw_only=True):
    scheduler_name: str = ""
    plugins: Points = Points()
    plugin_config: tuple[PluginConfig, ...] = ()
    percentage_of_nodes_to_score: Any = None


class Extender(Section, frozen=True, kw_only=True):
    url_prefix: str
    filter_verb: str = ""
    prioritize_verb: str = ""
    weight: int = 0
    http_timeout: str = "0"
    node_cache_capable: bool = False
    managed_resources: tuple[ManagedResource, ...] = ()
    ignorable: bool = False
    enable_https: bool = field(default=False, name="enableHTTPS")
    tls_config: Any = None
    preempt_verb: str = ""
    bind_verb: str = ""


class Configuration(Section, frozen=True, kw_only=True):
    api_version: str = ""
    kind: str
    profiles: tuple[Profile, ...] = ()
    extenders: tuple[Extender, ...] = ()
    pod_initial_backoff_seconds: Seconds | None = None
    pod_max_backoff_seconds: Seconds | None = None
    percentage_of_nodes_to_score: Any = None
    parallelism: Any = None
    leader_election: Any = None
    client_connection: Any = None
    enable_profiling: Any = None
    enable_contention_profiling: Any = None
    delay_cache_until_active: Any = None
    healthz_bind_address: Any = None
    metrics_bind_address: Any = None
