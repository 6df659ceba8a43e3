"""Why a pod waits, runs where it does, or was evicted."""

import heapq
from collections.abc import Callable
from functools import partial

from roadstead.engine import Engine
from roadstead.explain import answers
from roadstead.explain.answers import Explanation, NotFoundError, Scores
from roadstead.explain.fixes import FixSearch
from roadstead.explain.history import History
from roadstead.explain.listings import PLACES, eviction_of, start_of, state_of
from roadstead.explain.obstacles import Obstacles
from roadstead.explain.ranking import scores_of
from roadstead.explain.trials import Subject, Trial, Trials
from roadstead.explain.words import listed
from roadstead.migration.view import STAYING, JobView
from roadstead.model.pod import Pod
from roadstead.model.quantity import PODS
from roadstead.placement.slots import PluginError
from roadstead.preemption.ledger import EvictionState
from roadstead.queueing.entry import Place, PodEntry
from roadstead.quota.kueue.queues import ClusterQueue
from roadstead.wire.errors import quoted
from roadstead.wire.times import time_at
from roadstead.workloads.amounts import demand_of, in_whole_units
from roadstead.workloads.model import Workload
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
    answer.eviction = eviction_of(engine, history, name)
    answer.decisions = [each for each in history.decisions if _concerns(each, name, pod)][-_MAX_LISTED:]
    wakes = (engine.queue.wakes_of(workload.queue_key) if workload else ()) + engine.queue.wakes_of(name)
    answer.wakes = [answers.WakeUp(time_at(w.wall_ms), str(w.event), w.subject, w.replayed) for w in wakes]
    if pod is None and workload is None and not (answer.decisions or answer.eviction):
        raise NotFoundError(f"there is no pod or workload {quoted(name)}, nor a recent decision about one")
    answer.state = state_of(engine, history, name)
    if pod is None and workload is not None:
        answer.state = "waiting" if workload.wanted else "bound"
    if answer.state == "waiting":
        explain_waiting(trials, answer, _subject_of(pod, workload), node)
        if (work := pod or workload) is not None and answer.prospect is None:
            answer.start = start_of(*engine.view.estimates([work]))
        return answer
    answer.workload = _workload_state(trials, workload)
    if name in engine.cluster.placed:
        answer.node = engine.cluster.placed[name].node_name
    answer.scores = scores
    if answer.eviction is not None:
        answer.node, answer.summary = answer.eviction.node, _eviction_summary(engine, answer.eviction)
    elif answer.node is not None:
        answer.migration = engine.view.migration_of(name)
        answer.summary = _bound_summary(engine, answer) + _migration_summary(answer.migration)
        if not (scores and any(each.chosen and each.node == answer.node for each in scores.nodes)):
            answer.scores = scores_of(engine, name, "now", node)
    else:
        answer.summary = "It has been admitted." if workload else "It has finished or been deleted."
    return answer


def blank_explanation(engine: Engine, name: str, pod: Pod | None) -> Explanation:
    answer = Explanation(name, "waiting", "", time_at(engine.view.clock.wall_ms), engine.seq)
    if pod is not None:
        answer.priority = pod.priority
        answer.requests = {r: in_whole_units(r, n) for r, n in sorted(demand_of(pod).items()) if r != PODS}
    return answer


def explain_waiting(trials: Trials, answer: Explanation, subject: Subject, node: str = "") -> None:
    engine = trials.engine
    if (entry := engine.queue.entries.get(answer.name)) is not None:
        answer.queue = _queue_place(engine, entry)
    if (claim := engine.cluster.claims.get(answer.name)) is not None:
        answer.node = claim.pod.node_name
    if excuse := _why_not_tried(trials, subject):
        answer.summary = excuse
        return
    try:
        _try(trials, answer, subject, node)
    except PluginError as error:
        answer.summary = f"Its attempts fail: {error}."
    if engine.view.blocks_decisions:
        answer.summary += " Nothing is decided until a relist has ended."


def _try(trials: Trials, answer: Explanation, subject: Subject, node: str) -> None:
    trial = trials.attempt(subject)
    answer.workload = _workload_state(trials, subject.workload or trials.quota.of_pod(answer.name))
    judged = trial.stuck or (subject.pods[0] if subject.pods and subject.workload is None else None)
    if judged is not None and trials.cluster.nodes:
        with trials.crowded(trial, judged):
            obstacles = Obstacles(trials.cluster, trials.placer_for(judged), judged)
            answer.nodes = obstacles.survey(trials.cluster.nodes.get(node))
    if trial.placed:
        answer.prospect = trial.prospect(answer.name)
    answer.summary = _waiting_summary(trials, answer, trial)
    leaf, ahead = subject.workload and subject.workload.leaf, answer.workload and answer.workload.ahead
    if isinstance(leaf, ClusterQueue) and leaf.pending.is_strict and ahead:
        answer.summary += f" {leaf.name} is StrictFIFO, so whatever is ahead of it must be admitted first."
    elif not trial.placed:
        search = FixSearch(trials, subject, answer.name)
        answer.fixes = search.run(trial)
        answer.complete = search.complete


def _subject_of(pod: Pod | None, workload: Workload | None) -> Subject:
    if pod is not None and (workload is None or pod.key not in workload.waiting):
        return Subject([pod])
    assert workload is not None
    return Subject([member.pod for member in workload.waiting.values()], workload)


def _why_not_tried(trials: Trials, subject: Subject) -> str:
    if subject.workload is not None:
        stale = trials.quota.is_stale
        return "The queues have changed, and the next cycle will take that in." if stale else ""
    [pod] = subject.pods
    if pod.terminating:
        return "It is being deleted, so it will not be placed."
    if not trials.engine.view.takes(pod):
        return f"It is left to the scheduler {quoted(pod.spec.scheduler_name)}."
    return ""


def _waiting_summary(trials: Trials, answer: Explanation, trial: Trial) -> str:
    if answer.prospect is None:
        if trial.result is None and trial.stuck is not None:
            return f"No node of {len(trials.cluster.nodes):,} can take it."
        return f"It waits, as {trial.message.removesuffix('.')}."
    node, victims = answer.prospect.node, [each.pod for each in trial.victims]
    if victims:
        return f"It fits {node} once it has preempted {listed(victims)}."
    if trial.waits:
        return f"It fits {node} once the pods that are leaving have gone."
    if trial.subject.pods and trials.engine.view.extenders_for(trial.subject.pods[0]):
        return f"It fits {node}, unless the extenders refuse; explaining does not ask them."
    return f"It fits {node}, and waits only for its turn."


def _bound_summary(engine: Engine, answer: Explanation) -> str:
    if (unconfirmed := engine.view.unconfirmed_binds.get(answer.name)) is not None:
        return f"It was given {answer.node} by decision {unconfirmed.bind.seq}, which is not confirmed yet."
    binds = [each for each in answer.decisions if isinstance(each, Bind) and each.node == answer.node]
    return f"It runs on {answer.node}" + (
        f", by decision {binds[-1].seq} at {binds[-1].at}." if binds else "."
    )


def _migration_summary(move: JobView | None) -> str:
    if move is None:
        return ""
    if move.phase == STAYING:
        return f" The strategy {move.strategy} would move it: {move.message}."
    waits = f", and waits for {move.waits_for}" if move.waits_for else ""
    return f" The migration job {move.name} is {move.phase}{waits}."


def _eviction_summary(engine: Engine, eviction: Evict) -> str:
    sake = f" for {eviction.beneficiary}" if eviction.beneficiary else ""
    record, now = engine.view.ledger.records.get(eviction.pod), "It has gone."
    if record is not None:
        now = "It should have left by now." if record.state is EvictionState.STUCK else "It is leaving."
    return f"It was evicted from {eviction.node}{sake}, under the rule {eviction.reason}. {now}"


def _queue_place(engine: Engine, entry: PodEntry) -> answers.QueuePlace:
    """A parked pod's position is the one that it would have if all were woken together."""
    place, entries = answers.QueuePlace(PLACES[entry.place], None, [], entry.attempts), engine.queue.entries
    if entry.place not in _UNRANKED and len(entries) <= _MAX_RANKED_PODS:
        own = _order(entry)
        ahead = [order for e in entries.values() if e.place not in _UNRANKED and (order := _order(e)) < own]
        place.position = len(ahead) + 1
        place.ahead = [key for *_, key in reversed(heapq.nlargest(_MAX_LISTED, reversed(ahead)))]
    return place


def _order(entry: PodEntry) -> tuple[int, int, int, str]:
    return -entry.pod.priority, entry.queued_ms, entry.arrival, entry.pod.key


def _workload_state(trials: Trials, workload: Workload | None) -> answers.WorkloadState | None:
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
    return answers.WorkloadState(*where, view.short, view.message, shortfalls)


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
