"""Reads a document as its author meant it, guided by the type that it should have."""

import re
from collections.abc import Callable
from datetime import date
from functools import cache
from typing import Any

from msgspec import inspect

from roadstead_schemas._manifest_copies import without_copies

_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_INTEGER = re.compile(r"([+-]?[0-9]{1,30})(\.0*)?")
_DECIMAL = re.compile(r"[+-]?([0-9]{1,30}\.?[0-9]{0,30}|\.[0-9]{1,30})([eE][+-]?[0-9]{1,2})?")
_DAY = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")


@cache
def _layout(expected: type) -> inspect.Type:
    return inspect.type_info(expected)


def coerce(value: Any, expected: type) -> Any:
    """Drop nulls and unknown fields, and respell scalars: `1` for `"1"`, `"true"` for `true`.

    What cannot be coerced is left for validation to report, but emptied if it is a list or a mapping,
    so the result holds nothing that the type does not declare.
    """
    return _coerce(value, _layout(expected))


def _coerce(value: Any, layout: inspect.Type) -> Any:
    match layout:
        case inspect.UnionType(types=options):
            # The first option is the most general one: text before numbers, a value before null.
            is_listed = any(isinstance(option, _SCALARS.get(type(value), ())) for option in options[1:])
            return value if is_listed else _coerce(value, options[0])
        case inspect.StructType(fields=fields) if isinstance(value, dict):
            present = [field for field in fields if value.get(field.encode_name) is not None]
            return {field.encode_name: _coerce(value[field.encode_name], field.type) for field in present}
        case inspect.DictType(value_type=item_layout) if isinstance(value, dict):
            blank = "" if isinstance(item_layout, inspect.StrType) else None
            kept = without_copies(value).items()
            return {
                _as_text(key): blank if item is None else _coerce(item, item_layout) for key, item in kept
            }
        case inspect.CollectionType(item_type=item_layout) if isinstance(value, list | tuple):
            return [_coerce(item, item_layout) for item in value if item is not None]
        case inspect.Metadata(type=annotated):
            return _coerce(value, annotated)
    if isinstance(value, dict | list):
        return type(value)()
    respell = _RESPELL.get(type(layout))
    return respell(value) if respell else value


def _as_text(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | float | date) else value


def _as_integer(value: Any) -> Any:
    spelled = isinstance(value, str | float) and _INTEGER.fullmatch(str(value).strip())
    return int(spelled[1]) if spelled else value


def _as_decimal(value: Any) -> Any:
    return float(value) if isinstance(value, str) and _DECIMAL.fullmatch(value.strip()) else value


def _as_time(value: Any) -> Any:
    # Kubernetes can write a year on either side of those that Python has.
    if isinstance(value, str) and value.startswith(("0000-", "-0001-", "10000-")):
        return "9999-12-31T23:59:59Z" if value.startswith("1") else "0001-01-01T00:00:00Z"
    return f"{value}T00:00:00Z" if isinstance(value, str) and _DAY.fullmatch(value) else value


def _as_truth(value: Any) -> Any:
    return _TRUTH.get(value.lower(), value) if isinstance(value, str) else value


_SCALARS: dict[type, type] = {int: inspect.IntType, str: inspect.StrType}
_RESPELL: dict[type, Callable[[Any], Any]] = {
    inspect.StrType: _as_text,
    inspect.IntType: _as_integer,
    inspect.FloatType: _as_decimal,
    inspect.DateTimeType: _as_time,
    inspect.BoolType: _as_truth,
}
