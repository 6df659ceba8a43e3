"""Splits JSON into its values, whether they come one to a line, several to a line or pretty-printed."""

import json
import re
from collections.abc import Iterator

import msgspec

from roadstead.manifests.opening import Lines
from roadstead.wire import parse_json
from roadstead.wire.errors import LineError
from roadstead.wire.yaml_documents import Document

_STRING = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*(?:"|\\?$)')
_BRACKET = re.compile(r"[][{}]")
_BYTE_OFFSET = re.compile(r" \(byte (\d+)\)")
_COMMENTS = ("#", "//")
# A byte order mark turns up between values when files have been joined.
_BETWEEN_VALUES = re.compile(r"(?:[\s,\x1a\x1e\ufeff]+|(?:#|//|---)[^\r\n]*)*")
_find_end = json.JSONDecoder(parse_float=str, parse_int=str).raw_decode


def is_filler(line: str) -> bool:
    stripped = line.lstrip()
    return not stripped or stripped.startswith(_COMMENTS)


def gather(number: int, line: str, following: Lines) -> Lines:
    """This line, and as many more as it takes to close its brackets."""
    yield number, line
    depth = _opened_by(line)
    while depth > 0 and (numbered := next(following, None)):
        if numbered[1].startswith('{"') and line.rstrip()[-1:] not in ",:[":
            # A line of JSON Lines was cut short. Reading on would only swallow the rest of the file.
            break
        line = "\n" if is_filler(numbered[1]) else numbered[1]
        yield numbered[0], line
        depth += _opened_by(line)


def json_documents(text: str, line: int = 1) -> Iterator[Document]:
    """Raises LineError."""
    try:
        value = parse_json(text)
    except (msgspec.DecodeError, RecursionError):
        pass
    else:
        yield Document(value, line, text)
        return
    first_line, end = line, 0
    while (start := _skip_gap(text, end)) < len(text):
        line += text.count("\n", end, start)
        try:
            end = _find_end(text, start)[1]
            value = parse_json(text[start:end])
        except json.JSONDecodeError as error:
            if error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated"):
                raise LineError(line, "not JSON: the value that starts here is cut short") from None
            cause = f"not JSON: {error.msg.removesuffix(' at').lower()} at column {error.colno}"
            raise LineError(first_line + error.lineno - 1, cause) from None
        except RecursionError:
            raise LineError(line, "nested too deeply") from None
        except msgspec.DecodeError as error:
            cause = str(error).removeprefix("JSON is malformed: ")
            if offset := _BYTE_OFFSET.search(cause):
                line += text[start:end].encode().count(b"\n", 0, int(offset[1]))
            raise LineError(line, f"not JSON: {_BYTE_OFFSET.sub('', cause)}") from None
        yield Document(value, line, text[start:end])
        line += text.count("\n", start, end)


def _opened_by(line: str) -> int:
    if not _BRACKET.search(line):
        return 0
    bare = _STRING.sub("", line)
    return bare.count("{") + bare.count("[") - bare.count("}") - bare.count("]")


def _skip_gap(text: str, position: int) -> int:
    gap = _BETWEEN_VALUES.match(text, position)
    return gap.end() if gap else position
