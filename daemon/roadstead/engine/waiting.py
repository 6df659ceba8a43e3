"""What an Inadmissible says beyond its cause: what it reserves, and what is to be done with the job."""

from typing import Any

from roadstead.workloads.denials import RESERVING, SCALING_UP, Cause, Denial
from roadstead.workloads.model import Workload
from roadstead.workloads.timeouts import is_news
from roadstead_schemas.decisions import HeldSeat


def needs_telling(workload: Workload, denial: Denial) -> bool:
    if is_news(workload, denial):
        return True
    if (prospect := denial.prospect) is None:
        return bool(workload.reserved)
    if denial.cause.name in RESERVING:
        keys = {pod.key for pods in prospect.pods.values() for pod in pods}
        return workload.reserved.keys() != keys or workload.reserved_flavors != prospect.flavors
    scale_up = workload.status.scale_up
    return bool(workload.reserved) or (scale_up.usage if scale_up else ()) != _usage(denial)


def fields_of(workload: Workload, denial: Denial) -> dict[str, Any]:
    spec, prospect, cause = workload.spec, denial.prospect, denial.cause.name
    is_ours_to_start = spec.is_suspendable and not workload.assignments
    fields: dict[str, Any] = {"usage": _usage(denial)}
    if prospect is not None and cause in (*RESERVING, *SCALING_UP):
        fields["flavors"] = {name: dict(flavors) for name, flavors in prospect.flavors.items()}
    if prospect is not None and cause in RESERVING:
        placeholders = (
            name for name, pods in prospect.pods.items() for pod in pods if pod.key not in workload.members
        )
        fields["held"] = tuple(HeldSeat(name, "") for name in placeholders)
    if prospect is not None and cause in SCALING_UP and is_ours_to_start:
        counts = {each.name: len(prospect.pods.get(each.name, ())) for each in spec.sets if each.min_size}
        return fields | {"resume": True, "updates": dict(prospect.updates), "counts": counts}
    if denial.cause is Cause.Held:
        # The suspension may be an earlier one of ours, seen late. Another would undo the resumption after it.
        return fields
    was_resumed = workload.status.scale_up is not None and workload.status.scale_up.is_asked
    return fields | {"suspend": is_ours_to_start and (was_resumed or denial.cause is Cause.OtherFlavor)}


def _usage(denial: Denial) -> tuple[tuple[str, str, int], ...]:
    usage = denial.prospect.usage if denial.prospect else {}
    return tuple(sorted((*pair, amount) for pair, amount in usage.items()))
