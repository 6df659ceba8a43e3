"""Pods in a topology domain that has too many of their kind."""

import heapq
from collections import defaultdict, deque
from collections.abc import Iterator
from itertools import compress

import numpy as np

from roadstead.cluster.columns import EVERY_ROW, Mask
from roadstead.cluster.topology_counts import TopologyCounts
from roadstead.migration.context import MigrationContext
from roadstead.migration.strategies.base import Strategy
from roadstead.migration.survey import Survey
from roadstead.model.pod import Pod
from roadstead.placement.plugins.spread_constraints import Constraint, ConstraintSource, SpreadArgs
from roadstead.settings.migration import SpreadSettings


class TopologySpread(Strategy[SpreadSettings]):
    """Pods leave the fullest domain one by one, each for a domain where it keeps within the skew."""

    name = "topologySpread"

    def __init__(self, context: MigrationContext, settings: SpreadSettings) -> None:
        super().__init__(context, settings)
        self._topology_counts = TopologyCounts.of(context.cluster)
        own_only = SpreadArgs(defaulting_type="List")
        kinds = (True, False) if settings.include_soft_constraints else (True,)
        self._sources = [ConstraintSource(context.cluster.objects, own_only, hard=hard) for hard in kinds]

    def propose(self, survey: Survey) -> None:
        offenders: defaultdict[Constraint, list[Pod]] = defaultdict(list)
        for pod in sorted(self._offenders(), key=lambda pod: pod.key):
            for constraint in self._broken(pod):
                offenders[constraint].append(pod)
        for constraint, pods in offenders.items():
            if survey.is_full:
                return
            self._level(survey, constraint, survey.movable(pods))

    def cures(self, pod: Pod) -> Mask | None:
        curing = None
        for constraint in self._broken(pod):
            counts = self._topology_counts.matching(constraint.query, constraint.topology)
            roomy = counts.values < counts.lowest() + constraint.max_skew
            allowed = counts.domains.of_nodes(roomy, EVERY_ROW) & (counts.domains.counted > 0)
            curing = allowed if curing is None else curing & allowed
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
                counts = self._topology_counts.matching(constraint.query, constraint.topology)
                if (codes := counts.domains.counted[rows]).any():
                    skewed |= counts.values[codes] > counts.lowest() + constraint.max_skew
            yield from compress(pods, skewed.tolist())

    def _level(self, survey: Survey, constraint: Constraint, movable: list[Pod]) -> None:
        key = constraint.topology.key
        by_domain: defaultdict[str, deque[Pod]] = defaultdict(deque)
        for pod in movable:
            by_domain[self.cluster.nodes[pod.node_name].labels[key]].append(pod)
        fullest = sorted((-self._excess(pods[0], constraint), domain) for domain, pods in by_domain.items())
        while fullest and not survey.is_full:
            _, domain = heapq.heappop(fullest)
            pod = by_domain[domain].popleft()
            if self._excess(pod, constraint) <= 0:
                continue
            if survey.may_add(pod):
                message = f"{key}={domain} is skewed by more than {constraint.max_skew}"
                survey.propose(pod, self.cures(pod), message)
            if by_domain[domain]:
                heapq.heappush(fullest, (-self._excess(pod, constraint), domain))

    def _broken(self, pod: Pod) -> list[Constraint]:
        if pod.node_name not in self.cluster.nodes:
            return []
        return [each for each in self._own_constraints(pod) if self._excess(pod, each) > 0]

    def _own_constraints(self, pod: Pod) -> list[Constraint]:
        return [each for source in self._sources for each in source.of(pod) if each.own_count]

    def _excess(self, pod: Pod, constraint: Constraint) -> int:
        """By how much the skew of the pod's domain is over the limit."""
        counts = self._topology_counts.matching(constraint.query, constraint.topology)
        row = self.cluster.nodes[pod.node_name].row
        return counts.at(row) - counts.lowest() - constraint.max_skew if counts.domains.counted[row] else 0
