"""When a workload next needs attention, and what it is owed at once."""

from roadstead.cluster.clock import Clock, Deadline
from roadstead.settings.quota import QuotaSettings
from roadstead.workloads.denials import Denial, Short
from roadstead.workloads.model import Workload
from roadstead.workloads.status import Evicting, Step, Unadmitted


def rollback_ms(workload: Workload, settings: QuotaSettings) -> int | None:
    admission = workload.admission
    if admission is None or admission.incomplete_since_ms is None:
        return None
    return admission.incomplete_since_ms + (
        workload.spec.timeout_ms or round(settings.gang_timeout_seconds * 1000)
    )


def readiness_ms(workload: Workload, settings: QuotaSettings) -> int | None:
    admission, waiting = workload.admission, settings.wait_for_pods_ready
    if waiting is None or admission is None or admission.unready_since_ms is None:
        return None
    seconds = waiting.timeout_seconds
    if admission.was_ready and waiting.recovery_timeout_seconds is not None:
        seconds = waiting.recovery_timeout_seconds
    return admission.unready_since_ms + round(seconds * 1000) if seconds else None


def time_limit_ms(workload: Workload, clock: Clock) -> int | None:
    admission, limit_ms = workload.admission, workload.spec.max_run_ms
    if admission is None or limit_ms is None or workload.is_evicting:
        return None
    return clock.now_ms + admission.at_ms + limit_ms - workload.status.ran_ms - clock.wall_ms


def expiry_ms(workload: Workload, settings: QuotaSettings) -> int | None:
    since_ms = workload.status.empty_since_ms
    return None if since_ms is None else since_ms + round(settings.replacement_wait_seconds * 1000)


def next_review(
    workload: Workload, obstacle: Denial | None, settings: QuotaSettings, clock: Clock
) -> Deadline | None:
    status, spec, state = workload.status, workload.spec, workload.status.state
    if isinstance(state, Evicting):
        is_owed = state.step is not Step.AWAIT_PODS
    else:
        is_owed = bool(
            (spec.drain and workload.assignments)
            or unreported(workload, obstacle)
            or unreported_surplus(workload)
        )
    if is_owed or status.owes_admit:
        return Deadline(0)
    times = [expiry_ms(workload, settings)]
    if type(state) is not Unadmitted:
        times += (
            rollback_ms(workload, settings),
            readiness_ms(workload, settings),
            time_limit_ms(workload, clock),
        )
    if status.wait is not None and not status.wait.overdue:
        times.append(status.wait.since_ms + (spec.patience_ms or 0))
    deadlines = [Deadline(at_ms) for at_ms in times if at_ms is not None]
    if status.requeue is not None:
        deadlines.append(Deadline(status.requeue.at_ms) if workload.is_evicting else status.requeue)
    return min(deadlines, default=None)


def is_news(workload: Workload, denial: Denial) -> bool:
    return workload.status.reported != (denial.short, denial.cause.name, denial.about)


def unreported(workload: Workload, obstacle: Denial | None) -> Denial | None:
    denial = obstacle or workload.spec.notice
    if denial is None or denial.short is Short.NOTHING or workload.is_evicting:
        return None
    waits = workload.waiting or (workload.spec.sets and not workload.assignments)
    return denial if waits and is_news(workload, denial) else None


def unreported_surplus(workload: Workload) -> bool:
    """A Job's surplus is a replacement that has come early, which is no news."""
    if len(workload.waiting) <= len(workload.status.reported_surplus) or workload.is_evicting:
        return False
    return bool(workload.assignments) and not workload.wanted and not workload.spec.is_job
