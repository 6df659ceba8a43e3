"""A workload's life cycle. Nothing else writes a WorkloadStatus.

| State      | It has                     | It leaves for                                                    |
|------------|----------------------------|------------------------------------------------------------------|
| Blocked    | too few pods, or no queue  | Pending, when they come                                          |
| Pending    | a place in its queue       | Starting, on Admit; Preempting, for victims; Backoff, to ask     |
| Preempting | claims on quota and room   | Starting, once the victims are gone; Pending, if it is displaced |
| Reserved   | claims on quota            | Starting, once its checks are ready and it has room; Pending too |
| Starting   | assignments                | Running, once its pods are seen bound; Evicting, as from Running |
| Running    | assignments                | Evicting, if preempted, drained, unready or incomplete; Finished |
| Evicting   | pods that have yet to stop | a state with no assignments; its last state, if a lone pod stays |
| Backoff    | a time to wait for         | Pending, at that time or when the extenders have answered        |
| Inactive   |                            | Pending, when it is reactivated or made again                    |
| Finished   |                            | Pending, when it is made again                                   |

Pods that are found running enter at Running. The states without assignments follow from the spec and the
members, so `sync` works them out after every change.
"""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from roadstead.cluster.clock import Deadline
from roadstead.cluster.context import Context
from roadstead.model.pod import Pod
from roadstead.queueing.timers import backoff_ms
from roadstead.settings.quota import PodsReadySettings
from roadstead.wire.times import unix_ms
from roadstead.workloads.denials import SCALING_UP, Cause, Denial, Short
from roadstead.workloads.model import Member, Workload, WorkloadSpec
from roadstead.workloads.padding import paddings_of
from roadstead.workloads.status import (
    Admission,
    Evicting,
    Precedence,
    Reported,
    Revocation,
    Running,
    ScaleUp,
    Starting,
    Step,
    Unadmitted,
    Wait,
    WorkloadRef,
    WorkloadStatus,
)
from roadstead_schemas.decisions import Admit, Inadmissible

# The reasons for taking an admission back, besides the policies' own.
ROLLED_BACK, NOT_READY, GIVEN_UP = "GangIncomplete", "PodsReadyTimeout", "RequeuingLimitExceeded"
NODE_FAILURES = "NodeFailures"
DEACTIVATED, ABANDONED = "Deactivated", "Abandoned"
HELD, OUT_OF_TIME = "Held", "MaximumExecutionTimeExceeded"

_REPLACED = "Replaced"
_DEACTIVATING = (
    Cause.Deactivated,
    Cause.RequeuingLimit,
    Cause.Abandoned,
    Cause.Held,
    Cause.OutOfTime,
    Cause.CheckRejected,
)
_MAX_PAUSE_SECONDS = 60
_LONG_AGO_MS = -(2**53)


class Lifecycle:
    def __init__(self, context: Context) -> None:
        self._clock = context.clock
        self._requeuing = (
            context.settings.quota.wait_for_pods_ready or PodsReadySettings()
        ).requeuing_strategy

    # Members and objects

    def create(self, ref: WorkloadRef, first: Pod | None, arrival: int, turn: int) -> Workload:
        created = first.metadata.creation_timestamp if first else None
        queued_ms, now_ms = unix_ms(created) if created else self._clock.wall_ms, self._clock.now_ms
        status = WorkloadStatus(ref=ref, queued_ms=queued_ms, arrival=arrival, since_ms=now_ms, turn=turn)
        return Workload(ref.key, status)

    def inherit_age(self, workload: Workload, queued_ms: int) -> None:
        """A move must not make it newer than those that wait, which could then preempt it."""
        if 0 < queued_ms < workload.status.queued_ms and workload.spec.created_ms is None:
            _set(workload, queued_ms=queued_ms)

    def follow_refs(self, workload: Workload) -> None:
        """The least of its members' refs counts. Those that have assignments keep it with their policy."""
        ref, is_admitted = workload.status.ref, workload.admit_seq > 0
        first = min(
            (one for one in workload.refs if not is_admitted or one.policy == ref.policy), default=ref
        )
        if first != ref:
            _set(workload, ref=first)

    def member_joined(self, workload: Workload) -> None:
        self.disturb(workload)
        if (reported := workload.status.reported) and reported.short == Short.NODES:
            # Each member has to be reported as unschedulable.
            _set(workload, reported=None)

    def member_left(self, workload: Workload, member: Member, *, succeeded: bool) -> None:
        status = workload.status
        self.disturb(workload)
        if status.reported_surplus:
            _set(
                workload,
                reported_surplus=tuple(key for key in status.reported_surplus if key != member.pod.key),
            )
        if succeeded and not (workload.is_evicting or member.ref.serving or member.pod.terminating):
            _set(
                workload,
                succeeded={**status.succeeded, member.pod_set: status.succeeded.get(member.pod_set, 0) + 1},
            )

    def member_bound(self, workload: Workload) -> None:
        if isinstance(state := workload.status.state, Starting):
            _count_down(workload, state, state.unbound - 1)

    def begin_another_group(self, workload: Workload) -> None:
        _set(workload, succeeded={})

    def learn_size(self, workload: Workload) -> None:
        _set(workload, paddings={**workload.status.paddings, **dict(paddings_of(workload))})

    def set_length(self, workload: Workload, length_ms: int) -> None:
        _set(workload, length_ms=length_ms)

    def take_grant(self, workload: Workload) -> None:
        _set(workload, took_grant=True)

    def spec_changed(self, workload: Workload, old: WorkloadSpec) -> None:
        spec, status = workload.spec, workload.status
        if spec.uid and spec.uid != status.uid:
            if status.uid and spec.declared:
                self._begin_anew(workload)
            _set(workload, uid=spec.uid)
        if spec.created_ms not in (None, status.queued_ms) and not workload.status.timeouts:
            _set(workload, queued_ms=spec.created_ms)
        if spec.priority not in (None, status.priority):
            _set(workload, priority=spec.priority)
        self._follow_suspension(workload, old)
        if status.spent_checks and not spec.ready_checks:
            _set(workload, spent_checks=False)
        if old.drain == DEACTIVATED and not spec.drain:
            _set(
                workload,
                timeouts=0,
                ran_ms=0,
                is_held=False,
                revocation=None if _has_given_up(workload) else workload.status.revocation,
            )
        if spec.requeue_at_ms != old.requeue_at_ms:
            ahead_ms = (spec.requeue_at_ms or 0) - self._clock.wall_ms
            _set(workload, requeue=Deadline(self._clock.now_ms + ahead_ms) if ahead_ms > 0 else None)
        if spec.retry_at_ms is not None and spec.retry_at_ms > self._clock.wall_ms:
            _set(workload, requeue=Deadline(self._clock.now_ms + spec.retry_at_ms - self._clock.wall_ms))

    def _follow_suspension(self, workload: Workload, old: WorkloadSpec) -> None:
        spec, status = workload.spec, workload.status
        if _was_suspended_by_hand(workload, old):
            _set(workload, is_held=True)
            self.mark_evicted(workload, HELD, Step.REVOKE)
        elif status.is_held and not spec.suspended:
            _set(workload, is_held=False, revocation=None)
        if status.awaits_suspension and spec.suspended:
            _set(workload, awaits_suspension=False)
        if (owes_admit := _owes_admit(workload, old)) != workload.status.owes_admit:
            _set(workload, owes_admit=owes_admit)

    # Admission

    def set_counts(self, workload: Workload, counts: Mapping[str, int]) -> None:
        _set(workload, counts=counts)

    def admit(self, workload: Workload, admit: Admit) -> None:
        """Just before it gets the assignments."""
        status, queue = workload.status, admit.queue or ""
        if workload.admission is None:
            state = Starting(Admission(self._clock.wall_ms, queue, admit.seq), max(workload.spec.size, 1))
            _set(workload, state=state, preemptions=status.preemptions + bool(workload.reserved))
        else:
            _set_admission(workload, queue=queue, has_room=False)
        # An admission that its Workload object shows from now on is this one, and no grant of Kueue's.
        _set(workload, reported=None, revocation=None, requeue=None, refusals=None, took_grant=True)
        _set(workload, scale_up=None, spent_checks=bool(workload.spec.ready_checks))

    def suppose_admitted(self, copy: Workload, seq: int) -> None:
        """For a copy of a workload, in a trial."""
        if copy.admission is None:
            admission = Admission(self._clock.wall_ms, copy.queue, seq)
            _set(copy, state=Starting(admission, max(copy.spec.size, 1)))

    def set_precedence(self, workload: Workload, precedence: Precedence | None) -> None:
        if precedence != workload.status.precedence:
            _set(workload, precedence=precedence)

    def find_running(self, workload: Workload, first: Pod | None) -> None:
        """Just before it gets an assignment with no Admit."""
        started_ms = first.started_ms if first else None
        _set(workload, state=Running(Admission(self._clock.wall_ms if started_ms is None else started_ms)))

    def end_admission(self, workload: Workload) -> None:
        """Its last assignment has gone."""
        status, state = workload.status, workload.status.state
        is_anothers = isinstance(state, Evicting) and state.reason == _REPLACED
        if workload.spec.max_run_ms is not None and not (isinstance(state, Unadmitted) or is_anothers):
            _set(workload, ran_ms=status.ran_ms + max(self._clock.wall_ms - state.admission.at_ms, 0))
        owes_admit = status.owes_admit and workload.spec.is_part
        _set(workload, state=Unadmitted.PENDING, precedence=None, owes_admit=owes_admit)

    def admit_repeated(self, workload: Workload) -> None:
        _set(workload, owes_admit=False)

    def report(self, workload: Workload, denial: Inadmissible) -> None:
        if denial.short == Short.SEATS:
            _set(workload, reported_surplus=workload.status.reported_surplus + denial.pods)
            return
        requeue = None if denial.short == Short.VICTIMS else workload.status.requeue
        _set(workload, reported=Reported(denial.short, denial.cause, denial.about), requeue=requeue)
        is_asked = denial.cause in SCALING_UP and bool(denial.flavors)
        _set(workload, scale_up=ScaleUp(denial.usage, is_asked) if is_asked or denial.usage else None)

    def forget_report(self, workload: Workload) -> None:
        _set(workload, reported=None)

    def expect_suspension(self, workload: Workload) -> None:
        _set(workload, awaits_suspension=not workload.spec.suspended)

    def disturb(self, workload: Workload) -> None:
        """Something has happened to its pods, so that they may no longer all have room."""
        if (admission := workload.admission) and admission.has_room:
            _set_admission(workload, has_room=False)

    def find_room(self, workload: Workload) -> None:
        _set_admission(workload, has_room=True)

    def find_hopeless(self, workload: Workload) -> None:
        """It cannot start, so it is rolled back without waiting for its timeout."""
        _set_admission(workload, incomplete_since_ms=_LONG_AGO_MS)

    def expire_placeholders(self, workload: Workload) -> None:
        _set(workload, placeholders_expired=True)

    # Eviction

    def revoke(self, workload: Workload, revocation: Inadmissible) -> None:
        reason, status = revocation.reason, workload.status
        _set(workload, revocation=Revocation(revocation.seq, reason), reported=None, scale_up=None)
        if reason == GIVEN_UP:
            _set(workload, timeouts=0)
        elif reason == NOT_READY:
            strategy = self._requeuing
            pause_ms = backoff_ms(
                strategy.backoff_base_seconds, status.timeouts, strategy.backoff_max_seconds
            )
            queued_ms = self._clock.wall_ms if strategy.timestamp == "Eviction" else status.queued_ms
            requeue = Deadline(self._clock.now_ms + pause_ms)
            _set(workload, timeouts=status.timeouts + 1, requeue=requeue, queued_ms=queued_ms)
        elif reason == ROLLED_BACK:
            false_starts = status.false_starts + isinstance(status.state, Starting)
            _set(workload, false_starts=false_starts, rollbacks=status.rollbacks + 1)
            if status.rollbacks:
                pause_ms = backoff_ms(0.5, status.rollbacks, _MAX_PAUSE_SECONDS)
                # Nothing but a change outside can end such a series.
                is_endless = false_starts > 1 and pause_ms == _MAX_PAUSE_SECONDS * 1000
                _set(workload, requeue=Deadline(self._clock.now_ms + pause_ms, is_endless))

    def mark_evicted(self, workload: Workload, reason: str, step: Step) -> None:
        if (admission := workload.admission) is not None:
            state = Evicting(Admission(admission.at_ms, admission.queue, admission.seq), reason, step)
            _set(workload, state=state, owes_admit=False)

    def advance_eviction(self, workload: Workload, step: Step) -> None:
        if isinstance(state := workload.status.state, Evicting):
            _set(workload, state=replace(state, step=step))

    def resume_eviction(self, workload: Workload) -> None:
        """A pod that was to go has stayed, and may now be evicted again."""
        if isinstance(state := workload.status.state, Evicting) and state.step is Step.AWAIT_PODS:
            self.advance_eviction(workload, Step.EVICT_PODS)

    def cancel_eviction(self, workload: Workload) -> None:
        """A lone pod stays after all."""
        if isinstance(state := workload.status.state, Evicting):
            is_unconfirmed = state.admission.seq and not workload.running
            _set(workload, state=Starting(state.admission, 1) if is_unconfirmed else Running(state.admission))

    def exceeds_requeue_limit(self, workload: Workload) -> bool:
        """Whether one more timeout would be too many."""
        limit = self._requeuing.backoff_limit_count
        return limit is not None and workload.status.timeouts >= limit

    # Backoff

    def await_extenders(self, workload: Workload) -> None:
        """No decision records this, so after a restart they are simply asked again."""
        _set(workload, refusals=None, requeue=Deadline(self._clock.now_ms + _MAX_PAUSE_SECONDS * 1000, True))

    def take_answers(self, workload: Workload, refusals: dict[str, dict[str, str]]) -> None:
        if (requeue := workload.status.requeue) is not None and requeue.periodic:
            _set(workload, refusals=refusals, requeue=None)

    def pass_time(self, workload: Workload) -> None:
        status, now_ms = workload.status, self._clock.now_ms
        if status.requeue is not None and status.requeue.at_ms <= now_ms:
            _set(workload, requeue=None)
        if status.wait is not None and status.wait.since_ms + (workload.spec.patience_ms or 0) <= now_ms:
            _set(workload, wait=Wait(status.wait.since_ms, overdue=True))

    # After every change

    def sync(self, workload: Workload, obstacle: Denial | None) -> None:
        status, spec, now_ms = workload.status, workload.spec, self._clock.now_ms
        state = status.state
        if isinstance(state, Unadmitted):
            if (unadmitted := _unadmitted_state(workload, obstacle)) is not state:
                _set(workload, state=unadmitted)
        elif not isinstance(state, Evicting):
            if isinstance(state, Starting) and len(workload.running) >= max(spec.size, 1):
                # It has shrunk since its admission.
                _count_down(workload, state, 0)
            self._sync_admission(workload, state.admission)
        is_kept = spec.declared and not (spec.may_be_abandoned and workload.assignments)
        is_empty = not (workload.members or is_kept)
        if is_empty == (status.empty_since_ms is None):
            _set(workload, empty_since_ms=now_ms if is_empty else None)
        if spec.patience_ms is not None and workload.waiting:
            since_ms, overdue = status.wait or Wait(now_ms)
            _set(workload, wait=Wait(since_ms, overdue and since_ms + spec.patience_ms <= now_ms))
        elif status.wait is not None:
            _set(workload, wait=None)

    def _sync_admission(self, workload: Workload, admission: Admission) -> None:
        now_ms, spec = self._clock.now_ms, workload.spec
        is_incomplete = not admission.has_room and _is_incomplete(workload)
        if is_incomplete == (admission.incomplete_since_ms is None):
            _set_admission(workload, incomplete_since_ms=now_ms if is_incomplete else None)
        is_unready = spec.must_get_ready and len(workload.ready) < spec.size
        if is_unready == (admission.unready_since_ms is None):
            _set_admission(workload, unready_since_ms=now_ms if is_unready else None)
        if spec.must_get_ready and not (is_unready or admission.was_ready):
            _set_admission(workload, was_ready=True)

    def _begin_anew(self, workload: Workload) -> None:
        """The object has been made again under its old name. The old one's pods keep their assignments."""
        counts = dict.fromkeys(("timeouts", "false_starts", "preemptions", "ran_ms"), 0)
        _set(workload, succeeded={}, paddings={}, is_held=False, **counts)
        _set(workload, reported=None, requeue=None, revocation=None, scale_up=None, awaits_suspension=False)
        if workload.spec.is_job:
            self.mark_evicted(workload, _REPLACED, Step.AWAIT_PODS)


def obstacle_of(workload: Workload) -> Denial | None:
    """Why it cannot queue."""
    spec = workload.spec
    if spec.obstacle is not None:
        return spec.obstacle
    if _has_given_up(workload):
        return Denial(Cause.Abandoned if _is_abandoned(workload) else Cause.RequeuingLimit)
    if workload.status.spent_checks and not workload.assignments:
        return Denial(Cause.ChecksSpent)
    if workload.status.is_held:
        return Denial(Cause.Held)
    if spec.max_run_ms is not None and workload.status.ran_ms >= spec.max_run_ms:
        return Denial(Cause.OutOfTime, detail=str(spec.max_run_ms // 1000))
    if workload.is_early:
        return Denial(Cause.AwaitsComposite, (spec.after.partition(":")[2],))
    if not spec.sets and (lacking := workload.wanted - len(workload.waiting)) > 0:
        size = len(workload.assignments) + workload.wanted
        return Denial(Cause.TooFewPods, detail=f"{size - lacking} of the {size}")
    for name, size in spec.set_sizes.items() if not workload.assignments else ():
        present = sum(count for (own, _), count in workload.waiting_shapes.items() if own == name)
        if present < size:
            return Denial(Cause.TooFewInTask, (name,), f"{present} of the {size}")
    return None


def _set(workload: Workload, **fields: Any) -> None:
    workload.status = replace(workload.status, **fields)


def _set_admission(workload: Workload, **fields: Any) -> None:
    if not isinstance(state := workload.status.state, Unadmitted):
        _set(workload, state=replace(state, admission=replace(state.admission, **fields)))


def _count_down(workload: Workload, state: Starting, unbound: int) -> None:
    if unbound > 0:
        _set(workload, state=Starting(state.admission, unbound))
    else:
        _set(workload, state=Running(state.admission), false_starts=0, preemptions=0)


def _has_given_up(workload: Workload) -> bool:
    revocation = workload.status.revocation
    return revocation is not None and (revocation.reason == GIVEN_UP or _is_abandoned(workload))


def _is_abandoned(workload: Workload) -> bool:
    """Pods that come after all bring it back."""
    revocation = workload.status.revocation
    is_revoked = revocation is not None and revocation.reason == ABANDONED
    return is_revoked and workload.spec.may_be_abandoned and not workload.members


def _unadmitted_state(workload: Workload, obstacle: Denial | None) -> Unadmitted:
    if obstacle is not None:
        return Unadmitted.INACTIVE if obstacle.cause in _DEACTIVATING else Unadmitted.BLOCKED
    if not workload.wanted:
        return Unadmitted.BLOCKED if workload.spec.size else Unadmitted.FINISHED
    if workload.reserved:
        reported = workload.status.reported
        is_checked = reported is not None and reported.short in (Short.CHECKS, Short.NODES)
        return Unadmitted.RESERVED if is_checked else Unadmitted.PREEMPTING
    return Unadmitted.PENDING if workload.status.requeue is None else Unadmitted.BACKOFF


def _was_suspended_by_hand(workload: Workload, old: WorkloadSpec) -> bool:
    """Not by us, by a leader whose journal we lack, or by a Kueue that has come back."""
    spec, status = workload.spec, workload.status
    # The same annotation as before is a leftover, since only a bridge removes it when it resumes the job.
    if spec.suspended_by not in ("", old.suspended_by):
        return False
    is_kueues = spec.was_evicted or (spec.notice is not None and spec.notice.cause is Cause.AdmissionHeld)
    asks_for_nodes = status.scale_up is not None and status.scale_up.is_asked
    is_resumed = (isinstance(status.state, Running) or asks_for_nodes) and not status.awaits_suspension
    return bool(is_resumed and spec.suspended and old.suspended is False and spec.declared and not is_kueues)


def _owes_admit(workload: Workload, old: WorkloadSpec) -> bool:
    spec, owed = workload.spec, workload.status.owes_admit
    if spec.is_part:
        is_unchanged = old.is_part and (old.suspended, old.uid) == (spec.suspended, spec.uid)
        return owed if is_unchanged else bool(spec.suspended)
    was_suspended = bool(old.kind and spec.suspended and not old.suspended)
    return not old.is_part and (
        owed or (was_suspended and workload.admit_seq > 0 and not workload.is_evicting)
    )


def _is_incomplete(workload: Workload) -> bool:
    """Whether it may not be whole on nodes, though the pods for that exist."""
    spec = workload.spec
    if len(workload.running) >= spec.size:
        # One pod set's spare pods may hide what another lacks. The review counts them.
        return bool(spec.set_sizes) and len(workload.members) > len(workload.running)
    if isinstance(workload.status.state, Starting):
        return True
    # A Job that runs in waves has shown that its pods do not need each other.
    return (
        not (spec.sets and workload.status.succeeded) and workload.filled + len(workload.waiting) >= spec.size
    )
