"""Turns the result of an attempt into decisions. Only while a cycle is being decided, and never in a plan."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from roadstead.backfill.controller import Backfill
from roadstead.cluster.changes import Change, Topic
from roadstead.cluster.context import Context
from roadstead.cluster.controller import Controller
from roadstead.cluster.signals import ClaimDisturbed, Signal
from roadstead.engine.attempt import Attempts
from roadstead.engine.bindings import Bindings
from roadstead.engine.metrics import AttemptMetrics
from roadstead.engine.profiles import Profiles
from roadstead.engine.waiting import fields_of, needs_telling
from roadstead.model.pod import Pod
from roadstead.placement.group import Placement
from roadstead.placement.rejection import Rejection
from roadstead.preemption.ledger import EvictionLedger
from roadstead.preemption.nominations import Nominations
from roadstead.preemption.priority import Preemptor
from roadstead.queueing.entry import Place, PodEntry, Verdict, WorkloadEntry
from roadstead.queueing.queue import SchedulingQueue
from roadstead.quota.controller import Quota
from roadstead.samples import Sample
from roadstead.workloads.denials import RESERVING, Cause, Denial
from roadstead.workloads.model import Workload
from roadstead.workloads.proposals import Proposal, Result, Victim
from roadstead.workloads.status import Evicting, Step
from roadstead_schemas import Decision
from roadstead_schemas.decisions import Admit, HeldSeat, Inadmissible, Nominate, Unschedulable


class Commit(Controller):
    name = "attempts"
    topics = frozenset({Topic.NODE_ADDED})

    def __init__(
        self,
        context: Context,
        queue: SchedulingQueue,
        profiles: Profiles,
        bindings: Bindings,
        ledger: EvictionLedger,
        nominations: Nominations,
        preemptor: Preemptor,
        quota: Quota,
        attempts: Attempts,
        backfill: Backfill,
    ) -> None:
        self._cluster, self._outbox = context.cluster, context.outbox
        self._queue, self._profiles, self._bindings = queue, profiles, bindings
        self._ledger, self._nominations, self._preemptor = ledger, nominations, preemptor
        self._quota, self._store, self._effects = quota, quota.store, quota.effects
        self._attempts, self._backfill = attempts, backfill
        # What is being decided, and so is to blame for a bug.
        self.subject: Pod | Workload | None = None
        self._metrics = AttemptMetrics(
            context.clock, [one.scheduler_name for one in context.settings.profiles]
        )

    def commit(self, entry: PodEntry | WorkloadEntry, result: Result) -> None:
        """Gives the entry its verdict."""
        if isinstance(entry, WorkloadEntry):
            self._commit_workload(entry, entry.workload, result)
        elif isinstance(result, Proposal) and not result.waits:
            self._bind(entry, result.placements[0])
        elif result.rejection is not None:
            self.reject(entry, result.rejection, result.rejectors if isinstance(result, Denial) else ())
            self._preempt(entry.pod, result)
            self._attempts.deallocations.request([entry.pod])
            self._quota.member_failed(entry)
        elif isinstance(result, Denial):
            self._fail(entry, result)
        self._backfill.committed(entry)

    def reject(self, entry: PodEntry, rejection: Rejection, rejectors: Sequence[Any] = ()) -> None:
        entry.rejectors = tuple(dict.fromkeys([*rejection.rejectors, *rejectors]))
        if entry.place is Place.UNSCHEDULABLE:
            # A starting gang's members are judged together, wherever each waits.
            self._queue.unschedulable.reindex(entry)
        self._conclude(entry, Verdict.REJECTED)
        self._report(entry, rejection.message, rejection.reasons)

    def tell(self, workload: Workload, denial: Denial) -> None:
        """Say why it waits, unless that has been said. Any reservation ends that the denial does not make."""
        if needs_telling(workload, denial):
            waiting = [member.pod for member in workload.waiting.values()]
            prospect, cause = denial.prospect, denial.cause.name
            keys = (
                {pod.key for pods in prospect.pods.values() for pod in pods} if prospect else workload.waiting
            )
            counted = [pod for pod in waiting if pod.key in keys]
            self.deny(
                workload, counted if cause in RESERVING else waiting, denial, **fields_of(workload, denial)
            )
            if (no_room := denial.no_room) is not None and denial.cause is not Cause.NoScaleUp:
                # Cluster autoscalers look only at pods that are unschedulable.
                reasons = dict(sorted(no_room.rejection.reasons.items())) if no_room.rejection else {}
                for pod in counted:
                    self._outbox.issue(
                        Unschedulable, pod=pod.key, uid=pod.uid, message=denial.detail, reasons=reasons
                    )
        self._store.scale_ups.note_alternatives(
            workload, denial.prospect.alternatives if denial.prospect else ()
        )
        self._withdraw_nominations(workload)

    def deny(self, workload: Workload, pods: Iterable[Pod], denial: Denial, /, **fields: Any) -> None:
        why = {
            "short": denial.short.value,
            "message": denial.message,
            "cause": denial.cause.name,
            "about": denial.about,
        }
        self.issue_inadmissible(workload, pods, **why, **fields)

    def issue_inadmissible(self, workload: Workload, pods: Iterable[Pod], /, **fields: Any) -> None:
        about = _about(workload) | {"pods": tuple(pod.key for pod in pods)}
        self._effects.deny(workload, self._outbox.issue(Inadmissible, **about | fields))
        self._store.follow_up(workload)

    def evict(self, workload: Workload, reason: str, beneficiary: str | None, message: str) -> None:
        """Take its admission back, and stop all its pods."""
        pods, state = self._quota.planner.pods_of(workload), workload.status.state
        if not isinstance(state, Evicting) or state.step is Step.REVOKE:
            self._quota.metrics.count_eviction(workload, reason)
            if workload.is_lone and pods:
                self._effects.mark_evicted(workload, reason, Step.AWAIT_PODS)
            else:
                members = [member.pod for member in workload.members.values()]
                suspend = workload.spec.is_suspendable
                self.issue_inadmissible(workload, members, reason=reason, message=message, suspend=suspend)
        for pod in pods:
            self._ledger.evict(pod, reason, beneficiary, message)
        self._store.lifecycle.advance_eviction(workload, Step.AWAIT_PODS)
        self._store.follow_up(workload)

    def repeat_admit(self, workload: Workload) -> None:
        """Or, for a Job that is part of a group, give the Admit that only has it make its pods."""
        flavors = {one.pod_set: dict(one.flavors) for one in workload.assignments.values()}
        pods = tuple(key for key in workload.assignments if key in workload.members)
        fields: dict[str, Any] = {"pods": pods, "flavors": flavors, "repeats": workload.admit_seq or None}
        fields |= {"resume": workload.spec.is_suspendable, "counts": dict(workload.status.counts)}
        fields["updates"] = dict(workload.spec.updates)
        self._effects.admit(workload, self._outbox.issue(Admit, **_about(workload), **fields))

    def cluster_changed(self, change: Change) -> None:
        # Having no nodes is an error, which no hint cures, but its delay is pointless once there is one.
        if len(self._cluster.nodes) == 1:
            for key, entry in self._queue.entries.items():
                if entry.place is Place.ERROR_BACKOFF:
                    self._queue.activate(key)

    def signalled(self, signal: Signal) -> None:
        if isinstance(signal, ClaimDisturbed):
            self._queue.activate(signal.key)

    def adopt(self, decision: Decision) -> None:
        if isinstance(decision, Unschedulable) and (entry := self._queue.entries.get(decision.pod)):
            entry.reported = _kinds_of_reason(decision.message, decision.reasons)

    def samples(self) -> Iterable[Sample]:
        return self._metrics.samples()

    # Pods

    def _bind(self, entry: PodEntry, placement: Placement) -> None:
        self._bindings.bind(placement.pod, placement.scores)
        self._conclude(entry, Verdict.BOUND)

    def _preempt(self, pod: Pod, result: Result) -> None:
        self._preemptor.count_attempt()
        if isinstance(result, Denial):
            self._nominations.withdraw(pod)
        elif not (result.victims and self._preemptor.is_paused(pod)):
            # Those who came after a standing nomination respect it. To displace them would be a loop.
            if self._nominations.nominate(placed := result.placements[0].pod) or result.victims:
                self._nominations.displace_lower(placed)
            first_seq = self._outbox.seq + 1
            self._evict_victims(result.victims, pod.key)
            self._preemptor.count_round(pod, range(first_seq, self._outbox.seq + 1))

    def _fail(self, entry: PodEntry, denial: Denial) -> None:
        self._nominations.withdraw(entry.pod)
        self._conclude(entry, Verdict.ERROR)
        if denial.cause is Cause.Failed:
            self._outbox.warn(f"the attempt on pod {entry.key} will be retried: {denial.message}")
        else:
            self._report(entry, denial.message, {})
        self._quota.member_failed(entry)

    def _conclude(self, entry: PodEntry, verdict: Verdict) -> None:
        entry.verdict = verdict
        self._metrics.count(entry, self._profiles.placer_for(entry.pod).name)

    def _report(self, entry: PodEntry, message: str, reasons: dict[str, int]) -> None:
        if entry.reported != _kinds_of_reason(message, reasons):
            fields = {"pod": entry.key, "uid": entry.pod.uid, "reasons": dict(sorted(reasons.items()))}
            message += self._backfill.reservations.remark(entry.pod)
            self.adopt(self._outbox.issue(Unschedulable, message=message, **fields))

    def _evict_victims(self, victims: Iterable[Victim], beneficiary: str) -> None:
        for who, reason, message in victims:
            if isinstance(who, Pod):
                self._ledger.evict(who, reason, beneficiary, message)
            elif who.assignments:
                self.evict(who, reason, beneficiary, message)
            else:
                self.tell(who, Denial(Cause.Displaced))

    # Workloads

    def _commit_workload(self, entry: WorkloadEntry, workload: Workload, result: Result) -> None:
        if isinstance(result, Proposal) and not result.waits:
            self._admit(workload, result)
            return
        self._quota.blockers.record(entry, workload, result)
        if isinstance(result, Proposal):
            self._reserve(workload, result)
        else:
            self.tell(workload, result)
        cause = result.cause if isinstance(result, Denial) else None
        if cause is Cause.AwaitsExtenders:
            self._quota.await_extenders(workload)
        entry.verdict = Verdict.ERROR if cause is Cause.Failed else Verdict.REJECTED

    def _admit(self, workload: Workload, proposal: Proposal) -> None:
        members, placeholders = _split(workload, proposal)
        # Extenders cannot be asked inside a plan, so room is held until they have answered.
        asks_first = any(self._attempts.extenders_for(placement.pod) for placement in members)
        held = _held(workload, proposal.placements if asks_first else placeholders)
        self._quota.metrics.count_admission(workload)
        fields = {
            "pods": tuple(placement.pod.key for placement in members),
            "flavors": _flavors(proposal),
            "held": held,
            "resume": workload.spec.is_suspendable,
            "counts": _counts(workload, proposal),
            "updates": dict(workload.spec.updates),
        }
        self._effects.admit(workload, self._outbox.issue(Admit, **_about(workload), **fields))
        for placement in () if asks_first else members:
            entry = self._queue.entries[placement.pod.key]
            entry.attempts += 1
            self._bind(entry, placement)
        self._store.follow_up(workload)
        self._withdraw_nominations(workload)

    def _reserve(self, workload: Workload, proposal: Proposal) -> None:
        members, placeholders = _split(workload, proposal)
        unheld = [
            placement for placement in proposal.placements if not _is_held(workload, proposal, placement)
        ]
        if proposal.victims or unheld or len(workload.reserved) != len(proposal.placements):
            denial = Denial(Cause.AwaitsVictims, detail=_counted(proposal.victims))
            fields = {"flavors": _flavors(proposal), "held": _held(workload, placeholders)}
            self.deny(workload, (placement.pod for placement in members), denial, **fields)
        self._withdraw_nominations(workload)
        for placement in members:
            if not _is_held(workload, proposal, placement):
                self._nominate(workload, placement.pod)
        self._evict_victims(proposal.victims, workload.spec.name)

    def _nominate(self, workload: Workload, placed: Pod) -> None:
        where = {"node": placed.node_name, **placed.allocations.as_fields()}
        nomination = self._outbox.issue(Nominate, pod=placed.key, uid=placed.uid, **where)
        self._nominations.adopt(nomination)
        self._effects.nominate(workload, nomination)
        self._nominations.displace_lower(placed)

    def _withdraw_nominations(self, workload: Workload) -> None:
        for key, member in workload.waiting.items() if self._nominations.announced else ():
            if key not in workload.reserved:
                self._nominations.withdraw(member.pod)


def _kinds_of_reason(message: str, reasons: dict[str, int]) -> tuple[str, ...]:
    return tuple(sorted(reasons)) or (message,)


def _about(workload: Workload) -> dict[str, Any]:
    spec = workload.spec
    return {"workload": spec.name, "kind": spec.kind, "uid": spec.uid, "queue": workload.queue or None}


def _split(workload: Workload, proposal: Proposal) -> tuple[list[Placement], list[Placement]]:
    """The placements of pods that exist, and those of placeholders."""
    members = [placement for placement in proposal.placements if placement.pod.key in workload.members]
    return members, [
        placement for placement in proposal.placements if placement.pod.key not in workload.members
    ]


def _is_held(workload: Workload, proposal: Proposal, placement: Placement) -> bool:
    claim, pod, flavors = (
        workload.reserved.get(placement.pod.key),
        placement.pod,
        proposal.flavors_of(placement),
    )
    if claim is None or claim.charge is None or claim.charge.usage != workload.usage_of(pod, flavors):
        return False
    return (claim.pod.node_name, claim.pod.allocations) == (pod.node_name, pod.allocations)


def _flavors(proposal: Proposal) -> dict[str, dict[str, str]]:
    return {pod_set: dict(flavors) for pod_set, flavors in (proposal.flavors or {}).items() if flavors}


def _counts(workload: Workload, proposal: Proposal) -> dict[str, int]:
    if workload.assignments:
        return dict(workload.status.counts)
    elastic = (each.name for each in workload.spec.sets if each.min_size is not None)
    return {name: sum(one.pod_set == name for one in proposal.placements) for name in elastic}


def _held(workload: Workload, placements: Iterable[Placement]) -> tuple[HeldSeat, ...]:
    return tuple(
        HeldSeat(
            one.pod_set,
            pod.node_name,
            pod.key if pod.key in workload.members else None,
            **pod.allocations.as_fields(),
        )
        for one in placements
        for pod in [one.pod]
    )


def _counted(victims: Iterable[Victim]) -> str:
    counts = Counter("pod" if isinstance(victim.who, Pod) else "workload" for victim in victims)
    return (
        " and ".join(f"{n} preempted {kind}{'s' * (n > 1)}" for kind, n in sorted(counts.items()))
        or "pods that are terminating"
    )
