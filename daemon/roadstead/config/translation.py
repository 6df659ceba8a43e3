"""What every reader of another system's configuration file is."""

from collections.abc import Callable
from typing import Any, ClassVar

from roadstead.wire.durations import parse_duration
from roadstead.wire.errors import InvalidFieldError


class Translation:
    """Turns one file into our own format. To add a kind of file, list a subclass in `reading.TRANSLATIONS`.

    What could restrict where or whether a pod runs is never lost: it is translated, or the file is refused.
    """

    kind: ClassVar[str]

    def __init__(self, remark: Callable[[str, str], None]) -> None:
        """`remark` is given the path of a key, and what there is to say about it."""
        self._remark = remark
        # For a path in the translation, the one in the file that it came from, if they differ.
        self._origins: dict[str, str] = {}

    def translate(self, document: dict[str, Any]) -> dict[str, Any]:
        """Raises InvalidFieldError. What the file does not say is left out or None, for another to say."""
        raise NotImplementedError

    def origin_of(self, path: str) -> str:
        """The path in the file of what has this path in the translation."""
        for ours in sorted(self._origins, key=len, reverse=True):
            if path.startswith(ours):
                return self._origins[ours] + path.removeprefix(ours)
        return path

    def _not_honoured(self, path: str, why: str = "") -> None:
        self._remark(path, f"not honoured: {why}" if why else "not honoured")


def seconds_in(duration: str, path: str) -> float:
    try:
        return parse_duration(duration).total_seconds()
    except ValueError as error:
        raise InvalidFieldError(path, str(error)) from None
