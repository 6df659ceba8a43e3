"""How workloads and queues stand, as the daemon tells a bridge that asks.

A report is no decision: it has no `seq`, is not journaled, and a later one replaces it. It travels among the
decisions, in messages of JSON Lines that begin with a `Report`. Amounts are as quota counts them.
"""

from enum import StrEnum, auto

import msgspec
from msgspec import Struct

from roadstead_schemas.meta import ObjectMeta

# On a Workload object that a bridge has made from reports: its workload as `Kind/name`, and that one's uid.
RECORD_OF = "roadstead/record-of"
JOB_UID = "kueue.x-k8s.io/job-uid"


class Standing(StrEnum):
    PENDING = auto()
    INACTIVE = auto()
    # It has quota, and waits for admission checks.
    RESERVED = auto()
    ADMITTED = auto()
    FINISHED = auto()
    GONE = auto()


class _Line(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False, tag_field="type", tag=True):
    pass


class Report(_Line, frozen=True):
    """A series begins at number 0, after each relist, and tells of everything before it tells of changes."""

    relist: str
    number: int
    # Whether the series has told of everything, with this message or before.
    is_whole: bool
    # False under `--quota external`.
    admits: bool


class PodSetReport(Struct, frozen=True, omit_defaults=True, gc=False):
    name: str
    count: int
    # How many of its pods have quota, and in which flavor how much of each resource they have together.
    assigned: int = 0
    flavors: dict[str, str] = {}
    usage: dict[str, int] = {}
    # The key of one of its pods.
    pod: str = ""


class WorkloadReport(_Line, frozen=True):
    # `Kind:namespace/name`.
    key: str
    standing: Standing
    # Of the job or the lone pod.
    uid: str | None = None
    # Whether Kueue's queues own it.
    is_queued: bool = False
    local_queue: str = ""
    cluster_queue: str = ""
    priority: int = 0
    # The name of the Workload object that declares it.
    declaration: str = ""
    sets: tuple[PodSetReport, ...] = ()
    # By flavor and resource, what it is charged.
    usage: tuple[tuple[str, str, int], ...] = ()
    # The name and uid of a gang's first pods.
    pods: tuple[tuple[str, str | None], ...] = ()
    # Whether as many pods as it needs are ready. None unless that is awaited.
    is_ready: bool | None = None
    checks: tuple[str, ...] = ()
    # Why it waits, and why it lost its last admission. A daemon that has restarted may lack the messages.
    cause: str = ""
    message: str = ""
    eviction: str = ""
    eviction_message: str = ""

    @property
    def kind(self) -> str:
        return self.key.partition(":")[0]

    @property
    def namespace(self) -> str:
        return self.key.partition(":")[2].partition("/")[0]

    @property
    def name(self) -> str:
        return self.key.partition("/")[2]


class QueueReport(_Line, frozen=True):
    """Of a ClusterQueue. It is active if there is no `cause`."""

    name: str
    nominal: tuple[tuple[str, str, int], ...] = ()
    cause: str = ""
    message: str = ""
    weighted_share: int | None = None


class StartReport(_Line, frozen=True):
    """When a waiting workload, or a pod that holds a reservation, should start, or why that is not known."""

    # The job to tell, as decisions name its kind, or else a pod.
    kind: str
    name: str
    uid: str | None
    message: str


Subject = WorkloadReport | QueueReport | StartReport

_decoder: msgspec.json.Decoder[Report | Subject] = msgspec.json.Decoder(Report | Subject)


def recorded_key(metadata: ObjectMeta) -> str:
    """The key of the workload that this Workload object is the record of, if any."""
    kind, _, name = metadata.annotations.get(RECORD_OF, "").partition("/")
    return name and f"{kind}:{metadata.namespace or 'default'}/{name}"


def reports_in(body: bytes) -> tuple[Report, list[Subject]] | None:
    """None for any other message."""
    if not body.startswith(b'{"type":"Report"'):
        return None
    try:
        head, *lines = _decoder.decode_lines(body)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None
    assert isinstance(head, Report)
    return head, [line for line in lines if not isinstance(line, Report)]
