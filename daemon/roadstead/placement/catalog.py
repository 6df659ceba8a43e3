"""The built-in plugins and policies, and how a profile's settings turn into plugins."""

from typing import Any

import msgspec
from msgspec.structs import replace

from roadstead.placement.plugins.balanced_allocation import BalancedAllocation
from roadstead.placement.plugins.gpu_devices import GpuDevices
from roadstead.placement.plugins.node_affinity import NamedNodes, PreferredNodes, RequiredNodes
from roadstead.placement.plugins.node_ports import NodePorts
from roadstead.placement.plugins.node_unschedulable import NodeUnschedulable
from roadstead.placement.plugins.prerequisites import Prerequisites, UnreadablePods
from roadstead.placement.plugins.resources_fit import ResourcesFit
from roadstead.placement.plugins.resources_score import ResourcesScore
from roadstead.placement.plugins.taint_toleration import HardTaints, SoftTaints
from roadstead.placement.slots import FilterSlot, ScorerSlot
from roadstead.plugins import Cluster, Filter, Scorer
from roadstead.settings import PluginSettings, ProfileSettings
from roadstead.wire.errors import InvalidFieldError, quoted

PluginClass = type[Filter[Any]] | type[Scorer[Any]]

# A node is blamed on the first filter that refuses it, so their order is kube-scheduler's.
DEFAULT_PLUGINS: tuple[PluginClass, ...] = (
    Prerequisites,
    NamedNodes,
    NodeUnschedulable,
    UnreadablePods,
    HardTaints,
    RequiredNodes,
    NodePorts,
    ResourcesFit,
    GpuDevices,
    SoftTaints,
    PreferredNodes,
    ResourcesScore,
    BalancedAllocation,
)
OPTIONAL_PLUGINS: tuple[PluginClass, ...] = ()

_PACKING = {
    "type": "MostAllocated",
    "resources": [{"name": "cpu"}, {"name": "memory"}, {"name": "nvidia.com/gpu"}],
}
POLICIES: dict[str, tuple[PluginSettings, ...]] = {
    "kubernetes": (),
    "binpack": (
        PluginSettings(name="NodeResourcesFit", args={"scoringStrategy": _PACKING}),
        PluginSettings(name="NodeResourcesBalancedAllocation", score=False),
    ),
}


def build_slots(
    cluster: Cluster, profile: ProfileSettings, ignored_resources: tuple[str, ...]
) -> tuple[list[FilterSlot], list[ScorerSlot]]:
    """Raises InvalidFieldError if the profile is at fault."""
    chosen = _chosen(profile)
    fit = chosen[ResourcesFit.name]
    ignored = [*fit.args.get("ignoredResources", ()), *ignored_resources]
    chosen[fit.name] = replace(fit, args=fit.args | {"ignoredResources": ignored})
    added = [name for name in chosen if all(plugin.name != name for plugin in DEFAULT_PLUGINS)]
    classes = [(plugin, chosen[plugin.name]) for plugin in DEFAULT_PLUGINS]
    classes += [(plugin, chosen[name]) for name in added for plugin in _find(name)]
    filters, scorers = [], []
    for plugin, settings in classes:
        if issubclass(plugin, Filter) and settings.filter:
            filters.append(FilterSlot(plugin(cluster, _args(plugin, settings)), profile.scheduler_name))
        if issubclass(plugin, Scorer) and settings.score:
            weight = plugin.weight if settings.weight is None else settings.weight
            front = plugin.front if settings.front is None else settings.front
            scorer = plugin(cluster, _args(plugin, settings))
            scorers.append(ScorerSlot(scorer, weight, front, settings.cuts or plugin.cuts))
    return filters, scorers


def _chosen(profile: ProfileSettings) -> dict[str, PluginSettings]:
    if profile.policy not in POLICIES:
        raise InvalidFieldError("policy", f"{quoted(profile.policy)} is not one of {', '.join(POLICIES)}")
    chosen = {plugin.name: PluginSettings(name=plugin.name) for plugin in DEFAULT_PLUGINS}
    for settings in POLICIES[profile.policy] + profile.plugins:
        inherited = chosen[settings.name].args if settings.name in chosen else {}
        chosen[settings.name] = replace(settings, args=inherited | settings.args)
    return chosen


def _find(name: str) -> list[PluginClass]:
    found = [plugin for plugin in OPTIONAL_PLUGINS if plugin.name == name]
    if not found:
        raise InvalidFieldError("plugins", f"there is no plugin {quoted(name)}")
    return found


def _args(plugin: PluginClass, settings: PluginSettings) -> Any:
    try:
        return msgspec.convert(settings.args, plugin.Args, strict=False)
    except msgspec.ValidationError as error:
        raise InvalidFieldError.from_validation(error).under(f"plugins[{settings.name}].args") from None
