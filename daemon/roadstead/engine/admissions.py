"""Lends quota the engine's profiles and its way of binding."""

from roadstead.engine.attempts import Attempts
from roadstead.engine.bindings import Bindings
from roadstead.engine.metrics import AttemptMetrics
from roadstead.engine.profiles import Profiles
from roadstead.model.pod import Pod
from roadstead.placement.placer import Placer
from roadstead.queueing.queue import SchedulingQueue
from roadstead.quota.verdicts import Scores


class Admissions:
    def __init__(
        self,
        queue: SchedulingQueue,
        profiles: Profiles,
        attempts: Attempts,
        bindings: Bindings,
        metrics: AttemptMetrics,
    ) -> None:
        self._queue = queue
        self._profiles = profiles
        self._attempts = attempts
        self._bindings = bindings
        self._metrics = metrics

    def takes(self, pod: Pod) -> bool:
        return self._profiles.takes(pod)

    def placer_for(self, pod: Pod) -> Placer:
        return self._profiles.placer_for(pod)

    def needs_extenders(self, pod: Pod) -> bool:
        return bool(self._attempts.extenders_for(pod))

    def bind(self, placed: Pod, scores: Scores | None) -> None:
        """It counts as one attempt on the pod."""
        self._bindings.bind(placed, scores)
        entry = self._queue.entries[placed.key]
        entry.attempts += 1
        self._metrics.count(entry, self.placer_for(placed).name)
