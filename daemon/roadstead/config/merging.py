"""Joins several files' settings. No file overrules another, so their order does not matter."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from roadstead.config.checks import settings_of
from roadstead.manifests import ManifestError
from roadstead.settings import Settings
from roadstead.wire.errors import InvalidFieldError
from roadstead.wire.yaml_documents import Document


@dataclass(frozen=True, slots=True)
class ConfigFile:
    name: str
    # None is our own format.
    kind: str | None
    parsed: Document
    # What the file says, in our own format.
    said: dict[str, Any]
    # From a path in that to the path in the file.
    origin_of: Callable[[str], str]

    def error(self, path: str, cause: str) -> ManifestError:
        key = self.origin_of(path)
        return ManifestError(self.name, self.parsed.line_of(key), str(InvalidFieldError(key, cause)))

    def place_of(self, path: str) -> str:
        key = self.origin_of(path)
        return f"{key} at {self.name}:{self.parsed.line_of(key)}"


def merged_settings(files: Sequence[ConfigFile]) -> Settings:
    """Raises ManifestError."""
    merged: dict[str, Any] = {}
    for index, file in enumerate(files):
        for earlier in files[:index]:
            _check_agreement(earlier, file)
        merged = _merged(merged, file.said)
    try:
        return settings_of(merged)
    except InvalidFieldError as error:
        raise author_of(error.path, files).error(error.path, error.cause) from None


def author_of(path: str, files: Sequence[ConfigFile]) -> ConfigFile:
    """The file that sets this key, or the nearest one around it."""
    return max(files, key=lambda file: _depth(file.said, path))


def _check_agreement(earlier: ConfigFile, later: ConfigFile) -> None:
    if earlier.kind == later.kind:
        kind = f"a {later.kind}" if later.kind else "in our own format"
        raise ManifestError(later.name, None, f"is {kind}, as {earlier.name} is; give one file of each kind")
    if conflict := _conflict(earlier.said, later.said, ""):
        path, value = conflict
        shown = "" if isinstance(value, list) else f", which makes it {json.dumps(value).removesuffix('.0')}"
        raise later.error(path, f"conflicts with {earlier.place_of(path)}{shown}; set it in one file only")


def _conflict(first: Any, second: Any, path: str) -> tuple[str, Any] | None:
    """The path of a key that the two set differently, and the first's value. A list is one value."""
    if not isinstance(first, dict) or not isinstance(second, dict):
        return None if first == second else (path.lstrip("."), first)
    shared = (key for key in second if key in first)
    return next(filter(None, (_conflict(first[key], second[key], f"{path}.{key}") for key in shared)), None)


def _merged(first: Any, second: Any) -> Any:
    if not isinstance(first, dict) or not isinstance(second, dict):
        return second
    return first | {key: _merged(first.get(key), value) for key, value in second.items()}


def _depth(said: Any, path: str) -> int:
    key, _, rest = path.partition(".")
    key = key.partition("[")[0]
    return 1 + _depth(said[key], rest) if isinstance(said, dict) and key in said else 0
