"""Workloads as they are, and as they are only imagined, for dry runs and for checking a fix."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from roadstead.cluster.context import Context
from roadstead.model.pod import Pod
from roadstead.quota.controller import Quota
from roadstead.quota.serving_order import order_in
from roadstead.quota.views import WorkloadView, workload_view
from roadstead.workloads.amounts import Pair
from roadstead.workloads.denials import Cause, Denial
from roadstead.workloads.lifecycle import obstacle_of
from roadstead.workloads.model import Member, Workload
from roadstead.workloads.proposals import Proposal, Result
from roadstead.workloads.status import WorkloadRef
from roadstead.workloads.tree import Leaf


class QuotaTrials:
    """Nothing is changed beyond the open plan."""

    def __init__(self, context: Context, quota: Quota, attempt: Callable[[Workload], Result]) -> None:
        self._context, self._quota, self._store = context, quota, quota.store
        self._attempt = attempt
        self.of_pod, self.named = quota.workloads.of_pod.get, quota.workloads.named
        self.pods_of = quota.planner.pods_of

    @property
    def is_stale(self) -> bool:
        """Whether the trees are behind the objects, until the next cycle."""
        return self._quota.is_stale

    def view(self, workload: Workload) -> WorkloadView:
        is_imagined = self._quota.workloads.by_key.get(workload.key) is not workload
        return workload_view(workload, self.attempt, partial(order_in, self._quota), is_imagined=is_imagined)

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

    def imagine(self, ref: WorkloadRef, pods: Iterable[Pod]) -> Workload:
        """The ref's workload as it would be if these pods, or these versions of them, waited in it."""
        lifecycle, real = self._store.lifecycle, self._quota.workloads.by_key.get(ref.key)
        workload = lifecycle.create(ref, None, self._store.arrivals + 1, 0)
        if real is not None:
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
        return workload

    def attempt(self, workload: Workload) -> Result:
        """For any workload, whether or not it is in a queue."""
        if (obstacle := obstacle_of(workload) or workload.spec.notice) is not None:
            return obstacle
        if workload.leaf is None or not workload.wanted:
            return Denial(Cause.SurplusPod, (workload.spec.name,))
        return self._attempt(workload)

    def charge(self, workload: Workload, proposal: Proposal) -> None:
        """Move the proposal's quota from its victims to the workload, until the open plan ends."""
        for who, *_ in proposal.victims:
            if isinstance(who, Workload) and who.leaf is not None:
                self._quota.cache.charge(who.leaf, who.usage, -1)
        assert workload.leaf is not None
        self._quota.cache.charge(workload.leaf, proposal.usage(workload), 1)

    def raise_quota(self, leaf: Leaf, pair: Pair, amount: int) -> None:
        """Add to the leaf's guarantee, and so to every limit above it, until the open plan ends."""
        for queue in dict.fromkeys([*leaf.tree.root.walk(), *leaf.path]):
            # All its attributes, since a queue may cache what it derives from the limits.
            self._context.cluster.on_rollback(partial(_restore, queue, dict(vars(queue))))
        for queue in leaf.path:
            queue.guaranteed = queue.guaranteed | {pair: queue.guaranteed.get(pair, 0) + amount}
            if pair in queue.ceiling:
                queue.ceiling = queue.ceiling | {pair: queue.ceiling[pair] + amount}


def _restore(instance: object, attributes: dict[str, Any]) -> None:
    vars(instance).clear()
    vars(instance).update(attributes)
