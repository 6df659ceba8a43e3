"""Turns Kueue's Configuration into our `quota` section, and names all that is lost on the way."""

from typing import Any

import msgspec

from roadstead.config.conforming import conform
from roadstead.config.kueue_format import (
    V1BETA1,
    AdmissionFairSharing,
    Configuration,
    FairSharing,
    WaitForPodsReady,
)
from roadstead.config.translation import Translation, seconds_in
from roadstead.wire.errors import InvalidFieldError

_UNUSED = {
    "multiKueue": "no job is sent to another cluster",
    "objectRetentionPolicies": "no job or Workload is deleted for its age",
    "queueVisibility": "`roadstead explain` tells why a workload waits",
    "visibilityServer": "`roadstead explain` tells why a workload waits",
}
_UNUSED_IN_INTEGRATIONS = {
    "labelKeysToCopy": "",
    "podOptions": "use managedJobsNamespaceSelector, as Kueue now does",
}
# Feature gates that, set like this, keep back work that we would admit.
_RESTRICTING_GATES = {
    "HierarchicalCohorts": False,
    "PartialAdmission": False,
    "ReclaimablePods": False,
    "QuotaCheckStrategy": False,
    "ConfigurableResourceTransformations": False,
}
# Feature gates that, set like this, describe what we do.
_GATES_AS_OURS = {
    **{name: not value for name, value in _RESTRICTING_GATES.items()},
    "DynamicResourceAllocation": True,
    "FlavorFungibility": True,
    "LendingLimit": True,
    "LocalQueueDefaulting": True,
    "ManagedJobsNamespaceSelectorAlwaysRespected": True,
    "PrioritySortingWithinCohort": True,
}
_NO_WAITING = "DisableWaitForPodsReady"


class KueueTranslation(Translation):
    kind = "Configuration"

    def translate(self, document: dict[str, Any]) -> dict[str, Any]:
        plain = conform(document, Configuration)
        given = msgspec.convert(plain, Configuration)
        self._name_unused(plain, _UNUSED, "")
        self._name_unused(plain.get("integrations", {}), _UNUSED_IN_INTEGRATIONS, "integrations.")
        self._check_gates(given.feature_gates)
        self._origins |= {
            "quota.": "",
            "quota.frameworks": "integrations.frameworks",
            "quota.waitForPodsReady.timeoutSeconds": "waitForPodsReady.timeout",
            "quota.waitForPodsReady.recoveryTimeoutSeconds": "waitForPodsReady.recoveryTimeout",
        }
        is_old = given.api_version == V1BETA1
        quota: dict[str, Any] = {
            "manageJobsWithoutQueueName": given.manage_jobs_without_queue_name,
            "managedJobsNamespaceSelector": plain.get(
                "managedJobsNamespaceSelector", _all_but(given.namespace)
            ),
            "frameworks": given.integrations.frameworks or ["batch/job"],
            "resources": given.resources,
        }
        if (fair := given.fair_sharing) and _is_enabled(fair, "fairSharing", is_old=is_old):
            quota["fairSharing"] = {"preemptionStrategies": fair.preemption_strategies or None}
        if given.admission_fair_sharing is not None:
            quota["admissionFairSharing"] = _by_usage(given.admission_fair_sharing)
        waiting = None if given.feature_gates.get(_NO_WAITING) else given.wait_for_pods_ready
        if waiting and _is_enabled(waiting, "waitForPodsReady", is_old=is_old):
            quota["waitForPodsReady"] = _pods_ready(waiting, is_old=is_old)
        return {"quota": quota}

    def _name_unused(self, section: dict[str, Any], unused: dict[str, str], prefix: str) -> None:
        for key, why in unused.items():
            if section.get(key):
                self._not_honoured(prefix + key, why)

    def _check_gates(self, gates: dict[str, bool]) -> None:
        for name, value in gates.items():
            path = f"featureGates.{name}"
            if _RESTRICTING_GATES.get(name) == value:
                raise InvalidFieldError(path, "this cannot be turned off, so more would run than under Kueue")
            if _GATES_AS_OURS.get(name) != value and name != _NO_WAITING:
                self._not_honoured(path, "there are no feature gates")


def _is_enabled(section: FairSharing | WaitForPodsReady, path: str, *, is_old: bool) -> bool:
    if not is_old and section.enable is not None:
        raise InvalidFieldError(f"{path}.enable", "v1beta2 has no such key; to turn this off, leave it out")
    return bool(section.enable) or not is_old


def _by_usage(given: AdmissionFairSharing) -> dict[str, Any]:
    return {
        "usageHalfLifeSeconds": seconds_in(
            given.usage_half_life_time, "admissionFairSharing.usageHalfLifeTime"
        ),
        "usageSamplingSeconds": seconds_in(
            given.usage_sampling_interval, "admissionFairSharing.usageSamplingInterval"
        )
        or None,
        "resourceWeights": given.resource_weights,
    }


def _pods_ready(given: WaitForPodsReady, *, is_old: bool) -> dict[str, Any]:
    timeout, recovery = given.timeout, given.recovery_timeout
    return {
        "timeoutSeconds": (timeout and seconds_in(timeout, "waitForPodsReady.timeout")) or None,
        "recoveryTimeoutSeconds": seconds_in(recovery, "waitForPodsReady.recoveryTimeout")
        if recovery
        else None,
        "blockAdmission": is_old if given.block_admission is None else given.block_admission,
        "requeuingStrategy": given.requeuing_strategy,
    }


def _all_but(namespace: str | None) -> dict[str, Any]:
    """Kueue's default selector, when it runs in this namespace."""
    spared = ["kube-system", namespace or "kueue-system"]
    return {
        "matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": spared}]
    }
