"""Marks a pod's volume claims as the scheduler chose, and waits until Kubernetes has bound them."""

from http import HTTPStatus

import anyio
import msgspec

from roadstead.bridge.api import MERGE_PATCH, path_to
from roadstead.bridge.caller import Caller, FailedError
from roadstead.bridge.pod_status import Document
from roadstead.bus.retrying import pauses
from roadstead.model.selectors import parse_node_rule
from roadstead_schemas.decisions import Bind, VolumeChoice
from roadstead_schemas.storage import PersistentVolume

_SELECTED_NODE = "volume.kubernetes.io/selected-node"
_BOUND_BY_CONTROLLER = "pv.kubernetes.io/bound-by-controller"
_BIND_COMPLETED = "pv.kubernetes.io/bind-completed"
# As long as kube-scheduler waits.
_PATIENCE_SECONDS = 600


async def bind_volumes(caller: Caller, bind: Bind) -> None:
    """Raises FailedError."""
    choices = bind.volumes or ()
    for choice in choices:
        while not await _mark(caller, choice, bind.node):
            pass
    deadline, waits = anyio.current_time() + _PATIENCE_SECONDS, pauses(first=0.1)
    for choice in choices:
        while not await _is_bound(caller, choice, bind.node):
            if anyio.current_time() > deadline:
                raise FailedError(f"claim {choice.claim} was not bound in {_PATIENCE_SECONDS} s")
            if await caller.get(path_to("pods", bind.pod), bind.uid) is None:
                raise FailedError("the pod is gone")
            await anyio.sleep(next(waits))


async def _mark(caller: Caller, choice: VolumeChoice, node: str) -> bool:
    """Returns False if someone else wrote first."""
    claim = await _claim(caller, choice)
    if claim["spec"].get("volumeName"):
        return True
    if choice.volume is None:
        if selected := _annotations(claim).get(_SELECTED_NODE):
            if selected != node:
                raise FailedError(f"claim {choice.claim} is being provisioned for node {selected}")
            return True
        return await _patch(
            caller, path_to("persistentvolumeclaims", choice.claim), claim, {_SELECTED_NODE: node}
        )
    volume = await _volume(caller, choice.volume)
    owner = {field: claim["metadata"][field] for field in ("namespace", "name", "uid")}
    if reference := volume["spec"].get("claimRef"):
        if any(reference.get(field, value) != value for field, value in owner.items()):
            raise FailedError(f"volume {choice.volume} belongs to another claim")
        return True
    spec = {"claimRef": owner | {"kind": "PersistentVolumeClaim", "apiVersion": "v1"}}
    path = path_to("persistentvolumes", choice.volume)
    return await _patch(caller, path, volume, {_BOUND_BY_CONTROLLER: "yes"}, spec=spec)


async def _patch(
    caller: Caller, path: str, old: Document, annotations: dict[str, str], **rest: Document
) -> bool:
    guard = {field: old["metadata"][field] for field in ("uid", "resourceVersion")}
    patch = {"metadata": guard | {"annotations": annotations}, **rest}
    reply = await caller.call("PATCH", path, patch, MERGE_PATCH)
    if not reply.ok and reply.status != HTTPStatus.CONFLICT:
        raise FailedError(reply.message)
    return reply.ok


async def _is_bound(caller: Caller, choice: VolumeChoice, node: str) -> bool:
    claim = await _claim(caller, choice)
    if (volume_name := claim["spec"].get("volumeName")) and _BIND_COMPLETED in _annotations(claim):
        await _require_reachable(caller, volume_name, node)
        return True
    if choice.volume is not None:
        await _mark(caller, choice, node)
    elif not volume_name and _annotations(claim).get(_SELECTED_NODE) != node:
        # This is how a provisioner asks for another node.
        raise FailedError(f"no volume could be provisioned for claim {choice.claim} on node {node}")
    return False


async def _require_reachable(caller: Caller, volume_name: str, node_name: str) -> None:
    """A provisioner, or another binder, may have picked a volume that the scheduler never judged."""
    volume = msgspec.convert(await _volume(caller, volume_name), PersistentVolume)
    if rule := parse_node_rule({}, volume.spec.node_affinity.required, "spec.nodeAffinity"):
        node = await caller.get(path_to("nodes", node_name))
        if node is None or not rule.matches(node_name, node["metadata"].get("labels", {})):
            raise FailedError(f"volume {volume_name} cannot be reached from node {node_name}")


async def _claim(caller: Caller, choice: VolumeChoice) -> Document:
    claim: Document | None = await caller.get(path_to("persistentvolumeclaims", choice.claim))
    if claim is None:
        raise FailedError(f"claim {choice.claim} is gone")
    return claim


async def _volume(caller: Caller, name: str) -> Document:
    volume: Document | None = await caller.get(path_to("persistentvolumes", name))
    if volume is None:
        raise FailedError(f"volume {name} is gone")
    return volume


def _annotations(document: Document) -> dict[str, str]:
    annotations: dict[str, str] = document["metadata"].get("annotations", {})
    return annotations
