"""For each plugin that proposes evictions, the strategies that do its work."""

from collections.abc import Callable

from roadstead.config.descheduler import formats
from roadstead.config.descheduler.parts import Json, Part
from roadstead.model.selectors import check_choice

# From a plugin's arguments to the settings of strategies, by their names.
Converter = Callable[[Part], dict[str, Json]]

_INHERITED_BY_POOLS = (
    "lowThresholds",
    "highThresholds",
    "prodLowThresholds",
    "prodHighThresholds",
    "resourceWeights",
)


def _as_it_is(strategy: str, *keys: str) -> Converter:
    return lambda args: {strategy: args.only(*keys)}


def _node_affinity(args: Part) -> dict[str, Json]:
    names = {formats.REQUIRED: "nodeAffinity", formats.PREFERRED: "preferredNodeAffinity"}
    for index, kind in enumerate(args.get("nodeAffinityType")):
        check_choice(kind, names, args.path_of(f"nodeAffinityType[{index}]"))
    return {names[kind]: {} for kind in args.get("nodeAffinityType")}


def _spread(args: Part) -> dict[str, Json]:
    kinds = args.get("constraints") or ["DoNotSchedule"]
    hard, soft = "DoNotSchedule" in kinds, "ScheduleAnyway" in kinds
    return {"topologySpread": {"includeHardConstraints": hard, "includeSoftConstraints": soft}}


def _high_utilization(args: Part) -> dict[str, Json]:
    modes = {"onlyThresholdingResources": True} if args.get("evictionModes") else {}
    return {"highNodeUtilization": args.only("thresholds", "numberOfNodes") | modes}


def _low_utilization(args: Part) -> dict[str, Json]:
    shared, metrics = args.only("numberOfNodes", "useDeviationThresholds"), args.part("metricsUtilization")
    if metrics.get("source") == "Prometheus":
        raise metrics.error("source", "usage is read from metrics.k8s.io only; use KubernetesMetrics")
    if not metrics.get("source") and not metrics.get("metricsServer"):
        return {"lowNodeUtilization": shared | args.only("thresholds", "targetThresholds")}
    bounds = {"lowThresholds": args.get("thresholds"), "highThresholds": args.get("targetThresholds")}
    return {"lowNodeLoad": shared | bounds | {"consecutiveAbnormalities": 1}}


def _low_load(args: Part) -> dict[str, Json]:
    if args.get("paused"):
        return {}
    own = args.only("dryRun", "numberOfNodes", "nodeMetricExpirationSeconds")
    pools = [_inherited(args) | _pool(each) for each in args.parts("nodePools")]
    return {"lowNodeLoad": own | _pool(args) | {"nodePools": pools or None}}


def _pool(pool: Part) -> Json:
    return _inherited(pool) | pool.only("nodeSelector", "useDeviationThresholds")


def _inherited(pool: Part) -> Json:
    rounds = pool.part("anomalyCondition").get("consecutiveAbnormalities")
    return pool.only(*_INHERITED_BY_POOLS) | ({"consecutiveAbnormalities": rounds} if rounds else {})


DESCHEDULER_PLUGINS: dict[str, tuple[type, Converter]] = {
    "RemoveDuplicates": (formats.DuplicatesArgs, _as_it_is("duplicates", "excludeOwnerKinds")),
    "RemovePodsViolatingInterPodAntiAffinity": (formats.SelectingArgs, _as_it_is("podAntiAffinity")),
    "RemovePodsViolatingNodeAffinity": (formats.NodeAffinityArgs, _node_affinity),
    "RemovePodsViolatingNodeTaints": (
        formats.TaintsArgs,
        _as_it_is("nodeTaints", "excludedTaints", "includedTaints", "includePreferNoSchedule"),
    ),
    "RemovePodsViolatingTopologySpreadConstraint": (formats.SpreadArgs, _spread),
    "RemovePodsHavingTooManyRestarts": (
        formats.RestartsArgs,
        _as_it_is("tooManyRestarts", "podRestartThreshold", "includingInitContainers", "states"),
    ),
    "HighNodeUtilization": (formats.HighUtilizationArgs, _high_utilization),
    "LowNodeUtilization": (formats.LowUtilizationArgs, _low_utilization),
}
KOORDINATOR_PLUGINS = DESCHEDULER_PLUGINS | {"LowNodeLoad": (formats.LowNodeLoadArgs, _low_load)}
