"""From a file to settings, with the line of whatever is at fault."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from roadstead.config.checks import settings_of
from roadstead.config.kube import KIND, Translation
from roadstead.manifests import ManifestError
from roadstead.manifests.located import line_of
from roadstead.manifests.opening import as_text, name_of, open_lines
from roadstead.manifests.yaml_documents import yaml_documents
from roadstead.quota.yunikorn.reading import read_layout
from roadstead.settings import Settings
from roadstead.wire.errors import InvalidFieldError, quoted

_LARGEST_BYTES = 2**20
_JSON_COMMENT = re.compile(r"^[ \t]*//.*", re.MULTILINE)


def read_settings(path: Path, warn: Callable[[str], None]) -> Settings:
    """Raises ManifestError."""
    file = name_of(path)
    document, first_line, text = _only_document(path, file, warn)

    def remark(key: str, message: str) -> None:
        warn(f"{file}:{line_of(key, text, first_line)}: {key}: {message}")

    translation = Translation(remark)
    try:
        kind = document.get("kind") if isinstance(document, dict) else None
        if kind is not None and kind != KIND:
            advice = "; save the configuration that it holds as a file" if kind == "ConfigMap" else ""
            raise InvalidFieldError(
                "kind", f"{quoted(kind)} is not {KIND}, and our own format has no kind{advice}"
            )
        if kind is not None:
            return settings_of(translation.translate(document))
        return settings_of(_with_queues(document, path.parent, warn))
    except InvalidFieldError as error:
        key = translation.origin_of(error.path)
        cause = str(InvalidFieldError(key, error.cause))
        raise ManifestError(file, line_of(key, text, first_line), cause) from None


def _with_queues(document: Any, folder: Path, warn: Callable[[str], None]) -> Any:
    """The document with the text of the queues.yaml that it names."""
    if not isinstance(document, dict):
        return document
    if "partitions" in document:
        raise InvalidFieldError("partitions", "this is a queues.yaml; name it under yunikorn.queuesFile")
    section = document.get("yunikorn")
    if not isinstance(section, dict) or not isinstance(name := section.get("queuesFile"), str):
        return document
    if section.get("queues") is not None:
        raise InvalidFieldError("yunikorn.queuesFile", "give either this or queues, not both")
    path = (folder / name).absolute()
    text = _text_of(path, name_of(path), warn)
    try:
        read_layout(text)
    except InvalidFieldError as error:
        raise ManifestError(name_of(path), None, error.cause) from None
    return document | {"yunikorn": section | {"queues": text}}


def _text_of(path: Path, file: str, warn: Callable[[str], None]) -> str:
    data = bytearray()
    with open_lines(path) as lines:
        for line in lines:
            data += line
            if len(data) > _LARGEST_BYTES:
                raise ManifestError(file, None, "is larger than 1 MiB, so it is no configuration")
    return as_text(bytes(data), file, 1, warn)


def _only_document(path: Path, file: str, warn: Callable[[str], None]) -> tuple[Any, int, str]:
    text = _text_of(path, file, warn)
    # JSON is read as the YAML that it is, but the comments that people put in it are not YAML's.
    bare = _JSON_COMMENT.sub("", text)
    documents = list(yaml_documents(bare if bare.lstrip().startswith("{") else text, file))
    if len(documents) > 1:
        raise ManifestError(
            file, documents[1][1], "a second document starts here; a configuration is just one"
        )
    if not documents:
        warn(f"{file}: is empty, so the defaults apply")
    return documents[0] if documents else ({}, 1, "")
