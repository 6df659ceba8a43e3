"""The permanent filters: pods that are not to be moved at all."""

from roadstead.migration.context import MigrationContext
from roadstead.migration.limits import Traffic, is_forced
from roadstead.migration.order import eviction_cost
from roadstead.model.pod import Pod
from roadstead.model.selectors import matches, parse_selector
from roadstead.preemption.companions import Companions
from roadstead.wire.durations import parse_duration

_SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
_DO_NOT_DISRUPT, _DO_NOT_EVICT = "karpenter.sh/do-not-disrupt", "karpenter.sh/do-not-evict"
_SYSTEM_CRITICAL_PRIORITY = 2_000_000_000
_PROHIBITIVE_COST = 2**31 - 1


class Eligibility:
    def __init__(self, context: MigrationContext) -> None:
        self._context = context
        self._settings = context.settings
        self._selector = parse_selector(context.settings.label_selector, "migration.labelSelector")

    def objection(self, pod: Pod, traffic: Traffic, *, evicts_directly: bool = False) -> str | None:
        """Why the pod stays, as the end of a sentence about it."""
        if pod.terminating:
            return "is terminating"
        if objection := self._by_annotations(pod):
            return objection
        if not evicts_directly and not self._context.is_ours(pod):
            return "belongs to another scheduler, which would not use the reservation"
        if not is_forced(pod) and (
            objection := _by_nature(pod) or self._by_settings(pod) or self._by_size(pod, traffic)
        ):
            return objection
        companions = Companions(self._context.cluster, self._context.ledger)
        if pod.node_name and len(companions.with_companions([pod]) or ()) != 1:
            return "cannot leave without the rest of its gang"
        return None

    def is_protected_for_now(self, pod: Pod) -> bool:
        """Whether its do-not-disrupt is a duration, counted from the pod's start, that has not passed."""
        if _DO_NOT_DISRUPT not in pod.annotations:
            return False
        try:
            duration_ms = parse_duration(pod.annotations[_DO_NOT_DISRUPT]).total_seconds() * 1000
        except ValueError:
            return False
        return pod.started_ms is None or self._context.clock.wall_ms < pod.started_ms + duration_ms

    def _by_annotations(self, pod: Pod) -> str | None:
        for key, value in ((_SAFE_TO_EVICT, "false"), (_DO_NOT_DISRUPT, "true"), (_DO_NOT_EVICT, "true")):
            if pod.annotations.get(key, "").lower() == value:
                return f"is annotated {key}: {value}"
        if self.is_protected_for_now(pod):
            return f"has run for less time than its {_DO_NOT_DISRUPT} says"
        node = self._context.cluster.nodes.get(pod.node_name)
        if node is not None and node.annotations.get(_DO_NOT_DISRUPT, "").lower() == "true":
            return f"is on a node that is annotated {_DO_NOT_DISRUPT}: true"
        return None

    def _by_settings(self, pod: Pod) -> str | None:
        settings, volumes = self._settings, pod.spec.volumes
        if not settings.evict_bare_pods and pod.controller is None:
            return "has no controller to replace it (evictBarePods)"
        if not settings.evict_system_critical_pods and pod.priority >= _SYSTEM_CRITICAL_PRIORITY:
            return "is system-critical (evictSystemCriticalPods)"
        if not settings.evict_local_storage_pods and any(
            each.empty_dir or each.host_path for each in volumes
        ):
            return "has local storage (evictLocalStoragePods)"
        if settings.ignore_pvc_pods and any(each.persistent_volume_claim for each in volumes):
            return "uses a PersistentVolumeClaim (ignorePvcPods)"
        if settings.priority_threshold is not None and pod.priority >= settings.priority_threshold:
            return "has too high a priority (priorityThreshold)"
        if not matches(self._selector, pod.labels):
            return "is not selected (labelSelector)"
        lists = settings.namespaces
        if pod.namespace in lists.exclude or (lists.include and pod.namespace not in lists.include):
            return "is in a namespace that is left out (namespaces)"
        return None

    def _by_size(self, pod: Pod, traffic: Traffic) -> str | None:
        workload = pod.controller_key
        if workload is None or self._settings.skip_check_expected_replicas:
            return None
        size = traffic.size_of(workload)
        if size.replicas <= 1:
            return "is its workload's only replica (skipCheckExpectedReplicas)"
        if size.replicas in (size.max_migrating, size.max_unavailable):
            return "is of a workload whose limits would let every replica go (skipCheckExpectedReplicas)"
        return None


def is_tied_to_node(pod: Pod) -> bool:
    annotations = pod.annotations
    return (
        any(owner.kind == "DaemonSet" for owner in pod.metadata.owner_references)
        or "kubernetes.io/config.mirror" in annotations
        or annotations.get("kubernetes.io/config.source", "api") != "api"
    )


def _by_nature(pod: Pod) -> str | None:
    if is_tied_to_node(pod):
        return "is a DaemonSet's, a mirror or a static pod"
    return "has the highest eviction cost" if eviction_cost(pod) == _PROHIBITIVE_COST else None
