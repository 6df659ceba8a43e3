"""Writes the JSON Schemas and the AsyncAPI document from the types in `roadstead_schemas`: `make schemas`."""

import inspect
import json
from pathlib import Path
from typing import Any

import msgspec

from roadstead_schemas import Decision, Event, Rejected

Json = dict[str, Any]

_FOLDER = Path(__file__).parent
_DRAFT = "https://json-schema.org/draft/2020-12/schema"
_FILES = {"event": Event, "decision": Decision, "rejected": Rejected}

_ABOUT = """
    Events go in and decisions come out, through one topic exchange and three quorum queues for each cluster.
    Unknown fields are ignored. Consumers also skip decision types that they do not know.
"""
_MESSAGES = {
    "event": """
        One JSON value or JSON Lines; each value is an event. A bare object or a `List` means ADDED.
        Publish persistent, mandatory and confirmed, with a unique `message_id`.
    """,
    "decision": """
        JSON Lines; each line is a decision. Delivery is at least once, and the same `epoch` and `seq` are
        always the same decision.
    """,
    "rejected": "An event that could not be used, with the path of the field at fault and the cause.",
}
# Each channel's message, and what the scheduler does with it.
_CHANNELS = {
    "events": ("event", "receive"),
    "decisions": ("decision", "send"),
    "rejected": ("rejected", "send"),
}


def documents() -> dict[str, str]:
    """The text of each generated file, by its path under `schemas/`."""
    generated = {f"json/{name}.schema.json": _json_schema(name) for name in _MESSAGES}
    generated["asyncapi.json"] = _async_api()
    return {path: json.dumps(document, indent=2) + "\n" for path, document in generated.items()}


def _json_schema(name: str) -> Json:
    schema = msgspec.json.schema(_FILES[name])
    return {"$schema": _DRAFT, "title": f"Roadstead {name}, version 1", **_standard(schema)}


def _standard(schema: Any) -> Any:
    """Without OpenAPI's `discriminator`, which means something else to AsyncAPI."""
    if isinstance(schema, list):
        return [_standard(item) for item in schema]
    if isinstance(schema, dict):
        return {key: _standard(value) for key, value in schema.items() if key != "discriminator"}
    return schema


def _async_api() -> Json:
    return {
        "asyncapi": "3.0.0",
        "info": {"title": "Roadstead", "version": "1", "description": _one_line(_ABOUT)},
        "defaultContentType": "application/json",
        "channels": {name: _channel(name, message) for name, (message, _) in _CHANNELS.items()},
        "operations": {
            f"{action}{name.title()}": {
                "action": action,
                "channel": {"$ref": f"#/channels/{name}"},
                "bindings": {"amqp": {"deliveryMode": 2, "mandatory": True, "ack": True}},
            }
            for name, (_, action) in _CHANNELS.items()
        },
    }


def _channel(name: str, message: str) -> Json:
    payload = {"$ref": f"json/{message}.schema.json"}
    exchange = {"name": "roadstead", "type": "topic", "durable": True, "autoDelete": False}
    return {
        "address": f"{{cluster}}.{name}",
        "description": f"This routing key leads to the queue `roadstead.{{cluster}}.{name}`.",
        "parameters": {"cluster": {"description": "The value of `--cluster`.", "default": "default"}},
        "messages": {message: {"description": _one_line(_MESSAGES[message]), "payload": payload}},
        "bindings": {"amqp": {"is": "routingKey", "exchange": exchange}},
    }


def _one_line(text: str) -> str:
    return inspect.cleandoc(text).replace("\n", " ")


if __name__ == "__main__":
    for path, text in documents().items():
        (_FOLDER / path).parent.mkdir(exist_ok=True)
        (_FOLDER / path).write_text(text)
