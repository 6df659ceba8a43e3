"""A pod's rules about other pods: affinity terms and spread constraints."""

from collections.abc import Mapping
from typing import NamedTuple

from roadstead.model.selectors import Selector, check_choice, check_range, equal_to, parse_selector
from roadstead.wire.errors import InvalidFieldError
from roadstead_schemas.apps import ReplicaSet, ReplicationController, StatefulSet
from roadstead_schemas.meta import Object, Requirement
from roadstead_schemas.pods import PodAffinity, PodAffinityTerm, TopologySpreadConstraint

# The controllers whose pods are spread by default.
HOSTNAME, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
OWNER_KINDS: dict[str, type[Object]] = {
    kind.__name__: kind for kind in (ReplicaSet, StatefulSet, ReplicationController)
}

_LARGEST_COUNT = 2**31 - 1


class PodTerm(NamedTuple):
    topology_key: str
    selector: Selector | None
    namespaces: tuple[str, ...]
    namespace_selector: Selector | None
    match_label_keys: tuple[str, ...]
    mismatch_label_keys: tuple[str, ...]
    # Zero for a required term.
    weight: int

    def selector_for(self, own_labels: Mapping[str, str]) -> Selector | None:
        """The selector with the label keys merged in, unless an API server has already done that."""
        if self.selector is None or not (self.match_label_keys or self.mismatch_label_keys):
            return self.selector
        merged = {requirement.key for requirement in self.selector}
        unmerged = {key: value for key, value in own_labels.items() if key not in merged}
        same = _compared("In", self.match_label_keys, unmerged)
        return self.selector + same + _compared("NotIn", self.mismatch_label_keys, unmerged)


class PodTerms(NamedTuple):
    required: tuple[PodTerm, ...] = ()
    preferred: tuple[PodTerm, ...] = ()


class Spread(NamedTuple):
    topology_key: str
    selector: Selector | None
    match_label_keys: tuple[str, ...]
    max_skew: int
    hard: bool
    min_domains: int
    honours_node_affinity: bool
    honours_taints: bool

    def selector_for(self, own_labels: Mapping[str, str]) -> Selector | None:
        if self.selector is None or not self.match_label_keys:
            return self.selector
        return tuple(dict.fromkeys(self.selector + _compared("In", self.match_label_keys, own_labels)))


NO_TERMS = PodTerms()


def parse_pod_terms(affinity: PodAffinity, path: str) -> PodTerms:
    if not affinity.required and not affinity.preferred:
        return NO_TERMS
    required = [
        _parse_term(term, 0, f"{path}.requiredDuringSchedulingIgnoredDuringExecution[{index}]")
        for index, term in enumerate(affinity.required)
    ]
    preferred = []
    for index, weighted in enumerate(affinity.preferred):
        place = f"{path}.preferredDuringSchedulingIgnoredDuringExecution[{index}]"
        check_range(weighted.weight, 1, 100, f"{place}.weight")
        preferred.append(_parse_term(weighted.pod_affinity_term, weighted.weight, f"{place}.podAffinityTerm"))
    return PodTerms(tuple(required), tuple(preferred))


def parse_spread(constraint: TopologySpreadConstraint, path: str) -> Spread:
    check_range(constraint.max_skew, 1, _LARGEST_COUNT, f"{path}.maxSkew")
    check_range(constraint.min_domains, 1, _LARGEST_COUNT, f"{path}.minDomains")
    check_choice(
        constraint.when_unsatisfiable, ("DoNotSchedule", "ScheduleAnyway"), f"{path}.whenUnsatisfiable"
    )
    check_choice(constraint.node_affinity_policy, ("Honor", "Ignore"), f"{path}.nodeAffinityPolicy")
    check_choice(constraint.node_taints_policy, ("Honor", "Ignore"), f"{path}.nodeTaintsPolicy")
    return Spread(
        _topology_key(constraint.topology_key, path),
        parse_selector(constraint.label_selector, f"{path}.labelSelector"),
        constraint.match_label_keys,
        constraint.max_skew,
        hard=constraint.when_unsatisfiable == "DoNotSchedule",
        min_domains=constraint.min_domains,
        honours_node_affinity=constraint.node_affinity_policy == "Honor",
        honours_taints=constraint.node_taints_policy == "Honor",
    )


def owner_selector(manifest: Object | None) -> Selector:
    """What a controller selects its pods by. Any other object gives the empty selector."""
    match manifest:
        case ReplicaSet() | StatefulSet():
            return parse_selector(manifest.spec.selector, "spec.selector") or ()
        case ReplicationController():
            return equal_to(manifest.spec.selector or manifest.spec.template.metadata.labels)
    return ()


def check_owner(manifest: Object) -> None:
    owner_selector(manifest)


def _parse_term(term: PodAffinityTerm, weight: int, path: str) -> PodTerm:
    return PodTerm(
        _topology_key(term.topology_key, path),
        parse_selector(term.label_selector, f"{path}.labelSelector"),
        term.namespaces,
        parse_selector(term.namespace_selector, f"{path}.namespaceSelector"),
        term.match_label_keys,
        term.mismatch_label_keys,
        weight,
    )


def _topology_key(key: str, path: str) -> str:
    if not key:
        raise InvalidFieldError(f"{path}.topologyKey", "is empty")
    return key


def _compared(operator: str, keys: tuple[str, ...], labels: Mapping[str, str]) -> Selector:
    return tuple(
        Requirement(key=key, operator=operator, values=(labels[key],)) for key in keys if key in labels
    )
