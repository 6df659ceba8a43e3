"""The latest report on each workload and queue, and what they add up to."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from roadstead.wire.reports import QueueReport, Standing, WorkloadReport
from roadstead.workloads.amounts import Usage, add_to


@dataclass(slots=True)
class Totals:
    """Of the reports of one queue's workloads."""

    counts: Counter[Standing] = field(default_factory=Counter)
    reserved: Usage = field(default_factory=dict)
    used: Usage = field(default_factory=dict)

    @property
    def reserving(self) -> int:
        return self.counts[Standing.RESERVED] + self.counts[Standing.ADMITTED]

    def count(self, report: WorkloadReport, sign: int) -> None:
        self.counts[report.standing] += sign
        usage = {(flavor, resource): amount for flavor, resource, amount in report.usage}
        add_to(self.reserved, usage, sign)
        if report.standing is Standing.ADMITTED:
            add_to(self.used, usage, sign)


class Standings:
    """Of one series of reports. A Workload object and a LocalQueue go by `namespace/name`."""

    def __init__(self) -> None:
        self.queues: dict[str, QueueReport] = {}
        # A LocalQueue's key has a slash, and a ClusterQueue's has none.
        self.totals: defaultdict[str, Totals] = defaultdict(Totals)
        self.by_object: dict[str, WorkloadReport] = {}
        self._workloads: dict[str, tuple[WorkloadReport, str]] = {}

    def take(self, report: WorkloadReport, shown_by: str) -> tuple[set[str], set[str]]:
        """Returns the Workload objects and the queues that it concerns. `shown_by` is empty if none does."""
        objects, queues = set(), set()
        if (earlier := self._workloads.pop(report.key, None)) is not None:
            queues |= self._count(earlier[0], -1)
            objects.add(earlier[1])
            self.by_object.pop(earlier[1], None)
        if shown_by:
            self._workloads[report.key], self.by_object[shown_by] = (report, shown_by), report
            queues |= self._count(report, 1)
            objects.add(shown_by)
        return objects, queues

    def _count(self, report: WorkloadReport, sign: int) -> set[str]:
        queues = {report.cluster_queue, f"{report.namespace}/{report.local_queue}"}
        for queue in queues:
            self.totals[queue].count(report, sign)
            if not self.totals[queue].counts.total():
                del self.totals[queue]
        return queues
