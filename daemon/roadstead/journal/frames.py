"""The layout of a journal's files: a line that names the format, then checksummed frames.

A frame is written, and flushed, before the next is begun, so only the last can be torn. An empty
frame seals a segment, which tells a whole file from one that has lost its end.
"""

import re
import struct
import zlib
from dataclasses import dataclass
from pathlib import Path

from roadstead.journal.errors import DamagedJournalError, JournalError
from roadstead.journal.records import FORMAT

HEADING = b"roadstead journal %d\n" % FORMAT

# UTF-8 never holds these bytes, so steps cannot be mistaken for the start of a frame.
_MARK = b"\xff\xfe\xfd\xfc"
# The mark, the payload's length and checksum, then a checksum of those.
_FIELDS = struct.Struct("<4sQI")
_HEADER_BYTES = _FIELDS.size + 4


def frame(payload: bytes) -> bytes:
    fields = _FIELDS.pack(_MARK, len(payload), zlib.crc32(payload))
    return fields + zlib.crc32(fields).to_bytes(4, "little") + payload


SEAL = frame(b"")


@dataclass(frozen=True, slots=True)
class Frames:
    payloads: list[bytes]
    # Where the last whole frame ends.
    end: int
    is_sealed: bool


def read_frames(path: Path, *, may_be_open: bool) -> Frames:
    """Only a file that may still have been open for writing may be unsealed or have a torn tail."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise JournalError(f"{path}: {error.strerror}") from None
    _check_heading(data, path)
    payloads, position = [], len(HEADING)
    while payload := _payload_at(data, position):
        payloads.append(payload)
        position += _HEADER_BYTES + len(payload)
    rest = data[position:]
    if rest == SEAL:
        return Frames(payloads, len(data), is_sealed=True)
    if may_be_open and _is_torn(rest):
        return Frames(payloads, position, is_sealed=False)
    raise DamagedJournalError(f"{path}: {'damaged' if rest else 'cut short'} at byte {position:,}")


def check_format(number: int, place: object) -> None:
    if not 1 <= number <= FORMAT:
        raise DamagedJournalError(
            f"{place}: has format {number}, and this release reads up to format {FORMAT}; use a newer release"
        )


def _check_heading(data: bytes, path: Path) -> None:
    heading = re.match(rb"roadstead journal ([1-9][0-9]{0,8})\n", data)
    if not heading:
        raise DamagedJournalError(f"{path}: is no journal file, or its first line is damaged")
    check_format(int(heading[1]), path)


def _header_at(data: bytes, position: int) -> tuple[int, int] | None:
    fields = data[position : position + _FIELDS.size]
    if data[position + _FIELDS.size : position + _HEADER_BYTES] != zlib.crc32(fields).to_bytes(4, "little"):
        return None
    _, length, checksum = _FIELDS.unpack(fields)
    return length, checksum


def _payload_at(data: bytes, position: int) -> bytes | None:
    if not (header := _header_at(data, position)):
        return None
    length, checksum = header
    payload = data[position + _HEADER_BYTES : position + _HEADER_BYTES + length]
    return payload if len(payload) == length and zlib.crc32(payload) == checksum else None


def _is_torn(rest: bytes) -> bool:
    """A crash leaves a write short, and a power cut may leave zeros in it. Anything else is damage."""
    if len(rest) < _HEADER_BYTES:
        return True
    if rest.find(_MARK, _HEADER_BYTES) != -1:
        return False
    header = _header_at(rest, 0)
    if header and len(rest) != _HEADER_BYTES + header[0]:
        return len(rest) < _HEADER_BYTES + header[0]
    return rest.startswith(b"\0") or rest.endswith(b"\0") or bytes(32) in rest
