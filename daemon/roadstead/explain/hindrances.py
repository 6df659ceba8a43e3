"""What keeps work from starting now, although an attempt on it alone would place it."""

from roadstead.backfill.waiters import name_of
from roadstead.explain.answers import Hindrance
from roadstead.explain.trials import Subject, Trial, Trials
from roadstead.explain.turns import Turn
from roadstead.explain.words import joined
from roadstead.queueing.entry import Place
from roadstead.wire.times import spell_time, time_at
from roadstead.workloads.denials import Cause
from roadstead.workloads.lifecycle import NOT_READY, ROLLED_BACK
from roadstead.workloads.model import Workload

_MAX_NAMES = 20
_BACKOFF_REASONS = {
    NOT_READY: ", as its pods did not get ready in time",
    ROLLED_BACK: ", as its pods could not all start",
}


def hindrance_of(trials: Trials, turn: Turn, key: str) -> Hindrance | None:
    """`key` names the pod or workload that was asked about."""
    trial, workload = turn.trial, turn.subject.workload
    if trial is not None and trial.leaves_out(key):
        names = [pod.key for pod in trial.placed]
        return Hindrance("members", f"its workload would start {joined(names)} first", names[:_MAX_NAMES])
    if turn.preemptor is not None:
        name = name_of(turn.preemptor)
        return Hindrance("overtaken", f"{name} would preempt it at once", [name])
    if trial is not None and (names := list(map(name_of, turn.preempting))):
        message = f"{joined(names)} would preempt other pods, and what that leaves for it is not certain"
        return Hindrance("contested", message, names[:_MAX_NAMES])
    if trial is not None and trial.placed:
        if not turn.is_certain:
            return _untried()
        if trial.victims and workload is None and trials.engine.view.is_paused(turn.subject.pods[0]):
            return Hindrance("preemptionPaused", "it has preempted in vain, and must wait to preempt again")
        return delay_of(trials, turn.subject)
    if trial is None:
        heads = [head for head in turn.heads if workload and head.leaf is workload.leaf]
        return behind(heads[0]) if heads and turn.is_certain else _untried()
    if names := _overtakers(turn, trial):
        what = "room" if trial.stuck else "quota"
        message = f"{joined(names)} would go first, and leave too little {what} for it"
        return Hindrance("overtaken", message, names[:_MAX_NAMES])
    if trial.denial is not None and trial.denial.cause is Cause.QuotaHeld:
        names = [head.spec.name for head in turn.heads if head.queue_key != turn.subject.key]
        whom = f"{names[0]}, which" if len(names) == 1 else "a workload that"
        message = f"the free quota is held for {whom} comes first in the cohort"
        return Hindrance("quotaHeld", message, names if len(names) == 1 else [])
    return None


def behind(head: Workload) -> Hindrance:
    message = f"the queue {head.queue} is StrictFIFO, so {head.spec.name} must be admitted first"
    return Hindrance("strictFifo", message, [head.spec.name])


def delay_of(trials: Trials, subject: Subject) -> Hindrance | None:
    """Why it is not tried for now, whatever is free."""
    view, workload = trials.engine.view, subject.workload
    if view.blocks_decisions:
        return Hindrance("relist", "nothing is decided until a relist has ended")
    if workload is not None and (requeue := workload.status.requeue) is not None:
        until_ms = -(-(view.clock.wall_ms + requeue.at_ms - view.clock.now_ms) // 1000) * 1000
        revocation = workload.status.revocation
        why = _BACKOFF_REASONS.get(revocation.reason, "") if revocation else ""
        return Hindrance(
            "backoff", f"it is in backoff until {spell_time(until_ms)}{why}", [], time_at(until_ms)
        )
    if workload is not None and (names := [each.spec.name for each in trials.quota.blocking(workload)]):
        message = f"nothing is admitted until the pods of {joined(names)} are ready (blockAdmission)"
        return Hindrance("podsReady", message, names[:_MAX_NAMES])
    # With no nodes every attempt fails, and the first node ends that backoff.
    has_failed = trials.engine.queue.place_of(subject.key) is Place.ERROR_BACKOFF and trials.cluster.nodes
    if has_failed and not subject.is_new:
        return Hindrance("backoff", "it is in backoff, as its last attempt or Bind failed")
    return None


def _untried() -> Hindrance:
    return Hindrance("untried", "more waits ahead of it than could be tried, and that may go first")


def _overtakers(turn: Turn, trial: Trial) -> list[str]:
    """Of those that start before it, the ones in its own tree if it is quota that it then lacks."""
    workload, started = turn.subject.workload, turn.started
    if workload is not None and workload.leaf is not None and not trial.stuck:
        tree = workload.leaf.tree
        started = [one for one in started if isinstance(one, Workload) and one.leaf and one.leaf.tree is tree]
    return list(map(name_of, started))
