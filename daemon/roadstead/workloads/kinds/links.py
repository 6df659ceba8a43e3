"""Gangs that start together, as Koordinator's links or a composite group have it.

They are one workload, in which each gang is a pod set with a minimum of its own.
"""

import re
from collections import Counter
from contextlib import suppress
from functools import lru_cache

import msgspec
from msgspec.structs import replace

from roadstead.model.objects import Objects
from roadstead.model.pod import Pod
from roadstead.wire.errors import quoted
from roadstead.workloads.denials import Cause, Denial
from roadstead.workloads.kinds.composites import Unit, is_indivisible, name_of, parent_of, unit_of
from roadstead.workloads.kinds.terms import Terms, find_group, group_source, terms_of
from roadstead.workloads.model import Workload
from roadstead.workloads.status import WorkloadRef
from roadstead_schemas.gangs import COSCHEDULING, KUBERNETES, PodGroup

KOORDINATOR = "gang.scheduling.koordinator.sh/"

_GROUPS, _TOPOLOGY = f"{KOORDINATOR}groups", f"{KOORDINATOR}network-topology-spec"
_NAME = re.compile(r"[\w.-]{1,63}/[\w.-]{1,253}")
_MAX_LINKS = 256


def linked_ref(pod: Pod, ref: WorkloadRef, objects: Objects) -> WorkloadRef:
    """`ref` is to the pod's own gang."""
    if ref.exact:
        return ref
    own, group = ref.key.partition(":")[2], find_group(ref.source, objects)
    if group is not None and parent_of(group):
        unit = unit_of(group, objects)
        return replace(ref, key=unit.key, gang=own) if unit.composites else ref
    stated = group.metadata.annotations if group else {}
    if "MustGather" in (stated.get(_TOPOLOGY) or pod.annotations.get(_TOPOLOGY, "")):
        return replace(ref, problem=f"MustGather in the annotation {_TOPOLOGY} is not supported")
    if not (text := stated.get(_GROUPS) or pod.annotations.get(_GROUPS)):
        return ref
    if (links := _links(text, own)) is None:
        expected = f'a list of up to {_MAX_LINKS} gangs, such as ["default/a", "default/b"]'
        return replace(ref, problem=f"the annotation {_GROUPS} is {quoted(text)}, not {expected}")
    if len(links) == 1:
        return ref
    namespace = links[0].partition("/")[0]
    name = "+".join([links[0], *(each.removeprefix(f"{namespace}/") for each in links[1:])])
    return replace(ref, key=f"PodGroup:{name}", gang=own, links=links)


def has_links(group: PodGroup) -> bool:
    text = group.metadata.annotations.get(_GROUPS)
    return bool(parent_of(group) or (text and _links(text, name_of(group)) != (name_of(group),)))


def composite_unit(ref: WorkloadRef, objects: Objects) -> Unit | None:
    group = find_group(ref.source, objects)
    return unit_of(group, objects) if group is not None and parent_of(group) else None


def joint_terms(workload: Workload, unit: Unit | None, objects: Objects) -> Terms:
    """Of a workload whose refs name their own gangs."""
    status, present = workload.status, {ref.gang: ref for ref in sorted(workload.refs, reverse=True)}
    names = status.ref.links or [name_of(each) for each in (unit.groups if unit else ())] or sorted(present)
    api_group = COSCHEDULING if status.ref.links else KUBERNETES
    gangs = {
        name: terms_of(present.get(name) or WorkloadRef(name, source=group_source(api_group, name)), objects)
        for name in names
    }
    problem = next((each.problem for name, each in gangs.items() if each.problem and name in present), None)
    absent = [name for name in names if name not in present and name not in status.succeeded]
    if absent and workload.admission is None:
        problem = problem or Denial(Cause.LinkedGangAbsent, (absent[0],))
    composites = unit.composites if unit else []
    # A gang's spare pods that have succeeded do not stand in for another's.
    sizes = {name: max(each.size, 1, status.succeeded.get(name, 0)) for name, each in gangs.items()}
    return Terms(
        size=sum(sizes.values()),
        set_sizes=sizes,
        uid=composites[0].metadata.uid if composites else None,
        timeout_ms=max((each.timeout_ms for each in gangs.values() if each.timeout_ms), default=None),
        min_resources=sum((Counter(each.min_resources) for each in gangs.values()), Counter()),
        is_indivisible=any(each.is_indivisible for each in gangs.values())
        or any(map(is_indivisible, composites)),
        sources=tuple(dict.fromkeys(source for each in gangs.values() for source in each.sources)),
        problem=problem,
    )


@lru_cache(maxsize=256)
def _links(text: str, own: str) -> tuple[str, ...] | None:
    """Sorted, so that all who list the same gangs come to the same workload, and nobody else does."""
    with suppress(msgspec.DecodeError):
        names = msgspec.json.decode(text, type=list[str])
        if len(names) <= _MAX_LINKS and all(map(_NAME.fullmatch, names)):
            return tuple(sorted({own, *names}))
    return None
