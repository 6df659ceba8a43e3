"""Help for someone who has misspelt a name."""

from collections.abc import Iterable
from difflib import get_close_matches

_MAX_LISTED = 12


def nearest(name: str, choices: Iterable[str]) -> str | None:
    by_spelling = {_plain(choice): choice for choice in choices}
    close = get_close_matches(_plain(name)[:100], by_spelling, n=1, cutoff=0.7)
    return by_spelling[close[0]] if close else None


def suggestion(name: str, choices: Iterable[str]) -> str:
    """The end of an error message: the nearest choice, or else all of them if they are few."""
    listed = sorted(set(choices))
    if (close := nearest(name, listed)) is not None:
        return f"; did you mean {close!r}?"
    return f"; the choices are {', '.join(listed)}" if 0 < len(listed) <= _MAX_LISTED else ""


def _plain(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "")
