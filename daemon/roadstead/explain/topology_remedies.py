"""Wider levels for a workload that no domain can hold. Trials say which of them would do."""

import dataclasses
from collections.abc import Iterator, Sequence
from functools import partial

from msgspec.structs import replace

from roadstead.cluster.state import Cluster
from roadstead.explain.answers import ObjectChange
from roadstead.explain.patches import Step, drop, patched, put
from roadstead.explain.trials import Remedy, Subject, Trial
from roadstead.model.pod import Pod
from roadstead.model.topology_request import PREFERRED, REQUIRED
from roadstead.topology.hypernodes import tiers_of
from roadstead.topology.rules import levels_of
from roadstead.wire import key_of
from roadstead.workloads.kinds.group_topology import groups_around
from roadstead.workloads.model import JOB
from roadstead_schemas.gangs import PodGroup
from roadstead_schemas.topology import HyperNode, Topology


def wider_levels(cluster: Cluster, failure: Trial) -> Iterator[Remedy]:
    """The narrowest first. The last gives the requirement up."""
    pod, workload = failure.stuck, failure.subject.workload
    if pod is None or workload is None or (membership := pod.topology) is None:
        return
    if membership.own is not None and (level := membership.own.required):
        for wider in _above(cluster, level, membership.topology):
            yield _annotated(failure.subject, level, f"require one {wider}, not one {level}", REQUIRED, wider)
        yield _annotated(failure.subject, level, f"only prefer one {level}", PREFERRED, level)
    for group in groups_around(pod, cluster.objects):
        if isinstance(group, PodGroup):
            for text, steps in _for_group(cluster, group):
                change = ObjectChange(text, "patch", "PodGroup", [key_of(group).rpartition(":")[2]], steps)
                yield Remedy(change, make=partial(_patch_group, cluster, group, steps))


def _above(cluster: Cluster, level: str, topology: str = "") -> Sequence[str]:
    for name, manifest in sorted(cluster.objects.of(Topology).items()):
        if topology in ("", name) and level in (levels := levels_of(manifest)):
            return levels[: levels.index(level)][::-1]
    return ()


def _annotated(subject: Subject, level: str, text: str, annotation: str, value: str) -> Remedy:
    assert subject.workload is not None
    spec = subject.workload.spec
    path = ("spec", "template", "metadata", "annotations") if spec.sets else ("metadata", "annotations")
    steps = [drop(*path, REQUIRED)] * (annotation != REQUIRED) + [put(value, *path, annotation)]
    if not spec.sets:
        names = [pod.key for pod in subject.pods if pod.annotations.get(REQUIRED) == level]
        return Remedy(ObjectChange(text, "patch", "Pod", names, steps))

    def changed(template: Pod) -> Pod:
        if template.annotations.get(REQUIRED) != level:
            return template
        kept = {key: each for key, each in template.annotations.items() if key != REQUIRED}
        return replace(template, metadata=replace(template.metadata, annotations=kept | {annotation: value}))

    def make(subject: Subject) -> Subject:
        assert subject.workload is not None
        sets = tuple(each._replace(template=changed(each.template)) for each in spec.sets)
        return subject._replace(workload=dataclasses.replace(subject.workload, spec=replace(spec, sets=sets)))

    # Other kinds keep their templates in places of their own.
    if spec.kind != JOB:
        return Remedy(ObjectChange(text, "configure", spec.kind, [spec.name]), make=make)
    return Remedy(ObjectChange(text, "patch", JOB, [spec.name], steps), make=make)


def _for_group(cluster: Cluster, group: PodGroup) -> Iterator[tuple[str, list[Step]]]:
    for index, constraint in enumerate(group.spec.scheduling_constraints.topology):
        path = ("spec", "schedulingConstraints", "topology", index)
        for wider in _above(cluster, constraint.key):
            yield f"require one {wider}, not one {constraint.key}", [put(wider, *path, "key")]
        yield f"do not require one {constraint.key}", [drop(*path)]
    if (network := group.spec.network_topology) is not None and network.mode == "hard":
        allowed = network.highest_tier_allowed
        for tier in reversed(tiers_of(cluster.objects.of(HyperNode))):
            if allowed is not None and tier > allowed:
                yield f"allow tier {tier}", [put(tier, "spec", "networkTopology", "highestTierAllowed")]
        yield "only prefer one HyperNode", [put("soft", "spec", "networkTopology", "mode")]


def _patch_group(cluster: Cluster, group: PodGroup, steps: list[Step], subject: Subject) -> Subject:
    cluster.objects.put(key_of(group), patched(group, steps))
    cluster.on_rollback(partial(cluster.objects.put, key_of(group), group))
    return subject
