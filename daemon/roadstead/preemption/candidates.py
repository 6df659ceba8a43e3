"""Each node's possible victims in order, and their reprieve on resources, for all nodes at once."""

from collections.abc import Callable, Iterable, Sequence
from math import inf
from operator import sub
from typing import NamedTuple

import numpy as np

from roadstead.cluster.columns import EVERY_ROW, EXACT_AS_FLOAT, Array, Column, Mask, Recent, Rows, states_at
from roadstead.cluster.node_state import NodeState, amount_of
from roadstead.cluster.state import Cluster
from roadstead.model.pod import Pod
from roadstead.model.shape import Demand
from roadstead.preemption.budgets import Budget
from roadstead.preemption.ledger import EvictionLedger

PRIORITY_OFFSET = 2**31
# A pod with no start time has only just started.
_NOW = 2**50
_MAX_POSITIONS = 256
_MAX_ESTIMATES = 16
# A pod breaks a budget for a preemptor whose priority is above its `_GUARDED_ABOVE`. One that is leaving
# has no weight.
_PRIORITY, _START, _GUARDED_ABOVE, _WEIGHT, _IN_GANG, _AMOUNTS = range(6)
_NOBODY = 2**40

# Which pods a preemptor must leave alone. The answer for a pod may change only along with its node.
Spare = Callable[[Pod], bool] | None


class Cost(NamedTuple):
    """What decides between nodes, lowest first. Priorities are offset to be positive."""

    guarded: float = 0
    top_priority: float = -1
    priority_sum: float = 0
    victims: float = 0
    # The earliest start among the node's victims of top priority, negated so that the latest wins.
    earliness: float = 0

    @classmethod
    def of(cls, victims: Sequence[Pod], guarded: int) -> "Cost":
        if not victims:
            return cls()
        top = min(map(importance, victims))
        total = sum(victim.priority + PRIORITY_OFFSET for victim in victims)
        return cls(guarded, PRIORITY_OFFSET - top[0], total, len(victims), -top[1])

    def plus(self, other: "Cost") -> "Cost":
        top = max(self, other, key=lambda cost: (cost.top_priority, cost.earliness))
        sums = self.priority_sum + other.priority_sum, self.victims + other.victims
        return Cost(self.guarded + other.guarded, top.top_priority, *sums, top.earliness)


_COSTS = len(Cost._fields)


class VictimCandidates(NamedTuple):
    """The pods of lower priority on a node, apart from those that cannot be counted on."""

    leaving: list[Pod]
    # In the order of their reprieve: those whose eviction would break a budget first, then the rest.
    pods: list[Pod]
    guarded: int


def importance(pod: Pod) -> tuple[int, int, str]:
    started = pod.started_ms
    return -pod.priority, _NOW if started is None else started, pod.key


def candidates_among(
    pods: Iterable[Pod], priority: int, ledger: EvictionLedger, spare: Spare
) -> VictimCandidates:
    leaving, ranked = _ranked([pod for pod in pods if pod.priority < priority], ledger, spare)
    guarded = [pod for pod, breaks in zip(ranked, ledger.budgets.exhausted_by(ranked), strict=True) if breaks]
    if guarded:
        ranked = guarded + [pod for pod in ranked if pod not in guarded]
    return VictimCandidates(leaving, ranked, len(guarded))


def needed_for(
    demand: Demand, priority: int, node: NodeState, leaving: list[Pod], candidates: list[Pod]
) -> list[Pod] | None:
    """The candidates that cannot be reprieved, by amounts alone. None if not even all of them suffice."""
    resources = [resource for resource, _ in demand]
    slack = [node.room(resource, priority) - amount for resource, amount in demand]
    held = [[amount_of(pod, resource) for resource in resources] for pod in (*leaving, *candidates)]
    slack = list(map(sum, zip(slack, *held, strict=True)))
    if min(slack) < 0:
        return None
    needed = []
    for pod, amounts in zip(candidates, held[len(leaving) :], strict=True):
        if min(left := list(map(sub, slack, amounts))) < 0:
            needed.append(pod)
        else:
            slack = left
    return needed


def _ranked(pods: list[Pod], ledger: EvictionLedger, spare: Spare) -> tuple[list[Pod], list[Pod]]:
    """Those that are leaving, and the others by priority, then by how many go with each, then by age."""
    # A pod whose class has not been announced may be the most important of all.
    pods = [pod for pod in pods if not pod.shape.lacks_priority]
    ranked = [pod for pod in pods if pod.key not in ledger.records and not (spare and spare(pod))]
    leaving = [pod for pod in pods if ledger.is_leaving(pod)] if len(ranked) < len(pods) else []
    ranked.sort(key=importance)
    if any(map(ledger.owners.gang_of, ranked)):
        ranked.sort(
            key=lambda pod: (-pod.priority, -gang.weight if (gang := ledger.owners.gang_of(pod)) else -1)
        )
    return leaving, ranked


class Estimate(NamedTuple):
    # Whether removing every pod of lower priority would make enough room.
    possible: Mask
    # The nodes that arrays cannot judge: for their many pods, their large amounts or their gangs.
    uncertain: Mask
    # Each field of Cost, for each node: as resources alone give it, and the least that anything could.
    costs: Array
    floors: Array


class CandidateColumns(Column):
    """Every priority's candidates. Axes: the field, the position, the node. Position 0 is the node itself."""

    def __init__(
        self, cluster: Cluster, ledger: EvictionLedger, resources: tuple[str, ...], spare: Spare
    ) -> None:
        super().__init__(cluster.table.touches, self._read_all)
        self._ledger = ledger
        self._resources = resources
        self._spare = spare
        self._estimates: Recent[Column] = Recent(lambda: _MAX_ESTIMATES)

    def estimate(self, priority: int, amounts: tuple[int, ...]) -> Estimate:
        column = self._estimates.get((priority, amounts)) or self._estimates.put(
            (priority, amounts), Column(self._log, lambda rows: self._estimate(rows, priority, amounts))
        )
        values = column.read()
        return Estimate(values[0] > 0, values[1] > 0, values[2 : 2 + _COSTS], values[2 + _COSTS :])

    def _estimate(self, rows: Rows, priority: int, amounts: tuple[int, ...]) -> Array:
        values = self.read()[:, :, rows]
        slack = values[_AMOUNTS:, 0] - np.array(amounts, dtype=np.float64)[:, np.newaxis]
        for index, node in enumerate(states_at(self._log.states, rows)):
            if node.claims:
                slack[:, index] -= [node.free(name) - node.room(name, priority) for name in self._resources]
        return _reprieved(values[:, 1:], slack, values[_WEIGHT, 0] > 0, priority + PRIORITY_OFFSET)

    def _row(self, node: NodeState) -> list[list[float]]:
        leaving, ranked = _ranked(list(node.pods.values()), self._ledger, self._spare)
        rows: list[list[float]] = [[_NOBODY, 0, 0, 0, 0, *map(node.free, self._resources)]]
        rows += [[pod.priority + PRIORITY_OFFSET, 0, _NOBODY, 0, 0, *self._amounts(pod)] for pod in leaving]
        charged: dict[Budget, list[int]] = {}
        for pod in ranked:
            priority, gang = pod.priority + PRIORITY_OFFSET, self._ledger.owners.gang_of(pod)
            guarded_above = _NOBODY
            for budget in self._ledger.budgets.covering(pod):
                if budget.already_counts(pod):
                    continue
                earlier = charged.setdefault(budget, [])
                earlier.append(priority)
                if len(earlier) > budget.allowance:
                    guarded_above = min(guarded_above, earlier[-1 - budget.allowance])
            weight = (gang.weight, 1) if gang else (1, 0)
            rows.append([priority, importance(pod)[1], guarded_above, *weight, *self._amounts(pod)])
        largest = max(node.allocatable.get(name, 0) + node.used.get(name, 0) for name in self._resources)
        if largest > EXACT_AS_FLOAT or len(rows) > _MAX_POSITIONS:
            return [[_NOBODY, 0, 0, 1, 0, *(0 for _ in self._resources)]]
        return rows

    def _amounts(self, pod: Pod) -> list[int]:
        return [amount_of(pod, resource) for resource in self._resources]

    def _read_all(self, _: Rows) -> Array:
        rows = [self._row(node) for node in self._log.states]
        values = np.zeros((_AMOUNTS + len(self._resources), max(map(len, rows), default=0) + 1, len(rows)))
        values[_PRIORITY] = _NOBODY
        for index, row in enumerate(rows):
            values[:, : len(row), index].T[:] = row
        return values

    def _update(self, rows: Sequence[int]) -> None:
        for index in rows:
            row = self._row(self._log.states[index])
            if len(row) > self._values.shape[1]:
                self._values = self._read_all(EVERY_ROW)
                return
            self._values[_PRIORITY, :, index] = _NOBODY
            self._values[:, : len(row), index].T[:] = row


def _reprieved(pods: Array, slack: Array, too_large: Mask, priority: int) -> Array:
    """Take the lower pods away, and put them back one position at a time if what is left still holds them.

    The result has the fields of an Estimate, stacked.
    """
    lower = pods[_PRIORITY] < priority
    positions = np.flatnonzero(lower.any(axis=1))
    pods, lower = pods[:, positions], lower[positions]
    asked = pods[_AMOUNTS:] * lower
    slack = slack + asked.sum(axis=1)
    possible = ((slack >= 0).all(axis=0) & lower.any(axis=0)) | too_large
    if not possible.any():
        return np.zeros((2 + 2 * _COSTS, len(possible)))
    candidates = lower & (pods[_WEIGHT] > 0)
    in_gangs = (candidates & (pods[_IN_GANG] > 0)).any(axis=0)
    # With leavers, nobody may have to go at all.
    fewest = ((candidates == lower).all(axis=0) & ~too_large).astype(np.float64)
    if in_gangs.any():
        rigid = candidates & (pods[_WEIGHT] > 1)
        needs_a_gang = (slack < (asked * rigid).sum(axis=1)).any(axis=0) & possible
        fewest = np.where(needs_a_gang, np.where(rigid, pods[_WEIGHT], inf).min(axis=0), fewest)
    guarded = candidates & (pods[_GUARDED_ABOVE] < priority)
    evicted = np.zeros_like(lower)
    for among in (guarded, candidates & ~guarded) if guarded.any() else (candidates,):
        for position, amounts in enumerate((asked * among).swapaxes(0, 1)):
            goes = (amounts > slack).any(axis=0) & among[position]
            evicted[position] |= goes
            slack -= amounts * ~goes
    priorities = np.where(evicted, pods[_PRIORITY], -1)
    top, count = priorities.max(axis=0, initial=-1), evicted.sum(axis=0)
    earliest = np.where(evicted & (priorities == top), pods[_START], _NOW).min(axis=0, initial=_NOW)
    lowest = np.where(candidates, pods[_PRIORITY], _NOBODY).min(axis=0, initial=_NOBODY)
    latest = (pods[_START] * candidates).max(axis=0, initial=0)
    costs = [
        (evicted & guarded).sum(axis=0),
        top,
        (priorities * evicted).sum(axis=0),
        count,
        -earliest * (count > 0),
    ]
    floors = [0 * top, np.where(fewest > 0, lowest, -1), lowest * fewest, fewest, -latest * (fewest > 0)]
    return np.array([possible, too_large | in_gangs, *costs, *floors], dtype=np.float64)
