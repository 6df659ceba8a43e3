"""Holds a parsed document against a type: respells its scalars, and finds the keys that do not belong."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import inspect

from roadstead.settings.choices import nearest, suggestion
from roadstead.wire.coercion import coerce
from roadstead.wire.errors import InvalidFieldError, quoted

_RECORDS = (inspect.StructType, inspect.DataclassType, inspect.TypedDictType)
_SCALARS: dict[type, tuple[type, str]] = {
    inspect.StrType: (str, "text"),
    inspect.IntType: (int, "a whole number"),
    inspect.FloatType: (float, "a number"),
    inspect.BoolType: (bool, "true or false"),
}
_DEEPEST_HINT = 3


def conform(value: Any, expected: Any, path: str = "") -> Any:
    """The value in plain types, sure to convert. Raises InvalidFieldError, for a stray key too."""
    plain = _conform(value, inspect.type_info(expected), path)
    try:
        msgspec.convert(plain, expected)
    except msgspec.ValidationError as error:
        fault = InvalidFieldError.from_conversion(error, plain, expected)
        raise (fault.under(path) if path else fault) from None
    return plain


def _conform(value: Any, layout: inspect.Type, path: str) -> Any:
    match layout:
        case inspect.Metadata(type=annotated):
            return _conform(value, annotated, path)
        case inspect.UnionType(types=options):
            return _conform_to_any(value, options, path)
        case inspect.StructType() | inspect.DataclassType() | inspect.TypedDictType():
            return _conform_record(_expect(value, dict, "keys with values", path), layout, path)
        case inspect.DictType(value_type=inner):
            items = _expect(value, dict, "keys with values", path).items()
            return {key: _conform(item, inner, _join(path, key)) for key, item in items}
        case inspect.CollectionType() | inspect.TupleType():
            return _conform_list(_expect(value, list, "a list", path), layout, path)
        case inspect.LiteralType(values=choices) if value not in choices:
            advice = suggestion(str(value), map(str, choices))
            raise InvalidFieldError(path, f"{quoted(value)} is not allowed here{advice}")
    return _conform_scalar(value, *_SCALARS[type(layout)], path) if type(layout) in _SCALARS else value


def _conform_to_any(value: Any, options: tuple[inspect.Type, ...], path: str) -> Any:
    if value is None or any(_SCALARS.get(type(option), (None,))[0] is type(value) for option in options):
        return value
    faults = []
    for option in options:
        try:
            if not isinstance(option, inspect.NoneType):
                return _conform(value, option, path)
        except InvalidFieldError as fault:
            faults.append(fault)
    raise max(faults, key=lambda fault: len(fault.path))


def _conform_record(value: dict[str, Any], layout: Any, path: str) -> dict[str, Any]:
    fields = {field.encode_name: field.type for field in layout.fields}
    plain = {}
    for key, item in value.items():
        if key not in fields:
            raise InvalidFieldError(_join(path, key), f"there is no such key{_advice(key, layout)}")
        if item is not None:
            plain[key] = _conform(item, fields[key], _join(path, key))
    for field in layout.fields:
        if field.required and field.encode_name not in plain:
            raise InvalidFieldError(path, f"the key {field.encode_name!r} is missing")
    return plain


def _conform_list(value: list[Any], layout: Any, path: str) -> list[Any]:
    layouts = layout.item_types if isinstance(layout, inspect.TupleType) else [layout.item_type] * len(value)
    if len(layouts) != len(value):
        raise InvalidFieldError(path, f"expected {len(layouts)} items, not {len(value)}")
    return [_conform(item, layouts[index], f"{path}[{index}]") for index, item in enumerate(value)]


def _conform_scalar(value: Any, kind: type, description: str, path: str) -> Any:
    if kind is float and type(value) is int:
        return value
    return _expect(value if isinstance(value, dict | list) else coerce(value, kind), kind, description, path)


def _expect(value: Any, kind: type, description: str, path: str) -> Any:
    if type(value) is not kind:
        found = {dict: "keys with values", list: "a list", type(None): "nothing"}.get(type(value))
        raise InvalidFieldError(path, f"expected {description}, not {found or quoted(value)}")
    return value


def _advice(key: str, layout: Any) -> str:
    keys = [field.encode_name for field in layout.fields]
    if not keys:
        return "; none is taken here"
    deeper = sorted(_paths_below(layout, _DEEPEST_HINT), key=lambda path: path.count("."))
    if homes := [path for path in deeper if path.rpartition(".")[2] == key]:
        return f"; did you mean {homes[0]!r}?"
    by_key = {path.rpartition(".")[2]: path for path in reversed(deeper)}
    if nearest(key, keys) is None and (close := nearest(key, by_key)):
        return f"; did you mean {by_key[close]!r}?"
    return suggestion(key, keys)


def _paths_below(layout: inspect.Type, depth: int) -> Iterator[str]:
    """For a key that is written at the wrong level."""
    if isinstance(layout, inspect.UnionType):
        for option in layout.types:
            yield from _paths_below(option, depth)
    elif isinstance(layout, inspect.CollectionType):
        yield from (f"[0]{path}" for path in _paths_below(layout.item_type, depth))
    elif isinstance(layout, _RECORDS) and depth:
        for field in layout.fields:
            name = field.encode_name if depth == _DEEPEST_HINT else f".{field.encode_name}"
            yield name
            yield from (name + path for path in _paths_below(field.type, depth - 1))


def _join(path: str, key: str) -> str:
    return f"{path}.{key}" if path else key
