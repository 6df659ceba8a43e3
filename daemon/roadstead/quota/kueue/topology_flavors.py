"""Which flavors suit a pod set's topology request."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from roadstead.model.pod import Pod
from roadstead.model.topology_request import TopologyRequest, request_of
from roadstead.quota.kueue.queues import ClusterQueue
from roadstead.wire.errors import quoted
from roadstead.workloads.memberships import request_in
from roadstead.workloads.model import PodSet
from roadstead.workloads.proposals import Ask


class Bundle(NamedTuple):
    """The pod sets that get the same flavors: one, or a leader and its workers."""

    sets: dict[str, Sequence[Pod]]
    request: TopologyRequest | None

    @property
    def pods(self) -> list[Pod]:
        return [pod for pods in self.sets.values() for pod in pods]


def bundles_of(ask: Ask) -> Iterator[Bundle]:
    groups: dict[object, Bundle] = {}
    for pod_set, pods in ask.sets.items():
        request = request_in(ask.workload, pod_set, pods[0])
        key = (request.group,) if request and request.group else pod_set
        groups.setdefault(key, Bundle({}, request)).sets[pod_set] = pods
    return iter(groups.values())


def in_whole_slices(pod_set: PodSet, size: int) -> int:
    """The least size from this one up that a partial admission may give the set."""
    request = request_of(pod_set.template.annotations)
    return min(size + -size % request.slices[0][1], pod_set.size) if request and request.slices else size


def topology_mismatch(
    leaf: ClusterQueue, flavor: str, request: TopologyRequest | None, chosen: Mapping[str, str]
) -> str:
    """`chosen` has the flavors that the set has for its other resources."""
    levels = leaf.topology_levels.get(flavor)
    if levels is None:
        return "has no topology" if request is not None and not request.problem else ""
    if request is None and not leaf.has_only_topology_flavors:
        return "is only for pods that ask for a topology"
    if other := next((each for each in chosen.values() if each in leaf.topology_levels), None):
        return f"has a topology, and so has the pod set's other flavor, {quoted(other)}"
    lacking = next((level for level in request.levels if level not in levels), None) if request else None
    return f"has no topology level {quoted(lacking)}" if lacking else ""
