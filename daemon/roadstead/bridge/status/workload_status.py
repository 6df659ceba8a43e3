"""The status of a Workload, in Kueue's words."""

import re

from roadstead.bridge.pod_status import Document
from roadstead.bridge.status.conditions import Conditions, now
from roadstead.quota.kueue.policy import KueuePolicy
from roadstead.wire.reports import PodSetReport, Standing, WorkloadReport
from roadstead.workloads.amounts import spelled
from roadstead.workloads.denials import Cause, Short
from roadstead.workloads.lifecycle import DEACTIVATED, GIVEN_UP

QUOTA_RESERVED, ADMITTED, EVICTED, FINISHED = "QuotaReserved", "Admitted", "Evicted", "Finished"
_PREEMPTED, _REQUEUED = "Preempted", "Requeued"
_INADMISSIBLE = {cause.name for cause in Cause if cause.short in (Short.QUEUE, Short.MEMBERS)}


def pod_set_name(name: str) -> str:
    """As a Workload may spell it."""
    return re.sub("[^a-z0-9]", "-", name.lower())[:63].strip("-") or "main"


def has_quota(report: WorkloadReport) -> bool:
    """Pods that are found running are charged to nothing while their LocalQueue is missing."""
    return report.standing in (Standing.RESERVED, Standing.ADMITTED) and bool(report.cluster_queue)


def workload_status(document: Document, report: WorkloadReport) -> Document:
    conditions, status = Conditions(document), document.get("status") or {}
    was_reserved = conditions.holds(QUOTA_RESERVED)
    is_reserved = has_quota(report)
    if is_reserved:
        conditions.set(
            QUOTA_RESERVED, True, QUOTA_RESERVED, f"Quota reserved in ClusterQueue {report.cluster_queue}"
        )
    else:
        reason = "Inadmissible" if report.cause in _INADMISSIBLE else "Pending"
        kept = report.cause and not was_reserved and conditions[QUOTA_RESERVED].get("message")
        message = report.message or kept or report.cause or "It waits for its turn"
        conditions.set(QUOTA_RESERVED, False, reason, message)
    if is_reserved and report.standing is Standing.ADMITTED:
        conditions.set(ADMITTED, True, ADMITTED, "The workload is admitted")
    elif is_reserved:
        conditions.set(ADMITTED, False, "UnsatisfiedAdmissionChecks", "The workload has not all checks ready")
    elif conditions[ADMITTED]:
        conditions.set(ADMITTED, False, "NoReservation", "The workload has no reservation")
    _tell_of_eviction(conditions, report, is_reserved=is_reserved)
    if report.is_ready:
        conditions.set("PodsReady", True, "Started", "All pods are ready")
    elif report.is_ready is not None:
        conditions.set("PodsReady", False, "WaitForStart", "Not all pods are ready")
    earlier, sets = status.get("admission") if was_reserved else None, _reported_sets(document, report)
    return {
        "conditions": conditions.listed(),
        "admission": _admission(sets, report, earlier or {}) if is_reserved else None,
        "reclaimablePods": _reclaimable(document, sets, report),
        "admissionChecks": _checks(status, report, is_lost=was_reserved and not is_reserved),
    }


def finished_status(document: Document, *, has_succeeded: bool) -> Document:
    conditions = Conditions(document)
    reason = "Succeeded" if has_succeeded else "Failed"
    conditions.set(FINISHED, True, reason, f"The workload has {reason.lower()}")
    return {"conditions": conditions.listed()}


def _tell_of_eviction(conditions: Conditions, report: WorkloadReport, *, is_reserved: bool) -> None:
    if report.eviction:
        is_preempted = report.eviction in (*KueuePolicy.reasons, _PREEMPTED)
        reason = (
            _PREEMPTED if is_preempted else DEACTIVATED if report.eviction == GIVEN_UP else report.eviction
        )
        kept = conditions.holds(EVICTED) and conditions[EVICTED]["message"]
        message = report.eviction_message or kept or report.eviction
        conditions.set(EVICTED, True, reason, message)
        if is_preempted:
            conditions.set(_PREEMPTED, True, report.eviction, message)
        if not is_reserved:
            conditions.set(_REQUEUED, report.standing is Standing.PENDING, reason, message)
    elif is_reserved:
        for kind in filter(conditions.holds, (EVICTED, _PREEMPTED)):
            conditions.set(kind, False, QUOTA_RESERVED, f"Previously: {conditions[kind]['message']}")
    if conditions[_REQUEUED].get("status") == "False" and report.standing is not Standing.INACTIVE:
        conditions.set(_REQUEUED, True, "Reactivated", "The workload is queued again")


def _reported_sets(document: Document, report: WorkloadReport) -> dict[str, PodSetReport | None]:
    """For each of the object's pod sets, since the definition demands an assignment for each."""
    names = [pod_set.get("name", "main") for pod_set in document["spec"]["podSets"]]
    if len(names) == len(report.sets) == 1:
        return {names[0]: report.sets[0]}
    reported = {pod_set_name(each.name): each for each in report.sets}
    return {name: reported.get(name) for name in names}


def _reclaimable(document: Document, sets: dict[str, PodSetReport | None], report: WorkloadReport) -> object:
    """The pods that a job needs no more. The daemon reads those of an object that declares it."""
    if report.pods or report.declaration:
        return (document.get("status") or {}).get("reclaimablePods")
    stated = zip(document["spec"]["podSets"], sets.items(), strict=True)
    spare = ((name, each.get("count", 1) - reported.count) for each, (name, reported) in stated if reported)
    return [{"name": name, "count": count} for name, count in spare if count > 0] or None


def _admission(sets: dict[str, PodSetReport | None], report: WorkloadReport, earlier: Document) -> Document:
    granted = {each["name"]: each for each in earlier.get("podSetAssignments", ())}
    return {
        "clusterQueue": report.cluster_queue,
        "podSetAssignments": [_assignment(name, each, granted.get(name, {})) for name, each in sets.items()],
    }


def _assignment(name: str, pod_set: PodSetReport | None, granted: Document) -> Document:
    if pod_set is None or not pod_set.flavors:
        return {"name": name, "count": pod_set.assigned if pod_set else 0}
    # Kueue's choice of domains is still where the pods run, and it needs that after a roll-back.
    if "topologyAssignment" in granted and granted.get("flavors") == pod_set.flavors:
        return granted
    usage = {resource: spelled(resource, amount) for resource, amount in pod_set.usage.items()}
    return {"name": name, "count": pod_set.assigned, "flavors": pod_set.flavors, "resourceUsage": usage}


def _checks(status: Document, report: WorkloadReport, *, is_lost: bool) -> list[Document] | None:
    """Their controllers write all but `Pending`. An answer holds for one reservation."""
    states = {each["name"]: each for each in status.get("admissionChecks", ())}
    for name in dict.fromkeys((*report.checks, *states)):
        if name not in states or (is_lost and states[name]["state"] != "Pending"):
            states[name] = {"name": name, "state": "Pending", "message": "", "lastTransitionTime": now()}
    return list(states.values()) or None
