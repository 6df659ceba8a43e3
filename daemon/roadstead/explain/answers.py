"""The answers, whose JSON is public: see docs/api.md. A field may be added, but never changed."""

from datetime import date, datetime
from typing import Any, Generic, Literal, TypeVar

from msgspec import Struct

from roadstead.migration.view import JobView
from roadstead_schemas import Decision
from roadstead_schemas.decisions import Evict

ItemT = TypeVar("ItemT")
State = Literal["waiting", "bound", "evicted", "gone"]


class NotFoundError(LookupError):
    pass


class _Answer(Struct, rename="camel"):
    pass


class Page(_Answer, Generic[ItemT]):
    items: list[ItemT]
    next: str | None


class QueuePlace(_Answer):
    place: str
    position: int | None
    ahead: list[str]
    attempts: int


class Holder(_Answer):
    kind: str
    name: str
    queue: str
    priority: int
    amount: float


class Shortfall(_Answer):
    flavor: str
    resource: str
    wanted: float
    missing: float
    holders: list[Holder]


class WorkloadState(_Answer):
    kind: str
    name: str
    queue: str | None
    state: str
    size: int
    pods: int
    position: int | None
    ahead: list[str]
    short: str
    message: str
    shortfalls: list[Shortfall]
    summary: str = ""


class Blocker(_Answer):
    plugin: str
    reason: str
    nodes: int


class Example(_Answer):
    node: str
    details: list[str]


class NodeGroup(_Answer):
    nodes: int
    reasons: list[str]
    examples: list[Example]


class NodeSurvey(_Answer):
    total: int
    fitting: int
    blockers: list[Blocker]
    groups: list[NodeGroup]
    more_groups: int


class Victim(_Answer):
    pod: str
    node: str
    priority: int
    reason: str


class Prospect(_Answer):
    node: str
    victims: list[Victim]


class Hindrance(_Answer):
    cause: Literal[
        "overtaken",
        "contested",
        "strictFifo",
        "quotaHeld",
        "members",
        "untried",
        "backoff",
        "podsReady",
        "preemptionPaused",
        "relist",
    ]
    message: str
    names: list[str] = []
    until: datetime | None = None


class ObjectChange(_Answer):
    text: str
    action: Literal["patch", "delete", "create", "configure"]
    kind: str
    names: list[str]
    patch: list[dict[str, Any]] = []
    manifest: dict[str, Any] | None = None
    recreates: bool = False


class Fix(_Answer):
    changes: list[ObjectChange]
    node: str
    victims: list[Victim]
    hindrance: Hindrance | None = None
    message: str = ""


class NodeScore(_Answer):
    node: str
    rank: int
    total: int
    chosen: bool
    plugins: dict[str, int]


class Scores(_Answer):
    when: Literal["bound", "now"]
    fitting: int
    nodes: list[NodeScore]


class WakeUp(_Answer):
    at: datetime
    event: str
    subject: str
    replayed: bool


class Start(_Answer):
    at: datetime | None
    reserved: bool
    waits_for: list[str]
    message: str
    guess: bool


class Explanation(_Answer):
    name: str
    state: State
    summary: str
    at: datetime
    seq: int
    node: str | None = None
    priority: int | None = None
    requests: dict[str, float] = {}
    queue: QueuePlace | None = None
    workload: WorkloadState | None = None
    nodes: NodeSurvey | None = None
    prospect: Prospect | None = None
    hindrance: Hindrance | None = None
    start: Start | None = None
    fixes: list[Fix] = []
    complete: bool = True
    scores: Scores | None = None
    eviction: Evict | None = None
    earlier_eviction: Evict | None = None
    migration: JobView | None = None
    wakes: list[WakeUp] = []
    decisions: list[Decision] = []


class Fate(_Answer):
    pod: str
    node: str | None = None
    queue: str | None = None
    victims: list[Victim] = []
    message: str = ""


class DryRun(_Answer):
    pods: list[Fate]
    ignored: list[str]
    explanation: Explanation | None = None
    complete: bool = True
    certain: bool = True


class PodRow(_Answer):
    name: str
    state: State
    place: str | None
    node: str | None
    priority: int | None


class QuotaRow(_Answer):
    flavor: str
    resource: str
    guaranteed: float
    used: float
    reserved: float
    ceiling: float | None
    available: float | None
    borrowed: float | None = None
    limit: float | None = None


class QueueRow(_Answer):
    name: str
    policy: str
    parent: str | None
    depth: int
    leaf: bool
    active: bool
    pending: int
    inadmissible: int
    admitted: int
    quotas: list[QuotaRow]


class UsageRow(_Answer):
    queue: str
    namespace: str
    gpu_hours: float
    cpu_hours: float


class UsageTable(_Answer):
    first: date
    last: date
    rows: list[UsageRow]


class NodeColumns(_Answer):
    total: int
    next: str | None
    names: list[str]
    pods: list[int]
    cordoned: list[bool]
    labels: list[str | None]
    resources: dict[str, dict[str, list[float]]]


class Total(_Answer):
    name: str
    allocatable: float
    requested: float


class Waits(_Answer):
    bounds: list[float]
    counts: list[int]
    sum: float


class Journal(_Answer):
    kind: str
    directory: str | None = None
    segments: int = 0
    bytes: int = 0


class LevelRow(_Answer):
    topology: str
    level: str
    domains: int
    roomiest: str | None
    nodes: int
    gpus: int
    cpu: float


class Status(_Answer):
    version: str
    at: datetime
    epoch: str
    seq: int
    role: str
    unready: str | None
    unsent: int
    journal: Journal
    waiting: dict[str, int]
    nodes: int
    placed: int
    resources: list[Total]
    claims: dict[str, int]
    attempts: dict[str, int]
    waits: Waits
    levels: list[LevelRow] = []
