"""A configuration that is still inside the ConfigMap that its project ships it in."""

from collections.abc import Collection

from roadstead.wire.errors import LineError
from roadstead.wire.yaml_documents import Document, yaml_documents


def unwrapped(outer: Document, kinds: Collection[str]) -> Document:
    """The one document of these kinds that a ConfigMap holds, or else `outer`. Raises LineError."""
    is_map = isinstance(outer.value, dict) and outer.value.get("kind") == "ConfigMap"
    data = outer.value.get("data") if is_map else None
    found = [
        inner
        for key, text in (data.items() if isinstance(data, dict) else ())
        if isinstance(text, str) and any(kind in text for kind in kinds)
        for inner in _documents_at(outer, key, text)
        if isinstance(inner.value, dict) and str(inner.value.get("kind")) in kinds
    ]
    return found[0] if len(found) == 1 else outer


def _documents_at(outer: Document, key: str, text: str) -> list[Document]:
    line = outer.line_of(f"data.{key}")
    if outer.text.split("\n")[line - outer.line].rstrip().rstrip("+-").endswith("|"):
        return list(yaml_documents(text, line + 1))
    # The lines of a quoted text are not those of the file, so every fault is put at its key.
    try:
        return [Document(each.value, line, "") for each in yaml_documents(text)]
    except LineError as error:
        raise LineError(line, error.cause) from None
