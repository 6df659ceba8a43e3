"""The engine's parts, and how they are wired together."""

from collections.abc import Callable
from typing import Any

from roadstead.backfill.controller import Backfill
from roadstead.cluster.changes import Change
from roadstead.cluster.clock import Clock
from roadstead.cluster.context import Context
from roadstead.cluster.controller import Controller
from roadstead.cluster.gpu_usage import GpuUsage
from roadstead.cluster.outbox import Outbox
from roadstead.cluster.signals import Event
from roadstead.cluster.state import Cluster
from roadstead.engine.attempt import Attempts
from roadstead.engine.bindings import Bindings
from roadstead.engine.commit import Commit
from roadstead.engine.deallocations import Deallocations
from roadstead.engine.intake import Intake
from roadstead.engine.lifecycle import PodLifecycle
from roadstead.engine.overtaken_binds import OvertakenBinds
from roadstead.engine.profiles import Profiles
from roadstead.engine.rejected_pods import RejectedPods
from roadstead.engine.relists import Relists
from roadstead.engine.reviews import Reviews
from roadstead.engine.versions import Versions
from roadstead.migration.context import MigrationContext
from roadstead.migration.controller import Migrations
from roadstead.model.pod import Pod
from roadstead.placement.group_placer import GroupPlacer
from roadstead.placement.plugins.devices.ledger import DeviceLedger
from roadstead.placement.plugins.volumes.ledger import VolumeLedger
from roadstead.preemption.budgets import Budgets
from roadstead.preemption.ledger import EvictionLedger
from roadstead.preemption.nominations import Nominations
from roadstead.preemption.priority import Preemptor, VictimHints
from roadstead.queueing.hints import Rejector
from roadstead.queueing.queue import SchedulingQueue
from roadstead.quota.controller import Quota
from roadstead.quota.hours import Hours
from roadstead.quota.yunikorn.required_node import RequiredNodeHints
from roadstead.settings import Settings
from roadstead.workloads.model import Workloads


class Assembly:
    def __init__(self, settings: Settings, *, explain: bool) -> None:
        self.settings = settings
        self.clock = clock = Clock()
        self.outbox = outbox = Outbox(clock)
        self.cluster = cluster = Cluster()
        self.pods: dict[str, Pod] = {}
        self.context = context = Context(settings, cluster, self.pods, clock, outbox)

        self.profiles = profiles = Profiles(cluster, settings)
        for slot in profiles.rejectors():
            slot.warn = outbox.warn
        victim_hints, workloads = VictimHints(), Workloads()
        node_hints = RequiredNodeHints()
        rejectors: list[Rejector] = [*profiles.rejectors(), victim_hints, node_hints]
        self.queue = queue = SchedulingQueue(settings.queue, clock, rejectors)
        self.bindings = bindings = Bindings(context, queue)
        devices, deallocations = DeviceLedger.of(cluster), Deallocations(context)
        devices.pods = self.pods
        budgets = Budgets(cluster, self.pods, clock)
        self.ledger = ledger = EvictionLedger(context, budgets, workloads)
        self.nominations = nominations = Nominations(context, profiles.takes)
        self.preemptor = preemptor = Preemptor(context, ledger, nominations)
        placer = GroupPlacer(cluster, profiles.placer_for, explain=explain)
        self.quota = quota = Quota(
            context,
            workloads,
            queue,
            placer,
            profiles.takes,
            ledger,
            preemptor,
            victim_hints,
            profiles.lead_scores,
        )

        self.backfill = backfill = Backfill(context, queue, quota)
        self.hours, run_times = Hours(context, workloads), quota.store.run_times
        queue.length_of = run_times.ordering_length_ms if run_times.orders_by_length else None

        self.attempts = Attempts(
            context,
            profiles,
            ledger,
            nominations,
            preemptor,
            victim_hints,
            node_hints,
            quota,
            deallocations,
            backfill.reservations,
            explain=explain,
        )
        self.commit = commit = Commit(
            context, queue, profiles, bindings, ledger, nominations, preemptor, quota, self.attempts, backfill
        )
        self.migrations = Migrations(
            MigrationContext(
                *(
                    settings.migration,
                    cluster,
                    self.pods,
                    ledger,
                    outbox,
                    clock,
                    profiles.placer_for,
                    profiles.takes,
                ),
                waiting_gangs=quota.short_of_nodes,
                successor_of=quota.successor_of,
            ),
            queue,
        )

        self.lifecycle = PodLifecycle(context, queue, bindings, quota, profiles.takes)
        self.relists = Relists(clock, outbox, require_sync=settings.require_sync)
        self.versions = versions = Versions()
        self.intake = Intake(cluster, self.lifecycle, versions, self.relists, outbox, self.spread_changes)
        self.intake.rejected = RejectedPods(profiles, outbox, queue, commit.adopt)

        # A snapshot's parts are loaded in this order, and decisions are repeated in it.
        self.controllers: list[Controller] = [
            versions,
            self.relists,
            self.intake,
            devices,
            OvertakenBinds(cluster, queue, bindings, quota, profiles.placer_for, self.spread_changes),
            deallocations,
            bindings,
            commit,
        ]
        self.controllers += [VolumeLedger.of(cluster), budgets, ledger, nominations, preemptor, quota]
        self.controllers += [
            run_times,
            self.hours,
            backfill,
            Reviews(context, queue, quota, commit),
            GpuUsage(cluster),
            self.intake.rejected,
            self.migrations,
        ]
        self.intake.checkers += self._hooks("check")
        self.lifecycle.watchers += self._hooks("pod_changed")
        ledger.judges += self._hooks("disowns")
        self._listeners: dict[str, list[Callable[[Any], None]]] = {}
        self.timed = [one for one in self.controllers if type(one).deadline is not Controller.deadline]

    def spread_changes(self) -> None:
        """Tell the controllers and the queue what has changed, and what changes because of that."""
        events = self.cluster.changes
        for event in events:
            for listener in self._listeners.get(event.topic) or self._gather_listeners(event):
                listener(event)
        events.clear()

    def _gather_listeners(self, event: Event) -> list[Callable[[Any], None]]:
        hooks = (
            self._hooks("cluster_changed", event.topic) if type(event) is Change else self._hooks("signalled")
        )
        listeners = self._listeners[event.topic] = [*hooks, self.queue.offer]
        return listeners

    def _hooks(self, method: str, topic: str | None = None) -> list[Callable[..., Any]]:
        default = getattr(Controller, method)
        hooked = [one for one in self.controllers if getattr(type(one), method) is not default]
        return [getattr(one, method) for one in hooked if topic is None or topic in (one.topics or {topic})]
