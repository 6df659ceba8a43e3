"""The spellings of a gang."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress

from roadstead.model.objects import Objects
from roadstead.model.pod import Pod
from roadstead.model.quantity import parse_all_thousandths
from roadstead.model.selectors import check_range
from roadstead.model.shape import HIGHEST_PRIORITY, LOWEST_PRIORITY
from roadstead.placement.likeness import likeness_of
from roadstead.wire import key_of
from roadstead.wire.durations import parse_duration
from roadstead.wire.errors import quoted
from roadstead.workloads.denials import Cause, Denial
from roadstead.workloads.kinds.composites import Group, is_indivisible
from roadstead.workloads.kinds.links import KOORDINATOR, composite_unit, has_links, joint_terms, linked_ref
from roadstead.workloads.kinds.terms import (
    GroupPriority,
    find_group,
    group_source,
    minimum_of,
    priority_of,
    terms_of,
)
from roadstead.workloads.model import ONLY_SET, POD, Workload, WorkloadSpec
from roadstead.workloads.status import WorkloadRef
from roadstead_schemas import kueue
from roadstead_schemas.gangs import (
    COSCHEDULING,
    KAI,
    KUBERNETES,
    VOLCANO,
    CompositePodGroup,
    GroupPolicy,
    PodGroup,
)
from roadstead_schemas.meta import Object

MAX_MEMBERS = 100_000
GROUP_NAME = "kueue.x-k8s.io/pod-group-name"
VOLCANO_ANNOTATIONS = ("scheduling.k8s.io/group-name", "scheduling.volcano.sh/group-name")

_TOTAL_COUNT = "kueue.x-k8s.io/pod-group-total-count"
_ROLE_HASH = "kueue.x-k8s.io/role-hash"
_OLD_LABEL = "pod-group.scheduling.sigs.k8s.io"
_OLD_NAME, _OLD_MINIMUM = f"{_OLD_LABEL}/name", f"{_OLD_LABEL}/min-available"
COSCHEDULING_LABELS = ("scheduling.x-k8s.io/pod-group", _OLD_LABEL, _OLD_NAME)
_KOORDINATOR_NAME, _KOORDINATOR_MINIMUM = f"{KOORDINATOR}name", f"{KOORDINATOR}min-available"
_WAITING_TIME = f"{KOORDINATOR}waiting-time"
_VOLCANO_TASK = "volcano.sh/task-spec"
_KAI_NAME, _KAI_SUBGROUP = "pod-group-name", "kai.scheduler/subgroup-name"
_LABELS = frozenset({GROUP_NAME, *COSCHEDULING_LABELS})
_ANNOTATIONS = frozenset({GROUP_NAME, *VOLCANO_ANNOTATIONS, _KOORDINATOR_NAME, _KAI_NAME})
_COUNT = re.compile(r"\s*\+?0*([0-9]{1,6})\s*")


def gang_ref(pod: Pod) -> WorkloadRef | None:
    """As the pod alone has it. See `workload_ref`."""
    labels, annotations, spec = pod.labels, pod.metadata.annotations, pod.shape.spec
    unmarked = _LABELS.isdisjoint(labels) and _ANNOTATIONS.isdisjoint(annotations)
    if unmarked and spec.workload_ref is None and spec.scheduling_group is None:
        return None
    if name := annotations.get(GROUP_NAME) or labels.get(GROUP_NAME):
        return _exact_ref(pod, name)
    if name := _first(labels, COSCHEDULING_LABELS) or annotations.get(_KOORDINATOR_NAME):
        return _coscheduling_ref(pod, name)
    if name := _first(annotations, VOLCANO_ANNOTATIONS):
        return _group_ref(pod, name, VOLCANO)
    if spec.scheduling_group is not None and spec.scheduling_group.pod_group_name:
        return _group_ref(pod, spec.scheduling_group.pod_group_name, KUBERNETES)
    if (reference := spec.workload_ref) is not None and reference.name:
        name = ".".join(filter(None, (reference.name, reference.pod_group, reference.pod_group_replica_key)))
        source = f"Workload {KUBERNETES}:{pod.namespace}/{reference.name}"
        key = f"PodGroup:{pod.namespace}/{name}"
        return WorkloadRef(key, priority=pod.priority, source=source, part=reference.pod_group)
    return _group_ref(pod, name, KAI) if (name := annotations.get(_KAI_NAME)) else None


def workload_ref(pod: Pod, objects: Objects) -> WorkloadRef | None:
    """To the pod's gang, or to the workload that this makes with the gangs that it is linked to."""
    ref = gang_ref(pod)
    return ref and linked_ref(pod, ref, objects)


def template_ref(template: Pod) -> WorkloadRef | None:
    """With only the links that the template itself states, so that it stays true whatever objects come."""
    return workload_ref(template, Objects())


def group_priority(pod: Pod, objects: Objects) -> GroupPriority | None:
    ref = gang_ref(pod) if objects.of(PodGroup) else None
    group = ref and find_group(ref.source, objects)
    return priority_of(group, objects) if group else None


def gang_spec(workload: Workload, objects: Objects) -> WorkloadSpec:
    """What the refs say, for a gang or a lone pod. A policy adds the queue."""
    status, ref = workload.status, workload.status.ref
    kind, _, name = workload.key.partition(":")
    spec = WorkloadSpec(kind=kind, name=name, priority=ref.priority)
    if kind == POD:
        member = workload.members.get(name)
        spec.uid = member.pod.uid if member else status.uid
        return spec
    unit = composite_unit(ref, objects)
    terms = joint_terms(workload, unit, objects) if ref.gang else terms_of(ref, objects)
    spec.priority = max((each.priority for each in workload.refs), default=ref.priority)
    spec.size = max(terms.size - sum(status.succeeded.values()), 0)
    spec.set_sizes = {pod_set: n - status.succeeded.get(pod_set, 0) for pod_set, n in terms.set_sizes.items()}
    spec.most = spec.size if ref.exact else None
    spec.uid, spec.timeout_ms = terms.uid, terms.timeout_ms or _waiting_ms(workload)
    spec.min_resources, spec.is_indivisible = terms.min_resources, terms.is_indivisible
    spec.after = unit.after if unit else ""
    spec.sources = (*terms.sources, spec.after) if spec.after else terms.sources
    spec.obstacle = _disagreement(workload.refs) or (unit and unit.problem) or terms.problem
    if spec.obstacle and spec.obstacle.cause in (Cause.GroupNotFound, Cause.NotFound):
        spec.missing = (" ".join(spec.obstacle.about),)
    return spec


def stated_size(ref: WorkloadRef, objects: Objects) -> int | None:
    """None while the object that states it is missing, and for a gang that does not start by itself."""
    terms, group = terms_of(ref, objects), find_group(ref.source, objects)
    is_linked = ref.gang or (group and has_links(group))
    return None if terms.problem or is_linked else terms.size


def gang_pod_set(pod: Pod, ref: WorkloadRef) -> str:
    if ref.key.startswith(f"{POD}:"):
        return ONLY_SET
    if ref.exact:
        return pod.annotations.get(_ROLE_HASH) or likeness_of(pod)
    task = pod.annotations.get(_VOLCANO_TASK) or _first(pod.labels, (_VOLCANO_TASK, _KAI_SUBGROUP))
    return ref.gang or task or likeness_of(pod)


def not_honoured(manifest: Object, fields: list[str]) -> str:
    name = quoted(key_of(manifest).rpartition(":")[2])
    return f"{type(manifest).__name__} {name}: not honoured, and so ignored: {', '.join(fields)}"


def check_group(manifest: Object, objects: Objects, warn: Callable[[str], None]) -> None:
    for path, count in _counts_in(manifest):
        check_range(count, 0, MAX_MEMBERS, path)
    if not isinstance(manifest, Group):
        return
    check_range(manifest.spec.priority or 0, LOWEST_PRIORITY, HIGHEST_PRIORITY, "spec.priority")
    if isinstance(manifest, PodGroup):
        group = manifest.spec
        check_range(group.schedule_timeout_seconds or 0, 0, 10**9, "spec.scheduleTimeoutSeconds")
        parse_all_thousandths(group.min_resources, "spec.minResources")
        given = {
            "queue": group.queue not in ("", "default"),
            "preemptibility": group.preemptibility == "non-preemptible",
        }
    else:
        given = {"disruptionMode": is_indivisible(manifest) and not manifest.spec.scheduling_policy.gang}
    known = objects.get(type(manifest), key_of(manifest))
    if (ignored := [f"spec.{name}" for name in given if given[name]]) and (
        not known or known.spec != manifest.spec
    ):
        warn(not_honoured(manifest, ignored))


def _first(marks: Mapping[str, str], keys: Iterable[str]) -> str | None:
    return next(filter(None, map(marks.get, keys)), None)


def _group_ref(pod: Pod, name: str, api_group: str) -> WorkloadRef:
    key = f"{pod.namespace}/{name}"
    return WorkloadRef(f"PodGroup:{key}", priority=pod.priority, source=group_source(api_group, key))


def _coscheduling_ref(pod: Pod, name: str) -> WorkloadRef:
    if _OLD_MINIMUM in pod.labels:
        count, problem = _count(pod.labels[_OLD_MINIMUM], f"label {_OLD_MINIMUM}")
    elif _KOORDINATOR_MINIMUM in pod.annotations:
        count, problem = _count(pod.annotations[_KOORDINATOR_MINIMUM], f"annotation {_KOORDINATOR_MINIMUM}")
    else:
        return _group_ref(pod, name, COSCHEDULING)
    return WorkloadRef(
        f"PodGroup:{pod.namespace}/{name}", priority=pod.priority, count=count, problem=problem
    )


def _waiting_ms(workload: Workload) -> int | None:
    """As in Koordinator, the first pod's word counts, and one that is no duration is passed over."""
    first = next(iter(workload.members.values()), None)
    if first is not None and (text := first.pod.annotations.get(_WAITING_TIME)):
        with suppress(ValueError):
            return round(1000 * parse_duration(text).total_seconds())
    return None


def _exact_ref(pod: Pod, name: str) -> WorkloadRef:
    annotations = pod.annotations
    count, problem = _count(annotations.get(_TOTAL_COUNT), f"annotation {_TOTAL_COUNT}")
    return WorkloadRef(
        f"Workload:{pod.namespace}/{name}",
        priority=pod.priority,
        count=count,
        exact=True,
        fast=annotations.get("kueue.x-k8s.io/pod-group-fast-admission") == "true",
        serving=annotations.get("kueue.x-k8s.io/pod-group-serving") == "true",
        final=annotations.get("kueue.x-k8s.io/retriable-in-group") == "false",
        problem=problem,
    )


def _count(text: str | None, place: str) -> tuple[int, str]:
    if text is None:
        return 1, f"a member lacks the {place}"
    digits = _COUNT.fullmatch(text)
    if digits and 1 <= int(digits[1]) <= MAX_MEMBERS:
        return int(digits[1]), ""
    return 1, f"a member's {place} is {quoted(text)}, not a whole number from 1 to {MAX_MEMBERS}"


def _disagreement(refs: Collection[WorkloadRef]) -> Denial | None:
    if problems := [ref.problem for ref in refs if ref.problem]:
        return Denial(Cause.InvalidGroup, (min(problems),))
    if len(queues := {ref.queue for ref in refs}) > 1:
        return disagreement("queue", queues)
    sizes: dict[str, set[str]] = {}
    for ref in refs:
        sizes.setdefault(ref.gang, set()).add(str(ref.count))
    return next((disagreement("size", sizes[gang]) for gang in sorted(sizes) if len(sizes[gang]) > 1), None)


def disagreement(what: str, values: Iterable[str]) -> Denial:
    return Denial(Cause.MembersDisagree, (what, ", ".join(map(quoted, sorted(values)[:3]))))


def _counts_in(manifest: Object) -> Iterator[tuple[str, int]]:
    if isinstance(manifest, PodGroup):
        spec = manifest.spec
        yield "spec.minMember", spec.min_member
        yield from ((f"spec.minTaskMember.{task}", count) for task, count in spec.min_task_member.items())
        yield "spec.schedulingPolicy.gang.minCount", minimum_of(spec.scheduling_policy or GroupPolicy())
        yield from (
            (f"spec.subGroups[{n}].minMember", each.min_member) for n, each in enumerate(spec.sub_groups)
        )
    elif isinstance(manifest, CompositePodGroup) and (gang := manifest.spec.scheduling_policy.gang):
        yield "spec.schedulingPolicy.gang.minGroupCount", gang.min_group_count
    elif isinstance(manifest, kueue.Workload):
        for index, each in enumerate(manifest.spec.pod_groups):
            yield f"spec.podGroups[{index}].policy.gang.minCount", minimum_of(each.policy)
