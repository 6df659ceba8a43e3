"""Brings one Workload object up to date, be it a record or one that Kueue or a user made."""

from collections.abc import Callable
from http import HTTPStatus

from roadstead.bridge.caller import Caller, FailedError
from roadstead.bridge.discovery import Resource
from roadstead.bridge.pod_status import Document
from roadstead.bridge.recorder import Notice
from roadstead.bridge.status import records
from roadstead.bridge.status.conditions import Conditions
from roadstead.bridge.status.owners import Fate, Owners
from roadstead.bridge.status.workload_status import (
    ADMITTED,
    EVICTED,
    FINISHED,
    QUOTA_RESERVED,
    finished_status,
    has_quota,
    pod_set_name,
    workload_status,
)
from roadstead.bridge.status.writes import patch, patch_status
from roadstead.wire.reports import Standing, WorkloadReport

_HELD = WorkloadReport(
    key="", standing=Standing.INACTIVE, cause="Deactivated", message="it is deactivated, and has no pods"
)


class WorkloadObject:
    """Its methods may raise FailedError and WithdrawnError."""

    def __init__(
        self, caller: Caller, owners: Owners, resource: Resource, key: str, post: Callable[[Notice], None]
    ) -> None:
        self._caller, self._owners, self._resource, self._post = caller, owners, resource, post
        self._key, self._path = key, resource.path_to(key)

    async def show(self, report: WorkloadReport) -> Document | None:
        """Returns the object as it then is."""
        document: Document | None = await self._caller.get(self._path)
        if document and records.is_record(document) and Conditions(document).holds(FINISHED):
            # Another group has the name of one that has finished.
            await self._delete(document)
            document = None
        if document is None and not report.declaration:
            document = await self._create(report)
        if document is None or Conditions(document).holds(FINISHED):
            return document
        if not records.is_record(document):
            return await self._show_status(document, report) if report.declaration else document
        # The definition refuses an admission that does not fit the spec, and a new queue while there is one.
        if has_quota(report):
            return await self._show_status(await self._restate(document, report), report)
        return await self._restate(await self._show_status(document, report), report)

    async def close(self, *, has_succeeded: bool, may_delete: bool) -> None:
        """For one that stands for no workload any more. `has_succeeded` counts where no owner can say."""
        document = await self._caller.get(self._path)
        if document is None or Conditions(document).holds(FINISHED):
            return
        fate = await self._owners.fate_of(self._caller, document)
        if fate in (Fate.SUCCEEDED, Fate.FAILED) or (fate is Fate.UNKNOWN and has_succeeded):
            await self._write(document, finished_status(document, has_succeeded=fate is not Fate.FAILED))
        elif not (may_delete and records.is_record(document)):
            return
        elif document["spec"].get("active", True):
            await self._delete(document)
        else:
            # It goes on holding the pods that come back.
            await self._show_status(document, _HELD)

    async def _create(self, report: WorkloadReport) -> Document | None:
        if (source := await self._owners.source_of(self._caller, report)) is None:
            return None
        record = records.new_record(report, self._owners.owner_of(report), source, self._resource.api_version)
        reply = await self._caller.call("POST", self._resource.path_to(f"{report.namespace}/"), record)
        # Its watch will tell of the one that is there, and nothing is made in a namespace that is going.
        if reply.status == HTTPStatus.CONFLICT or b"NamespaceTerminating" in reply.body:
            return None
        if not reply.ok:
            raise FailedError(reply.message)
        created: Document = reply.json()
        return created

    async def _delete(self, document: Document) -> None:
        guard = {field: document["metadata"][field] for field in ("uid", "resourceVersion")}
        reply = await self._caller.call("DELETE", self._path, {"preconditions": guard})
        if not reply.ok and reply.status not in (HTTPStatus.CONFLICT, HTTPStatus.NOT_FOUND):
            raise FailedError(reply.message)

    async def _restate(self, document: Document, report: WorkloadReport) -> Document:
        """A record's spec follows its job, and its owners follow a gang's pods."""
        stated = document["spec"]
        spec: Document = {}
        metadata: Document = {}
        counts = records.counts_in(stated["podSets"])
        if counts != {pod_set_name(each.name): each.count for each in report.sets}:
            source = await self._owners.source_of(self._caller, report)
            if source and records.counts_in(pod_sets := records.pod_sets(source)) != counts:
                spec["podSets"] = pod_sets
                if len(pod_sets) != len(counts):
                    document = await patch_status(self._caller, self._path, document, {"admission": None})
        wanted: Document = {"priority": report.priority}
        if not Conditions(document).holds(QUOTA_RESERVED):
            wanted["queueName"] = report.local_queue or None
        spec |= {field: value for field, value in wanted.items() if stated.get(field) != value}
        if report.pods and self._owners.owner_of(report) is None:
            owners, pods = document["metadata"].get("ownerReferences", []), records.pod_references(report)
            if not stated.get("active", True):
                # It must outlive the pods that are evicted, or it would not hold their replacements.
                metadata = {"ownerReferences": None} if owners else {}
            elif any(pod not in owners for pod in pods):
                metadata = {"ownerReferences": pods}
        if not (spec or metadata):
            return document
        return await patch(self._caller, self._path, document, {"metadata": metadata, "spec": spec})

    async def _show_status(self, document: Document, report: WorkloadReport) -> Document:
        return await self._write(document, workload_status(document, report))

    async def _write(self, document: Document, status: Document) -> Document:
        written = await patch_status(self._caller, self._path, document, status)
        before, after = Conditions(document), Conditions(written)
        news = [
            kind for kind in (ADMITTED, EVICTED, FINISHED) if after.holds(kind) and not before.holds(kind)
        ]
        notes = {kind: after[kind]["message"] for kind in news}
        reserved = after[QUOTA_RESERVED]
        if reserved.get("status") == "False" and reserved["message"] != before[QUOTA_RESERVED].get("message"):
            notes["Pending"] = reserved["message"]
        uid, version = written["metadata"]["uid"], written["metadata"]["resourceVersion"]
        for reason, note in notes.items():
            self._post(Notice(self._key, uid, reason, note, version, "Workload", self._resource.api_version))
        return written
