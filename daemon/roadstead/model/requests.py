"""What a pod asks of a node: containers, init containers, sidecars, pod-level requests and overhead."""

from typing import NamedTuple

from roadstead.model.quantity import CPU, MEMORY, Amounts, in_units, parse_all_thousandths, parse_amounts
from roadstead_schemas.pods import Container, PodSpec, Resources

# What scoring assumes of a container that states no request, in thousandths.
_ASSUMED = {CPU: 100, MEMORY: 200 * 2**20 * 1000}


class Requests(NamedTuple):
    stated: Amounts
    # Only NodeResourcesFit's score reads these two. They differ only with pod-level requests.
    scored_incoming: Amounts
    scored_resident: Amounts


def is_sidecar(init_container: Container) -> bool:
    return init_container.restart_policy == "Always"


def container_thousandths(spec: PodSpec, assumed: Amounts) -> Amounts:
    """The most that the pod's containers need at any one time."""
    running: Amounts = {}
    peak: Amounts = {}
    for index, container in enumerate(spec.init_containers):
        for name, amount in (assumed | _asked(container, "initContainers", index)).items():
            with_sidecars = running.get(name, 0) + amount
            peak[name] = max(peak.get(name, 0), with_sidecars)
            if is_sidecar(container):
                running[name] = with_sidecars
    for index, container in enumerate(spec.containers):
        for name, amount in (assumed | _asked(container, "containers", index)).items():
            running[name] = running.get(name, 0) + amount
    for name, amount in peak.items():
        running[name] = max(running.get(name, 0), amount)
    return running


def requests_of(spec: PodSpec) -> Requests:
    if len(spec.containers) == 1 and not (spec.init_containers or spec.resources or spec.overhead):
        stated = parse_amounts(spec.containers[0].resources.requests, "spec.containers[0].resources.requests")
        if CPU in stated and MEMORY in stated and 0 not in stated.values():
            return Requests(stated, stated, stated)
    pod_level = _pod_level(spec.resources) if spec.resources else {}
    stated = incoming = resident = _total(spec, pod_level, {})
    for container in spec.containers + spec.init_containers:
        if CPU not in container.resources.requests or MEMORY not in container.resources.requests:
            incoming = resident = _total(spec, pod_level, _ASSUMED)
            break
    if pod_level:
        resident = _total(spec, pod_level, {name: _ASSUMED[name] for name in _ASSUMED if name not in stated})
        # kube-scheduler 1.34 scores the pod that it is placing by its containers alone.
        incoming = _total(spec, {}, _ASSUMED)
    if not all(stated.values()):
        stated = {name: amount for name, amount in stated.items() if amount}
    return Requests(stated, incoming, resident)


def _total(spec: PodSpec, pod_level: Amounts, assumed: Amounts) -> Amounts:
    total = container_thousandths(spec, assumed) | pod_level
    if spec.overhead:
        for name, amount in parse_all_thousandths(spec.overhead, "spec.overhead").items():
            total[name] = total.get(name, 0) + amount
    return in_units(total)


def _asked(container: Container, group: str, index: int) -> Amounts:
    return parse_all_thousandths(container.resources.requests, f"spec.{group}[{index}].resources.requests")


def _pod_level(resources: Resources) -> Amounts:
    asked = parse_all_thousandths(resources.requests, "spec.resources.requests")
    return {name: value for name, value in asked.items() if name in _ASSUMED or name.startswith("hugepages-")}
