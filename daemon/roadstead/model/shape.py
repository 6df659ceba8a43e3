"""A pod's spec, parsed once and shared by all the pods that have it."""

from typing import NamedTuple

from roadstead.model.limits import MAX_GPUS, excess, may_exceed
from roadstead.model.quantity import CPU, GPU, MEMORY, PODS
from roadstead.model.requests import is_sidecar, requests_of
from roadstead.model.selectors import (
    NodePreferences,
    NodeRule,
    check_choice,
    check_range,
    non_integer_bound,
    parse_node_preferences,
    parse_node_rule,
)
from roadstead.model.taints import check_tolerations
from roadstead.model.topology import NO_TERMS, PodTerms, Spread, parse_pod_terms, parse_spread
from roadstead.wire.errors import InvalidFieldError
from roadstead_schemas.pods import PodSpec

LOWEST_PRIORITY, HIGHEST_PRIORITY = -(2**31), 2**31 - 1
PREEMPTION_POLICIES = ("", "PreemptLowerPriority", "Never")

_ANY_ADDRESS = "0.0.0.0"
_NODE_AFFINITY = "spec.affinity.nodeAffinity"
_REQUIRED_NODES = f"{_NODE_AFFINITY}.requiredDuringSchedulingIgnoredDuringExecution"
_PLAIN = PodSpec()

Demand = tuple[tuple[str, int], ...]


class HostPort(NamedTuple):
    number: int
    protocol: str
    address: str

    def clashes_with(self, other: "HostPort") -> bool:
        overlap = self.address == other.address or _ANY_ADDRESS in (self.address, other.address)
        return overlap and self.number == other.number and self.protocol == other.protocol


class Shape:
    """Built from a spec that has its defaults and no node name.

    It raises InvalidFieldError only for what a running pod would hold against others: its requests, priority,
    ports and anti-affinity. Whatever else is wrong with the spec is its `flaw`.
    """

    __slots__ = (
        "affinity",
        "anti_affinity",
        "demand",
        "features",
        "flaw",
        "gpus",
        "invalid",
        "node_preferences",
        "node_rule",
        "ports",
        "priority",
        "requests",
        "resident_cpu",
        "resident_memory",
        "scored_requests",
        "spec",
        "spread",
    )

    def __init__(self, spec: PodSpec) -> None:
        self.spec = spec
        self.priority = spec.priority or 0
        self.requests, self.scored_requests, resident = requests_of(spec)
        self.resident_cpu, self.resident_memory = resident.get(CPU, 0), resident.get(MEMORY, 0)
        # The requests and the pod's own place among the node's pods.
        self.demand: Demand = tuple(sorted((self.requests | {PODS: 1}).items()))
        self.gpus = min(self.requests[GPU], MAX_GPUS) if GPU in self.requests else 0
        self.ports: tuple[HostPort, ...] = ()
        # What a node must list in `status.declaredFeatures`.
        self.features: tuple[str, ...] = ()
        for container in spec.containers + spec.init_containers:
            if (
                container.ports
                or container.volume_mounts
                or container.restart_policy_rules
                or spec.host_network
            ):
                self.ports, self.features = _host_ports(spec), _features(spec)
                break
        self.node_rule: NodeRule | None = None
        self.node_preferences: NodePreferences = ()
        self.affinity = self.anti_affinity = NO_TERMS
        self.spread: tuple[Spread, ...] = ()
        # Why no such pod can be placed.
        self.flaw = ""
        # The path and the cause, if the flaw is one that an API server would refuse.
        self.invalid: tuple[str, str] | None = None
        if self.priority:
            check_range(self.priority, LOWEST_PRIORITY, HIGHEST_PRIORITY, "spec.priority")
        has_rules = (
            spec.node_selector or spec.topology_spread_constraints or spec.affinity is not _PLAIN.affinity
        )
        if has_rules or may_exceed(spec, self.requests):
            self.flaw = excess(spec, self.requests)
            self.anti_affinity = parse_pod_terms(
                spec.affinity.pod_anti_affinity, "spec.affinity.podAntiAffinity"
            )
        if self.flaw:
            # If it runs all the same, other pods are not scored by its preferences.
            self.anti_affinity = PodTerms(self.anti_affinity.required)
            return
        try:
            if spec.tolerations or spec.preemption_policy:
                check_tolerations(spec.tolerations, "spec.tolerations")
                check_choice(spec.preemption_policy, PREEMPTION_POLICIES, "spec.preemptionPolicy")
            if has_rules:
                self._parse_rules(spec)
        except InvalidFieldError as error:
            self.flaw, self.invalid = str(error), (error.path, error.cause)

    @property
    def lacks_priority(self) -> bool:
        """Whether it names a PriorityClass that is not known."""
        return self.spec.priority is None and bool(self.spec.priority_class_name)

    @property
    def is_special(self) -> bool:
        """Whether it has any of what the plugins that are `ForSpecialPods` look for."""
        spec = self.spec
        return bool(
            self.ports
            or self.node_rule
            or self.node_preferences
            or spec.volumes
            or self.features
            or spec.resource_claims
        )

    def same_as(self, other: "Shape") -> bool:
        """Sharing is only a cache, so equal specs may have two shapes."""
        return self is other or self.spec == other.spec

    def _parse_rules(self, spec: PodSpec) -> None:
        nodes = spec.affinity.node_affinity
        self.node_rule = parse_node_rule(spec.node_selector, nodes.required, _REQUIRED_NODES)
        if self.node_rule and (terms := self.node_rule.terms) and all(map(non_integer_bound, terms)):
            self.flaw = f"no node can match the pod's node affinity: {non_integer_bound(terms[0])}"
        self.node_preferences = parse_node_preferences(nodes, _NODE_AFFINITY)
        self.affinity = parse_pod_terms(spec.affinity.pod_affinity, "spec.affinity.podAffinity")
        self.spread = tuple(
            parse_spread(constraint, f"spec.topologySpreadConstraints[{index}]")
            for index, constraint in enumerate(spec.topology_spread_constraints)
        )


def _host_ports(spec: PodSpec) -> tuple[HostPort, ...]:
    ports = []
    for group, containers in (("containers", spec.containers), ("initContainers", spec.init_containers)):
        for index, container in enumerate(containers):
            for position, port in enumerate(container.ports):
                number = port.host_port or (port.container_port if spec.host_network else 0)
                check_range(number, 0, 65535, f"spec.{group}[{index}].ports[{position}].hostPort")
                if number and (group == "containers" or is_sidecar(container)):
                    ports.append(
                        HostPort(number, port.protocol.upper() or "TCP", port.host_ip or _ANY_ADDRESS)
                    )
    return tuple(ports)


def _features(spec: PodSpec) -> tuple[str, ...]:
    features = {"UserNamespacesHostNetworkSupport"} if spec.host_network and not spec.host_users else set()
    for container in spec.containers + spec.init_containers:
        if any(rule.action == "RestartAllContainers" for rule in container.restart_policy_rules):
            features.add("RestartAllContainersOnContainerExits")
        if any(mount.bind_mount_options for mount in container.volume_mounts):
            features.add("VolumeBindMountOptions")
    return tuple(sorted(features))
