"""A pod's spec, parsed once and shared by all the pods that have it."""

from collections.abc import Iterator
from typing import NamedTuple

from roadstead.model.quantity import CPU, GPU, MEMORY, PODS
from roadstead.model.requests import is_sidecar, requests_of
from roadstead.model.selectors import (
    NodeRule,
    NodeTerm,
    check_choice,
    check_range,
    parse_node_rule,
    parse_node_term,
)
from roadstead.model.taints import check_tolerations
from roadstead.model.topology import NO_TERMS, Spread, parse_pod_terms, parse_spread
from roadstead_schemas.pods import PodSpec

MOST_GPUS = 4096
LOWEST_PRIORITY, HIGHEST_PRIORITY = -(2**31), 2**31 - 1
PREEMPTION_POLICIES = ("", "PreemptLowerPriority", "Never")

_ANY_ADDRESS = "0.0.0.0"
_NODE_AFFINITY = "spec.affinity.nodeAffinity"
_GPU_REQUEST = f"spec.containers[*].resources.requests.{GPU}"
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
    """Built from a spec that has its defaults and no node name."""

    __slots__ = (
        "affinity",
        "anti_affinity",
        "demand",
        "gpus",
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
        self.gpus = self.requests.get(GPU, 0)
        self.ports: tuple[HostPort, ...] = ()
        for container in spec.containers + spec.init_containers:
            if container.ports:
                self.ports = _host_ports(spec)
                break
        self.node_rule: NodeRule | None = None
        self.node_preferences: tuple[tuple[int, NodeTerm], ...] = ()
        self.affinity = self.anti_affinity = NO_TERMS
        self.spread: tuple[Spread, ...] = ()
        if spec.node_selector or spec.topology_spread_constraints or spec.affinity is not _PLAIN.affinity:
            self._parse_constraints(spec)
        if spec.tolerations or self.priority or spec.preemption_policy or self.gpus:
            self._check()

    @property
    def lacks_priority(self) -> bool:
        """Whether it names a PriorityClass that is not known."""
        return self.spec.priority is None and bool(self.spec.priority_class_name)

    @property
    def is_special(self) -> bool:
        """Whether it has any of what the plugins that are `ForSpecialPods` look for."""
        return bool(self.ports or self.node_rule or self.node_preferences or self.spec.volumes)

    def same_as(self, other: "Shape") -> bool:
        """Sharing is only a cache, so equal specs may have two shapes."""
        return self is other or self.spec == other.spec

    def _check(self) -> None:
        check_tolerations(self.spec.tolerations, "spec.tolerations")
        check_range(self.priority, LOWEST_PRIORITY, HIGHEST_PRIORITY, "spec.priority")
        check_choice(self.spec.preemption_policy, PREEMPTION_POLICIES, "spec.preemptionPolicy")
        check_range(self.gpus, 0, MOST_GPUS, _GPU_REQUEST)

    def _parse_constraints(self, spec: PodSpec) -> None:
        self.node_rule = parse_node_rule(
            spec.node_selector,
            spec.affinity.node_affinity.required,
            f"{_NODE_AFFINITY}.requiredDuringSchedulingIgnoredDuringExecution",
        )
        self.node_preferences = tuple(_node_preferences(spec))
        self.affinity = parse_pod_terms(spec.affinity.pod_affinity, "spec.affinity.podAffinity")
        self.anti_affinity = parse_pod_terms(spec.affinity.pod_anti_affinity, "spec.affinity.podAntiAffinity")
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


def _node_preferences(spec: PodSpec) -> Iterator[tuple[int, NodeTerm]]:
    for index, preferred in enumerate(spec.affinity.node_affinity.preferred):
        path = f"{_NODE_AFFINITY}.preferredDuringSchedulingIgnoredDuringExecution[{index}]"
        check_range(preferred.weight, 1, 100, f"{path}.weight")
        yield preferred.weight, parse_node_term(preferred.preference, f"{path}.preference")
