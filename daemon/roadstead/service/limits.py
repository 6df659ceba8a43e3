"""Stated limits, far above real use. Past one, input is refused quickly and the rest goes on."""

from collections.abc import Collection
from dataclasses import dataclass

import msgspec

from roadstead.bus.limits import MAX_MESSAGE_BYTES
from roadstead.engine import Engine
from roadstead.service.state import origin_of
from roadstead.wire import KINDS, Input, Unreadable, decode_body, key_of
from roadstead.wire.jobs import DEFAULT_JOB_KINDS, JobKinds
from roadstead_schemas.events import Added, Modified
from roadstead_schemas.meta import Object
from roadstead_schemas.migration import NodeMetrics, PodMetrics
from roadstead_schemas.nodes import Node
from roadstead_schemas.pods import Pod

MAX_EVENTS_PER_MESSAGE = 100_000

_PUTS = (Added, Modified)
_USAGE = (NodeMetrics, PodMetrics)

Lines = list[tuple[int, Input]]


@dataclass(frozen=True, slots=True)
class Limits:
    waiting_pods: int = 1_000_000
    objects_of_a_kind: int = 2_000_000


class _List(msgspec.Struct):
    items: list[msgspec.Raw] = []
    object: "_List | None" = None


_outline = msgspec.json.Decoder(list[msgspec.Raw] | _List)


def decode_within_limits(body: bytes, jobs: JobKinds = DEFAULT_JOB_KINDS) -> Lines:
    if len(body) > MAX_MESSAGE_BYTES:
        return [(1, Unreadable("", f"the message is over the limit of {MAX_MESSAGE_BYTES // 2**20} MiB"))]
    # Events are parted by lines or commas, and counting those is far quicker than parsing.
    most_events = 1 + body.count(b"\n") + body.count(b",") if len(body) > MAX_EVENTS_PER_MESSAGE else 0
    if most_events > MAX_EVENTS_PER_MESSAGE and _count_events(body) > MAX_EVENTS_PER_MESSAGE:
        return [(1, Unreadable("", f"the message is over the limit of {MAX_EVENTS_PER_MESSAGE:,} events"))]
    try:
        return decode_body(body, jobs)
    except Exception:
        # The message would be delivered again and again, so a bug in decoding must not escape.
        lines = enumerate(body.split(b"\n"), 1)
        return [(number, event) for number, line in lines for event in _decode_or_set_aside(line, jobs)]


def _decode_or_set_aside(line: bytes, jobs: JobKinds) -> list[Input]:
    try:
        return [event for _, event in decode_body(line, jobs)]
    except Exception as error:
        return [Unreadable("", f"set aside, because it trips a bug in the decoder: {origin_of(error)}")]


def _count_events(body: bytes) -> int:
    """Without decoding them, which takes longest for those that are no events at all."""
    if (count := _count_items(body)) is not None:
        return count
    if (lines := body.count(b"\n")) > MAX_EVENTS_PER_MESSAGE:
        return lines
    return sum(_count_items(line) or 1 for line in body.split(b"\n") if line)


def _count_items(text: bytes) -> int | None:
    try:
        value = _outline.decode(text)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None
    return len(value if isinstance(value, list) else (value.object or value).items)


def without_usage(lines: Lines) -> Lines:
    """Usage is announced again every minute, and would fill the journal where nothing reads it."""
    return [
        each
        for each in lines
        if type(getattr(each[1], "object", None)) not in _USAGE or not isinstance(each[1], _PUTS)
    ]


def refuse_surplus(lines: Lines, engine: Engine, limits: Limits) -> Lines:
    """Reject new objects past the limits. A bound pod is a fact, and is always taken."""
    held: dict[type, Collection[str]] = {kind: engine.cluster.objects.of(kind) for kind in KINDS.values()}
    held |= {Pod: engine.pods, Node: engine.cluster.nodes}
    rooms = {kind: limits.objects_of_a_kind - len(keys) for kind, keys in held.items()}
    waiting_room = limits.waiting_pods - len(engine.queue)
    if len(lines) <= min(waiting_room, *rooms.values()):
        return lines
    admitted: dict[type, set[str]] = {kind: set() for kind in held}

    def objection(manifest: Object) -> str | None:
        kind, key = type(manifest), key_of(manifest)
        if (
            key in held[kind]
            or key in admitted[kind]
            or (isinstance(manifest, Pod) and manifest.spec.node_name)
        ):
            return None
        if len(admitted[kind]) >= rooms[kind]:
            return f"over the limit of {limits.objects_of_a_kind:,} objects of kind {kind.__name__}"
        if kind is Pod and len(admitted[kind]) >= waiting_room:
            return f"over the limit of {limits.waiting_pods:,} waiting pods"
        admitted[kind].add(key)
        return None

    checked: Lines = []
    for line, event in lines:
        cause = objection(event.object) if isinstance(event, Added | Modified) else None
        checked.append((line, Unreadable("object", cause, excerpt=event) if cause else event))
    return checked
