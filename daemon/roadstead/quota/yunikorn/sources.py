"""Where the text of the queues comes from: YuniKorn's two ConfigMaps, plain or compressed, or a file."""

import base64
import gzip
import io
import zlib
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from roadstead.quota.yunikorn.document import MAX_LENGTH, read_document
from roadstead.quota.yunikorn.layout import Layout
from roadstead.quota.yunikorn.reading import read_layout
from roadstead.wire.errors import InvalidFieldError, KeptInvalidError
from roadstead_schemas.config_maps import (
    COMPRESSED_QUEUES_KEY,
    POLICY_GROUP_KEY,
    QUEUES_CONFIG_MAPS,
    QUEUES_KEY,
    ConfigMap,
)

_PLAIN, _COMPRESSED = f"data.{QUEUES_KEY}", f"binaryData.{COMPRESSED_QUEUES_KEY}"
_NO_LEAF = "partitions: [{queues: [{name: root}]}]"


class Source(NamedTuple):
    text: str | None = None
    # Whether each pod that names no application is one, or all such pods of a namespace together.
    unique_applications: bool = False
    # Why the only queues that were given cannot be used. The text then has no leaf, so no pod starts.
    fault: str = ""


def chosen_source(maps: Iterable[ConfigMap], configured: str | None) -> Source:
    """Key by key, `yunikorn-configs` overrules `yunikorn-defaults`, and that the configuration."""
    text, unique, fault = configured, "", ""
    try:
        check_configured(configured)
    except InvalidFieldError as refusal:
        # Only a journal's settings get this far, and those of a more lenient release must still open.
        text, fault = None, str(refusal)
    for each in sorted(
        maps, key=lambda one: (QUEUES_CONFIG_MAPS.index(one.metadata.name), one.metadata.namespace)
    ):
        if (error := _fault_in(each)) is not None:
            fault = f"{each.metadata.name}: {error}"
        else:
            text, unique = _text_of(each) or text, each.data.unique_app_ids or unique
    if fault and text is None:
        return Source(_NO_LEAF, fault=fault)
    return Source(text, unique.lower() in ("true", "t", "1"))


def check_configured(text: str | None) -> None:
    if text is not None:
        layout_at("yunikorn.queues", text)


def check_config_map(manifest: ConfigMap, old: ConfigMap | None) -> None:
    """An invalid version never replaces one that has valid queues."""
    if (error := _fault_in(manifest)) is not None:
        has_fallback = old is not None and _fault_in(old) is None and _text_of(old)
        raise error if has_fallback else KeptInvalidError(error.path, error.cause)


def layout_at(path: str, text: str) -> Layout:
    try:
        return read_layout(text)
    except InvalidFieldError as error:
        raise error.under(path) from None


def queues_in_file(text: str) -> str:
    """The checked text of the queues, from a file that has them bare, in a ConfigMap or in its `data`."""
    document = read_document(text)
    (data, binary_data), _ = document.record("data", "binaryData")
    [plain], _ = (data if data.value else document).record(QUEUES_KEY)
    [compressed], _ = binary_data.record(COMPRESSED_QUEUES_KEY)
    if not (plain.value or compressed.value):
        read_layout(text)
        return text
    holder = compressed if compressed.value else plain
    try:
        text = _unpacked(compressed.text()) if compressed.value else str(plain.value)
        read_layout(text)
    except InvalidFieldError as error:
        raise holder.fault(error.cause) from None
    return text


def _fault_in(manifest: ConfigMap) -> InvalidFieldError | None:
    if manifest.data.policy_group not in (None, "", "queues"):
        return InvalidFieldError(f"data.{POLICY_GROUP_KEY}", f"only the queues in {QUEUES_KEY} are read")
    try:
        if text := _text_of(manifest):
            layout_at(_COMPRESSED if manifest.binary_data.queues else _PLAIN, text)
    except InvalidFieldError as error:
        return error
    return None


def _text_of(manifest: ConfigMap) -> str | None:
    compressed = manifest.binary_data.queues
    return _unpacked(compressed) if compressed else manifest.data.queues


@lru_cache(maxsize=4)
def _unpacked(encoded: str) -> str:
    try:
        with gzip.open(io.BytesIO(base64.b64decode(encoded)), "rt", encoding="utf-8-sig") as file:
            # One more than may be, so that it is refused for its size without being unpacked whole.
            return file.read(MAX_LENGTH + 1)
    except (ValueError, OSError, EOFError, zlib.error):
        raise InvalidFieldError(
            _COMPRESSED, "it is not UTF-8 text, compressed by gzip and in base64"
        ) from None
