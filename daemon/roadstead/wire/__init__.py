"""Internal. Turns bytes and parsed documents into typed events."""

from roadstead.wire.decoding import (
    Input,
    ObjectEvent,
    Skipped,
    Unreadable,
    decode_body,
    decode_change,
    decode_exact,
    decode_line,
    decode_value,
    parse_json,
    unpack,
)
from roadstead.wire.errors import InvalidFieldError
from roadstead.wire.kinds import KINDS, key_of

__all__ = [
    "KINDS",
    "Input",
    "InvalidFieldError",
    "ObjectEvent",
    "Skipped",
    "Unreadable",
    "decode_body",
    "decode_change",
    "decode_exact",
    "decode_line",
    "decode_value",
    "key_of",
    "parse_json",
    "unpack",
]
