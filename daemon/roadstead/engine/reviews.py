"""The decisions about workloads that come of no attempt: stops, timeouts, rollbacks and repeats."""

from collections import Counter
from itertools import islice

from roadstead.cluster.clock import Deadline
from roadstead.cluster.context import Context
from roadstead.cluster.controller import Controller
from roadstead.engine.commit import Commit
from roadstead.preemption.ledger import EvictionState
from roadstead.queueing.queue import SchedulingQueue
from roadstead.quota.controller import Quota
from roadstead.wire.errors import quoted
from roadstead.workloads import timeouts
from roadstead.workloads.denials import Cause, Denial, Prospect
from roadstead.workloads.lifecycle import (
    ABANDONED,
    GIVEN_UP,
    HELD,
    NODE_FAILURES,
    NOT_READY,
    OUT_OF_TIME,
    ROLLED_BACK,
    obstacle_of,
)
from roadstead.workloads.model import POD, Workload
from roadstead.workloads.status import Evicting, Running, Step

_MAX_PER_CYCLE = 1024


class Reviews(Controller):
    name = "reviews"

    def __init__(self, context: Context, queue: SchedulingQueue, quota: Quota, commit: Commit) -> None:
        self._cluster, self._clock, self._settings = context.cluster, context.clock, context.settings.quota
        self._queue, self._commit = queue, commit
        self._planner, self._store, self._lifecycle = quota.planner, quota.store, quota.store.lifecycle

    def deadline(self) -> Deadline | None:
        return Deadline(0) if self._store.scale_ups.is_due else self._store.timers.deadline()

    def act(self) -> None:
        for key in list(islice(self._store.timers.pop_due(), _MAX_PER_CYCLE)):
            if (workload := self._store.workloads.by_key.get(key)) is not None:
                self._commit.subject = workload
                self._review(workload)
        for workload, may_ask in self._store.scale_ups.review():
            self._commit.subject = workload
            if not may_ask:
                self._stop_scale_up(workload)
            self._queue.activate(workload.queue_key)
        self._commit.subject = None

    def repeat(self) -> None:
        """A restarted executor has skipped what came before, and only a job needs anything of it."""
        for workload in list(self._store.workloads.by_key.values()):
            spec, revocation = workload.spec, workload.status.revocation
            scale_up, reported = workload.status.scale_up, workload.status.reported
            if not spec.is_suspendable:
                continue
            if (workload.admit_seq or spec.is_part) and not workload.is_evicting and spec.suspended:
                if self._is_overtaken(workload):
                    self._commit.evict(workload, ROLLED_BACK, None, "its quota was gone before it started")
                else:
                    self._commit.repeat_admit(workload)
            elif (scale_up and scale_up.is_asked) or (reported and reported.cause == Cause.OtherFlavor.name):
                # Its next attempt tells again what is to be done with the job.
                self._lifecycle.forget_report(workload)
                self._store.follow_up(workload)
                self._queue.activate(workload.queue_key)
            elif revocation is not None and not (spec.suspended or spec.is_part):
                pods = [member.pod for member in workload.members.values()]
                fields = {"reason": revocation.reason, "repeats": revocation.seq, "suspend": True}
                self._commit.issue_inadmissible(
                    workload, pods, message="its admission was taken back", **fields
                )

    def _is_overtaken(self, workload: Workload) -> bool:
        """After an older journal, the relist may show that another leader has given its quota away."""
        leaf, assignments = workload.leaf, workload.assignments
        if leaf is None or any(key in self._cluster.placed for key in assignments):
            return False
        pairs = {pair for each in assignments.values() for pair in each.usage}
        return any(leaf.available(pair) < 0 for pair in pairs)

    def _review(self, workload: Workload) -> None:
        if self._is_due(timeouts.expiry_ms(workload, self._settings)):
            if not workload.spec.declared:
                self._store.drop(workload)
                return
            self._commit.evict(workload, ABANDONED, None, Denial(Cause.Abandoned).message)
        self._lifecycle.pass_time(workload)
        if isinstance(state := workload.status.state, Evicting):
            self._go_on_evicting(workload, state)
        elif workload.assignments:
            self._review_admission(workload)
        if workload.status.owes_admit:
            self._commit.repeat_admit(workload)
        if news := timeouts.unreported(workload, obstacle_of(workload)):
            self._commit.tell(workload, news)
        if timeouts.unreported_surplus(workload):
            for key in sorted(workload.waiting.keys() - workload.status.reported_surplus):
                pod, denial = workload.waiting[key].pod, Denial(Cause.SurplusPod, (workload.spec.name,))
                self._commit.deny(workload, [pod], denial, workload=key, kind=POD, uid=pod.uid)
        self._store.follow_up(workload)

    def _stop_scale_up(self, workload: Workload) -> None:
        """With no attempt, since it may no longer be at the head of a strict queue."""
        assert workload.status.scale_up is not None
        usage = {(flavor, resource): amount for flavor, resource, amount in workload.status.scale_up.usage}
        about = workload.status.reported.about if workload.status.reported else ()
        detail = ", ".join(about) or Cause.NoNodes.template
        self._commit.tell(workload, Denial(Cause.NoScaleUp, about, detail, prospect=Prospect({}, {}, usage)))

    def _review_admission(self, workload: Workload) -> None:
        spec, evict = workload.spec, self._commit.evict
        if spec.drain:
            cause = spec.obstacle or spec.notice
            evict(workload, spec.drain, None, cause.message if cause else spec.drain)
        elif self._is_due(timeouts.time_limit_ms(workload, self._clock)):
            evict(workload, OUT_OF_TIME, None, "it has run for its maximum execution time")
        elif self._is_due(timeouts.readiness_ms(workload, self._settings)):
            reason = GIVEN_UP if self._lifecycle.exceeds_requeue_limit(workload) else NOT_READY
            evict(
                workload,
                reason,
                None,
                f"only {len(workload.ready)} of its {spec.size} pod(s) got ready in time",
            )
        elif self._is_due(timeouts.rollback_ms(workload, self._settings)):
            present = sum(map(self._has_room, workload.assignments))
            if spec.placeholders_expire and workload.unfilled:
                self._lifecycle.expire_placeholders(workload)
                self._store.restate(workload)
            elif present >= spec.size and (short := self._short_pod_set(workload)):
                evict(workload, ROLLED_BACK, None, f"too few of the pods of {quoted(short)} have a node")
            elif present >= spec.size:
                self._lifecycle.find_room(workload)
            elif self._has_lost_its_domain(workload):
                evict(
                    workload,
                    NODE_FAILURES,
                    None,
                    "a pod's replacement has no place under its topology request",
                )
            else:
                evict(
                    workload,
                    ROLLED_BACK,
                    None,
                    f"only {present} of the {spec.size} pod(s) that it needs have a node",
                )

    def _go_on_evicting(self, workload: Workload, state: Evicting) -> None:
        ledger, message = self._planner.ledger, f"{workload.spec.name} is evicted as a whole"
        if state.reason == HELD:
            message = Denial(Cause.Held).message
        if state.step is Step.REVOKE:
            self._commit.evict(workload, state.reason, None, message)
        elif state.step is Step.EVICT_PODS:
            for pod in self._planner.pods_of(workload):
                if ledger.state(pod) is EvictionState.EVICTABLE:
                    ledger.evict(pod, state.reason, None, message)
            self._lifecycle.advance_eviction(workload, Step.AWAIT_PODS)

    def _short_pod_set(self, workload: Workload) -> str | None:
        """One that has the pods for its minimum, and not the room."""
        sizes = workload.spec.set_sizes
        members = workload.members if sizes else {}
        existing = Counter(member.pod_set for member in members.values())
        present = Counter(member.pod_set for key, member in members.items() if self._has_room(key))
        return next((name for name, size in sizes.items() if present[name] < size <= existing[name]), None)

    def _has_lost_its_domain(self, workload: Workload) -> bool:
        entries = map(self._queue.entries.get, workload.assignments)
        is_refused = any(entry and entry.reported and entry.pod.topology for entry in entries)
        return is_refused and isinstance(workload.status.state, Running)

    def _has_room(self, key: str) -> bool:
        """Room that is held for a pod whose Binds keep being refused does not count."""
        entry = self._queue.entries.get(key)
        is_failing = entry is not None and entry.errors > 0
        return key in self._cluster.placed or (key in self._cluster.claims and not is_failing)

    def _is_due(self, time_ms: int | None) -> bool:
        return time_ms is not None and time_ms <= self._clock.now_ms
