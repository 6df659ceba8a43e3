"""Workloads' place in the engine: it wires their parts together, and passes events on to them."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import msgspec

from roadstead.cluster.changes import NODE_TOPICS, UNLISTED_CHANGED, Change, Topic
from roadstead.cluster.claims import ClaimKind
from roadstead.cluster.clock import Deadline
from roadstead.cluster.context import Context
from roadstead.cluster.controller import Controller
from roadstead.cluster.signals import (
    BindUndone,
    ClaimDisturbed,
    Moved,
    PodSignal,
    Signal,
    VictimEvicted,
    VictimStays,
)
from roadstead.model.pod import Pod
from roadstead.placement.group_placer import GroupPlacer
from roadstead.placement.plugins.devices.ledger import CLAIM, TEMPLATE
from roadstead.placement.slots import ScorerSlot
from roadstead.preemption.companions import Companions
from roadstead.preemption.ledger import MOVED, EvictionLedger, EvictionState
from roadstead.preemption.priority import Preemptor, VictimHints
from roadstead.queueing.entry import PodEntry, Verdict
from roadstead.queueing.queue import SchedulingQueue
from roadstead.quota import snapshot
from roadstead.quota.hints import ROOM_TOPICS, Blockers, QuotaHints
from roadstead.quota.kueue.external import ExternalKueue
from roadstead.quota.kueue.policy import KueuePolicy
from roadstead.quota.metrics import QuotaMetrics
from roadstead.quota.planner import Planner
from roadstead.quota.policy import Policy
from roadstead.quota.unqueued import UnqueuedGangs
from roadstead.quota.views import QueueView, queue_views
from roadstead.quota.yunikorn.policy import YuniKornPolicy
from roadstead.samples import Sample
from roadstead.workloads.cache import QuotaCache
from roadstead.workloads.denials import Cause, Denial, Short
from roadstead.workloads.effects import Effects
from roadstead.workloads.kinds.terms import source_of, sources_changed, template_sources
from roadstead.workloads.model import Workload, Workloads
from roadstead.workloads.past_usage import PastUsage
from roadstead.workloads.start import Start, start_of
from roadstead.workloads.status import Running, Starting, Step, WorkloadRef
from roadstead.workloads.store import WorkloadStore
from roadstead_schemas import Decision
from roadstead_schemas.decisions import Admit, Bind, Evict, Inadmissible, Nominate
from roadstead_schemas.meta import Object

_GROUP_KINDS = ("PodGroup", "CompositePodGroup", "Workload", "PriorityClass", TEMPLATE)
# Defragmentation asks no extender, so it allows for one mishap and no more.
_MAX_FALSE_STARTS_FOR_MOVES = 1


class Quota(Controller):
    name = "quota"

    def __init__(
        self,
        context: Context,
        workloads: Workloads,
        queue: SchedulingQueue,
        placer: GroupPlacer,
        takes: Callable[[Pod], bool],
        ledger: EvictionLedger,
        preemptor: Preemptor,
        victim_hints: VictimHints,
        lead_scores: Callable[[ScorerSlot | None], None],
    ) -> None:
        self._context, self._cluster = context, context.cluster
        self._queue, self._takes, self._ledger = queue, takes, ledger
        by_usage = context.settings.quota.admission_fair_sharing
        past_usage = PastUsage(context.clock, by_usage) if by_usage else None
        # The first that gives a pod a ref owns it.
        kueue = ExternalKueue if context.settings.quota.is_external else KueuePolicy
        self.yunikorn = YuniKornPolicy(context, takes, lead_scores)
        policies = [kueue(context, takes, past_usage), self.yunikorn, UnqueuedGangs(context)]
        self.policies = {policy.name: policy for policy in policies}
        self.workloads, self.cache = workloads, QuotaCache(context.cluster, workloads, past_usage)
        self.store = store = WorkloadStore(context, workloads, queue, self.cache, ledger, self.policies)
        self._lifecycle, self._assignments = store.lifecycle, store.assignments
        self.effects = Effects(context.cluster, store)
        self.planner = Planner(context, store, ledger, preemptor, placer)
        self.hints = QuotaHints(self.planner, self.policies)
        self.blockers = Blockers(self.planner, self.hints, victim_hints)
        self.metrics = QuotaMetrics(context.clock)
        self._kinds = frozenset(_GROUP_KINDS).union(*(policy.kinds for policy in policies))
        # The trees are rebuilt once for a burst of changes, just before they are next needed.
        self.is_stale = False
        self.cache.open(tree for policy in policies for tree in policy.configure())
        self._inquiries: dict[str, list[Pod]] = {}
        # Set while a snapshot's objects come back, with the workloads that they declare.
        self._restoring: dict[str, Policy] | None = None
        self._loaded = snapshot.Saved()
        # The engine sets this to what takes a pod's manifest in anew.
        self.read_again: Callable[[Pod], None] = self._reroute

    # Pods and objects

    def put(self, pod: Pod) -> bool:
        """Returns whether the pod is part of a workload. If so, only its admission puts it in the queue."""
        if self._restoring is not None:
            return False
        for key in self.yunikorn.note(pod.key, pod):
            self._reroute(self._context.pods[key])
        return self.store.put(pod, self._takes)

    def remove(self, pod: Pod, phase: str) -> None:
        for policy in self.policies.values():
            policy.forget(pod)
        self.store.remove(pod.key, phase)
        for key in self.yunikorn.note(pod.key, None):
            self._reroute(self._context.pods[key])

    def check(self, manifest: Object) -> None:
        for policy in self.policies.values():
            policy.check(manifest)

    def cluster_changed(self, change: Change) -> None:
        if change.topic == UNLISTED_CHANGED:
            self.is_stale = True
            for pod in self._context.pods.values() if self._restoring is None else ():
                if pod.controller and pod.key not in self._cluster.placed:
                    self._reroute(pod)
        if change.topic in self._kinds:
            self._object_changed(change)
        elif change.topic == CLAIM and change.old is None:
            self._resource_claim_added(change.new)
        elif self.workloads.by_key and change.topic in ROOM_TOPICS:
            self.hints.room_revision += 1
            if change.topic in NODE_TOPICS:
                self._node_changed(change)

    def signalled(self, signal: Signal) -> None:
        if isinstance(signal, ClaimDisturbed):
            self._claim_disturbed(signal)
        elif isinstance(signal, PodSignal) and self.workloads.by_key:
            self.hints.room_revision += signal.topic in ROOM_TOPICS
            for claim in self.cache.claims.values() if isinstance(signal, VictimStays) else ():
                if (owner := self.workloads.by_key.get(claim.owner)) is not None:
                    self._queue.activate(owner.queue_key)
            if (workload := self.workloads.of_pod.get(signal.pod.key)) is not None:
                self._member_signalled(workload, signal)
                self.store.follow_up(workload)

    # Cycles

    @property
    def has_work(self) -> bool:
        return bool(self._queue.ready or self.cache.awake)

    def deadline(self) -> Deadline | None:
        return Deadline(0) if self.is_stale else None

    def act(self) -> None:
        """Rebuild the trees, if the objects that they come from have changed."""
        if self.is_stale:
            self.is_stale = False
            self.cache.open(tree for policy in self.policies.values() for tree in policy.configure())
            for workload in list(self.workloads.by_key.values()):
                self.store.restate(workload)

    def repeat(self) -> None:
        self.act()

    def adopt(self, decision: Decision) -> None:
        # Whatever was decided, the trees had been rebuilt first.
        self.act()
        if isinstance(decision, Admit | Inadmissible | Nominate):
            self.effects.adopt(decision)
        elif isinstance(decision, Bind):
            self._adopt_bind(decision.pod)

    def disowns(self, eviction: Evict) -> bool:
        """A gang that has begun to go goes on, but a lone pod stays if nobody waits for its quota."""
        workload = self.workloads.of_pod.get(eviction.pod)
        if workload is None or workload.leaf is None or not workload.is_lone:
            return False
        return eviction.reason in self.policies[workload.policy].reasons and not workload.leaf.tree.reserving

    def member_failed(self, entry: PodEntry) -> None:
        """The pod has failed to get a node, though it may have its assignment."""
        if (workload := self.workloads.of_pod.get(entry.key)) is None or not self._queue.holds(entry):
            return
        self._lifecycle.disturb(workload)
        if entry.verdict is Verdict.REJECTED:
            self._assignments.drop_hold(entry.key)
            # A new pod of a Job may only be waiting for something that is made with it, such as a volume.
            if (
                isinstance(workload.status.state, Starting)
                and not (workload.spec.sets or self._may_yet_start(workload))
            ) or (entry.pod.topology and self._has_had_its_try(workload)):
                self._lifecycle.find_hopeless(workload)
        self.store.follow_up(workload)

    # Extenders

    def await_extenders(self, workload: Workload) -> None:
        if workload.status.refusals is None:
            self._inquiries[workload.key] = self.planner.asks(workload)[-1].pods
        self._lifecycle.await_extenders(workload)
        self.store.follow_up(workload)

    def take_inquiries(self) -> dict[str, list[Pod]]:
        """By workload, the pods that the extenders must accept before anybody is evicted for them."""
        inquiries, self._inquiries = self._inquiries, {}
        return inquiries

    def answered(self, key: str, refusals: dict[str, dict[str, str]]) -> None:
        if (workload := self.workloads.by_key.get(key)) is not None:
            self._lifecycle.take_answers(workload, refusals)
            self.store.follow_up(workload)

    def starting_gang(self, pod_key: str) -> str | None:
        """The key of the pod's workload, if that is admitted and has not started as a whole."""
        workload = self.workloads.of_pod.get(pod_key)
        return workload.key if workload and isinstance(workload.status.state, Starting) else None

    def start_of(self, gang: str) -> Start | None:
        workload = self.workloads.by_key.get(gang)
        return start_of(workload, self._cluster.placed) if workload else None

    # Snapshots

    def requeue(self) -> None:
        """Every waiting workload gets another attempt, so that no snapshot has to hold what would wake it."""
        self.cache.awake.clear()
        self.store.scale_ups.forget_reviews()
        self._queue.requeue_workloads()

    def save(self) -> snapshot.Saved | None:
        return snapshot.save(self._context, self.store) if self.store.arrivals else None

    def begin_restore(self) -> None:
        self._restoring = {}

    def load(self, saved: Any) -> None:
        self._loaded = msgspec.convert(saved, snapshot.Saved)

    def end_restore(self) -> None:
        """Once every object and every other part is back."""
        saved, self._loaded = self._loaded, snapshot.Saved()
        declared, self._restoring = self._restoring or {}, None
        self.act()
        for pod in self._context.pods.values():
            self.yunikorn.note(pod.key, pod)
        snapshot.load(saved, self._context, self.store)
        for key, policy in declared.items():
            self._declare(policy, key)
        for pod in self._context.pods.values():
            self._reroute(pod)

    # Questions that change nothing

    def queues(self) -> list[QueueView]:
        return list(queue_views(self.cache))

    def waiting_pods(self) -> list[str]:
        """The pending pods that wait for admission, and so are not in the scheduling queue."""
        return [key for workload in self.workloads.by_key.values() for key in workload.waiting]

    def short_of_nodes(self, name: str | None = None) -> Iterator[tuple[str, list[Pod]]]:
        """Each workload that lacks only nodes, or the one so named, with its pods as they would be placed."""
        named = self.workloads.by_key.values() if name is None else filter(None, [self.workloads.named(name)])
        told = (one for one in named if one.status.reported and one.status.reported.short == Short.NODES)
        for workload in sorted(told, key=lambda one: one.rank):
            if _may_be_served(workload) and workload.status.false_starts <= _MAX_FALSE_STARTS_FOR_MOVES:
                result = self.policies[workload.policy].attempt(workload, self.planner)
                if isinstance(result, Denial) and (no_room := result.no_room) is not None:
                    yield (
                        workload.spec.name,
                        [pod for _, pod in no_room.group.members[: no_room.group.needed]],
                    )

    def successor_of(self, pod: Pod) -> Pod | None:
        """A running pod as its replacement would be placed, or None if that might not be admitted."""
        workload = self.workloads.of_pod.get(pod.key)
        if workload is None or (own := workload.assignments.get(pod.key)) is None:
            return pod
        successor = self._assignments.memberships.as_placed(workload, own.pod_set, pod, own.flavors)
        if not workload.policy:
            return successor
        leaf = workload.leaf
        if (
            leaf is None
            or workload.spec.obstacle
            or not self.policies[workload.policy].is_within_limits(workload)
            or not (leaf.is_active and leaf.selects(workload.namespace))
        ):
            return None
        if (own.inferred and not workload.has_flavors_for(pod, own.flavors)) or any(
            leaf.available(pair) < 0 for pair in own.usage
        ):
            return None
        return successor

    def missing_references(self) -> Iterator[str]:
        for workload in self.workloads.by_key.values():
            yield from workload.spec.missing

    def samples(self) -> Iterable[Sample]:
        return self.metrics.samples(self.queues(), self.workloads.by_key.values())

    def _object_changed(self, change: Change) -> None:
        if change.topic in _GROUP_KINDS:
            self._regroup(change)
        for policy in self.policies.values():
            if change.topic not in policy.kinds:
                continue
            impact = policy.impact_of(change)
            self.is_stale |= impact.reconfigure
            if self._restoring is not None:
                self._restoring |= dict.fromkeys(impact.workloads, policy)
                continue
            for key in impact.workloads:
                self._declare(policy, key)
            for key in impact.pods:
                self._reroute(self._context.pods[key])
            for workload in list(self.workloads.by_key.values()) if impact.namespace else ():
                if workload.namespace == impact.namespace:
                    self.store.follow_up(workload)
                    self._queue.activate(workload.queue_key)

    def _regroup(self, change: Change) -> None:
        """The object may give the pods another priority, or join them to other gangs."""
        by_source, sources = self.store.by_source, sources_changed(change, self._cluster.objects)
        for key in sorted({key for source in sources for key in by_source.get(source, ())}):
            for member in list(self.workloads.by_key[key].members.values()):
                self.read_again(member.pod)
            if (workload := self.workloads.by_key.get(key)) is not None:
                self.store.restate(workload)
                if change.topic == TEMPLATE and change.new:
                    self._template_came(workload, source_of(change))

    def _template_came(self, workload: Workload, source: str | None) -> None:
        """Pods that are yet to come are charged by it, and so are those that were found running before it."""
        if any(source in template_sources(one.template) for one in workload.spec.sets):
            self._queue.activate(workload.queue_key)
        self.is_stale |= any(
            _was_found_running(workload, key) and source in template_sources(member.pod)
            for key, member in workload.members.items()
        )

    def _resource_claim_added(self, claim: Object) -> None:
        """A pod may be announced before the claim that it is charged by, whose template may have gone."""
        for owner in claim.metadata.owner_references:
            key = f"{claim.metadata.namespace or 'default'}/{owner.name}"
            workload = self.workloads.of_pod.get(key) if owner.kind == "Pod" else None
            if workload is None or not workload.policy or not workload.members[key].pod.spec.resource_claims:
                continue
            self.is_stale |= _was_found_running(workload, key)
            if workload.spec.obstacle and workload.spec.obstacle.cause is Cause.DevicesNotCharged:
                self.store.restate(workload)

    def _declare(self, policy: Policy, key: str) -> None:
        workload = self.workloads.by_key.get(key) or self.store.create(WorkloadRef(key, policy.name))
        self.store.restate(workload)
        self._follow_kueues_eviction(workload)

    def _reroute(self, pod: Pod) -> None:
        if not self.put(pod) and not pod.node_name and self._takes(pod):
            self._queue.put(pod)

    def _adopt_bind(self, key: str) -> None:
        """Another release or configuration may have bound, with no admission, a pod that now needs one."""
        if (workload := self.workloads.of_pod.get(key)) is not None and key in workload.waiting:
            self._reroute(self._context.pods[key])
            self._queue.assume(key)

    def _node_changed(self, change: Change) -> None:
        if (node := self._cluster.find(change.node_name)) is None:
            return
        if change.topic is Topic.NODE_ADDED:
            # Its labels tell the flavors of the pods that were found running on it.
            self.is_stale |= not self.workloads.of_pod.keys().isdisjoint(node.pods)
        for key, claim in sorted(node.claims.items()):
            if claim.kind is ClaimKind.HOLD and key in node.claims:
                workload = self.workloads.by_key[claim.owner]
                self._queue.activate(workload.queue_key)
                is_lost = self._assignments.memberships.is_lost
                if change.topic is Topic.NODE_DELETED or is_lost(workload, claim.pod, change):
                    self._assignments.lose_room(workload, claim)
                    self._lifecycle.disturb(workload)
                    self.store.follow_up(workload)

    def _claim_disturbed(self, signal: ClaimDisturbed) -> None:
        key, workloads = signal.key, self.workloads
        workload = (
            workloads.of_pod.get(key) or workloads.by_key.get(signal.owner) or workloads.named(signal.owner)
        )
        if workload is None:
            return
        if key in workload.assignments:
            self._assignments.discharge(self.cache.by_beneficiary.get(key))
        else:
            self._queue.activate(workload.queue_key)
        self.store.follow_up(workload)

    def _member_signalled(self, workload: Workload, signal: PodSignal) -> None:
        pod = signal.pod
        if isinstance(signal, BindUndone):
            self._bind_undone(workload, pod, failed=signal.failed)
        elif isinstance(signal, Moved):
            self._assignments.leave_quota(workload, pod.key, signal.claim)
        elif pod.key in workload.assignments:
            self._eviction_changed(workload, signal)

    def _bind_undone(self, workload: Workload, placed: Pod, *, failed: bool) -> None:
        if placed.key in self._cluster.placed:
            return
        self._lifecycle.disturb(workload)
        if placed.key not in workload.assignments:
            self._assignments.wait(workload, workload.members[placed.key])
        elif workload.is_evicting or workload.assignments[placed.key].inferred:
            self._assignments.take(workload, placed.key)
        elif (
            failed
            and max(len(workload.running), 1) < workload.spec.size
            and placed.node_name in self._cluster.nodes
            and not self._cluster.has_lost_its_room(placed)
        ):
            self._assignments.hold(workload, placed)

    def _eviction_changed(self, workload: Workload, signal: PodSignal) -> None:
        """The ledger has news of one of its pods, which any policy may have evicted."""
        pod, state = signal.pod, self._ledger.state(signal.pod)
        if isinstance(signal, VictimStays) and state is not EvictionState.STUCK:
            self._assignments.discharge(self.cache.by_source.get(pod.key))
        if state is EvictionState.STUCK:
            self._assignments.take(workload, pod.key)
        elif state is EvictionState.LEAVING and not workload.is_evicting:
            reason = signal.eviction.reason if isinstance(signal, VictimEvicted) else ""
            if workload.is_lone or (reason not in ("", MOVED) and self._falls_apart(workload)):
                self.effects.mark_evicted(workload, reason or "Deleted", Step.REVOKE)
            self._follow_kueues_eviction(workload)
        elif (
            state is not EvictionState.LEAVING
            and workload.is_evicting
            and workload.is_lone
            and not workload.spec.drain
        ):
            self._lifecycle.cancel_eviction(workload)
            self._assignments.relist(workload)
        elif state is EvictionState.EVICTABLE:
            self._lifecycle.resume_eviction(workload)
        if workload.leaf is not None:
            self.cache.note_change(workload.leaf.tree)

    def _follow_kueues_eviction(self, workload: Workload) -> None:
        """Once all its pods are stopping, their quota is counted on, and none is kept for replacements."""
        is_kueues = (
            workload.spec.was_evicted
            and workload.assignments
            and not (workload.admit_seq or workload.is_evicting)
        )
        if is_kueues and all(map(self._ledger.is_leaving, self.planner.pods_of(workload))):
            self.effects.mark_evicted(workload, "Evicted", Step.AWAIT_PODS)
            self.store.follow_up(workload)

    def _falls_apart(self, workload: Workload) -> bool:
        return Companions(self._cluster, self._ledger).staying(workload).breaks_without(())

    def _has_had_its_try(self, workload: Workload) -> bool:
        """As in Kueue, a replacement gets one try at a domain, once no peer is left on a missing node."""
        homes = {member.pod.node_name for member in workload.members.values()} - {""}
        return isinstance(workload.status.state, Running) and homes <= self._cluster.nodes.keys()

    def _may_yet_start(self, workload: Workload) -> bool:
        """Whether enough members have a node, have room held, or have yet to be refused one."""
        cluster, entries = self._cluster, self._queue.entries
        homeless = (
            key for key in workload.assignments if key not in cluster.placed and key not in cluster.claims
        )
        refused = sum(key in entries and entries[key].reported is not None for key in homeless)
        return len(workload.assignments) - refused >= workload.spec.size


def _was_found_running(workload: Workload, key: str) -> bool:
    return key in workload.assignments and workload.assignments[key].inferred


def _may_be_served(workload: Workload) -> bool:
    """Room is no use to a workload in a stopped queue, or behind the head of a strict one."""
    leaf = workload.leaf
    if leaf is None or not leaf.is_active or (entry := leaf.pending.entries.get(workload.queue_key)) is None:
        return False
    return not leaf.pending.is_strict or leaf.pending.first() is entry
