"""The record that a pod template, and so each of its pods, carries of what a decision added to it."""

from collections.abc import Mapping
from typing import Any

import msgspec

from roadstead_schemas.decisions import PodSetUpdate

_ADDED = "roadstead/added"
_NOTHING = PodSetUpdate()


def update_in(annotations: Mapping[str, str]) -> PodSetUpdate:
    if _ADDED not in annotations:
        return _NOTHING
    try:
        return msgspec.json.decode(annotations[_ADDED], type=PodSetUpdate)
    except (msgspec.DecodeError, RecursionError):
        return _NOTHING


def apply_update(template: dict[str, Any], update: PodSetUpdate = _NOTHING) -> None:
    """In place of any earlier one. What the template has of its own is never changed."""
    annotations = (template.get("metadata") or {}).get("annotations") or {}
    old, new = msgspec.to_builtins(update_in(annotations)), msgspec.to_builtins(update)
    annotations.pop(_ADDED, None)
    added: dict[str, Any] = {}
    for name in sorted(old | new):
        part = template.setdefault("metadata" if name in ("labels", "annotations") else "spec", {})
        if name == "tolerations":
            own = [each for each in part.get(name, ()) if each not in old.get(name, ())]
            added[name] = [each for each in new.get(name, ()) if each not in own]
            part[name] = own + added[name]
        else:
            kept = {key: value for key, value in part.get(name, {}).items() if key not in old.get(name, ())}
            added[name] = {key: value for key, value in new.get(name, {}).items() if key not in kept}
            part[name] = kept | added[name]
    if added := {name: value for name, value in added.items() if value}:
        record = msgspec.json.encode(added).decode()
        template.setdefault("metadata", {}).setdefault("annotations", {})[_ADDED] = record
