"""Pods that are too close to one another."""

from collections import Counter

import numpy as np

from roadstead.cluster.columns import EVERY_ROW, Array, Mask
from roadstead.cluster.domains import UNLABELLED
from roadstead.cluster.node_state import NodeState
from roadstead.cluster.topology_counts import TopologyCounts
from roadstead.migration.context import MigrationContext
from roadstead.migration.strategies.base import Strategy
from roadstead.migration.survey import Survey
from roadstead.migration.workloads import Workloads
from roadstead.model.pod import Pod
from roadstead.settings.migration import DuplicateSettings, StrategySettings


class AntiAffinity(Strategy[StrategySettings]):
    """Moves the pod whose own required anti-affinity is broken."""

    name = "podAntiAffinity"
    urgent = True

    def __init__(self, context: MigrationContext, settings: StrategySettings) -> None:
        super().__init__(context, settings)
        self._topology_counts = TopologyCounts.of(context.cluster)

    def propose(self, survey: Survey) -> None:
        pods = (pod for pod in self.cluster.placed.values() if pod.shape.anti_affinity.required)
        for pod in survey.movable([pod for pod in pods if self._is_crowded(pod)]):
            if survey.may_add(pod):
                survey.propose(pod, self.cures(pod), "the pod's anti-affinity no longer holds")

    def cures(self, pod: Pod) -> Mask | None:
        if not self._is_crowded(pod):
            return None
        clear = np.ones(len(self.nodes), dtype=np.bool_)
        for query, topology, _ in self._topology_counts.terms_of(pod).avoided:
            counts = self._topology_counts.matching(query, topology)
            clear &= counts.domains.of_nodes(counts.values == 0, EVERY_ROW)
        return clear

    def _is_crowded(self, pod: Pod) -> bool:
        node = self.cluster.nodes.get(pod.node_name)
        for query, topology, _ in self._topology_counts.terms_of(pod).avoided if node else ():
            staying = query._replace(skips_terminating=True)
            counts = self._topology_counts.matching(staying, topology)
            assert node is not None
            itself = staying.matches(pod, self.cluster.objects)
            if counts.domains.codes[node.row] != UNLABELLED and counts.at(node.row) > itself:
                return True
        return False


class Duplicates(Strategy[DuplicateSettings]):
    """A replica moves to a node that has at least two fewer of its workload's pods."""

    name = "duplicates"

    def __init__(self, context: MigrationContext, settings: DuplicateSettings, workloads: Workloads) -> None:
        super().__init__(context, settings)
        self._workloads = workloads

    def propose(self, survey: Survey) -> None:
        most = self.nodes.column("duplicates", self._most_replicas_on)
        crowded = [(int(most[node.row]), node) for node in self.by_name(most > 1)]
        for _, node in sorted(crowded, key=lambda each: -each[0]):
            replicas = self._replicas_on(node)
            for pod in survey.movable(
                [pod for pod in node.pods.values() if replicas[pod.controller_key] > 1]
            ):
                if survey.may_add(pod):
                    self._spread(survey, pod)
            if survey.is_full:
                return

    def cures(self, pod: Pod) -> Mask | None:
        counts, here = self._siblings(pod)
        return counts <= here - 2 if here > 1 else None

    def _spread(self, survey: Survey, pod: Pod) -> None:
        """To a node with as few siblings as can be, or another move would soon have to follow."""
        counts, here = self._siblings(pod)
        message = f"node {pod.node_name} runs {here} pods of {pod.controller_key}"
        for count in np.unique(counts[counts <= here - 2]):
            if survey.propose(pod, counts == count, message):
                return

    def _siblings(self, pod: Pod) -> tuple[Array, int]:
        """How many pods of its workload each node has, and its own."""
        nodes, counts = self.cluster.nodes, np.zeros(len(self.nodes), dtype=np.int64)
        for sibling in self._workloads.placed(pod.controller_key or ""):
            if sibling.node_name in nodes:
                counts[nodes[sibling.node_name].row] += 1
        return counts, int(counts[nodes[pod.node_name].row]) if pod.node_name in nodes else 0

    def _most_replicas_on(self, node: NodeState) -> int:
        # Most nodes have no owner's name twice, which is quick to see.
        names = [owner.name for pod in node.pods.values() for owner in pod.metadata.owner_references]
        return 1 if len(set(names)) == len(names) else max(self._replicas_on(node).values(), default=0)

    def _replicas_on(self, node: NodeState) -> Counter[str | None]:
        excluded = self.settings.exclude_owner_kinds
        return Counter(
            pod.controller_key
            for pod in node.pods.values()
            if (owner := pod.controller) and owner.kind not in excluded and not pod.terminating
        )
