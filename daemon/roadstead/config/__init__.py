"""Internal. Reads the configuration files."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from roadstead.config.merging import author_of, merged_settings
from roadstead.config.reading import read_file
from roadstead.manifests import ManifestError
from roadstead.placement.catalog import policy_named
from roadstead.settings import Settings
from roadstead.wire.errors import InvalidFieldError, quoted


class ConfigError(Exception):
    """The message names the file and line or the flag, the path of the key, and the cause."""


def load_settings(
    *sources: Path | Mapping[str, Any],
    policy: str | None,
    scheduler_name: str | None,
    warn: Callable[[str], None],
) -> Settings:
    """The files' settings, overridden by the flags that were given. An engine can be built from them."""
    try:
        files = [read_file(source, warn) for source in sources]
        settings = merged_settings(files) if files else Settings()
    except ManifestError as error:
        raise ConfigError(str(error)) from None
    if policy is not None:
        for overruled in _overruled_by(settings, policy):
            file = author_of("profiles", files).name
            warn(f"{file}: {overruled} there overrules that of --policy {policy}")
    first, *others = (replace(profile, policy=policy or profile.policy) for profile in settings.profiles)
    if any(other.scheduler_name == scheduler_name for other in others):
        raise ConfigError(f"--scheduler-name: another profile is already called {quoted(scheduler_name)}")
    first = replace(first, scheduler_name=scheduler_name or first.scheduler_name)
    return replace(settings, profiles=(first, *others))


def _overruled_by(settings: Settings, policy: str) -> list[str]:
    """The policy's arguments that the file sets otherwise."""
    try:
        preset = {plugin.name: plugin.args for plugin in policy_named(policy)}
    except InvalidFieldError as error:
        raise ConfigError(f"--policy: {error.cause}") from None
    return [
        f"{plugin.name}'s {key}"
        for profile in settings.profiles
        for plugin in profile.plugins
        for key, value in preset.get(plugin.name, {}).items()
        if plugin.args.get(key, value) != value
    ]
