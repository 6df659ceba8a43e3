"""The writes that change what runs. Each is guarded by uid, is safe to repeat, and may raise FailedError."""

import msgspec

from roadstead.bridge.api import JSON_PATCH, STRATEGIC_PATCH, path_to
from roadstead.bridge.caller import Caller
from roadstead.bridge.pod_status import change_status, with_condition
from roadstead.model.gpus import DEVICES_ANNOTATION
from roadstead.model.quantity import GPU
from roadstead_schemas.decisions import Bind, Evict
from roadstead_schemas.pods import Pod


async def bind_pod(caller: Caller, bind: Bind) -> None:
    """The API server copies a Binding's annotations to its pod in the same write."""
    metadata: dict[str, object] = {"name": bind.pod.partition("/")[2], "uid": bind.uid}
    # Where a claim serves the GPUs, its allocation says which they are, and the indexes only count them.
    if bind.devices and not any(
        each.resource_name == GPU for claim in bind.resource_claims for each in claim.request_mappings
    ):
        metadata["annotations"] = {DEVICES_ANNOTATION: ",".join(map(str, bind.devices))}
    binding = {"metadata": metadata, "target": {"kind": "Node", "name": bind.node}}
    await caller.require("POST", path_to("pods", bind.pod, "binding"), binding)


async def lift_gates(caller: Caller, bind: Bind, names: list[str]) -> None:
    gates = [{"name": name, "$patch": "delete"} for name in names]
    patch = {"metadata": {"uid": bind.uid}, "spec": {"schedulingGates": gates}}
    await caller.require("PATCH", path_to("pods", bind.pod), patch, STRATEGIC_PATCH)


async def add_tolerations(caller: Caller, bind: Bind, pod: Pod) -> None:
    """Before the pod is bound, or a NoExecute taint would evict it."""
    if added := [msgspec.to_builtins(each) for each in bind.tolerations if each not in pod.spec.tolerations]:
        values = [("/-", each) for each in added] if pod.spec.tolerations else [("", added)]
        steps = [{"op": "add", "path": f"/spec/tolerations{end}", "value": value} for end, value in values]
        guard = {"op": "test", "path": "/metadata/uid", "value": bind.uid}
        await caller.require("PATCH", path_to("pods", bind.pod), [guard, *steps], JSON_PATCH)


async def delete_pod(caller: Caller, evict: Evict, message: str) -> None:
    """As kube-scheduler preempts: no budget has a veto, and a Job can tell it from a crash."""
    path = path_to("pods", evict.pod)
    if (pod := await caller.get(path, evict.uid)) is None:
        return
    condition = "DisruptionTarget", "True", "PreemptionByScheduler", message
    await change_status(caller, evict.pod, pod, lambda latest: with_condition(latest, *condition))
    await caller.require("DELETE", path, {"preconditions": {"uid": evict.uid}})


async def request_eviction(caller: Caller, evict: Evict) -> None:
    namespace, _, name = evict.pod.partition("/")
    eviction = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"namespace": namespace, "name": name},
        "deleteOptions": {"preconditions": {"uid": evict.uid}},
    }
    await caller.require("POST", path_to("pods", evict.pod, "eviction"), eviction)
