"""Pods in a topology domain that has too many of their kind."""

import heapq
from collections import defaultdict, deque
from collections.abc import Iterator
from itertools import compress

import numpy as np

from roadstead.cluster.columns import Mask
from roadstead.cluster.domains import UNLABELLED
from roadstead.migration.context import MigrationContext
from roadstead.migration.measure import Term
from roadstead.migration.preferences import Preferences, skew_change
from roadstead.migration.strategies.base import Strategy
from roadstead.migration.turn import Turn
from roadstead.model.pod import Pod
from roadstead.placement.plugins.spread_constraints import Constraint
from roadstead.settings.migration import SpreadSettings


class TopologySpread(Strategy[SpreadSettings]):
    """Pods leave the fullest domain one by one, each for a domain where it lessens the skew."""

    name = "topologySpread"
    term = Term.SOFT_SPREAD

    def __init__(self, context: MigrationContext, settings: SpreadSettings, preferences: Preferences) -> None:
        super().__init__(context, settings)
        self._counts = preferences.hard.counts
        self._rules = [preferences.hard] * settings.include_hard_constraints
        self._rules += [preferences.soft] * settings.include_soft_constraints

    def propose(self, turn: Turn) -> None:
        offenders: defaultdict[Constraint, list[Pod]] = defaultdict(list)
        for pod in sorted(self._offenders(), key=lambda pod: pod.key):
            for constraint in self._broken(pod):
                offenders[constraint].append(pod)
        for constraint, pods in offenders.items():
            self._level(turn, constraint, turn.movable(pods))
        for constraint, pods in offenders.items():
            for pod in pods:
                if self._excess(pod, constraint) > 0:
                    turn.leave([pod], self._complaint(pod, constraint))

    def cures(self, pod: Pod) -> Mask | None:
        curing = None
        for constraint in self._broken(pod):
            counts, row = self._counts(constraint), self.cluster.nodes[pod.node_name].row
            lessens = (skew_change(counts, constraint.max_skew, row) < 0) & (
                counts.domains.counted != UNLABELLED
            )
            curing = lessens if curing is None else curing | lessens
        return curing

    def _offenders(self) -> Iterator[Pod]:
        """Replicas have the same constraints, so those are worked out once and for all nodes together."""
        nodes = self.cluster.nodes
        replicas: defaultdict[object, list[Pod]] = defaultdict(list)
        for pod in self.cluster.placed.values():
            if pod.shape.spread and pod.node_name in nodes:
                replicas[pod.shape, pod.namespace, *pod.labels.items()].append(pod)
        for pods in replicas.values():
            rows = np.array([nodes[pod.node_name].row for pod in pods])
            skewed = np.zeros(len(pods), dtype=np.bool_)
            for constraint in self._own_constraints(pods[0]):
                counts = self._counts(constraint)
                if (codes := counts.domains.counted[rows]).any():
                    skewed |= counts.values[codes] > counts.lowest() + constraint.max_skew
            yield from compress(pods, skewed.tolist())

    def _level(self, turn: Turn, constraint: Constraint, movable: list[Pod]) -> None:
        key = constraint.topology.key
        by_domain: defaultdict[str, deque[Pod]] = defaultdict(deque)
        for pod in movable:
            by_domain[self.cluster.nodes[pod.node_name].labels[key]].append(pod)
        fullest = sorted((-self._excess(pods[0], constraint), domain) for domain, pods in by_domain.items())
        while fullest:
            _, domain = heapq.heappop(fullest)
            pod = by_domain[domain].popleft()
            if self._excess(pod, constraint) <= 0:
                continue
            if turn.may_add(pod):
                turn.propose(pod, self.cures(pod), self._complaint(pod, constraint))
            if by_domain[domain]:
                heapq.heappush(fullest, (-self._excess(pod, constraint), domain))

    def _complaint(self, pod: Pod, constraint: Constraint) -> str:
        key = constraint.topology.key
        domain = self.cluster.nodes[pod.node_name].labels[key]
        return f"{key}={domain} is skewed by more than {constraint.max_skew}"

    def _broken(self, pod: Pod) -> list[Constraint]:
        if pod.node_name not in self.cluster.nodes:
            return []
        return [each for each in self._own_constraints(pod) if self._excess(pod, each) > 0]

    def _own_constraints(self, pod: Pod) -> list[Constraint]:
        return [each for rules in self._rules for each in rules.of(pod) if each.own_count]

    def _excess(self, pod: Pod, constraint: Constraint) -> int:
        """By how much the skew of the pod's domain is over the limit."""
        counts = self._counts(constraint)
        row = self.cluster.nodes[pod.node_name].row
        return counts.at(row) - counts.lowest() - constraint.max_skew if counts.domains.counted[row] else 0
