"""The spellings of a gang."""

import re
from collections.abc import Callable, Iterable, Iterator

from roadstead.cluster.changes import Change
from roadstead.model.objects import Objects
from roadstead.model.pod import Pod
from roadstead.model.selectors import check_range
from roadstead.placement.likeness import likeness_of
from roadstead.wire import key_of
from roadstead.wire.errors import quoted
from roadstead.workloads.denials import Cause, Denial
from roadstead.workloads.model import ONLY_SET, POD, Workload, WorkloadSpec
from roadstead.workloads.status import WorkloadRef
from roadstead_schemas import kueue
from roadstead_schemas.gangs import COSCHEDULING, KUBERNETES, VOLCANO, GroupPolicy, PodGroup
from roadstead_schemas.meta import Object

MAX_MEMBERS = 100_000
GROUP_NAME = "kueue.x-k8s.io/pod-group-name"

_TOTAL_COUNT = "kueue.x-k8s.io/pod-group-total-count"
_ROLE_HASH = "kueue.x-k8s.io/role-hash"
_OLD_LABEL = "pod-group.scheduling.sigs.k8s.io"
_OLD_NAME, _OLD_MINIMUM = f"{_OLD_LABEL}/name", f"{_OLD_LABEL}/min-available"
_COSCHEDULING_LABELS = ("scheduling.x-k8s.io/pod-group", _OLD_LABEL, _OLD_NAME)
_VOLCANO_ANNOTATIONS = ("scheduling.k8s.io/group-name", "scheduling.volcano.sh/group-name")
_VOLCANO_TASK = "volcano.sh/task-spec"
_LABELS = frozenset({GROUP_NAME, *_COSCHEDULING_LABELS})
_ANNOTATIONS = frozenset({GROUP_NAME, *_VOLCANO_ANNOTATIONS})
_COUNT = re.compile(r"\s*\+?0*([0-9]{1,6})\s*")


def gang_ref(pod: Pod) -> WorkloadRef | None:
    labels, annotations, spec = pod.labels, pod.metadata.annotations, pod.shape.spec
    unmarked = _LABELS.isdisjoint(labels) and _ANNOTATIONS.isdisjoint(annotations)
    if unmarked and spec.workload_ref is None and spec.scheduling_group is None:
        return None
    if name := annotations.get(GROUP_NAME) or labels.get(GROUP_NAME):
        return _exact_ref(pod, name)
    if name := next(filter(None, map(labels.get, _COSCHEDULING_LABELS)), ""):
        if _OLD_MINIMUM not in labels:
            return _group_ref(pod, name, COSCHEDULING)
        count, problem = _count(labels[_OLD_MINIMUM], f"label {_OLD_MINIMUM}")
        return WorkloadRef(
            f"PodGroup:{pod.namespace}/{name}", priority=pod.priority, count=count, problem=problem
        )
    if name := next(filter(None, map(annotations.get, _VOLCANO_ANNOTATIONS)), ""):
        return _group_ref(pod, name, VOLCANO)
    if spec.scheduling_group is not None and spec.scheduling_group.pod_group_name:
        return _group_ref(pod, spec.scheduling_group.pod_group_name, KUBERNETES)
    if (reference := spec.workload_ref) is not None and reference.name:
        name = ".".join(filter(None, (reference.name, reference.pod_group, reference.pod_group_replica_key)))
        source = f"Workload {KUBERNETES}:{pod.namespace}/{reference.name}"
        key = f"PodGroup:{pod.namespace}/{name}"
        return WorkloadRef(key, priority=pod.priority, source=source, part=reference.pod_group)
    return None


def gang_spec(workload: Workload, objects: Objects) -> WorkloadSpec:
    """What the refs say, for a gang or a lone pod. A policy adds the queue."""
    status, ref = workload.status, workload.status.ref
    kind, _, name = workload.key.partition(":")
    spec = WorkloadSpec(kind=kind, name=name, priority=ref.priority)
    if kind == POD:
        member = workload.members.get(name)
        spec.uid = member.pod.uid if member else status.uid
        return spec
    spec.priority = max((each.priority for each in workload.refs), default=ref.priority)
    spec.size = ref.count
    problem = _disagreement(workload.refs) or (ref.source and _read_source(spec, ref, objects))
    spec.size = max(spec.size - sum(status.succeeded.values()), 0)
    spec.set_sizes = {pod_set: n - status.succeeded.get(pod_set, 0) for pod_set, n in spec.set_sizes.items()}
    spec.most = spec.size if ref.exact else None
    spec.obstacle = problem or None
    return spec


def stated_size(ref: WorkloadRef, objects: Objects) -> int | None:
    """None while the object that states it is missing."""
    spec = WorkloadSpec(kind="", name="", size=ref.count)
    return None if ref.source and _read_source(spec, ref, objects) else spec.size


def gang_pod_set(pod: Pod, ref: WorkloadRef) -> str:
    if ref.key.startswith(f"{POD}:"):
        return ONLY_SET
    if ref.exact:
        return pod.annotations.get(_ROLE_HASH) or likeness_of(pod)
    return pod.annotations.get(_VOLCANO_TASK) or pod.labels.get(_VOLCANO_TASK) or likeness_of(pod)


def source_of(change: Change) -> str | None:
    """As refs name it, if the change is to an object that states the size of gangs."""
    manifest = change.new or change.old
    group = manifest.api_version.rpartition("/")[0] or manifest.api_groups[0]
    if isinstance(manifest, PodGroup) or (isinstance(manifest, kueue.Workload) and group == KUBERNETES):
        return f"{change.topic} {group}:{manifest.metadata.namespace or 'default'}/{manifest.metadata.name}"
    return None


def not_honoured(manifest: Object, fields: list[str]) -> str:
    name = quoted(key_of(manifest).rpartition(":")[2])
    return f"{type(manifest).__name__} {name}: not honoured, and so ignored: {', '.join(fields)}"


def check_group(manifest: Object, objects: Objects, warn: Callable[[str], None]) -> None:
    for path, count in _counts_in(manifest):
        check_range(count, 0, MAX_MEMBERS, path)
    if isinstance(manifest, PodGroup):
        group, known = manifest.spec, objects.get(PodGroup, key_of(manifest))
        check_range(group.schedule_timeout_seconds or 0, 0, 10**9, "spec.scheduleTimeoutSeconds")
        given = {"minResources": group.min_resources, "queue": group.queue not in ("", "default")}
        if (ignored := [f"spec.{name}" for name in given if given[name]]) and (
            not known or known.spec != group
        ):
            warn(not_honoured(manifest, ignored))


def _group_ref(pod: Pod, name: str, group: str) -> WorkloadRef:
    key = f"{pod.namespace}/{name}"
    return WorkloadRef(f"PodGroup:{key}", priority=pod.priority, source=f"PodGroup {group}:{key}")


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


def _disagreement(refs: Iterable[WorkloadRef]) -> Denial | None:
    if problems := [ref.problem for ref in refs if ref.problem]:
        return Denial(Cause.InvalidGroup, (min(problems),))
    for what, values in (("queue", {ref.queue for ref in refs}), ("size", {str(ref.count) for ref in refs})):
        if len(values) > 1:
            return disagreement(what, values)
    return None


def disagreement(what: str, values: Iterable[str]) -> Denial:
    return Denial(Cause.MembersDisagree, (what, ", ".join(map(quoted, sorted(values)[:3]))))


def _read_source(spec: WorkloadSpec, ref: WorkloadRef, objects: Objects) -> Denial | None:
    """Fills in the size, or returns what is wrong."""
    kind, _, key = ref.source.partition(" ")
    name = key.partition(":")[2]
    if kind == "PodGroup" and (group := objects.get(PodGroup, key)):
        stated, spec.uid = group.spec, group.metadata.uid
        spec.size = _minimum(stated.scheduling_policy) if stated.scheduling_policy else stated.min_member
        spec.set_sizes = stated.min_task_member
        spec.size = max(spec.size, sum(stated.min_task_member.values()))
        spec.timeout_ms = 1000 * stated.schedule_timeout_seconds if stated.schedule_timeout_seconds else None
        return None
    if kind == "Workload" and (listed := objects.get(kueue.Workload, key)):
        for each in listed.spec.pod_groups:
            if each.name == ref.part:
                spec.size = _minimum(each.policy)
                return None
        return Denial(Cause.InvalidGroup, (f"{kind} {quoted(name)} has no pod group {quoted(ref.part)}",))
    spec.missing = (f"{kind} {name}",)
    return Denial(Cause.GroupNotFound, (kind, name))


def _minimum(policy: GroupPolicy) -> int:
    return policy.gang.min_count if policy.gang else 0


def _counts_in(manifest: Object) -> Iterator[tuple[str, int]]:
    if isinstance(manifest, PodGroup):
        spec = manifest.spec
        yield "spec.minMember", spec.min_member
        yield from ((f"spec.minTaskMember.{task}", count) for task, count in spec.min_task_member.items())
        yield "spec.schedulingPolicy.gang.minCount", _minimum(spec.scheduling_policy or GroupPolicy())
    elif isinstance(manifest, kueue.Workload):
        for index, each in enumerate(manifest.spec.pod_groups):
            yield f"spec.podGroups[{index}].policy.gang.minCount", _minimum(each.policy)
