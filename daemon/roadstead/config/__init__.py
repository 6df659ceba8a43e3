"""Internal. Reads the configuration file."""

from collections.abc import Callable
from pathlib import Path

import msgspec
from msgspec.structs import replace

from roadstead.settings import Settings


class ConfigError(Exception):
    pass


def load_settings(
    path: Path | None, *, policy: str | None, scheduler_name: str | None, warn: Callable[[str], None]
) -> Settings:
    """The file's settings, overridden by the flags that were given."""
    try:
        settings = msgspec.yaml.decode(path.read_bytes(), type=Settings) if path else Settings()
    except (OSError, msgspec.DecodeError) as error:
        raise ConfigError(f"{path}: {error}") from None
    first, *others = (replace(profile, policy=policy or profile.policy) for profile in settings.profiles)
    first = replace(first, scheduler_name=scheduler_name or first.scheduler_name)
    return replace(settings, profiles=(first, *others))
