"""Opens a file as lines of UTF-8, whatever its compression and encoding."""

import codecs
import gzip
import io
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, cast

from roadstead.manifests.located import ManifestError

STANDARD_INPUT = "-"
Warn = Callable[[str], None]

_GZIP = b"\x1f\x8b"
_OTHER_ARCHIVES = {b"PK\x03\x04": "zip", b"BZh9": "bzip2", b"\xfd7zXZ": "xz", b"\x28\xb5\x2f\xfd": "zstd"}
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def name_of(path: Path | str) -> str:
    return "<stdin>" if str(path) == STANDARD_INPUT else str(path)


@contextmanager
def open_lines(path: Path | str) -> Iterator[Iterator[bytes]]:
    """Lines are read as they are asked for, so a pipe that is still being written to works."""
    name = name_of(path)
    try:
        with ExitStack() as stack:
            stream: Any
            if str(path) == STANDARD_INPUT:
                stream = _standard_input()
            else:
                stream = stack.enter_context(Path(path).open("rb"))
            if stream.peek(2).startswith(_GZIP):
                stream = io.BufferedReader(stack.enter_context(gzip.GzipFile(fileobj=stream)))
            yield _decoded(stream, name)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ManifestError(name, None, f"the gzip stream is damaged or cut short: {error}") from None
    except OSError as error:
        raise ManifestError(name, None, (error.strerror or str(error)).lower()) from None
    except UnicodeDecodeError as error:
        raise ManifestError(name, None, f"is not valid {error.encoding.upper()}: {error.reason}") from None


def _standard_input() -> Any:
    """A reader of our own, as Python aborts at exit if a thread still waits inside `sys.stdin`."""
    if sys.stdin is None:
        raise OSError("it is closed")
    try:
        return open(sys.stdin.fileno(), "rb", closefd=False)
    except io.UnsupportedOperation:
        return io.BufferedReader(cast(Any, sys.stdin.buffer))


def as_text(data: bytes, file: str, first_line: int, warn: Warn) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        line = first_line + data.count(b"\n", 0, error.start)
        if b"\0" in data:
            raise ManifestError(file, line, "holds binary data, not JSON or YAML") from None
        warn(f"{file}:{line}: this is not UTF-8, so it was read as Windows-1252")
        return data.decode("cp1252", "replace")


def _decoded(stream: Any, name: str) -> Iterator[bytes]:
    head = stream.peek(8)[:8]
    for magic, archive in _OTHER_ARCHIVES.items():
        if head.startswith(magic):
            raise ManifestError(name, None, f"is a {archive} archive: unpack it, or compress it with gzip")
    if encoding := _wide_encoding(head):
        return (line.encode() for line in io.TextIOWrapper(stream, encoding))
    if head.startswith(codecs.BOM_UTF8):
        stream.read(len(codecs.BOM_UTF8))
    # Lines that end in a lone carriage return. Latin-1 passes every byte through as it is.
    if b"\r" in (start := stream.peek()).rstrip() and b"\n" not in start:
        return (line.encode("latin-1") for line in io.TextIOWrapper(stream, "latin-1"))
    lines: Iterator[bytes] = iter(stream)
    return lines


def _wide_encoding(head: bytes) -> str | None:
    for mark, encoding in _MARKS.items():
        if head.startswith(mark):
            return encoding
    # With no mark, UTF-16 shows itself by a zero byte beside each ASCII letter.
    zeros = [not byte for byte in head[:4]]
    if zeros == [False, True, False, True]:
        return "utf-16-le"
    return "utf-16-be" if zeros == [True, False, True, False] else None
