"""The fields of a `queues.yaml`, each able to name its line. It comes in an event, so its cost is bounded."""

from typing import Any, NamedTuple

from roadstead.model.quantity import CPU
from roadstead.settings.choices import suggestion
from roadstead.wire.errors import InvalidFieldError, LineError, quoted
from roadstead.wire.yaml_documents import Document, yaml_documents
from roadstead.workloads.amounts import Usage, parse_quota

MAX_LENGTH = 2**20
_MAX_VALUES = 200_000


class Field(NamedTuple):
    """A value, or None if it is absent. `place` is how messages name it, and `path` is where it is."""

    value: Any
    document: Document
    path: str = ""
    place: str = ""

    def fault(self, cause: str) -> InvalidFieldError:
        line = self.document.line_of(self.path)
        return InvalidFieldError("", ": ".join(filter(None, (f"line {line}", self.place, cause))))

    def text(self) -> str:
        if isinstance(self.value, list | dict):
            raise self.fault("expected one value")
        if isinstance(self.value, bool):
            return str(self.value).lower()
        return "" if self.value is None else str(self.value).strip()

    def flag(self, *, default: bool) -> bool:
        word = self.text().lower()
        if word not in ("", "true", "yes", "on", "false", "no", "off"):
            raise self.fault(f"expected true or false, not {quoted(word)}")
        return word in ("true", "yes", "on") if word else default

    def choice(self, *choices: str) -> str:
        word = self.text().lower()
        if word and word not in choices:
            raise self.fault(f"{quoted(word)} is not one of {', '.join(choices)}")
        return word

    def whole_number(self) -> int:
        word = self.text() or "0"
        if not (word.isascii() and word.isdecimal() and len(word) < 20):
            raise self.fault(f"{quoted(word)} is not a whole number from 0 up")
        return int(word)

    def resources(self) -> dict[str, "Field"]:
        """Its entries, by Kubernetes's names for the resources."""
        found: dict[str, Field] = {}
        for name, field in self.entries().items():
            if not name or not name.isprintable():
                raise field.fault("this is not the name of a resource")
            if found.setdefault(CPU if name == "vcore" else name, field) is not field:
                raise field.fault("vcore and cpu are the same resource")
        return found

    def amounts(self) -> Usage:
        amounts: Usage = {}
        for resource, field in self.resources().items():
            quantity = field.text()
            try:
                amounts["", resource] = parse_quota(resource, quantity)
            except InvalidFieldError as error:
                raise field.fault(error.cause) from None
        return amounts

    def items(self) -> list["Field"]:
        if not isinstance(self.value, list | None):
            raise self.fault("expected a list")
        return [
            Field(item, self.document, f"{self.path}[{index}]", f"{self.place}[{index}]")
            for index, item in enumerate(self.value or ())
        ]

    def entries(self) -> dict[str, "Field"]:
        if not isinstance(self.value, dict | None):
            raise self.fault("expected keys with values")
        return {key.strip(): self._entry(key, value) for key, value in (self.value or {}).items()}

    def record(self, *keys: str) -> tuple[list["Field"], dict[str, "Field"]]:
        """These entries, absent or not, and then all others that have a value."""
        entries = self.entries()
        known = [entries.pop(key, self._entry(key, None)) for key in keys]
        return known, {key: field for key, field in entries.items() if field.value not in (None, "", [], {})}

    def only(self, *keys: str) -> list["Field"]:
        """These entries. Any other may be a misspelt limit, so it is refused."""
        known, others = self.record(*keys)
        for key, field in others.items():
            raise field.fault(f"there is no such key{suggestion(key.lower(), keys)}")
        return known

    def _entry(self, key: str, value: Any) -> "Field":
        shown = key if key.isprintable() and len(key) < 64 else quoted(key)
        return Field(value, self.document, f"{self.path}.{key}", f"{self.place}.{shown}".lstrip("."))


def read_document(text: str) -> Field:
    if len(text) > MAX_LENGTH:
        raise InvalidFieldError("", "it is larger than 1 MiB")
    try:
        first, *others = list(yaml_documents(text, max_values=_MAX_VALUES)) or [Document(None, 1, "")]
    except LineError as error:
        raise InvalidFieldError("", str(error)) from None
    if others:
        raise Field(None, others[0]).fault("a second document starts here")
    return Field(first.value, first)
