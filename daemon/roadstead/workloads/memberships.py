"""Tells each pod that is being placed what topology asks of it, and where its peers are."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import count

from msgspec.structs import replace

from roadstead.cluster.changes import Change, Topic, changed_label_keys
from roadstead.cluster.node_state import NodeState
from roadstead.cluster.state import Cluster
from roadstead.model.allocations import Allocations
from roadstead.model.pod import Pod
from roadstead.model.taints import repels
from roadstead.model.topology_request import (
    Membership,
    Peer,
    RankLabels,
    TopologyRequest,
    is_placed_by_kueue,
    rank_of,
    request_of,
)
from roadstead.topology.domains import is_usable
from roadstead.topology.rules import levels_of
from roadstead.workloads.amounts import Flavors
from roadstead.workloads.kinds.group_topology import groups_of, terms_digest
from roadstead.workloads.model import PodAssignment, Workload
from roadstead.workloads.source import WorkloadSource
from roadstead_schemas.topology import Topology

_UNCONSTRAINED = TopologyRequest()


class Memberships:
    def __init__(self, cluster: Cluster, sources: Mapping[str, WorkloadSource]) -> None:
        self._cluster, self._sources = cluster, sources

    def as_placed(self, workload: Workload, pod_set: str, pod: Pod, flavors: Flavors) -> Pod:
        """Held to its flavors and to its topology rules."""
        source = self._sources[workload.policy]
        pod, topology = source.constrain(pod, flavors), source.topology_of(flavors)
        own, groups = self._requests(workload, pod_set, pod)
        if not (own or groups or topology):
            return pod
        membership = Membership(
            pod.key,
            pod_set,
            own or (_UNCONSTRAINED if topology else None),
            topology,
            groups,
            rank_in(workload, pod_set, pod),
            partial(self._peers, workload) if workload.assignments else None,
            has_shrunk=bool(workload.status.succeeded) or workload.spec.most is None,
        )
        return replace(pod, topology=membership)

    def all_as_placed(
        self, workload: Workload, pod_set: str, pods: Iterable[Pod], flavors: Flavors
    ) -> Iterator[Pod]:
        """What leaves one pod as it is leaves those of the same template so too."""
        plain: Pod | None = None
        for pod in pods:
            if plain and plain.shape is pod.shape and _marks(plain) == _marks(pod):
                yield pod
            else:
                yield (placed := self.as_placed(workload, pod_set, pod, flavors))
                plain = pod if placed is pod else None

    def digest(self, workload: Workload) -> Hashable:
        """What its groups ask for. Its pods' own requests are part of their likeness."""
        pod = next((member.pod for member in workload.waiting.values()), None)
        pod = pod or next((each.template for each in workload.spec.sets), None)
        return pod and terms_digest(pod, self._cluster.objects)

    def vacated_place(self, workload: Workload, assignment: PodAssignment, pod: Pod) -> Pod | None:
        """What to hold for a departed member's replacement, if topology chose its node and that is sound."""
        node = self._cluster.nodes.get(pod.node_name)
        if node is None or any(claim.awaits_victims for claim in node.claims.values()):
            return None
        placed = self.as_placed(workload, assignment.pod_set, pod, assignment.flavors)
        if placed.topology is None or not _is_open(node, placed):
            return None
        # A snapshot has only the pods that remain to make it of.
        like = _template(workload, assignment.pod_set) or like_pods(workload).get(assignment.pod_set)
        return like and like.on(node.name, Allocations(pod.devices))

    def is_lost(self, workload: Workload, held: Pod, change: Change) -> bool:
        """Whether the node's change spoils a place that was chosen for topology."""
        if (own := workload.assignments.get(held.key)) is None:
            return False
        placed = self.as_placed(workload, own.pod_set, held, own.flavors)
        if placed.topology is None:
            return False
        if change.topic is Topic.NODE_LABELS:
            return not changed_label_keys(change.old, change.new).isdisjoint(self._levels(placed.topology))
        return not _is_open(self._cluster.nodes[held.node_name], placed)

    def _levels(self, membership: Membership) -> Iterator[str]:
        yield from (request.required for _, request in membership.groups)
        for manifest in self._cluster.objects.of(Topology).values():
            yield from levels_of(manifest)

    def _requests(
        self, workload: Workload, pod_set: str, pod: Pod
    ) -> tuple[TopologyRequest | None, tuple[tuple[str, TopologyRequest], ...]]:
        own, groups = request_in(workload, pod_set, pod), groups_of(pod, self._cluster.objects)
        if own is not None and own.group:
            groups += ((own.group, own._replace(slices=())),)
        return own, groups

    def _peers(self, workload: Workload) -> Sequence[Peer]:
        """Where they really are: a pod that is only taken away on trial still counts."""
        peers, claims = [], self._cluster.claims
        likes = like_pods(workload)
        for key, assignment in workload.assignments.items():
            member, claim, pod_set = workload.members.get(key), claims.get(key), assignment.pod_set
            node = (member and member.pod.node_name) or (claim.pod.node_name if claim else "")
            pod = member.pod if member else claim.pod if claim else likes.get(pod_set)
            # The members above a gang's minimum need not all find room.
            if pod is not None and (node or workload.spec.most is not None):
                names = tuple(name for name, _ in self._requests(workload, pod_set, pod)[1])
                rank = rank_in(workload, pod_set, pod) if member else _index_in(workload, pod_set, key)
                peers.append(Peer(key, pod_set, names, rank, node))
        return peers


def like_pods(workload: Workload) -> dict[str, Pod]:
    """For each pod set, its template or else one of its pods."""
    likes = {member.pod_set: member.pod for member in workload.members.values()}
    return likes | {each.name: each.template for each in workload.spec.sets}


def request_in(workload: Workload, pod_set: str, pod: Pod) -> TopologyRequest | None:
    """That of its pod set's template, or else its own."""
    template = _template(workload, pod_set)
    request = (template and request_of(template.annotations)) or request_of(pod.annotations)
    is_kueues = request and not workload.policy and is_placed_by_kueue(pod.labels, pod.annotations)
    return None if is_kueues else request


def rank_in(workload: Workload, pod_set: str, pod: Pod) -> int | None:
    if (index := _index_in(workload, pod_set, pod.key)) is not None:
        return index
    spec, done = workload.spec, workload.status.succeeded.get(pod_set, 0)
    for each in spec.sets:
        if each.name == pod_set:
            stated = RankLabels(each.pod_index_label, each.sub_group_index_label, each.sub_group_count)
            return rank_of(pod.labels, pod.annotations, each.size + done, stated)
    return rank_of(pod.labels, pod.annotations, (spec.set_sizes.get(pod_set) or spec.size) + done)


def place_key(workload: Workload, pod_set: str, pod: Pod) -> str | None:
    """The key of the unfilled assignment that is meant for the pod's rank."""
    rank = rank_in(workload, pod_set, pod)
    return None if rank is None else workload.placeholder_key(pod_set, rank)


def vacant_ranks(workload: Workload, pod_set: str, present: Iterable[Pod]) -> Iterator[int]:
    """Placeholders are numbered by the ranks that they stand for."""
    taken = {rank_in(workload, pod_set, pod) for pod in present}
    yield from (rank for rank in count() if rank not in taken)


def _marks(pod: Pod) -> object:
    return pod.metadata.labels, pod.metadata.annotations


def _is_open(node: NodeState, placed: Pod) -> bool:
    return is_usable(node) and not repels(node.taints, placed.spec.tolerations)


def _template(workload: Workload, pod_set: str) -> Pod | None:
    for each in workload.spec.sets:
        if each.name == pod_set:
            return each.template
    return None


def _index_in(workload: Workload, pod_set: str, key: str) -> int | None:
    name, _, index = key.rpartition("-")
    return int(index) if name == f"{workload.key}#{pod_set}" and index.isdecimal() else None
