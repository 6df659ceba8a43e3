"""What a pod's status says of its scheduling."""

from collections.abc import Callable
from datetime import UTC, datetime
from http import HTTPStatus
from typing import Any

from roadstead.bridge.api import STRATEGIC_PATCH, path_to
from roadstead.bridge.caller import Caller, FailedError

SCHEDULED = "PodScheduled"

Document = dict[str, Any]


def condition_of(pod: Document, kind: str) -> Document:
    return next(
        (condition for condition in pod["status"].get("conditions", ()) if condition["type"] == kind), {}
    )


def with_condition(pod: Document, kind: str, status: str, reason: str, message: str) -> Document:
    """The change to the pod's status that gives it this condition; empty if it has it already."""
    old, new = condition_of(pod, kind), {"type": kind, "status": status, "reason": reason, "message": message}
    if new.items() <= old.items():
        return {}
    if old.get("status") != status:
        new["lastTransitionTime"] = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
    return {"conditions": [new]}


def with_nomination(pod: Document, node: str | None) -> Document:
    return {} if pod["status"].get("nominatedNodeName") == node else {"nominatedNodeName": node}


async def change_status(
    caller: Caller, key: str, pod: Document, change: Callable[[Document], Document]
) -> None:
    """Guarded by version as well as uid, so that a pod bound meanwhile is never called unscheduled."""
    uid, node = pod["metadata"]["uid"], pod["spec"].get("nodeName")
    while pod is not None and pod["spec"].get("nodeName") == node and (status := change(pod)):
        guard = {"uid": uid, "resourceVersion": pod["metadata"]["resourceVersion"]}
        patch = {"metadata": guard, "status": status}
        reply = await caller.call("PATCH", path_to("pods", key, "status"), patch, STRATEGIC_PATCH)
        if reply.ok:
            return
        pod = await caller.get(path_to("pods", key), uid)
        if pod is not None and reply.status != HTTPStatus.CONFLICT:
            raise FailedError(reply.message)
