"""What those who only ask may see of the engine, besides its cluster, its queue and its pods."""

from collections.abc import Callable, Mapping

from roadstead.engine.assembly import Assembly
from roadstead.model.pod import Pod
from roadstead.quota.trials import QuotaTrials
from roadstead.workloads.model import JOB, Workload
from roadstead_schemas import AnyObject, kueue
from roadstead_schemas.batch import CustomJob, Job

_MANY_PODS = 512
_MANY_NODES, _MANY_PLACED_PODS = 20_000, 100_000


class View:
    def __init__(self, parts: Assembly) -> None:
        self._parts = parts
        self.clock, self.ledger = parts.clock, parts.ledger
        self.takes, self.placer_for = parts.profiles.takes, parts.profiles.placer_for
        self.attempt, self.extenders_for = parts.attempts.attempt, parts.attempts.extenders_for
        self.conclude, self.is_paused = parts.attempts.conclude, parts.preemptor.is_paused
        self.attempt_samples = parts.commit.samples
        self.unconfirmed_binds = parts.bindings.unconfirmed
        self.migration_jobs = parts.migrations.jobs
        self.migration_of = parts.migrations.about
        self.quota = QuotaTrials(parts.context, parts.queue, parts.quota, parts.attempts.attempt)
        self.estimates, self.estimates_within = parts.backfill.estimates.of, parts.backfill.estimates.within
        self.estimate_of = parts.backfill.estimates.of_one
        self.reservations = parts.backfill.reservations
        self.without_reservations_passed_by = parts.backfill.reservations.lifted_for
        self.hours_between = parts.hours.between
        self.warn = parts.outbox.warn

    @property
    def epoch(self) -> str:
        return self._parts.outbox.epoch

    @property
    def blocks_decisions(self) -> bool:
        return self._parts.relists.blocks_decisions

    @property
    def unreadable_pods(self) -> Mapping[str, str]:
        """The node that each has closed."""
        return self._parts.intake.unreadable_pods

    @property
    def has_much_work(self) -> bool:
        """Whether one cycle might take long: no attempt is ever split, and any may build an index first."""
        quota, cluster = self._parts.quota, self._parts.cluster
        if len(cluster.nodes) >= _MANY_NODES or len(cluster.placed) >= _MANY_PLACED_PODS:
            return True
        return max(len(quota.workloads.of_pod), quota.store.largest_size) >= _MANY_PODS

    def in_attempt(self) -> list[AnyObject]:
        """The manifests behind an attempt that has not come to its end, because it raised."""
        subject, objects = self._parts.commit.subject, self._parts.cluster.objects
        if not isinstance(subject, Workload):
            return [self._parts.pods[subject.key].manifest] if subject else []
        name = subject.spec.name
        job = objects.get(Job, name) if subject.spec.kind == JOB else objects.get(CustomJob, subject.key)
        owner = job or objects.get(kueue.Workload, name)
        if subject.spec.sets and owner is not None:
            return [owner]
        return [self._parts.pods[key].manifest for key in subject.waiting]

    def watch_pods(self, watcher: Callable[[Pod | None, Pod | None], None]) -> None:
        self._parts.lifecycle.watchers.append(watcher)
