"""The `INVALID` line of a file: an `ADDED` whose fault is known, and so does not end a replay."""

from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from roadstead.wire import Input, InvalidFieldError, Unreadable
from roadstead.wire.paths import converted
from roadstead_schemas.meta import Object, ObjectMeta

INVALID = "INVALID"


def invalid_line(event: Input) -> dict[str, Any]:
    """For an event about an object, readable or not."""
    document = event.excerpt if isinstance(event, Unreadable) else msgspec.to_builtins(event)
    return {**document, "type": INVALID}


def with_owners(event: Unreadable) -> Object | None:
    """What could be read of the object, with the labels and owners that tell whose pod it is."""
    if event.remains is None:
        return None
    manifest = event.remains.object
    with suppress(InvalidFieldError):
        metadata = converted(event.excerpt["object"]["metadata"], ObjectMeta, "metadata")
        manifest = replace(manifest, metadata=metadata)
    return manifest
