"""Turns a profile's settings into its plugins. A fault is an InvalidFieldError, with its path there."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
from msgspec.structs import replace

from roadstead.model.quantity import GPU
from roadstead.placement.built_in import ALWAYS_ON, DEFAULT_PLUGINS, OPTIONAL_PLUGINS, POLICIES
from roadstead.placement.extensions import DependsOnArgs
from roadstead.placement.guards import contained
from roadstead.placement.loading import PluginClass, load_plugin
from roadstead.placement.plugins.gpu_devices import GpuDevices
from roadstead.placement.plugins.resources_fit import ResourcesFit
from roadstead.placement.slots import FilterSlot, ScorerSlot, described
from roadstead.plugins import Cluster, Filter, Scorer
from roadstead.plugins._base import NoArgs
from roadstead.settings import PluginSettings, ProfileSettings
from roadstead.settings.choices import suggestion
from roadstead.wire.errors import InvalidFieldError, quoted

BUILT_IN = DEFAULT_PLUGINS + OPTIONAL_PLUGINS


def build_slots(
    cluster: Cluster, profile: ProfileSettings, ignored_resources: tuple[str, ...]
) -> tuple[list[FilterSlot], list[ScorerSlot]]:
    paths = {settings.name: f"plugins[{index}]" for index, settings in enumerate(profile.plugins)}
    chosen = _chosen(profile)
    fit = chosen[ResourcesFit.name]
    ignored = [*fit.args.get("ignoredResources", ()), *ignored_resources]
    chosen[fit.name] = replace(fit, args=fit.args | {"ignoredResources": ignored})
    filters: list[FilterSlot] = []
    scorers: list[tuple[int, ScorerSlot]] = []
    for kind, settings in _in_order(chosen, paths):
        filtering = issubclass(kind, Filter) and settings.filter is not False
        scoring = issubclass(kind, Scorer) and settings.score is not False
        if not filtering and not scoring:
            continue
        with within(paths.get(settings.name, "policy")):
            plugin = _made(kind, cluster, settings)
            if isinstance(plugin, DependsOnArgs) and not plugin.is_needed():
                continue
            if filtering:
                filters.append(FilterSlot(plugin, profile.scheduler_name))
            if scoring:
                slot = _scorer_slot(plugin, settings)
                scorers.append((list(chosen).index(settings.name) if slot.front else -1, slot))
    _share_ignored_resources(filters)
    # Front scores outrank one another in the order of the settings.
    return filters, [slot for _, slot in sorted(scorers, key=lambda item: item[0])]


def classes_named(name: str) -> list[PluginClass]:
    """A built-in plugin may be several classes, such as a filter and a scorer."""
    built_in = [kind for kind in BUILT_IN if kind.name == name]
    return built_in or [load_plugin(name, [kind.name for kind in BUILT_IN])]


def args_type(classes: list[PluginClass]) -> type:
    return next((kind.Args for kind in classes if kind.Args is not NoArgs), NoArgs)


def policy_named(name: str) -> tuple[PluginSettings, ...]:
    if name not in POLICIES:
        raise InvalidFieldError("policy", f"there is no policy {quoted(name)}{suggestion(name, POLICIES)}")
    return POLICIES[name]


@contextmanager
def within(path: str) -> Iterator[None]:
    try:
        yield
    except InvalidFieldError as error:
        raise error.under(path) from None


def _share_ignored_resources(filters: list[FilterSlot]) -> None:
    [fit] = [slot.plugin for slot in filters if isinstance(slot.plugin, ResourcesFit)]
    [devices] = [slot.plugin for slot in filters if isinstance(slot.plugin, GpuDevices)]
    devices.checks_whole_gpus = not fit.args.ignores(GPU)


def _chosen(profile: ProfileSettings) -> dict[str, PluginSettings]:
    """The defaults, changed by the policy and then by the profile. What changed last comes last."""
    for index, settings in enumerate(profile.plugins):
        if any(earlier.name == settings.name for earlier in profile.plugins[:index]):
            raise InvalidFieldError(f"plugins[{index}].name", f"{quoted(settings.name)} is listed twice")
        if settings.name in ALWAYS_ON and settings.filter is False:
            cause = f"{settings.name} keeps pods off nodes that cannot run them, so its filter is always on"
            raise InvalidFieldError(f"plugins[{index}].filter", cause)
    chosen = {kind.name: PluginSettings(name=kind.name) for kind in DEFAULT_PLUGINS}
    for settings in policy_named(profile.policy) + profile.plugins:
        earlier = chosen.pop(settings.name, settings)
        unset = (
            each for each in ("filter", "score", "weight", "front", "cuts") if getattr(settings, each) is None
        )
        inherited = {each: getattr(earlier, each) for each in unset}
        chosen[settings.name] = replace(settings, args=earlier.args | settings.args, **inherited)
    return chosen


def _in_order(
    chosen: dict[str, PluginSettings], paths: dict[str, str]
) -> Iterator[tuple[PluginClass, PluginSettings]]:
    yield from ((kind, chosen[kind.name]) for kind in DEFAULT_PLUGINS)
    taken = {kind.name for kind in DEFAULT_PLUGINS}
    for name in [name for name in chosen if name not in taken]:
        with within(f"{paths.get(name, 'policy')}.name"):
            classes = classes_named(name)
            if classes[0].name in taken:
                raise InvalidFieldError("", f"the profile already has a plugin called {classes[0].name}")
        taken.add(classes[0].name)
        yield from ((kind, chosen[name]) for kind in classes)


def _made(kind: PluginClass, cluster: Cluster, settings: PluginSettings) -> Any:
    siblings = [each for each in BUILT_IN if each.name == settings.name]
    given = {} if kind.Args is NoArgs and args_type(siblings) is not NoArgs else settings.args
    try:
        args: Any = msgspec.convert(given, kind.Args, strict=False)
        plugin = contained(kind, cluster, args)
        if not hasattr(plugin, "cluster"):
            raise TypeError("its `__init__` must call `super().__init__(cluster, args)`")
    except msgspec.ValidationError as error:
        raise InvalidFieldError.from_conversion(error, given, kind.Args).under("args") from None
    except InvalidFieldError as error:
        raise error.under("args") from None
    except Exception as error:
        raise InvalidFieldError("", f"plugin {kind.name} cannot start: {described(error)}") from None
    return plugin


def _scorer_slot(plugin: Scorer[Any], settings: PluginSettings) -> ScorerSlot:
    given = {each: getattr(settings, each) for each in ("weight", "front", "cuts")}
    filled = {each: getattr(plugin, each) if value is None else value for each, value in given.items()}
    try:
        settings = msgspec.convert(filled | {"name": settings.name}, PluginSettings)
    except msgspec.ValidationError as error:
        raise InvalidFieldError.from_validation(error) from None
    if settings.cuts is not None and list(settings.cuts) != sorted(settings.cuts):
        raise InvalidFieldError("cuts", "the three cut points must be in rising order")
    return ScorerSlot(plugin, settings.weight or 0, bool(settings.front), settings.cuts)
