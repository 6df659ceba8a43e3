"""Where a message stands among its sender's, so that the receiver notices a lost one.

A position travels in a header, which leaves the body as plain producers and executors know it.
"""

from typing import TypeVar

import msgspec
from msgspec import Struct


class Position(Struct, frozen=True, kw_only=True, omit_defaults=True, tag_field="type", tag="POSITION"):
    """Of a message of events. The engine is given it ahead of them."""

    producer: str
    number: int
    # The latest of this producer's messages that the broker confirmed. One that failed is no gap.
    after: int
    source: str | None = None
    # The id of the latest relist that this producer began.
    relist: str | None = None
    is_last: bool = False
    # It writes the status of workloads and queues; see `reports`.
    wants_reports: bool = False


class Reconnected(Struct, frozen=True, tag_field="type", tag="RECONNECTED"):
    """The daemon has not been consuming, so messages may have been purged or have expired."""


# What the daemon tells the engine about the events that it takes.
Notice = Position | Reconnected


class Progress(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Of a message of decisions: it holds those whose `seq` is above `after`, up to `last`."""

    after: int
    last: int
    # Whether the daemon's configuration has a use for NodeMetrics and PodMetrics.
    reads_usage: bool = False


HeaderT = TypeVar("HeaderT", Position, Progress)


def to_header(position: Position | Progress) -> str:
    return msgspec.json.encode(position).decode()


def from_header(header: str | None, kind: type[HeaderT]) -> HeaderT | None:
    """A message whose header cannot be read counts as a plain one, and so as a gap in its sender's."""
    try:
        return msgspec.json.decode(header, type=kind) if header else None
    except (msgspec.DecodeError, RecursionError):
        return None
