"""Reads a parsed document by paths: keys joined by dots. In a list, a key picks the item of that `name`."""

from typing import Any, TypeVar

import msgspec

from roadstead.wire.coercion import coerce
from roadstead.wire.errors import InvalidFieldError

ValueT = TypeVar("ValueT")


def at(value: Any, path: str) -> Any:
    """None if nothing is there. An empty path leads nowhere."""
    for key in path.split("."):
        if isinstance(value, list):
            value = next((item for item in value if isinstance(item, dict) and item.get("name") == key), None)
        else:
            value = value.get(key) if isinstance(value, dict) else None
    return value


def typed(document: Any, path: str, expected: type[ValueT]) -> ValueT | None:
    """Raises InvalidFieldError if something else is there."""
    value = at(document, path)
    if value is None or type(value) is expected:
        return value
    return converted(value, expected, path)


def converted(value: Any, expected: type[ValueT], path: str) -> ValueT:
    plain = coerce(value, expected)
    try:
        return msgspec.convert(plain, expected)
    except msgspec.ValidationError as error:
        raise InvalidFieldError.from_conversion(error, plain, expected).under(path) from None
