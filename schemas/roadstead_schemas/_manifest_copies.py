"""Annotations in which a deployment tool keeps a copy of the manifest, secrets included.

Every tool has a key of its own, and plugins may read any annotation, so a copy is told by its content.
"""

import base64
import re
from typing import Any

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_MIN_LENGTH = 20
# A key of JSON, of JSON inside a JSON string, or of YAML.
_COLON = r"""\\*["']?\s*:"""
_TYPE = re.compile(rf"(?:apiVersion|kind){_COLON}")
_SECTION = re.compile(rf"(metadata|spec|data|stringData){_COLON} *(?:[{{\r\n]|\\+n)")
# A list of mappings under one of these keys is a part of a pod's spec.
_POD_PART = re.compile(rf"(?:containers|Containers|env){_COLON}(?:\s|\\+n)*(?:\[(?:\s|\\+n)*\{{|- )")
_BASE64 = re.compile(r"[A-Za-z0-9+/_\-\r\n]+=*\s*")
# gzip, zip and zlib. They are not unpacked, since a small one can hold gigabytes.
_COMPRESSED = (b"\x1f\x8b\x08", b"PK\x03\x04", b"\x78\x9c", b"\x78\xda")


def without_copies(annotations: dict[Any, Any]) -> dict[Any, Any]:
    return {key: value for key, value in annotations.items() if not _is_copy(key, value)}


def _is_copy(key: object, value: object) -> bool:
    if key == _LAST_APPLIED:
        return True
    if not isinstance(value, str) or len(value) < _MIN_LENGTH:
        return False
    if ":" in value:
        return ("{" in value or "\n" in value or "\\" in value) and _is_manifest(value)
    # Digests and names are the usual long values, and base64 of that length has capitals.
    if value.islower():
        return False
    content = _decode_base64(value)
    return content.startswith(_COMPRESSED) or (b":" in content and _is_manifest(content.decode("latin-1")))


def _decode_base64(text: str) -> bytes:
    try:
        return base64.urlsafe_b64decode(f"{text}==") if _BASE64.fullmatch(text) else b""
    except ValueError:
        return b""


def _is_manifest(text: str) -> bool:
    """A reference to an object, which has only a version, a kind and a name, is none."""
    sections = set(_SECTION.findall(text))
    return len(sections) > 1 or bool(sections and _TYPE.search(text)) or bool(_POD_PART.search(text))
