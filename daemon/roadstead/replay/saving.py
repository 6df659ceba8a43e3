"""Writes events or decisions as JSON Lines."""

import gzip
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from roadstead.manifests import Located, ManifestError
from roadstead.manifests.invalid import invalid_line
from roadstead.replay.moments import Moment, moment_ms
from roadstead.wire import Skipped, Unreadable
from roadstead.wire.times import unix_ms
from roadstead_schemas import Event


def save_lines(values: Iterable[object], path: Path) -> None:
    """`-` is standard output, and a name that ends in `.gz` is compressed. Raises ManifestError."""
    # All is read before the file is opened, so bad input leaves it as it was.
    data = msgspec.json.Encoder().encode_lines(values)
    if str(path) == "-":
        sys.stdout.buffer.write(data)
        return
    try:
        path.write_bytes(gzip.compress(data, mtime=0) if path.suffix == ".gz" else data)
    except OSError as error:
        raise ManifestError(str(path), None, (error.strerror or str(error)).lower()) from None


def exportable(events: Iterable[Located], until: Moment | None) -> Iterator[Event | dict[str, Any]]:
    """Skipped kinds are left out, and the next event takes over their time."""
    inherited = until_ms = None
    for located in events:
        event = located.event
        if isinstance(event, Unreadable):
            yield invalid_line(event)
            continue
        if event.at and until is not None:
            until_ms = moment_ms(until, unix_ms(event.at)) if until_ms is None else until_ms
            if unix_ms(event.at) > until_ms:
                return
        if isinstance(event, Skipped):
            inherited = event.at or inherited
        else:
            timed = replace(event, at=inherited) if inherited and not event.at else event
            yield invalid_line(timed) if located.is_invalid else timed
            inherited = None
