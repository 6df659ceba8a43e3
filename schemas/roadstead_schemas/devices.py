"""Dynamic resource allocation: the devices that drivers publish, and the claims on them."""

from typing import Any, ClassVar

from msgspec import field

from roadstead_schemas.meta import NodeSelector, Object, Part, Quantities, Quantity
from roadstead_schemas.nodes import Taint

# The annotation of a claim that a scheduler has made for a pod's extended resources.
EXTENDED_RESOURCE_CLAIM = "resource.kubernetes.io/extended-resource-claim"

_GROUP = ("resource.k8s.io",)


class CelSelector(Part, frozen=True):
    expression: str = ""


class DeviceSelector(Part, frozen=True):
    cel: CelSelector = CelSelector()


class OpaqueConfig(Part, frozen=True):
    driver: str
    parameters: Any = None


class DeviceConfig(Part, frozen=True):
    """A driver's settings. Only a claim's name `requests`, and only an allocation's have a `source`."""

    source: str = ""
    requests: tuple[str, ...] = ()
    opaque: OpaqueConfig | None = None


class DeviceClassSpec(Part, frozen=True):
    selectors: tuple[DeviceSelector, ...] = ()
    config: tuple[DeviceConfig, ...] = ()
    extended_resource_name: str = ""


class DeviceClass(Object, frozen=True, kw_only=True):
    api_groups: ClassVar[tuple[str, ...]] = _GROUP
    namespaced: ClassVar[bool] = False

    spec: DeviceClassSpec = DeviceClassSpec()


class DeviceAttribute(Part, frozen=True):
    """With none of these, it is a list."""

    integer: int | None = field(default=None, name="int")
    boolean: bool | None = field(default=None, name="bool")
    string: str | None = None
    version: str | None = None


class CapacityRange(Part, frozen=True):
    min: Quantity = 0
    max: Quantity | None = None
    step: Quantity | None = None


class RequestPolicy(Part, frozen=True):
    default: Quantity | None = None
    valid_values: tuple[Quantity, ...] = ()
    valid_range: CapacityRange | None = None


class DeviceCapacity(Part, frozen=True):
    value: Quantity
    request_policy: RequestPolicy = RequestPolicy()


class DeviceCounter(Part, frozen=True):
    value: Quantity


class CounterSet(Part, frozen=True):
    name: str
    counters: dict[str, DeviceCounter] = {}


class CounterConsumption(Part, frozen=True):
    counter_set: str
    counters: dict[str, DeviceCounter] = {}


class Device(Part, frozen=True):
    name: str
    attributes: dict[str, DeviceAttribute] = {}
    capacity: dict[str, DeviceCapacity] = {}
    consumes_counters: tuple[CounterConsumption, ...] = ()
    node_name: str = ""
    node_selector: NodeSelector | None = None
    all_nodes: bool = False
    taints: tuple[Taint, ...] = ()
    binds_to_node: bool = False
    binding_conditions: tuple[str, ...] = ()
    binding_failure_conditions: tuple[str, ...] = ()
    allow_multiple_allocations: bool = False
    node_allocatable_resource_mappings: dict[str, Any] = {}
    node_allocatable_resources: dict[str, Any] = {}


class ResourcePool(Part, frozen=True):
    name: str
    generation: int = 0
    resource_slice_count: int = 1


class ResourceSliceSpec(Part, frozen=True):
    driver: str = ""
    pool: ResourcePool = ResourcePool(name="")
    node_name: str = ""
    node_selector: NodeSelector | None = None
    all_nodes: bool = False
    per_device_node_selection: bool = False
    devices: tuple[Device, ...] = ()
    shared_counters: tuple[CounterSet, ...] = ()


class ResourceSlice(Object, frozen=True, kw_only=True):
    api_groups: ClassVar[tuple[str, ...]] = _GROUP
    namespaced: ClassVar[bool] = False

    spec: ResourceSliceSpec = ResourceSliceSpec()


class DeviceTaintSelector(Part, frozen=True):
    driver: str = ""
    pool: str = ""
    device: str = ""


class DeviceTaintRuleSpec(Part, frozen=True):
    device_selector: DeviceTaintSelector | None = None
    taint: Taint | None = None


class DeviceTaintRule(Object, frozen=True, kw_only=True):
    api_groups: ClassVar[tuple[str, ...]] = _GROUP
    namespaced: ClassVar[bool] = False

    spec: DeviceTaintRuleSpec = DeviceTaintRuleSpec()


class DeviceToleration(Part, frozen=True):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""
    toleration_seconds: int | None = None


class CapacityRequirements(Part, frozen=True):
    requests: Quantities = {}


class ExactRequest(Part, frozen=True):
    """Only an alternative has a `name`, and no alternative has `adminAccess`."""

    device_class_name: str
    name: str = ""
    selectors: tuple[DeviceSelector, ...] = ()
    allocation_mode: str = "ExactCount"
    count: int = 1
    admin_access: bool = False
    tolerations: tuple[DeviceToleration, ...] = ()
    capacity: CapacityRequirements = CapacityRequirements()


class DeviceRequest(Part, frozen=True):
    name: str
    exactly: ExactRequest | None = None
    first_available: tuple[ExactRequest, ...] = ()


class DeviceConstraint(Part, frozen=True):
    requests: tuple[str, ...] = ()
    match_attribute: str = ""
    distinct_attribute: str = ""


class DeviceClaim(Part, frozen=True):
    requests: tuple[DeviceRequest, ...] = ()
    constraints: tuple[DeviceConstraint, ...] = ()
    config: tuple[DeviceConfig, ...] = ()


class ResourceClaimSpec(Part, frozen=True):
    devices: DeviceClaim = DeviceClaim()


class DeviceResult(Part, frozen=True):
    request: str
    driver: str
    pool: str
    device: str
    admin_access: bool | None = None
    tolerations: tuple[DeviceToleration, ...] = ()
    binding_conditions: tuple[str, ...] = ()
    binding_failure_conditions: tuple[str, ...] = ()
    share_id: str | None = field(default=None, name="shareID")
    consumed_capacity: Quantities = {}


class AllocatedDevices(Part, frozen=True):
    results: tuple[DeviceResult, ...] = ()
    config: tuple[DeviceConfig, ...] = ()


class DeviceAllocation(Part, frozen=True):
    devices: AllocatedDevices = AllocatedDevices()
    node_selector: NodeSelector | None = None
    allocation_timestamp: str | None = None


class ClaimConsumer(Part, frozen=True):
    resource: str
    name: str
    uid: str | None = None
    api_group: str = ""


class ResourceClaimStatus(Part, frozen=True):
    allocation: DeviceAllocation | None = None
    reserved_for: tuple[ClaimConsumer, ...] = ()


class ResourceClaim(Object, frozen=True, kw_only=True):
    api_groups: ClassVar[tuple[str, ...]] = _GROUP

    spec: ResourceClaimSpec = ResourceClaimSpec()
    status: ResourceClaimStatus = ResourceClaimStatus()


class ResourceClaimTemplateSpec(Part, frozen=True):
    spec: ResourceClaimSpec = ResourceClaimSpec()


class ResourceClaimTemplate(Object, frozen=True, kw_only=True):
    api_groups: ClassVar[tuple[str, ...]] = _GROUP

    spec: ResourceClaimTemplateSpec = ResourceClaimTemplateSpec()


DeviceObject = DeviceClass | ResourceSlice | DeviceTaintRule | ResourceClaim | ResourceClaimTemplate
