"""The status of a ClusterQueue and of a LocalQueue, in Kueue's words."""

from roadstead.bridge.pod_status import Document
from roadstead.bridge.status.conditions import Conditions
from roadstead.bridge.status.standings import Totals
from roadstead.wire.reports import QueueReport, Standing
from roadstead.workloads.amounts import Usage, spelled

_REASONS = {"QueueStopped": "Stopped", "QueueTerminating": "Terminating"}


def cluster_queue_status(document: Document, queue: QueueReport | None, totals: Totals) -> Document:
    conditions = Conditions(document)
    if queue is None:
        conditions.set(
            "Active", False, "Unknown", "Can't admit new workloads: the scheduler has not taken it"
        )
    elif queue.cause:
        reason = _REASONS.get(queue.cause, queue.cause)
        conditions.set("Active", False, reason, f"Can't admit new workloads: {queue.message}")
    else:
        conditions.set("Active", True, "Ready", "Can admit new workloads")
    share = queue and queue.weighted_share
    return _counts(totals) | {
        "conditions": conditions.listed(),
        "flavorsReservation": _by_flavor(queue, totals.reserved, with_borrowed=True),
        "flavorsUsage": _by_flavor(queue, totals.used, with_borrowed=True),
        "fairSharing": None if share is None else {"weightedShare": share},
    }


def local_queue_status(document: Document, queue: QueueReport | None, totals: Totals) -> Document:
    conditions = Conditions(document)
    if document["spec"].get("stopPolicy", "None") != "None":
        conditions.set("Active", False, "Stopped", "LocalQueue is stopped")
    elif queue is None or queue.cause:
        reason = "ClusterQueueIsInactive" if queue else "ClusterQueueDoesNotExist"
        conditions.set("Active", False, reason, "Can't submit new workloads to clusterQueue")
    else:
        conditions.set("Active", True, "Ready", "Can submit new workloads to localQueue")
    usage = "flavorUsage" if document["apiVersion"].endswith("/v1beta1") else "flavorsUsage"
    return _counts(totals) | {
        "conditions": conditions.listed(),
        "flavorsReservation": _by_flavor(queue, totals.reserved, with_borrowed=False),
        usage: _by_flavor(queue, totals.used, with_borrowed=False),
    }


def _counts(totals: Totals) -> Document:
    return {
        "pendingWorkloads": totals.counts[Standing.PENDING],
        "reservingWorkloads": totals.reserving,
        "admittedWorkloads": totals.counts[Standing.ADMITTED],
    }


def _by_flavor(queue: QueueReport | None, usage: Usage, *, with_borrowed: bool) -> list[Document] | None:
    flavors: dict[str, list[Document]] = {}
    for flavor, resource, nominal in queue.nominal if queue else ():
        total = usage.get((flavor, resource), 0)
        borrowed = {"borrowed": spelled(resource, max(total - nominal, 0))} if with_borrowed else {}
        entry = {"name": resource, "total": spelled(resource, total)} | borrowed
        flavors.setdefault(flavor, []).append(entry)
    return [{"name": name, "resources": resources} for name, resources in flavors.items()] or None
