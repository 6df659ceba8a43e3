"""The engine's parts, and how they are wired together."""

from collections.abc import Callable
from typing import Any

from roadstead.cluster.changes import Change
from roadstead.cluster.clock import Clock
from roadstead.cluster.controller import Controller
from roadstead.cluster.gpu_usage import GpuUsage
from roadstead.cluster.outbox import Outbox
from roadstead.cluster.state import Cluster
from roadstead.engine.admissions import Admissions
from roadstead.engine.attempts import Attempts
from roadstead.engine.bindings import Bindings
from roadstead.engine.intake import Intake
from roadstead.engine.lifecycle import PodLifecycle
from roadstead.engine.metrics import AttemptMetrics
from roadstead.engine.profiles import Profiles
from roadstead.engine.rejected_pods import RejectedPods
from roadstead.engine.relists import Relists
from roadstead.engine.versions import Versions
from roadstead.migration.controller import Migrations
from roadstead.model.pod import Pod
from roadstead.placement.plugins.volumes.ledger import VolumeLedger
from roadstead.preemption.budgets import Budgets
from roadstead.preemption.ledger import EvictionLedger
from roadstead.preemption.nominations import Nominations
from roadstead.preemption.preemptor import Preemptor, VictimHints
from roadstead.queueing.queue import SchedulingQueue
from roadstead.quota.controller import Quota
from roadstead.settings import Settings


class Assembly:
    def __init__(self, settings: Settings, *, explain: bool) -> None:
        self.settings = settings
        self.clock = clock = Clock()
        self.outbox = outbox = Outbox(clock)
        self.cluster = cluster = Cluster()
        self.pods: dict[str, Pod] = {}
        self.profiles = profiles = Profiles(cluster, settings)
        victim_hints = VictimHints()
        self.queue = queue = SchedulingQueue(settings.queue, clock, [*profiles.rejectors(), victim_hints])
        self.bindings = bindings = Bindings(cluster, queue, self.pods, outbox, clock)
        self.lifecycle = PodLifecycle(self.pods, cluster, queue, bindings, profiles.takes)
        self.relists = Relists(clock, outbox, require_sync=settings.require_sync)
        self.versions = versions = Versions()
        self.intake = Intake(cluster, self.lifecycle, versions, self.relists, outbox, self.spread_changes)

        budgets = Budgets(cluster, self.pods, clock)
        self.ledger = ledger = EvictionLedger(settings.preemption, cluster, budgets, outbox, clock)
        self.nominations = nominations = Nominations(cluster, self.pods, outbox, profiles.takes)
        nominations.wakers.append(queue.activate)
        self.preemptor = Preemptor(
            settings.preemption, cluster, queue, ledger, nominations, victim_hints, outbox, clock
        )
        metrics = AttemptMetrics(clock, [profile.scheduler_name for profile in settings.profiles])
        self.attempts = Attempts(
            settings, cluster, queue, profiles, bindings, self.preemptor, outbox, metrics, explain=explain
        )
        self.intake.rejected = RejectedPods(settings, outbox, queue, self.attempts.adopt)
        admissions = Admissions(queue, profiles, self.attempts, bindings, metrics)
        self.quota = quota = Quota(
            settings,
            cluster,
            self.pods,
            queue,
            admissions,
            ledger,
            self.preemptor,
            outbox,
            clock,
            explain=explain,
        )
        self.lifecycle.gate = quota
        bindings.on_undone = quota.bind_undone
        self.migrations = Migrations(
            settings.migration,
            cluster,
            self.pods,
            queue,
            ledger,
            outbox,
            clock,
            placer_for=profiles.placer_for,
            is_ours=profiles.takes,
            wakers=nominations.wakers,
        )
        self.migrations.waiting_gangs = quota.short_of_nodes
        self.migrations.successor_of = quota.successor_of

        # A snapshot's parts are loaded in this order.
        self.controllers: list[Controller] = [versions, self.relists, self.intake, bindings, self.attempts]
        self.controllers += [VolumeLedger.of(cluster), budgets, ledger, nominations, self.preemptor, quota]
        self.controllers += [GpuUsage(cluster), self.intake.rejected, self.migrations]
        self.intake.checkers += self._hooks("check")
        self.lifecycle.watchers += self._hooks("pod_changed")
        self._listeners: dict[str, list[Callable[[Change], None]]] = {}
        self.timed = [each for each in self.controllers if type(each).deadline is not Controller.deadline]

    def spread_changes(self) -> None:
        """Tell the controllers and the waiting pods what has changed, and what changes because of that."""
        changes = self.cluster.changes
        for change in changes:
            for listener in self._listeners.get(change.topic) or self._gather_listeners(change.topic):
                listener(change)
        changes.clear()

    def _gather_listeners(self, topic: str) -> list[Callable[[Change], None]]:
        listeners = self._listeners[topic] = [*self._hooks("cluster_changed", topic), self.queue.offer]
        return listeners

    def _hooks(self, method: str, topic: str | None = None) -> list[Callable[..., Any]]:
        default = getattr(Controller, method)
        hooked = [each for each in self.controllers if getattr(type(each), method) is not default]
        return [
            getattr(each, method) for each in hooked if topic is None or topic in (each.topics or {topic})
        ]
