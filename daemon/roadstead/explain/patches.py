"""The part of JSON Patch that fixes use. A fix is tried by applying the very patch that is shown."""

from collections.abc import Iterable
from typing import Any, TypeVar

import msgspec

from roadstead_schemas.meta import Object

Step = dict[str, Any]
ObjectT = TypeVar("ObjectT", bound=Object)


def put(value: object, *path: str | int) -> Step:
    return {"op": "add", "path": _pointer(path), "value": value}


def drop(*path: str | int) -> Step:
    return {"op": "remove", "path": _pointer(path)}


def patched(manifest: ObjectT, patch: Iterable[Step]) -> ObjectT:
    document = msgspec.json.decode(msgspec.json.encode(manifest))
    for step in patch:
        *parents, last = (part.replace("~1", "/").replace("~0", "~") for part in step["path"].split("/")[1:])
        target = document
        for part in parents:
            target = target[int(part)] if isinstance(target, list) else target.setdefault(part, {})
        if step["op"] == "remove":
            del target[int(last) if isinstance(target, list) else last]
        elif isinstance(target, list):
            target.append(step["value"])
        else:
            target[last] = msgspec.to_builtins(step["value"])
    return msgspec.convert(document, type(manifest))


def _pointer(path: Iterable[str | int]) -> str:
    return "".join("/" + str(part).replace("~", "~0").replace("/", "~1") for part in path)
