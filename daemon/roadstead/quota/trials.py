"""Workloads and quotas that are only imagined, for dry runs and for checking a fix. Nothing is changed."""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Mapping
from copy import copy
from functools import partial
from typing import Any

import msgspec

from roadstead.model.pod import Pod
from roadstead.quota.agenda import obstacle_of
from roadstead.quota.amounts import Pair, total, usage_of
from roadstead.quota.books import Leaf
from roadstead.quota.controller import Quota
from roadstead.quota.verdicts import Denial, Grant, Verdict
from roadstead.quota.views import WorkloadView, prospects, workload_view
from roadstead.quota.workload import History, Member, Terms, Ticket, Workload


class QuotaTrials:
    def __init__(self, quota: Quota, pods: Mapping[str, Pod], wall_ms: int) -> None:
        self._roster, self._planner, self._policies, self.is_stale = quota.insides
        self._pods = pods
        self._wall_ms = wall_ms

    def of_pod(self, key: str) -> Workload | None:
        return self._roster.of_pod.get(key)

    def named(self, name: str) -> Workload | None:
        return next((each for each in self._roster.workloads.values() if each.terms.name == name), None)

    def view(self, workload: Workload) -> WorkloadView:
        policy = self._roster.policy_of(workload)
        view = workload_view(workload, policy, self._planner)
        is_imagined = self._roster.workloads.get(workload.key) is not workload
        if is_imagined and workload.leaf is not None and view.position is None and not view.message:
            return msgspec.structs.replace(view, **prospects(workload, workload.leaf, policy, self._planner))
        return view

    def pods_of(self, workload: Workload) -> list[Pod]:
        return self._planner.pods_of(workload)

    def as_admitted(self, pod: Pod) -> Pod:
        """Held to the flavors of its seat, if it has one."""
        workload = self.of_pod(pod.key)
        if workload is None or pod.key not in workload.seats:
            return pod
        return self._roster.policy_of(workload).constrain(pod, workload.seats[pod.key].flavors)

    def ticket_for(self, pod: Pod) -> Ticket | None:
        """A policy may note the pods that it is asked about, so it is told the truth again afterwards."""
        ticket = self._roster.ticket_for(pod, lambda _: True)
        if (real := self._pods.get(pod.key)) is not None:
            self._roster.ticket_for(real, lambda _: True)
        else:
            for policy in self._policies.values():
                policy.forget(pod)
        return ticket

    def imagine(self, ticket: Ticket, pods: Iterable[Pod]) -> Workload:
        """The ticket's workload as it would be if these pods, or these versions of them, waited in it."""
        workload = self._copy_of(ticket)
        joining = {pod.key: Member(pod, self.ticket_for(pod) or ticket, "") for pod in pods}
        workload.members |= joining
        workload.tickets = Counter(member.ticket for member in workload.members.values())
        workload.history.ticket = workload.leading_ticket
        policy, past = self._roster.policy_of(workload), workload.history
        terms = workload.terms = policy.terms_of(workload)
        past.priority = past.priority if terms.priority is None else terms.priority
        for key, member in joining.items():
            role = policy.role_of(member.pod, member.ticket, terms)
            workload.members[key] = workload.waiting[key] = Member(member.pod, member.ticket, role)
        workload.waiting_shapes = Counter((member.role, "") for member in workload.waiting.values())
        queue = terms.queue if past.admitted_to is None else past.admitted_to
        workload.leaf = self._planner.books.leaves.get((past.ticket.policy, queue))
        return workload

    def verdict(self, workload: Workload) -> Verdict:
        if (obstacle := obstacle_of(workload) or workload.terms.notice) is not None:
            return Denial(*obstacle)
        if workload.leaf is None or not workload.wanted:
            return Denial("seats", "its workload has no seat left for it")
        return self._planner.vet(
            workload, self._roster.policy_of(workload).verdict_on(workload, self._planner)
        )

    def charge(self, workload: Workload, grant: Grant) -> None:
        """Move the grant's quota from its victims to the workload, until the open plan ends."""
        books = self._planner.books
        for who, *_ in grant.victims:
            if isinstance(who, Workload) and who.leaf is not None:
                books.try_charge(who.leaf, who.usage, -1)
        assert workload.leaf is not None
        usages = (usage_of(spot.placed, grant.flavors[spot.role]) for spot in grant.spots)
        books.try_charge(workload.leaf, total(usages))

    def raise_quota(self, leaf: Leaf, pair: Pair, amount: int) -> None:
        """Add to the leaf's guarantee, and so to every limit above it, until the open plan ends."""
        for queue in leaf.tree.root.walk():
            # All its attributes, since a queue may cache what it derives from the limits.
            self._planner.cluster.on_rollback(partial(_restore, queue, dict(vars(queue))))
        for queue in leaf.path:
            queue.guaranteed = queue.guaranteed | {pair: queue.guaranteed.get(pair, 0) + amount}
            if pair in queue.ceiling:
                queue.ceiling = queue.ceiling | {pair: queue.ceiling[pair] + amount}

    def _copy_of(self, ticket: Ticket) -> Workload:
        real = self._roster.workloads.get(ticket.key)
        if real is None:
            past = History(ticket=ticket, queued_ms=self._wall_ms, arrival=self._roster.arrivals + 1)
            return Workload(ticket.key, past, Terms(kind="", name=""))
        return dataclasses.replace(
            real, history=copy(real.history), members=dict(real.members), waiting=dict(real.waiting)
        )


def _restore(instance: object, attributes: dict[str, Any]) -> None:
    vars(instance).clear()
    vars(instance).update(attributes)
