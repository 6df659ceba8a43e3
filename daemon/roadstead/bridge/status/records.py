"""The name, metadata and spec of a record, which is a Workload object that the bridge makes."""

import hashlib
import re

from roadstead.bridge.pod_status import Document
from roadstead.bridge.status.owners import Source
from roadstead.bridge.status.workload_status import pod_set_name
from roadstead.quota.kueue.owners import PRIORITY_CLASS
from roadstead.wire.kinds import group_of
from roadstead.wire.reports import JOB_UID, RECORD_OF, WorkloadReport
from roadstead_schemas.kueue import KUEUE

_MAX_POD_SETS = 18
_MAX_PREFIX_LENGTH = 247
_TIME_LIMIT = "kueue.x-k8s.io/max-exec-time-seconds"
_VALID_NAME = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*")


def is_record(document: Document) -> bool:
    return RECORD_OF in document["metadata"].get("annotations", {})


def record_name(report: WorkloadReport, owner: Document | None) -> str:
    """The one that Kueue would give it."""
    if report.kind == "Workload" and _VALID_NAME.fullmatch(report.name):
        return report.name
    kind, group = (owner["kind"], group_of(owner["apiVersion"])) if owner else (report.kind, "")
    text = "\n".join((kind, group, report.name, report.uid or ""))
    prefix = f"{kind}-{report.name}".lower()[:_MAX_PREFIX_LENGTH]
    if not _VALID_NAME.fullmatch(prefix):
        prefix = re.sub("[^a-z0-9]", "-", prefix)
    return f"{prefix}-{hashlib.sha1(text.encode(), usedforsecurity=False).hexdigest()[:5]}"


def new_record(report: WorkloadReport, owner: Document | None, source: Source, api_version: str) -> Document:
    annotations = {RECORD_OF: f"{report.kind}/{report.name}"}
    if owner is None:
        annotations["kueue.x-k8s.io/is-group-workload"] = "true"
    metadata = {
        "name": record_name(report, owner),
        "labels": {"app.kubernetes.io/managed-by": "roadstead"}
        | ({JOB_UID: report.uid} if report.uid else {}),
        "annotations": annotations,
        "ownerReferences": [owner | {"controller": True}] if owner else pod_references(report),
    }
    spec: Document = {
        "queueName": report.local_queue or None,
        "priority": report.priority,
        "podSets": pod_sets(source),
    }
    # Kueue compares these two with the job's labels, and may not add them once quota is reserved.
    if (seconds := source.labels.get(_TIME_LIMIT, "")).isdecimal() and 0 < int(seconds) < 2**31:
        spec["maximumExecutionTimeSeconds"] = int(seconds)
    if (name := source.labels.get(PRIORITY_CLASS)) and api_version.endswith("/v1beta1"):
        spec |= {"priorityClassName": name, "priorityClassSource": f"{KUEUE}/workloadpriorityclass"}
    elif name:
        spec["priorityClassRef"] = {"group": KUEUE, "kind": "WorkloadPriorityClass", "name": name}
    return {"apiVersion": api_version, "kind": "Workload", "metadata": metadata, "spec": spec}


def pod_sets(source: Source) -> list[Document]:
    return [each | {"name": pod_set_name(each["name"])} for each in source.pod_sets[:_MAX_POD_SETS]]


def pod_references(report: WorkloadReport) -> list[Document]:
    return [{"apiVersion": "v1", "kind": "Pod", "name": name, "uid": uid} for name, uid in report.pods]


def counts_in(pod_sets: list[Document]) -> dict[str, int]:
    return {each.get("name", "main"): each.get("count", 1) for each in pod_sets}
