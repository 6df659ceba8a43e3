"""Puts decisions and rejections into messages that the broker will take, however large they are."""

import itertools
from collections.abc import Iterable, Sized
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from roadstead.service import logs
from roadstead_schemas import Decision, Rejected

_BATCH_BYTES = 2**20
_BATCH_DECISIONS = 2048
# They only inform. A workload's pods each get a decision of their own.
_INFORMATIVE = ("message", "reasons", "scores", "pods", "held", "holds", "flavors", "path", "cause")

_encode = msgspec.json.Encoder().encode


def decisions_message(decisions: Iterable[Decision], limit: int) -> tuple[bytes, int]:
    """The body for the first of these decisions, and how many it stands for."""
    lines: list[bytes] = []
    room = min(limit, _BATCH_BYTES)
    for decision in itertools.islice(decisions, _BATCH_DECISIONS):
        line = _encode(decision) + b"\n"
        room -= len(line)
        if room < 0 and lines:
            break
        if len(line) > limit:
            logs.warning("a decision is over the broker's limit, and is cut short", seq=decision.seq)
            line = _abridged(decision, limit)
        lines.append(line)
    return b"".join(lines), len(lines)


def report_message(rejection: Rejected, limit: int) -> bytes:
    body = _encode(rejection)
    return body if len(body) <= limit else _abridged(replace(rejection, event=None), limit)


def _abridged(record: Struct, limit: int) -> bytes:
    """Halves its longest informative field until it fits. Nothing is left if its names alone are too long."""
    while len(line := _encode(record) + b"\n") > limit:
        values = {name: value for name in _INFORMATIVE if (value := getattr(record, name, None))}
        if not values:
            return b""
        longest = max(values, key=lambda name: len(_encode(values[name])))
        record = replace(record, **{longest: _first_half(values[longest])})
    return line


def _first_half(value: Any) -> Sized:
    half = len(value) // 2
    return dict(itertools.islice(value.items(), half)) if isinstance(value, dict) else value[:half]
