"""Decisions: what the scheduler tells executors.

`pod`, `for` and `workload` are `namespace/name`. Consumers skip types and fields that they do not know.
"""

from datetime import datetime

from msgspec import Struct, field

from roadstead_schemas.devices import DeviceAllocation, ResourceClaimSpec
from roadstead_schemas.pods import Toleration


class _Decision(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False, tag_field="type", tag=True):
    epoch: str
    seq: int
    at: str


class VolumeChoice(Struct, frozen=True, omit_defaults=True):
    """What to do with an unbound claim first: `bind` it to this volume, or `provision` one for the node."""

    claim: str
    action: str
    volume: str | None = None


class RequestMapping(Struct, frozen=True, rename="camel"):
    container_name: str
    resource_name: str
    request_name: str


class ClaimAllocation(Struct, frozen=True, omit_defaults=True, rename="camel"):
    """The devices of one ResourceClaim in the pod's namespace.

    With a `spec`, the claim is for the pod's extended resources and has yet to be made.
    """

    name: str
    uid: str | None
    allocation: DeviceAllocation
    spec: ResourceClaimSpec | None = None
    request_mappings: tuple[RequestMapping, ...] = ()


class Bind(_Decision, frozen=True, kw_only=True):
    """Run the pod on this node, after giving it these `tolerations` of its flavors."""

    pod: str
    uid: str | None
    node: str
    devices: tuple[int, ...] | None = None
    volumes: tuple[VolumeChoice, ...] | None = None
    repeats: int | None = None
    scores: dict[str, dict[str, int]] | None = None
    tolerations: tuple[Toleration, ...] = ()

    resource_claims: tuple[ClaimAllocation, ...] = field(default=(), name="resourceClaims")


class Unschedulable(_Decision, frozen=True, kw_only=True):
    """No node fits. It is sent again only when the kinds of reason change."""

    pod: str
    uid: str | None
    message: str
    reasons: dict[str, int]


class Nominate(_Decision, frozen=True, kw_only=True):
    """Room on this node is held for the pod while victims leave. A null node withdraws that."""

    pod: str
    uid: str | None
    node: str | None
    devices: tuple[int, ...] | None = None
    volumes: tuple[VolumeChoice, ...] | None = None

    resource_claims: tuple[ClaimAllocation, ...] = field(default=(), name="resourceClaims")


class Deallocate(_Decision, frozen=True, kw_only=True):
    """Clear this claim's allocation if it is still at this version, since it keeps the pod from every node.

    Delete it if it was made for extended resources.
    """

    pod: str
    uid: str | None
    claim: str
    claim_uid: str | None = field(name="claimUid")
    claim_version: str | None = field(name="claimVersion")
    repeats: int | None = None


class Evict(_Decision, frozen=True, kw_only=True):
    """Stop the pod, for the sake of the pod, workload or job named in `for`.

    `job` is the `namespace/name` of a job of `jobKind` that quota admitted, and that should now be suspended.
    """

    pod: str
    uid: str | None
    node: str
    reason: str
    beneficiary: str | None = field(name="for")
    message: str = ""
    job: str | None = None
    repeats: int | None = None
    job_kind: str = field(default="Job", name="jobKind")


class HeldSeat(Struct, frozen=True, omit_defaults=True, rename="camel"):
    """Room on a node for one pod of a pod set. It names no pod if that does not exist yet."""

    pod_set: str
    node: str
    pod: str | None = None
    devices: tuple[int, ...] = ()
    volumes: tuple[VolumeChoice, ...] = ()
    resource_claims: tuple[ClaimAllocation, ...] = ()


class PodSetUpdate(Struct, frozen=True, omit_defaults=True, rename="camel"):
    """What to add to the template of a pod set, until its job is next suspended."""

    node_selector: dict[str, str] = {}
    tolerations: tuple[Toleration, ...] = ()
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class Admit(_Decision, frozen=True, kw_only=True):
    """These pods of the workload have quota and nodes. With `resume`, unsuspend the job of this `kind`.

    `flavors` is by pod set, then by resource. Each pod gets a Bind of its own. `counts` has the size of
    each pod set that could be admitted in part, and `updates` what its pods are to be made with.
    """

    workload: str
    queue: str | None
    pods: tuple[str, ...]
    flavors: dict[str, dict[str, str]]
    kind: str = ""
    uid: str | None = None
    repeats: int | None = None
    held: tuple[HeldSeat, ...] = ()
    resume: bool = False
    counts: dict[str, int] = {}
    updates: dict[str, PodSetUpdate] = {}


class Inadmissible(_Decision, frozen=True, kw_only=True):
    """The workload must wait. `short` is quota, nodes, victims, checks, members, seats, start or queue.

    With a `reason`, its admission is taken back. While it waits for victims or checks, `flavors` and `held`
    say what is reserved for it. It is sent again only when its `cause`, or the names that it is `about`,
    change.

    With `suspend`, suspend the job of this `kind`. With `resume`, unsuspend it as for an Admit, so that an
    autoscaler sees its pods. `usage` has the flavor, resource and amount of the quota that it would use if
    nodes came.
    """

    workload: str
    queue: str | None
    pods: tuple[str, ...]
    message: str
    short: str = ""
    kind: str = ""
    uid: str | None = None
    reason: str = ""
    repeats: int | None = None
    flavors: dict[str, dict[str, str]] = {}
    held: tuple[HeldSeat, ...] = ()
    cause: str = ""
    about: tuple[str, ...] = ()
    suspend: bool = False
    resume: bool = False
    counts: dict[str, int] = {}
    updates: dict[str, PodSetUpdate] = {}
    usage: tuple[tuple[str, str, int], ...] = ()


class Reserve(_Decision, frozen=True, kw_only=True):
    """Room that should be free when `due` is reserved for this workload, or pod if `kind` is Pod.

    It replaces any earlier reservation, and ends when its holder starts or goes. A null `due` withdraws it.
    It needs no action.
    """

    workload: str
    kind: str
    uid: str | None
    queue: str | None
    due: datetime | None
    message: str
    flavors: dict[str, dict[str, str]] = {}
    held: tuple[HeldSeat, ...] = ()


class HeldRoom(Struct, frozen=True, omit_defaults=True):
    """Room that moves will free, held for this waiting pod."""

    pod: str
    node: str
    devices: tuple[int, ...] = ()
    resource_claims: tuple[ClaimAllocation, ...] = field(default=(), name="resourceClaims")


class Migration(_Decision, frozen=True, kw_only=True):
    """A move has reached this phase, or has a new destination, which is `node`. It needs no action."""

    job: str
    pod: str
    uid: str | None
    phase: str
    node: str | None
    reason: str
    message: str = ""
    source: str | None = field(default=None, name="from")
    devices: tuple[int, ...] | None = None
    strategy: str | None = None
    beneficiary: str | None = field(default=None, name="for")
    holds: tuple[HeldRoom, ...] | None = None
    # The uid of the PodMigrationJob, if the job comes from one that still exists.
    job_uid: str | None = field(default=None, name="jobUid")
    resource_claims: tuple[ClaimAllocation, ...] = field(default=(), name="resourceClaims")


class Resync(_Decision, frozen=True, kw_only=True):
    """Please relist."""

    reason: str


class Synced(_Decision, frozen=True, kw_only=True):
    """That relist is applied."""

    id: str


Decision = (
    Bind
    | Unschedulable
    | Nominate
    | Evict
    | Admit
    | Inadmissible
    | Reserve
    | Migration
    | Resync
    | Synced
    | Deallocate
)
