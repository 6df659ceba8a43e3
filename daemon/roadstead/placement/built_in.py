"""The built-in plugins, and the policies that choose among them."""

from roadstead.placement.loading import PluginClass
from roadstead.placement.plugins.balanced_allocation import BalancedAllocation
from roadstead.placement.plugins.cloudpods import AvoidSameCluster, AvoidSameHost, Capacity, Creating, LowLoad
from roadstead.placement.plugins.declared_features import NodeDeclaredFeatures
from roadstead.placement.plugins.devices.plugin import DynamicResources
from roadstead.placement.plugins.devices.scores import DevicePacking, PreferredDevices
from roadstead.placement.plugins.fewest_nodes import FewestNodes
from roadstead.placement.plugins.gpu_devices import GpuDevices
from roadstead.placement.plugins.gpu_fragmentation import GpuFragmentation
from roadstead.placement.plugins.image_locality import ImageLocality
from roadstead.placement.plugins.node_affinity import (
    AddedNodes,
    AddedPreferredNodes,
    NamedNodes,
    PreferredNodes,
    RequiredNodes,
)
from roadstead.placement.plugins.node_ports import NodePorts
from roadstead.placement.plugins.node_unschedulable import NodeUnschedulable
from roadstead.placement.plugins.pod_affinity import RequiredPods
from roadstead.placement.plugins.pod_affinity_score import PreferredPods
from roadstead.placement.plugins.prerequisites import Prerequisites, UnreadablePods
from roadstead.placement.plugins.resources_fit import ResourcesFit
from roadstead.placement.plugins.resources_score import ResourcesScore
from roadstead.placement.plugins.spread import HardSpread, SoftSpread
from roadstead.placement.plugins.taint_toleration import HardTaints, SoftTaints
from roadstead.placement.plugins.topology_domain import TopologyDomain
from roadstead.placement.plugins.volumes.binding import VolumeBinding
from roadstead.placement.plugins.volumes.limits import NodeVolumeLimits
from roadstead.placement.plugins.volumes.restrictions import VolumeRestrictions
from roadstead.placement.plugins.volumes.zone import VolumeZone
from roadstead.settings import PluginSettings

# A node is blamed on the first filter that refuses it, so their order is kube-scheduler's.
DEFAULT_PLUGINS: tuple[PluginClass, ...] = (
    Prerequisites,
    NamedNodes,
    NodeUnschedulable,
    UnreadablePods,
    HardTaints,
    AddedNodes,
    RequiredNodes,
    NodePorts,
    ResourcesFit,
    GpuDevices,
    VolumeRestrictions,
    NodeVolumeLimits,
    VolumeBinding,
    VolumeZone,
    HardSpread,
    RequiredPods,
    NodeDeclaredFeatures,
    DynamicResources,
    TopologyDomain,
    SoftTaints,
    PreferredNodes,
    AddedPreferredNodes,
    ResourcesScore,
    BalancedAllocation,
    SoftSpread,
    PreferredPods,
    ImageLocality,
    PreferredDevices,
)
OPTIONAL_PLUGINS: tuple[PluginClass, ...] = (
    FewestNodes,
    GpuFragmentation,
    DevicePacking,
    AvoidSameHost,
    AvoidSameCluster,
    Capacity,
    Creating,
    LowLoad,
)
# kube-scheduler has none of these, so its configuration has no say in them.
OWN_PLUGINS = frozenset(each.name for each in (Prerequisites, UnreadablePods, GpuDevices, TopologyDomain))
# Without these filters a node could be overcommitted, or a pod placed without something that it needs.
ALWAYS_ON = OWN_PLUGINS | {ResourcesFit.name, VolumeBinding.name, DynamicResources.name}

_PACKED = [{"name": "cpu"}, {"name": "memory"}, {"name": "nvidia.com/gpu"}]
POLICIES: dict[str, tuple[PluginSettings, ...]] = {
    "kubernetes": (),
    "binpack": (
        PluginSettings(
            name="NodeResourcesFit", args={"scoringStrategy": {"type": "MostAllocated", "resources": _PACKED}}
        ),
        PluginSettings(name="FewestNodes", args={"resources": _PACKED}),
        PluginSettings(name="NodeResourcesBalancedAllocation", score=False),
        PluginSettings(name="ImageLocality", score=False),
        # What a pod itself asks for still counts.
        PluginSettings(name="PodTopologySpread", args={"defaultingType": "List"}),
    ),
    "gpu": (
        PluginSettings(name="GpuFragmentation"),
        PluginSettings(name="DynamicResources", args={"deviceOrder": "Tightest"}),
        PluginSettings(name="DevicePacking"),
        PluginSettings(name="NodeResourcesFit", score=False),
        PluginSettings(name="NodeResourcesBalancedAllocation", score=False),
        PluginSettings(name="ImageLocality", score=False),
        PluginSettings(name="PodTopologySpread", args={"defaultingType": "List"}),
    ),
}
