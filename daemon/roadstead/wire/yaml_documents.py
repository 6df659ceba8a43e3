"""Reads YAML without guessing what a scalar means.

YAML 1.1 would turn the label `1.10` into 1.1, the country `no` into false and `010` into 8. Here only
what can be written back letter for letter leaves text, and each field's type decides the rest. Values
are built straight from the parser's events, which is also much faster than PyYAML's loader.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import yaml

from roadstead.wire.errors import LineError, quoted

_MAX_DEPTH = 100
_MAX_ALIASED_VALUES = 5_000_000

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_WORDS = {"": None, "~": None, "null": None, "Null": None, "NULL": None, "true": True, "false": False}
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_LINE_BREAK = re.compile("\r\n|[\r\n\x85\u2028\u2029]")
_STRAY_MARK = re.compile("^\ufeff", re.MULTILINE)


class Document(NamedTuple):
    """A parsed JSON or YAML value, with the line on which it starts and its own text."""

    value: Any
    line: int
    text: str

    def line_of(self, path: str) -> int:
        """The line of the field at `path`, or of the nearest one around it."""
        lines = 0
        with suppress(yaml.YAMLError):
            parser = _Loader(self.text)
            while not isinstance(event := parser.get_event(), yaml.NodeEvent | None):
                pass
            while event is not None and (step := _step_into(parser, event, path.lstrip("."))):
                lines, event, path = step
        return self.line + lines


def yaml_documents(text: str, first_line: int = 1, *, max_values: int | None = None) -> Iterator[Document]:
    """Each document that is not empty. `max_values` is for all of them together. Raises LineError."""
    text = _STRAY_MARK.sub("", text).removesuffix("\x1a")
    try:
        parser = _Loader(text)
        builder = _Builder(parser, first_line, max_values or len(text) + _MAX_ALIASED_VALUES)
        while (event := parser.get_event()) is not None:
            if isinstance(event, yaml.DocumentStartEvent):
                first = parser.get_event()
                value = builder.document(first)
                start, end = first.start_mark, parser.get_event().start_mark
                if value is not None:
                    own_text = " " * start.column + text[start.index : end.index]
                    yield Document(value, first_line + start.line, own_text)
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text, first_line) from None
    except yaml.reader.ReaderError as error:
        line = first_line + text.encode().count(b"\n", 0, error.position)
        raise LineError(line, f"not YAML: {error.reason}") from None
    except UnicodeError:
        raise LineError(0, "not YAML: it is not Unicode text") from None


def _step_into(parser: Any, parent: Any, path: str) -> tuple[int, Any, str] | None:
    """The line of the child that the path starts with, its first event, and the rest of the path."""
    index = 0
    while isinstance(parent, yaml.CollectionStartEvent) and not parser.check_event(
        yaml.MappingEndEvent, yaml.SequenceEndEvent
    ):
        head = child = parser.get_event()
        name = str(index)
        if isinstance(parent, yaml.MappingStartEvent):
            name, child = getattr(head, "value", ""), parser.get_event()
        # Keys such as nvidia.com/gpu hold dots, so the path cannot be split beforehand.
        if step := re.match(rf"\[?['\"]?{re.escape(name)}['\"]?\]?(?=$|[.\[])", path):
            return head.start_mark.line, child, path[step.end() :]
        depth = isinstance(child, yaml.CollectionStartEvent) + 0
        while depth:
            event = parser.get_event()
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        index += 1
    return None


def _syntax_error(error: yaml.MarkedYAMLError, text: str, first_line: int) -> LineError:
    mark, cause = error.problem_mark, f"not YAML: {error.problem}"
    if mark is None:
        return LineError(0, cause)
    if error.context_mark and error.context_mark.line != mark.line:
        cause += f" ({error.context} that starts on line {first_line + error.context_mark.line})"
    previous, line = ["", *_LINE_BREAK.split(text), ""][mark.line : mark.line + 2]
    if line.lstrip(" ").startswith("\t"):
        cause = "not YAML: this line is indented with a tab, and YAML allows only spaces"
    elif line.startswith("```"):
        cause = "this line is a Markdown fence: remove it"
    elif "\xa0" in previous + line:
        cause += "; this line or the one before has a no-break space, where YAML needs a plain one"
    return LineError(first_line + mark.line, cause)


class _Builder:
    """Aliases are shared here, but whoever reads a document walks each of them, so the limits count them."""

    def __init__(self, parser: Any, first_line: int, max_values: int) -> None:
        self._next = parser.get_event
        self._first_line = first_line
        self._max_values = max_values
        # Each anchor's value, with its size and its levels of nesting.
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._size = 0
        # The greatest depth so far within the innermost collection that is being built.
        self._deepest = 0

    def document(self, event: Any) -> Any:
        self._anchors.clear()
        value = self._build(event, 0)
        self._count(event, 0, 0)
        return value

    def _build(self, event: Any, depth: int) -> Any:
        size_before, kind = self._size, type(event)
        value: Any
        if kind is yaml.ScalarEvent:
            value, levels = event.value, 0
            self._size += 1 + len(value) // 64
            if event.implicit[0]:
                value = int(value) if _INTEGER.fullmatch(value) else _WORDS.get(value, value)
        elif kind is yaml.AliasEvent:
            if event.anchor not in self._anchors:
                raise self._error(event, f"the alias {quoted(event.anchor)} has no anchor before it")
            value, size, levels = self._anchors[event.anchor]
            self._count(event, size, depth + levels)
            return value
        else:
            around, self._deepest = self._deepest, 0
            self._count(event, 1, depth + 1)
            value = self._mapping(depth + 1) if kind is yaml.MappingStartEvent else self._list(depth + 1)
            levels = self._deepest - depth
            if around > self._deepest:
                self._deepest = around
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - size_before, levels
        return value

    def _list(self, depth: int) -> list[Any]:
        items = []
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            items.append(self._build(event, depth))
        return items

    def _count(self, event: Any, size: int, depth: int) -> None:
        self._size += size
        if depth > self._deepest:
            self._deepest = depth
        if depth > _MAX_DEPTH:
            raise self._error(event, f"nested more than {_MAX_DEPTH} levels deep")
        if self._size > self._max_values:
            raise self._error(event, f"more than {self._max_values:,} values, counting what aliases repeat")

    def _mapping(self, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        while type(key := self._next()) is not yaml.MappingEndEvent:
            if type(key) is not yaml.ScalarEvent:
                raise self._error(key, "a key must be plain text; is this a template that was not rendered?")
            name, value = key.value, self._build(self._next(), depth)
            self._size += len(name) // 64
            if name == "<<":
                for source in value if isinstance(value, list) else [value]:
                    if not isinstance(source, dict):
                        raise self._error(key, "`<<` merges only mappings")
                    merged = source | merged
            elif own.setdefault(name, value) != value:
                advice = "; is a `---` missing between two documents?" if depth == 1 else ""
                raise self._error(key, f"the key {quoted(name)} appears twice{advice}")
        return merged | own if merged else own

    def _error(self, event: Any, cause: str) -> LineError:
        return LineError(self._first_line + event.start_mark.line, cause)
