"""The settings of quota admission and gangs. Those that Kueue has go by Kueue's names."""

from typing import Annotated, Literal

from msgspec import Meta

from roadstead.settings.base import Seconds, Section
from roadstead_schemas.devices import DeviceSelector
from roadstead_schemas.meta import LabelSelector, Quantities

Text = Annotated[str, Meta(min_length=1)]
Strategy = Literal["LessThanOrEqualToFinalShare", "LessThanInitialShare"]


class FairSharingSettings(Section, frozen=True, kw_only=True):
    preemption_strategies: Annotated[tuple[Strategy, ...], Meta(min_length=1, max_length=2)] = (
        "LessThanOrEqualToFinalShare",
        "LessThanInitialShare",
    )


class AdmissionFairSharingSettings(Section, frozen=True, kw_only=True):
    usage_half_life_seconds: Seconds = 7 * 86_400
    usage_sampling_seconds: Annotated[float, Meta(gt=0, le=1e9)] = 300
    # For one core, GPU or byte. A resource that is not listed weighs 1.
    resource_weights: dict[str, Annotated[float, Meta(ge=0, le=1e12)]] = {}
    # Whether past usage also orders the queues that want more than their guarantees. Kueue has no such key.
    between_queues: bool = False


class RequeuingSettings(Section, frozen=True, kw_only=True):
    timestamp: Literal["Eviction", "Creation"] = "Eviction"
    backoff_base_seconds: Seconds = 60
    backoff_max_seconds: Seconds = 3600
    backoff_limit_count: Annotated[int, Meta(ge=0)] | None = None


class PodsReadySettings(Section, frozen=True, kw_only=True):
    timeout_seconds: Annotated[float, Meta(gt=0, le=1e9)] = 1800
    # None is the same as the timeout, and zero turns it off.
    recovery_timeout_seconds: Seconds | None = None
    block_admission: bool = False
    requeuing_strategy: RequeuingSettings = RequeuingSettings()


class Transformation(Section, frozen=True, kw_only=True):
    input: Text
    strategy: Literal["Retain", "Replace"] = "Retain"
    multiply_by: str = ""
    # For each unit of the input.
    outputs: Quantities = {}


class DeviceMeasure(Section, frozen=True, kw_only=True):
    """A counter or a capacity of the driver's devices that the selector picks."""

    name: Text
    driver: Text
    device_selector: DeviceSelector = DeviceSelector()


class DeviceSource(Section, frozen=True, kw_only=True):
    counter: DeviceMeasure | None = None
    capacity: DeviceMeasure | None = None


class DeviceClassMapping(Section, frozen=True, kw_only=True):
    # The resource of a ClusterQueue that claims on these classes are charged to.
    name: Text
    device_class_names: tuple[Text, ...]
    # With none, each device counts as one.
    sources: tuple[DeviceSource, ...] = ()


class ResourceSettings(Section, frozen=True, kw_only=True):
    quota_check_strategy: Literal["BlockUndeclared", "IgnoreUndeclared"] = "BlockUndeclared"
    exclude_resource_prefixes: tuple[str, ...] = ()
    transformations: tuple[Transformation, ...] = ()
    device_class_mappings: tuple[DeviceClassMapping, ...] = ()


class QuotaSettings(Section, frozen=True, kw_only=True):
    # With `external`, queues are left to a Kueue that is still running. Gangs are ours either way.
    mode: Literal["builtin", "external"] = "builtin"
    fair_sharing: FairSharingSettings | None = None
    admission_fair_sharing: AdmissionFairSharingSettings | None = None
    wait_for_pods_ready: PodsReadySettings | None = None
    resources: ResourceSettings = ResourceSettings()
    manage_jobs_without_queue_name: bool = False
    managed_jobs_namespace_selector: LabelSelector | None = None
    # The kinds that need a queue though they name none, as Kueue spells them. None is all.
    frameworks: tuple[str, ...] | None = None
    # How long an admitted gang may lack nodes for some of its members before it is rolled back.
    gang_timeout_seconds: Annotated[float, Meta(gt=0, le=1e9)] = 60
    # How long a group with no pods left keeps its place for replacements.
    replacement_wait_seconds: Seconds = 300

    @property
    def is_external(self) -> bool:
        return self.mode == "external"
