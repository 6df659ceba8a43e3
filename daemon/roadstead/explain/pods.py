"""Why a pod waits, runs where it does, or was evicted."""

import heapq
from collections.abc import Callable
from functools import partial

from roadstead.engine import Engine
from roadstead.explain import answers, summaries
from roadstead.explain.answers import Explanation, NotFoundError, Scores
from roadstead.explain.fixes import FixSearch
from roadstead.explain.hindrances import behind, delay_of, hindrance_of
from roadstead.explain.history import History
from roadstead.explain.listings import PLACES, eviction_of, start_of
from roadstead.explain.obstacles import Obstacles
from roadstead.explain.other_schedulers import other_scheduler_of
from roadstead.explain.ranking import scores_of
from roadstead.explain.rivals import Rivals
from roadstead.explain.trials import Subject, Trial, Trials
from roadstead.explain.turns import take_turn
from roadstead.explain.words import sentence
from roadstead.model.pod import Pod
from roadstead.model.quantity import PODS
from roadstead.placement.slots import PluginError
from roadstead.queueing.entry import Place, PodEntry
from roadstead.wire.errors import quoted
from roadstead.wire.times import time_at
from roadstead.workloads.amounts import demand_of, in_whole_units
from roadstead.workloads.denials import Short
from roadstead.workloads.model import Workload
from roadstead.workloads.status import Unadmitted
from roadstead_schemas import Decision
from roadstead_schemas.decisions import Admit, Bind, Evict, Inadmissible, Reserve, Resync, Synced

_MAX_LISTED = 20
_MAX_RANKED_PODS = 100_000
_UNRANKED = (Place.GATED, Place.IN_FLIGHT, Place.ASSUMED)


def explain_pod(
    engine: Engine,
    history: History,
    name: str,
    *,
    node: str = "",
    scores: Scores | None = None,
    has_time: Callable[[], bool] = lambda: True,
) -> Explanation:
    """`name` may also be a workload's. `scores` are those at its Bind, if known. Raises NotFoundError."""
    if node and node not in engine.cluster.nodes:
        raise NotFoundError(f"there is no node {quoted(node)}")
    trials, pod = Trials(engine, has_time), engine.pods.get(name)
    workload = trials.quota.of_pod(name) if pod else trials.quota.named(name)
    answer = blank_explanation(engine, name, pod)
    _recall(engine, history, answer, pod)
    wakes = (engine.queue.wakes_of(workload.queue_key) if workload else ()) + engine.queue.wakes_of(name)
    answer.wakes = [answers.WakeUp(time_at(w.wall_ms), str(w.event), w.subject, w.replayed) for w in wakes]
    if pod is None and workload is not None:
        _explain_workload(trials, answer, workload, node)
    elif pod is not None and name not in engine.cluster.placed:
        _explain_pending(trials, answer, pod, workload, node)
    elif pod is None and (scheduler := other_scheduler_of(engine, name)):
        answer.summary = summaries.of_job_left_to(engine, scheduler)
    elif pod is None and not (answer.decisions or answer.eviction or answer.earlier_eviction):
        raise NotFoundError(f"there is no pod or workload {quoted(name)}, nor a recent decision about one")
    else:
        answer.workload, answer.scores = _workload_state(trials, workload, name), scores
        _explain_placed(engine, answer, node)
    if answer.earlier_eviction is not None:
        answer.summary += f" {summaries.of_earlier_eviction(answer.earlier_eviction)}"
    return answer


def blank_explanation(engine: Engine, name: str, pod: Pod | None) -> Explanation:
    answer = Explanation(name, "waiting", "", time_at(engine.view.clock.wall_ms), engine.seq)
    if pod is not None:
        answer.priority = pod.priority
        answer.requests = {r: in_whole_units(r, n) for r, n in sorted(demand_of(pod).items()) if r != PODS}
    return answer


def explain_waiting(
    trials: Trials, rivals: Rivals, answer: Explanation, subject: Subject, node: str = "", key: str = ""
) -> None:
    """`key` is the pod to tell of, if that is not the one named."""
    engine, key = trials.engine, key or answer.name
    if (entry := engine.queue.entries.get(key)) is not None:
        answer.queue = _queue_place(engine, entry)
    if (claim := engine.cluster.claims.get(answer.name)) is not None:
        answer.node = claim.pod.node_name or None
    workload = subject.workload or trials.quota.of_pod(key)
    try:
        answer.workload = _workload_state(trials, workload, answer.name)
        if excuse := summaries.why_not_tried(trials, subject):
            answer.summary = excuse
            return
        trial = trials.attempt(subject)
        _survey_nodes(trials, answer, trial, node)
        (_explain_fitting if trial.placed else _explain_refused)(trials, rivals, answer, trial, key)
    except PluginError as error:
        answer.summary = f"Its attempts fail: {error}."


def _recall(engine: Engine, history: History, answer: Explanation, pod: Pod | None) -> None:
    """Tells the decisions about it from those about an earlier pod of its name."""
    name, last = answer.name, history.evictions.get(answer.name)
    decisions = [each for each in history.decisions if _concerns(each, name, pod)]
    answer.eviction = eviction_of(engine, history, name)
    if last is not None and _is_of_an_earlier_pod(last, pod, engine.cluster.placed.get(name), decisions):
        answer.earlier_eviction, decisions = last, [each for each in decisions if each.seq > last.seq]
        answer.eviction = answer.eviction if pod else None
    answer.decisions = decisions[-_MAX_LISTED:]


def _is_of_an_earlier_pod(
    eviction: Evict, pod: Pod | None, placed: Pod | None, decisions: list[Decision]
) -> bool:
    if pod is not None and pod.uid and eviction.uid:
        return pod.uid != eviction.uid
    # With no uids to go by: an evicted pod is never bound again, and never waits again.
    binds = (each for each in decisions if isinstance(each, Bind) and each.repeats is None)
    is_elsewhere = pod is not None and (placed.node_name if placed else "") != eviction.node
    return any(each.seq > eviction.seq for each in binds) or is_elsewhere


def _explain_placed(engine: Engine, answer: Explanation, node: str) -> None:
    """A pod that has a node, or had one."""
    placed, scores = engine.cluster.placed.get(answer.name), answer.scores
    if answer.eviction is not None:
        answer.state, answer.node = "evicted", answer.eviction.node
        answer.summary = summaries.of_eviction(engine, answer.eviction)
    elif placed is None:
        answer.state, answer.summary = "gone", "It has finished or been deleted."
    else:
        answer.state, answer.node = "bound", placed.node_name
        answer.migration = engine.view.migration_of(answer.name)
        answer.summary = summaries.of_bound(engine, answer, placed)
        if not (scores and any(each.chosen and each.node == answer.node for each in scores.nodes)):
            answer.scores = scores_of(engine, answer.name, "now", node)


def _explain_workload(trials: Trials, answer: Explanation, workload: Workload, node: str) -> None:
    placed, state = trials.cluster.placed, workload.status.state
    pending = next((each.pod for key, each in workload.members.items() if key not in placed), None)
    answer.priority = workload.priority
    if workload.spec.is_part:
        answer.state, answer.summary = summaries.of_part(trials, workload)
    elif isinstance(state, Unadmitted) and state is not Unadmitted.FINISHED:
        _explain_pending(trials, answer, None, workload, node)
    elif pending is not None and not workload.is_evicting:
        _explain_pending(trials, answer, pending, workload, node)
        answer.summary = f"{summaries.of_pending_member(trials, workload, pending)} {answer.summary}"
    else:
        answer.workload = _workload_state(trials, workload, answer.name)
        answer.state, answer.summary = summaries.of_admitted(trials, workload)


def _explain_pending(
    trials: Trials, answer: Explanation, pod: Pod | None, workload: Workload | None, node: str
) -> None:
    if pod is not None and (workload is None or pod.key not in workload.waiting):
        subject = Subject([pod])
    else:
        assert workload is not None
        subject = Subject([member.pod for member in workload.waiting.values()], workload)
    explain_waiting(trials, Rivals(trials), answer, subject, node, pod.key if pod else "")
    if answer.prospect is None and (work := pod or workload) is not None:
        answer.start = start_of(trials.engine.view.estimate_of(work, trials.has_time))


def _survey_nodes(trials: Trials, answer: Explanation, trial: Trial, node: str) -> None:
    subject = trial.subject
    judged = trial.stuck or (subject.pods[0] if subject.pods and subject.workload is None else None)
    if judged is not None and trials.cluster.nodes:
        with trials.crowded(trial, judged):
            obstacles = Obstacles(trials.cluster, trials.placer_for(judged), judged)
            answer.nodes = obstacles.survey(trials.cluster.nodes.get(node))


def _explain_fitting(trials: Trials, rivals: Rivals, answer: Explanation, alone: Trial, key: str) -> None:
    with trials.cluster.plan():
        turn = take_turn(rivals, alone.subject)
    trial = turn.trial or alone
    answer.hindrance = hindrance = hindrance_of(trials, turn, key)
    if hindrance is not None:
        answer.summary = summaries.of_hindered(trial if trial.placed else alone, key, hindrance)
        if answer.workload is not None and alone.subject.workload is not None:
            answer.workload.message = hindrance.message
    elif trial.placed:
        answer.prospect, answer.summary = trial.prospect(key), summaries.of_prospect(trials, trial, key)
    else:
        answer.summary = summaries.of_refusal(trials, trial)


def _explain_refused(trials: Trials, rivals: Rivals, answer: Explanation, trial: Trial, key: str) -> None:
    subject, answer.summary = trial.subject, summaries.of_refusal(trials, trial)
    can_queue = trial.denial is not None and trial.denial.short not in (
        Short.QUEUE,
        Short.MEMBERS,
        Short.SEATS,
    )
    head = rivals.head_before(subject.workload) if subject.workload and can_queue else None
    answer.hindrance = behind(head) if head else delay_of(trials, subject) if can_queue else None
    if answer.hindrance is not None:
        answer.summary += f" {sentence(f'also, {answer.hindrance.message}')}"
    if head is None:
        search = FixSearch(trials, rivals, subject, key)
        answer.fixes = search.run(trial)
        answer.complete = search.complete


def _queue_place(engine: Engine, entry: PodEntry) -> answers.QueuePlace:
    """A parked pod's position is the one that it would have if all were woken together."""
    place, entries = answers.QueuePlace(PLACES[entry.place], None, [], entry.attempts), engine.queue.entries
    if entry.place not in _UNRANKED and len(entries) <= _MAX_RANKED_PODS:
        own, ranked = entry.order, (each for each in entries.values() if each.place not in _UNRANKED)
        ahead = [(order, each.key) for each in ranked if (order := each.order) < own]
        place.position = len(ahead) + 1
        place.ahead = [key for *_, key in reversed(heapq.nlargest(_MAX_LISTED, reversed(ahead)))]
    return place


def _workload_state(trials: Trials, workload: Workload | None, name: str) -> answers.WorkloadState | None:
    if workload is None or trials.quota.is_stale:
        return None
    view, shortfalls = trials.quota.view(workload), []
    for each in view.shortfalls:
        whole = partial(in_whole_units, each.resource)
        holders = [
            answers.Holder(h.kind, h.workload, h.queue, h.priority, whole(h.amount)) for h in each.holders
        ]
        shortfalls.append(
            answers.Shortfall(each.flavor, each.resource, whole(each.wanted), whole(each.missing), holders)
        )
    where = (
        view.kind,
        view.name,
        view.queue,
        view.state,
        view.size,
        len(view.pods),
        view.position,
        view.ahead,
    )
    summary = summaries.of_workload(trials, workload, view, name)
    return answers.WorkloadState(*where, view.short, view.message, shortfalls, summary)


def _concerns(decision: Decision, name: str, pod: Pod | None) -> bool:
    if isinstance(decision, Admit | Inadmissible):
        return name == decision.workload or name in decision.pods
    if isinstance(decision, Reserve):
        return name == decision.workload
    if isinstance(decision, Resync | Synced):
        return False
    if isinstance(decision, Evict) and decision.beneficiary == name:
        return True
    return decision.pod == name and (pod is None or decision.uid == pod.uid)
