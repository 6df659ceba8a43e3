"""The writes that change what runs. Each is guarded by uid, is safe to repeat, and may raise FailedError."""

from http import HTTPStatus

from roadstead.bridge.api import MERGE_PATCH, STRATEGIC_PATCH, path_to
from roadstead.bridge.caller import Caller, FailedError
from roadstead.bridge.pod_status import change_status, with_condition
from roadstead.model.gpus import DEVICES_ANNOTATION
from roadstead.model.quantity import GPU
from roadstead_schemas.decisions import Bind, Evict


async def bind_pod(caller: Caller, bind: Bind) -> None:
    """The API server copies a Binding's annotations to its pod in the same write."""
    # Where a claim serves the GPUs, its allocation says which they are, and the indexes only count them.
    is_claimed = any(
        each.resource_name == GPU for claim in bind.resource_claims for each in claim.request_mappings
    )
    annotations = (
        {DEVICES_ANNOTATION: ",".join(map(str, bind.devices))} if bind.devices and not is_claimed else {}
    )
    metadata = {"name": bind.pod.partition("/")[2], "uid": bind.uid, "annotations": annotations}
    binding = {"metadata": metadata, "target": {"kind": "Node", "name": bind.node}}
    await caller.require("POST", path_to("pods", bind.pod, "binding"), binding)


async def lift_gates(caller: Caller, bind: Bind, names: list[str]) -> None:
    gates = [{"name": name, "$patch": "delete"} for name in names]
    patch = {"metadata": {"uid": bind.uid}, "spec": {"schedulingGates": gates}}
    await caller.require("PATCH", path_to("pods", bind.pod), patch, STRATEGIC_PATCH)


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


async def suspend_job_of(caller: Caller, evict: Evict, job: str) -> None:
    """The Job's controller then deletes the pod, and does not count it as a failure."""
    if (pod := await caller.get(path_to("pods", evict.pod), evict.uid)) is None:
        return
    name, owners = job.partition("/")[2], pod["metadata"].get("ownerReferences", ())
    uid = next((owner["uid"] for owner in owners if (owner["kind"], owner["name"]) == ("Job", name)), None)
    if uid is None or not await set_suspended(caller, job, uid, suspended=True):
        raise FailedError(f"the pod no longer belongs to Job {job}")


async def set_suspended(caller: Caller, job: str, uid: str | None, *, suspended: bool) -> bool:
    """Returns whether that Job is still there."""
    path = path_to("jobs", job, root="/apis/batch/v1")
    patch = {"metadata": {"uid": uid}, "spec": {"suspend": suspended}}
    reply = await caller.call("PATCH", path, patch, MERGE_PATCH)
    if not reply.ok and reply.status != HTTPStatus.NOT_FOUND and await caller.get(path, uid) is not None:
        raise FailedError(reply.message)
    return reply.ok
