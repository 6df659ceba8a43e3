"""Message bodies, as producers write them and executors read them."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, get_args

import msgspec
from msgspec.structs import replace

from roadstead.bus.limits import MAX_MESSAGE_BYTES
from roadstead_schemas import Decision, Event
from roadstead_schemas._manifest_copies import without_copies
from roadstead_schemas.events import Added
from roadstead_schemas.meta import Object

_BATCH_EVENTS = 200
_BATCH_BYTES = 2**19

_log = logging.getLogger("roadstead.client")
_encoder = msgspec.json.Encoder()
_decoder: msgspec.json.Decoder[Decision] = msgspec.json.Decoder(Decision)
_KNOWN_TYPES = {kind.__name__ for kind in get_args(Decision)}


class _Typed(msgspec.Struct):
    type: str


def bodies(events: Iterable[Any], source: str | None) -> Iterator[bytes]:
    if isinstance(events, Mapping):
        raise TypeError("expected a list of events, not a single one")
    lines: list[bytes] = []
    size = 0
    for event in events:
        line = _line_for(event, source)
        if len(line) > MAX_MESSAGE_BYTES:
            raise ValueError(f"an event of {len(line):,} bytes is over the limit of {MAX_MESSAGE_BYTES:,}")
        if lines and (len(lines) == _BATCH_EVENTS or size + len(line) > _BATCH_BYTES):
            yield b"".join(lines)
            lines, size = [], 0
        lines.append(line)
        size += len(line)
    if lines:
        yield b"".join(lines)


def _line_for(item: Any, source: str | None) -> bytes:
    if isinstance(item, Event):
        event = replace(item, source=source) if source and item.source is None else item
        return _encoder.encode(event) + b"\n"
    if isinstance(item, Object):
        return _encoder.encode(Added(object=item, source=source)) + b"\n"  # type: ignore[arg-type]
    if not isinstance(item, Mapping):
        raise TypeError(f"expected an event or an object, not {type(item).__name__}")
    document = {"type": "ADDED", "object": item} if "kind" in item and "object" not in item else dict(item)
    line = _encoder.encode({"source": source} | document if source else document)
    if b'"annotations"' in line:
        line = _encoder.encode(_strip_copies(msgspec.json.decode(line)))
    return line + b"\n"


def _strip_copies(value: Any) -> Any:
    """At any depth, since templates and the items of a list have annotations too."""
    if isinstance(value, list):
        return [_strip_copies(item) for item in value]
    if not isinstance(value, dict):
        return value
    if isinstance(annotations := value.get("annotations"), dict):
        value["annotations"] = without_copies(annotations)
    return {key: _strip_copies(item) for key, item in value.items()}


def decisions_in(body: bytes) -> list[Decision]:
    try:
        return _decoder.decode_lines(body)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return [decision for line in body.splitlines() if line.strip() and (decision := _decision_in(line))]


def _decision_in(line: bytes) -> Decision | None:
    try:
        # A later release may send types that this one has never heard of.
        return _decoder.decode(line) if msgspec.json.decode(line, type=_Typed).type in _KNOWN_TYPES else None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        _log.warning("skipped a line that is no decision: %s", error)
        return None
