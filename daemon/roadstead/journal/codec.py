"""Steps and checkpoints as bytes: JSON, which for a checkpoint is compressed."""

import asyncio
import itertools
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from msgspec import Struct

from roadstead.engine.snapshot.current import Manifests, encode
from roadstead.journal.errors import DamagedJournalError
from roadstead.journal.records import Checkpoint, Step

_ITEMS_PER_PIECE = 256
_BYTES_PER_TURN = 2**16
_UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError, zlib.error)

_steps = msgspec.json.Decoder(list[Step])
_checkpoint = msgspec.json.Decoder(Checkpoint)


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
    try:
        return _checkpoint.decode(zlib.decompress(data))
    except _UNREADABLE as error:
        raise DamagedJournalError(f"{place}: unreadable snapshot: {error}") from None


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
    is_mapping = isinstance(collection, dict)
    items = iter(collection.items() if isinstance(collection, dict) else collection)
    opening, closing = (b"{", b"}") if is_mapping else (b"[", b"]")
    while batch := list(itertools.islice(items, _ITEMS_PER_PIECE)):
        yield opening + encode(dict(batch) if is_mapping else batch)[1:-1]
        opening = b","
    yield closing
