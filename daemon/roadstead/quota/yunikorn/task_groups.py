"""An application's task groups make one gang, whose placeholders hold room until its pods come."""

import re
from functools import lru_cache
from typing import Any

import msgspec

from roadstead.model.objects import Objects
from roadstead.model.parser import PodParser
from roadstead.model.pod import Pod
from roadstead.quota.yunikorn.marks import PREFIX, application_of
from roadstead.wire import InvalidFieldError
from roadstead.wire.coercion import coerce
from roadstead.workloads.denials import Cause, Denial
from roadstead.workloads.kinds.pod_group import MAX_MEMBERS, disagreement
from roadstead.workloads.model import PodSet, Workload, WorkloadSpec
from roadstead.workloads.status import WorkloadRef
from roadstead_schemas import pods
from roadstead_schemas.meta import ObjectMeta, Part, Quantities

APPLICATION = "Application"
GROUP_NAME = f"{PREFIX}task-group-name"
TIMED_OUT = "PlaceholderTimeout"

_GROUPS, _PARAMETERS = f"{PREFIX}task-groups", f"{PREFIX}schedulingPolicyParameters"
_TIMEOUT = re.compile(r"\bplaceholderTimeoutInSeconds=0*([1-9][0-9]{0,8})\b")
_DEFAULT_TIMEOUT_SECONDS = 900


class _TaskGroup(Part, frozen=True):
    name: str
    min_member: int
    min_resource: Quantities
    labels: dict[str, str] = {}
    node_selector: dict[str, str] = {}
    tolerations: Any = None
    affinity: Any = None
    topology_spread_constraints: Any = None


def application_ref(pod: Pod) -> WorkloadRef | None:
    """Its `part` is the pod's declaration, if it has one: a line of parameters, and then the groups."""
    annotations = pod.annotations
    if not (annotations.get(GROUP_NAME) or annotations.get(_GROUPS)) or not (name := application_of(pod)):
        return None
    groups, parameters = annotations.get(_GROUPS), " ".join(annotations.get(_PARAMETERS, "").split())
    part = f"{parameters}\n{groups}" if groups else ""
    return WorkloadRef(f"{APPLICATION}:{pod.namespace}/{name}", priority=pod.priority, part=part)


def application_spec(workload: Workload) -> WorkloadSpec:
    """With no declaration, or once its placeholders have timed out, its pods are admitted one by one."""
    status, refs = workload.status, workload.refs or [workload.status.ref]
    priority = max(each.priority for each in refs)
    name = workload.key.partition(":")[2]
    spec = WorkloadSpec(kind=APPLICATION, name=name, priority=priority, size=0, most=None)
    parameters, _, groups = max(each.part for each in refs).partition("\n")
    if len(queues := {each.queue for each in refs} - {""}) > 1:
        spec.obstacle = disagreement("queue", queues)
    if status.placeholders_expired and "gangSchedulingStyle=Hard" in parameters.split():
        spec.drain = TIMED_OUT
        spec.obstacle = Denial(Cause.PlaceholderTimeout)
    if status.placeholders_expired or not groups or not workload.members:
        return spec
    scheduler = next(iter(workload.members.values())).pod.spec.scheduler_name
    try:
        sets = _placeholders(groups, workload.namespace, priority, scheduler)
    except InvalidFieldError as error:
        spec.obstacle = Denial(Cause.InvalidGroup, (f"its annotation {_GROUPS} cannot be used: {error}",))
        return spec
    spec.sets = tuple(s._replace(size=max(s.size - status.succeeded.get(s.name, 0), 0)) for s in sets)
    spec.size = sum(each.size for each in spec.sets)
    spec.sets = spec.sets if spec.size else ()
    timeout = _TIMEOUT.search(parameters)
    spec.timeout_ms = 1000 * (int(timeout[1]) if timeout else _DEFAULT_TIMEOUT_SECONDS)
    spec.placeholders_expire = spec.trades_assignments = True
    return spec


@lru_cache(maxsize=256)
def _placeholders(text: str, namespace: str, priority: int, scheduler: str) -> tuple[PodSet, ...]:
    layout, stated = tuple[_TaskGroup, ...], None
    try:
        groups = msgspec.convert(stated := coerce(msgspec.json.decode(text), layout), layout)
        if len({group.name for group in groups}) < len(groups):
            raise InvalidFieldError("name", "two groups have the same")
        sizes = [group.min_member for group in groups]
        if min(sizes, default=0) < 0 or sum(sizes) > MAX_MEMBERS:
            raise InvalidFieldError("minMember", f"none may be negative, nor their sum above {MAX_MEMBERS}")
        return tuple(
            PodSet(group.name, _template(group, namespace, priority, scheduler), group.min_member)
            for group in groups
        )
    except msgspec.ValidationError as error:
        raise InvalidFieldError.from_conversion(error, stated, layout) from None
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        raise InvalidFieldError("", "it is not JSON") from None


def _template(group: _TaskGroup, namespace: str, priority: int, scheduler: str) -> Pod:
    fields = {
        "containers": [{"resources": {"requests": group.min_resource}}],
        "nodeSelector": group.node_selector,
        "tolerations": group.tolerations,
        "affinity": group.affinity,
        "topologySpreadConstraints": group.topology_spread_constraints,
        "priority": priority,
        "schedulerName": scheduler,
    }
    spec = msgspec.convert(coerce(fields, pods.PodSpec), pods.PodSpec)
    manifest = pods.Pod(
        metadata=ObjectMeta(name=group.name, namespace=namespace, labels=group.labels), spec=spec
    )
    return PodParser(Objects()).parse(f"{namespace}/{group.name}", manifest, fill_defaults=False)
