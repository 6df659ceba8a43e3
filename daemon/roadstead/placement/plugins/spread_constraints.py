"""The spread constraints that apply to a pod: its own, or else the profile's defaults."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from typing import Literal, NamedTuple

from roadstead.cluster.domains import Topology
from roadstead.model.objects import Objects
from roadstead.model.pod_query import PodQuery, Scope
from roadstead.model.selectors import Label, Selector, equal_to, matches
from roadstead.model.topology import HOSTNAME, OWNER_KINDS, ZONE, Spread, owner_selector, parse_spread
from roadstead.plugins import Pod
from roadstead.settings.base import Section
from roadstead.wire import InvalidFieldError
from roadstead.wire.kinds import is_ours
from roadstead_schemas.apps import Service
from roadstead_schemas.meta import LabelSelector, Object
from roadstead_schemas.pods import TopologySpreadConstraint

_MAX_KNOWN = 4096
_SELECTING_KINDS: tuple[type[Object], ...] = (Service, *OWNER_KINDS.values())


class DefaultConstraint(TopologySpreadConstraint, frozen=True, forbid_unknown_fields=True):
    pass


_SYSTEM_DEFAULTS = tuple(
    DefaultConstraint(topology_key=key, max_skew=skew, when_unsatisfiable="ScheduleAnyway")
    for key, skew in ((HOSTNAME, 3), (ZONE, 5))
)


class SpreadArgs(Section, frozen=True, kw_only=True):
    defaulting_type: Literal["System", "List"] = "System"
    default_constraints: tuple[DefaultConstraint, ...] = ()

    def __post_init__(self) -> None:
        listed = self.default_constraints
        if listed and self.defaulting_type == "System":
            raise ValueError("defaultConstraints needs defaultingType: List")
        if any(isinstance(each.label_selector, LabelSelector) for each in listed):
            raise ValueError("defaultConstraints take no labelSelector: it comes from each pod's owners")
        if len({(each.topology_key, each.when_unsatisfiable) for each in listed}) < len(listed):
            raise ValueError("two defaultConstraints have the same topologyKey and whenUnsatisfiable")
        try:
            self.defaults()
        except InvalidFieldError as error:
            raise ValueError(str(error)) from None

    def defaults(self) -> tuple[Spread, ...]:
        listed = _SYSTEM_DEFAULTS if self.defaulting_type == "System" else self.default_constraints
        return tuple(parse_spread(each, f"defaultConstraints[{index}]") for index, each in enumerate(listed))


class Constraint(NamedTuple):
    """A constraint with all that it needs of its pod filled in."""

    query: PodQuery
    topology: Topology
    max_skew: int
    min_domains: int
    # 1 if the pod fits the selector.
    own_count: int


Constraints = tuple[Constraint, ...]


class ConstraintSource:
    """Gives either the hard constraints of a pod or the soft ones."""

    def __init__(self, objects: Objects, args: SpreadArgs, *, hard: bool) -> None:
        self._objects = objects
        self._hard = hard
        self.defaults = tuple(each for each in args.defaults() if each.hard == hard)
        self._defaults_need_keys = args.defaulting_type == "List"
        self._services = objects.of(Service)
        self._service_revision = -1
        # For each namespace, the selectors of its Services under one of their labels.
        self._service_selectors: dict[str, dict[Label, list[Mapping[str, str]]]] = {}
        self._known: dict[Hashable, Constraints] = {}

    def of(self, pod: Pod) -> Constraints:
        shape, owners = pod.shape, pod.metadata.owner_references
        if shape.spread:
            identity: Hashable = (shape, pod.namespace, *pod.labels.items())
        elif self.defaults and (self._services or owners):
            revisions = map(self._objects.revisions.get, _SELECTING_KINDS)
            identity = (shape, pod.namespace, owners, *revisions, *pod.labels.items())
        else:
            return ()
        if (constraints := self._known.get(identity)) is None:
            if len(self._known) >= _MAX_KNOWN:
                self._known.clear()
            constraints = self._known[identity] = self._own(pod) if shape.spread else self._by_default(pod)
        return constraints

    def _own(self, pod: Pod) -> Constraints:
        own = [(each, each.selector_for(pod.labels)) for each in pod.shape.spread if each.hard == self._hard]
        return _filled(pod, own, need_keys=True)

    def _by_default(self, pod: Pod) -> Constraints:
        selector = self._of_services(pod) + self._of_owner(pod)
        if not selector:
            return ()
        return _filled(pod, [(each, selector) for each in self.defaults], need_keys=self._defaults_need_keys)

    def _of_owner(self, pod: Pod) -> Selector:
        owner = pod.controller
        if owner is None or not (kind := OWNER_KINDS.get(owner.kind)) or not is_ours(kind, owner.api_version):
            return ()
        return owner_selector(self._objects.get(kind, f"{pod.namespace}/{owner.name}"))

    def _of_services(self, pod: Pod) -> Selector:
        by_label, labels = self._selectors_in(pod.namespace), pod.labels.items()
        merged: dict[str, str] = {}
        for label in labels:
            for selector in by_label.get(label, ()):
                if selector.items() <= labels:
                    merged |= selector
        return equal_to(merged)

    def _selectors_in(self, namespace: str) -> Mapping[Label, list[Mapping[str, str]]]:
        if self._service_revision != self._objects.revisions[Service]:
            self._service_revision = self._objects.revisions[Service]
            self._service_selectors.clear()
        services = self._objects.in_namespace(Service, namespace)
        if services and namespace not in self._service_selectors:
            by_label = self._service_selectors[namespace] = defaultdict(list)
            for service in services:
                if selector := service.spec.selector:
                    by_label[min(selector.items())].append(selector)
        return self._service_selectors.get(namespace, {})


def _filled(pod: Pod, listed: list[tuple[Spread, Selector | None]], *, need_keys: bool) -> Constraints:
    keys = tuple(spread.topology_key for spread, _ in listed) if need_keys else ()
    shape, scopes = pod.shape, (Scope((pod.namespace,)),)
    constraints = []
    for spread, selector in listed:
        if spread.topology_key == HOSTNAME and not spread.hard:
            topology = Topology(HOSTNAME, keys, by_node=True)
        else:
            rule = shape.node_rule if spread.honours_node_affinity else None
            tolerations = shape.spec.tolerations if spread.honours_taints else None
            topology = Topology(spread.topology_key, keys, rule, tolerations)
        # Here alone, the empty selector counts no pods.
        query = PodQuery(selector or None, scopes, skips_terminating=True)
        own_count = int(matches(selector, pod.labels))
        constraints.append(Constraint(query, topology, spread.max_skew, spread.min_domains, own_count))
    return tuple(constraints)
