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
from roadstead.manifests.located import line_of
from roadstead.manifests.opening import as_text, name_of, open_lines
from roadstead.manifests.yaml_documents import yaml_documents
from roadstead.quota.yunikorn.reading import read_layout
from roadstead.settings import Settings
from roadstead.wire import KINDS
from roadstead.wire.errors import InvalidFieldError, quoted

_LARGEST_BYTES = 2**20
_JSON_COMMENT = re.compile(r"^[ \t]*//.*", re.MULTILINE)
_ESCAPES = re.compile(r"\\\\|(\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})", re.IGNORECASE)


def read_settings(source: Path | Mapping[str, Any], warn: Callable[[str], None]) -> Settings:
    """From a file, or from what one would hold. Raises ManifestError."""
    if isinstance(source, Path):
        file, folder = name_of(source), source.parent
        document, first_line, text = _only_document(source, file, warn)
    else:
        file, folder = "configuration", Path()
        document, first_line, text = msgspec.json.decode(msgspec.json.encode(source, enc_hook=_plain)), 0, ""

    def remark(key: str, message: str) -> None:
        warn(str(ManifestError(file, line_of(key, text, first_line), f"{key}: {message}")))

    translation = Translation(remark)
    try:
        kind = _kind_of(document)
        if kind is not None and kind != KIND:
            raise InvalidFieldError(
                "kind", f"{quoted(kind)} is not {KIND}, and our own format has no kind{_advice_on(kind)}"
            )
        if kind is not None:
            return settings_of(translation.translate(document))
        return settings_of(_with_queues(document, folder, warn))
    except InvalidFieldError as error:
        key = translation.origin_of(error.path)
        cause = str(InvalidFieldError(key, error.cause))
        raise ManifestError(file, line_of(key, text, first_line), cause) from None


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
        if "not YAML" in error.cause:
            # This reader knows the usual causes, such as tabs, and raises an error that names them.
            list(yaml_documents(text, name_of(path)))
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
    # JSON is read as the YAML that it is, but YAML has neither its comments nor its surrogate pairs.
    bare = _JSON_COMMENT.sub("", text)
    if bare.lstrip().startswith("{"):
        text = _ESCAPES.sub(lambda found: json.loads(f'"{found[1]}"') if found[1] else found[0], bare)
    documents = list(yaml_documents(text, file))
    # Manifests that were named by mistake are refused for their kind, which says more.
    if len(documents) > 1 and _kind_of(documents[0][0]) in (None, KIND):
        raise ManifestError(
            file, documents[1][1], "a second document starts here; a configuration is just one"
        )
    if not documents:
        warn(f"{file}: is empty, so the defaults apply")
    return documents[0] if documents else ({}, 1, "")
