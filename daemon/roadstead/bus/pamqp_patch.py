"""Makes pamqp read any message's properties.

RabbitMQ passes on a binary `message_id`, or a timestamp in nanoseconds, but pamqp drops the whole
connection over one. That message would come first on every new connection, and block its queue for ever.
"""

from typing import Any

from pamqp import decode

_strictly = decode.by_type


def tolerate_odd_properties() -> None:
    """It changes pamqp for the whole process, which offers no other way, so only the daemon calls it."""
    decode.by_type = _leniently


def _leniently(value: bytes, data_type: str, offset: int = 0) -> tuple[int, Any]:
    try:
        return _strictly(value, data_type, offset)
    except (ValueError, OverflowError, OSError, RecursionError):
        if data_type == "shortstr":
            return 1 + value[0], value[1 : 1 + value[0]].decode(errors="backslashreplace")
        if data_type == "table":
            return 4 + int.from_bytes(value[:4]), {}
        if data_type == "timestamp":
            return 8, None
        raise
