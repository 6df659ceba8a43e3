"""The spellings of a gang, and the policy for gangs that name no queue."""

import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from roadstead.cluster.changes import Change
from roadstead.model.objects import Objects
from roadstead.model.pod import Pod
from roadstead.model.selectors import check_range
from roadstead.quota.books import Leaf, Tree
from roadstead.quota.policy import Policy, Service, Surroundings
from roadstead.quota.roles import likeness_of
from roadstead.quota.verdicts import Verdict
from roadstead.quota.workload import ONLY_SET, POD, Obstacle, Terms, Ticket, Workload
from roadstead.wire import key_of
from roadstead.wire.errors import quoted
from roadstead_schemas import kueue
from roadstead_schemas.gangs import COSCHEDULING, KUBERNETES, VOLCANO, GroupPolicy, PodGroup
from roadstead_schemas.meta import Object

if TYPE_CHECKING:
    from roadstead.quota.desk import Desk
    from roadstead.quota.planner import Planner

MOST_MEMBERS = 100_000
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


def gang_ticket(pod: Pod) -> Ticket | None:
    labels, annotations, spec = pod.labels, pod.metadata.annotations, pod.shape.spec
    unmarked = _LABELS.isdisjoint(labels) and _ANNOTATIONS.isdisjoint(annotations)
    if unmarked and spec.workload_ref is None and spec.scheduling_group is None:
        return None
    if name := annotations.get(GROUP_NAME) or labels.get(GROUP_NAME):
        return _exact_ticket(pod, name)
    if name := next(filter(None, map(labels.get, _COSCHEDULING_LABELS)), ""):
        if _OLD_MINIMUM not in labels:
            return _group_ticket(pod, name, COSCHEDULING)
        count, problem = _count(labels[_OLD_MINIMUM], f"label {_OLD_MINIMUM}")
        return Ticket(f"PodGroup:{pod.namespace}/{name}", priority=pod.priority, count=count, problem=problem)
    if name := next(filter(None, map(annotations.get, _VOLCANO_ANNOTATIONS)), ""):
        return _group_ticket(pod, name, VOLCANO)
    if spec.scheduling_group is not None and spec.scheduling_group.pod_group_name:
        return _group_ticket(pod, spec.scheduling_group.pod_group_name, KUBERNETES)
    if (reference := spec.workload_ref) is not None and reference.name:
        name = ".".join(filter(None, (reference.name, reference.pod_group, reference.pod_group_replica_key)))
        source = f"Workload {KUBERNETES}:{pod.namespace}/{reference.name}"
        key = f"PodGroup:{pod.namespace}/{name}"
        return Ticket(key, priority=pod.priority, source=source, part=reference.pod_group)
    return None


def gang_terms(workload: Workload, objects: Objects) -> Terms:
    """What the tickets say, for a gang or a lone pod. A policy adds the queue."""
    past, ticket = workload.history, workload.history.ticket
    kind, _, name = workload.key.partition(":")
    terms = Terms(kind=kind, name=name, priority=ticket.priority)
    if kind == POD:
        member = workload.members.get(name)
        terms.uid = member.pod.uid if member else past.uid
        return terms
    terms.priority = max((each.priority for each in workload.tickets), default=ticket.priority)
    terms.size = ticket.count
    problem = _disagreement(workload.tickets) or (ticket.source and _read_source(terms, ticket, objects))
    terms.size = max(terms.size - sum(past.succeeded.values()), 0)
    terms.role_sizes = {role: n - past.succeeded.get(role, 0) for role, n in terms.role_sizes.items()}
    terms.most = terms.size if ticket.exact else None
    if problem:
        terms.obstacle = Obstacle("members", problem)
    return terms


def stated_size(ticket: Ticket, objects: Objects) -> int | None:
    """None while the object that states it is missing."""
    terms = Terms(kind="", name="", size=ticket.count)
    return None if ticket.source and _read_source(terms, ticket, objects) else terms.size


def gang_role(pod: Pod, ticket: Ticket) -> str:
    if ticket.key.startswith(f"{POD}:"):
        return ONLY_SET
    if ticket.exact:
        return pod.annotations.get(_ROLE_HASH) or likeness_of(pod)
    return pod.annotations.get(_VOLCANO_TASK) or pod.labels.get(_VOLCANO_TASK) or likeness_of(pod)


def source_of(change: Change) -> str | None:
    """As tickets name it, if the change is to an object that states the size of gangs."""
    manifest = change.new or change.old
    group = manifest.api_version.rpartition("/")[0] or manifest.api_groups[0]
    if isinstance(manifest, PodGroup) or (isinstance(manifest, kueue.Workload) and group == KUBERNETES):
        return f"{change.topic} {group}:{manifest.metadata.namespace or 'default'}/{manifest.metadata.name}"
    return None


def not_honoured(manifest: Object, fields: list[str]) -> str:
    name = quoted(key_of(manifest).rpartition(":")[2])
    return f"{type(manifest).__name__} {name}: not honoured, and so ignored: {', '.join(fields)}"


class FreeGangs(Policy):
    """One queue with no limits, so that nodes are all that a gang can lack."""

    name = ""

    def __init__(self, surroundings: Surroundings) -> None:
        self._objects = surroundings.objects
        self._warn = surroundings.warn

    def check(self, manifest: Object) -> None:
        for path, count in _counts_in(manifest):
            check_range(count, 0, MOST_MEMBERS, path)
        if isinstance(manifest, PodGroup):
            check_range(manifest.spec.schedule_timeout_seconds or 0, 0, 10**9, "spec.scheduleTimeoutSeconds")
            spec, known = manifest.spec, self._objects.get(PodGroup, key_of(manifest))
            given = {"minResources": spec.min_resources, "queue": spec.queue not in ("", "default")}
            if (ignored := [f"spec.{name}" for name in given if given[name]]) and (
                not known or known.spec != spec
            ):
                self._warn(not_honoured(manifest, ignored))

    def configure(self) -> list[Tree]:
        return [Tree(self, Leaf(""))]

    def ticket_for(self, pod: Pod, gang: Ticket | None) -> Ticket | None:
        return gang

    def terms_of(self, workload: Workload) -> Terms:
        return gang_terms(workload, self._objects)

    def role_of(self, pod: Pod, ticket: Ticket, terms: Terms) -> str:
        return gang_role(pod, ticket)

    def verdict_on(self, workload: Workload, planner: "Planner") -> Verdict:
        return planner.on_nodes_alone(workload)

    def serve(self, tree: Tree, desk: "Desk") -> Service:
        [leaf] = tree.leaves
        while (workload := desk.head(leaf)) is not None:
            yield workload.rank
            if (workload := desk.pop(leaf)) is not None:
                desk.conclude(workload, desk.attempt(workload, desk.planner.on_nodes_alone))


def _group_ticket(pod: Pod, name: str, group: str) -> Ticket:
    key = f"{pod.namespace}/{name}"
    return Ticket(f"PodGroup:{key}", priority=pod.priority, source=f"PodGroup {group}:{key}")


def _exact_ticket(pod: Pod, name: str) -> Ticket:
    annotations = pod.annotations
    count, problem = _count(annotations.get(_TOTAL_COUNT), f"annotation {_TOTAL_COUNT}")
    return Ticket(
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
    if digits and 1 <= int(digits[1]) <= MOST_MEMBERS:
        return int(digits[1]), ""
    return 1, f"a member's {place} is {quoted(text)}, not a whole number from 1 to {MOST_MEMBERS}"


def _disagreement(tickets: Iterable[Ticket]) -> str:
    if problems := [each.problem for each in tickets if each.problem]:
        return min(problems)
    for what, values in (
        ("its queue", {each.queue for each in tickets}),
        ("its size", {str(each.count) for each in tickets}),
    ):
        if len(values) > 1:
            return f"the members disagree on {what}: {', '.join(map(quoted, sorted(values)[:3]))}"
    return ""


def _read_source(terms: Terms, ticket: Ticket, objects: Objects) -> str:
    """Fills in the size, or returns what is wrong."""
    kind, _, key = ticket.source.partition(" ")
    name = f"{kind} {quoted(key.partition(':')[2])}"
    if kind == "PodGroup" and (group := objects.get(PodGroup, key)):
        spec, terms.uid = group.spec, group.metadata.uid
        terms.size = _minimum(spec.scheduling_policy) if spec.scheduling_policy else spec.min_member
        terms.role_sizes = spec.min_task_member
        terms.size = max(terms.size, sum(spec.min_task_member.values()))
        terms.timeout_ms = 1000 * spec.schedule_timeout_seconds if spec.schedule_timeout_seconds else None
        return ""
    if kind == "Workload" and (listed := objects.get(kueue.Workload, key)):
        for each in listed.spec.pod_groups:
            if each.name == ticket.part:
                terms.size = _minimum(each.policy)
                return ""
        return f"{name} has no pod group {quoted(ticket.part)}"
    terms.missing = (f"{kind} {key.partition(':')[2]}",)
    return f"{name} not found"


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
