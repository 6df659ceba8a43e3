"""The jobs and pods that Workload objects stand for, as the API server has them now."""

from enum import Enum, auto
from typing import NamedTuple

import msgspec

from roadstead.bridge.caller import Caller
from roadstead.bridge.discovery import Resource
from roadstead.bridge.mirror import Mirror
from roadstead.bridge.pod_status import Document
from roadstead.settings.jobs import kind_name
from roadstead.wire import decode_value
from roadstead.wire.jobs import as_custom, templates_in
from roadstead.wire.kinds import group_of
from roadstead.wire.paths import at
from roadstead.wire.reports import WorkloadReport
from roadstead.workloads.model import POD
from roadstead_schemas.batch import CustomJob, Job, JobPodSet


class Fate(Enum):
    GOES_ON = auto()
    SUCCEEDED = auto()
    FAILED = auto()
    GONE = auto()
    # Its kind is not one that the bridge reads.
    UNKNOWN = auto()


_ENDINGS = {"Failed": Fate.FAILED, "Succeeded": Fate.SUCCEEDED}


class Source(NamedTuple):
    """What a record is made from."""

    labels: dict[str, str]
    # With whole templates, by which Kueue recognises a running job's Workload after a roll-back.
    pod_sets: list[Document]


class Owners:
    """A kind goes by the name that decisions give it."""

    def __init__(self, mirror: Mirror) -> None:
        self._mirror, self._kinds = mirror, mirror.jobs.by_name

    def resource(self, kind: str) -> Resource | None:
        if kind == POD:
            return self._mirror.resource_of(POD, "")
        row = self._kinds.get(kind)
        return self._mirror.resource_of(row.kind, row.group) if row else None

    def name_of(self, kind: str, workload: str) -> str:
        """Of the workload's job or lone pod."""
        return workload if kind == POD else self._kinds[kind].job_of(workload)

    def owner_of(self, report: WorkloadReport) -> Document | None:
        """A reference to its job or its lone pod. A gang has none."""
        if (resource := self.resource(report.kind)) is None or report.uid is None:
            return None
        name = self.name_of(report.kind, report.name)
        return {"apiVersion": resource.api_version, "kind": resource.kind, "name": name, "uid": report.uid}

    async def source_of(self, caller: Caller, report: WorkloadReport) -> Source | None:
        """None if it has gone meanwhile."""
        if (owner := self.owner_of(report)) is None or report.kind == POD:
            return await self._source_in_pods(caller, report)
        key, kind = f"{report.namespace}/{owner['name']}", self._kinds[report.kind]
        if (document := await self._get(caller, kind.name, key, report.uid)) is None:
            return None
        labels = document["metadata"].get("labels", {})
        if kind.child and (child := await self._get(caller, kind.child, key)):
            document, kind = child, self._kinds[kind.child]
        if (job := self._read(document)) is None:
            return None
        templates = templates_in(kind, document)
        return Source(labels, [_pod_set(each, templates.get(each.name)) for each in job.spec.pod_sets])

    async def fate_of(self, caller: Caller, workload: Document) -> Fate:
        """Of its owners together."""
        fates, metadata = set(), workload["metadata"]
        for owner in metadata.get("ownerReferences", ()):
            if self.resource(kind := kind_name(owner["kind"], group_of(owner["apiVersion"]))) is None:
                return Fate.UNKNOWN
            document = await self._get(caller, kind, f"{metadata['namespace']}/{owner['name']}", owner["uid"])
            if (fate := self._fate(document)) is Fate.GOES_ON:
                return fate
            fates.add(fate)
        return next((fate for fate in (*_ENDINGS.values(), Fate.GONE) if fate in fates), Fate.UNKNOWN)

    async def _source_in_pods(self, caller: Caller, report: WorkloadReport) -> Source | None:
        labels, pod_sets = {}, []
        for each in report.sets:
            if not each.pod or (pod := await self._get(caller, POD, each.pod)) is None:
                return None
            labels = pod["metadata"].get("labels", {})
            spec = {field: value for field, value in pod["spec"].items() if field != "nodeName"}
            pod_sets.append({"name": each.name, "count": each.count, "template": {"spec": spec}})
        return Source(labels, pod_sets) if pod_sets else None

    async def _get(self, caller: Caller, kind: str, key: str, uid: str | None = None) -> Document | None:
        resource = self.resource(kind)
        return resource and await caller.get(resource.path_to(key), uid)

    def _read(self, document: Document) -> CustomJob | None:
        job = getattr(decode_value(document, self._mirror.jobs)[0], "object", None)
        return as_custom(job) if isinstance(job, Job | CustomJob) else None

    def _fate(self, document: Document | None) -> Fate:
        if document is None:
            return Fate.GONE
        job = None if document["kind"] == POD else self._read(document)
        return _ENDINGS.get(job.outcome if job else at(document, "status.phase"), Fate.GOES_ON)


def _pod_set(stated: JobPodSet, template: Document | None) -> Document:
    count = stated.count if stated.completions is None else min(stated.count, stated.completions)
    whole = template if at(template, "spec.containers") else msgspec.to_builtins(stated.template)
    least = {"minCount": min(stated.min_count, count)} if stated.min_count and count else {}
    return {"name": stated.name, "count": count, "template": whole} | least
