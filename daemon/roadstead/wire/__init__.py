"""Internal. Turns bytes and parsed documents into typed events."""

from roadstead.wire.decoding import Input, Skipped, Unreadable, decode_body, decode_line, decode_value
from roadstead.wire.errors import InvalidFieldError
from roadstead.wire.kinds import KINDS, key_of

__all__ = [
    "KINDS",
    "Input",
    "InvalidFieldError",
    "Skipped",
    "Unreadable",
    "decode_body",
    "decode_line",
    "decode_value",
    "key_of",
]
