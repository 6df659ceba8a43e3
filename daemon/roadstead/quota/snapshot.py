"""Quota's part of a snapshot. Journals store these structs, so a field is never renamed, and a new one has a
default. The live ones are free to change. Indexes, timers and places in the queue are all derived again.
"""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from roadstead.cluster.claims import Charge, Claim, ClaimKind
from roadstead.cluster.clock import Deadline
from roadstead.cluster.context import Context
from roadstead.model.allocations import Allocations
from roadstead.workloads.amounts import Pair, Usage
from roadstead.workloads.memberships import like_pods
from roadstead.workloads.model import Member, PodAssignment, Workload
from roadstead.workloads.status import (
    Admission,
    Evicting,
    Padding,
    Precedence,
    Reported,
    Revocation,
    Running,
    ScaleUp,
    Starting,
    State,
    Step,
    Unadmitted,
    Wait,
    WorkloadRef,
    WorkloadStatus,
)
from roadstead.workloads.store import WorkloadStore
from roadstead_schemas.pods import Toleration

# Flavor, resource and amount.
_Usage = list[tuple[str, str, int]]
_Flavors = dict[str, str]


class _Ref(Struct, frozen=True, omit_defaults=True):
    key: str
    policy: str = ""
    queue: str = ""
    priority: int = 0
    priority_class: str = ""
    application: str = ""
    user: str = ""
    groups: tuple[str, ...] = ()
    count: int = 0
    exact: bool = False
    source: str = ""
    part: str = ""
    fast: bool = False
    serving: bool = False
    final: bool = False
    problem: str = ""
    gang: str = ""
    links: tuple[str, ...] = ()


class _Admission(Struct, frozen=True, omit_defaults=True):
    at_ms: int
    queue: str | None = None
    seq: int = 0
    incomplete_since_ms: int | None = None
    has_room: bool = False
    unready_since_ms: int | None = None
    was_ready: bool = False


class _Status(Struct, frozen=True, omit_defaults=True):
    ref: _Ref
    # The state: none of these, or an admission with its unbound pods or its eviction's reason and step.
    admission: _Admission | None = None
    unbound: int = 0
    eviction: tuple[str, str] | None = None
    uid: str | None = None
    priority: int = 0
    queued_ms: int = 0
    length_ms: int = 0
    arrival: int = 0
    since_ms: int = 0
    turn: int = 0
    succeeded: dict[str, int] = {}
    paddings: dict[str, tuple[tuple[tuple[str, int], ...], tuple[Toleration, ...]]] = {}
    counts: dict[str, int] = {}
    ran_ms: int = 0
    reported: tuple[str, str, tuple[str, ...]] | None = None
    reported_surplus: tuple[str, ...] = ()
    revocation: tuple[int, str] | None = None
    owes_admit: bool = False
    is_held: bool = False
    awaits_suspension: bool = False
    scale_up: tuple[tuple[tuple[str, str, int], ...], bool] | None = None
    spent_checks: bool = False
    took_grant: bool = False
    placeholders_expired: bool = False
    precedence: tuple[int, int] | None = None
    requeue: tuple[int, bool] | None = None
    empty_since_ms: int | None = None
    wait: tuple[int, bool] | None = None
    timeouts: int = 0
    rollbacks: int = 0
    false_starts: int = 0
    preemptions: int = 0
    refusals: dict[str, dict[str, str]] | None = None


class _Hold(Struct, frozen=True, array_like=True):
    key: str
    pod_set: str
    node: str
    allocations: Allocations
    quota: tuple[_Flavors, _Usage] | None


class _Workload(Struct, frozen=True, omit_defaults=True):
    status: _Status
    # Each pod's key and pod set, and its ref if that is not the status's.
    members: list[tuple[str, str, _Ref | None]] = []
    waiting: list[str] = []
    # Key, pod set, flavors, usage, and whether it was inferred.
    assignments: list[tuple[str, str, _Flavors, _Usage, bool]] = []
    holds: list[_Hold] = []


class Saved(Struct, frozen=True):
    workloads: list[_Workload] = []
    arrivals: int = 0
    # By the key of a migration's claim: policy, queue, pod set, flavors, usage, source and time queued.
    inherited: dict[str, tuple[str, str, str, _Flavors, _Usage, str, int]] = {}
    releases: dict[str, int] = {}
    # By account of past usage: its average, and as of when.
    past_usage: dict[str, tuple[float, int]] = {}


def save(context: Context, store: WorkloadStore) -> Saved:
    inherited = {
        key: (
            charge.policy,
            charge.queue,
            charge.pod_set,
            dict(charge.flavors),
            _flat(charge.usage),
            charge.source,
            charge.queued_ms,
        )
        for key, claim in sorted(store.cache.claims.items())
        if claim.kind is ClaimKind.RESERVATION and (charge := claim.charge)
    }
    workloads = [_saved(workload, context.cluster.claims) for workload in store.workloads.by_key.values()]
    return Saved(
        workloads,
        store.arrivals,
        inherited,
        dict(store.releases),
        store.past_usage.save() if store.past_usage else {},
    )


def load(saved: Saved, context: Context, store: WorkloadStore) -> None:
    """A changed configuration may have dropped or added a policy, whose pods are then taken as new."""
    store.arrivals, store.releases = saved.arrivals, Counter(saved.releases)
    for key, (policy, queue, pod_set, flavors, usage, source, queued_ms) in saved.inherited.items():
        if key in context.cluster.claims:
            context.cluster.recharge(
                key, Charge(policy, queue, pod_set, flavors, _by_pair(usage), source, queued_ms)
            )
    for workload in saved.workloads:
        if workload.status.ref.policy in store.sources and not _has_another_policy(workload, context, store):
            _load(workload, context, store)
    if store.past_usage is not None:
        store.past_usage.load(saved.past_usage)


def _has_another_policy(saved: _Workload, context: Context, store: WorkloadStore) -> bool:
    for key, _, stored in saved.members[:1]:
        was, pod = stored or saved.status.ref, context.pods.get(key)
        if pod is not None and (ref := store.ref_for(pod, lambda _: True)) is not None:
            return ref.key == was.key and ref.policy != was.policy
    return False


def _saved(workload: Workload, claims: Mapping[str, Claim]) -> _Workload:
    status, state, assignments = workload.status, workload.status.state, workload.assignments
    fields = asdict(status) | {
        "admission": workload.admission,
        "unbound": state.unbound if isinstance(state, Starting) else 0,
        "eviction": (state.reason, state.step.value) if isinstance(state, Evicting) else None,
    }
    members = [
        (key, one.pod_set, None if one.ref == status.ref else _Ref(**asdict(one.ref)))
        for key, one in workload.members.items()
    ]
    holds = (claims.get(key) for key in (*assignments, *sorted(workload.reserved)))
    return _Workload(
        msgspec.convert(fields, _Status, from_attributes=True),
        members,
        list(workload.waiting),
        [
            (key, one.pod_set, dict(one.flavors), _flat(one.usage), one.inferred)
            for key, one in assignments.items()
        ],
        [_saved_hold(workload, claim) for claim in holds if claim and claim.kind is ClaimKind.HOLD],
    )


def _saved_hold(workload: Workload, claim: Claim) -> _Hold:
    pod, charge = claim.pod, claim.charge
    pod_set = charge.pod_set if charge else workload.assignments[pod.key].pod_set
    quota = (dict(charge.flavors), _flat(charge.usage)) if charge else None
    return _Hold(pod.key, pod_set, pod.node_name, pod.allocations, quota)


def _load(saved: _Workload, context: Context, store: WorkloadStore) -> None:
    status, assignments = _status(saved.status), store.assignments
    workload = store.add(Workload(status.ref.key, status))
    for key, pod_set, stored in saved.members:
        if key in context.pods:
            ref = WorkloadRef(**asdict(stored)) if stored else status.ref
            workload.members[key], workload.refs[ref] = (
                Member(context.pods[key], ref, pod_set),
                workload.refs.get(ref, 0) + 1,
            )
            store.workloads.of_pod[key] = workload
    store.read_spec(workload)
    store.rehome(workload)
    for key in filter(workload.members.__contains__, saved.waiting):
        assignments.keep_waiting(workload, workload.members[key])
    for key, pod_set, flavors, usage, inferred in saved.assignments:
        assignments.give(workload, key, PodAssignment(pod_set, flavors, _by_pair(usage), inferred))
        if key in workload.members:
            store.observe(workload, workload.members[key].pod)
    templates = like_pods(workload)
    for hold in saved.holds:
        pod = workload.members[hold.key].pod if hold.key in workload.members else templates.get(hold.pod_set)
        if pod is not None:
            placed = replace(pod.on(hold.node, hold.allocations), key=hold.key)
            charge = hold.quota and Charge(
                workload.policy, workload.queue, hold.pod_set, hold.quota[0], _by_pair(hold.quota[1])
            )
            assignments.hold(workload, placed, charge)
    store.follow_up(workload)


def _status(saved: _Status) -> WorkloadStatus:
    fields: dict[str, Any] = asdict(saved)
    admission, unbound, eviction = (fields.pop(name) for name in ("admission", "unbound", "eviction"))
    state: State = Unadmitted.PENDING
    if admission is not None:
        admission = Admission(**asdict(admission))
        state = Starting(admission, unbound) if unbound else Running(admission)
        state = Evicting(admission, eviction[0], Step(eviction[1])) if eviction else state
    for name, kind in (
        ("reported", Reported),
        ("revocation", Revocation),
        ("requeue", Deadline),
        ("wait", Wait),
        ("scale_up", ScaleUp),
        ("precedence", Precedence),
    ):
        fields[name] = fields[name] and kind(*fields[name])
    fields["paddings"] = {name: Padding(*padding) for name, padding in saved.paddings.items()}
    fields["ref"] = WorkloadRef(**asdict(saved.ref))
    return WorkloadStatus(state=state, **fields)


def _flat(usage: Mapping[Pair, int]) -> _Usage:
    return [(*pair, amount) for pair, amount in usage.items()]


def _by_pair(flat: _Usage) -> Usage:
    return {(flavor, resource): amount for flavor, resource, amount in flat}
