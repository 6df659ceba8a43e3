"""One row of the list of work. Its reason is that of the last attempt, as a new one costs too much."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from roadstead.engine import Engine
from roadstead.explain.listing_answers import WorkloadRow
from roadstead.explain.words import counted, listed
from roadstead.model.pod import Pod
from roadstead.model.quantity import PODS
from roadstead.queueing.entry import Place, PodEntry
from roadstead.wire.errors import quoted
from roadstead.wire.times import time_at, unix_ms
from roadstead.workloads.amounts import demand_of, in_whole_units, spelled
from roadstead.workloads.denials import Cause, Denial, Short
from roadstead.workloads.lifecycle import obstacle_of
from roadstead.workloads.model import POD, Workload
from roadstead.workloads.proposals import runs_of
from roadstead.workloads.stated_times import Work
from roadstead.workloads.status import Evicting, Reported, Starting, Unadmitted


class _Reason(NamedTuple):
    word: str = ""
    message: str = ""

    @classmethod
    def of(cls, denial: Denial) -> "_Reason":
        return cls(denial.cause.name, denial.message)


_ITS_TURN = _Reason("Pending", "it waits for its turn")
_BACKOFF = _Reason("Backoff", "it waits for a delay to end before it is tried again")
_UNREADY = _Reason("AwaitsReadyPods", "nothing is admitted until the pods of an earlier workload are ready")


def is_listed(workload: Workload) -> bool:
    """Not if it has finished, is only remembered, or is a Job whose pods queue with a larger group."""
    spec = workload.spec
    if spec.is_part or workload.status.state is Unadmitted.FINISHED:
        return False
    return bool(workload.members or workload.assignments or spec.declared)


def is_plain_and_waiting(engine: Engine, entry: PodEntry) -> bool:
    is_plain = entry.key not in engine.quota.workloads.of_pod
    return is_plain and entry.key not in engine.cluster.placed and not entry.pod.terminating


def row_of(engine: Engine, work: Work, position: int | None) -> WorkloadRow | None:
    """None if it is no longer one of the list."""
    if isinstance(work, Pod):
        entry = engine.queue.entries.get(work.key)
        return _pod_row(engine, entry, position) if entry and is_plain_and_waiting(engine, entry) else None
    if engine.quota.workloads.by_key.get(work.key) is not work or not is_listed(work):
        return None
    spec, admission, pods = work.spec, work.admission, _pods_of(work)
    reason = _why_waiting(engine, work) if admission is None else _state_of_admitted(engine, work)
    return WorkloadRow(
        name=spec.name,
        kind=spec.kind,
        queue=work.queue or None,
        local_queue=spec.local_queue or None,
        state="running" if admission else "waiting",
        priority=work.priority,
        size=max(sum(count for _, count in pods), spec.size),
        # A queue may count devices, or convert resources, that the pods do not request by those names.
        requests=_summed((demand_of(pod) | spec.demand_of(pod), count) for pod, count in pods),
        created=time_at(spec.created_ms or _created_ms(work)),
        admitted=time_at(admission.at_ms) if admission else None,
        position=None if admission else position,
        reason=reason.word,
        message=reason.message,
    )


def _pod_row(engine: Engine, entry: PodEntry, position: int | None) -> WorkloadRow:
    pod, clock, reason = entry.pod, engine.view.clock, _why_pod_waits(engine, entry)
    seen_ms = entry.queued_ms if entry.first_active_ms is None else entry.first_active_ms
    return WorkloadRow(
        name=pod.key,
        kind=POD,
        priority=pod.priority,
        size=1,
        requests=_summed([(demand_of(pod), 1)]),
        created=time_at(_stated_creation_ms(pod) or clock.wall_ms - clock.now_ms + seen_ms),
        position=position,
        reason=reason.word,
        message=reason.message,
    )


def _pods_of(workload: Workload) -> list[tuple[Pod, int]]:
    """Each kind of its pods, with their number."""
    if workload.spec.sets:
        return [(each.template, each.size) for each in workload.spec.sets]
    return list(runs_of(member.pod for member in workload.members.values()))


def _summed(demands: Iterable[tuple[Mapping[str, int], int]]) -> dict[str, float]:
    total: Counter[str] = Counter()
    for demand, count in demands:
        total.update({name: amount * count for name, amount in demand.items()})
    return {name: in_whole_units(name, n) for name, n in sorted(total.items()) if n and name != PODS}


def _created_ms(workload: Workload) -> int:
    first = next(iter(workload.members.values()), None)
    return min(
        (first and _stated_creation_ms(first.pod)) or workload.status.queued_ms, workload.status.queued_ms
    )


def _stated_creation_ms(pod: Pod) -> int | None:
    return unix_ms(created) if (created := pod.metadata.creation_timestamp) else None


def _why_pod_waits(engine: Engine, entry: PodEntry) -> _Reason:
    if entry.place is Place.GATED:
        gates = ", ".join(gate.name for gate in entry.pod.spec.scheduling_gates)
        return _Reason.of(Denial(Cause.Gated, detail=gates))
    claim = engine.cluster.claims.get(entry.key)
    if claim is not None and claim.awaits_victims:
        return _Reason(
            Cause.AwaitsVictims.name, f"room is held for it on {claim.pod.node_name}, while pods leave"
        )
    if entry.reported is not None:
        return _Reason(Cause.NoRoom.name, f"no node can take it: {', '.join(entry.reported)}")
    return _BACKOFF if entry.place is Place.ERROR_BACKOFF else _ITS_TURN


def _state_of_admitted(engine: Engine, workload: Workload) -> _Reason:
    state, placed = workload.status.state, engine.cluster.placed
    if isinstance(state, Evicting):
        return _Reason("Evicting", f"it is being evicted ({state.reason})")
    if isinstance(state, Starting):
        return _Reason("Starting", "it has been admitted, and its pods have yet to be seen on their nodes")
    if homeless := sum(key not in placed for key in workload.members):
        return _Reason("PodsWaiting", f"it has {counted(homeless, 'pod')} with no node")
    return _Reason()


def _why_waiting(engine: Engine, workload: Workload) -> _Reason:
    status, leaf = workload.status, workload.leaf
    if (obstacle := obstacle_of(workload) or workload.spec.notice) is not None:
        return _Reason.of(obstacle)
    if status.requeue is not None:
        return _BACKOFF
    entry = leaf.pending.entries.get(workload.queue_key) if leaf else None
    if leaf and entry and leaf.pending.is_strict and not (entry.request.gated or workload.holds_quota):
        first = leaf.pending.first()
        if first is not None and first is not entry:
            return _Reason("StrictFIFO", f"its queue is StrictFIFO, and {first.workload.spec.name} is first")
    is_blocked = workload.spec.must_get_ready and engine.quota.store.blocks_admission
    # Its own report grows old while it is behind another, or while it has been woken and cannot be tried.
    tried = leaf.pending.tried_for(entry) if leaf and entry else None
    if is_blocked and tried and tried.place is Place.ACTIVE and not workload.holds_quota:
        return _UNREADY
    refused: Workload = tried.workload if tried else workload
    if (reported := refused.status.reported) is not None and reported.cause in Cause.__members__:
        return _as_reported(engine, refused, reported)
    return _UNREADY if is_blocked else _ITS_TURN


def _as_reported(engine: Engine, workload: Workload, reported: Reported) -> _Reason:
    """A report keeps the cause and the names, but not the amounts."""
    cause, about = Cause[reported.cause], reported.about
    if (gates := tuple(workload.spec.closed_gates)) and about[-len(gates) :] == gates:
        about = about[: -len(gates)]
    if cause is Cause.InsufficientQuota and about[:1] == ("minResources",):
        return _Reason(cause.name, f"quota is short: its minResources need more {about[-1]}")
    if cause is Cause.InsufficientQuota:
        return _Reason(cause.name, _shortfalls(engine, workload))
    if cause is Cause.OutOfTries:
        return _Reason(cause.name, "it has preempted too often and not started, so it may preempt no more")
    if cause is Cause.LimitReached:
        queue, account, resource = about
        detail = f"{resource} of {account} in {queue}" if " " in account else f"{resource} in {queue}"
    elif cause.short is Short.VICTIMS:
        detail = "other pods"
    else:
        detail = "" if cause is Cause.MinResources else listed(about) or "too few of its pods fit"
    # Nor does it keep whether more nodes would help, which they do not with a missing claim or class.
    wording = "it cannot be placed: {detail}" if cause is Cause.NoRoom else ""
    return _Reason(cause.name, Denial(cause, about, detail, wording=wording).message.rstrip())


def _shortfalls(engine: Engine, workload: Workload) -> str:
    """In the first flavors that suit it."""
    quota, leaf = engine.quota, workload.leaf
    if leaf is None or quota.is_stale or not workload.wanted:
        return "quota is short"
    ask = quota.planner.asks(workload)[-1]
    if not (choices := quota.policies[workload.policy].flavor_choices(ask)):
        return f"{leaf.name} has no flavor that suits it and covers all that it requests"
    amounts = "; ".join(
        f"{resource}{f' in flavor {quoted(flavor)}' * bool(flavor)} "
        f"({spelled(resource, wanted)} wanted, {spelled(resource, max(int(free), 0))} free)"
        for (flavor, resource), wanted in sorted(ask.usage(choices[0]).items())
        if wanted > (free := leaf.available((flavor, resource)))
    )
    return f"quota is short: {amounts}" if amounts else "quota is short"
