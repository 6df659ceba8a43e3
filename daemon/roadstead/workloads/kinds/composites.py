"""Which PodGroups under a CompositePodGroup start together.

A composite gang needs `minGroupCount` of its children, and takes the oldest. They are one workload. Each
other child is a workload of its own, which waits until that one has started.
"""

from dataclasses import dataclass, field

from roadstead.model.objects import Objects
from roadstead.wire.times import unix_ms
from roadstead.workloads.denials import Cause, Denial
from roadstead_schemas.gangs import KUBERNETES, CompositePodGroup, PodGroup

# Kubernetes allows fewer.
MAX_DEPTH = 8

Group = PodGroup | CompositePodGroup


@dataclass(slots=True)
class Unit:
    """The groups that make one workload."""

    key: str
    # The key of the workload that must have started first.
    after: str = ""
    groups: list[PodGroup] = field(default_factory=list)
    composites: list[CompositePodGroup] = field(default_factory=list)
    problem: Denial | None = None


def name_of(group: Group) -> str:
    return f"{group.metadata.namespace or 'default'}/{group.metadata.name}"


def parent_of(group: Group) -> str:
    """The `namespace/name` of its composite, or the empty string."""
    parent = group.spec.parent_composite_pod_group_name
    return parent and f"{group.metadata.namespace or 'default'}/{parent}"


def ancestors(group: Group, objects: Objects) -> list[str]:
    """Their names, the nearest first. The last may be missing."""
    names: list[str] = []
    found: Group | None = group
    while found is not None and (parent := parent_of(found)) and len(names) <= MAX_DEPTH:
        names.append(parent)
        found = objects.get(CompositePodGroup, parent)
    return names


def unit_of(group: PodGroup, objects: Objects) -> Unit:
    """For a group that has a parent."""
    if unit := objects.derived(_units, PodGroup, CompositePodGroup).get(name_of(group)):
        return unit
    top = ancestors(group, objects)[-1]
    if objects.get(CompositePodGroup, top) is None:
        problem = Denial(Cause.GroupNotFound, (CompositePodGroup.__name__, top))
    else:
        problem = Denial(Cause.InvalidGroup, (f"its composite groups loop, or are over {MAX_DEPTH} deep",))
    return Unit(_key_of(group), groups=[group], problem=problem)


def _units(objects: Objects) -> dict[str, Unit]:
    """By the name of each PodGroup that a root leads to."""
    composites = objects.of(CompositePodGroup).values()
    groups = [each for key, each in objects.of(PodGroup).items() if key.startswith(f"{KUBERNETES}:")]
    everything: list[Group] = [*composites, *groups]
    children: dict[str, list[Group]] = {}
    for child in sorted(filter(parent_of, everything), key=_age):
        children.setdefault(parent_of(child), []).append(child)
    units: dict[str, Unit] = {}

    def visit(group: Group, unit: Unit | None, after: str, depth: int) -> None:
        if isinstance(group, PodGroup):
            unit = units[name_of(group)] = unit or Unit(_key_of(group), after)
            unit.groups.append(group)
            return
        own = children.get(name_of(group), []) if depth < MAX_DEPTH else []
        needed = _needed(group, len(own), is_needed=unit is not None)
        if needed:
            unit = unit or Unit(_key_of(group), after)
            unit.composites.append(group)
            if len(own) < needed:
                unit.problem = Denial(Cause.TooFewGroups, (name_of(group),), f"{len(own)} of the {needed}")
        for index, child in enumerate(own):
            visit(child, unit if index < needed else None, unit.key if unit else after, depth + 1)

    for root in composites:
        if not parent_of(root):
            visit(root, None, "", 0)
    return units


def _needed(composite: CompositePodGroup, children: int, *, is_needed: bool) -> int:
    """One that is no gang counts for its parent once any child runs."""
    if (gang := composite.spec.scheduling_policy.gang) is None:
        return int(is_needed)
    # Only one workload can be evicted as one.
    return max(gang.min_group_count, children if is_indivisible(composite) else 0)


def is_indivisible(group: Group) -> bool:
    mode = group.spec.disruption_mode
    return mode == "PodGroup" if isinstance(mode, str) else mode is not None and mode.all is not None


def _key_of(group: Group) -> str:
    return f"{type(group).__name__}:{name_of(group)}"


def _age(group: Group) -> tuple[int, str]:
    created = group.metadata.creation_timestamp
    return unix_ms(created) if created else 0, f"{name_of(group)}:{type(group).__name__}"
