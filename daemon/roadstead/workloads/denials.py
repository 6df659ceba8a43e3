"""Why a pod or workload waits, as data. Messages are rendered from it, and never read back."""

from collections.abc import Mapping, Sequence
from enum import Enum, StrEnum, auto
from typing import NamedTuple

from roadstead.model.pod import Pod
from roadstead.placement.group import NoRoom
from roadstead.placement.rejection import Rejection
from roadstead.queueing.hints import Rejector
from roadstead.wire.errors import quoted
from roadstead.workloads.amounts import Flavors, Pair, Usage
from roadstead_schemas.decisions import PodSetUpdate


class Short(StrEnum):
    """What it lacks, as Inadmissible says."""

    QUOTA = auto()
    NODES = auto()
    VICTIMS = auto()
    CHECKS = auto()
    MEMBERS = auto()
    SEATS = auto()
    START = auto()
    QUEUE = auto()
    NOTHING = ""


class Cause(Enum):
    """In each message, `q` has the names in quotes."""

    InsufficientQuota = Short.QUOTA, "quota is short: {detail}"
    LimitReached = Short.QUOTA, "a limit is reached: {detail}"
    QuotaHeld = (
        Short.QUOTA,
        "quota is short: what is free is held for a workload that comes first in the cohort",
    )
    Reserved = Short.QUOTA, "quota is short: what is free is reserved for {0}"
    Displaced = Short.QUOTA, "its reservation was given to a workload that comes first"
    AwaitsMovedPod = Short.QUOTA, "it gets the quota of {0}, which has yet to leave"
    NoRoom = Short.NODES, "nodes are short: {detail}"
    MinResources = Short.NODES, "nodes are short: its minResources need more {0} {detail}"
    NoScaleUp = (
        Short.NODES,
        "it cannot be placed, and the free quota would go to other workloads if more nodes came: {detail}",
    )
    NoRoomAfterChecks = (
        Short.NODES,
        "quota is reserved for it and its checks are ready, but nodes are short: {detail}",
    )
    AwaitsChecks = Short.CHECKS, "quota is reserved for it, until its admission checks are ready: {detail}"
    OtherFlavor = Short.START, "its pods are held to a flavor that it will not get, so they are made again"
    AwaitsVictims = Short.VICTIMS, "what it needs is held for it, while it waits for {detail} to leave"
    TooFewPods = Short.MEMBERS, "only {detail} pods that it needs exist"
    TooFewInTask = Short.MEMBERS, "only {detail} pods that task {q[0]} needs exist"
    TooFewGroups = Short.MEMBERS, "only {detail} groups that CompositePodGroup {q[0]} needs exist"
    LinkedGangAbsent = Short.MEMBERS, "it starts with gang {q[0]}, which has no pods or is not linked back"
    AwaitsComposite = Short.MEMBERS, "the older groups of CompositePodGroup {q[0]} have yet to start"
    InvalidGroup = Short.MEMBERS, "{0}"
    GroupNotFound = Short.MEMBERS, "{0} {q[1]} not found"
    MembersDisagree = Short.MEMBERS, "the members disagree on its {0}: {1}"
    PlaceholderTimeout = Short.MEMBERS, "its pods did not all come before its placeholders timed out"
    SurplusPod = Short.SEATS, "its group, {0}, has all the pods that it may have"
    AwaitsExtenders = (
        Short.START,
        "it could not start after its last admission, "
        "so nobody is evicted for it until the extenders accept it",
    )
    OutOfTries = (
        Short.START,
        "it has preempted {detail} times and not started, so it may preempt no more",
    )
    NotFound = Short.QUEUE, "{0} {q[1]} not found"
    KindUnlisted = Short.QUEUE, "it is {0}"
    DevicesNotCharged = Short.QUEUE, "its devices cannot be charged to quota: {0}"
    NoLocalQueue = Short.QUEUE, "it names no LocalQueue"
    NoLeafQueue = Short.QUEUE, "there is no leaf queue {q[0]}, and there is no root.default"
    NoDefaultQueue = Short.QUEUE, "it names no queue, and there is no root.default"
    NoPlacementRule = Short.QUEUE, "no placement rule gives it a leaf queue, and there is no root.default"
    PlacementFailed = Short.QUEUE, "a placement rule fails: {0}"
    AccessDenied = Short.QUEUE, "no ACL lets user {q[0]} submit to {1}"
    InvalidQueues = Short.QUEUE, "the only queues that were given cannot be used: {0}"
    InvalidNamespaceQuota = Short.QUEUE, "an annotation of its namespace cannot be used: {0}"
    QueueRemoved = Short.QUEUE, "its queue {0} was removed"
    QueueStopped = Short.QUEUE, "{0} {q[1]} is stopped ({2})"
    QueueTerminating = Short.QUEUE, "ClusterQueue {q[0]} is being deleted"
    AdmissionHeld = Short.QUEUE, "ClusterQueue {q[0]} admits nothing while {1}"
    CohortLoop = Short.QUEUE, "ClusterQueue {q[0]} is in cohorts that form a loop, or are over {detail} deep"
    FlavorNotFound = Short.QUEUE, "ClusterQueue {q[0]} names ResourceFlavor {q[1]}, which was not found"
    CheckRetries = Short.QUEUE, "admission check {q[0]} asks for it to be tried again"
    CheckRejected = Short.QUEUE, "it was deactivated, as admission check {q[0]} rejected it"
    ChecksSpent = (
        Short.QUEUE,
        "its admission checks answered for an earlier admission, and are yet to be reset",
    )
    NamespaceNotSelected = Short.QUEUE, "ClusterQueue {q[0]} does not select namespace {q[1]}"
    NoNamespaceSelector = (
        Short.QUEUE,
        "ClusterQueue {q[0]} has no namespaceSelector, so it selects no namespace; {{}} would select all",
    )
    Deactivated = Short.QUEUE, "it is deactivated (spec.active is false)"
    Held = Short.QUEUE, "it was suspended by hand, and queues again when it is resumed"
    OutOfTime = Short.QUEUE, "it was deactivated, as it has run for its maximum of {detail} s"
    ManagedElsewhere = Short.QUEUE, "it is managed by {q[0]}, so its pods do not run here"
    RequeuingLimit = Short.QUEUE, "it was deactivated, as its pods did not get ready in time too often"
    Abandoned = Short.QUEUE, "it was admitted and its owner made no pods, so it holds nothing until some come"
    AwaitsKueue = Short.QUEUE, "Kueue has yet to admit its Workload, {q[0]}"
    SetAside = Short.QUEUE, "it trips a bug in the scheduler, and is set aside until it is next updated"
    # Nobody is told of this one.
    OtherScheduler = Short.NOTHING, "its pods are another scheduler's"
    NoNodes = Short.NOTHING, "no nodes available to schedule pods"
    Gated = Short.NOTHING, "it has scheduling gates: {detail}"
    Failed = Short.NOTHING, "{detail}"

    def __init__(self, short: Short, template: str) -> None:
        self.short, self.template = short, template


# Wordings for where the cause's own would mislead. More nodes would not supply a missing claim or class,
# and more quota would not make a flavor match.
REFUSED_OUTRIGHT = "it cannot be placed: {0}"
NO_FLAVOR = "no flavor of its queue suits it: {detail}"
# For an attempt that has not been committed, and so has reserved nothing.
NOT_YET_RESERVED = {
    Cause.AwaitsChecks: "there is quota for it, but it must also pass its admission checks: {detail}",
    Cause.NoRoomAfterChecks: Cause.NoRoom.template,
}

# By name, as in decisions: the causes that reserve only quota, and those that ask an autoscaler for nodes.
RESERVING = (Cause.AwaitsChecks.name, Cause.NoRoomAfterChecks.name)
SCALING_UP = (Cause.NoRoom.name, Cause.NoRoomAfterChecks.name)


class Awaits(Enum):
    """What could give a refused workload the quota of a Need."""

    # Free quota, or victims.
    QUOTA = auto()
    # Victims, who would also make room on nodes.
    VICTIMS = auto()
    # Quota that is claimed counts as its own, and any room on nodes may help.
    LEAVERS = auto()


class Need(NamedTuple):
    awaits: Awaits
    usage: Usage
    # The reservations whose quota it may not use, by the numbers of their decisions.
    behind: tuple[int, ...] = ()


class Shortfall(NamedTuple):
    pair: Pair
    wanted: int
    missing: int


class Prospect(NamedTuple):
    """By pod set, the admission that a workload would get if it had nodes and its checks were ready."""

    pods: Mapping[str, Sequence[Pod]]
    flavors: Mapping[str, Flavors]
    usage: Usage
    updates: Mapping[str, PodSetUpdate] = {}
    # If it may not ask for nodes: its usage with each other choice of flavors.
    alternatives: Sequence[Usage] = ()


class Denial(NamedTuple):
    """It is reported again only when its cause, or the names that it is `about`, change."""

    cause: Cause
    about: tuple[str, ...] = ()
    # The amounts, for people.
    detail: str = ""
    shortfalls: Sequence[Shortfall] = ()
    # For a pod: why no node fits, and who besides its filters should be able to wake it.
    rejection: Rejection | None = None
    rejectors: Sequence[Rejector] = ()
    # For a workload: each assignment of flavors that lacked nodes, and any one of the needs would help.
    unplaced: Sequence[NoRoom] = ()
    needs: Sequence[Need] = ()
    prospect: Prospect | None = None
    # In place of its cause's template.
    wording: str = ""

    @property
    def short(self) -> Short:
        return self.cause.short

    @property
    def no_room(self) -> NoRoom | None:
        """If nodes are all that it lacks."""
        return self.unplaced[0] if self.unplaced and self.short is Short.NODES else None

    @property
    def message(self) -> str:
        if self.rejection is not None:
            return self.rejection.message
        template = self.wording or self.cause.template
        return template.format(*self.about, q=list(map(quoted, self.about)), detail=self.detail)
