"""What an API server fills into a pod, for pods that have not passed one. Filling twice changes nothing."""

from collections.abc import Iterable

from msgspec.structs import replace

from roadstead.model.objects import Objects
from roadstead.model.quantity import CPU, MEMORY, floored, parse_all_thousandths
from roadstead.model.requests import container_thousandths
from roadstead.model.selectors import check_choice, check_range
from roadstead.model.shape import HIGHEST_PRIORITY, LOWEST_PRIORITY, PREEMPTION_POLICIES
from roadstead.model.taints import check_tolerations
from roadstead_schemas.meta import Object, ObjectMeta, Quantities
from roadstead_schemas.pods import Container, PodSpec, Resources
from roadstead_schemas.policy import LimitRange, PriorityClass, RuntimeClass

DEFAULTING_KINDS = (PriorityClass, RuntimeClass, LimitRange)

_SYSTEM_CLASSES = {
    name: PriorityClass(metadata=ObjectMeta(name=name), value=value)
    for name, value in (("system-cluster-critical", 2_000_000_000), ("system-node-critical", 2_000_001_000))
}


def passed_api_server(metadata: ObjectMeta) -> bool:
    return metadata.uid is not None and metadata.creation_timestamp is not None


def priority_class(objects: Objects, name: str) -> PriorityClass | None:
    """The class of this name or, for no name, the global default."""
    if name:
        return objects.get(PriorityClass, name) or _SYSTEM_CLASSES.get(name)
    defaults = [each for each in objects.of(PriorityClass).values() if each.global_default]
    return min(defaults, key=lambda each: (each.value, each.metadata.name)) if defaults else None


def lacks_runtime_class(spec: PodSpec, metadata: ObjectMeta, objects: Objects) -> bool:
    """A pod that has passed an API server has had its class applied, and no longer needs it."""
    name = spec.runtime_class_name
    return bool(name) and not passed_api_server(metadata) and objects.get(RuntimeClass, name) is None


def with_defaults(spec: PodSpec, objects: Objects, namespace: str | None) -> PodSpec:
    """`namespace` is None for a pod that has had its RuntimeClass and LimitRanges applied already."""
    ranged: Quantities = {}
    if namespace is not None:
        if ranges := objects.in_namespace(LimitRange, namespace):
            ranged = _ranged_requests(ranges)
        if spec.runtime_class_name and (runtime := objects.get(RuntimeClass, spec.runtime_class_name)):
            spec = _with_runtime(spec, runtime)
    if ranged or spec.init_containers or any(container.resources.limits for container in spec.containers):
        spec = replace(
            spec,
            containers=_with_requests(spec.containers, ranged, "spec.containers"),
            init_containers=_with_requests(spec.init_containers, ranged, "spec.initContainers"),
        )
    if spec.resources and spec.resources.limits:
        spec = replace(spec, resources=_with_pod_level_requests(spec, spec.resources))
    if spec.priority is None and (found := priority_class(objects, spec.priority_class_name)):
        policy = spec.preemption_policy or found.preemption_policy
        spec = replace(spec, priority=found.value, preemption_policy=policy)
    return spec


def check_defaults(manifest: Object) -> None:
    """Refuse a bad default here, before it makes every pod that uses it unreadable."""
    match manifest:
        case PriorityClass():
            check_range(manifest.value, LOWEST_PRIORITY, HIGHEST_PRIORITY, "value")
            check_choice(manifest.preemption_policy, PREEMPTION_POLICIES, "preemptionPolicy")
        case RuntimeClass():
            parse_all_thousandths(manifest.overhead.pod_fixed, "overhead.podFixed")
            check_tolerations(manifest.scheduling.tolerations, "scheduling.tolerations")
        case LimitRange():
            for index, item in enumerate(manifest.spec.limits):
                parts = {"default": item.default, "defaultRequest": item.default_request}
                for field, quantities in (parts | {"max": item.max, "min": item.min}).items():
                    parse_all_thousandths(floored(quantities), f"spec.limits[{index}].{field}")


def _ranged_requests(ranges: Iterable[LimitRange]) -> Quantities:
    requests: Quantities = {}
    for limit_range in sorted(ranges, key=lambda each: each.metadata.name):
        for item in limit_range.spec.limits:
            if item.type == "Container":
                requests = item.min | item.max | item.default | item.default_request | requests
    return floored(requests)


def _with_requests(containers: tuple[Container, ...], ranged: Quantities, path: str) -> tuple[Container, ...]:
    filled = list(containers)
    for index, container in enumerate(containers):
        stated = container.resources
        if stated.limits or ranged:
            parse_all_thousandths(stated.limits, f"{path}[{index}].resources.limits")
            requests = ranged | stated.limits | stated.requests
            filled[index] = replace(container, resources=replace(stated, requests=requests))
    return tuple(filled)


def _with_pod_level_requests(spec: PodSpec, stated: Resources) -> Resources:
    parse_all_thousandths(stated.limits, "spec.resources.limits")
    summed = container_thousandths(spec, {})
    inherited: Quantities = {name: f"{summed[name]}m" for name in (CPU, MEMORY) if name in summed}
    return replace(stated, requests=stated.limits | inherited | stated.requests)


def _with_runtime(spec: PodSpec, runtime: RuntimeClass) -> PodSpec:
    return replace(
        spec,
        overhead=spec.overhead or runtime.overhead.pod_fixed,
        node_selector=runtime.scheduling.node_selector | spec.node_selector,
        tolerations=tuple(dict.fromkeys(spec.tolerations + runtime.scheduling.tolerations)),
    )
