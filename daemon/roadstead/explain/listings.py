"""Totals, and pages of nodes, pods, queues and decisions. A cursor is a count of what comes before."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import islice, takewhile
from typing import TypeVar

import numpy as np

from roadstead.backfill.estimates import Estimate
from roadstead.cluster.claims import ClaimKind
from roadstead.cluster.columns import Array
from roadstead.cluster.table import Nodes
from roadstead.engine import Engine
from roadstead.explain.answers import (
    NodeColumns,
    Page,
    PodRow,
    QueueRow,
    QuotaRow,
    Start,
    State,
    Total,
    Waits,
)
from roadstead.explain.domains import domains_at
from roadstead.explain.history import History
from roadstead.model.pod import WHOLE_GPU, Pod
from roadstead.model.quantity import CPU, GPU, PODS
from roadstead.queueing.entry import Place
from roadstead.quota.views import QueueView, QuotaView
from roadstead.samples import Histogram
from roadstead.wire.times import time_at
from roadstead.workloads.amounts import in_whole_units
from roadstead_schemas import Decision
from roadstead_schemas.decisions import Evict

ItemT = TypeVar("ItemT")
# Whether the asker may see this `namespace/name`.
Sees = Callable[[str], bool]

PLACES = {
    Place.ACTIVE: "active",
    Place.BACKOFF: "backoff",
    Place.ERROR_BACKOFF: "backoff",
    Place.UNSCHEDULABLE: "parked",
    Place.GATED: "gated",
    Place.IN_FLIGHT: "inFlight",
    Place.ASSUMED: "inFlight",
}
_INADMISSIBLE = "inadmissible"
_MAX_SCANNED = 100_000
_MAX_RESOURCES = 16


def _sees_all(_: str) -> bool:
    return True


def page_of(items: Sequence[ItemT], start: int, limit: int) -> Page[ItemT]:
    return Page(
        list(items[start : start + limit]), str(start + limit) if start + limit < len(items) else None
    )


def waiting_counts(engine: Engine) -> dict[str, int]:
    counts = {PLACES[Place(place)]: count for place, count in engine.queue.counts().items()}
    return counts | {_INADMISSIBLE: len(engine.quota.waiting_pods())}


def claim_counts(engine: Engine) -> dict[str, int]:
    nodes = engine.cluster.claimed_nodes.values()
    counts = Counter(claim.kind for node in nodes for claim in node.claims.values())
    counts[ClaimKind.BINDING] = len(engine.view.unconfirmed_binds)
    return {kind.value: counts[kind] for kind in ClaimKind}


def attempt_figures(engine: Engine) -> tuple[dict[str, int], Waits]:
    samples = {each.name: each.values for each in engine.view.attempt_samples()}
    attempts: Counter[str] = Counter()
    for (result, _), count in samples["scheduler_schedule_attempts_total"].items():
        assert not isinstance(count, Histogram)
        attempts[result] += int(count)
    waits = Waits([], [], 0)
    for each in samples["scheduler_pod_scheduling_sli_duration_seconds"].values():
        assert isinstance(each, Histogram)
        counts = [a + b for a, b in zip(each.counts, waits.counts, strict=False)] or list(each.counts)
        waits = Waits(list(each.bounds), counts, waits.sum + each.total)
    return dict(attempts), waits


def resource_totals(engine: Engine) -> list[Total]:
    table = engine.cluster.table
    if not table.states:
        return []
    offered = table.codes("resources", lambda node: tuple(name for name, n in node.allocatable.items() if n))
    names = {name for code in np.unique(offered.read()).tolist() for name in offered.values[code] or ()}
    listed = sorted(names - {PODS}, key=lambda each: ("/" in each and each != GPU, each))[:_MAX_RESOURCES]
    usage = {name: usage_of(table.everything, name) for name in listed}
    return [Total(name, float(has.sum()), float(used.sum())) for name, (has, used) in usage.items()]


def node_columns(
    engine: Engine,
    start: int,
    limit: int,
    resources: Iterable[str],
    label: str = "",
    level: str = "",
    search: str = "",
) -> NodeColumns:
    table, search = engine.cluster.table, search.lower()
    rows = np.argsort(table.name_penalties())
    if search:
        found = [row for row in rows.tolist() if search in table.states[row].name.lower()]
        rows = np.array(sorted(found, key=lambda row: table.states[row].name.lower() != search), np.intp)
    nodes, total = Nodes(table, rows[start : start + limit]), len(rows)
    states = list(nodes)
    labels = [node.labels.get(label) for node in states] if label else []
    usage = {name: usage_of(nodes, name) if states else (np.empty(0), np.empty(0)) for name in resources}
    return NodeColumns(
        total=total,
        next=str(start + limit) if start + limit < total else None,
        names=[node.name for node in states],
        pods=[len(node.pods) for node in states],
        cordoned=[node.node.manifest.spec.unschedulable for node in states],
        labels=domains_at(engine.cluster, level, states) if level else labels,
        resources={
            name: {"allocatable": has.tolist(), "requested": used.tolist()}
            for name, (has, used) in usage.items()
        },
    )


def start_of(estimate: Estimate) -> Start:
    at = None if estimate.start_ms is None else time_at(estimate.start_ms)
    return Start(at, estimate.is_reserved, list(estimate.awaited), estimate.message, bool(estimate.guessed))


def eviction_of(engine: Engine, history: History, key: str) -> Evict | None:
    """None if the eviction was refused, or if the name is now another pod's."""
    if key not in engine.pods:
        return history.evictions.get(key)
    record = engine.view.ledger.records.get(key)
    return record.eviction if record else None


def state_of(engine: Engine, history: History, key: str) -> State:
    if eviction_of(engine, history, key):
        return "evicted"
    return "bound" if key in engine.cluster.placed else "waiting" if key in engine.pods else "gone"


def is_named(key: str, search: str) -> bool:
    """Whether the search, in lower case, is the whole name, with or without the namespace."""
    return (key := key.lower()) == search or key.partition("/")[2] == search


def priority_of(engine: Engine, pod: Pod) -> int:
    """A workload's priority is what orders its pods."""
    return (engine.quota.workloads.of_pod.get(pod.key) or pod).priority


def pod_page(
    engine: Engine,
    history: History,
    start: int,
    limit: int,
    search: str,
    state: str,
    sees: Sees = _sees_all,
    node: str = "",
) -> Page[PodRow]:
    of_evictions = state == "evicted"
    keys, search = (
        _evicted_keys(history, node) if of_evictions else _pod_keys(engine, history, node),
        search.lower(),
    )
    if search:
        found = [key for key in keys if search in key.lower()]
        named = dict.fromkeys(key for key in found if key.lower().endswith(search) and is_named(key, search))
        keys = [*named, *(key for key in found if key not in named)] if named else found
    rows: list[PodRow] = []
    end = start
    for key in keys[start : start + _MAX_SCANNED]:
        if sees(key) and (of_evictions or not state or state == state_of(engine, history, key)):
            if len(rows) == limit:
                break
            rows.append((_evicted_row if of_evictions else _pod_row)(engine, history, key))
        end += 1
    return Page(rows, str(end) if end < len(keys) else None)


def _evicted_keys(history: History, node: str) -> list[str]:
    """Also those whose name is now another pod's."""
    return [key for key, eviction in history.evictions.items() if node in ("", eviction.node)]


def _pod_keys(engine: Engine, history: History, node: str) -> list[str]:
    """Oldest first, and then those that were evicted and have gone."""
    gone = (key for key in _evicted_keys(history, node) if key not in engine.pods)
    if not node:
        return [*engine.pods, *gone]
    here = found.pods if (found := engine.cluster.find(node)) else {}
    return [*(filter(here.__contains__, engine.pods) if here else ()), *gone]


def queue_page(engine: Engine, start: int, limit: int) -> Page[QueueRow]:
    """The nameless queue of the gangs that name none has no quota to show."""
    page = page_of([each for each in engine.quota.queues() if each.name], start, limit)
    return Page([_queue_row(each) for each in page.items], page.next)


def decision_page(
    history: History, before: int, limit: int, since: int, sees: Sees = _sees_all
) -> Page[Decision]:
    """The cursor is a `seq`, so that new decisions do not shift the pages. Zero is the start."""
    newer = takewhile(lambda each: each.seq > since, reversed(history.decisions))
    seen = (each for each in newer if sees(getattr(each, "pod", "") or getattr(each, "workload", "")))
    found = list(islice((each for each in seen if not before or each.seq < before), limit + 1))
    return Page(found[:limit], str(found[limit - 1].seq) if len(found) > limit else None)


def usage_of(nodes: Nodes, resource: str) -> tuple[Array, Array]:
    """What is allocatable and what is requested, in whole units. Shares of GPUs count."""
    usage = nodes.usage(resource)
    has, used = usage.allocatable.astype(np.float64), usage.requested.astype(np.float64)
    if resource == GPU:
        return has, nodes.column("gpus in use", lambda node: sum(node.devices.values()) / WHOLE_GPU)
    return (has / 1000, used / 1000) if resource == CPU else (has, used)


def _evicted_row(engine: Engine, history: History, key: str) -> PodRow:
    is_leaving = key in engine.pods and eviction_of(engine, history, key) is not None
    priority = priority_of(engine, engine.pods[key]) if is_leaving else None
    return PodRow(key, "evicted", None, history.evictions[key].node, priority)


def _pod_row(engine: Engine, history: History, key: str) -> PodRow:
    state, pod = state_of(engine, history, key), engine.cluster.placed.get(key) or engine.pods.get(key)
    if pod is None:
        return _evicted_row(engine, history, key)
    place = None
    if state == "waiting" and (entry := engine.queue.entries.get(key)):
        place = PLACES[entry.place]
    elif state == "waiting" and engine.view.takes(pod) and not pod.terminating:
        place = _INADMISSIBLE
    return PodRow(key, state, place, pod.node_name or None, priority_of(engine, pod))


def _queue_row(view: QueueView) -> QueueRow:
    where = (view.name, view.policy, view.parent, view.depth, view.is_leaf, view.active)
    counts = (view.pending_active, view.pending_inadmissible, view.admitted)
    return QueueRow(*where, *counts, [_quota_row(each) for each in view.quotas])


def _quota_row(view: QuotaView) -> QuotaRow:
    resource = view.resource
    amounts = (in_whole_units(resource, each) for each in (view.guaranteed, view.used, view.reserved))
    guaranteed, used, reserved = amounts
    limits = (view.ceiling, view.available, view.borrowed, view.limit)
    whole = (None if n is None else in_whole_units(resource, n) for n in limits)
    return QuotaRow(view.flavor, resource, guaranteed, used, reserved, *whole)
