"""The answers about workloads and about one node. As in `answers`, their JSON is public."""

from datetime import datetime
from typing import Literal

from msgspec import Struct, field

from roadstead.explain.answers import Start, State


class _Answer(Struct, rename="camel"):
    pass


class WorkloadRow(_Answer, kw_only=True):
    name: str
    kind: str
    queue: str | None = None
    local_queue: str | None = None
    state: Literal["waiting", "running"] = "waiting"
    priority: int
    size: int
    requests: dict[str, float]
    created: datetime
    admitted: datetime | None = None
    position: int | None = None
    reason: str
    message: str
    start: Start | None = None


class WorkloadPage(_Answer):
    total: int
    next: str | None
    items: list[WorkloadRow]


class TaintRow(_Answer):
    key: str
    value: str
    effect: str


class DomainRow(_Answer):
    topology: str
    level: str
    name: str


class NodeResource(_Answer):
    name: str
    allocatable: float
    requested: float
    held: float


class NodePod(_Answer):
    name: str
    state: State
    priority: int
    workload: str | None
    queue: str | None
    requests: dict[str, float]


class DeviceHolder(_Answer):
    pod: str | None
    resource_claim: str | None
    share: float | None
    held: bool


class DeviceRow(_Answer):
    name: str
    driver: str | None
    pool: str | None
    holders: list[DeviceHolder]


class ClaimRow(_Answer):
    kind: str
    beneficiary: str = field(name="for")
    priority: int
    requests: dict[str, float]


class NodeDetails(_Answer):
    name: str
    cordoned: bool
    labels: dict[str, str]
    taints: list[TaintRow]
    domains: list[DomainRow]
    resources: list[NodeResource]
    pods: list[NodePod]
    hidden_pods: int
    devices: list[DeviceRow]
    claims: list[ClaimRow]
