"""The functions that Kubernetes adds to CEL: quantities, versions, and some on lists and strings.

The evaluator takes no Python objects, so a quantity or a version is bytes that begin with a tag. Equal values
have equal bytes, which makes `==` right, and no bytes hold a NUL, at which the evaluator would cut them.
"""

import re
from collections.abc import Callable
from typing import Any

from roadstead.model.quantity import parse_thousandths
from roadstead.wire.errors import InvalidFieldError, quoted

_QUANTITY, _VERSION = b"quantity ", b"version "
_NUMBER = r"(?:0|[1-9][0-9]{0,18})"
_PRERELEASE = rf"(?:{_NUMBER}|[0-9]*[A-Za-z-][0-9A-Za-z-]*)"
_SEMVER = re.compile(
    rf"({_NUMBER}\.{_NUMBER}\.{_NUMBER}(?:-{_PRERELEASE}(?:\.{_PRERELEASE})*)?)(?:\+[0-9A-Za-z.-]+)?"
)
_LOOSE_SEMVER = re.compile(r"v?([0-9]{1,19})(?:\.([0-9]{1,19}))?(?:\.([0-9]{1,19})(.*))?")


def quantity_of(thousandths: int) -> bytes:
    return b"%b%d" % (_QUANTITY, thousandths)


def semver(text: str, normalize: bool = False) -> bytes:
    """Raises ValueError. Build metadata is dropped, since no comparison reads it."""
    if normalize and (loose := _LOOSE_SEMVER.fullmatch(text)):
        text = ".".join(str(int(part or 0)) for part in loose.groups()[:3]) + (loose[4] or "")
    if (parts := _SEMVER.fullmatch(text)) is None:
        raise ValueError(f"{quoted(text)} is not a version such as 1.2.3")
    return _VERSION + parts[1].encode()


def _quantity(text: str) -> bytes:
    try:
        size = parse_thousandths(text.removeprefix("-"))
    except InvalidFieldError as error:
        raise ValueError(error.cause) from None
    return quantity_of(-size if text.startswith("-") else size)


def _untagged(value: bytes, tag: bytes) -> str:
    if not value.startswith(tag):
        raise ValueError(f"no such overload: the value is not a {tag.decode().strip()}")
    return value[len(tag) :].decode()


def _thousandths(value: bytes | int) -> int:
    return 1000 * value if isinstance(value, int) else int(_untagged(value, _QUANTITY))


def _precedence(version: bytes) -> tuple[Any, ...]:
    release, _, prerelease = _untagged(version, _VERSION).partition("-")
    labels = [(0, int(label)) if label.isdecimal() else (1, label) for label in prerelease.split(".")]
    return *map(int, release.split(".")), not prerelease, labels


def _compare(left: bytes, right: bytes) -> int:
    rank: Callable[[bytes], Any] = _precedence if left.startswith(_VERSION) else _thousandths
    return int(rank(left) > rank(right)) - int(rank(left) < rank(right))


def _is_integer(quantity: bytes) -> bool:
    whole, rest = divmod(_thousandths(quantity), 1000)
    return not rest and -(2**63) <= whole < 2**63


def _as_integer(quantity: bytes) -> int:
    if not _is_integer(quantity):
        raise ValueError("cannot convert the quantity to an integer")
    return _thousandths(quantity) // 1000


def _accepts(parse: Callable[..., bytes]) -> Callable[..., bool]:
    def accepts(*arguments: Any) -> bool:
        try:
            return bool(parse(*arguments))
        except ValueError:
            return False

    return accepts


def _index(items: list[Any], wanted: Any, pick: Callable[..., int]) -> int:
    return pick((index for index, item in enumerate(items) if item == wanted), default=-1)


def functions(find_all: Callable[[str, str], list[str]]) -> list[tuple[str, str, str, Callable[..., Any]]]:
    """Each name, after a dot for a method, with the types of its parameters and of its result."""
    return [
        ("quantity", "string", "bytes", _quantity),
        ("isQuantity", "string", "bool", _accepts(_quantity)),
        ("semver", "string", "bytes", semver),
        ("semver", "string bool", "bytes", semver),
        ("isSemver", "string", "bool", _accepts(semver)),
        ("isSemver", "string bool", "bool", _accepts(semver)),
        (".compareTo", "bytes bytes", "int", _compare),
        (".isGreaterThan", "bytes bytes", "bool", lambda left, right: _compare(left, right) > 0),
        (".isLessThan", "bytes bytes", "bool", lambda left, right: _compare(left, right) < 0),
        (".add", "bytes dyn", "bytes", lambda a, b: quantity_of(_thousandths(a) + _thousandths(b))),
        (".sub", "bytes dyn", "bytes", lambda a, b: quantity_of(_thousandths(a) - _thousandths(b))),
        (".sign", "bytes", "int", lambda quantity: _compare(quantity_of(_thousandths(quantity)), _ZERO)),
        (".isInteger", "bytes", "bool", _is_integer),
        (".asInteger", "bytes", "int", _as_integer),
        (".asApproximateFloat", "bytes", "double", lambda quantity: _thousandths(quantity) / 1000),
        (".major", "bytes", "int", lambda version: _precedence(version)[0]),
        (".minor", "bytes", "int", lambda version: _precedence(version)[1]),
        (".patch", "bytes", "int", lambda version: _precedence(version)[2]),
        (".min", "list<dyn>", "dyn", min),
        (".max", "list<dyn>", "dyn", max),
        (".sum", "list<dyn>", "dyn", sum),
        (".isSorted", "list<dyn>", "bool", lambda items: items == sorted(items)),
        (".indexOf", "list<dyn> dyn", "int", lambda items, wanted: _index(items, wanted, min)),
        (".lastIndexOf", "list<dyn> dyn", "int", lambda items, wanted: _index(items, wanted, max)),
        (".find", "string string", "string", lambda text, pattern: next(iter(find_all(text, pattern)), "")),
        (".findAll", "string string", "list<string>", find_all),
        (
            ".findAll",
            "string string int",
            "list<string>",
            lambda text, pattern, most: find_all(text, pattern)[: most if most >= 0 else None],
        ),
    ]


_ZERO = quantity_of(0)
