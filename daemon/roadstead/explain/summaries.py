"""The sentences of an explanation."""

from roadstead.engine import Engine
from roadstead.explain.answers import Explanation, Hindrance, State
from roadstead.explain.trials import Subject, Trial, Trials
from roadstead.explain.words import counted, joined, sentence, spell_position
from roadstead.migration.view import STAYING, JobView
from roadstead.model.pod import Pod
from roadstead.preemption.ledger import EvictionState
from roadstead.queueing.entry import Place
from roadstead.quota.views import WorkloadView
from roadstead.wire.errors import quoted
from roadstead.workloads.denials import Cause, Short
from roadstead.workloads.lifecycle import obstacle_of
from roadstead.workloads.model import Workload
from roadstead.workloads.status import Evicting, Unadmitted
from roadstead_schemas.decisions import Bind, Evict

_TOO_FEW = (Cause.TooFewPods, Cause.TooFewInTask)

# Work that waits


def why_not_tried(trials: Trials, subject: Subject) -> str:
    if subject.workload is not None:
        if trials.quota.is_stale:
            return "The queues have changed, and the next cycle will take that in."
        if subject.workload.is_evicting:
            return "It is not tried until its workload's evicted pods have stopped."
        has_nothing = not (subject.pods or subject.workload.wanted or obstacle_of(subject.workload))
        return "It has no pod to place, and waits for some to be created." if has_nothing else ""
    [pod] = subject.pods
    if pod.terminating:
        return "It is being deleted, so it will not be placed."
    if not trials.engine.view.takes(pod):
        return f"It is left to the scheduler {quoted(pod.spec.scheduler_name)}."
    return ""


def of_job_left_to(engine: Engine, scheduler: str) -> str:
    ours = engine.parts.settings.profiles[0].scheduler_name
    return (
        f"It is left to the scheduler {quoted(scheduler)}, which its pod template names. "
        f"To have it scheduled here, create it again with schedulerName: {ours}."
    )


def of_refusal(trials: Trials, trial: Trial) -> str:
    denial, nodes = trial.denial, len(trials.cluster.nodes)
    assert denial is not None
    if denial.cause is Cause.NoNodes or (denial.cause is Cause.NoRoom and not nodes):
        return "The cluster has no nodes."
    if trial.refusal_outright:
        return sentence(f"it cannot be placed: {trial.refusal_outright}")
    if denial.rejection is not None:
        return f"None of the {nodes:,} nodes can take it." if nodes > 1 else "The only node cannot take it."
    if denial.cause in _TOO_FEW and _may_have_gated_pods(trials, trial.subject.workload):
        return f"{sentence(denial.message)} A pod that has scheduling gates does not count."
    return sentence(denial.message)


def of_prospect(trials: Trials, trial: Trial, key: str) -> str:
    fits = f"It fits on {_nodes_of(trial, key)}"
    if trial.victims:
        return f"{fits} once it has preempted {joined([each.pod for each in trial.victims])}."
    if trial.waits:
        return f"{fits} once the pods that are leaving have gone."
    if _has_extenders(trials, trial):
        return f"{fits}, unless the extenders refuse; explaining does not ask them."
    return f"{fits}, and waits only for its turn."


def of_hindered(trial: Trial, key: str, hindrance: Hindrance) -> str:
    if trial.leaves_out(key):
        return sentence(f"it is not among the first to start: {hindrance.message}")
    by_preempting = " by preempting" if trial.victims else ""
    return f"It would fit on {_nodes_of(trial, key)}{by_preempting}, but {hindrance.message}."


def fix_outcome(
    trials: Trials, trial: Trial, key: str, hindrance: Hindrance | None, *, loses_place: bool
) -> str:
    where = _nodes_of(trial, key)
    if hindrance is not None and hindrance.cause == "overtaken":
        again = "it would lose its place by being created again, so " if loses_place else ""
        return f"{again}{hindrance.message}"
    if trial.victims:
        where += f", preempting {joined([each.pod for each in trial.victims])}"
    if hindrance is not None:
        return f"it would fit on {where}, but {hindrance.message}"
    return f"it would run on {where}" + (", unless the extenders refuse" * _has_extenders(trials, trial))


def _nodes_of(trial: Trial, key: str) -> str:
    own = [pod.node_name for pod in trial.placed if pod.key == key]
    return joined(own or sorted({pod.node_name for pod in trial.placed}))


def _may_have_gated_pods(trials: Trials, workload: Workload | None) -> bool:
    """A gated pod is no member yet. Those of other namespaces are not for its reader to know of."""
    queue = trials.engine.queue
    if workload is None or not queue.counts()[Place.GATED]:
        return False
    gated = (entry.pod for entry in queue.entries.values() if entry.place is Place.GATED)
    return any(pod.namespace == workload.namespace for pod in gated)


def _has_extenders(trials: Trials, trial: Trial) -> bool:
    return any(map(trials.engine.view.extenders_for, trial.placed))


# Workloads


def of_workload(trials: Trials, workload: Workload, view: WorkloadView, name: str) -> str:
    """Where it stands. `name` is what was asked about."""
    spec = workload.spec
    least = "at least " if spec.most is None or len(workload.assignments) > spec.size else ""
    size = f" ({least}{spec.size:,} pods)" if spec.size > 1 else ""
    who = f"The {spec.kind}{size}" if name == spec.name else f"Its {spec.kind} {spec.name}{size}"
    if name in trials.cluster.placed and name not in workload.assignments:
        return "It no longer counts against any quota." if view.queue else ""
    if not (standing := _standing(trials, workload, view)):
        return ""
    member = workload.members.get(name)
    differs = member is not None and member.pod.priority != workload.priority
    priority = f" The workload's priority is {workload.priority}." if differs else ""
    return f"{'It' if workload.is_lone else who} {standing}.{priority}"


def _standing(trials: Trials, workload: Workload, view: WorkloadView) -> str:
    state, queue = workload.status.state, f"the queue {view.queue}" if view.queue else ""
    within = f" in {queue}" if queue else ""
    if isinstance(state, Evicting):
        return "is being evicted" + (f" from {queue}" if queue else "")
    if not isinstance(state, Unadmitted):
        return f"is admitted to {queue}" if queue and workload.leaf else "is admitted, and uses no quota"
    if trials.quota.is_imagined(workload):
        can_join = queue and workload.leaf and view.short not in (Short.QUEUE, Short.MEMBERS)
        return f"would wait{within}" if can_join else ""
    match state:
        case Unadmitted.BLOCKED | Unadmitted.INACTIVE:
            return f"has no place{within} until that changes" if queue else "is not tried until that changes"
        case Unadmitted.PREEMPTING:
            return f"has room{f', and quota{within},' if queue else ''} held for it while other pods leave"
        case Unadmitted.RESERVED:
            return f"has quota reserved{within}"
        case Unadmitted.BACKOFF:
            return f"is in backoff{within}"
        case Unadmitted.PENDING if workload.leaf and not workload.leaf.is_active:
            return f"waits{within}, which admits nothing for now"
        case Unadmitted.PENDING:
            position = f", {spell_position(view.position, view.ahead)}" if view.position else ""
            return f"waits{within or ' among the gangs that name no queue'}{position}"
    return ""


def of_admitted(trials: Trials, workload: Workload) -> tuple[State, str]:
    """For a workload that needs no admission now, and none of whose pods waits for a node."""
    state, pods = workload.status.state, trials.quota.pods_of(workload)
    if isinstance(state, Evicting):
        left = f", and {counted(len(pods), 'pod')} {'has' if len(pods) == 1 else 'have'} yet to stop"
        return "evicted", f"It is being evicted, under the rule {state.reason}{left * bool(pods)}."
    if state is Unadmitted.FINISHED:
        return "gone", "It has finished."
    on_nodes = f"{counted(len(pods), 'pod')} on {joined(sorted({pod.node_name for pod in pods}))}"
    if (absent := workload.spec.size - len(pods)) > 0:
        has = f"It has {on_nodes}, and" if pods else "It is admitted, and"
        more = counted(absent, "more pod" if pods else "pod")
        gates = ", or to lose scheduling gates" * _may_have_gated_pods(trials, workload)
        return "waiting", f"{has} waits for {more} to be created{gates}."
    return "bound", f"It has {on_nodes}."


def of_part(trials: Trials, job: Workload) -> tuple[State, str]:
    """For a Job that has no members, since its pods are those of a larger gang."""
    namespace, _, name = job.spec.name.partition("/")
    owner = f"{job.spec.kind}/{namespace}/{name}"
    pods = [key for key, pod in trials.engine.pods.items() if pod.controller_key == owner]
    pending = [key for key in pods if key not in trials.cluster.placed]
    lead = "Its pods queue as members of a larger gang"
    if pending:
        return "waiting", f"{lead}. Ask about one that has no node, such as {pending[0]}."
    return (
        ("bound", f"{lead}, and each has a node.") if pods else ("waiting", f"{lead}, and it has none now.")
    )


def of_pending_member(trials: Trials, workload: Workload, pod: Pod) -> str:
    total = len(workload.members)
    pending = sum(key not in trials.cluster.placed for key in workload.members)
    if pending > 1:
        return f"{pending:,} of its {total:,} pods have no node. This is about the first, {pod.key}."
    return f"{f'One of its {total:,} pods' if total > 1 else 'Its pod'} has no node. This is about {pod.key}."


# Pods that have a node, or had one


def of_bound(engine: Engine, answer: Explanation, pod: Pod) -> str:
    if (unconfirmed := engine.view.unconfirmed_binds.get(pod.key)) is not None:
        return f"It was given {pod.node_name} by decision {unconfirmed.bind.seq}, which is not confirmed yet."
    binds = [each for each in answer.decisions if isinstance(each, Bind) and each.node == pod.node_name]
    where = pod.node_name + (f", by decision {binds[-1].seq} at {binds[-1].at}" if binds else "")
    if pod.terminating:
        summary = f"It is bound to {where}, and is being deleted."
    elif pod.node_name not in engine.cluster.nodes:
        summary = f"It is bound to {where}, but the cluster has no such node now."
    elif pod.status.phase == "Pending":
        summary = f"It is bound to {where}, and its containers have yet to start."
    else:
        summary = f"It runs on {where}."
    return summary + _of_migration(answer.migration)


def _of_migration(move: JobView | None) -> str:
    if move is None:
        return ""
    if move.phase == STAYING:
        return f" The strategy {move.strategy} would move it: {move.message}."
    waits = f", and waits for {move.waits_for}" if move.waits_for else ""
    return f" The migration job {move.name} is {move.phase}{waits}."


def of_eviction(engine: Engine, eviction: Evict) -> str:
    record, now = engine.view.ledger.records.get(eviction.pod), "It has gone."
    if record is not None:
        now = "It should have left by now." if record.state is EvictionState.STUCK else "It is leaving."
    return f"It was evicted {_circumstances(eviction)}. {now}"


def of_earlier_eviction(eviction: Evict) -> str:
    return f"An earlier pod of this name was evicted at {eviction.at} {_circumstances(eviction)}."


def _circumstances(eviction: Evict) -> str:
    sake = f" for {eviction.beneficiary}" if eviction.beneficiary else ""
    return f"from {eviction.node}{sake}, under the rule {eviction.reason}"
