"""From a file of any kind to our own format, with the line of whatever is at fault."""

import json
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from roadstead.config.config_maps import unwrapped
from roadstead.config.conforming import conform
from roadstead.config.descheduler.files import KoordinatorTranslation, PolicyTranslation
from roadstead.config.kube import KubeTranslation
from roadstead.config.kueue import KueueTranslation
from roadstead.config.merging import ConfigFile
from roadstead.config.translation import Translation
from roadstead.manifests import ManifestError
from roadstead.manifests.opening import joined, name_of, open_lines
from roadstead.quota.yunikorn.sources import queues_in_file
from roadstead.settings import Settings
from roadstead.wire import KINDS
from roadstead.wire.errors import InvalidFieldError, quoted
from roadstead.wire.yaml_documents import Document, yaml_documents

# The other systems' files that are read, by their `kind`.
TRANSLATIONS: dict[str, type[Translation]] = {
    KubeTranslation.kind: KubeTranslation,
    KueueTranslation.kind: KueueTranslation,
    PolicyTranslation.kind: PolicyTranslation,
    KoordinatorTranslation.kind: KoordinatorTranslation,
}

_MAX_MIB = 1
_JSON_COMMENT = re.compile(r"^[ \t]*//.*", re.MULTILINE)
_ESCAPES = re.compile(r"\\\\|(\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})", re.IGNORECASE)


def read_file(source: Path | Mapping[str, Any], warn: Callable[[str], None]) -> ConfigFile:
    """From a file, or from what one would hold. Raises ManifestError."""
    if isinstance(source, Path):
        name, folder = name_of(source), source.parent
        parsed = _only_document(source, name, warn)
    else:
        name, folder = "configuration", Path()
        parsed = Document(msgspec.json.decode(msgspec.json.encode(source, enc_hook=_plain)), 0, "")

    def remark(key: str, message: str) -> None:
        warn(str(ManifestError(name, parsed.line_of(key), f"{key}: {message}")))

    kind = _kind_of(parsed.value)
    file = ConfigFile(name, kind, parsed, {}, origin_of=lambda path: path)
    try:
        if kind is None and isinstance(parsed.value, dict) and "apiVersion" in parsed.value:
            cause = f"is missing; a file with an apiVersion is one of {', '.join(TRANSLATIONS)}"
            raise InvalidFieldError("kind", cause)
        if kind is None:
            said = _with_queues(parsed.value, folder)
        elif kind in TRANSLATIONS:
            translation = TRANSLATIONS[kind](remark)
            said = translation.translate(parsed.value)
            file = replace(file, origin_of=translation.origin_of)
        else:
            cause = f"{quoted(kind)} is none of {', '.join(TRANSLATIONS)}, and our own format has no kind"
            raise InvalidFieldError("kind", cause + _advice_on(kind))
        return replace(file, said=conform(said, Settings))
    except InvalidFieldError as error:
        raise file.error(error.path, error.cause) from None


def _plain(value: Any) -> Any:
    return dict(value) if isinstance(value, Mapping) else os.fspath(value)


def _kind_of(document: Any) -> str | None:
    kind = document.get("kind") if isinstance(document, dict) else None
    return None if kind is None else str(kind)


def _advice_on(kind: str) -> str:
    if kind == "ConfigMap":
        return "; it does not hold exactly one of these, so save the configuration in it as a file"
    if kind == "Config":
        return "; a kubeconfig goes after --kubeconfig"
    return "; manifests are not a configuration" if kind in (*KINDS, "List") else ""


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
        text = queues_in_file(text)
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
        documents = [unwrapped(each, TRANSLATIONS) for each in yaml_documents(text)]
    # Manifests that were named by mistake are refused for their kind, which says more.
    if len(documents) > 1 and _kind_of(documents[0][0]) in (None, *TRANSLATIONS):
        raise ManifestError(
            file, documents[1][1], "a second document starts here; a configuration is just one"
        )
    if not documents:
        warn(f"{file}: is empty, so the defaults apply")
    return documents[0] if documents else Document({}, 1, "")
