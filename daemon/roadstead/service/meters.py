"""What the daemon counts and times, beyond what the engine does."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal

from roadstead.samples import Histogram, Sample
from roadstead_schemas import Decision
from roadstead_schemas.decisions import Bind, Unschedulable

_RESULTS = {Bind: "scheduled", Unschedulable: "unschedulable"}


def single(
    name: str, kind: Literal["gauge", "counter", "histogram"], meaning: str, value: float | Histogram
) -> Sample:
    return Sample(f"roadstead_{name}", kind, meaning, (), {(): value})


def _durations() -> Histogram:
    return Histogram.exponential(0.001, 2, 15)


class Meters:
    def __init__(self, profile: str) -> None:
        self._profile = profile
        self.messages = 0
        self.duplicates = 0
        self.rejections = 0
        self.published = 0
        self.links_lost = 0
        self.faults = 0
        self.has_alarm = False
        self.commit_seconds = _durations()
        self._attempt_seconds: dict[tuple[str, ...], Histogram] = defaultdict(_durations)

    def time_cycle(self, decisions: Sequence[Decision], seconds: float) -> None:
        """Pods are judged in batches, so each is charged an equal share."""
        counts = Counter(map(type, decisions))
        for kind, result in _RESULTS.items():
            if counts[kind]:
                self._attempt_seconds[result, self._profile].observe(seconds / len(decisions), counts[kind])

    def samples(self) -> Iterator[Sample]:
        yield single("messages_total", "counter", "Messages whose events were applied.", self.messages)
        yield single(
            "duplicate_messages_total", "counter", "Messages dropped as duplicates.", self.duplicates
        )
        yield single("rejections_total", "counter", "Events that were rejected.", self.rejections)
        yield single("published_decisions_total", "counter", "Decisions that the bus took.", self.published)
        yield single("links_lost_total", "counter", "Connections that failed or broke.", self.links_lost)
        yield single("broker_alarm", "gauge", "1 during the broker's memory or disk alarm.", self.has_alarm)
        yield single("engine_faults_total", "counter", "Times that the engine tripped a bug.", self.faults)
        yield single(
            "commit_duration_seconds",
            "histogram",
            "Time to make a batch of decisions durable and have it confirmed.",
            self.commit_seconds,
        )
        yield Sample(
            "scheduler_scheduling_attempt_duration_seconds",
            "histogram",
            "Time spent deciding, for each pod.",
            ("result", "profile"),
            self._attempt_seconds,
        )
