"""Finds plugins that are not built in: by `module:Class`, or by the name of an entry point."""

import importlib
from collections.abc import Collection
from functools import reduce
from importlib.metadata import entry_points
from typing import Any

from roadstead.placement.guards import contained
from roadstead.placement.slots import described
from roadstead.plugins import Filter, Reads, Scorer
from roadstead.settings.choices import suggestion
from roadstead.wire.errors import InvalidFieldError, quoted

PluginClass = type[Filter[Any]] | type[Scorer[Any]]

ENTRY_POINT_GROUP = "roadstead.plugins"


def installed_plugins() -> dict[str, set[str]]:
    """What each entry point's name refers to."""
    targets: dict[str, set[str]] = {}
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        targets.setdefault(entry.name, set()).add(f"{entry.module}:{entry.attr or ''}")
    return targets


def load_plugin(name: str, built_in: Collection[str]) -> PluginClass:
    """Raises InvalidFieldError if there is none of this name, or if it cannot work."""
    plugin: PluginClass = load_named(name, built_in)
    if fault := _fault_of(plugin):
        raise InvalidFieldError("", f"{quoted(name)} {fault}")
    return plugin


def load_named(name: str, built_in: Collection[str]) -> Any:
    """Whatever `module:attribute` or an entry point names. `built_in` is only for suggestions."""
    module, _, attribute = (name if ":" in name else _target_of(name, built_in)).partition(":")
    try:
        return reduce(getattr, attribute.split("."), contained(importlib.import_module, module))
    except Exception as error:
        is_absent = isinstance(error, ModuleNotFoundError) and f"{module}.".startswith(f"{error.name}.")
        advice = "; install its package, or put its folder on PYTHONPATH" if is_absent else ""
        raise InvalidFieldError("", f"{quoted(name)} cannot be loaded: {described(error)}{advice}") from None


def _target_of(name: str, built_in: Collection[str]) -> str:
    installed = installed_plugins()
    if name not in installed:
        advice = (
            "; a class is named as `module:Class`"
            if "." in name
            else suggestion(name, [*built_in, *installed])
        )
        raise InvalidFieldError(
            "", f"there is no plugin {quoted(name)}{advice or '; is its package installed?'}"
        )
    target, *others = sorted(installed[name])
    if others:
        raise InvalidFieldError(
            "", f"{quoted(name)} may be {target} or {others[0]}; name one of those instead"
        )
    return target


def _fault_of(plugin: Any) -> str | None:
    if not isinstance(plugin, type) or not issubclass(plugin, Filter | Scorer):
        return "is not a subclass of Filter or Scorer from roadstead.plugins"
    if not (isinstance(plugin.name, str) and plugin.name and plugin.name.isprintable()):
        return "must have printable text as its `name`"
    if not isinstance(plugin.reads, Reads):
        return "must have a member of Reads as its `reads`"
    for base, method in ((Filter, "filter"), (Scorer, "score")):
        forms = (method, f"{method}_node")
        if issubclass(plugin, base) and all(getattr(plugin, each) is getattr(base, each) for each in forms):
            return f"needs a method `{forms[0]}` or `{forms[1]}`"
    for setting in ("topics", "incurable") if issubclass(plugin, Filter) else ():
        value = getattr(plugin, setting)
        if not isinstance(value, set | frozenset) and (setting, value) != ("topics", None):
            return f"must have a set as its `{setting}`"
    return None
