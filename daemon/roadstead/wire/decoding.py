"""Decodes events. Bad input is a result, never an exception, so that its neighbours go on.

A well-formed event is decoded once, straight into its struct. Anything else takes the slow path,
which coerces what it can and names the field at fault when it cannot.
"""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from roadstead.settings.jobs import JobKind
from roadstead.wire.coercion import coerce
from roadstead.wire.errors import InvalidFieldError, quoted
from roadstead.wire.invalid_owners import may_queue_pods
from roadstead.wire.jobs import DEFAULT_JOB_KINDS, JobKinds
from roadstead.wire.kinds import KINDS, is_ours, is_private
from roadstead.wire.text import as_utf8
from roadstead_schemas import AnyObject, Event
from roadstead_schemas.batch import CustomJob
from roadstead_schemas.events import Added, Deleted, Modified, Refused, Relist, Synced
from roadstead_schemas.meta import Object, ObjectMeta, OwnerReference, Part
from roadstead_schemas.pods import Pod


class Unreadable(Struct, frozen=True, omit_defaults=True, tag_field="type", tag="UNREADABLE"):
    """A bad event, with whatever could still be read of the object that it was about."""

    path: str
    cause: str
    remains: Added | Deleted | None = None
    excerpt: Any = None


class Skipped(Struct, frozen=True, omit_defaults=True, tag_field="type", tag="SKIPPED"):
    """An object of a kind that the engine does not read, or a watch's bookmark or error."""

    kind: str
    at: datetime | None = None


Input = Event | Unreadable | Skipped


class ObjectEvent(NamedTuple):
    """An event about one object, parsed but not yet typed. `path` leads to the object in its document."""

    envelope: dict[str, Any]
    document: dict[str, Any]
    path: str

    @property
    def subject(self) -> str:
        """The object's kind and, if it has one, its name."""
        metadata = self.document.get("metadata")
        name = metadata.get("name") if isinstance(metadata, dict) else None
        return f"{self.document['kind']} {name if isinstance(name, str) else ''}"[:300].rstrip()


class _Identity(Part, frozen=True):
    name: str
    namespace: str = ""
    uid: str | None = None
    resource_version: str | None = None


_CHANGES: dict[str, type] = {"ADDED": Added, "MODIFIED": Modified, "DELETED": Deleted}
_SIGNALS: dict[str, type] = {"REFUSED": Refused, "RELIST": Relist, "SYNCED": Synced}
_WATCH_NOISE = ("BOOKMARK", "ERROR")
_DEEPEST_LIST = 8
_NOT_JSON = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)

_decode_event = msgspec.json.Decoder(Event).decode
_decode_object = msgspec.json.Decoder(AnyObject).decode
# Decimals stay text: as a float, the label 1.10 would turn into 1.1.
parse_json = msgspec.json.Decoder(float_hook=str).decode


def decode_body(body: bytes, jobs: JobKinds = DEFAULT_JOB_KINDS) -> list[tuple[int, Input]]:
    """The events of a message, which is one JSON value or JSON Lines, each with its line number."""
    text = as_utf8(body)
    decoded: list[tuple[int, Input]] = []
    may_be_one_value = True
    for number, line in enumerate(text.split(b"\n"), 1):
        if event := decode_exact(line):
            decoded.append((number, event))
        elif not line or line.isspace():
            continue
        elif may_be_one_value and (whole := _decode_whole(text, jobs)) is not None:
            return [(number, each) for each in whole]
        else:
            decoded += [(number, each) for each in _decode_loosely(line, jobs)]
        may_be_one_value = False
    return decoded


def decode_line(text: bytes, jobs: JobKinds = DEFAULT_JOB_KINDS) -> list[Input]:
    """The events in one JSON value."""
    event = decode_exact(text)
    return [event] if event else _decode_loosely(text, jobs)


def decode_exact(text: bytes) -> Event | None:
    """The fast path: one event or bare object that needs no coercion, or None."""
    event: Event
    try:
        event = _decode_event(text)
    except msgspec.ValidationError:
        try:
            event = Added(object=_decode_object(text))
        except _NOT_JSON:
            return None
    except _NOT_JSON:
        return None
    manifest = getattr(event, "object", None)
    if manifest is None:
        return event
    kind, name = type(manifest), manifest.metadata.name
    return event if name and is_ours(kind, manifest.api_version) and not is_private(kind, name) else None


def decode_value(value: Any, jobs: JobKinds = DEFAULT_JOB_KINDS) -> list[Input]:
    """The events in a parsed document: an event, a bare object, a `List`, or an array of those."""
    return [decode_change(part, jobs) if isinstance(part, ObjectEvent) else part for _, part in unpack(value)]


def unpack(value: Any) -> Iterator[tuple[str, ObjectEvent | Input]]:
    """The parts of a parsed document, each with the path that its own paths start from."""
    if isinstance(value, list):
        yield from ((f"[{index}]", part) for index, item in enumerate(value) for part in _parts_of(item))
    else:
        yield from (("", part) for part in _parts_of(value))


def decode_change(change: ObjectEvent, jobs: JobKinds = DEFAULT_JOB_KINDS) -> Input:
    envelope, document, path = change
    if job_kind := jobs.find(document["kind"], str(document.get("apiVersion") or "")):
        return _decode_job(change, job_kind, jobs)
    kind = KINDS.get(document["kind"])
    name = metadata.get("name") if isinstance(metadata := document.get("metadata"), dict) else None
    if kind is None or not is_ours(kind, str(document.get("apiVersion") or "")) or is_private(kind, name):
        return Skipped(document["kind"][:100], _time_of(envelope))
    try:
        return _typed_change(envelope, document)
    except InvalidFieldError:
        envelope = coerce(envelope, Added) | {"type": envelope["type"]}
        manifest = coerce(document, kind) | {"kind": document["kind"]}
    try:
        return _typed_change(envelope, manifest, names_keys=True)
    except InvalidFieldError as error:
        remains = _remains(envelope, manifest, kind)
        if isinstance(remains, Deleted):
            return remains
        place = error.path.replace("object", path, 1).lstrip(".")
        return Unreadable(place, error.cause, remains, envelope | {"object": manifest})


def _decode_job(change: ObjectEvent, kind: JobKind, jobs: JobKinds) -> Input:
    try:
        return decode_change(change._replace(document=_plain(jobs.read(kind, change.document))))
    except InvalidFieldError as error:
        # Its labels are kept, so that its pods do not pass their queue.
        bare = {"kind": CustomJob.__name__, "jobKind": kind.name, "problem": str(error)}
        event = decode_change(change._replace(document=bare | {"metadata": change.document.get("metadata")}))
        if not isinstance(event, Added | Modified):
            return event
        remains = Added(object=event.object, at=event.at, source=event.source)
        return Unreadable(f"{change.path}.{error.path}".lstrip("."), error.cause, remains, _plain(event))


def _plain(value: Struct) -> Any:
    return msgspec.json.decode(msgspec.json.encode(value))


def _decode_whole(text: bytes, jobs: JobKinds) -> list[Input] | None:
    try:
        value = parse_json(text)
    except _NOT_JSON:
        return None
    return decode_value(value, jobs)


def _decode_loosely(text: bytes, jobs: JobKinds) -> list[Input]:
    try:
        value = parse_json(text)
    except RecursionError:
        return [Unreadable("", "nested too deeply")]
    except UnicodeDecodeError:
        return [Unreadable("", "not JSON: the text is not UTF-8")]
    except msgspec.DecodeError as error:
        return [Unreadable("", f"not JSON: {str(error).removeprefix('JSON is malformed: ')}")]
    return decode_value(value, jobs)


def _parts_of(value: Any) -> Iterator[ObjectEvent | Input]:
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
        yield _signal(coerce(value, _SIGNALS[event_type]) | {"type": event_type})
    elif event_type in _WATCH_NOISE:
        yield Skipped(event_type, _time_of(value))
    else:
        yield Unreadable("type", f"{quoted(event_type)} is not one of {', '.join(_CHANGES | _SIGNALS)}")


def _time_of(envelope: dict[str, Any]) -> datetime | None:
    try:
        time: datetime | None = msgspec.convert(coerce(envelope.get("at"), datetime), datetime | None)
    except msgspec.ValidationError:
        return None
    return time


def _signal(document: dict[str, Any]) -> Input:
    try:
        event: Event = msgspec.convert(document, Event)
    except msgspec.ValidationError as error:
        fault = InvalidFieldError.from_validation(error)
        return Unreadable(fault.path, fault.cause, excerpt=document)
    return event


def _changes_in(envelope: dict[str, Any], document: Any, path: str) -> Iterator[ObjectEvent | Unreadable]:
    items_path = f"{path}.items".lstrip(".")
    if not isinstance(document, dict) or not isinstance(kind := document.get("kind"), str) or not kind:
        yield Unreadable(path, "expected a Kubernetes object with a `kind`")
    elif not kind.endswith("List") or "items" not in document:
        yield ObjectEvent(envelope, document, path)
    elif not isinstance(items := document["items"] or [], list):
        yield Unreadable(items_path, "expected a list")
    elif path.count("[") >= _DEEPEST_LIST:
        yield Unreadable(items_path, "nested too deeply")
    else:
        # The items of a typed list, such as a PodList, name no kind of their own.
        implied = {"kind": kind.removesuffix("List"), "apiVersion": document.get("apiVersion") or ""}
        for index, item in enumerate(items):
            whole = implied | item if isinstance(item, dict) and kind != "List" else item
            yield from _changes_in(envelope, whole, f"{items_path}[{index}]")


def _typed_change(
    envelope: dict[str, Any], manifest: dict[str, Any], *, names_keys: bool = False
) -> Added | Modified | Deleted:
    """`names_keys` costs further conversions, so it is for an error that somebody will read."""
    whole = envelope | {"object": manifest}
    try:
        event: Added | Modified | Deleted = msgspec.convert(whole, Event)
    except msgspec.ValidationError as error:
        if names_keys:
            raise InvalidFieldError.from_conversion(error, whole, Event) from None
        raise InvalidFieldError.from_validation(error) from None
    if not event.object.metadata.name:
        raise InvalidFieldError("object.metadata.name", "is missing")
    return event


def _remains(
    envelope: dict[str, Any], manifest: dict[str, Any], kind: type[Object]
) -> Added | Deleted | None:
    """Which object a bad event was about, a pod's node and an owner's labels. A deletion needs no more."""
    bare = {"kind": manifest["kind"], "metadata": coerce(manifest.get("metadata"), _Identity)}
    bare |= {key: manifest[key] for key in ("apiVersion", "jobKind") if isinstance(manifest.get(key), str)}
    if kind is Pod:
        for part, field in (("spec", "nodeName"), ("spec", "schedulerName"), ("status", "phase")):
            if isinstance(manifest.get(part), dict) and isinstance(manifest[part].get(field), str):
                bare.setdefault(part, {})[field] = manifest[part][field]
    plain = {"type": "DELETED" if envelope["type"] == "DELETED" else "ADDED"}
    for candidate in (envelope | plain, plain | {"source": envelope.get("source")}, plain):
        try:
            event = _typed_change(candidate, bare)
        except InvalidFieldError:
            continue
        assert not isinstance(event, Modified)
        if isinstance(event, Added) and may_queue_pods(event.object):
            metadata = _with_labels_and_owners(event.object.metadata, manifest["metadata"])
            return replace(event, object=replace(event.object, metadata=metadata))
        return event
    return None


def _with_labels_and_owners(identity: ObjectMeta, stated: dict[str, Any]) -> ObjectMeta:
    """Each is read alone. Any value becomes text, so a bad queue name still holds pods back."""
    labels, annotations = (
        {key: str(value) for key, value in found.items()} if isinstance(found, dict) else {}
        for found in (stated.get("labels"), stated.get("annotations"))
    )
    owners = []
    for each in listed if isinstance(listed := stated.get("ownerReferences"), list) else ():
        with suppress(msgspec.ValidationError):
            owners.append(msgspec.convert(each, OwnerReference))
    return replace(identity, labels=labels, annotations=annotations, owner_references=tuple(owners))
