"""Reads reports off the workloads and the quota trees. It changes nothing."""

from collections.abc import Iterator
from itertools import islice
from math import ceil

from msgspec.structs import replace

from roadstead.quota.kueue.fairness import share_of
from roadstead.quota.kueue.policy import KueuePolicy
from roadstead.quota.kueue.queues import ClusterQueue
from roadstead.wire.reports import PodSetReport, QueueReport, Standing, WorkloadReport
from roadstead.workloads.amounts import Usage, add_to
from roadstead.workloads.cache import QuotaCache
from roadstead.workloads.lifecycle import obstacle_of
from roadstead.workloads.model import Workload
from roadstead.workloads.status import Evicting, Unadmitted

_MAX_PODS = 64
# What Kueue shows for a queue that borrows with no weight.
_INFINITE_SHARE = 2**63 - 1


def is_reported(workload: Workload) -> bool:
    return workload.policy == KueuePolicy.name


def workload_report(workload: Workload, *, is_dropped: bool) -> WorkloadReport:
    spec, status = workload.spec, workload.status
    report = WorkloadReport(key=workload.key, standing=_standing_of(workload, is_dropped=is_dropped))
    if report.standing is Standing.GONE:
        return report
    report = replace(report, uid=spec.uid, is_queued=not is_dropped, declaration=spec.declaration)
    if report.standing is Standing.FINISHED:
        return report
    obstacle = None if workload.admission else obstacle_of(workload) or spec.notice
    eviction = status.state if isinstance(status.state, Evicting) else status.revocation
    usage = workload.reserved_usage if report.standing is Standing.RESERVED else workload.usage
    members = islice(workload.members.values(), _MAX_PODS)
    return replace(
        report,
        local_queue=spec.local_queue,
        cluster_queue=workload.queue,
        priority=workload.priority,
        sets=tuple(_pod_sets(workload)),
        usage=_listed({pair: amount for pair, amount in usage.items() if amount}),
        pods=() if spec.declared else tuple((one.pod.metadata.name, one.pod.uid) for one in members),
        is_ready=len(workload.ready) >= max(spec.size, 1) if spec.must_get_ready else None,
        checks=_checks_of(workload),
        cause=obstacle.cause.name if obstacle else status.reported.cause if status.reported else "",
        message=obstacle.message if obstacle else "",
        eviction=eviction.reason if eviction else "",
    )


def queue_reports(cache: QuotaCache, *, with_shares: bool) -> Iterator[QueueReport]:
    for leaf in cache.leaves.values():
        if isinstance(leaf, ClusterQueue):
            yield QueueReport(
                name=leaf.name,
                nominal=_listed(leaf.guaranteed),
                cause=leaf.flaw.cause.name if leaf.flaw else "",
                message=leaf.flaw.message if leaf.flaw else "",
                weighted_share=_weighted_share(leaf) if with_shares else None,
            )


def _standing_of(workload: Workload, *, is_dropped: bool) -> Standing:
    spec = workload.spec
    if workload.status.succeeded and not (spec.size or workload.members):
        return Standing.FINISHED
    # The group that a Job is part of has the report.
    if is_dropped or spec.is_part:
        return Standing.GONE
    if workload.admission is not None:
        return Standing.ADMITTED
    if _checks_of(workload):
        return Standing.RESERVED
    return Standing.INACTIVE if workload.status.state is Unadmitted.INACTIVE else Standing.PENDING


def _checks_of(workload: Workload) -> tuple[str, ...]:
    """Those that its reserved quota waits for."""
    leaf = workload.leaf
    is_reserved = workload.reserved and not workload.assignments
    return leaf.checks_on(workload.reserved_flavors) if is_reserved and isinstance(leaf, ClusterQueue) else ()


def _pod_sets(workload: Workload) -> Iterator[PodSetReport]:
    counts = {pod_set.name: pod_set.size for pod_set in workload.spec.sets}
    pods: dict[str, list[str]] = {}
    for key, member in workload.members.items():
        pods.setdefault(member.pod_set, []).append(key)
    assigned: dict[str, list[Usage]] = {}
    for assignment in workload.assignments.values():
        assigned.setdefault(assignment.pod_set, []).append(assignment.usage)
    for _, claim in sorted(workload.reserved.items()) if _checks_of(workload) else ():
        if claim.charge is not None:
            assigned.setdefault(claim.charge.pod_set, []).append(dict(claim.charge.usage))
    for name in counts or sorted({*pods, *assigned}):
        usages, members = assigned.get(name, ()), pods.get(name, ())
        total: Usage = {}
        for usage in usages:
            add_to(total, usage)
        amounts: dict[str, int] = {}
        for (_, resource), amount in total.items():
            amounts[resource] = amounts.get(resource, 0) + amount
        flavors = {resource: flavor for flavor, resource in total}
        count = counts.get(name, max(len(members), len(usages)))
        yield PodSetReport(name, count, len(usages), flavors, amounts, members[0] if members else "")


def _weighted_share(leaf: ClusterQueue) -> int:
    is_infinite, share = share_of(leaf)
    return _INFINITE_SHARE if is_infinite else min(ceil(share), _INFINITE_SHARE)


def _listed(usage: Usage) -> tuple[tuple[str, str, int], ...]:
    return tuple((*pair, amount) for pair, amount in usage.items())
