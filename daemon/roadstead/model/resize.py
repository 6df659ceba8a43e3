"""During an in-place resize, a container or a pod holds the larger of what it asks for and what it has."""

from msgspec.structs import replace

from roadstead.model.quantity import floored, parse_all_thousandths
from roadstead_schemas.meta import Quantities
from roadstead_schemas.pods import Container, ContainerStatus, PodSpec, PodStatus, Resources


def with_held_requests(spec: PodSpec, status: PodStatus) -> PodSpec:
    statuses = {given.name: given for given in status.container_statuses + status.init_container_statuses}
    infeasible = any(
        condition.type == "PodResizePending" and condition.reason == "Infeasible"
        for condition in status.conditions
    )

    def resized(container: Container) -> Container:
        if (given := statuses.get(container.name)) is None:
            return container
        held = _held(container.resources, given, "status.containerStatuses[*]", infeasible=infeasible)
        return container if held is container.resources else replace(container, resources=held)

    pod_level = spec.resources
    if pod_level is not None and pod_level.requests:
        pod_level = _held(pod_level, status, "status", infeasible=infeasible)
    return replace(
        spec,
        containers=tuple(map(resized, spec.containers)),
        init_containers=tuple(map(resized, spec.init_containers)),
        resources=pod_level,
    )


def _held(asked: Resources, status: ContainerStatus | PodStatus, path: str, *, infeasible: bool) -> Resources:
    applied = status.resources.requests if status.resources else {}
    sources = [source for source in (applied, status.allocated_resources) if source]
    if all(source == asked.requests for source in sources):
        return asked
    sources = [*map(floored, sources), {} if infeasible else asked.requests]
    largest: dict[str, int] = {}
    for source in sources:
        for name, amount in parse_all_thousandths(source, f"{path}.resources").items():
            largest[name] = max(amount, largest.get(name, 0))
    requests: Quantities = {name: f"{amount}m" for name, amount in largest.items()}
    return replace(asked, requests=requests)
