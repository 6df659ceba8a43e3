"""What makes one of Kueue's objects invalid, and which of its fields are not honoured."""

from collections.abc import Iterable, Iterator

from roadstead.model.quantity import parse_thousandths
from roadstead.model.selectors import check_choice, check_range, parse_selector
from roadstead.model.shape import HIGHEST_PRIORITY, LOWEST_PRIORITY
from roadstead.model.taints import check_taints, check_tolerations
from roadstead.wire.errors import InvalidFieldError, quoted
from roadstead_schemas import kueue
from roadstead_schemas.meta import Object, Quantity

BY_USAGE = "UsageBasedAdmissionFairSharing"
TRY_NEXT = "TryNextFlavor"

_MAX_GROUPS, _MAX_IN_GROUP = 16, 64
_STOP_POLICIES = ("None", "Hold", "HoldAndDrain")
_PREFERENCES = ("", "BorrowingOverPreemption", "PreemptionOverBorrowing")


def check(manifest: Object) -> None:
    match manifest:
        case kueue.ClusterQueue(spec=spec):
            _check_groups(spec.resource_groups, has_parent=bool(spec.cohort_name or spec.cohort), leaf=True)
            _check_policies(spec)
            if spec.admission_scope and (mode := spec.admission_scope.admission_mode):
                check_choice(mode, (BY_USAGE, "NoAdmissionFairSharing"), "spec.admissionScope.admissionMode")
            _quantity(spec.fair_sharing.weight, "spec.fairSharing.weight")
        case kueue.Cohort(spec=cohort):
            has_parent = bool(cohort.parent_name or cohort.parent)
            _check_groups(cohort.resource_groups, has_parent=has_parent, leaf=False)
            _quantity(cohort.fair_sharing.weight, "spec.fairSharing.weight")
        case kueue.LocalQueue(spec=local):
            if not local.cluster_queue:
                raise InvalidFieldError("spec.clusterQueue", "is missing")
            _quantity(local.fair_sharing.weight, "spec.fairSharing.weight")
            check_choice(local.stop_policy, _STOP_POLICIES, "spec.stopPolicy")
        case kueue.ResourceFlavor(spec=flavor):
            check_taints(flavor.node_taints, "spec.nodeTaints")
            check_tolerations(flavor.tolerations, "spec.tolerations")
            if flavor.topology_name and not flavor.node_labels:
                raise InvalidFieldError(
                    "spec.nodeLabels", "needs at least one label, as there is a topologyName"
                )
        case kueue.WorkloadPriorityClass():
            check_range(manifest.value, LOWEST_PRIORITY, HIGHEST_PRIORITY, "value")


def ignored_fields(manifest: Object, *, keeps_usage: bool) -> list[str]:
    if not isinstance(manifest, kueue.ClusterQueue):
        return []
    fields = {
        "concurrentAdmissionPolicy": manifest.spec.concurrent_admission_policy,
        "admissionScope, without admissionFairSharing": shares_by_usage(manifest.spec) and not keeps_usage,
    }
    return [f"spec.{name}" for name, value in fields.items() if value]


def shares_by_usage(spec: kueue.ClusterQueueSpec) -> bool:
    return spec.admission_scope is not None and spec.admission_scope.admission_mode == BY_USAGE


def _check_policies(spec: kueue.ClusterQueueSpec) -> None:
    fungibility, preemption = spec.flavor_fungibility, spec.preemption
    borrowing = preemption.borrow_within_cohort.policy
    within = ("Never", "LowerPriority", "LowerOrNewerEqualPriority")
    for path, value, choices in (
        ("queueingStrategy", spec.queueing_strategy, ("BestEffortFIFO", "StrictFIFO")),
        ("stopPolicy", spec.stop_policy, _STOP_POLICIES),
        (
            "flavorFungibility.whenCanBorrow",
            fungibility.when_can_borrow,
            ("MayStopSearch", "Borrow", TRY_NEXT),
        ),
        (
            "flavorFungibility.whenCanPreempt",
            fungibility.when_can_preempt,
            ("MayStopSearch", "Preempt", TRY_NEXT),
        ),
        ("flavorFungibility.preference", fungibility.preference, _PREFERENCES),
        ("preemption.withinClusterQueue", preemption.within_cluster_queue, within),
        (
            "preemption.reclaimWithinCohort",
            preemption.reclaim_within_cohort,
            ("Never", "LowerPriority", "Any"),
        ),
        ("preemption.borrowWithinCohort.policy", borrowing, ("Never", "LowerPriority")),
    ):
        check_choice(value, choices, f"spec.{path}")
    parse_selector(spec.namespace_selector, "spec.namespaceSelector")
    if fungibility.preference and {fungibility.when_can_borrow, fungibility.when_can_preempt} != {TRY_NEXT}:
        cause = f"needs both whenCanBorrow and whenCanPreempt to be {TRY_NEXT}"
        raise InvalidFieldError("spec.flavorFungibility.preference", cause)
    if borrowing != "Never" and preemption.reclaim_within_cohort == "Never":
        cause = "needs a reclaimWithinCohort other than Never"
        raise InvalidFieldError("spec.preemption.borrowWithinCohort", cause)


def _check_groups(groups: tuple[kueue.ResourceGroup, ...], *, has_parent: bool, leaf: bool) -> None:
    if len(groups) > _MAX_GROUPS:
        raise InvalidFieldError(
            "spec.resourceGroups", f"has {len(groups)} groups; the limit is {_MAX_GROUPS}"
        )
    resources: set[str] = set()
    flavors: set[str] = set()
    for index, group in enumerate(groups):
        path = f"spec.resourceGroups[{index}]"
        _check_names(group.covered_resources, resources, f"{path}.coveredResources")
        _check_names([flavor.name for flavor in group.flavors], flavors, f"{path}.flavors")
        for place, quota in _quotas(group, path):
            _check_quota(quota, place, has_parent=has_parent, leaf=leaf)


def _quotas(group: kueue.ResourceGroup, path: str) -> Iterator[tuple[str, kueue.ResourceQuota]]:
    for index, flavor in enumerate(group.flavors):
        place = f"{path}.flavors[{index}].resources"
        if tuple(each.name for each in flavor.resources) != group.covered_resources:
            raise InvalidFieldError(place, "must list the same resources as coveredResources, in that order")
        yield from ((f"{place}[{position}]", quota) for position, quota in enumerate(flavor.resources))


def _check_names(names: Iterable[str], seen: set[str], path: str) -> None:
    listed = list(names)
    if not 1 <= len(listed) <= _MAX_IN_GROUP:
        raise InvalidFieldError(path, f"has {len(listed)} entries; it needs from 1 to {_MAX_IN_GROUP}")
    for index, name in enumerate(listed):
        if name in seen:
            raise InvalidFieldError(f"{path}[{index}]", f"{quoted(name)} is listed twice")
        seen.add(name)


def _check_quota(quota: kueue.ResourceQuota, path: str, *, has_parent: bool, leaf: bool) -> None:
    nominal = _quantity(quota.nominal_quota, f"{path}.nominalQuota")
    for name, limit in (("borrowingLimit", quota.borrowing_limit), ("lendingLimit", quota.lending_limit)):
        if limit is None:
            continue
        amount = _quantity(limit, f"{path}.{name}")
        if not has_parent:
            raise InvalidFieldError(f"{path}.{name}", f"needs a {'cohort' if leaf else 'parent'}")
        if leaf and name == "lendingLimit" and amount > nominal:
            raise InvalidFieldError(f"{path}.{name}", f"{quoted(limit)} is above the nominalQuota")


def _quantity(quantity: Quantity, path: str) -> int:
    try:
        return parse_thousandths(quantity)
    except InvalidFieldError as error:
        raise error.under(path) from None
