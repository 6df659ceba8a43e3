"""The errors for input that is at fault, as opposed to a bug of ours."""

import re
from bisect import bisect_left
from itertools import islice
from typing import Any

import msgspec

_LONGEST_QUOTE = 60
_LONGEST_KEY = 317
_LOCATED = re.compile(r"(.*?)(?: - at `\$\.?(.*)`)?", re.DOTALL)
# How msgspec writes the key of any item of a mapping.
_ANY_KEY = "[...]"
_STEP = re.compile(r"\[\.\.\.\]|\[[0-9]+\]|[^.\[]+")


class InvalidFieldError(ValueError):
    def __init__(self, path: str, cause: str) -> None:
        super().__init__(f"{path}: {cause}" if path else cause)
        self.path = path
        self.cause = cause

    @classmethod
    def from_validation(cls, error: msgspec.ValidationError) -> "InvalidFieldError":
        located = _LOCATED.fullmatch(str(error))
        assert located is not None
        cause, path = located.groups("")
        return cls(path, cause[:1].lower() + cause[1:])

    @classmethod
    def from_conversion(
        cls, error: msgspec.ValidationError, value: Any, expected: Any
    ) -> "InvalidFieldError":
        """For an error of `msgspec.convert(value, expected)`. The path names the keys of mappings too."""
        fault = cls.from_validation(error)
        if _ANY_KEY not in fault.path:
            return fault
        path, part = "", value
        place: list[str | int] = []
        for step in _STEP.findall(fault.path):
            key: str | int
            if step == _ANY_KEY and isinstance(part, dict):
                index = _item_at_fault(value, expected, place, len(part), str(error))
                # A later item with the same fault would mislead the search in a mapping further in.
                key, value = list(part)[index], _shortened(value, place, index + 1)
            else:
                key = int(step[1:-1]) if step[1:-1].isdecimal() and step[0] == "[" else step
            try:
                part = part[key]
            except (LookupError, TypeError):
                return fault
            place.append(key)
            path += step if isinstance(key, int) else f".{key[:_LONGEST_KEY]}"
        return cls(path.removeprefix("."), fault.cause)

    def under(self, parent: str) -> "InvalidFieldError":
        return InvalidFieldError(f"{parent}.{self.path}" if self.path else parent, self.cause)


class KeptInvalidError(InvalidFieldError):
    """The object is rejected and yet kept, since to go on without it would lift the limits that it states."""


class LineError(ValueError):
    """A fault in a text whose name only the caller knows. Line 0 is the text as a whole."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}" if line else cause)
        self.line = line
        self.cause = cause


def quoted(value: object) -> str:
    """A user's value as it may appear in a message: short, and with control characters escaped."""
    text = str(value)
    return repr(text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "...")


def _item_at_fault(value: Any, expected: Any, place: list[str | int], count: int, message: str) -> int:
    """Its index in the mapping at `place`. Items are converted in order, up to the first fault."""

    def fails(last: int) -> bool:
        try:
            msgspec.convert(_shortened(value, place, last + 1), expected)
        except msgspec.ValidationError as error:
            return str(error) == message
        return False

    return bisect_left(range(count - 1), True, key=fails)


def _shortened(value: Any, place: list[str | int], count: int) -> Any:
    """A copy with only the first items of the mapping at `place`."""
    if not place:
        return dict(islice(value.items(), count))
    key, inner = place[0], _shortened(value[place[0]], place[1:], count)
    return [*value[:key], inner, *value[key + 1 :]] if isinstance(key, int) else value | {key: inner}
