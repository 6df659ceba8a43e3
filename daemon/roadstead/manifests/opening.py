"""Opens a file or standard input, plain or gzipped, as text of a bounded size."""

import gzip
import io
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, cast

from roadstead.manifests.located import ManifestError
from roadstead.wire.errors import LineError
from roadstead.wire.text import encodable, open_text

STANDARD_INPUT = "-"
Warn = Callable[[str], None]
# Each with its number.
Lines = Iterator[tuple[int, str]]

_MAX_LINE_MIB = 256
_MAX_DOCUMENT_MIB = 1024
# Manifests shrink 10 to 150 times, and a run of one letter 1,000 times. A small file may have any ratio.
_MAX_GZIP_RATIO, _HARMLESS_BYTES = 300, 2**20

_GZIP = b"\x1f\x8b"
_OTHER_ARCHIVES = {b"PK\x03\x04": "zip", b"BZh9": "bzip2", b"\xfd7zXZ": "xz", b"\x28\xb5\x2f\xfd": "zstd"}
_LOG_START = re.compile(r"==== START (logs for container \S+ of pod \S+ ====)")


def name_of(path: Path | str) -> str:
    return "<stdin>" if str(path) == STANDARD_INPUT else str(path)


@contextmanager
def open_lines(path: Path | str) -> Iterator[Lines]:
    """Lines are read as they are asked for, so a pipe that is still being written to works.

    A LineError in the block becomes a ManifestError that names the file.
    """
    name = name_of(path)
    try:
        with _standard_input() if str(path) == STANDARD_INPUT else Path(path).open("rb") as stream:
            head = stream.peek(8)
            for magic, archive in _OTHER_ARCHIVES.items():
                if head.startswith(magic):
                    raise LineError(0, f"is a {archive} archive: unpack it, or compress it with gzip")
            with open_text(io.BufferedReader(_Gunzip(stream)) if head.startswith(_GZIP) else stream) as text:
                yield _lines(text)
    except LineError as error:
        raise ManifestError(name, error.line, error.cause) from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ManifestError(name, None, f"the gzip stream is damaged or cut short: {error}") from None
    except OSError as error:
        raise ManifestError(name, None, (error.strerror or str(error)).lower()) from None
    except UnicodeDecodeError as error:
        raise ManifestError(name, None, f"is not valid {error.encoding.upper()}: {error.reason}") from None
    except MemoryError:
        raise ManifestError(name, None, "does not fit in memory: split it, or use JSON Lines") from None


def joined(lines: Lines, max_mib: int = _MAX_DOCUMENT_MIB) -> str:
    """The text of lines that can only be parsed together."""
    text, size = io.StringIO(), 0
    for number, line in lines:
        if (size := size + text.write(line)) > max_mib * 2**20:
            raise LineError(number, f"the document is larger than {max_mib:,} MiB by this line")
    return text.getvalue()


def _lines(text: io.TextIOWrapper) -> Lines:
    """The containers' logs in a `kubectl cluster-info dump`, which can hold anything, become blank lines."""
    log_start, log_end = 0, ""
    for number, line in enumerate(iter(partial(text.readline, _MAX_LINE_MIB * 2**20 + 1), ""), 1):
        if len(line) > _MAX_LINE_MIB * 2**20:
            raise LineError(number, f"this line is longer than {_MAX_LINE_MIB} MiB")
        if log_end:
            # A log's last line may have no line break.
            log_end, line = "" if line.rstrip().endswith(log_end) else log_end, "\n"
        elif line[0] == "=" and (log := _LOG_START.match(line)):
            log_start, log_end, line = number, f"==== END {log[1]}", "\n"
        elif not line.isascii() and encodable(line) != line:
            raise LineError(number, "this line is not UTF-8 text: save the file as UTF-8")
        yield number, line
    if log_end:
        raise LineError(log_start, "the log that starts here has no end, so the dump is cut short")


def _standard_input() -> io.BufferedReader:
    """A reader of our own, as Python aborts at exit if a thread still waits inside `sys.stdin`."""
    if sys.stdin is None:
        raise OSError("it is closed")
    try:
        return open(sys.stdin.fileno(), "rb", closefd=False)
    except io.UnsupportedOperation:
        return io.BufferedReader(cast(Any, sys.stdin.buffer))


class _Counted:
    """Counts what is read, as a pipe cannot `tell`."""

    def __init__(self, stream: io.BufferedReader) -> None:
        self._stream, self.size = stream, 0

    def read(self, size: int) -> bytes:
        self.size += len(data := self._stream.read(size))
        return data


class _Gunzip(io.RawIOBase):
    """Stops a gzip bomb long before it reaches the limits on lines and documents."""

    def __init__(self, stream: io.BufferedReader) -> None:
        self._packed = _Counted(stream)
        self._unpacked = gzip.GzipFile(fileobj=cast(Any, self._packed), mode="rb")
        self._size = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._size += (count := self._unpacked.readinto1(buffer))
        if self._size > _HARMLESS_BYTES + self._packed.size * _MAX_GZIP_RATIO:
            raise LineError(
                0, f"expands more than {_MAX_GZIP_RATIO} times; if that is right, unpack it first"
            )
        return count
