"""Turns a snapshot of journal format 1 into one of today. It works on the parts as JSON has them."""

from typing import Any

from msgspec.structs import replace

from roadstead.engine.snapshot.current import Snapshot

Json = dict[str, Any]

_KEPT = (
    *("uid", "priority", "queued_ms", "arrival", "since_ms", "turn", "succeeded", "owes_admit"),
    *("took_grant", "empty_since_ms", "timeouts", "rollbacks", "false_starts", "preemptions"),
)
_RENAMED = {
    "ticket": "ref",
    "told_surplus": "reported_surplus",
    "lapsed": "placeholders_expired",
    "vetoes": "refusals",
}
_RENAMED_IN_MIGRATION = {"clearings": "plans", "rests": "cooldowns", "stirs": "generation"}


def upgraded(snapshot: Snapshot) -> Snapshot:
    parts = dict(snapshot.parts)
    for name, convert in (
        ("evictions", _evictions),
        ("nominations", _nominations),
        ("quota", _quota),
        ("migrations", _migrations),
    ):
        if name in parts:
            parts[name] = convert(parts[name])
    return replace(snapshot, format=2, parts=parts)


def _evictions(records: Json) -> Json:
    return {"records": records}


def _nominations(rooms: Any) -> Any:
    return [[pod, node, allocations] for pod, node, *allocations in rooms]


def _migrations(saved: Json) -> Json:
    stages = {
        (False, False): "waiting",
        (False, True): "pod-lost",
        (True, False): "evicting",
        (True, True): "replacing",
    }
    jobs = [
        job | {"stage": stages[job.get("evicted", False), job.get("pod_gone", False)]}
        for job in saved.get("jobs", [])
    ]
    reservations = [
        one | {"beneficiary": one["heir"], "allocations": [one["devices"]]}
        for one in saved.get("reservations", [])
    ]
    renamed = {new: saved[old] for old, new in _RENAMED_IN_MIGRATION.items() if old in saved}
    return saved | renamed | {"jobs": jobs, "reservations": reservations}


def _quota(saved: Json) -> Json:
    charges = {
        claim: [policy, queue, "", flavors, usage, source, 0]
        for claim, source, policy, queue, flavors, usage, _ in saved.get("bequests", [])
    }
    workloads = [_workload(workload) for workload in saved.get("workloads", [])]
    return {"workloads": workloads, "arrivals": saved.get("arrivals", 0), "inherited": charges}


def _workload(saved: Json) -> Json:
    seats, reserved = saved.get("seats", []), saved.get("reserved", [])
    holds: list[list[Any]] = [
        [key, pod_set, room[0], room[1:], None] for key, pod_set, _, _, _, room in seats if room
    ]
    holds += [
        [key, pod_set, node, allocations, [flavors, usage]]
        for key, pod_set, flavors, usage, _, room in reserved
        for node, *allocations in [room or [""]]
    ]
    return {
        "status": _status(saved["history"], is_admitted=bool(seats)),
        "members": saved.get("members", []),
        "waiting": saved.get("waiting", []),
        "assignments": [seat[:-1] for seat in seats],
        "holds": holds,
    }


def _status(history: Json, *, is_admitted: bool) -> Json:
    get = history.get
    status = {name: history[name] for name in _KEPT if name in history}
    status |= {new: history[old] for old, new in _RENAMED.items() if old in history}
    if padding := get("padding"):
        status["paddings"] = {"main": [padding, []]}
    if told := get("told"):
        status["reported"] = [told.partition(" ")[0], "", []]
    if get("revoked_seq") or get("deactivated"):
        status["revocation"] = [
            get("revoked_seq", 0),
            "RequeuingLimitExceeded" if get("deactivated") else get("revoked_for", ""),
        ]
    if get("not_before_ms") is not None:
        status["requeue"] = [history["not_before_ms"], get("retries_idly", False)]
    if get("waiting_since_ms") is not None:
        status["wait"] = [history["waiting_since_ms"], get("overdue", False)]
    if is_admitted:
        status["admission"] = {
            "at_ms": get("admitted_ms", 0),
            "queue": get("admitted_to"),
            "seq": get("admit_seq", 0),
            "incomplete_since_ms": get("short_since_ms"),
            "has_room": get("settled", False),
            "unready_since_ms": get("unready_since_ms"),
            "was_ready": get("was_ready", False),
        }
        status["unbound"] = get("unlaunched", 0)
        if reason := get("evicted"):
            is_revoked = get("revoked") or history["ticket"]["key"].startswith("Pod:")
            step = "await_pods" if not get("owes_evictions") else "evict_pods" if is_revoked else "revoke"
            status["eviction"] = [reason, step]
    return status
