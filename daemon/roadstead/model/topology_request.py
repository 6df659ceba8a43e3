"""What a pod asks of the network's topology, and the rank that it has among its peers."""

from collections.abc import Callable, Mapping, Sequence
from enum import Enum, auto
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import msgspec
from msgspec import Struct

from roadstead.wire.errors import quoted
from roadstead_schemas import topology

_PREFIX = "kueue.x-k8s.io/"
REQUIRED, PREFERRED, UNCONSTRAINED = (
    f"{_PREFIX}podset-{mode}-topology" for mode in ("required", "preferred", "unconstrained")
)
_SLICE_LEVEL, _SLICE_SIZE = f"{_PREFIX}podset-slice-required-topology", f"{_PREFIX}podset-slice-size"
_LAYERS, _GROUP = f"{_SLICE_LEVEL}-constraints", f"{_PREFIX}podset-group-name"
_ANNOTATIONS = (REQUIRED, PREFERRED, UNCONSTRAINED, _SLICE_LEVEL, _SLICE_SIZE, _LAYERS, _GROUP)
_ASKING = frozenset(_ANNOTATIONS)
_MAX_LAYERS = 3

_INDEX_LABEL, _INDEX_OFFSET = f"{_PREFIX}pod-group-pod-index-label", f"{_PREFIX}pod-index-offset"
_COMPLETION_INDEX = "batch.kubernetes.io/job-completion-index"
_WORKER_INDEX = "leaderworkerset.sigs.k8s.io/worker-index"
_JOB_INDEX, _JOB_COUNT = "jobset.sigs.k8s.io/job-index", "jobset.sigs.k8s.io/replicatedjob-replicas"
_RANK_LABELS = (
    f"{_PREFIX}pod-group-pod-index",
    _COMPLETION_INDEX,
    _WORKER_INDEX,
    "training.kubeflow.org/replica-index",
    "volcano.sh/task-index",
    "apps.kubernetes.io/pod-index",
)

# The level of a request for HyperNodes that names no tier.
ANY_TIER = "any"


class Source(Enum):
    """What a request's levels are levels of."""

    TOPOLOGY = auto()
    NODE_LABEL = auto()
    HYPERNODES = auto()


class TopologyRequest(NamedTuple):
    """With neither a required nor a preferred level, it is unconstrained."""

    required: str = ""
    preferred: str = ""
    # The level and the size of each layer of slices, widest first.
    slices: tuple[tuple[str, int], ...] = ()
    # The name that a leader shares with its workers.
    group: str = ""
    source: Source = Source.TOPOLOGY
    # Why it is invalid.
    problem: str = ""

    @property
    def levels(self) -> list[str]:
        return list(filter(None, (self.required, self.preferred, *(level for level, _ in self.slices))))

    @property
    def is_binding(self) -> bool:
        return bool(self.required or self.slices or self.problem)


class RankLabels(NamedTuple):
    """Where a kind of job writes its pods' ranks, and how many subgroups a pod set has."""

    pod: str = ""
    subgroup: str = ""
    subgroups: int = 0


_UNSTATED = RankLabels()


class Peer(NamedTuple):
    """A pod or placeholder of the same workload that has been admitted. It may have no node."""

    key: str
    pod_set: str
    groups: tuple[str, ...]
    rank: int | None
    node: str


class Membership(Struct, frozen=True, eq=False):
    """A pod carries this while it is being placed, so that whatever places it keeps to topology."""

    # The pod's own, which a placeholder that is made of the pod does not have.
    key: str
    # The pods that share `own`.
    pod_set: str
    own: TopologyRequest | None
    # The Topology of its flavor, if it has one.
    topology: str
    # The wider groups that it shares a domain with, each by a name and with its request. The widest is first.
    groups: tuple[tuple[str, TopologyRequest], ...]
    rank: int | None
    # None before the workload's admission.
    peers: Callable[[], Sequence[Peer]] | None
    # Whether some pods of the workload have succeeded, so that its slices may be incomplete.
    has_shrunk: bool = False

    @property
    def is_planned(self) -> bool:
        return self is PLANNED


# For a pod whose domains have been chosen, so that only its node is left to check.
PLANNED = Membership("", "", None, "", (), None, None)


def request_of(annotations: Mapping[str, str]) -> TopologyRequest | None:
    if not annotations or _ASKING.isdisjoint(annotations):
        return None
    return _parsed(*map(annotations.get, _ANNOTATIONS))


def is_placed_by_kueue(labels: Mapping[str, str], annotations: Mapping[str, str]) -> bool:
    """Kueue marks the pods that it has admitted, and gives each a node selector for its domain."""
    return f"{_PREFIX}workload" in annotations or f"{_PREFIX}podset" in labels


def with_request(annotations: Mapping[str, str], request: topology.TopologyRequest) -> dict[str, str]:
    """A template's annotations, with a Workload's request in place of any that they make."""
    layers, size = request.podset_slice_required_topology_constraints, request.pod_set_slice_size
    spelled = {
        REQUIRED: request.required,
        PREFERRED: request.preferred,
        UNCONSTRAINED: "true" if request.unconstrained else None,
        _SLICE_LEVEL: None if layers else request.pod_set_slice_required_topology,
        _SLICE_SIZE: None if layers or size is None else str(size),
        _LAYERS: msgspec.json.encode(layers).decode() if layers else None,
        _GROUP: request.pod_set_group_name,
    }
    given = {key: value for key, value in spelled.items() if value is not None}
    return {key: value for key, value in annotations.items() if not (given and key in _ASKING)} | given


def rank_of(
    labels: Mapping[str, str], annotations: Mapping[str, str], set_size: int, stated: RankLabels = _UNSTATED
) -> int | None:
    """Its index in its pod set, from 0."""
    label = stated.pod or annotations.get(_INDEX_LABEL)
    label = label or next(filter(labels.__contains__, _RANK_LABELS), _COMPLETION_INDEX)
    if (rank := _number(labels.get(label) or annotations.get(label))) is None:
        return None
    if subgroup := _number(labels.get(stated.subgroup or (_JOB_INDEX if label == _COMPLETION_INDEX else ""))):
        rank += subgroup * (set_size // (stated.subgroups or _number(labels.get(_JOB_COUNT)) or 1))
    offset = _number(annotations.get(_INDEX_OFFSET))
    if offset is None and label == _WORKER_INDEX and rank:
        # The leader has index 0, and may be in a pod set of its own.
        offset = int(_number(annotations.get("leaderworkerset.sigs.k8s.io/size")) != set_size)
    return rank - (offset or 0) if rank >= (offset or 0) else None


@lru_cache(maxsize=1024)
def _parsed(*values: str | None) -> TopologyRequest | None:
    required, preferred, unconstrained, level, size, layers, group = values
    try:
        if sum(each is not None for each in (required, preferred, unconstrained)) > 1:
            raise ValueError(f"only one of {REQUIRED}, {PREFERRED} and {UNCONSTRAINED} may be given")
        if "" in (required, preferred, level):
            raise ValueError("a topology annotation names no level")
        if unconstrained is not None and unconstrained.lower() not in ("true", "false"):
            raise ValueError(f"{UNCONSTRAINED} is {quoted(unconstrained)}, not true or false")
        if group is not None and (not group or group.isdigit()):
            raise ValueError(f"{_GROUP} is {quoted(group)}, which is not a name")
        if group and not (required or preferred):
            raise ValueError(f"{_GROUP} needs a required or a preferred level")
        slices = _slices(level, size, layers)
    except ValueError as error:
        return TopologyRequest(problem=str(error))
    if not (required or preferred or slices or (unconstrained or "").lower() == "true"):
        return None
    return TopologyRequest(required or "", preferred or "", slices, group or "")


def _slices(level: str | None, size: str | None, layers: str | None) -> tuple[tuple[str, int], ...]:
    if layers is None:
        if (level is None) != (size is None):
            raise ValueError(f"{_SLICE_LEVEL} and {_SLICE_SIZE} must be given together")
        if size is not None and not _number(size):
            raise ValueError(f"{_SLICE_SIZE} is {quoted(size)}, not a whole number above 0")
        return ((level, int(size)),) if level and size else ()
    if level is not None or size is not None:
        raise ValueError(f"{_LAYERS} replaces {_SLICE_LEVEL} and {_SLICE_SIZE}, so give only one spelling")
    try:
        listed = msgspec.json.decode(layers, type=list[topology.SliceLayer])
    except msgspec.DecodeError as error:
        raise ValueError(f"{_LAYERS} is not a list of topology and size: {error}") from None
    if not 1 <= len(listed) <= _MAX_LAYERS or not all(each.topology and each.size > 0 for each in listed):
        raise ValueError(f"{_LAYERS} needs 1 to {_MAX_LAYERS} layers, each with a level and a size above 0")
    for outer, inner in pairwise(listed):
        if outer.size % inner.size:
            raise ValueError(f"{_LAYERS} has a size of {inner.size}, which does not divide {outer.size}")
    return tuple((each.topology, each.size) for each in listed)


def _number(text: str | None) -> int | None:
    return int(text) if text and text.isascii() and text.isdigit() and len(text) < 10 else None
