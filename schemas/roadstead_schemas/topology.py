"""The layout of a cluster's network, and what pods ask of it, as Kueue, Volcano and Kubernetes spell them."""

from typing import ClassVar

from roadstead_schemas.meta import LabelSelector, Object, Part


class TopologyLevel(Part, frozen=True):
    node_label: str = ""


class TopologySpec(Part, frozen=True):
    # The widest first.
    levels: tuple[TopologyLevel, ...] = ()


class Topology(Object, frozen=True, kw_only=True):
    api_groups: ClassVar[tuple[str, ...]] = ("kueue.x-k8s.io",)
    namespaced: ClassVar[bool] = False

    spec: TopologySpec = TopologySpec()


class SliceLayer(Part, frozen=True):
    topology: str
    size: int


class TopologyRequest(Part, frozen=True):
    """Of a pod set in Kueue's Workload."""

    required: str | None = None
    preferred: str | None = None
    unconstrained: bool = False
    pod_index_label: str | None = None
    sub_group_index_label: str | None = None
    sub_group_count: int | None = None
    pod_set_group_name: str | None = None
    pod_set_slice_required_topology: str | None = None
    pod_set_slice_size: int | None = None
    podset_slice_required_topology_constraints: tuple[SliceLayer, ...] = ()


class TopologyConstraint(Part, frozen=True):
    key: str = ""


class SchedulingConstraints(Part, frozen=True):
    """Of Kubernetes's PodGroup."""

    topology: tuple[TopologyConstraint, ...] = ()


class NetworkTopology(Part, frozen=True):
    """Of Volcano's PodGroup."""

    mode: str = "hard"
    highest_tier_allowed: int | None = None
    highest_tier_name: str = ""


class SubGroupPolicy(Part, frozen=True):
    name: str = ""
    label_selector: LabelSelector | None = None
    match_label_keys: tuple[str, ...] = ()
    network_topology: NetworkTopology | None = None


class ExactMatch(Part, frozen=True):
    name: str = ""


class RegexMatch(Part, frozen=True):
    pattern: str = ""


class MemberSelector(Part, frozen=True):
    exact_match: ExactMatch | None = None
    regex_match: RegexMatch | None = None
    label_match: LabelSelector | None = None


class HyperNodeMember(Part, frozen=True):
    # Node or HyperNode.
    type: str = ""
    selector: MemberSelector = MemberSelector()


class HyperNodeSpec(Part, frozen=True):
    tier: int = 0
    tier_name: str = ""
    members: tuple[HyperNodeMember, ...] = ()


class HyperNode(Object, frozen=True, kw_only=True):
    api_groups: ClassVar[tuple[str, ...]] = ("topology.volcano.sh",)
    namespaced: ClassVar[bool] = False

    spec: HyperNodeSpec = HyperNodeSpec()


TopologyObject = Topology | HyperNode
