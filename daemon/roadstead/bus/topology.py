"""The exchange and the queues of one cluster."""

import re
from dataclasses import dataclass

from pamqp.common import FieldTable

from roadstead.bus import RefusedError, Route
from roadstead.wire.errors import quoted

EXCHANGE = "roadstead"

# With RabbitMQ's default delivery limit, twenty restarts would silently drop a whole prefetch window.
_QUORUM: FieldTable = {"x-queue-type": "quorum", "x-delivery-limit": -1}
_LOSSLESS: FieldTable = _QUORUM | {
    "x-single-active-consumer": True,
    "x-max-length-bytes": 2**30,
    "x-overflow": "reject-publish",
}
_LOSSY: FieldTable = {"x-max-length": 10_000, "x-max-length-bytes": 2**26, "x-overflow": "drop-head"}

QUEUE_ARGUMENTS = {Route.EVENTS: _LOSSLESS, Route.DECISIONS: _LOSSLESS, Route.REJECTED: _QUORUM | _LOSSY}
# A slow observer must lose its own messages, and never hold up the daemon.
OBSERVER_ARGUMENTS = _LOSSY
# Retention knows nothing of snapshots, so this is many times the distance between two of them.
STREAM_ARGUMENTS: FieldTable = {
    "x-queue-type": "stream",
    "x-max-length-bytes": 2**30,
    "x-stream-max-segment-size-bytes": 2**26,
}


@dataclass(frozen=True, slots=True)
class Topology:
    cluster: str

    def __post_init__(self) -> None:
        # Dots, stars and hashes have a meaning in a routing key.
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,63}", self.cluster):
            raise RefusedError(f"cluster name {quoted(self.cluster)}: use 1 to 63 letters, digits, - and _")

    def routing_key(self, route: Route) -> str:
        return f"{self.cluster}.{route}"

    def queue(self, route: str) -> str:
        return f"{EXCHANGE}.{self.cluster}.{route}"
