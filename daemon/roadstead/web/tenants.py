"""What a user of the cluster may see: the namespaces in which they may list pods."""

import re
from collections.abc import Awaitable, Callable, Collection
from typing import Any, NamedTuple

import msgspec

_HIDDEN = "(hidden)"
_WORD = re.compile(r"""[^\s,:;()\[\]{}'"`]*[^\s,:;()\[\]{}'"`.]""")
_NAMESPACE = re.compile(r"[a-z0-9-]{1,63}")
_NODE_COUNT = re.compile(r"0/\d+ nodes are available")
_JOINT = re.compile(r"[^\w./-]")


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
            return _WORD.sub(self._redacted_word, value) if "/" in value else value
        if isinstance(value, list | tuple):
            return [self._redacted(each) for each in value]
        if not isinstance(value, dict):
            return value
        shown = {self._redacted(key): self._redacted(each) for key, each in value.items()}
        if "patch" in value and "names" in value:
            # A patch's paths look like names, and it tells only of the objects that it is for.
            shown["patch"] = value["patch"] if shown["names"] == value["names"] else []
        return shown

    def _redacted_word(self, word: re.Match[str]) -> str:
        # A namespace and a pod may both be numbers, so only this count is known to name nothing.
        if _NODE_COUNT.match(word.string, word.start()):
            return word[0]
        # Linked gangs are one word, in which only the first name and those of other namespaces have theirs.
        return _HIDDEN if any(map(self._is_anothers, _JOINT.split(word[0]))) else word[0]

    def _is_anothers(self, path: str) -> bool:
        first = next(filter(_NAMESPACE.fullmatch, path.split("/")[:-1]), None)
        return first is not None and not self.sees(first)


EVERYONE = Tenant(None)

# Takes a token and the cluster's namespaces, and gives None if the token is nobody's. Raises ReviewError.
Review = Callable[[str, Collection[str]], Awaitable[Tenant | None]]
