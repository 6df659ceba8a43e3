"""What a gang's object says of it, and which changes to objects may alter that.

A *source* names an object that a gang depends on, as `Kind group:namespace/name`.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from roadstead.cluster.changes import Change
from roadstead.model.defaults import priority_class
from roadstead.model.objects import Objects
from roadstead.model.pod import Pod
from roadstead.wire.errors import quoted
from roadstead.wire.kinds import group_of
from roadstead.workloads.amounts import parse_quota
from roadstead.workloads.denials import Cause, Denial
from roadstead.workloads.kinds.composites import Group, ancestors, is_indivisible, name_of
from roadstead.workloads.status import WorkloadRef
from roadstead_schemas import kueue
from roadstead_schemas.devices import ResourceClaimTemplate
from roadstead_schemas.gangs import (
    COSCHEDULING,
    KUBERNETES,
    OLD_COSCHEDULING,
    CompositePodGroup,
    GroupPolicy,
    PodGroup,
    PodGroupSpec,
)
from roadstead_schemas.policy import PriorityClass

# Volcano repeats each amount under the names that a ResourceQuota has for it.
_QUOTA_PREFIXES = ("requests.", "limits.", "count/")


class Terms(NamedTuple):
    size: int = 1
    set_sizes: Mapping[str, int] = {}
    uid: str | None = None
    timeout_ms: int | None = None
    min_resources: Mapping[str, int] = {}
    is_indivisible: bool = False
    sources: tuple[str, ...] = ()
    problem: Denial | None = None


class GroupPriority(NamedTuple):
    """What a group gives its pods in place of their own. None leaves theirs."""

    priority: int | None = None
    preemption_policy: str | None = None


def group_source(api_group: str, name: str) -> str:
    """A pod's label does not tell the two groups of coscheduling apart, so one name stands for both."""
    return f"PodGroup {COSCHEDULING if api_group == OLD_COSCHEDULING else api_group}:{name}"


def find_group(source: str, objects: Objects) -> PodGroup | None:
    kind, _, key = source.partition(" ")
    if kind != PodGroup.__name__:
        return None
    api_group, _, name = key.partition(":")
    found = objects.get(PodGroup, key)
    return found or (
        objects.get(PodGroup, f"{OLD_COSCHEDULING}:{name}") if api_group == COSCHEDULING else None
    )


def terms_of(ref: WorkloadRef, objects: Objects) -> Terms:
    if not ref.source:
        return Terms(ref.count)
    if (group := find_group(ref.source, objects)) is not None:
        return _group_terms(ref.source, group, objects)
    kind, _, key = ref.source.partition(" ")
    name, terms = key.partition(":")[2], Terms(ref.count, sources=(ref.source,))
    if kind != "Workload" or (listed := objects.get(kueue.Workload, key)) is None:
        return terms._replace(problem=Denial(Cause.GroupNotFound, (kind, name)))
    for each in listed.spec.pod_groups:
        if each.name == ref.part:
            return terms._replace(size=minimum_of(each.policy))
    lack = f"{kind} {quoted(name)} has no pod group {quoted(ref.part)}"
    return terms._replace(problem=Denial(Cause.InvalidGroup, (lack,)))


def priority_of(group: PodGroup, objects: Objects) -> GroupPriority:
    if (ranking := _ranking(group, objects)) is None:
        return GroupPriority()
    spec = ranking.spec
    found = priority_class(objects, spec.priority_class_name) if spec.priority_class_name else None
    is_meek = "Never" in (spec.preemption_policy, found and found.preemption_policy)
    value = spec.priority if spec.priority is not None or found is None else found.value
    return GroupPriority(value, "Never" if is_meek else None)


def minimum_of(policy: GroupPolicy) -> int:
    return policy.gang.min_count if policy.gang else 0


def template_sources(pod: Pod) -> list[str]:
    names = (entry.resource_claim_template_name for entry in pod.spec.resource_claims)
    return [_source(ResourceClaimTemplate, f"{pod.namespace}/{name}") for name in names if name]


def source_of(change: Change) -> str | None:
    """If the change is to an object that workloads may depend on."""
    manifest = change.new or change.old
    api_group = group_of(manifest.api_version) or manifest.api_groups[0]
    if isinstance(manifest, PodGroup):
        return group_source(api_group, name_of(manifest))
    if isinstance(manifest, ResourceClaimTemplate):
        return _source(
            ResourceClaimTemplate, f"{manifest.metadata.namespace or 'default'}/{manifest.metadata.name}"
        )
    if isinstance(manifest, PriorityClass):
        return _source(PriorityClass, manifest.metadata.name)
    if isinstance(manifest, CompositePodGroup | kueue.Workload) and api_group == KUBERNETES:
        return _source(type(manifest), f"{manifest.metadata.namespace or 'default'}/{manifest.metadata.name}")
    return None


def sources_changed(change: Change, objects: Objects) -> Iterator[str]:
    """A child's coming or going concerns all the groups under its root."""
    old, new = change.old, change.new
    groups = [each for each in (old, new) if isinstance(each, Group)]
    if len(groups) == 2 and _substance(old) == _substance(new):
        return
    if source := source_of(change):
        yield source
    yield from (_source(CompositePodGroup, name) for each in groups for name in ancestors(each, objects)[-1:])


def _group_terms(source: str, group: PodGroup, objects: Objects) -> Terms:
    spec, problem = group.spec, _lost_rule(group.spec)
    size = minimum_of(spec.scheduling_policy) if spec.scheduling_policy else spec.min_member
    sources = [source, *(_source(CompositePodGroup, name) for name in ancestors(group, objects))]
    if (ranking := _ranking(group, objects)) and (name := ranking.spec.priority_class_name):
        sources.append(_source(PriorityClass, name))
        if ranking.spec.priority is None and priority_class(objects, name) is None:
            problem = Denial(Cause.NotFound, (PriorityClass.__name__, name))
    if set_sizes := _subgroup_sizes(spec):
        size = max(size, sum(set_sizes.values()))
    elif size >= sum(spec.min_task_member.values()):
        # Volcano's rule. A smaller `minMember` lets the tasks that others depend on start first.
        set_sizes = spec.min_task_member
    amounts = {
        name: each for name, each in spec.min_resources.items() if not name.startswith(_QUOTA_PREFIXES)
    }
    return Terms(
        size=size,
        set_sizes=set_sizes,
        uid=group.metadata.uid,
        timeout_ms=1000 * spec.schedule_timeout_seconds if spec.schedule_timeout_seconds else None,
        min_resources={name: parse_quota(name, amounts[name]) for name in sorted(amounts)},
        is_indivisible=is_indivisible(group),
        sources=tuple(dict.fromkeys(sources)),
        problem=problem,
    )


def _subgroup_sizes(spec: PodGroupSpec) -> Mapping[str, int]:
    """Only the subgroups that have no children have pods."""
    parents = {each.parent for each in spec.sub_groups}
    return {each.name: each.min_member for each in spec.sub_groups if each.name not in parents}


def _lost_rule(spec: PodGroupSpec) -> Denial | None:
    constraints = (spec.topology_constraint, *(each.topology_constraint for each in spec.sub_groups))
    if any(each.required_topology_level for each in constraints):
        return Denial(Cause.InvalidGroup, ("its PodGroup's requiredTopologyLevel is not supported",))
    return None


def _ranking(group: PodGroup, objects: Objects) -> Group | None:
    """The nearest that says anything of priority. An API server gives 0 to one that says nothing."""
    above = (objects.get(CompositePodGroup, name) for name in ancestors(group, objects))
    for each in filter(None, (group, *above)):
        if each.spec.priority_class_name or each.spec.priority or each.spec.preemption_policy == "Never":
            return each
    return None


def _source(kind: type, name: str) -> str:
    return f"{kind.__name__} {KUBERNETES}:{name}"


def _substance(group: Group) -> object:
    return group.spec, group.metadata.annotations, group.metadata.uid, group.metadata.creation_timestamp
