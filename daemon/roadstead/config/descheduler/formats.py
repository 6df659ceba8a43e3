"""The keys of the two files and of their plugins' arguments. Those typed as Any are accepted but not used.

Only their shape is checked here. What they hold is checked once it is in our own format.
"""

from typing import Annotated, Any, Literal

from msgspec import Meta, field

from roadstead.settings.base import Section
from roadstead.settings.migration import NamespaceLists, Percentages, SelectorSettings

Count = Annotated[int, Meta(ge=0)]
REQUIRED, PREFERRED = (f"{each}DuringSchedulingIgnoredDuringExecution" for each in ("required", "preferred"))


class Args(Section, frozen=True, kw_only=True):
    api_version: str = ""
    kind: str = ""


class PluginConfig(Section, frozen=True, kw_only=True):
    name: str
    args: dict[str, Any] = {}


class _File(Section, frozen=True, kw_only=True):
    api_version: Literal["descheduler/v1alpha2"]
    kind: str
    max_no_of_pods_to_evict_per_node: Count = 0
    max_no_of_pods_to_evict_per_namespace: Count = 0
    max_no_of_pods_to_evict_total: Count = 0


# The Kubernetes descheduler


class PluginNames(Section, frozen=True, kw_only=True):
    enabled: list[str] = []
    disabled: list[str] = []


class PolicyPlugins(Section, frozen=True, kw_only=True):
    deschedule: PluginNames = PluginNames()
    balance: PluginNames = PluginNames()
    filter: PluginNames = PluginNames()
    sort: PluginNames = PluginNames()
    # Both spellings of these two are in use.
    presort: PluginNames = PluginNames()
    pre_sort: PluginNames = PluginNames()
    preevictionfilter: PluginNames = PluginNames()
    pre_eviction_filter: PluginNames = PluginNames()


class PolicyProfile(Section, frozen=True, kw_only=True):
    name: str = ""
    plugin_config: list[PluginConfig] = []
    plugins: PolicyPlugins = PolicyPlugins()


class Policy(_File, frozen=True, kw_only=True):
    profiles: list[PolicyProfile] = []
    node_selector: str = ""
    grace_period_seconds: int = 0
    eviction_failure_event_notification: bool = False
    metrics_collector: Any = None
    metrics_providers: Any = None


class PriorityThreshold(Section, frozen=True, kw_only=True):
    name: str = ""
    value: int = 0


class StorageClassName(Section, frozen=True, kw_only=True):
    name: str


class ClaimProtection(Section, frozen=True, kw_only=True):
    protected_storage_classes: list[StorageClassName] = []


class ProtectionConfig(Section, frozen=True, kw_only=True):
    pods_with_pvc: ClaimProtection = field(default=ClaimProtection(), name="PodsWithPVC")


class PodProtections(Section, frozen=True, kw_only=True):
    default_disabled: list[
        Literal["PodsWithLocalStorage", "DaemonSetPods", "SystemCriticalPods", "FailedBarePods"]
    ] = []
    extra_enabled: list[Literal["PodsWithPVC", "PodsWithoutPDB", "PodsWithResourceClaims"]] = []
    config: ProtectionConfig = ProtectionConfig()


class _EvictorArgs(Args, frozen=True, kw_only=True):
    label_selector: SelectorSettings = SelectorSettings()
    priority_threshold: PriorityThreshold = PriorityThreshold()
    node_fit: bool = False
    node_selector: str = ""
    evict_local_storage_pods: bool = False
    evict_system_critical_pods: bool = False
    evict_failed_bare_pods: bool = False
    ignore_pvc_pods: bool = False


class DefaultEvictorArgs(_EvictorArgs, frozen=True, kw_only=True):
    namespace_label_selector: SelectorSettings = SelectorSettings()
    min_replicas: Count = 0
    min_pod_age: str = ""
    no_eviction_policy: Literal["", "Preferred", "Mandatory"] = ""
    pod_protections: PodProtections = PodProtections()
    evict_daemon_set_pods: bool = False
    ignore_pods_without_pdb: bool = field(default=False, name="ignorePodsWithoutPDB")


class SelectingArgs(Args, frozen=True, kw_only=True):
    namespaces: NamespaceLists = NamespaceLists()
    label_selector: SelectorSettings = SelectorSettings()


class DuplicatesArgs(Args, frozen=True, kw_only=True):
    namespaces: NamespaceLists = NamespaceLists()
    exclude_owner_kinds: list[str] = []


class TaintsArgs(SelectingArgs, frozen=True, kw_only=True):
    include_prefer_no_schedule: bool = False
    excluded_taints: list[str] = []
    included_taints: list[str] = []


class NodeAffinityArgs(SelectingArgs, frozen=True, kw_only=True):
    node_affinity_type: Annotated[list[str], Meta(min_length=1)]


class SpreadArgs(SelectingArgs, frozen=True, kw_only=True):
    constraints: list[Literal["DoNotSchedule", "ScheduleAnyway"]] = []
    topology_balance_node_fit: Any = None


class RestartsArgs(SelectingArgs, frozen=True, kw_only=True):
    pod_restart_threshold: int
    including_init_containers: bool = False
    states: list[str] = []


class _UtilizationArgs(Args, frozen=True, kw_only=True):
    thresholds: Percentages
    number_of_nodes: Count = 0
    evictable_namespaces: NamespaceLists = NamespaceLists()


class HighUtilizationArgs(_UtilizationArgs, frozen=True, kw_only=True):
    eviction_modes: list[Literal["OnlyThresholdingResources"]] = []


class MetricsUtilization(Section, frozen=True, kw_only=True):
    metrics_server: bool = False
    source: Literal["", "KubernetesMetrics", "Prometheus"] = ""
    prometheus: Any = None


class EvictionLimits(Section, frozen=True, kw_only=True):
    node: Count = 0


class LowUtilizationArgs(_UtilizationArgs, frozen=True, kw_only=True):
    target_thresholds: Percentages
    use_deviation_thresholds: bool = False
    metrics_utilization: MetricsUtilization = MetricsUtilization()
    eviction_limits: EvictionLimits = EvictionLimits()


# Koordinator


class Plugin(Section, frozen=True, kw_only=True):
    name: str


class PluginSet(Section, frozen=True, kw_only=True):
    enabled: list[Plugin] = []
    disabled: list[Plugin] = []


class ConfigurationPlugins(Section, frozen=True, kw_only=True):
    deschedule: PluginSet = PluginSet()
    balance: PluginSet = PluginSet()
    evict: PluginSet = PluginSet()
    filter: PluginSet = PluginSet()


class ConfigurationProfile(Section, frozen=True, kw_only=True):
    name: str = ""
    plugin_config: list[PluginConfig] = []
    plugins: ConfigurationPlugins = ConfigurationPlugins()
    node_selector: SelectorSettings = SelectorSettings()


class Configuration(_File, frozen=True, kw_only=True):
    profiles: list[ConfigurationProfile] = []
    node_selector: SelectorSettings = SelectorSettings()
    descheduling_interval: str = ""
    dry_run: bool = False
    leader_election: Any = None
    client_connection: Any = None
    enable_profiling: Any = None
    enable_contention_profiling: Any = None
    healthz_bind_address: Any = None
    metrics_bind_address: Any = None


class ObjectLimiter(Section, frozen=True, kw_only=True):
    duration: str = "0s"
    max_migrating: int | str = 0
    burst: int = 0


class ObjectLimiters(Section, frozen=True, kw_only=True):
    workload: ObjectLimiter = ObjectLimiter()
    namespace: ObjectLimiter = ObjectLimiter()


class MigrationControllerArgs(_EvictorArgs, frozen=True, kw_only=True):
    dry_run: bool = False
    evict_all_bare_pods: bool = False
    namespaces: NamespaceLists = NamespaceLists()
    skip_eviction_gates: list[str] = []
    max_migrating_globally: int = 0
    max_migrating_per_node: int = 0
    max_migrating_per_namespace: int = 0
    max_migrating_per_workload: int | str = 0
    max_unavailable_per_workload: int | str = 0
    skip_check_expected_replicas: bool = False
    object_limiters: ObjectLimiters = ObjectLimiters()
    default_job_mode: Literal["", "ReservationFirst", "EvictDirectly"] = ""
    default_job_ttl: str = field(default="", name="defaultJobTTL")
    evict_qps: float = field(default=0, name="evictQPS")
    evict_burst: int = 0
    eviction_policy: Literal["", "Eviction", "Delete", "SoftEviction"] = ""
    default_delete_options: dict[str, Any] = {}
    scheduler_names: list[str] = []
    max_concurrent_reconciles: Any = None
    arbitration_args: Any = None


class AnomalyCondition(Section, frozen=True, kw_only=True):
    consecutive_abnormalities: Count = 0
    consecutive_normalities: Any = None
    timeout: Any = None


class NodePool(Args, frozen=True, kw_only=True):
    name: str = ""
    node_selector: SelectorSettings = SelectorSettings()
    use_deviation_thresholds: bool = False
    high_thresholds: Percentages = {}
    low_thresholds: Percentages = {}
    prod_high_thresholds: Percentages = {}
    prod_low_thresholds: Percentages = {}
    resource_weights: dict[str, int] = {}
    anomaly_condition: AnomalyCondition = AnomalyCondition()


class PodSelector(Section, frozen=True, kw_only=True):
    name: str = ""
    selector: SelectorSettings = SelectorSettings()


class LowNodeLoadArgs(NodePool, frozen=True, kw_only=True):
    paused: bool = False
    dry_run: bool = False
    number_of_nodes: Count = 0
    node_metric_expiration_seconds: int = 0
    evictable_namespaces: NamespaceLists = NamespaceLists()
    pod_selectors: list[PodSelector] = []
    node_pools: list[NodePool] = []
    node_fit: Any = None
    detector_cache_timeout: Any = None
