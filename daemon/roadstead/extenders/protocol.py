"""The extender protocol. Replies are read as Go reads them: keys in any case, and null for empty."""

from collections.abc import Sequence
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Raw, Struct

from roadstead.settings import ExtenderSettings
from roadstead_schemas.nodes import Node
from roadstead_schemas.pods import Pod

# An extender's scores run to 10 and a plugin's to 100.
_SCORE_SCALE = 10
# The range of 0 to 10 is not enforced upstream, and some extenders rely on that.
_Score = Annotated[int, Meta(ge=-1000, le=1000)]
_LONGEST_TEXT = 300


class ExtenderError(Exception):
    pass


class _Name(Struct):
    name: str


class _Item(Struct):
    metadata: _Name


class _NodeList(Struct):
    items: list[_Item] | None = None


def request_body(extender: ExtenderSettings, pod: Pod, nodes: Sequence[Node]) -> bytes:
    if extender.node_cache_capable:
        names = [node.metadata.name for node in nodes]
        return msgspec.json.encode({"Pod": pod, "Nodes": None, "NodeNames": names})
    return msgspec.json.encode({"Pod": pod, "Nodes": {"metadata": {}, "items": nodes}, "NodeNames": None})


def read_refusals(body: bytes, nodes: Sequence[Node], unexplained: str) -> dict[str, str]:
    """The reason for each node that the reply does not accept."""
    reply = _by_lower_key(_decode(body, dict[str, Raw], "the reply"))
    if error := _field(reply, "Error", str):
        raise ExtenderError(_clipped(error))
    if (names := _field(reply, "NodeNames", list[str])) is None:
        listed = _field(reply, "Nodes", _NodeList) or _NodeList()
        names = [item.metadata.name for item in listed.items or ()]
    reasons = _field(reply, "FailedNodes", dict[str, str]) or {}
    reasons |= _field(reply, "FailedAndUnresolvableNodes", dict[str, str]) or {}
    refused = {node.metadata.name for node in nodes}.difference(names)
    return {name: _clipped(reasons.get(name) or unexplained) for name in sorted(refused)}


def read_scores(body: bytes) -> dict[str, int]:
    """On the plugins' scale, and not yet weighted."""
    items = map(_by_lower_key, _decode(body, list[dict[str, Raw]] | None, "the reply") or ())
    return {_field(item, "Host", str): _SCORE_SCALE * (_field(item, "Score", _Score) or 0) for item in items}


def _by_lower_key(fields: dict[str, Raw]) -> dict[str, Raw]:
    return {key.lower(): value for key, value in fields.items()}


def _field(fields: dict[str, Raw], name: str, expected: Any) -> Any:
    return _decode(fields.get(name.lower(), b"null"), expected | None, f"the reply's {name}")


def _decode(body: bytes | Raw, expected: Any, subject: str) -> Any:
    try:
        return msgspec.json.decode(body, type=expected)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise ExtenderError(f"{subject} cannot be read: {error}") from None


def _clipped(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "..."
