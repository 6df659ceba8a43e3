"""What a user of the cluster may see: the namespaces in which they may list pods."""

from collections.abc import Awaitable, Callable, Collection
from typing import Any, NamedTuple

import msgspec

from roadstead.wire.mentions import hide_names

_HIDDEN = "(hidden)"


class ReviewError(Exception):
    pass


class Tenant(NamedTuple):
    # None is all.
    namespaces: frozenset[str] | None

    def sees(self, key: str) -> bool:
        """For a `namespace/name`, or a namespace."""
        return self.namespaces is None or key.partition("/")[0] in self.namespaces

    def view_of(self, answer: object) -> object:
        """Whatever could be another namespace's `namespace/name` is hidden, so a new field is safe too."""
        return answer if self.namespaces is None else self._redacted(msgspec.to_builtins(answer))

    def _redacted(self, value: Any) -> Any:
        if isinstance(value, str):
            return hide_names(value, self.sees, lambda *_: _HIDDEN)
        if isinstance(value, list | tuple):
            return [self._redacted(each) for each in value]
        if not isinstance(value, dict):
            return value
        shown = {self._redacted(key): self._redacted(each) for key, each in value.items()}
        if "patch" in value and "names" in value:
            # A patch's paths look like names, and it tells only of the objects that it is for.
            shown["patch"] = value["patch"] if shown["names"] == value["names"] else []
        return shown


EVERYONE = Tenant(None)

# Takes a token and the cluster's namespaces, and gives None if the token is nobody's. Raises ReviewError.
Review = Callable[[str, Collection[str]], Awaitable[Tenant | None]]
