"""Queue and usage metrics. Those that Kueue also has go by its names and labels."""

from collections import Counter
from collections.abc import Iterable, Iterator

from roadstead.cluster.clock import Clock
from roadstead.quota.views import QueueView
from roadstead.samples import Histogram, Sample
from roadstead.workloads.amounts import in_whole_units
from roadstead.workloads.model import Workload

_QUEUE = ("cluster_queue",)
_PAIR = ("cohort", "cluster_queue", "flavor", "resource")


class QuotaMetrics:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._admissions: Counter[tuple[str]] = Counter()
        self._evictions: Counter[tuple[str, str]] = Counter()
        self._waits: dict[tuple[str], Histogram] = {}

    def count_admission(self, workload: Workload) -> None:
        if workload.assignments:
            return
        queue = (workload.spec.queue,)
        self._admissions[queue] += 1
        if queue not in self._waits:
            self._waits[queue] = Histogram.exponential(1, 2.5, 14)
        self._waits[queue].observe((self._clock.now_ms - workload.status.since_ms) / 1000)

    def count_eviction(self, workload: Workload, reason: str) -> None:
        self._evictions[workload.leaf.name if workload.leaf else "", reason] += 1

    def samples(self, queues: list[QueueView], workloads: Iterable[Workload]) -> Iterator[Sample]:
        yield Sample("kueue_admitted_workloads_total", "counter", "Admissions.", _QUEUE, self._admissions)
        text = "Admissions that quota took back."
        yield Sample("kueue_evicted_workloads_total", "counter", text, (*_QUEUE, "reason"), self._evictions)
        text = "The time from a workload's arrival to its admission."
        yield Sample("kueue_admission_wait_time_seconds", "histogram", text, _QUEUE, self._waits)
        unqueued = sum(
            bool(each.waiting or each.spec.sets) and not each.assignments
            for each in workloads
            if each.leaf is None or each.key not in each.leaf.tree.pending
        )
        text = "Workloads that cannot queue yet, for want of members or of a queue."
        yield Sample("roadstead_unqueued_workloads", "gauge", text, (), {(): unqueued})
        yield from _queue_samples([view for view in queues if view.is_leaf])


def _queue_samples(leaves: list[QueueView]) -> Iterator[Sample]:
    pending = {(leaf.name, "active"): leaf.pending_active for leaf in leaves}
    pending |= {(leaf.name, "inadmissible"): leaf.pending_inadmissible for leaf in leaves}
    yield Sample("kueue_pending_workloads", "gauge", "Workloads that wait.", (*_QUEUE, "status"), pending)
    admitted = {(leaf.name,): leaf.admitted for leaf in leaves}
    yield Sample("kueue_admitted_active_workloads", "gauge", "Workloads that hold quota.", _QUEUE, admitted)
    for name, field, text in (
        ("kueue_cluster_queue_resource_usage", "used", "Quota in use."),
        ("kueue_cluster_queue_nominal_quota", "guaranteed", "Quota that is the queue's own."),
        ("roadstead_queue_reserved_quota", "reserved", "Quota held for preemptors and for moved pods."),
    ):
        values = {
            (leaf.parent or "", leaf.name, row.flavor, row.resource): in_whole_units(
                row.resource, getattr(row, field)
            )
            for leaf in leaves
            for row in leaf.quotas
        }
        yield Sample(name, "gauge", text, _PAIR, values)
