"""Nodes whose measured usage stays too high."""

import math
from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from roadstead.cluster.columns import Array, Mask
from roadstead.cluster.node_state import NodeState
from roadstead.migration.context import MigrationContext
from roadstead.migration.jobs import Jobs
from roadstead.migration.measure import Gauge, Term
from roadstead.migration.order import PROD, priority_band
from roadstead.migration.stays import Cause, Hindrance
from roadstead.migration.strategies.base import Strategy
from roadstead.migration.strategies.levels import TOO_FEW_COLD, Levels
from roadstead.migration.turn import Turn
from roadstead.model.pod import Pod
from roadstead.model.quantity import PODS, Amounts, parse_amounts
from roadstead.model.selectors import parse_selector
from roadstead.settings.migration import LoadPool, LoadSettings
from roadstead.wire.times import unix_ms
from roadstead_schemas.migration import NodeMetrics, PodMetrics

_UNMEASURED = Hindrance(Cause.NO_METRICS, "the pod has no PodMetrics")


def node_usage(metrics: NodeMetrics) -> Amounts:
    return parse_amounts(metrics.usage, "usage")


def pod_usage(metrics: PodMetrics) -> Amounts:
    total: Counter[str] = Counter()
    for index, container in enumerate(metrics.containers):
        total.update(parse_amounts(container.usage, f"containers[{index}].usage"))
    return total


class _Scheme(NamedTuple):
    """One pool, judged by all of its usage or by that of its prod pods."""

    name: str
    pool: LoadPool
    prod_only: bool
    levels: Levels


class LowNodeLoad(Strategy[LoadSettings]):
    name = "lowNodeLoad"
    term = Term.LOAD

    def __init__(self, context: MigrationContext, settings: LoadSettings, jobs: Jobs) -> None:
        super().__init__(context, settings)
        self._jobs = jobs
        path = "migration.strategies.lowNodeLoad"
        pools = [(f"{path}.nodePools[{index}]", pool) for index, pool in enumerate(settings.node_pools)]
        self._pools = [
            (pool, parse_selector(pool.node_selector, f"{place}.nodeSelector") or ())
            for place, pool in [*pools, (path, settings)]
        ]
        self._is_counting = False

    def is_counting(self) -> bool:
        return self._is_counting

    def propose(self, turn: Turn) -> None:
        earlier, self.streaks, self._is_counting = self.streaks, {}, False
        for scheme in self._schemes(self._reported(self._unsettled())):
            levels, wanted = scheme.levels, scheme.pool.consecutive_abnormalities
            needed = wanted + 1 if wanted > 1 else 1
            ripe = []
            for node in self.by_name(levels.hot()):
                key = f"{scheme.name}/{node.name}"
                self.streaks[key] = min(earlier.get(key, 0) + 1, needed)
                if self.streaks[key] == needed:
                    ripe.append(node)
                else:
                    self._is_counting = True
            loads = levels.loads(scheme.pool.resource_weights)
            self._relieve(turn, scheme, sorted(ripe, key=lambda node: -loads[node.row]))

    def cures(self, pod: Pod) -> Mask | None:
        node, usage = self.cluster.nodes.get(pod.node_name), self._usage_of(pod)
        if node is None or usage is None:
            return None
        needed, allowed = False, np.ones(len(self.nodes), dtype=np.bool_)
        for scheme in self._schemes(self._reported({})):
            levels = scheme.levels
            if levels.members[node.row] and _concerns(scheme, pod):
                needed |= levels.is_hot(node.row)
                allowed &= levels.with_room_for(levels.amounts(usage))
        return allowed if needed else None

    def gauge(self) -> Gauge:
        schemes = cache(lambda: list(self._schemes(self._reported({}))))

        def change(pod: Pod) -> Array | None:
            if (usage := self._usage_of(pod)) is None:
                return None
            row = self.cluster.nodes[pod.node_name].row
            concerned = (scheme.levels for scheme in schemes() if _concerns(scheme, pod))
            return sum(
                (each.excess_change(each.amounts(usage), row) for each in concerned),
                np.zeros(len(self.nodes)),
            )

        return change

    def _relieve(self, turn: Turn, scheme: _Scheme, hot: list[NodeState]) -> None:
        levels = scheme.levels
        cold = levels.cold() & self.uncordoned()
        has_room = cold.sum() > self.settings.number_of_nodes
        # A resource that no cold node has sets no budget.
        budget = np.array([math.fsum(line[cold]) for line in levels.high - levels.usage])
        budget[~levels.high[:, cold].any(axis=1)] = np.inf
        for node in hot:
            complaint = f"node {node.name} is overloaded"
            for pod, amounts in self._candidates(turn, scheme, node) if has_room else ():
                if (budget <= 0).any() or not levels.relieves(node.row, amounts) or not turn.may_add(pod):
                    continue
                if room := turn.propose(pod, cold & levels.with_room_for(amounts), complaint):
                    levels.shift(amounts, node.row, self.cluster.nodes[room.node_name].row)
                    budget -= amounts
            for pod in node.pods.values() if levels.is_hot(node.row) else ():
                if not _concerns(scheme, pod):
                    continue
                if (usage := self._usage_of(pod)) is None:
                    turn.leave([pod], complaint, _UNMEASURED)
                elif levels.relieves(node.row, levels.amounts(usage)):
                    turn.leave([pod], complaint, None if has_room else TOO_FEW_COLD)

    def _candidates(self, turn: Turn, scheme: _Scheme, node: NodeState) -> list[tuple[Pod, Array]]:
        levels = scheme.levels
        if turn.is_full:
            return []
        usages = {key: self._usage_of(pod) for key, pod in node.pods.items() if _concerns(scheme, pod)}
        amounts = {key: levels.amounts(usage) for key, usage in usages.items() if usage is not None}
        excess = levels.usage[:, node.row] - levels.high[:, node.row]
        weights = np.array([scheme.pool.resource_weights.get(name, 1) for name in levels.resources])
        pods = turn.movable(
            [node.pods[key] for key in amounts], lambda pod: -relief(amounts[pod.key], excess, weights)
        )
        return [(pod, amounts[pod.key]) for pod in pods]

    def _schemes(self, reported: dict[str, Amounts]) -> Iterator[_Scheme]:
        unpooled = np.array([node.name in reported for node in self.nodes], dtype=np.bool_)
        unpooled &= self.scope.nodes()
        for index, (pool, selector) in enumerate(self._pools):
            members = unpooled & self.nodes.matching(selector)
            unpooled = unpooled & ~members
            for prod_only, low, high in (
                (False, pool.low_thresholds, pool.high_thresholds),
                (True, pool.prod_low_thresholds, pool.prod_high_thresholds),
            ):
                if high and members.any():
                    amounts = [
                        self._prod_usage(node) if prod_only else reported.get(node.name, {})
                        for node in self.nodes
                    ]
                    usage = {
                        name: np.array([each.get(name, 0) for each in amounts], dtype=np.float64)
                        for name in low.keys() | high.keys()
                    }
                    from_mean = pool.use_deviation_thresholds
                    levels = Levels(self.nodes, usage, members, low, high, from_mean=from_mean)
                    yield _Scheme(f"{index}{'-prod' * prod_only}", pool, prod_only, levels)

    def _reported(self, unsettled: dict[str, float]) -> dict[str, Amounts]:
        """The usage of the nodes whose metrics are fresh. One that has no time stamp never expires."""
        oldest_ms = self.context.clock.wall_ms - self.settings.node_metric_expiration_seconds * 1000
        reported = {}
        for name, metrics in self.cluster.objects.of(NodeMetrics).items():
            taken_ms = unix_ms(metrics.timestamp) if metrics.timestamp else None
            if taken_ms is None:
                is_fresh = name not in unsettled
            else:
                is_fresh = oldest_ms <= taken_ms > unsettled.get(name, -math.inf)
            if is_fresh and name in self.cluster.nodes:
                reported[name] = {**node_usage(metrics), PODS: len(self.cluster.nodes[name].pods)}
        return reported

    def _unsettled(self) -> dict[str, float]:
        """When each node's last move ended. Metrics from before then would call for the same move again."""
        ends: dict[str, float] = {}
        for job in self._jobs.all.values():
            if job.is_live or job.evicted:
                for name in (job.source, job.node):
                    ends[name] = max(ends.get(name, 0), math.inf if job.is_live else job.ended_wall_ms)
        return ends

    def _usage_of(self, pod: Pod) -> Amounts | None:
        metrics = self.cluster.objects.get(PodMetrics, pod.key)
        return {**pod_usage(metrics), PODS: 1} if metrics else None

    def _prod_usage(self, node: NodeState) -> Amounts:
        total: Counter[str] = Counter()
        for pod in node.pods.values():
            if (usage := self._usage_of(pod)) and priority_band(pod) == PROD:
                total.update(usage)
        return total


def relief(amounts: Array, excess: Array, weights: Array) -> float:
    """Highest for the smallest pod that cures the overload alone, and otherwise for the largest."""
    over = excess > 0
    ratios = (amounts[over] / excess[over]).tolist()
    return float(np.average([1 + 1 / each if each >= 1 else each for each in ratios], weights=weights[over]))


def _concerns(scheme: _Scheme, pod: Pod) -> bool:
    return not scheme.prod_only or priority_band(pod) == PROD
