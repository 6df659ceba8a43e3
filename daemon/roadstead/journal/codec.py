"""Steps and checkpoints as bytes: JSON, which for a checkpoint is compressed."""

import asyncio
import itertools
import re
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import asdict

from roadstead.engine.snapshot.current import Manifests, Snapshot, encode
from roadstead.journal.errors import DamagedJournalError
from roadstead.journal.records import Checkpoint, Step
from roadstead_schemas import AnyObject

_ITEMS_PER_PIECE = 256
_BYTES_PER_TURN = 2**16
_UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError, zlib.error)


class _RawSnapshot(Snapshot, frozen=True, kw_only=True):
    """What grows with the cluster is left undecoded."""

    objects: Raw  # type: ignore[assignment]
    parts: dict[str, Raw]


class _RawCheckpoint(Checkpoint, frozen=True, kw_only=True):
    engine: _RawSnapshot


_steps = msgspec.json.Decoder(list[Step])
_checkpoint = msgspec.json.Decoder(_RawCheckpoint)
_objects = msgspec.json.Decoder(list[AnyObject])


def encode_steps(steps: list[Step]) -> bytes:
    return encode(steps)


def decode_steps(block: bytes, place: str) -> list[Step]:
    try:
        return _steps.decode(block)
    except _UNREADABLE as error:
        raise DamagedJournalError(f"{place}: unreadable steps: {error}") from None


async def encode_checkpoint(checkpoint: Checkpoint) -> bytes:
    """Other tasks get a turn about every millisecond. A thread would not do: msgspec holds the GIL."""
    compressor, compressed, since_turn = zlib.compressobj(1), [], 0
    for piece in _pieces(checkpoint):
        compressed.append(compressor.compress(piece))
        if (since_turn := since_turn + len(piece)) >= _BYTES_PER_TURN:
            since_turn = 0
            await asyncio.sleep(0)
    return b"".join([*compressed, compressor.flush()])


def decode_checkpoint(data: bytes, place: str) -> Checkpoint:
    """In many calls of msgspec, so that other threads get the GIL between them."""
    try:
        raw = _checkpoint.decode(_decompressed(data))
        objects = [each for text in _slices_in(raw.engine.objects) for each in _objects.decode(text)]
        parts = {name: _decoded(part) for name, part in raw.engine.parts.items()}
    except _UNREADABLE as error:
        raise DamagedJournalError(f"{place}: unreadable snapshot: {error}") from None
    fields, engine = asdict(raw), asdict(raw.engine)
    engine.update(objects=objects, parts=parts)
    fields.update(engine=Snapshot(**engine))
    return Checkpoint(**fields)


def _decompressed(data: bytes) -> bytearray:
    text, decompressor = bytearray(), zlib.decompressobj()
    for start in range(0, len(data), _BYTES_PER_TURN):
        text += decompressor.decompress(data[start : start + _BYTES_PER_TURN])
    if not decompressor.eof:
        # Its checksum comes last, and so has not been checked.
        raise zlib.error("it is cut short")
    return text


def _decoded(raw: Raw) -> Any:
    """The reverse of `_pieces`."""
    start, decode = bytes(memoryview(raw)[:2]), msgspec.json.decode
    if start == b"{\n":
        return {name: each for text in _slices_in(raw) for name, each in decode(text).items()}
    if start == b"[\n":
        return [each for text in _slices_in(raw) for each in decode(text)]
    if start.startswith(b"{") and len(raw) > _BYTES_PER_TURN:
        return {name: _decoded(each) for name, each in decode(raw, type=dict[str, Raw]).items()}
    return decode(raw)


def _slices_in(raw: Raw) -> Iterator[bytes]:
    """Each as a collection of its own. Format 1 has no line breaks, and so one slice."""
    text = memoryview(raw)
    if len(text) <= 2:
        # Even an empty one is decoded, which checks its type.
        yield bytes(text)
        return
    for line in re.finditer(rb".+", text[1:-1]):
        yield b"".join([text[:1], line[0].rstrip(b","), text[-1:]])


def _pieces(value: Any) -> Iterator[bytes]:
    """The value's JSON, in pieces that are each quick to make."""
    if isinstance(value, tuple | list | dict | Manifests) and len(value) > _ITEMS_PER_PIECE:
        yield from _slices(value)
    elif isinstance(value, dict) and value and all(type(key) is str for key in value):
        yield from _members(value)
    elif isinstance(value, Struct) and value.__struct_fields__ and _is_plain(value):
        yield from _members(
            dict(zip(value.__struct_encode_fields__, msgspec.structs.astuple(value), strict=True))
        )
    else:
        yield encode(value)


def _is_plain(struct: Struct) -> bool:
    return struct.__struct_config__.tag is None and not struct.__struct_config__.array_like


def _members(members: dict[str, Any]) -> Iterator[bytes]:
    for index, (name, value) in enumerate(members.items()):
        yield (b"," if index else b"{") + encode(name) + b":"
        yield from _pieces(value)
    yield b"}"


def _slices(collection: Iterable[Any]) -> Iterator[bytes]:
    """Each is on a line of its own, by which `_slices_in` finds it."""
    is_mapping = isinstance(collection, dict)
    items = iter(collection.items() if isinstance(collection, dict) else collection)
    opening, closing = (b"{", b"}") if is_mapping else (b"[", b"]")
    while batch := list(itertools.islice(items, _ITEMS_PER_PIECE)):
        yield opening + b"\n" + encode(dict(batch) if is_mapping else batch)[1:-1]
        opening = b","
    yield closing
