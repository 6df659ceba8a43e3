"""What a pod's PodGroup, and the composite groups above that, ask of the topology."""

from collections.abc import Iterator

import msgspec

from roadstead.model.objects import Objects
from roadstead.model.pod import Pod
from roadstead.model.selectors import check_choice, matches, parse_selector
from roadstead.model.topology_request import ANY_TIER, Source, TopologyRequest
from roadstead.wire.errors import InvalidFieldError
from roadstead.workloads.kinds.composites import Group, ancestors, name_of, parent_of, unit_of
from roadstead.workloads.kinds.pod_group import gang_ref
from roadstead.workloads.kinds.terms import find_group
from roadstead_schemas.gangs import CompositePodGroup, PodGroup
from roadstead_schemas.meta import Object
from roadstead_schemas.topology import NetworkTopology


def check_group_topology(manifest: Object) -> None:
    if isinstance(manifest, Group):
        for index, each in enumerate(manifest.spec.scheduling_constraints.topology):
            if not each.key:
                raise InvalidFieldError(f"spec.schedulingConstraints.topology[{index}].key", "is missing")
    if isinstance(manifest, PodGroup):
        _check_network(manifest.spec.network_topology, "spec")
        for index, policy in enumerate(manifest.spec.sub_group_policy):
            _check_network(policy.network_topology, path := f"spec.subGroupPolicy[{index}]")
            parse_selector(policy.label_selector, f"{path}.labelSelector")


def groups_of(pod: Pod, objects: Objects) -> tuple[tuple[str, TopologyRequest], ...]:
    """The groups that it must share a domain with, the widest first."""
    groups = groups_around(pod, objects)
    return tuple(each for group in groups for each in _requests(group, pod, objects)) if groups else ()


def terms_digest(pod: Pod, objects: Objects) -> tuple[bytes, ...]:
    """Equal for pods whose groups ask for the same."""
    return tuple(
        msgspec.json.encode(terms)
        for group in groups_around(pod, objects)
        for terms in _terms(group)
        if terms
    )


def _check_network(network: NetworkTopology | None, path: str) -> None:
    if network is not None:
        check_choice(network.mode, ("hard", "soft"), f"{path}.networkTopology.mode")


def groups_around(pod: Pod, objects: Objects) -> list[Group]:
    ref = gang_ref(pod) if objects.of(PodGroup) else None
    if ref is None or (group := find_group(ref.source, objects)) is None:
        return []
    above = (objects.get(CompositePodGroup, name) for name in reversed(ancestors(group, objects)))
    return [*filter(None, above), group]


def _terms(group: Group) -> Iterator[object]:
    yield group.spec.scheduling_constraints.topology
    if isinstance(group, PodGroup):
        yield from (group.spec.network_topology, group.spec.sub_group_policy)


def _requests(group: Group, pod: Pod, objects: Objects) -> Iterator[tuple[str, TopologyRequest]]:
    """No name of an object or of a leader's group has a space in it."""
    name = f"{type(group).__name__} {name_of(group)}"
    for constraint in group.spec.scheduling_constraints.topology:
        split = objects.derived(_split_composites, PodGroup, CompositePodGroup)
        is_split = isinstance(group, CompositePodGroup) and name_of(group) in split
        problem = f"{name} has schedulingConstraints, but its children do not all start together"
        yield name, TopologyRequest(constraint.key, source=Source.NODE_LABEL, problem=problem * is_split)
    if not isinstance(group, PodGroup):
        return
    if group.spec.network_topology is not None:
        yield name, _network_request(group.spec.network_topology)
    for policy in group.spec.sub_group_policy:
        values = [pod.labels.get(key) for key in policy.match_label_keys]
        is_selected = None not in values and matches(
            parse_selector(policy.label_selector, "") or (), pod.labels
        )
        if is_selected and policy.network_topology is not None:
            yield f"{name} {policy.name} {values}", _network_request(policy.network_topology)
            return


def _split_composites(objects: Objects) -> set[str]:
    """Those whose pods are of several workloads, which know nothing of each other's domains."""
    units: dict[str, set[str]] = {}
    for group in filter(parent_of, objects.of(PodGroup).values()):
        for name in ancestors(group, objects):
            units.setdefault(name, set()).add(unit_of(group, objects).key)
    return {name for name, keys in units.items() if len(keys) > 1}


def _network_request(network: NetworkTopology) -> TopologyRequest:
    if network.mode == "soft":
        return TopologyRequest(preferred=ANY_TIER, source=Source.HYPERNODES)
    tier = network.highest_tier_allowed
    named = network.highest_tier_name or (ANY_TIER if tier is None else str(tier))
    return TopologyRequest(named, source=Source.HYPERNODES)
