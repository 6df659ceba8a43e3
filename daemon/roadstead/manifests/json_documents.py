"""Splits JSON into its values, whether they come one to a line, several to a line or pretty-printed."""

import json
import re
from collections.abc import Iterator
from typing import Any

import msgspec

from roadstead.manifests.located import ManifestError
from roadstead.wire import parse_json

_STRING = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*(?:"|\\?$)')
_BRACKET = re.compile(rb"[][{}]")
_BYTE_OFFSET = re.compile(r" \(byte (\d+)\)")
_COMMENTS = (b"#", b"//")
# A byte order mark turns up between values when files have been joined.
_BETWEEN_VALUES = re.compile(r"(?:[\s,\x1a\x1e\ufeff]+|(?:#|//|---)[^\r\n]*)*")
_find_end = json.JSONDecoder(parse_float=str, parse_int=str).raw_decode


def is_filler(line: bytes) -> bool:
    stripped = line.lstrip()
    return not stripped or stripped.startswith(_COMMENTS)


def gather(first: bytes, following: Iterator[tuple[int, bytes]]) -> bytes:
    """This line, and as many more as it takes to close its brackets."""
    lines, depth = [first], _opened_by(first)
    while depth > 0 and (numbered := next(following, None)):
        line = numbered[1]
        if line.startswith(b'{"') and lines[-1].rstrip()[-1:] not in b",:[":
            # A line of JSON Lines was cut short. Reading on would only swallow the rest of the file.
            break
        lines.append(b"\n" if is_filler(line) else line)
        depth += _opened_by(lines[-1])
    return b"".join(lines)


def json_documents(text: str, file: str, line: int) -> Iterator[tuple[Any, int, str]]:
    """Each value, with the line on which it starts and its own text."""
    try:
        value = parse_json(text)
    except (msgspec.DecodeError, RecursionError):
        pass
    else:
        yield value, line, text
        return
    first_line, end = line, 0
    while (start := _skip_gap(text, end)) < len(text):
        line += text.count("\n", end, start)
        try:
            end = _find_end(text, start)[1]
            value = parse_json(text[start:end])
        except json.JSONDecodeError as error:
            if error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated"):
                raise ManifestError(file, line, "not JSON: the value that starts here is cut short") from None
            cause = f"not JSON: {error.msg.removesuffix(' at').lower()} at column {error.colno}"
            raise ManifestError(file, first_line + error.lineno - 1, cause) from None
        except RecursionError:
            raise ManifestError(file, line, "nested too deeply") from None
        except msgspec.DecodeError as error:
            cause = str(error).removeprefix("JSON is malformed: ")
            if offset := _BYTE_OFFSET.search(cause):
                line += text[start:end].encode().count(b"\n", 0, int(offset[1]))
            raise ManifestError(file, line, f"not JSON: {_BYTE_OFFSET.sub('', cause)}") from None
        yield value, line, text[start:end]
        line += text.count("\n", start, end)


def _opened_by(line: bytes) -> int:
    if not _BRACKET.search(line):
        return 0
    bare = _STRING.sub(b"", line)
    return bare.count(b"{") + bare.count(b"[") - bare.count(b"}") - bare.count(b"]")


def _skip_gap(text: str, position: int) -> int:
    gap = _BETWEEN_VALUES.match(text, position)
    return gap.end() if gap else position
