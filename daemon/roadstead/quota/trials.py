"""Workloads as they are, and as they are only imagined, for dry runs and for checking a fix."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import count
from typing import Any

from roadstead.cluster.context import Context
from roadstead.model.pod import Pod
from roadstead.queueing.pending import PendingQueue
from roadstead.queueing.queue import SchedulingQueue
from roadstead.quota.controller import Quota
from roadstead.quota.kueue.queues import ClusterQueue
from roadstead.quota.policy import Service, Turns
from roadstead.quota.serving_order import order_in
from roadstead.quota.views import WorkloadView, workload_view
from roadstead.quota.yunikorn.queues import Hierarchy, LeafQueue
from roadstead.workloads.amounts import Pair, total
from roadstead.workloads.assignments import listing_of
from roadstead.workloads.denials import NOT_YET_RESERVED, Cause, Denial
from roadstead.workloads.lifecycle import obstacle_of
from roadstead.workloads.model import Member, PodAssignment, Workload
from roadstead.workloads.past_usage import local_queue_of
from roadstead.workloads.proposals import Proposal, Result
from roadstead.workloads.status import WorkloadRef
from roadstead.workloads.tree import Leaf, Tree


class QuotaTrials:
    """Nothing is changed beyond the open plan."""

    def __init__(
        self, context: Context, queue: SchedulingQueue, quota: Quota, attempt: Callable[[Workload], Result]
    ) -> None:
        self._context, self._quota, self._store = context, quota, quota.store
        self._queue, self._attempt = queue, attempt
        self.of_pod, self.named = quota.workloads.of_pod.get, quota.workloads.named
        self.pods_of, self.leavers = quota.planner.pods_of, quota.planner.leavers
        self.request_of = quota.store.request_of
        self._numbers = count(1)

    @property
    def is_stale(self) -> bool:
        """Whether the trees are behind the objects, until the next cycle."""
        return self._quota.is_stale

    def is_imagined(self, workload: Workload) -> bool:
        return self._quota.workloads.by_key.get(workload.key) is not workload

    def view(self, workload: Workload) -> WorkloadView:
        return workload_view(
            workload, self.attempt, partial(order_in, self._quota), is_imagined=self.is_imagined(workload)
        )

    def blocking(self, workload: Workload) -> list[Workload]:
        """Those whose pods must get ready before its queue admits anything."""
        is_blocked = self._store.blocks_admission and isinstance(workload.leaf, ClusterQueue)
        return self._store.unready if is_blocked else []

    def as_admitted(self, pod: Pod) -> Pod:
        """Held to the flavors of its assignment, if it has one."""
        workload = self.of_pod(pod.key)
        if workload is None or pod.key not in workload.assignments:
            return pod
        own = workload.assignments[pod.key]
        return self._store.assignments.memberships.as_placed(workload, own.pod_set, pod, own.flavors)

    def ref_for(self, pod: Pod) -> WorkloadRef | None:
        """A policy may note the pods that it is asked about, so it is told the truth again afterwards."""
        ref = self._store.ref_for(pod, lambda _: True)
        if (real := self._context.pods.get(pod.key)) is not None:
            self._store.ref_for(real, lambda _: True)
        else:
            for policy in self._quota.policies.values():
                policy.forget(pod)
        return ref

    def imagine(self, ref: WorkloadRef, pods: Sequence[Pod], *, newcomer: int = 0) -> Workload:
        """The ref's workload as it would be if these pods, or these versions of them, waited in it.

        Pods that are created now have a `newcomer` number, from 1. A workload of those alone is new too.
        """
        lifecycle, real = self._store.lifecycle, self._quota.workloads.by_key.get(ref.key)
        arrival, first = self._store.arrivals + max(newcomer, 1), None if newcomer else pods[0]
        workload = lifecycle.create(ref, first, arrival, self._queue.arrivals)
        if real is not None and (
            not newcomer or real.spec.declared or real.members.keys() - {pod.key for pod in pods}
        ):
            workload = dataclasses.replace(real, members=dict(real.members), waiting=dict(real.waiting))
        joining = {pod.key: Member(pod, self.ref_for(pod) or ref, "") for pod in pods}
        workload.members |= joining
        workload.refs = Counter(member.ref for member in workload.members.values())
        lifecycle.follow_refs(workload)
        policy, old = self._quota.policies[workload.policy], workload.spec
        workload.spec = policy.spec_of(workload)
        lifecycle.spec_changed(workload, old)
        for key, member in joining.items():
            pod_set = policy.pod_set_of(member.pod, member.ref, workload.spec)
            workload.members[key] = workload.waiting[key] = Member(member.pod, member.ref, pod_set)
        workload.waiting_shapes = Counter((member.pod_set, "") for member in workload.waiting.values())
        self._quota.cache.imagine_home(workload)
        if self._store.run_times.orders_by_length and not workload.status.length_ms:
            lifecycle.set_length(workload, self._store.run_times.ordering_length_ms(workload))
        return workload

    def attempt(self, workload: Workload) -> Result:
        """For any workload, whether or not it is in a queue."""
        if (obstacle := obstacle_of(workload) or workload.spec.notice) is not None:
            return obstacle
        if workload.leaf is None or not workload.wanted:
            return Denial(Cause.SurplusPod, (workload.spec.name,))
        result = self._attempt(workload)
        if isinstance(result, Denial) and not (workload.reserved or result.wording):
            return result._replace(wording=NOT_YET_RESERVED.get(result.cause, ""))
        return result

    # Changes, each until the open plan ends

    def admit(self, workload: Workload, proposal: Proposal) -> None:
        """A copy takes its place, which uses the quota and may be preempted."""
        leaf, usage, cluster = workload.leaf, proposal.usage(workload), self._context.cluster
        assert leaf is not None
        admitted = dataclasses.replace(
            workload,
            assignments=dict(workload.assignments),
            usage=total([workload.usage, usage]),
            reserved={},
        )
        for each in proposal.placements:
            flavors = proposal.flavors_of(each)
            admitted.assignments[each.pod.key] = PodAssignment(
                each.pod_set, flavors, workload.usage_of(each.pod, flavors)
            )
        self._store.lifecycle.suppose_admitted(admitted, self._context.outbox.seq + next(self._numbers))
        self._delist(workload)
        admitted.listing = listing_of(admitted)
        leaf.enlist(admitted.listing)
        cluster.on_rollback(partial(leaf.delist, admitted.listing))
        of_pod = self._quota.workloads.of_pod
        for key in admitted.members:
            old, of_pod[key] = of_pod.get(key), admitted
            cluster.on_rollback(partial(of_pod.__setitem__, key, old) if old else partial(of_pod.pop, key))
        self._quota.cache.charge(leaf, usage, 1)
        if (past_usage := self._quota.cache.past_usage) is not None:
            self._context.cluster.on_rollback(past_usage.suppose(leaf, local_queue_of(workload), usage))
        if isinstance(leaf, LeafQueue) and leaf.tree.has_limits:
            leaf.limits.count(entry := leaf.entry_for(workload.status.ref, usage), 1)
            self._context.cluster.on_rollback(partial(leaf.limits.count, entry, -1))
        self.note_change(leaf.tree)

    def note_change(self, tree: Tree) -> None:
        """So that a policy that is serving the tree looks at its quota again."""
        # No real revision is negative, so nothing that is cached under this one is ever taken for current.
        self._set(tree, "revision", -next(self._numbers) << 32)

    def note_room(self) -> None:
        self._set(self._quota.hints, "room_revision", self._quota.hints.room_revision + 1)

    def remove(self, key: str, workload: Workload | None) -> None:
        """A pod or a placeholder of this workload leaves, with its room and its quota."""
        cluster = self._context.cluster
        if key in cluster.claims:
            cluster.release(key)
        if key in cluster.placed:
            cluster.remove(key)
        if workload is None or (leaf := workload.leaf) is None or key not in workload.assignments:
            return
        self._quota.cache.charge(leaf, workload.assignments[key].usage, -1)
        is_left = any(each in cluster.placed or each in cluster.claims for each in workload.assignments)
        if not is_left:
            self._delist(workload)
        self.note_change(leaf.tree)

    @contextmanager
    def serving(self, tree: Tree, lines: Mapping[Leaf, PendingQueue], turns: Turns) -> Iterator[Service]:
        """The tree's own policy gives turns to the workloads in these lines, in place of those that wait."""
        with ExitStack() as stack:
            if isinstance(tree, Hierarchy):
                tree.count_demand()
                stack.callback(setattr, tree, "awaited", tree.awaited)
                tree.awaited = {leaf: None for leaf in lines if isinstance(leaf, LeafQueue)}
            for leaf, line in lines.items():
                stack.callback(setattr, leaf, "pending", leaf.pending)
                leaf.pending = line
            yield self._quota.policies[tree.policy].serve(tree, turns, self._quota.planner)

    def raise_quota(self, leaf: Leaf, pair: Pair, amount: int) -> None:
        """Add to a ClusterQueue's nominal quota, and so to that of each cohort that it may be lent to."""
        cluster = self._context.cluster
        for queue in dict.fromkeys([*leaf.tree.root.walk(), *leaf.path]):
            # All its attributes, since a queue may cache what it derives from the limits.
            cluster.on_rollback(partial(_restore, queue, dict(vars(queue))))
        self.note_change(leaf.tree)
        for queue in leaf.path:
            queue.guaranteed = queue.guaranteed | {pair: queue.guaranteed.get(pair, 0) + amount}
            if pair in queue.ceiling:
                queue.ceiling = queue.ceiling | {pair: queue.ceiling[pair] + amount}
            if queue.parent is not None and pair in queue.held:
                # Its lending limit keeps the addition to itself, so it passes less usage on.
                kept = {pair: min(max(queue.usage.get(pair, 0) - queue.held[pair], 0), amount)}
                queue.held = queue.held | {pair: queue.held[pair] + amount}
                queue.parent.charge(kept, -1)
                cluster.on_rollback(partial(queue.parent.charge, kept, 1))
                return

    def raise_limits(self, leaf: Leaf, names: Collection[str], pair: Pair, amount: int) -> None:
        """Add to the max of the queues of these names, from the leaf up."""
        for queue in leaf.path:
            if queue.name in names:
                self._set(queue, "ceiling", queue.ceiling | {pair: queue.ceiling[pair] + amount})

    def _delist(self, workload: Workload) -> None:
        leaf, listing = workload.leaf, workload.listing
        if leaf is not None and listing is not None:
            leaf.delist(listing)
            self._context.cluster.on_rollback(partial(leaf.enlist, listing))
            self._set(workload, "listing", None)

    def _set(self, instance: object, attribute: str, value: object) -> None:
        self._context.cluster.on_rollback(partial(setattr, instance, attribute, getattr(instance, attribute)))
        setattr(instance, attribute, value)


def _restore(instance: object, attributes: dict[str, Any]) -> None:
    vars(instance).clear()
    vars(instance).update(attributes)
