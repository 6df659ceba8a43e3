"""The one place where users' bytes become text: UTF-8, or UTF-16 as PowerShell writes it."""

import io
from json import detect_encoding


def open_text(stream: io.BufferedReader) -> io.TextIOWrapper:
    """A byte that is not UTF-8 becomes a lone surrogate. Broken UTF-16 raises UnicodeDecodeError."""
    return io.TextIOWrapper(stream, detect_encoding(stream.peek(4)[:4]), "surrogateescape")


def as_utf8(message: bytes) -> bytes:
    """Only a byte order mark counts here, or one line with a stray zero byte would garble all the others."""
    encoding = detect_encoding(message)
    if encoding not in ("utf-8-sig", "utf-16"):
        return message
    # A broken letter becomes an escape that JSON lacks, and so spoils just its own line.
    return message.decode(encoding, "backslashreplace").encode()


def encodable(text: str) -> str:
    """With lone surrogates spelled out. Python makes them of a file name or a variable that is not UTF-8."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()
