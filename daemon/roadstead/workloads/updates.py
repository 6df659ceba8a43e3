"""Pods as a flavor or an admission check would have them, and as they were before a decision changed them."""

from functools import lru_cache

from msgspec.structs import replace

from roadstead.model.pod import Pod
from roadstead.model.selectors import NodeRule, equal_to
from roadstead.model.shape import Shape
from roadstead.wire.updates import update_in
from roadstead.workloads.model import Member, Workload
from roadstead_schemas.decisions import PodSetUpdate
from roadstead_schemas.pods import Toleration


def as_judged(workload: Workload) -> list[Member]:
    """Its waiting members. Those that a job can make again are free to get any flavor."""
    members, spec = list(workload.waiting.values()), workload.spec
    if spec.is_suspendable and not workload.assignments:
        members = [replace(member, pod=without_update(member.pod)) for member in members]
    if spec.updates:
        members = [replace(one, pod=with_update(one.pod, spec.updates.get(one.pod_set))) for one in members]
    return members


def with_update(pod: Pod, update: PodSetUpdate | None) -> Pod:
    if update is None:
        return pod
    return replace(pod, shape=constrained(pod.shape, tuple(update.node_selector.items()), update.tolerations))


def without_update(pod: Pod) -> Pod:
    update = update_in(pod.annotations)
    if not (update.node_selector or update.tolerations):
        return pod
    return replace(
        pod, shape=_unconstrained(pod.shape, tuple(update.node_selector.items()), update.tolerations)
    )


@lru_cache(maxsize=4096)
def constrained(
    shape: Shape, labels: tuple[tuple[str, str], ...], tolerations: tuple[Toleration, ...]
) -> Shape:
    """Kueue's scheduling gate goes too, since admission is what lifts it."""
    spec = shape.spec
    shape = Shape(replace(spec, tolerations=spec.tolerations + tolerations, scheduling_gates=()))
    # Not merged into the node selector, where one flavor's label would silently replace another's.
    selector = tuple(requirement for key, value in labels for requirement in equal_to({key: value}))
    if selector:
        rule = shape.node_rule or NodeRule((), None)
        shape.spec = replace(shape.spec, node_selector=spec.node_selector | dict(labels))
        shape.node_rule = rule._replace(selector=rule.selector + selector)
    return shape


@lru_cache(maxsize=4096)
def _unconstrained(
    shape: Shape, labels: tuple[tuple[str, str], ...], tolerations: tuple[Toleration, ...]
) -> Shape:
    spec = shape.spec
    selector = {key: value for key, value in spec.node_selector.items() if (key, value) not in labels}
    own = tuple(each for each in spec.tolerations if each not in tolerations)
    return Shape(replace(spec, node_selector=selector, tolerations=own))
