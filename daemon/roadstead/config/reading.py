"""From a file to settings, with the line of whatever is at fault."""

import json
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import msgspec

from roadstead.config.checks import settings_of
from roadstead.config.kube import KIND, Translation
from roadstead.manifests import ManifestError
from roadstead.manifests.opening import joined, name_of, open_lines
from roadstead.quota.yunikorn.reading import read_layout
from roadstead.settings import Settings
from roadstead.wire import KINDS
from roadstead.wire.errors import InvalidFieldError, quoted
from roadstead.wire.yaml_documents import Document, yaml_documents

_MAX_MIB = 1
_JSON_COMMENT = re.compile(r"^[ \t]*//.*", re.MULTILINE)
_ESCAPES = re.compile(r"\\\\|(\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})", re.IGNORECASE)


def read_settings(source: Path | Mapping[str, Any], warn: Callable[[str], None]) -> Settings:
    """From a file, or from what one would hold. Raises ManifestError."""
    if isinstance(source, Path):
        file, folder = name_of(source), source.parent
        parsed = _only_document(source, file, warn)
    else:
        file, folder = "configuration", Path()
        parsed = Document(msgspec.json.decode(msgspec.json.encode(source, enc_hook=_plain)), 0, "")
    document = parsed.value

    def remark(key: str, message: str) -> None:
        warn(str(ManifestError(file, parsed.line_of(key), f"{key}: {message}")))

    translation = Translation(remark)
    try:
        kind = _kind_of(document)
        if kind is not None and kind != KIND:
            raise InvalidFieldError(
                "kind", f"{quoted(kind)} is not {KIND}, and our own format has no kind{_advice_on(kind)}"
            )
        if kind is not None:
            return settings_of(translation.translate(document))
        return settings_of(_with_queues(document, folder))
    except InvalidFieldError as error:
        key = translation.origin_of(error.path)
        cause = str(InvalidFieldError(key, error.cause))
        raise ManifestError(file, parsed.line_of(key), cause) from None


def _plain(value: Any) -> Any:
    return dict(value) if isinstance(value, Mapping) else os.fspath(value)


def _kind_of(document: Any) -> Any:
    return document.get("kind") if isinstance(document, dict) else None


def _advice_on(kind: Any) -> str:
    if kind == "ConfigMap":
        return "; save the configuration that it holds as a file"
    if kind == "Config":
        return "; a kubeconfig goes after --kubeconfig"
    return "; manifests are not a configuration" if str(kind) in (*KINDS, "List") else ""


def _with_queues(document: Any, folder: Path) -> Any:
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
    with open_lines(path) as lines:
        text = joined(lines, _MAX_MIB)
    try:
        read_layout(text)
    except InvalidFieldError as error:
        raise ManifestError(name_of(path), None, error.cause) from None
    return document | {"yunikorn": section | {"queues": text}}


def _only_document(path: Path, file: str, warn: Callable[[str], None]) -> Document:
    with open_lines(path) as lines:
        text = joined(lines, _MAX_MIB)
        # JSON is read as the YAML that it is, but YAML has neither its comments nor its surrogate pairs.
        bare = _JSON_COMMENT.sub("", text)
        if bare.lstrip().startswith("{"):
            text = _ESCAPES.sub(lambda found: json.loads(f'"{found[1]}"') if found[1] else found[0], bare)
        documents = list(yaml_documents(text))
    # Manifests that were named by mistake are refused for their kind, which says more.
    if len(documents) > 1 and _kind_of(documents[0][0]) in (None, KIND):
        raise ManifestError(
            file, documents[1][1], "a second document starts here; a configuration is just one"
        )
    if not documents:
        warn(f"{file}: is empty, so the defaults apply")
    return documents[0] if documents else Document({}, 1, "")
