"""The CPU, memory and huge pages that a running pod holds through its resource claims."""

from collections import Counter

from msgspec.structs import replace

from roadstead.model.quantity import parse_all_thousandths
from roadstead_schemas.meta import Quantities
from roadstead_schemas.pods import PodSpec, PodStatus

_PATH = "status.nodeAllocatableResourceClaimStatuses"


def with_claimed_resources(spec: PodSpec, status: PodStatus) -> tuple[PodSpec, PodStatus]:
    """They move from the status into the overhead, so that doing this twice counts them once."""
    held = Counter[str]()
    for claim in status.node_allocatable_resource_claim_statuses:
        held.update(parse_all_thousandths(claim.resources, _PATH))
        for each in claim.mapping + claim.overhead:
            for quantity, times in (
                (each.quantity, 1),
                (each.per_pod, 1),
                (each.per_container, len(claim.containers)),
            ):
                held[each.name] += times * parse_all_thousandths({each.name: quantity}, _PATH)[each.name]
    # A request of the pod as a whole takes in its claims.
    for name in spec.resources.requests if spec.resources else ():
        del held[name]
    held.update(parse_all_thousandths(spec.overhead, "spec.overhead"))
    overhead: Quantities = {name: f"{amount}m" for name, amount in held.items()}
    return replace(spec, overhead=overhead), replace(status, node_allocatable_resource_claim_statuses=())
