"""Stated limits, far above real use. Past one, input is refused quickly and the rest goes on."""

from dataclasses import dataclass

import msgspec

from roadstead.bus.limits import MAX_MESSAGE_BYTES
from roadstead.engine import Engine
from roadstead.wire import Input, Unreadable, decode_body, key_of
from roadstead_schemas.events import Added, Modified
from roadstead_schemas.nodes import Node
from roadstead_schemas.pods import Pod

MAX_EVENTS_PER_MESSAGE = 100_000

Lines = list[tuple[int, Input]]


@dataclass(frozen=True, slots=True)
class Limits:
    waiting_pods: int = 1_000_000
    pods: int = 2_000_000
    nodes: int = 200_000


class _List(msgspec.Struct):
    items: list[msgspec.Raw] = []
    object: "_List | None" = None


_outline = msgspec.json.Decoder(list[msgspec.Raw] | _List)


def decode_within_limits(body: bytes) -> Lines:
    if len(body) > MAX_MESSAGE_BYTES:
        return [(1, Unreadable("", f"the message is over the limit of {MAX_MESSAGE_BYTES // 2**20} MiB"))]
    # No event is shorter than a character and a separator.
    if len(body) > 2 * MAX_EVENTS_PER_MESSAGE and _count_events(body) > MAX_EVENTS_PER_MESSAGE:
        return [(1, Unreadable("", f"the message is over the limit of {MAX_EVENTS_PER_MESSAGE:,} events"))]
    return decode_body(body)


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


def refuse_surplus(lines: Lines, engine: Engine, limits: Limits) -> Lines:
    """Reject new nodes and new pending pods past the limits. A bound pod is a fact, and is always taken."""
    pod_room = min(limits.waiting_pods - len(engine.queue), limits.pods - len(engine.pods))
    node_room = limits.nodes - len(engine.cluster.nodes)
    if len(lines) <= min(pod_room, node_room):
        return lines
    no_pod_room = f"over the limit of {limits.waiting_pods:,} waiting pods, or of {limits.pods:,} in all"
    pods, nodes, checked = set[str](), set[str](), []
    for line, event in lines:
        manifest = event.object if isinstance(event, Added | Modified) else None
        cause = None
        if isinstance(manifest, Pod) and not manifest.spec.node_name and key_of(manifest) not in engine.pods:
            cause = None if _fits(key_of(manifest), pods, pod_room) else no_pod_room
        elif isinstance(manifest, Node) and key_of(manifest) not in engine.cluster.nodes:
            cause = (
                None
                if _fits(key_of(manifest), nodes, node_room)
                else f"over the limit of {limits.nodes:,} nodes"
            )
        checked.append((line, Unreadable("object", cause, excerpt=event) if cause else event))
    return checked


def _fits(key: str, admitted: set[str], room: int) -> bool:
    if len(admitted) < room:
        admitted.add(key)
    return key in admitted
