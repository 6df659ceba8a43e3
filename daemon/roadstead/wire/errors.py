"""The errors for input that is at fault, as opposed to a bug of ours."""

import re

import msgspec

_LONGEST_QUOTE = 60
_LOCATED = re.compile(r"(.*?)(?: - at `\$\.?(.*)`)?", re.DOTALL)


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
