"""Structured logs on standard error: JSON Lines, or plain lines for a terminal."""

import logging
import re
import sys
from datetime import UTC, datetime
from typing import Any

import msgspec

from roadstead.wire.text import encodable

_CREDENTIALS = re.compile(r"(?<=://)[^/@\s]*@")

_logger = logging.getLogger("roadstead")


def info(message: str, **fields: Any) -> None:
    _logger.info(message, extra={"fields": fields})


def warning(message: str, **fields: Any) -> None:
    _logger.warning(message, extra={"fields": fields})


def error(message: str, **fields: Any) -> None:
    _logger.error(message, extra={"fields": fields})


def configure(level: str, *, as_json: bool) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Formatter(as_json))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    _logger.setLevel(level.upper())


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        level = record.levelname.lower()
        fields = {key: value for key, value in getattr(record, "fields", {}).items() if value is not None}
        if record.exc_info:
            fields["traceback"] = self.formatException(record.exc_info)
        if self._as_json:
            entry = {"time": time, "level": level, "message": record.getMessage(), **fields}
            entry = {key: encodable(each) if isinstance(each, str) else each for key, each in entry.items()}
            line = msgspec.json.encode(entry, enc_hook=lambda each: encodable(str(each))).decode()
        else:
            # repr escapes whatever could drive a terminal.
            details = (f"{key}={value!r}" for key, value in fields.items())
            line = " ".join([time, f"{level:7}", repr(record.getMessage())[1:-1], *details])
        return _CREDENTIALS.sub("", line)
