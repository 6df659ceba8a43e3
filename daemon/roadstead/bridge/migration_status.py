"""What a PodMigrationJob's status says. A job whose status is final is never run again."""

from http import HTTPStatus

from roadstead.bridge.api import MERGE_PATCH, path_to
from roadstead.bridge.caller import Caller, FailedError
from roadstead_schemas.decisions import Migration

_ROOT = "/apis/scheduling.koordinator.sh/v1alpha1"
_FINAL_PHASES = ("Succeeded", "Failed", "Aborted")


async def write_migration_status(caller: Caller, migration: Migration) -> None:
    """Guarded by version as well as uid, so that a user's `Aborted` is never overwritten."""
    path = path_to("podmigrationjobs", migration.job, root=_ROOT)
    status = {
        "phase": migration.phase,
        # `kubectl get` shows this one.
        "status": migration.reason,
        "reason": migration.reason,
        "message": migration.message,
        "nodeName": migration.node,
    }
    while job := await caller.get(path, migration.job_uid):
        if job.get("status", {}).get("phase") in _FINAL_PHASES:
            return
        guard = {"uid": migration.job_uid, "resourceVersion": job["metadata"]["resourceVersion"]}
        reply = await caller.call(
            "PATCH", f"{path}/status", {"metadata": guard, "status": status}, MERGE_PATCH
        )
        if reply.ok:
            return
        if reply.status != HTTPStatus.CONFLICT and await caller.get(path, migration.job_uid):
            raise FailedError(reply.message)
