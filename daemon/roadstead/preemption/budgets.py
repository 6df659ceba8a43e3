"""PodDisruptionBudgets, with the evictions that their status does not show yet taken off."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import msgspec

from roadstead.cluster.changes import Change
from roadstead.cluster.clock import Clock, Deadline
from roadstead.cluster.controller import Controller
from roadstead.cluster.state import Cluster
from roadstead.model.label_index import LabelIndex
from roadstead.model.pod import Pod
from roadstead.model.pod_query import PodQuery, QueryIndex, Scope
from roadstead.model.selectors import Selector, parse_selector
from roadstead.queueing.heap import KeyHeap
from roadstead.wire import InvalidFieldError, key_of
from roadstead.wire.errors import quoted
from roadstead_schemas.meta import Object
from roadstead_schemas.policy import PodDisruptionBudget

# Kubernetes' own controller stops counting an eviction that it cannot see after this long.
_CHARGE_LIFETIME_MS = 120_000
_COUNT = re.compile(r"0*([0-9]{1,10})(%?)")


@dataclass(slots=True, eq=False)
class Budget:
    key: str
    manifest: PodDisruptionBudget
    selector: Selector | None
    members: set[str] = field(default_factory=set)
    # The pods that were evicted against it. Each has the time at which the charge lapses, once it is gone.
    charges: dict[str, int | None] = field(default_factory=dict)
    allowance: int = 0
    # Whether it wants some healthy pods, and has that many.
    is_met: bool = False

    @property
    def query(self) -> PodQuery:
        return PodQuery(self.selector, (Scope((self.key.partition("/")[0],)),))

    @property
    def has_status(self) -> bool:
        """An API server fills a new budget's status with zeros, which say nothing."""
        status = self.manifest.status
        if status.disruptions_allowed is None:
            return False
        return bool(status.observed_generation or status.disruptions_allowed or status.expected_pods)

    def already_counts(self, pod: Pod) -> bool:
        return pod.name in self.manifest.status.disrupted_pods

    def always_allows(self, pod: Pod) -> bool:
        """Whether the Eviction API lets the pod go however many others are healthy."""
        lenient = self.manifest.spec.unhealthy_pod_eviction_policy == "AlwaysAllow"
        return (lenient or pod.status.phase == "Pending") and _is_unready(pod)

    def guards(self, pod: Pod) -> bool:
        """Whether the Eviction API would take the pod's eviction out of the allowance."""
        is_default = self.manifest.spec.unhealthy_pod_eviction_policy in ("", "IfHealthyBudget")
        return not self.always_allows(pod) and not (is_default and self.is_met and _is_unready(pod))


class Budgets(Controller):
    name = "budgets"
    topics = frozenset({PodDisruptionBudget.__name__})

    def __init__(self, cluster: Cluster, pods: dict[str, Pod], clock: Clock) -> None:
        self._cluster = cluster
        self._pods = pods
        self._clock = clock
        self._budgets: dict[str, Budget] = {}
        self._selecting: QueryIndex[Budget] = QueryIndex()
        # Made for the first budget, so that a cluster with none does not pay for it.
        self._labels: LabelIndex | None = None
        # These two are by pod.
        self._by_member: dict[str, dict[Budget, None]] = {}
        self._charged: dict[str, dict[Budget, None]] = {}
        self._outdated: dict[Budget, None] = {}
        self._lapses = KeyHeap()

    def covering(self, pod: Pod) -> Collection[Budget]:
        """Call `refresh` first if their allowances are wanted."""
        return self._by_member.get(pod.key, ())

    def guarding(self, pod: Pod) -> list[Budget]:
        """The budgets that have a say in moving the pod. Their allowances are up to date."""
        self.refresh()
        return [budget for budget in self.covering(pod) if budget.guards(pod)]

    def exhausted_by(self, victims: list[Pod]) -> list[bool]:
        """For each pod in turn, whether preempting it as well would break a budget, ready or not."""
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
            allowance, budget.is_met = self._standing(budget)
            if allowance != budget.allowance:
                budget.allowance = allowance
                self._touch_members(budget)
        self._outdated.clear()

    def charge(self, pod: Pod) -> None:
        for budget in self.covering(pod):
            if not budget.already_counts(pod) and not budget.always_allows(pod):
                self._set_charge(budget, pod.key, None)

    def refund(self, pod: Pod) -> None:
        for budget in list(self._charged.get(pod.key, ())):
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
        if (pod := new or old) is None or self._labels is None:
            return
        if old is None or new is None or old.labels != new.labels:
            if old is not None:
                self._labels.remove(old)
            if new is not None:
                self._labels.add(new)
            selecting = set(self._selecting.matching(new, self._cluster.objects) if new else ())
            for budget in sorted({*self.covering(pod), *selecting}, key=lambda budget: budget.key):
                self._set_member(budget, pod.key, budget in selecting)
        for budget in list(self._charged.get(pod.key, ())) if new is None else ():
            self._set_charge(budget, pod.key, self._clock.now_ms + _CHARGE_LIFETIME_MS)
        self._outdated |= dict.fromkeys(self.covering(pod))

    def cluster_changed(self, change: Change) -> None:
        manifest: PodDisruptionBudget = change.new or change.old
        key = key_of(manifest)
        budget = self._budgets.setdefault(key, Budget(key, manifest, None))
        selector = parse_selector(manifest.spec.selector, "") if change.new else None
        if (
            selector != budget.selector
            or manifest.status.disrupted_pods != budget.manifest.status.disrupted_pods
        ):
            self._touch_members(budget)
        budget.manifest = manifest
        if selector != budget.selector:
            self._reselect(budget, selector)
            self._touch_members(budget)
        for charged in list(budget.charges):
            if change.new is None or self._status_shows(budget, charged):
                self._drop_charge(budget, charged)
        self._outdated[budget] = None
        if change.new is None:
            del self._budgets[key]

    def deadline(self) -> Deadline | None:
        first = self._lapses.peek()
        return Deadline(first[0], periodic=True) if first else None

    def act(self) -> None:
        for lapsed in list(self._lapses.pop_due(self._clock.now_ms)):
            namespace, budget, pod = lapsed.split("/")
            self._drop_charge(self._budgets[f"{namespace}/{budget}"], f"{namespace}/{pod}")

    def save(self) -> dict[str, dict[str, int | None]]:
        return {key: dict(budget.charges) for key, budget in self._budgets.items() if budget.charges}

    def load(self, saved: Any) -> None:
        for key, charges in msgspec.convert(saved, dict[str, dict[str, int | None]]).items():
            if budget := self._budgets.get(key):
                for pod_key, lapses_ms in charges.items():
                    self._set_charge(budget, pod_key, lapses_ms)

    def _reselect(self, budget: Budget, selector: Selector | None) -> None:
        if budget.selector is not None:
            self._selecting.remove(budget, budget.query)
        budget.selector, members = selector, set()
        if selector is not None:
            self._selecting.add(budget, budget.query)
            self._labels = self._labels or LabelIndex(self._pods.values())
            members = self._labels.matching(budget.key.partition("/")[0], selector)
        for key in members ^ budget.members:
            self._set_member(budget, key, key in members)

    def _standing(self, budget: Budget) -> tuple[int, bool]:
        """The allowance, and whether the budget is met."""
        spec, status, expected = budget.manifest.spec, budget.manifest.status, len(budget.members)
        if budget.has_status:
            healthy, desired = status.current_healthy - len(budget.charges), status.desired_healthy
            return max((status.disruptions_allowed or 0) - len(budget.charges), 0), healthy >= desired > 0
        evicted = {key for key, lapses_ms in budget.charges.items() if lapses_ms is None}
        healthy = sum(_is_healthy(self._pods[key]) for key in budget.members - evicted)
        if spec.max_unavailable is not None:
            desired = max(expected - _count(spec.max_unavailable, expected), 0)
        else:
            desired = _count(spec.min_available or 0, expected)
        return max(healthy - desired, 0), healthy >= desired > 0

    def _status_shows(self, budget: Budget, key: str) -> bool:
        """A status that arrives once the pod is gone or terminating is taken to have seen that."""
        pod = self._pods.get(key)
        return pod is None or budget.charges[key] is not None or pod.terminating or budget.already_counts(pod)

    def _set_member(self, budget: Budget, key: str, is_member: bool) -> None:
        if is_member != (key in budget.members):
            self._outdated[budget] = None
            if is_member:
                budget.members.add(key)
                self._by_member.setdefault(key, {})[budget] = None
            else:
                budget.members.remove(key)
                _discard(self._by_member, key, budget)

    def _set_charge(self, budget: Budget, key: str, lapses_ms: int | None) -> None:
        self._drop_charge(budget, key)
        budget.charges[key] = lapses_ms
        self._charged.setdefault(key, {})[budget] = None
        if lapses_ms is not None:
            self._lapses.push(_charge_id(budget, key), lapses_ms)

    def _drop_charge(self, budget: Budget, key: str) -> None:
        if key in budget.charges:
            del budget.charges[key]
            _discard(self._charged, key, budget)
        self._lapses.discard(_charge_id(budget, key))
        self._outdated[budget] = None

    def _touch_members(self, budget: Budget) -> None:
        placed = self._cluster.placed
        for node_name in {placed[key].node_name for key in budget.members if key in placed}:
            self._cluster.touch(node_name)


def _discard(by_pod: dict[str, dict[Budget, None]], key: str, budget: Budget) -> None:
    del by_pod[key][budget]
    if not by_pod[key]:
        del by_pod[key]


def _charge_id(budget: Budget, pod_key: str) -> str:
    return f"{budget.key}/{pod_key.partition('/')[2]}"


def _is_healthy(pod: Pod) -> bool:
    return bool(pod.node_name) and not pod.terminating and not _is_unready(pod)


def _is_unready(pod: Pod) -> bool:
    """A running pod whose readiness nobody reports counts as ready."""
    return any(
        condition.type == "Ready" and condition.status != "True" for condition in pod.status.conditions
    )


def _count(stated: int | str, total: int) -> int:
    parts = _COUNT.fullmatch(str(stated))
    assert parts is not None
    return -(-int(parts[1]) * total // 100) if parts[2] else int(parts[1])
