"""The permanent filters: pods that are not to be moved at all."""

from collections.abc import Iterator

from roadstead.migration.context import MigrationContext
from roadstead.migration.limits import Traffic, is_forced
from roadstead.migration.order import eviction_cost
from roadstead.model.pod import Pod
from roadstead.model.pod_query import namespace_labels
from roadstead.model.selectors import matches, parse_selector
from roadstead.preemption.companions import Companions
from roadstead.wire.durations import parse_duration
from roadstead_schemas.policy import Namespace, PriorityClass
from roadstead_schemas.storage import PersistentVolumeClaim

_SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
_DO_NOT_DISRUPT, _DO_NOT_EVICT = "karpenter.sh/do-not-disrupt", "karpenter.sh/do-not-evict"
PREFER_NO_EVICTION = "descheduler.alpha.kubernetes.io/prefer-no-eviction"
_SYSTEM_CRITICAL_PRIORITY = 2_000_000_000
_PROHIBITIVE_COST = 2**31 - 1


class Eligibility:
    def __init__(self, context: MigrationContext) -> None:
        self._context = context
        self._settings = context.settings
        self._selector = parse_selector(context.settings.label_selector, "migration.labelSelector")
        self._namespaces = parse_selector(context.settings.namespace_selector, "migration.namespaceSelector")

    def objection(self, pod: Pod, traffic: Traffic, *, evicts_directly: bool = False) -> str | None:
        """Why the pod stays, as the end of a sentence about it."""
        if pod.terminating:
            return "is terminating"
        if objection := self._by_annotations(pod):
            return objection
        if not evicts_directly and not self._context.is_ours(pod):
            return "belongs to another scheduler, which would not use the reservation"
        if not is_forced(pod) and (
            objection := _by_nature(pod)
            or self._by_settings(pod)
            or self._by_selection(pod)
            or self._by_size(pod, traffic)
        ):
            return objection
        return (
            None
            if not pod.node_name or self.can_leave_alone(pod)
            else "cannot leave without the rest of its gang"
        )

    def can_leave_alone(self, pod: Pod) -> bool:
        """Inside a plan, after the pods that it has taken away."""
        return len(Companions(self._context.cluster, self._context.ledger).with_companions([pod]) or ()) == 1

    def is_protected_for_now(self, pod: Pod) -> bool:
        """Whether a protection holds that lapses with time alone."""
        return self._is_not_to_be_disrupted_yet(pod) or self._is_too_young(pod)

    def _is_too_young(self, pod: Pod) -> bool:
        age_seconds = self._settings.min_pod_age_seconds
        return bool(age_seconds) and self._has_run_less_than(pod, age_seconds)

    def _has_run_less_than(self, pod: Pod, seconds: float) -> bool:
        return pod.started_ms is None or self._context.clock.wall_ms < pod.started_ms + seconds * 1000

    def _is_not_to_be_disrupted_yet(self, pod: Pod) -> bool:
        """Whether its do-not-disrupt is a duration, counted from the pod's start, that has not passed."""
        if _DO_NOT_DISRUPT not in pod.annotations:
            return False
        try:
            duration = parse_duration(pod.annotations[_DO_NOT_DISRUPT])
        except ValueError:
            return False
        return self._has_run_less_than(pod, duration.total_seconds())

    def _by_annotations(self, pod: Pod) -> str | None:
        for key, value in ((_SAFE_TO_EVICT, "false"), (_DO_NOT_DISRUPT, "true"), (_DO_NOT_EVICT, "true")):
            if pod.annotations.get(key, "").lower() == value:
                return f"is annotated {key}: {value}"
        if self._is_not_to_be_disrupted_yet(pod):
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
        if settings.protected_storage_classes and any(
            map(self._is_protected_class, self._storage_classes(pod))
        ):
            return "uses a protected or unknown storage class (protectedStorageClasses)"
        if settings.ignore_resource_claim_pods and pod.spec.resource_claims:
            return "has a ResourceClaim (ignoreResourceClaimPods)"
        if settings.ignore_pods_without_pdb and not self._context.ledger.budgets.covering(pod):
            return "has no disruption budget (ignorePodsWithoutPdb)"
        if settings.ignore_prefer_no_eviction_pods and PREFER_NO_EVICTION in pod.annotations:
            return f"is annotated {PREFER_NO_EVICTION}"
        return "has run for too short a time (minPodAgeSeconds)" if self._is_too_young(pod) else None

    def _by_selection(self, pod: Pod) -> str | None:
        settings, objects = self._settings, self._context.cluster.objects
        if settings.priority_threshold is not None and pod.priority >= settings.priority_threshold:
            return "has too high a priority (priorityThreshold)"
        if name := settings.priority_threshold_class:
            if (threshold := objects.get(PriorityClass, name)) is None:
                return f"cannot be held against the unknown PriorityClass {name} (priorityThresholdClass)"
            if pod.priority >= threshold.value:
                return "has too high a priority (priorityThresholdClass)"
        if not matches(self._selector, pod.labels):
            return "is not selected (labelSelector)"
        if not settings.namespaces.admit(pod.namespace):
            return "is in a namespace that is left out (namespaces)"
        if self._namespaces and not matches(
            self._namespaces, namespace_labels(pod.namespace, objects.get(Namespace, pod.namespace))
        ):
            return "is in a namespace that is not selected (namespaceSelector)"
        return None

    def _storage_classes(self, pod: Pod) -> Iterator[str | None]:
        for volume in pod.spec.volumes:
            if source := volume.persistent_volume_claim:
                key = f"{pod.namespace}/{source.claim_name}"
                claim = self._context.cluster.objects.get(PersistentVolumeClaim, key)
                yield claim.spec.storage_class_name if claim else None

    def _is_protected_class(self, name: str | None) -> bool:
        return not name or name in self._settings.protected_storage_classes

    def _by_size(self, pod: Pod, traffic: Traffic) -> str | None:
        workload, fewest = pod.controller_key, self._settings.min_replicas
        if workload is not None and fewest > 1 and traffic.size_of(workload).replicas < fewest:
            return "is of a workload with too few replicas (minReplicas)"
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
