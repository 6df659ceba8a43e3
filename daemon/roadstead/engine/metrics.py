"""The queue's and the attempts' metrics, under kube-scheduler's names."""

from collections import Counter
from collections.abc import Iterator

from roadstead.cluster.clock import Clock
from roadstead.cluster.state import Cluster
from roadstead.queueing.entry import Place, PodEntry, Verdict
from roadstead.queueing.queue import SchedulingQueue
from roadstead.samples import Histogram, Sample

_RESULTS = {Verdict.BOUND: "scheduled", Verdict.REJECTED: "unschedulable", Verdict.ERROR: "error"}
_MAX_ATTEMPTS_LABELLED = 15


class AttemptMetrics:
    def __init__(self, clock: Clock, profiles: list[str]) -> None:
        self._clock = clock
        self._results = {(result, profile): 0 for result in _RESULTS.values() for profile in profiles}
        self._attempts = Histogram.exponential(1, 2, 5)
        self._waits: dict[int, Histogram] = {}

    def count(self, entry: PodEntry, profile: str) -> None:
        result = _RESULTS[entry.verdict]
        self._results[result, profile] += 1
        if result == "scheduled":
            self._attempts.observe(entry.attempts)
            attempts = min(entry.attempts, _MAX_ATTEMPTS_LABELLED)
            if attempts not in self._waits:
                self._waits[attempts] = Histogram.exponential(0.01, 2, 20)
            self._waits[attempts].observe((self._clock.now_ms - (entry.first_active_ms or 0)) / 1000)

    def samples(self) -> Iterator[Sample]:
        yield Sample(
            "scheduler_schedule_attempts_total",
            "counter",
            "Attempts to place a pod.",
            ("result", "profile"),
            self._results,
        )
        yield Sample(
            "scheduler_pod_scheduling_attempts",
            "histogram",
            "Attempts until a pod was bound.",
            (),
            {(): self._attempts},
        )
        yield Sample(
            "scheduler_pod_scheduling_sli_duration_seconds",
            "histogram",
            "The time from a pod's first being active to its Bind.",
            ("attempts",),
            {
                (f"{n}+" if n == _MAX_ATTEMPTS_LABELLED else str(n),): waits
                for n, waits in self._waits.items()
            },
        )


def queue_samples(queue: SchedulingQueue, cluster: Cluster, assumed: int) -> Iterator[Sample]:
    counts = queue.counts()
    in_flight = counts.pop(Place.IN_FLIGHT)
    pending = {(place,): count for place, count in counts.items()}
    yield Sample("scheduler_pending_pods", "gauge", "Pods that wait, by place.", ("queue",), pending)

    incoming: Counter[tuple[str, ...]] = Counter()
    for (place, event), count in queue.incoming.items():
        incoming[str(Place.BACKOFF if place is Place.ERROR_BACKOFF else place), str(event)] += count
    text = "Pods put into a waiting place, by what put them there."
    yield Sample("scheduler_queue_incoming_pods_total", "counter", text, ("queue", "event"), incoming)

    rejected: Counter[tuple[str, ...]] = Counter()
    for rejector, count in queue.unschedulable.rejectors.items():
        rejected[rejector.name, rejector.profile] += count
    text = "Parked pods and workloads, under each plugin that rejected them."
    yield Sample("scheduler_unschedulable_pods", "gauge", text, ("plugin", "profile"), rejected)

    stored: Counter[tuple[str, ...]] = Counter((str(change.topic),) for change in queue.in_flight)
    stored["PodPopped",] = in_flight
    text = "Events kept for the pods in flight, which themselves count as PodPopped."
    yield Sample("scheduler_inflight_events", "gauge", text, ("event",), stored)

    sizes = {("nodes",): len(cluster.nodes), ("pods",): len(cluster.placed), ("assumed_pods",): assumed}
    yield Sample("scheduler_cache_size", "gauge", "Nodes, and the pods that count on them.", ("type",), sizes)
