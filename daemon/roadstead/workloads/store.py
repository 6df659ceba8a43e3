"""Which workload each pod belongs to, and what its coming and going does to that workload."""

from collections import Counter
from collections.abc import Callable, Mapping

from roadstead.cluster.context import Context
from roadstead.model.pod import Pod
from roadstead.preemption.ledger import EvictionLedger
from roadstead.queueing.entry import Request
from roadstead.queueing.queue import SchedulingQueue
from roadstead.queueing.timers import Timers
from roadstead.workloads.assignments import Assignments, covers
from roadstead.workloads.cache import QuotaCache
from roadstead.workloads.denials import Cause, Denial
from roadstead.workloads.kinds.pod_group import workload_ref
from roadstead.workloads.lifecycle import Lifecycle, obstacle_of
from roadstead.workloads.model import POD, Member, PodAssignment, Workload, Workloads, WorkloadSpec
from roadstead.workloads.queue_request import request_of
from roadstead.workloads.run_times import RunTimes
from roadstead.workloads.scale_ups import ScaleUps
from roadstead.workloads.source import WorkloadSource
from roadstead.workloads.status import Precedence, Running, WorkloadRef
from roadstead.workloads.timeouts import next_review
from roadstead.workloads.tree import Leaf

# Kueue's webhook adds these, and its controller lifts them on admission.
KUEUE_GATES = frozenset(f"kueue.x-k8s.io/{name}" for name in ("admission", "topology", "elastic-job"))


class WorkloadStore:
    def __init__(
        self,
        context: Context,
        workloads: Workloads,
        queue: SchedulingQueue,
        cache: QuotaCache,
        ledger: EvictionLedger,
        sources: Mapping[str, WorkloadSource],
    ) -> None:
        self._cluster, self._settings = context.cluster, context.settings.quota
        self._queue, self._clock = queue, context.clock
        self._ledger = ledger
        self.workloads, self.cache, self.sources = workloads, cache, sources
        self.lifecycle = Lifecycle(context)
        self.run_times = RunTimes(context, workloads)
        self.past_usage = cache.past_usage
        self.assignments = Assignments(context.cluster, queue, cache, sources, self.lifecycle)
        self.scale_ups = ScaleUps()
        # When each workload is next reviewed.
        self.timers = Timers(context.clock)
        # The keys of the workloads that have each of these among their spec's sources.
        self.by_source: dict[str, set[str]] = {}
        # The admitted workloads whose pods are not all ready, where that matters.
        self._unready: set[str] = set()
        self.arrivals = self.largest_size = 0
        # By tree, how many pods have given up quota that nobody took from them.
        self.releases: Counter[str] = Counter()
        # Those that may have changed or been dropped, while a driver reports on them. It affects no decision.
        self.changed: dict[str, Workload] | None = None

    @property
    def blocks_admission(self) -> bool:
        waiting = self._settings.wait_for_pods_ready
        return bool(self._unready) and waiting is not None and waiting.block_admission

    @property
    def unready(self) -> list[Workload]:
        return [self.workloads.by_key[key] for key in sorted(self._unready)]

    # Pods

    def put(self, pod: Pod, is_ours: Callable[[Pod], bool]) -> bool:
        """Returns whether the pod belongs to a workload. If not, it is the caller's to queue."""
        ref, workload = self.ref_for(pod, is_ours), self.workloads.of_pod.get(pod.key)
        if workload is not None:
            # Losing its owner or its label frees no quota while the pod runs.
            if pod.key in self._cluster.placed and (ref is None or _is_orphaned(ref, workload)):
                ref = workload.members[pod.key].ref
            if ref is None or ref.key != workload.key:
                # A gang that is linked otherwise takes its quota with it, and leaves none for replacements.
                if (
                    ref
                    and (ref.gang or workload.members[pod.key].ref.gang)
                    and pod.key in workload.assignments
                ):
                    self.assignments.take(workload, pod.key)
                self.remove(pod.key)
        if ref is None:
            return False
        self._join(self.workloads.by_key.get(ref.key) or self.create(ref, pod), pod, ref)
        return True

    def ref_for(self, pod: Pod, is_ours: Callable[[Pod], bool]) -> WorkloadRef | None:
        gang = workload_ref(pod, self._cluster.objects)
        for source in self.sources.values():
            if (ref := source.ref_for(pod, gang)) is not None:
                return ref if pod.node_name or (is_ours(pod) and _may_start(pod, ref)) else None
        return None

    def remove(self, key: str, phase: str = "") -> None:
        workload = self.workloads.of_pod.pop(key, None)
        if workload is None:
            return
        member, assignments = workload.members.pop(key), self.assignments
        assignments.stop_waiting(workload, key)
        assignments.drop_hold(key)
        workload.running.discard(key)
        workload.ready.discard(key)
        self._cluster.touch(member.pod.node_name)
        self.lifecycle.member_left(
            workload, member, succeeded=phase == "Succeeded" and key in workload.assignments
        )
        self._count_ref(workload, member.ref, -1)
        if key in workload.assignments:
            if workload.leaf is not None and not workload.is_evicting:
                self.releases[workload.leaf.tree.name] += 1
                self.cache.note_change(workload.leaf.tree)
            if _keeps_assignments(workload) and _is_covered(workload, workload.assignments[key]):
                # The room of a pod that was evicted is meant for another.
                assignments.vacate(workload, member.pod, keeps_place=key not in self._ledger.records)
            else:
                assignments.take(workload, key)
        if not workload.members and (member.ref.final or not phase) and not workload.spec.declared:
            assignments.take_unfilled(workload)
        self.restate(workload)

    def enrol(self, workload: Workload, member: Member) -> Member:
        """Record this version of a member, and no more."""
        old, workload.members[member.pod.key] = workload.members.get(member.pod.key), member
        self.workloads.of_pod[member.pod.key] = workload
        if old is None or old.ref != member.ref:
            self._count_ref(workload, member.ref, 1)
            if old is not None:
                self._count_ref(workload, old.ref, -1)
        return member

    def observe(self, workload: Workload, pod: Pod) -> None:
        """Note whether a member runs, and whether it is ready."""
        if pod.node_name and pod.key in workload.assignments:
            workload.running.add(pod.key)
            if workload.spec.must_get_ready:
                (workload.ready.add if pod.ready else workload.ready.discard)(pod.key)

    # Workloads

    def create(self, ref: WorkloadRef, first: Pod | None = None) -> Workload:
        self.arrivals += 1
        return self.add(self.lifecycle.create(ref, first, self.arrivals, self._queue.arrivals))

    def add(self, workload: Workload) -> Workload:
        self.workloads.by_key[workload.key] = workload
        return workload

    def drop(self, workload: Workload) -> None:
        self.assignments.take_unfilled(workload)
        self._move(workload, None)
        if self.past_usage is not None:
            self.past_usage.note(workload)
        self.timers.set(workload.key, None)
        self.scale_ups.note(workload)
        self._mark_unready(workload.key, unready=False)
        self._index_sources(workload, ())
        self.workloads.with_min_resources.pop(workload.key, None)
        self._forget_name(workload)
        self.workloads.reweighed.pop(workload, None)
        del self.workloads.by_key[workload.key]
        self._tell_followers(workload.key)
        if self.changed is not None:
            self.changed[workload.key] = workload

    def read_spec(self, workload: Workload) -> None:
        spec = self.sources[workload.policy].spec_of(workload)
        if self._cluster.objects.unlisted:
            spec.obstacle = self._unlisted_kind(workload.status.ref) or spec.obstacle
        if spec.name != workload.spec.name:
            self._forget_name(workload)
            self.workloads.by_name.setdefault(spec.name, []).append(workload)
        self._index_sources(workload, spec.sources)
        workload.spec, self.largest_size = spec, max(self.largest_size, spec.size)

    def restate(self, workload: Workload) -> None:
        """Work its spec out again, and all that follows from that."""
        self._renew_spec(workload)
        self.follow_up(workload)

    def follow_up(self, workload: Workload) -> None:
        """Call after any change to a workload."""
        if self.workloads.by_key.get(workload.key) is not workload:
            return
        if workload.unfilled:
            self._fill(workload)
        if workload.status.counts and not workload.assignments:
            self.resize(workload, {})
        spec, status = workload.spec, workload.status
        if status.succeeded and status.ref.exact and not (spec.size or workload.assignments or spec.declared):
            # That group has finished, so any pods that are left begin another.
            self.lifecycle.begin_another_group(workload)
            self._renew_spec(workload)
        if workload.waiting and _needs_no_admission(workload):
            for member in list(workload.waiting.values()):
                self.assignments.assign(workload, member, {})
        workload.replacements = tuple(inherited := self.cache.inherited_by(workload))
        for claim in inherited.values():
            self.lifecycle.inherit_age(workload, claim.charge.queued_ms if claim.charge else 0)
        self.rehome(workload)
        if _is_over(workload):
            self.drop(workload)
        else:
            self._sync(workload)

    def precedence_of(self, workload: Workload) -> Precedence | None:
        """What it would have, if it preempted now."""
        return Precedence(self.arrivals, self.releases[workload.leaf.tree.name]) if workload.leaf else None

    def has_overtaken(self, preemptor: Workload, rival: Workload) -> bool:
        """Whether it got its place while the rival was waiting, and no pod of their tree has ended since."""
        won, now = preemptor.status.precedence, self.precedence_of(preemptor)
        return bool(won and now and won.releases == now.releases and rival.status.arrival <= won.arrival)

    def learn_size(self, workload: Workload) -> None:
        """A job is next judged as its pods are, which suspending it would delete."""
        if workload.spec.is_job and workload.spec.sets and workload.members:
            self.lifecycle.learn_size(workload)
            self._renew_spec(workload)

    def resize(self, workload: Workload, counts: Mapping[str, int]) -> None:
        """To the sizes that a partial admission gives its pod sets, or back."""
        self.lifecycle.set_counts(workload, counts)
        self._renew_spec(workload)

    def rehome(self, workload: Workload) -> None:
        home = workload.policy, workload.queue
        if workload.leaf is None or self.cache.leaves.get(home) is not workload.leaf:
            # Any edit rebuilds every tree. Holds in the same queue stay, and the next attempt checks them.
            # A workload that awaits admission checks gets no attempt, so it must reserve afresh.
            old = workload.leaf
            if old is None or (old.tree.policy, old.name) != home or workload.awaits_checks:
                # The end of a reservation may prune the very leaf that it goes to.
                self.assignments.end_reservation(workload)
            if (leaf := self.cache.open_leaf(*home)) is not workload.leaf:
                self._move(workload, leaf)

    def _move(self, workload: Workload, leaf: Leaf | None) -> None:
        old = workload.leaf
        self.dequeue(workload)
        if leaf is None:
            self.assignments.end_reservation(workload)
        self.assignments.move(workload, leaf)
        self._recount(leaf, workload, waits=False)
        if old is not None:
            self._recount(old, workload, waits=False)
            self.cache.prune(old)

    def _recount(self, leaf: Leaf | None, workload: Workload, *, waits: bool) -> None:
        if leaf is None:
            return
        others, changes_quota = leaf.recount(workload, waits=waits)
        if changes_quota:
            self.cache.note_change(leaf.tree)
        for other in others:
            if other.key in leaf.tree.pending:
                self.enqueue(other)
                self._queue.activate(other.queue_key)

    # The scheduling queue

    def enqueue(self, workload: Workload) -> None:
        if (leaf := workload.leaf) is not None:
            if self.run_times.orders_by_length != bool(workload.status.length_ms):
                self.lifecycle.set_length(workload, self.run_times.ordering_length_ms(workload))
            request = self.request_of(workload)
            entry = leaf.pending.entries.get(workload.queue_key)
            if entry is None or entry.request != request:
                leaf.tree.pending.add(workload.key)
                self._queue.put_workload(workload.queue_key, workload, leaf.pending, request)
                self._note_line(workload)

    def request_of(self, workload: Workload) -> Request:
        topology = self.assignments.memberships.digest(workload)
        return request_of(workload, self.run_times.kind_of(workload), topology)

    def dequeue(self, workload: Workload) -> None:
        if workload.leaf is not None and workload.key in workload.leaf.tree.pending:
            self._queue.remove_workload(workload.queue_key)
            workload.leaf.tree.pending.remove(workload.key)
            self._note_line(workload)

    def _note_line(self, workload: Workload) -> None:
        """The first of a strict queue may hold quota back from the others."""
        if workload.leaf is not None and workload.leaf.pending.is_strict:
            self.cache.note_change(workload.leaf.tree)

    def _sync(self, workload: Workload) -> None:
        workload.is_early = self._is_early(workload)
        obstacle, spec = obstacle_of(workload), workload.spec
        waits = obstacle is None and workload.wanted > 0 and not workload.is_evicting
        self._recount(workload.leaf, workload, waits=waits)
        if not waits:
            self.dequeue(workload)
            self.assignments.end_reservation(workload)
        self.lifecycle.sync(workload, obstacle)
        # Only now is it known whether it is overdue.
        if waits:
            self.enqueue(workload)
        self.scale_ups.note(workload)
        if self.past_usage is not None:
            self.past_usage.note(workload)
        if self.changed is not None:
            self.changed[workload.key] = workload
        self.timers.set(workload.key, next_review(workload, obstacle, self._settings, self._clock))
        if spec.must_get_ready or self._unready:
            admission = workload.admission
            self._mark_unready(
                workload.key, unready=admission is not None and admission.unready_since_ms is not None
            )
        self._ledger.forget_if_started(spec.name)
        if spec.min_resources and (workload.assignments or workload.reserved):
            self.workloads.with_min_resources[workload.key] = workload
        else:
            self.workloads.with_min_resources.pop(workload.key, None)
        if workload.key in self.by_source:
            self._tell_followers(workload.key)
        weight = max(spec.size, 1) if len(workload.assignments) <= spec.size else 1
        if weight != workload.weight:
            workload.weight, self.workloads.reweighed[workload] = weight, None

    def _join(self, workload: Workload, pod: Pod, ref: WorkloadRef) -> None:
        old = workload.members.get(pod.key)
        member = self.enrol(workload, Member(pod, ref, old.pod_set if old else ""))
        if old is None or old.ref != ref or not old.pod.looks_like(pod):
            self._renew_spec(workload)
            own = workload.assignments.get(pod.key)
            pod_set = (
                own.pod_set if own else self.sources[workload.policy].pod_set_of(pod, ref, workload.spec)
            )
            member = self.enrol(workload, Member(pod, ref, pod_set))
            self._cluster.touch(pod.node_name)
            if pod.key in workload.waiting:
                self._queue.activate(workload.queue_key)
        if old is None:
            self.lifecycle.member_joined(workload)
        self._assign(workload, member, old)
        if pod.node_name and pod.key in workload.assignments and pod.key not in workload.running:
            self.lifecycle.member_bound(workload)
        self.observe(workload, pod)
        self.follow_up(workload)

    def _assign(self, workload: Workload, member: Member, old: Member | None) -> None:
        key, assignments = member.pod.key, self.assignments
        if (own := workload.assignments.get(key)) is not None:
            if key not in self._cluster.placed and not covers(workload, own, member.pod):
                assignments.take(workload, key)
            elif old is None or not member.pod.node_name or old.pod.shape is not member.pod.shape:
                assignments.assign(workload, member, own.flavors, inferred=own.inferred)
        elif key not in self._cluster.placed:
            assignments.wait(workload, member)
        # A pod that has lost its assignment by being stuck does not get one back.
        elif (old is None or key in workload.waiting) and not assignments.fill(workload, member):
            assignments.assign_as_found(workload, member)
            # An eviction waits for all the pods that have assignments, so this one must go too.
            self.lifecycle.resume_eviction(workload)

    def _fill(self, workload: Workload) -> None:
        """Unfilled assignments go to waiting members. A pod that is too large queues for its own."""
        spec, unfilled, assignments = workload.spec, workload.unfilled, self.assignments
        assignments.take_unfilled(workload, spec.size if _keeps_assignments(workload) else 0)
        if any(name in unfilled for name, _ in workload.waiting_shapes):
            for member in list(workload.waiting.values()):
                assignments.fill(workload, member)
        if not (workload.waiting and unfilled):
            return
        outgrown = not spec.trades_assignments and any(
            name in unfilled for name, _ in workload.waiting_shapes
        )
        if not workload.filled and (outgrown or not spec.sets):
            assignments.take_unfilled(workload)
            self.learn_size(workload)
        elif outgrown:
            names = [member.pod_set for member in workload.waiting.values() if member.pod_set in unfilled]
            for name in names[max(spec.size - len(workload.assignments), 0) :]:
                if name in unfilled:
                    assignments.take(workload, next(reversed(unfilled[name])))

    def _renew_spec(self, workload: Workload) -> None:
        old, before, was_evicting = workload.spec, workload.status, workload.is_evicting
        self.read_spec(workload)
        self.lifecycle.spec_changed(workload, old)
        spec = workload.spec
        if (workload.priority, workload.status.uid, workload.is_evicting) != (
            before.priority,
            before.uid,
            was_evicting,
        ):
            self.assignments.relist(workload)
        if spec.may_preempt > old.may_preempt or _is_freed(spec, old):
            self._queue.activate(workload.queue_key)
        self.rehome(workload)
        if (spec.sets or old.sets) and [one.name for one in spec.sets] != [one.name for one in old.sets]:
            for member in list(workload.waiting.values()):
                pod_set = self.sources[workload.policy].pod_set_of(member.pod, member.ref, spec)
                self.assignments.wait(workload, self.enrol(workload, Member(member.pod, member.ref, pod_set)))
        if spec.granted and not workload.status.took_grant:
            self._take_grant(workload)

    def _unlisted_kind(self, ref: WorkloadRef) -> Denial | None:
        """No workload is admitted while a kind that its admission depends on cannot be listed."""
        group_kind = ref.source.partition(":")[0].replace(" ", ".")
        why = self._cluster.objects.awaited(group_kind, self.sources[ref.policy].api_group)
        return Denial(Cause.KindUnlisted, (why,)) if why else None

    def _take_grant(self, workload: Workload) -> None:
        """What was admitted before we came keeps its quota, even for pods that are yet to come."""
        self.lifecycle.take_grant(workload)
        spec = workload.spec
        if workload.admit_seq or spec.suspended:
            return
        self.assignments.end_reservation(workload)
        self.assignments.move(workload, workload.leaf)
        had = Counter(each.pod_set for each in workload.assignments.values())
        for pod_set in (each for each in spec.sets if each.name in spec.granted):
            flavors = spec.granted[pod_set.name]
            count = min(pod_set.size, spec.granted_counts.get(pod_set.name, pod_set.size)) - had[pod_set.name]
            assignment = PodAssignment(pod_set.name, flavors, workload.usage_of(pod_set.template, flavors))
            for index in range(min(count, spec.size - len(workload.assignments))):
                self.assignments.give(workload, workload.placeholder(pod_set, index).key, assignment)

    def _count_ref(self, workload: Workload, ref: WorkloadRef, sign: int) -> None:
        workload.refs[ref] = workload.refs.get(ref, 0) + sign
        if not workload.refs[ref]:
            del workload.refs[ref]
        self.lifecycle.follow_refs(workload)

    def _index_sources(self, workload: Workload, sources: tuple[str, ...]) -> None:
        """In place of those that its spec has."""
        if sources == workload.spec.sources:
            return
        for source in workload.spec.sources:
            self.by_source[source].remove(workload.key)
            if not self.by_source[source]:
                del self.by_source[source]
        for source in sources:
            self.by_source.setdefault(source, set()).add(workload.key)

    def _is_early(self, workload: Workload) -> bool:
        if not workload.spec.after or workload.assignments or workload.reserved:
            return False
        first = self.workloads.by_key.get(workload.spec.after)
        return first is None or type(first.status.state) is not Running

    def _tell_followers(self, key: str) -> None:
        for follower in [self.workloads.by_key[each] for each in sorted(self.by_source.get(key, ()))]:
            if follower.is_early != self._is_early(follower):
                self.follow_up(follower)

    def _forget_name(self, workload: Workload) -> None:
        name, by_name = workload.spec.name, self.workloads.by_name
        if workload in by_name.get(name, ()):
            by_name[name].remove(workload)
            if not by_name[name]:
                del by_name[name]
            self._ledger.forget_if_started(name)

    def _mark_unready(self, key: str, *, unready: bool) -> None:
        was_blocked = self.blocks_admission
        (self._unready.add if unready else self._unready.discard)(key)
        if was_blocked and not self._unready:
            self.cache.awake |= dict.fromkeys(self.cache.trees.values())


def _is_freed(spec: WorkloadSpec, old: WorkloadSpec) -> bool:
    """Its job has stopped making pods that are held to a flavor."""
    return any(old.added_selectors.values()) and spec.added_selectors != old.added_selectors


def _is_over(workload: Workload) -> bool:
    """Whether there is no reason left to keep the workload."""
    status = workload.status
    if workload.members or workload.spec.declared:
        return False
    has_a_past = bool(status.succeeded or status.timeouts or status.rollbacks) and not status.ref.final
    return workload.is_lone or not workload.spec.size or not (workload.assignments or has_a_past)


def _may_start(pod: Pod, ref: WorkloadRef) -> bool:
    gates = pod.shape.spec.scheduling_gates
    return not pod.terminating and all(ref.policy and gate.name in KUEUE_GATES for gate in gates)


def _is_orphaned(ref: WorkloadRef, workload: Workload) -> bool:
    return ref.key != workload.key and ref.key.startswith(f"{POD}:")


def _keeps_assignments(workload: Workload) -> bool:
    """Whether a replacement is spared the queue. A Job that nobody will unsuspend makes none."""
    abandoned = workload.spec.suspended and not workload.admit_seq
    return bool(workload.policy) and not (workload.is_lone or workload.is_evicting or abandoned)


def _is_covered(workload: Workload, assignment: PodAssignment) -> bool:
    """A pod that was found running hands its assignment on only if there is quota for it."""
    leaf = workload.leaf
    return not assignment.inferred or (
        leaf is not None and all(leaf.available(pair) >= 0 for pair in assignment.usage)
    )


def _needs_no_admission(workload: Workload) -> bool:
    """With no queue, the members above a gang's minimum are pods like any other."""
    spec = workload.spec
    unlimited = not workload.policy and spec.most is None and spec.obstacle is None
    return unlimited and len(workload.assignments) >= spec.size and not workload.is_evicting
