"""Writes a pod's devices into its ResourceClaims, and takes them out again.

Each write is conditional on the version that was read, so each step starts again after a conflict, and is
safe to repeat.
"""

from datetime import UTC, datetime
from http import HTTPStatus

import anyio
import msgspec

from roadstead.bridge.api import MERGE_PATCH, path_to
from roadstead.bridge.caller import Caller, FailedError
from roadstead.bridge.pod_status import Document
from roadstead.bus.retrying import pauses
from roadstead.service import logs
from roadstead_schemas.decisions import Bind, ClaimAllocation, Deallocate
from roadstead_schemas.devices import EXTENDED_RESOURCE_CLAIM, DeviceResult

_VERSION = "resource.k8s.io/v1"
_FINALIZER = "resource.kubernetes.io/delete-protection"
# As long as kube-scheduler waits for binding conditions.
_PATIENCE_SECONDS = 600


async def reserve_claims(caller: Caller, bind: Bind) -> None:
    """Raises FailedError."""
    for chosen in bind.resource_claims:
        while not await _reserve(caller, bind, chosen):
            pass
        if chosen.spec is not None:
            recorded = {"resourceClaimName": chosen.name, "requestMappings": chosen.request_mappings}
            patch = {"metadata": {"uid": bind.uid}, "status": {"extendedResourceClaimStatus": recorded}}
            await caller.require("PATCH", path_to("pods", bind.pod, "status"), patch, MERGE_PATCH)
    deadline, waits = anyio.current_time() + _PATIENCE_SECONDS, pauses(first=0.1)
    for chosen in filter(_has_conditions, bind.resource_claims):
        while not await _is_attached(caller, bind, chosen):
            if anyio.current_time() > deadline:
                raise FailedError(
                    f"the devices of claim {chosen.name} were not ready in {_PATIENCE_SECONDS} s"
                )
            if await caller.get(path_to("pods", bind.pod), bind.uid) is None:
                raise FailedError("the pod is gone")
            await anyio.sleep(next(waits))


async def release_claims(caller: Caller, bind: Bind) -> None:
    """For a Bind that is being refused. What cannot be undone here is left to a Deallocate."""
    for chosen in bind.resource_claims:
        try:
            while not await _release(caller, bind, chosen):
                pass
        except FailedError as error:
            logs.warning("a claim stays reserved", pod=bind.pod, claim=chosen.name, reason=str(error))


async def deallocate(caller: Caller, decision: Deallocate) -> None:
    """A claim that has changed is left alone, since the daemon will hear of that and think again."""
    claim = await caller.get(_path(decision.claim), decision.claim_uid)
    if claim is not None and claim["metadata"]["resourceVersion"] == decision.claim_version:
        await _clear(caller, decision.claim, claim)


async def _reserve(caller: Caller, bind: Bind, chosen: ClaimAllocation) -> bool:
    """Returns False if someone else wrote first."""
    key = _key(bind, chosen)
    claim = await caller.get(_path(key), chosen.uid)
    if claim is None and chosen.spec is not None and (claim := await _create(caller, bind, chosen)) is None:
        return False
    if claim is None or "deletionTimestamp" in claim["metadata"] or not _is_meant(claim, bind, chosen):
        raise FailedError(f"claim {chosen.name} has been deleted or replaced")
    status = claim.get("status", {})
    if "allocation" in status and not _has_devices(claim, chosen):
        raise FailedError(f"claim {chosen.name} has been allocated other devices")
    if _FINALIZER not in (finalizers := claim["metadata"].get("finalizers", [])):
        claim = await _patch(caller, _path(key), claim, finalizers=[*finalizers, _FINALIZER])
        if claim is None:
            return False
    consumers, change = status.get("reservedFor", []), Document()
    if all(each["uid"] != bind.uid for each in consumers):
        consumer = {"resource": "pods", "name": bind.pod.partition("/")[2], "uid": bind.uid}
        change["reservedFor"] = [*consumers, consumer]
    if "allocation" not in status:
        now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}" if _has_conditions(chosen) else None
        change["allocation"] = msgspec.structs.replace(chosen.allocation, allocation_timestamp=now)
    return not change or await _patch(caller, _path(key, "status"), claim, change) is not None


async def _create(caller: Caller, bind: Bind, chosen: ClaimAllocation) -> Document | None:
    """None if it exists after all."""
    namespace, _, name = bind.pod.partition("/")
    metadata = {
        "name": chosen.name,
        "annotations": {EXTENDED_RESOURCE_CLAIM: "true"},
        "finalizers": [_FINALIZER],
        "ownerReferences": [
            {"apiVersion": "v1", "kind": "Pod", "name": name, "uid": bind.uid, "controller": True}
        ],
    }
    claim = {"apiVersion": _VERSION, "kind": "ResourceClaim", "metadata": metadata, "spec": chosen.spec}
    reply = await caller.call("POST", _path(f"{namespace}/"), claim)
    if not reply.ok and reply.status != HTTPStatus.CONFLICT:
        raise FailedError(reply.message)
    return reply.json() if reply.ok else None


async def _is_attached(caller: Caller, bind: Bind, chosen: ClaimAllocation) -> bool:
    claim = await caller.get(_path(_key(bind, chosen)), chosen.uid)
    if claim is None or not _has_devices(claim, chosen):
        raise FailedError(f"claim {chosen.name} has lost its devices")
    reports = {_identity(each): each.get("conditions") or () for each in claim["status"].get("devices", ())}
    is_attached = True
    for result in chosen.allocation.devices.results:
        true = {each["type"] for each in reports.get(_identity_of(result), ()) if each["status"] == "True"}
        if failures := sorted(true.intersection(result.binding_failure_conditions)):
            raise FailedError(f"device {result.device} of claim {chosen.name} reports {failures[0]}")
        is_attached &= true.issuperset(result.binding_conditions)
    return is_attached


async def _release(caller: Caller, bind: Bind, chosen: ClaimAllocation) -> bool:
    """Returns False if someone else wrote first. The last consumer takes the allocation with it."""
    key = _key(bind, chosen)
    claim = await caller.get(_path(key), chosen.uid)
    if claim is None or not _is_meant(claim, bind, chosen):
        return True
    consumers = claim.get("status", {}).get("reservedFor", [])
    others = [each for each in consumers if each["uid"] != bind.uid]
    if chosen.spec is None and (others == consumers or not _has_devices(claim, chosen)):
        return True
    if others:
        return await _patch(caller, _path(key, "status"), claim, {"reservedFor": others}) is not None
    return await _clear(caller, key, claim)


async def _clear(caller: Caller, key: str, claim: Document) -> bool:
    """Returns False if someone else wrote first."""
    empty = dict.fromkeys(("allocation", "reservedFor", "devices"))
    if (cleared := await _patch(caller, _path(key, "status"), claim, empty)) is None:
        return False
    metadata = cleared["metadata"]
    # After a conflict the finalizer stays, and the claim controller removes it when the claim is deleted.
    await _patch(
        caller,
        _path(key),
        cleared,
        finalizers=[one for one in metadata.get("finalizers", ()) if one != _FINALIZER],
    )
    if metadata.get("annotations", {}).get(EXTENDED_RESOURCE_CLAIM) == "true":
        reply = await caller.call("DELETE", _path(key), {"preconditions": {"uid": metadata["uid"]}})
        if not reply.ok and reply.status not in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT):
            raise FailedError(reply.message)
    return True


async def _patch(
    caller: Caller, path: str, old: Document, status: Document | None = None, **metadata: object
) -> Document | None:
    """The new version, or None if the old one is no longer there."""
    guard = {field: old["metadata"][field] for field in ("uid", "resourceVersion")}
    patch = {"metadata": guard | metadata} | ({"status": status} if status else {})
    reply = await caller.call("PATCH", path, patch, MERGE_PATCH)
    if not reply.ok and reply.status not in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT):
        raise FailedError(reply.message)
    return reply.json() if reply.ok else None


def _is_meant(claim: Document, bind: Bind, chosen: ClaimAllocation) -> bool:
    """A claim that is made for the Bind has no uid in it, and is known by its owner."""
    owners = claim["metadata"].get("ownerReferences", ())
    return chosen.spec is None or any(each["uid"] == bind.uid for each in owners)


def _has_devices(claim: Document, chosen: ClaimAllocation) -> bool:
    allocation = claim.get("status", {}).get("allocation")
    results = (allocation or {}).get("devices", {}).get("results", ())
    wanted = list(map(_identity_of, chosen.allocation.devices.results))
    return allocation is not None and list(map(_identity, results)) == wanted


def _has_conditions(chosen: ClaimAllocation) -> bool:
    return any(result.binding_conditions for result in chosen.allocation.devices.results)


def _identity(device: Document) -> tuple[str | None, ...]:
    return tuple(map(device.get, ("driver", "pool", "device", "shareID")))


def _identity_of(result: DeviceResult) -> tuple[str | None, ...]:
    return result.driver, result.pool, result.device, result.share_id


def _key(bind: Bind, chosen: ClaimAllocation) -> str:
    return f"{bind.pod.partition('/')[0]}/{chosen.name}"


def _path(key: str, subresource: str = "") -> str:
    return path_to("resourceclaims", key, subresource, root=f"/apis/{_VERSION}")
