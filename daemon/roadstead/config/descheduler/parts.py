"""A checked part of a file, which knows its place there."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from roadstead.config.conforming import conform
from roadstead.config.translation import seconds_in
from roadstead.model.selector_text import parse_selector_text
from roadstead.wire.errors import InvalidFieldError

Json = dict[str, Any]


class Part(NamedTuple):
    """It has only the keys that the file gives."""

    given: Json
    path: str

    def get(self, key: str) -> Any:
        return self.given.get(key)

    def path_of(self, key: str) -> str:
        return f"{self.path}.{key}".lstrip(".")

    def part(self, key: str) -> "Part":
        return Part(self.given.get(key, {}), self.path_of(key))

    def parts(self, key: str) -> Iterator["Part"]:
        for index, each in enumerate(self.given.get(key, ())):
            yield Part(each, f"{self.path_of(key)}[{index}]")

    def only(self, *keys: str) -> Json:
        return {key: self.given[key] for key in keys if key in self.given}

    def checked(self, layout: type) -> "Part":
        return Part(conform(self.given, layout, self.path), self.path)

    def seconds(self, key: str) -> float | None:
        return seconds_in(self.given[key], self.path_of(key)) if self.given.get(key) else None

    def error(self, key: str, cause: str) -> InvalidFieldError:
        return InvalidFieldError(self.path_of(key), cause)

    def requirements(self, key: str) -> list[Json]:
        """Of a selector, be it written as an object or as `kubectl --selector` takes it."""
        selector = self.given.get(key) or {}
        if isinstance(selector, str):
            try:
                return msgspec.json.decode(
                    msgspec.json.encode(parse_selector_text(selector)), type=list[Json]
                )
            except ValueError as error:
                raise self.error(key, str(error)) from None
        labels = selector.get("matchLabels", {}).items()
        equal = [{"key": name, "operator": "In", "values": [value]} for name, value in labels]
        return [*equal, *selector.get("matchExpressions", ())]
