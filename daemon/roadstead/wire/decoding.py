"""Decodes events. Bad input is a result, never an exception, so that its neighbours go on.

A well-formed event is decoded once, straight into its struct. Anything else takes the slow path,
which mends what it can and names the field at fault when it cannot.
"""

import codecs
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from roadstead.wire.errors import InvalidFieldError, quoted
from roadstead.wire.kinds import KINDS, is_ours
from roadstead.wire.mending import mend
from roadstead_schemas import Event
from roadstead_schemas.events import Added, Deleted, Modified, Refused, Relist, Synced
from roadstead_schemas.meta import Object, Part
from roadstead_schemas.pods import Pod


class Unreadable(Struct, frozen=True, omit_defaults=True, tag_field="type", tag="UNREADABLE"):
    """A bad event, with whatever could still be read of the object that it was about."""

    path: str
    cause: str
    remains: Added | Deleted | None = None
    excerpt: Any = None


class Skipped(Struct, frozen=True, tag_field="type", tag="SKIPPED"):
    """An object of a kind that the engine does not read, or a bookmark."""

    kind: str


Input = Event | Unreadable | Skipped


class _Identity(Part, frozen=True):
    name: str
    namespace: str = ""
    uid: str | None = None
    resource_version: str | None = None


_CHANGES: dict[str, type] = {"ADDED": Added, "MODIFIED": Modified, "DELETED": Deleted}
_SIGNALS: dict[str, type] = {"REFUSED": Refused, "RELIST": Relist, "SYNCED": Synced}
_NOT_JSON = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)

_typed = msgspec.json.Decoder(Event)
# Decimals stay text: as a float, the label 1.10 would turn into 1.1.
_untyped = msgspec.json.Decoder(float_hook=str)


def decode_body(body: bytes) -> list[tuple[int, Input]]:
    """The events of a message, which is one JSON value or JSON Lines, each with its line number."""
    lines = _as_utf8(body).split(b"\n")
    decoded: list[tuple[int, Input]] = []
    for number, line in enumerate(lines, 1):
        if not line or line.isspace():
            continue
        events = decode_line(line)
        if not decoded and len(lines) > number and events and type(events[0]) is Unreadable:
            try:
                return [(number, event) for event in decode_value(_untyped.decode(b"\n".join(lines)))]
            except _NOT_JSON:
                pass
        for event in events:
            decoded.append((number, event))  # noqa: PERF401 - nearly always one, and this is quicker
    return decoded


def decode_line(text: bytes) -> list[Input]:
    """The events in one JSON value."""
    try:
        event: Event = _typed.decode(text)
    except _NOT_JSON:
        pass
    else:
        manifest = getattr(event, "object", None)
        if manifest is None or (manifest.metadata.name and is_ours(type(manifest), manifest.api_version)):
            return [event]
    try:
        return decode_value(_untyped.decode(text))
    except RecursionError:
        return [Unreadable("", "nested too deeply")]
    except _NOT_JSON as error:
        return [Unreadable("", f"not JSON: {str(error).removeprefix('JSON is malformed: ')}")]


def decode_value(value: Any) -> list[Input]:
    """The events in a parsed document: an event, a bare object, a `List`, or an array of those."""
    return [event for item in (value if isinstance(value, list) else [value]) for event in _events_in(item)]


def _as_utf8(body: bytes) -> bytes:
    if body.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return body.decode("utf-16", "replace").encode()
    return body.removeprefix(codecs.BOM_UTF8)


def _events_in(value: Any) -> Iterator[Input]:
    if not isinstance(value, dict):
        yield Unreadable("", "expected an event or a Kubernetes object")
    elif "kind" in value and "object" not in value:
        yield from _changes_in({"type": "ADDED"}, value, path="")
    elif not isinstance(event_type := value.get("type"), str):
        yield Unreadable("", "has neither an event's `type` nor an object's `kind`")
    elif event_type in _CHANGES:
        envelope = {field: value[field] for field in ("type", "at", "source") if value.get(field) is not None}
        yield from _changes_in(envelope, value.get("object"), path="object")
    elif event_type in _SIGNALS:
        yield _signal(mend(value, _SIGNALS[event_type]) | {"type": event_type})
    elif event_type == "BOOKMARK":
        yield Skipped(event_type)
    else:
        yield Unreadable("type", f"{quoted(event_type)} is not one of {', '.join(_CHANGES | _SIGNALS)}")


def _signal(document: dict[str, Any]) -> Input:
    try:
        event: Event = msgspec.convert(document, Event)
    except msgspec.ValidationError as error:
        fault = InvalidFieldError.from_validation(error)
        return Unreadable(fault.path, fault.cause, excerpt=document)
    return event


def _changes_in(envelope: dict[str, Any], document: Any, path: str) -> Iterator[Input]:
    kind = document.get("kind") if isinstance(document, dict) else None
    if not isinstance(kind, str) or not kind.endswith("List") or "items" not in document:
        yield _change(envelope, document, path)
    elif not isinstance(items := document["items"] or [], list):
        yield Unreadable(f"{path}.items".lstrip("."), "expected a list")
    else:
        # The items of a typed list, such as a PodList, name no kind of their own.
        implied = {"kind": kind.removesuffix("List"), "apiVersion": document.get("apiVersion")}
        for index, item in enumerate(items):
            whole = implied | item if isinstance(item, dict) and kind != "List" else item
            yield _change(envelope, whole, f"{path}.items[{index}]".lstrip("."))


def _change(envelope: dict[str, Any], document: Any, path: str) -> Input:
    if not isinstance(document, dict) or not isinstance(name := document.get("kind"), str) or not name:
        return Unreadable(path, "expected a Kubernetes object with a `kind`")
    kind = KINDS.get(name)
    if kind is None or not is_ours(kind, str(document.get("apiVersion") or "")):
        return Skipped(name[:100])
    envelope = mend(envelope, Added) | {"type": envelope["type"]}
    manifest = mend(document, kind) | {"kind": name}
    try:
        return _typed_change(envelope, manifest)
    except InvalidFieldError as error:
        remains = _remains(envelope, manifest, kind)
        if isinstance(remains, Deleted):
            return remains
        place = (
            error.path.replace("object", path, 1).lstrip(".")
            if error.path.startswith("object")
            else error.path
        )
        return Unreadable(place, error.cause, remains, envelope | {"object": manifest})


def _typed_change(envelope: dict[str, Any], manifest: dict[str, Any]) -> Added | Modified | Deleted:
    try:
        event: Added | Modified | Deleted = msgspec.convert(envelope | {"object": manifest}, Event)
    except msgspec.ValidationError as error:
        raise InvalidFieldError.from_validation(error) from None
    if not event.object.metadata.name:
        raise InvalidFieldError("object.metadata.name", "is missing")
    return event


def _remains(
    envelope: dict[str, Any], manifest: dict[str, Any], kind: type[Object]
) -> Added | Deleted | None:
    """Which object a bad event was about and, for a pod, where it runs. A deletion needs no more."""
    bare = {"kind": manifest["kind"], "metadata": mend(manifest.get("metadata"), _Identity)}
    if isinstance(manifest.get("apiVersion"), str):
        bare["apiVersion"] = manifest["apiVersion"]
    if kind is Pod:
        for part, field in (("spec", "nodeName"), ("status", "phase")):
            if isinstance(manifest.get(part), dict) and isinstance(manifest[part].get(field), str):
                bare[part] = {field: manifest[part][field]}
    plain = {"type": "DELETED" if envelope["type"] == "DELETED" else "ADDED"}
    for candidate in (envelope | plain, plain | {"source": envelope.get("source")}, plain):
        try:
            event = _typed_change(candidate, bare)
        except InvalidFieldError:
            continue
        assert not isinstance(event, Modified)
        return event
    return None
