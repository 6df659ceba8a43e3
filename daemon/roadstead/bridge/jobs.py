"""Suspends and resumes jobs of every kind. Each write is guarded by uid, and is safe to repeat."""

from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from http import HTTPStatus
from typing import Any

from roadstead.bridge.api import JSON_PATCH, MERGE_PATCH, path_to
from roadstead.bridge.caller import Caller, FailedError
from roadstead.bridge.discovery import Resource
from roadstead.bridge.pod_status import Document
from roadstead.service import logs
from roadstead.settings.job_kinds import BATCH_JOB
from roadstead.settings.jobs import JobKind, kind_name
from roadstead.wire import InvalidFieldError
from roadstead.wire.jobs import SUSPENDED_BY, JobKinds, templates_in
from roadstead.wire.kinds import group_of
from roadstead.wire.paths import at
from roadstead.wire.updates import apply_update
from roadstead_schemas.decisions import Admit, Evict, Inadmissible, PodSetUpdate

# On a Job that runs with fewer pods than it asked for.
_FULL_PARALLELISM = "roadstead/parallelism"
_COMPLETIONS_FOLLOW = "kueue.x-k8s.io/job-completions-equal-parallelism"
_TRIES = 8


class Jobs:
    """Each method may raise FailedError."""

    def __init__(self, kinds: JobKinds, served: Callable[[], Iterable[Resource]]) -> None:
        self._kinds, self._served = kinds.by_name, served

    def resource_of(self, kind: str) -> Resource | None:
        """For a kind of job as decisions name it, if the API server has that."""
        row = self._kinds.get(kind)
        return next((one for one in self._served() if row and one.is_of(row.kind, row.group)), None)

    def owner_of(self, decision: Admit | Inadmissible) -> str:
        """The job's `namespace/name`."""
        return self._kinds[decision.kind].job_of(decision.workload)

    async def resume(self, caller: Caller, decision: Admit | Inadmissible) -> bool:
        """Returns whether that job is still there."""
        kind, path = self._locate(decision.kind, decision.workload)
        if (job := await caller.get(path, decision.uid)) is None:
            return False
        await _rewrite(caller, kind, path, job, decision.counts, decision.updates)
        if not (at(job, kind.suspend) or SUSPENDED_BY in job["metadata"].get("annotations", {})):
            return True
        return await _set_flag(caller, kind, path, job, None) is not None

    async def suspend(self, caller: Caller, decision: Inadmissible) -> None:
        kind, path = self._locate(decision.kind, decision.workload)
        if (job := await caller.get(path, decision.uid)) is not None:
            await _suspend(caller, kind, path, job, decision)

    async def suspend_for(self, caller: Caller, evict: Evict, name: str) -> None:
        """The job's controller then deletes the pod, and does not count it as a failure."""
        if (pod := await caller.get(path_to("pods", evict.pod), evict.uid)) is None:
            return
        kind, path = self._locate(evict.job_kind, name)
        if (job := await caller.get(path)) is None or not _may_own(kind, job, pod):
            raise FailedError(f"the pod no longer belongs to {kind.name} {name}")
        await _suspend(caller, kind, path, job, evict)

    def _locate(self, kind: str, name: str) -> tuple[JobKind, str]:
        if (resource := self.resource_of(kind)) is None or not self._kinds[kind].suspend:
            raise FailedError(f"this bridge cannot suspend a {kind}; give it the daemon's `jobKinds`")
        root, _, collection = resource.path.rpartition("/")
        return self._kinds[kind], path_to(collection, name, root=root)


def _may_own(kind: JobKind, job: Document, pod: Document) -> bool:
    """A job that is younger than the pod has only taken the name of its owner."""
    metadata, owners = job["metadata"], pod["metadata"].get("ownerReferences", ())
    for owner in owners:
        if kind_name(owner["kind"], group_of(owner["apiVersion"])) == kind.name:
            return bool(owner["uid"] == metadata["uid"])
    return bool(owners and metadata["creationTimestamp"] <= pod["metadata"]["creationTimestamp"])


async def _suspend(
    caller: Caller, kind: JobKind, path: str, job: Document, decision: Evict | Inadmissible
) -> None:
    """Its pod sets are left as its user wrote them."""
    by = f"{decision.epoch}/{decision.seq}"
    suspended = job if at(job, kind.suspend) else await _set_flag(caller, kind, path, job, by)
    if suspended is not None:
        await _rewrite(caller, kind, path, suspended, {}, {})


async def _set_flag(
    caller: Caller, kind: JobKind, path: str, job: Document, suspended_by: str | None
) -> Document | None:
    """None resumes it. Returns the job as it is then, unless it is gone.

    The annotation changes in the same write as the flag, so that any daemon can tell this from a user's hold.
    """
    uid = job["metadata"]["uid"]
    patch: Any = suspended_by is not None
    for key in reversed(kind.suspend.split(".")):
        patch = {key: patch}
    metadata = {"uid": uid, "annotations": {SUSPENDED_BY: suspended_by}}
    reply = await caller.call("PATCH", path, patch | {"metadata": metadata}, MERGE_PATCH)
    if not reply.ok and reply.status != HTTPStatus.NOT_FOUND and await caller.get(path, uid) is not None:
        raise FailedError(reply.message)
    return reply.json() if reply.ok else None


async def _rewrite(
    caller: Caller,
    kind: JobKind,
    path: str,
    job: Document,
    counts: Mapping[str, int],
    updates: Mapping[str, PodSetUpdate],
) -> None:
    """A refusal stops nothing, since the daemon holds each pod to its quota and its flavors in any case."""
    for _ in range(_TRIES):
        if (wanted := _rewritten(kind, job, counts, updates)) == job:
            return
        metadata = wanted["metadata"]
        if kind is BATCH_JOB and at(job, "status.startTime") and at(job, kind.suspend):
            # The template of a Job that has a start time cannot be changed.
            patch = {"metadata": {"uid": metadata["uid"]}, "status": {"startTime": None}}
            if (reply := await caller.call("PATCH", f"{path}/status", patch, MERGE_PATCH)).ok:
                job = reply.json()
                continue
        values = {
            "/metadata/resourceVersion": metadata["resourceVersion"],
            "/metadata/annotations": metadata.get("annotations", {}),
            "/spec": wanted["spec"],
        }
        steps = [{"op": "add", "path": pointer, "value": value} for pointer, value in values.items()]
        reply = await caller.call("PATCH", path, steps, JSON_PATCH)
        if reply.ok or (job := await caller.get(path, metadata["uid"])) is None:
            return
        if reply.status != HTTPStatus.CONFLICT:
            break
    logs.warning("a job's pod sets cannot be updated", path=path, reason=reply.message)


def _rewritten(
    kind: JobKind, job: Document, counts: Mapping[str, int], updates: Mapping[str, PodSetUpdate]
) -> Document:
    job = deepcopy(job)
    is_suspended = at(job, kind.suspend)
    try:
        for name, template in templates_in(kind, job).items() if is_suspended else ():
            apply_update(template, updates.get(name, PodSetUpdate()))
    except InvalidFieldError as error:
        raise FailedError(str(error)) from None
    if kind is BATCH_JOB and (counts or is_suspended):
        _resize(job, next(iter(counts.values()), None))
    return job


def _resize(job: Document, count: int | None) -> None:
    """To the count of a partial admission, or back."""
    spec, annotations = job["spec"], job["metadata"].get("annotations", {})
    noted = annotations.pop(_FULL_PARALLELISM, "")
    full = int(noted) if noted.isdecimal() and len(noted) < 10 else spec["parallelism"]
    count = full if count is None else min(count, full)
    if count < full:
        job["metadata"]["annotations"] = annotations | {_FULL_PARALLELISM: str(full)}
    if count != spec["parallelism"]:
        spec["parallelism"] = count
        if annotations.get(_COMPLETIONS_FOLLOW, "").lower() in ("true", "t", "1"):
            spec["completions"] = count
