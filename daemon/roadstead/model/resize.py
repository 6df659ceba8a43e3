"""During an in-place resize a container holds the larger of what it asks for and what it has."""

from msgspec.structs import replace

from roadstead.model.quantity import parse_all_thousandths
from roadstead_schemas.pods import Container, ContainerStatus, PodSpec, PodStatus


def with_held_requests(spec: PodSpec, status: PodStatus) -> PodSpec:
    statuses = {each.name: each for each in status.container_statuses + status.init_container_statuses}
    infeasible = any(
        each.type == "PodResizePending" and each.reason == "Infeasible" for each in status.conditions
    )

    def held(containers: tuple[Container, ...]) -> tuple[Container, ...]:
        return tuple(_held(each, statuses.get(each.name), infeasible=infeasible) for each in containers)

    return replace(spec, containers=held(spec.containers), init_containers=held(spec.init_containers))


def _held(container: Container, status: ContainerStatus | None, *, infeasible: bool) -> Container:
    if (
        status is None
        or status.resources is None
        or status.resources.requests == container.resources.requests
    ):
        return container
    sources = [status.resources.requests, status.allocated_resources]
    if not infeasible:
        sources.append(container.resources.requests)
    largest: dict[str, int] = {}
    for source in sources:
        for name, amount in parse_all_thousandths(source, "status.containerStatuses[*].resources").items():
            largest[name] = max(amount, largest.get(name, 0))
    requests = {name: f"{amount}m" for name, amount in largest.items()}
    return replace(container, resources=replace(container.resources, requests=requests))
