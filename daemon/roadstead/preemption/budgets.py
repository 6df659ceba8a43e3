"""PodDisruptionBudgets, with the evictions that their status does not show yet taken off."""

import re
from dataclasses import dataclass, field
from typing import Any

import msgspec

from roadstead.cluster.changes import Change
from roadstead.cluster.clock import Clock, Deadline
from roadstead.cluster.controller import Controller
from roadstead.cluster.state import Cluster
from roadstead.model.pod import Pod
from roadstead.model.selectors import Selector, matches, parse_selector
from roadstead.queueing.heap import KeyHeap
from roadstead.wire import InvalidFieldError, key_of
from roadstead.wire.errors import quoted
from roadstead_schemas.meta import Object
from roadstead_schemas.policy import PodDisruptionBudget

# Kubernetes' own controller stops counting an eviction that it cannot see after this long.
_CHARGE_LIFETIME_MS = 120_000
_COUNT = re.compile(r"([0-9]{1,9})(%?)")


@dataclass(slots=True, eq=False)
class Budget:
    key: str
    manifest: PodDisruptionBudget
    selector: Selector | None
    members: set[str] = field(default_factory=set)
    # The pods that were evicted against it. Each has the time at which the charge lapses, once it is gone.
    charges: dict[str, int | None] = field(default_factory=dict)
    allowance: int = 0

    @property
    def has_status(self) -> bool:
        """An API server fills a new budget's status with zeros, which say nothing."""
        status = self.manifest.status
        if status.disruptions_allowed is None:
            return False
        return bool(status.observed_generation or status.disruptions_allowed or status.expected_pods)

    def already_counts(self, pod: Pod) -> bool:
        return pod.name in self.manifest.status.disrupted_pods


class Budgets(Controller):
    name = "budgets"
    topics = frozenset({PodDisruptionBudget.__name__})

    def __init__(self, cluster: Cluster, pods: dict[str, Pod], clock: Clock) -> None:
        self._cluster = cluster
        self._pods = pods
        self._clock = clock
        self._by_namespace: dict[str, dict[str, Budget]] = {}
        self._by_member: dict[str, list[Budget]] = {}
        self._outdated: dict[Budget, None] = {}
        self._lapses = KeyHeap()

    def covering(self, pod: Pod) -> list[Budget]:
        """Call `refresh` first if their allowances are wanted."""
        return self._by_member.get(pod.key, [])

    def exhausted_by(self, victims: list[Pod]) -> list[bool]:
        """For each pod in turn, whether evicting it as well would break a budget."""
        spent: dict[Budget, int] = {}
        verdicts = []
        for pod in victims:
            budgets = [budget for budget in self.covering(pod) if not budget.already_counts(pod)]
            spent |= {budget: spent.get(budget, 0) + 1 for budget in budgets}
            verdicts.append(any(spent[budget] > budget.allowance for budget in budgets))
        return verdicts

    def refresh(self) -> None:
        """Bring the allowances up to date, and have whatever was cached about their pods' nodes redone."""
        for budget in self._outdated:
            allowance = max(self._allowance(budget), 0)
            if allowance != budget.allowance:
                budget.allowance = allowance
                self._touch_members(budget)
        self._outdated.clear()

    def charge(self, pod: Pod) -> None:
        for budget in self.covering(pod):
            if not budget.already_counts(pod):
                self._set_charge(budget, pod.key, None)

    def refund(self, pod: Pod) -> None:
        for budget in self._by_namespace.get(pod.namespace, {}).values():
            self._drop_charge(budget, pod.key)

    def check(self, manifest: Object) -> None:
        if isinstance(manifest, PodDisruptionBudget):
            spec = manifest.spec
            parse_selector(spec.selector, "spec.selector")
            for name, count in (
                ("minAvailable", spec.min_available),
                ("maxUnavailable", spec.max_unavailable),
            ):
                if count is not None and not _COUNT.fullmatch(str(count)):
                    raise InvalidFieldError(f"spec.{name}", f"{quoted(count)} is not a count or a percentage")

    def pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        pod = new or old
        if pod is None or pod.namespace not in self._by_namespace:
            return
        if old is None or new is None or old.labels != new.labels:
            for budget in self._by_namespace[pod.namespace].values():
                self._set_member(budget, pod.key, new is not None and matches(budget.selector, new.labels))
                if new is None and pod.key in budget.charges:
                    self._set_charge(budget, pod.key, self._clock.now_ms + _CHARGE_LIFETIME_MS)
        self._outdated |= dict.fromkeys(self.covering(pod))

    def cluster_changed(self, change: Change) -> None:
        manifest: PodDisruptionBudget = change.new or change.old
        key, namespace = key_of(manifest), manifest.metadata.namespace or "default"
        budgets = self._by_namespace.setdefault(namespace, {})
        budget = budgets.setdefault(key, Budget(key, manifest, None))
        selector = parse_selector(manifest.spec.selector, "") if change.new else None
        if (
            selector != budget.selector
            or manifest.status.disrupted_pods != budget.manifest.status.disrupted_pods
        ):
            self._touch_members(budget)
        budget.manifest = manifest
        if selector != budget.selector:
            budget.selector = selector
            for pod in self._pods.values():
                if pod.namespace == namespace:
                    self._set_member(budget, pod.key, matches(selector, pod.labels))
            self._touch_members(budget)
        for charged in list(budget.charges):
            if change.new is None or self._status_shows(budget, charged):
                self._drop_charge(budget, charged)
        self._outdated[budget] = None
        if change.new is None:
            del budgets[key]
            if not budgets:
                del self._by_namespace[namespace]

    def deadline(self) -> Deadline | None:
        first = self._lapses.peek()
        return Deadline(first[0], periodic=True) if first else None

    def act(self) -> None:
        for lapsed in list(self._lapses.pop_due(self._clock.now_ms)):
            namespace, budget, pod = lapsed.split("/")
            self._drop_charge(self._by_namespace[namespace][f"{namespace}/{budget}"], f"{namespace}/{pod}")

    def save(self) -> dict[str, dict[str, int | None]]:
        budgets = (budget for budgets in self._by_namespace.values() for budget in budgets.values())
        return {budget.key: dict(budget.charges) for budget in budgets if budget.charges}

    def load(self, saved: Any) -> None:
        for key, charges in msgspec.convert(saved, dict[str, dict[str, int | None]]).items():
            if budget := self._by_namespace.get(key.partition("/")[0], {}).get(key):
                for pod_key, lapses_ms in charges.items():
                    self._set_charge(budget, pod_key, lapses_ms)

    def _allowance(self, budget: Budget) -> int:
        if budget.has_status:
            return (budget.manifest.status.disruptions_allowed or 0) - len(budget.charges)
        spec, expected = budget.manifest.spec, len(budget.members)
        evicted = {key for key, lapses_ms in budget.charges.items() if lapses_ms is None}
        healthy = sum(_is_healthy(self._pods[key]) for key in budget.members - evicted)
        if spec.max_unavailable is not None:
            return healthy - max(expected - _count(spec.max_unavailable, expected), 0)
        return healthy - _count(spec.min_available or 0, expected)

    def _status_shows(self, budget: Budget, key: str) -> bool:
        """A status that arrives once the pod is gone or terminating is taken to have seen that."""
        pod = self._pods.get(key)
        return pod is None or budget.charges[key] is not None or pod.terminating or budget.already_counts(pod)

    def _set_member(self, budget: Budget, key: str, is_member: bool) -> None:
        if is_member != (key in budget.members):
            budget.members ^= {key}
            others = [each for each in self._by_member.pop(key, ()) if each is not budget]
            if covering := [*others, budget] if is_member else others:
                self._by_member[key] = covering
            self._outdated[budget] = None

    def _set_charge(self, budget: Budget, key: str, lapses_ms: int | None) -> None:
        self._drop_charge(budget, key)
        budget.charges[key] = lapses_ms
        if lapses_ms is not None:
            self._lapses.push(_charge_id(budget, key), lapses_ms)

    def _drop_charge(self, budget: Budget, key: str) -> None:
        budget.charges.pop(key, None)
        self._lapses.discard(_charge_id(budget, key))
        self._outdated[budget] = None

    def _touch_members(self, budget: Budget) -> None:
        placed = self._cluster.placed
        for node_name in {placed[key].node_name for key in budget.members if key in placed}:
            self._cluster.touch(node_name)


def _charge_id(budget: Budget, pod_key: str) -> str:
    return f"{budget.key}/{pod_key.partition('/')[2]}"


def _is_healthy(pod: Pod) -> bool:
    """A running pod whose readiness nobody reports counts as ready."""
    unready = any(each.type == "Ready" and each.status != "True" for each in pod.status.conditions)
    return bool(pod.node_name) and not pod.terminating and not unready


def _count(stated: int | str, total: int) -> int:
    parts = _COUNT.fullmatch(str(stated))
    assert parts is not None
    return -(-int(parts[1]) * total // 100) if parts[2] else int(parts[1])
