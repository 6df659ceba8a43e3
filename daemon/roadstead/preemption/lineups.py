"""Each node's possible victims in order, and their reprieve on resources, for all nodes at once."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from roadstead.cluster.columns import EVERY_ROW, EXACT_AS_FLOAT, Array, Column, Mask, Recent, Rows
from roadstead.cluster.node_state import NodeState, amount_of
from roadstead.cluster.state import Cluster
from roadstead.model.pod import Pod
from roadstead.preemption.ledger import EvictionLedger

PRIORITY_OFFSET = 2**31
# A pod with no start time has only just started.
_NOW = 2**50
_MOST_COLUMNS = 128
_MOST_ESTIMATES = 4
_PRIORITY, _START, _GUARDED, _AMOUNTS = range(4)

# Which pods a preemptor must leave alone. The answer for a pod may change only along with its node.
Spare = Callable[[Pod], bool] | None


class Cost(NamedTuple):
    """What decides between nodes, lowest first. Priorities are offset to be positive."""

    guarded: float = 0
    top_priority: float = -1
    priority_sum: float = 0
    victims: float = 0
    # The earliest start among the victims of top priority, negated so that the latest wins.
    earliness: float = 0

    @classmethod
    def of(cls, victims: Sequence[Pod], guarded: int) -> "Cost":
        if not victims:
            return cls()
        top = min(map(importance, victims))
        total = sum(victim.priority + PRIORITY_OFFSET for victim in victims)
        return cls(guarded, PRIORITY_OFFSET - top[0], total, len(victims), -top[1])


_COSTS = len(Cost._fields)


class Lineup(NamedTuple):
    """The pods of lower priority on a node, apart from those that cannot be counted on."""

    leaving: list[Pod]
    # Those whose eviction would break a budget come first, then the rest, each by importance.
    candidates: list[Pod]
    guarded: int


def importance(pod: Pod) -> tuple[int, int, str]:
    started = pod.started_ms
    return -pod.priority, _NOW if started is None else started, pod.key


def lineup_of(node: NodeState, priority: int, ledger: EvictionLedger, spare: Spare) -> Lineup:
    # A pod whose class has not been announced may be the most important of all.
    lower = [pod for pod in node.pods.values() if pod.priority < priority and not pod.shape.lacks_priority]
    leaving = [pod for pod in lower if ledger.is_leaving(pod)]
    ranked = [pod for pod in lower if pod.key not in ledger.records and not (spare and spare(pod))]
    ranked.sort(key=importance)
    guarded = [pod for pod, breaks in zip(ranked, ledger.budgets.exhausted_by(ranked), strict=True) if breaks]
    if guarded:
        ranked = guarded + [pod for pod in ranked if pod not in guarded]
    return Lineup(leaving, ranked, len(guarded))


class Estimate(NamedTuple):
    # Whether removing every pod of lower priority would make enough room.
    possible: Mask
    # The nodes with too many pods, or amounts too large, for the arrays.
    unfit: Mask
    # Each field of Cost, for each node: as resources alone give it, and the least that anything could.
    costs: Array
    floors: Array


class Lineups(Column):
    """Axes: the field, the position in the lineup, the node. Position 0 is about the node as a whole."""

    def __init__(
        self,
        cluster: Cluster,
        ledger: EvictionLedger,
        priority: int,
        resources: tuple[str, ...],
        spare: Spare,
    ) -> None:
        super().__init__(cluster.table.touches, self._read_all)
        self._ledger = ledger
        self._priority = priority
        self._resources = resources
        self._spare = spare
        self._estimates: Recent[Column] = Recent(lambda: _MOST_ESTIMATES)

    def estimate(self, amounts: tuple[int, ...]) -> Estimate:
        column = self._estimates.get(amounts) or self._estimates.put(
            amounts, Column(self._log, lambda rows: _reprieved(self.read()[:, :, rows], amounts))
        )
        values = column.read()
        return Estimate(values[0] > 0, values[1] > 0, values[2 : 2 + _COSTS], values[2 + _COSTS :])

    def _row(self, node: NodeState) -> list[list[float]]:
        leaving, candidates, guarded = lineup_of(node, self._priority, self._ledger, self._spare)
        rows: list[list[float]] = [
            [
                pod.priority + PRIORITY_OFFSET,
                importance(pod)[1],
                position < guarded,
                *(amount_of(pod, each) for each in self._resources),
            ]
            for position, pod in enumerate(candidates)
        ]
        lower = leaving + candidates
        reach = [
            node.room(resource, self._priority) + sum(amount_of(pod, resource) for pod in lower)
            if lower
            else -1
            for resource in self._resources
        ]
        largest = max(reach + [amount for row in rows for amount in row[_AMOUNTS:]])
        unfit = largest > EXACT_AS_FLOAT or len(rows) > _MOST_COLUMNS
        lowest = -1 if leaving else min((row[_PRIORITY] for row in rows), default=-1)
        latest = max((row[_START] for row in rows), default=0)
        return [[lowest, latest, unfit, *reach], *(() if unfit else rows)]

    def _read_all(self, _: Rows) -> Array:
        rows = [self._row(node) for node in self._log.states]
        values = np.zeros((_AMOUNTS + len(self._resources), max(map(len, rows), default=0) + 1, len(rows)))
        for index, row in enumerate(rows):
            values[:, : len(row), index].T[:] = row
        return values

    def _update(self, rows: Sequence[int]) -> None:
        for index in rows:
            row = self._row(self._log.states[index])
            if len(row) > self._values.shape[1]:
                self._values = self._read_all(EVERY_ROW)
                return
            self._values[:, :, index] = 0
            self._values[:, : len(row), index].T[:] = row


def _reprieved(lineups: Array, amounts: tuple[int, ...]) -> Array:
    """Put the pods back one position at a time. Each stays if what is left over still holds it.

    The result has the fields of an Estimate, stacked.
    """
    whole, pods = lineups[:, 0], lineups[:, 1:]
    slack = whole[_AMOUNTS:] - np.array(amounts, dtype=np.float64)[:, np.newaxis]
    unfit = whole[_GUARDED] > 0
    possible = (slack >= 0).all(axis=0) | unfit
    if not possible.any():
        return np.zeros((2 + 2 * _COSTS, len(possible)))
    evicted = np.empty(pods.shape[1:], dtype=np.bool_)
    for position in range(len(evicted)):
        asked = pods[_AMOUNTS:, position]
        evicted[position] = (asked > slack).any(axis=0)
        slack -= asked * ~evicted[position]
    priorities = np.where(evicted, pods[_PRIORITY], -1)
    top = priorities.max(axis=0, initial=-1)
    earliest = np.where(evicted & (priorities == top), pods[_START], _NOW).min(axis=0, initial=_NOW)
    priority_sum, _, guarded = (pods[:_AMOUNTS] * evicted).sum(axis=1)
    count = evicted.sum(axis=0)
    lowest, needs_one = whole[_PRIORITY], whole[_PRIORITY] >= 0
    costs = [guarded, top, priority_sum, count, -earliest * (count > 0)]
    floors = [0 * top, lowest, lowest * needs_one, needs_one, -whole[_START] * needs_one]
    return np.array([possible, unfit, *costs, *floors], dtype=np.float64)
