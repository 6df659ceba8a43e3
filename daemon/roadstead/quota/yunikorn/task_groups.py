"""An application's task groups make one gang, whose placeholders hold room until its pods come."""

import re
from functools import lru_cache
from typing import Any

import msgspec

from roadstead.model.objects import Objects
from roadstead.model.parser import PodParser
from roadstead.model.pod import Pod
from roadstead.quota.gangs import MOST_MEMBERS
from roadstead.quota.workload import Obstacle, PodSet, Terms, Ticket, Workload
from roadstead.quota.yunikorn.marks import PREFIX, application_of
from roadstead.wire import InvalidFieldError
from roadstead.wire.coercion import coerce
from roadstead.wire.errors import quoted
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


def application_ticket(pod: Pod) -> Ticket | None:
    """Its `part` is the pod's declaration, if it has one: a line of parameters, and then the groups."""
    annotations = pod.annotations
    if not (annotations.get(GROUP_NAME) or annotations.get(_GROUPS)) or not (name := application_of(pod)):
        return None
    groups, parameters = annotations.get(_GROUPS), " ".join(annotations.get(_PARAMETERS, "").split())
    part = f"{parameters}\n{groups}" if groups else ""
    return Ticket(f"{APPLICATION}:{pod.namespace}/{name}", priority=pod.priority, part=part)


def application_terms(workload: Workload) -> Terms:
    """With no declaration, or once its placeholders have timed out, its pods are admitted one by one."""
    past, tickets = workload.history, workload.tickets or [workload.history.ticket]
    priority = max(each.priority for each in tickets)
    name = workload.key.partition(":")[2]
    terms = Terms(kind=APPLICATION, name=name, priority=priority, size=0, most=None)
    parameters, _, groups = max(each.part for each in tickets).partition("\n")
    if len(queues := sorted({each.queue for each in tickets} - {""})) > 1:
        listed = ", ".join(map(quoted, queues[:3]))
        terms.obstacle = Obstacle("members", f"the members disagree on its queue: {listed}")
    if past.lapsed and "gangSchedulingStyle=Hard" in parameters.split():
        terms.drain = TIMED_OUT
        terms.obstacle = Obstacle("members", "its pods did not all come before its placeholders timed out")
    if past.lapsed or not groups or not workload.members:
        return terms
    scheduler = next(iter(workload.members.values())).pod.spec.scheduler_name
    try:
        sets = _placeholders(groups, workload.namespace, priority, scheduler)
    except InvalidFieldError as error:
        terms.obstacle = Obstacle("members", f"its annotation {_GROUPS} cannot be used: {error}")
        return terms
    terms.sets = tuple(s._replace(size=max(s.size - past.succeeded.get(s.name, 0), 0)) for s in sets)
    terms.size = sum(each.size for each in terms.sets)
    terms.sets = terms.sets if terms.size else ()
    timeout = _TIMEOUT.search(parameters)
    terms.timeout_ms = 1000 * (int(timeout[1]) if timeout else _DEFAULT_TIMEOUT_SECONDS)
    terms.holds_lapse = terms.trades_seats = True
    return terms


@lru_cache(maxsize=256)
def _placeholders(text: str, namespace: str, priority: int, scheduler: str) -> tuple[PodSet, ...]:
    try:
        layout = tuple[_TaskGroup, ...]
        groups = msgspec.convert(coerce(msgspec.json.decode(text), layout), layout)
        if len({group.name for group in groups}) < len(groups):
            raise InvalidFieldError("name", "two groups have the same")
        sizes = [group.min_member for group in groups]
        if min(sizes, default=0) < 0 or sum(sizes) > MOST_MEMBERS:
            raise InvalidFieldError("minMember", f"none may be negative, nor their sum above {MOST_MEMBERS}")
        return tuple(
            PodSet(group.name, _template(group, namespace, priority, scheduler), group.min_member)
            for group in groups
        )
    except msgspec.ValidationError as error:
        raise InvalidFieldError.from_validation(error) from None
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
