"""Reads YAML without guessing what a scalar means.

YAML 1.1 would turn the label `1.10` into 1.1, the country `no` into false and `010` into 8. Here only
what can be written back letter for letter leaves text, and each field's type decides the rest. Values
are built straight from the parser's events, which is also much faster than PyYAML's loader.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import yaml

from roadstead.manifests.located import ManifestError
from roadstead.wire.errors import quoted

_DEEPEST = 100
_MOST_ALIASED_VALUES = 5_000_000

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_WORDS = {"": None, "~": None, "null": None, "Null": None, "NULL": None, "true": True, "false": False}
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_LINE_BREAK = re.compile("\r\n|[\r\n\x85\u2028\u2029]")
_STRAY_MARK = re.compile("^\ufeff", re.MULTILINE)


def yaml_documents(text: str, file: str) -> Iterator[tuple[Any, int, str]]:
    """Each document that is not empty, with the line on which it starts and its own text."""
    text = _STRAY_MARK.sub("", text).removesuffix("\x1a")
    try:
        parser = _Loader(text)
        while (event := parser.get_event()) is not None:
            if isinstance(event, yaml.DocumentStartEvent):
                first = parser.get_event()
                value = _Builder(parser, file).build(first, depth=0)
                start, end = first.start_mark, parser.get_event().start_mark
                if value is not None:
                    yield value, start.line + 1, " " * start.column + text[start.index : end.index]
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text, file) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise ManifestError(file, line, f"not YAML: {error.reason}") from None


def lines_before(path: str, text: str) -> int:
    """How many lines of a document come before the field at `path`, or the nearest one around it."""
    lines = 0
    with suppress(yaml.YAMLError):
        parser = _Loader(text)
        while not isinstance(event := parser.get_event(), yaml.NodeEvent | None):
            pass
        while event is not None and (step := _step_into(parser, event, path.lstrip("."))):
            lines, event, path = step
    return lines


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


def _syntax_error(error: yaml.MarkedYAMLError, text: str, file: str) -> ManifestError:
    mark, cause = error.problem_mark, f"not YAML: {error.problem}"
    if mark is None:
        return ManifestError(file, None, cause)
    if error.context_mark and error.context_mark.line != mark.line:
        cause += f" ({error.context} that starts on line {error.context_mark.line + 1})"
    previous, line = ["", *_LINE_BREAK.split(text), ""][mark.line : mark.line + 2]
    if line.lstrip(" ").startswith("\t"):
        cause = "not YAML: this line is indented with a tab, and YAML allows only spaces"
    elif line.startswith("```"):
        cause = "this line is a Markdown fence: remove it"
    elif "\xa0" in previous + line:
        cause += "; this line or the one before has a no-break space, where YAML needs a plain one"
    return ManifestError(file, mark.line + 1, cause)


class _Builder:
    """Builds one document."""

    def __init__(self, parser: Any, file: str) -> None:
        self._next = parser.get_event
        self._file = file
        self._anchors: dict[str, tuple[Any, int]] = {}
        # Aliases are shared here, but whoever reads the document walks each of them in full.
        self._size = 0
        self._aliased_size = 0

    def build(self, event: Any, depth: int) -> Any:
        size_before, kind = self._size, type(event)
        self._size += 1
        value: Any
        if kind is yaml.ScalarEvent:
            value = event.value
            if event.implicit[0]:
                value = int(value) if _INTEGER.fullmatch(value) else _WORDS.get(value, value)
        elif kind is yaml.AliasEvent:
            return self._alias(event)
        elif depth >= _DEEPEST:
            raise self._error(event, f"nested more than {_DEEPEST} levels deep")
        elif kind is yaml.MappingStartEvent:
            value = self._mapping(depth + 1)
        else:
            value = []
            while type(item := self._next()) is not yaml.SequenceEndEvent:
                value.append(self.build(item, depth + 1))
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - size_before
        return value

    def _mapping(self, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        while type(key := self._next()) is not yaml.MappingEndEvent:
            if type(key) is not yaml.ScalarEvent:
                raise self._error(key, "a key must be plain text; is this a template that was not rendered?")
            name, value = key.value, self.build(self._next(), depth)
            if name == "<<":
                for source in value if isinstance(value, list) else [value]:
                    if not isinstance(source, dict):
                        raise self._error(key, "`<<` merges only mappings")
                    merged = source | merged
            elif own.setdefault(name, value) != value:
                advice = "; is a `---` missing between two documents?" if depth == 1 else ""
                raise self._error(key, f"the key {quoted(name)} appears twice{advice}")
        return merged | own if merged else own

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise self._error(event, f"the alias {quoted(event.anchor)} has no anchor before it")
        value, size = self._anchors[event.anchor]
        self._size += size
        self._aliased_size += size
        if self._aliased_size > _MOST_ALIASED_VALUES:
            raise self._error(event, f"aliases expand to more than {_MOST_ALIASED_VALUES:,} values")
        return value

    def _error(self, event: Any, cause: str) -> ManifestError:
        return ManifestError(self._file, event.start_mark.line + 1, cause)
