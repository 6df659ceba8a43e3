"""A node with what is on it, in exact integers. Columns are derived from this."""

from collections.abc import Iterator, Mapping

from roadstead.cluster.claims import Claim
from roadstead.cluster.devices import charge, effective_use
from roadstead.model.gpus import device_memory_mib
from roadstead.model.node import Node
from roadstead.model.pod import Pod
from roadstead.model.quantity import CPU, EVERY_NODE_HAS, MEMORY, PODS, Amounts
from roadstead.model.shape import HostPort
from roadstead_schemas import nodes
from roadstead_schemas.meta import ObjectMeta

ABSENT = -1

_UNKNOWN = Node(nodes.Node(metadata=ObjectMeta()), {})


class NodeState:
    """Only the Cluster changes it. Pods can be bound to a node that is absent, which then has no row."""

    __slots__ = (
        "allocatable",
        "claims",
        "devices",
        "labels",
        "name",
        "node",
        "pods",
        "ports",
        "row",
        "scored_cpu",
        "scored_memory",
        "served",
        "unreadable",
        "used",
    )

    def __init__(self, name: str, node: Node = _UNKNOWN) -> None:
        self.name = name
        self.row = ABSENT
        self.pods: dict[str, Pod] = {}
        # All but bindings, whose pods are in `pods`.
        self.claims: dict[str, Claim] = {}
        self.used: Amounts = {}
        self.scored_cpu = self.scored_memory = 0
        # Thousandths in use of each GPU that is not untouched.
        self.devices: dict[int, int] = {}
        self.ports: tuple[HostPort, ...] = ()
        self.unreadable = 0
        # The extended resources that device classes serve here. They are part of `allocatable`.
        self.served: Amounts = {}
        self.describe(node)

    @property
    def manifest(self) -> nodes.Node:
        return self.node.manifest

    @property
    def annotations(self) -> Mapping[str, str]:
        return self.node.manifest.metadata.annotations

    @property
    def taints(self) -> tuple[nodes.Taint, ...]:
        return self.node.manifest.spec.taints

    @property
    def device_mib(self) -> int:
        return device_memory_mib(self.labels)

    def free(self, resource: str) -> int:
        return self.allocatable.get(resource, 0) - self.used.get(resource, 0)

    def scored(self, resource: str) -> int:
        """What its pods request when scoring assumes some CPU and memory of those that state none."""
        if resource == CPU:
            return self.scored_cpu
        return self.scored_memory if resource == MEMORY else self.used.get(resource, 0)

    def room(self, resource: str, priority: int) -> int:
        """What is free and not claimed against a pod of this priority."""
        room = self.allocatable.get(resource, 0) - self.used.get(resource, 0)
        if self.claims:
            room -= sum(amount_of(pod, resource) for pod in self.claimants(priority))
        return room

    def claimants(self, priority: int) -> Iterator[Pod]:
        """The pods whose claims a pod of this priority has to respect."""
        return (claim.pod for claim in self.claims.values() if claim.level >= priority)

    def device_use(self, priority: int) -> Mapping[int, int]:
        """`devices`, with the claims against a pod of this priority added."""
        return effective_use(self.devices, self.claimants(priority), self.device_mib if self.claims else 0)

    def describe(self, node: Node = _UNKNOWN) -> None:
        self.node = node
        self.labels: Mapping[str, str] = node.manifest.metadata.labels
        self.allocatable = node.allocatable | self.served if self.served else node.allocatable
        if self.devices and any(pod.gpu_memory_mib for pod in self.pods.values()):
            # Their shares follow from a label.
            self.devices = {}
            for pod in self.pods.values():
                charge(self.devices, pod, 1, pod.devices, self.device_mib)

    def add(self, pod: Pod) -> None:
        self.pods[pod.key] = pod
        self._charge(pod, 1)

    def remove(self, pod: Pod) -> None:
        del self.pods[pod.key]
        self._charge(pod, -1)
        for resource, _ in pod.shape.demand:
            if resource not in EVERY_NODE_HAS and not self.used[resource]:
                del self.used[resource]

    def _charge(self, pod: Pod, sign: int) -> None:
        shape, used = pod.shape, self.used
        for resource, amount in shape.demand:
            used[resource] = used.get(resource, 0) + sign * amount
        self.scored_cpu += sign * shape.resident_cpu
        self.scored_memory += sign * shape.resident_memory
        if devices := pod.allocations.devices:
            charge(self.devices, pod, sign, devices, self.device_mib)
        if shape.ports:
            self.ports = tuple(port for each in self.pods.values() for port in each.shape.ports)


def amount_of(pod: Pod, resource: str) -> int:
    return 1 if resource == PODS else pod.shape.requests.get(resource, 0)
