"""Finds each `namespace/name` in a message, so that it can be hidden from other namespaces."""

import re
from collections.abc import Callable
from itertools import pairwise

_SEPARATORS = r"""\s,:;()\[\]{}'"`"""
# A whole word that has a slash, without the full stop that may follow it.
_WORD = re.compile(rf"(?<![^{_SEPARATORS}])[^{_SEPARATORS}/]*/(?:[^{_SEPARATORS}]*[^{_SEPARATORS}.])?")
_NAMESPACE = re.compile(r"[a-z0-9-]{1,63}")
_NODE_COUNT = re.compile(r"0/\d+ nodes are available")
_JOINT = re.compile(r"[^\w./-]")


def hide_names(text: str, is_own: Callable[[str], bool], stand_in: Callable[[str, str], str | None]) -> str:
    """Replaces each word that may name an object outside the reader's own namespaces.

    `stand_in` takes the namespace and the name, and gives the replacement, or None if they name nothing.
    """

    def shown(word: re.Match[str]) -> str:
        # A namespace and a pod may both be numbers, so only this count is known to name nothing.
        if _NODE_COUNT.match(text, word.start()):
            return word[0]
        # Linked gangs are one word, in which only the first name and those of other namespaces have theirs.
        for path in _JOINT.split(word[0]):
            for namespace, name in pairwise(path.split("/")):
                if is_own(namespace):
                    break
                if _NAMESPACE.fullmatch(namespace) and (replacement := stand_in(namespace, name)):
                    return replacement
        return word[0]

    return _WORD.sub(shown, text) if "/" in text else text
