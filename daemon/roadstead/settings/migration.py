"""The settings of migration. Those that Koordinator or the Kubernetes descheduler has go by its names."""

from typing import Annotated

from msgspec import Meta

from roadstead.settings.base import Seconds, Section
from roadstead_schemas.meta import LabelSelector

Period = Annotated[float, Meta(ge=0.001, le=1e9)]
# By resource.
Percentages = dict[str, Annotated[float, Meta(ge=0, le=100)]]
CountOrPercentage = Annotated[int, Meta(ge=1)] | Annotated[str, Meta(pattern=r"^[1-9][0-9]{0,8}%?$")]


class SelectorSettings(LabelSelector, frozen=True, forbid_unknown_fields=True):
    """A misspelt key must not leave a selector that matches everything."""


class NamespaceLists(Section, frozen=True, kw_only=True):
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()

    def admit(self, namespace: str) -> bool:
        return namespace not in self.exclude and (not self.include or namespace in self.include)


class ScopeSettings(Section, frozen=True, kw_only=True):
    namespaces: NamespaceLists = NamespaceLists()
    # A pod must match one of them, if there are any.
    label_selectors: tuple[SelectorSettings, ...] = ()
    # The nodes that pods are taken from, and whose usage is compared.
    nodes: SelectorSettings = SelectorSettings()
    destinations: SelectorSettings = SelectorSettings()


class StrategySettings(Section, frozen=True, kw_only=True):
    dry_run: bool = False


class ScopedSettings(StrategySettings, frozen=True, kw_only=True):
    scope: ScopeSettings = ScopeSettings()


class TaintSettings(ScopedSettings, frozen=True, kw_only=True):
    # In both, each is `key` or `key=value`.
    excluded_taints: tuple[str, ...] = ()
    included_taints: tuple[str, ...] = ()
    include_prefer_no_schedule: bool = False


class SpreadSettings(ScopedSettings, frozen=True, kw_only=True):
    include_hard_constraints: bool = True
    include_soft_constraints: bool = False


class DuplicateSettings(ScopedSettings, frozen=True, kw_only=True):
    exclude_owner_kinds: tuple[str, ...] = ()


class RestartSettings(ScopedSettings, frozen=True, kw_only=True):
    pod_restart_threshold: Annotated[int, Meta(ge=1)]
    including_init_containers: bool = False
    # Phases of the pod, or reasons for which a container waits. With none, any will do.
    states: tuple[str, ...] = ()


class UtilizationSettings(ScopedSettings, frozen=True, kw_only=True):
    thresholds: Annotated[Percentages, Meta(min_length=1)]
    number_of_nodes: Annotated[int, Meta(ge=0)] = 0


class HighUtilizationSettings(UtilizationSettings, frozen=True, kw_only=True):
    # A node counts as empty once no pod on it requests a resource of `thresholds`.
    only_thresholding_resources: bool = False


class LowUtilizationSettings(UtilizationSettings, frozen=True, kw_only=True):
    target_thresholds: Annotated[Percentages, Meta(min_length=1)]
    use_deviation_thresholds: bool = False

    def __post_init__(self) -> None:
        if not self.use_deviation_thresholds:
            _check_bounds(self.thresholds, self.target_thresholds, "thresholds", "targetThresholds")


class LoadPool(Section, frozen=True, kw_only=True):
    node_selector: SelectorSettings = SelectorSettings()
    low_thresholds: Percentages = {}
    high_thresholds: Percentages = {}
    prod_low_thresholds: Percentages = {}
    prod_high_thresholds: Percentages = {}
    use_deviation_thresholds: bool = False
    resource_weights: dict[str, Annotated[int, Meta(ge=1, le=10_000)]] = {}
    consecutive_abnormalities: Annotated[int, Meta(ge=1)] = 5

    def __post_init__(self) -> None:
        if not self.use_deviation_thresholds:
            _check_bounds(self.low_thresholds, self.high_thresholds, "lowThresholds", "highThresholds")
            low, high = self.prod_low_thresholds, self.prod_high_thresholds
            _check_bounds(low, high, "prodLowThresholds", "prodHighThresholds")


class LoadSettings(LoadPool, frozen=True, kw_only=True):
    """It is itself the pool of the nodes that none of `node_pools` takes."""

    dry_run: bool = False
    scope: ScopeSettings = ScopeSettings()
    node_pools: tuple[LoadPool, ...] = ()
    number_of_nodes: Annotated[int, Meta(ge=0)] = 0
    node_metric_expiration_seconds: Period = 180

    def __post_init__(self) -> None:
        super().__post_init__()
        if not any(pool.high_thresholds or pool.prod_high_thresholds for pool in (self, *self.node_pools)):
            raise ValueError("no node could ever be hot: give highThresholds or prodHighThresholds")


class DefragmentationSettings(StrategySettings, frozen=True, kw_only=True):
    interval_seconds: Period = 10
    # For one waiting pod or gang.
    max_moves: Annotated[int, Meta(ge=1, le=64)] = 8
    move_higher_priority: bool = False


class Strategies(Section, frozen=True, kw_only=True):
    drain: ScopedSettings | None = None
    node_taints: TaintSettings | None = None
    node_affinity: ScopedSettings | None = None
    pod_anti_affinity: ScopedSettings | None = None
    too_many_restarts: RestartSettings | None = None
    preferred_node_affinity: ScopedSettings | None = None
    topology_spread: SpreadSettings | None = None
    duplicates: DuplicateSettings | None = None
    low_node_load: LoadSettings | None = None
    low_node_utilization: LowUtilizationSettings | None = None
    high_node_utilization: HighUtilizationSettings | None = None
    defragmentation: DefragmentationSettings | None = None


class MigrationSettings(Section, frozen=True, kw_only=True):
    strategies: Strategies = Strategies()
    interval_seconds: Period = 60
    max_moves_per_round: Annotated[int, Meta(ge=0, le=10_000)] = 100
    max_moves_per_round_per_node: Annotated[int, Meta(ge=0)] | None = None
    max_moves_per_round_per_namespace: Annotated[int, Meta(ge=0)] | None = None
    ttl_seconds: Period = 300
    # How long room is held at least, for a replacement after the grace period and for a waiting pod after
    # the last move.
    hold_seconds: Seconds = 120
    # How long, at least, a pod that was moved is left alone by the strategies that only balance.
    rest_seconds: Seconds = 600
    # The rank functions, most important first.
    order: tuple[str, ...] = (
        "PriorityBand",
        "Priority",
        "QoS",
        "KoordinatorQoS",
        "DeletionCost",
        "EvictionCost",
    )

    evict_bare_pods: bool = False
    evict_system_critical_pods: bool = False
    evict_local_storage_pods: bool = False
    ignore_pvc_pods: bool = False
    protected_storage_classes: tuple[str, ...] = ()
    ignore_resource_claim_pods: bool = False
    ignore_pods_without_pdb: bool = False
    ignore_prefer_no_eviction_pods: bool = False
    min_pod_age_seconds: Seconds = 0
    min_replicas: Annotated[int, Meta(ge=0)] = 0
    priority_threshold: int | None = None
    priority_threshold_class: str = ""
    label_selector: SelectorSettings = SelectorSettings()
    namespaces: NamespaceLists = NamespaceLists()
    namespace_selector: SelectorSettings = SelectorSettings()
    skip_check_expected_replicas: bool = False

    # For these three, zero or less is no limit.
    max_migrating_globally: int = 0
    max_migrating_per_namespace: int = 0
    max_migrating_per_node: int = 2
    # None goes by the number of replicas.
    max_migrating_per_workload: CountOrPercentage | None = None
    max_unavailable_per_workload: CountOrPercentage | None = None

    # For these two, zero is no pacing.
    evictions_per_second: Annotated[float, Meta(ge=0, le=1000)] = 10
    workload_pacing_seconds: Seconds = 300


def _check_bounds(low: Percentages, high: Percentages, low_name: str, high_name: str) -> None:
    for resource in sorted(low.keys() & high.keys()):
        if low[resource] > high[resource]:
            raise ValueError(f"{low_name}.{resource} is above {high_name}.{resource}")
