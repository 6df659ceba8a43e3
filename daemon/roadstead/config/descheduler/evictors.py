"""For each plugin that protects pods, the settings of migration that do its work."""

from collections.abc import Callable

from roadstead.config.descheduler import formats
from roadstead.config.descheduler.parts import Json, Part

# It is given the path of a key that is not honoured, and why.
Lost = Callable[[str, str], None]
Evictor = tuple[type, Callable[[Part, Lost], Json]]

# The settings that let more pods move.
PERMISSIONS = (
    "evictBarePods",
    "evictLocalStoragePods",
    "evictSystemCriticalPods",
    "skipCheckExpectedReplicas",
)

_PROTECTIONS = {
    "PodsWithLocalStorage": "evictLocalStoragePods",
    "SystemCriticalPods": "evictSystemCriticalPods",
    "PodsWithPVC": "ignorePvcPods",
    "PodsWithoutPDB": "ignorePodsWithoutPdb",
    "PodsWithResourceClaims": "ignoreResourceClaimPods",
}
_TIED, _FAILED = (
    "a DaemonSet's pod has no other node to go to",
    "a failed pod holds no room, and is not deleted",
)
_NEVER_MOVED = {
    "DaemonSetPods": _TIED,
    "evictDaemonSetPods": _TIED,
    "FailedBarePods": _FAILED,
    "evictFailedBarePods": _FAILED,
}
_SKIPPED_GATES: dict[str, Json] = {
    "MaxMigratingGlobally": {"maxMigratingGlobally": 0},
    "MaxMigratingPerNamespace": {"maxMigratingPerNamespace": 0},
    "MaxMigratingPerNode": {"maxMigratingPerNode": 0},
    "ExpectedReplicas": {"skipCheckExpectedReplicas": True},
    "BarePods": {"evictBarePods": True},
    "LocalStorage": {"evictLocalStoragePods": True},
    "SystemCritical": {"evictSystemCriticalPods": True},
    "PVC": {"ignorePvcPods": None},
    "PriorityThreshold": {"priorityThreshold": None, "priorityThresholdClass": None},
    "LabelSelector": {"labelSelector": None},
    "Namespaces": {"namespaces": None},
}


def _shared(args: Part, lost: Lost) -> Json:
    for key, why in _NEVER_MOVED.items():
        if args.get(key):
            lost(args.path_of(key), why)
    threshold = args.part("priorityThreshold")
    return args.only("labelSelector", "evictLocalStoragePods", "evictSystemCriticalPods", "ignorePvcPods") | {
        "priorityThreshold": threshold.get("value"),
        "priorityThresholdClass": threshold.get("name"),
    }


def _default_evictor(args: Part, lost: Lost) -> Json:
    settings = _shared(args, lost) | {
        "namespaceSelector": args.get("namespaceLabelSelector"),
        "minPodAgeSeconds": args.seconds("minPodAge"),
        "ignorePodsWithoutPdb": args.get("ignorePodsWithoutPDB"),
        "ignorePreferNoEvictionPods": args.get("noEvictionPolicy") == "Mandatory" or None,
        # The descheduler protects small workloads by minReplicas alone.
        "minReplicas": args.get("minReplicas"),
        "skipCheckExpectedReplicas": True,
    }
    protections = args.part("podProtections")
    for key in ("defaultDisabled", "extraEnabled"):
        for index, name in enumerate(protections.get(key) or ()):
            if name in _NEVER_MOVED:
                lost(protections.path_of(f"{key}[{index}]"), _NEVER_MOVED[name])
            else:
                settings[_PROTECTIONS[name]] = True
    classes = protections.part("config").part("PodsWithPVC").get("protectedStorageClasses")
    if classes and settings.pop("ignorePvcPods", None):
        settings["protectedStorageClasses"] = [each["name"] for each in classes]
    return settings


def _migration_controller(args: Part, lost: Lost) -> Json:
    _check_manner(args, lost)
    settings = _shared(args, lost) | {
        "evictBarePods": args.get("evictAllBarePods"),
        "ttlSeconds": args.seconds("defaultJobTTL"),
        "evictionsPerSecond": args.get("evictQPS"),
        "workloadPacingSeconds": _workload_pacing(args.part("objectLimiters")),
    }
    settings |= args.only("namespaces", "skipCheckExpectedReplicas", "maxUnavailablePerWorkload")
    settings |= {key: value for key, value in args.given.items() if key.startswith("maxMigrating")}
    for index, gate in enumerate(args.get("skipEvictionGates") or ()):
        if gate not in _SKIPPED_GATES:
            lost(args.path_of(f"skipEvictionGates[{index}]"), f"{gate} cannot be skipped")
        settings |= _SKIPPED_GATES.get(gate, {})
    return settings


def _check_manner(args: Part, lost: Lost) -> None:
    """What would be gentler than an eviction is refused, and what would be rougher is named."""
    if args.get("dryRun"):
        raise args.error("dryRun", "a PodMigrationJob always runs; for the plugins, set dryRun at the top")
    if args.get("evictionPolicy") == "SoftEviction":
        raise args.error("evictionPolicy", "pods are evicted, not marked for another program to stop")
    if args.get("defaultDeleteOptions"):
        raise args.error("defaultDeleteOptions", "a pod is always evicted with its own grace period")
    for key, is_lost, why in (
        ("evictionPolicy", args.get("evictionPolicy") == "Delete", "pods go through the Eviction API"),
        ("defaultJobMode", args.get("defaultJobMode") == "EvictDirectly", "room is reserved first"),
        ("evictBurst", (args.get("evictBurst") or 0) > 1, "evictions are evenly spaced"),
        ("schedulerNames", args.get("schedulerNames"), "the pods of Roadstead's own profiles are moved"),
    ):
        if is_lost:
            lost(args.path_of(key), why)


def _workload_pacing(limiters: Part) -> float | None:
    workload = limiters.part("workload")
    if limiters.part("namespace").seconds("duration"):
        raise limiters.error("namespace", "a namespace is not paced; use maxMigratingPerNamespace")
    if workload.get("maxMigrating"):
        raise workload.error("maxMigrating", "a workload is paced by maxMigratingPerWorkload; set that")
    return workload.seconds("duration")


DEFAULT_EVICTOR, MIGRATION_CONTROLLER = "DefaultEvictor", "MigrationController"
DESCHEDULER_EVICTORS: dict[str, Evictor] = {DEFAULT_EVICTOR: (formats.DefaultEvictorArgs, _default_evictor)}
KOORDINATOR_EVICTORS = DESCHEDULER_EVICTORS | {
    MIGRATION_CONTROLLER: (formats.MigrationControllerArgs, _migration_controller)
}
