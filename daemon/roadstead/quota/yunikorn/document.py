"""A `queues.yaml` as a tree of text with line numbers. It comes in an event, so its cost is bounded."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from roadstead.wire.errors import InvalidFieldError, quoted

_LONGEST_TEXT = 2**20
_DEEPEST = 64
_MOST_VALUES = 200_000
_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class Field(NamedTuple):
    """A value that may be absent. `place` is how messages name it."""

    node: Any
    place: str
    line: int

    @property
    def is_given(self) -> bool:
        return self.node is not None and not self.node.tag.endswith(":null")

    def fault(self, cause: str) -> InvalidFieldError:
        return InvalidFieldError("", ": ".join(filter(None, (f"line {self.line}", self.place, cause))))

    def text(self) -> str:
        return str(self._content(yaml.ScalarNode, "one value") or "").strip()

    def flag(self, *, default: bool) -> bool:
        word = self.text().lower()
        if word not in ("", "true", "yes", "on", "false", "no", "off"):
            raise self.fault(f"expected true or false, not {quoted(word)}")
        return word in ("true", "yes", "on") if word else default

    def items(self) -> list["Field"]:
        nodes = self._content(yaml.SequenceNode, "a list")
        return [Field(node, f"{self.place}[{n}]", node.start_mark.line + 1) for n, node in enumerate(nodes)]

    def entries(self) -> dict[str, "Field"]:
        own: dict[str, Field] = {}
        merged: dict[str, Field] = {}
        for key, node in self._content(yaml.MappingNode, "keys with values"):
            line = key.start_mark.line + 1
            name = Field(key, self.place, line).text()
            shown = name if name.isprintable() and len(name) < 64 else quoted(name)
            field = Field(node, f"{self.place}.{shown}".lstrip("."), line)
            if name == "<<":
                for source in field.items() if isinstance(node, yaml.SequenceNode) else [field]:
                    merged = source._replace(place=self.place).entries() | merged
            elif own.setdefault(name, field) is not field:
                raise field.fault("the key appears twice")
        return merged | own

    def record(self, *keys: str) -> tuple[list["Field"], dict[str, "Field"]]:
        """These entries, absent or not, and then all others that have a value."""
        entries = self.entries()
        known = [entries.pop(key, Field(None, f"{self.place}.{key}".lstrip("."), self.line)) for key in keys]
        return known, {key: each for key, each in entries.items() if each.is_given and each.node.value}

    def _content(self, kind: Any, description: str) -> Any:
        if not self.is_given:
            return ()
        if type(self.node) is not kind:
            raise self.fault(f"expected {description}")
        return self.node.value


def read_document(text: str) -> Field:
    if len(text) > _LONGEST_TEXT:
        raise InvalidFieldError("", "it is larger than 1 MiB")
    try:
        _check_bounds(yaml.parse(text, _Loader))
        nodes = list(yaml.compose_all(text, _Loader))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise Field(None, "", line).fault(f"not YAML: {error.problem}") from None
    except (yaml.YAMLError, UnicodeError):
        raise InvalidFieldError("", "not YAML: it holds a character that is not allowed") from None
    documents = [each for node in nodes if (each := Field(node, "", node.start_mark.line + 1)).is_given]
    if len(documents) > 1:
        raise documents[1].fault("a second document starts here")
    return documents[0] if documents else Field(None, "", 1)


def _check_bounds(events: Iterator[Any]) -> None:
    """With every alias written out, before anything recurses."""
    count = 0
    anchors: dict[str, tuple[int, int]] = {}
    # Each open collection's anchor, the count at its start, and the greatest depth within it.
    opened: list[tuple[str, int, int]] = []
    for event in events:
        here, depth = Field(None, "", event.start_mark.line + 1), len(opened)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise here.fault(f"the alias {quoted(event.anchor)} has no complete anchor before it")
            size, height = anchors[event.anchor]
            count, depth = count + size, depth + height
        elif isinstance(event, yaml.ScalarEvent):
            size = 1 + len(event.value) // 64
            count, anchors[event.anchor or ""] = count + size, (size, 0)
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor or "", count, depth := depth + 1))
            count += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start, depth = opened.pop()
            anchors[anchor] = count - start, depth - len(opened)
        if opened and depth > opened[-1][2]:
            opened[-1] = *opened[-1][:2], depth
        if depth > _DEEPEST:
            raise here.fault(f"nested more than {_DEEPEST} levels deep")
        if count > _MOST_VALUES:
            raise here.fault(f"more than {_MOST_VALUES:,} values, counting what aliases repeat")
