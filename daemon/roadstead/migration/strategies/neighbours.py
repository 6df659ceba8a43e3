"""Pods that are too close to one another."""

from collections import Counter

import numpy as np

from roadstead.cluster.columns import EVERY_ROW, Array, Mask
from roadstead.cluster.domains import UNLABELLED
from roadstead.cluster.node_state import NodeState
from roadstead.cluster.topology_counts import TopologyCounts
from roadstead.migration.context import MigrationContext
from roadstead.migration.measure import Gauge, Term
from roadstead.migration.strategies.base import Strategy
from roadstead.migration.turn import Turn
from roadstead.migration.workloads import Workloads
from roadstead.model.pod import Pod
from roadstead.settings.migration import DuplicateSettings, ScopedSettings


class AntiAffinity(Strategy[ScopedSettings]):
    """Moves the pod whose own required anti-affinity is broken."""

    name = "podAntiAffinity"
    term = Term.ANTI_AFFINITY
    urgent = True

    def __init__(self, context: MigrationContext, settings: ScopedSettings) -> None:
        super().__init__(context, settings)
        self._topology_counts = TopologyCounts.of(context.cluster)

    def propose(self, turn: Turn) -> None:
        pods = (pod for pod in self.cluster.placed.values() if pod.shape.anti_affinity.required)
        crowded, complaint = list(filter(self._is_crowded, pods)), "the pod's anti-affinity no longer holds"
        for pod in turn.movable(crowded):
            if turn.may_add(pod):
                turn.propose(pod, self.cures(pod), complaint)
        turn.leave(filter(self._is_crowded, filter(turn.is_settled, crowded)), complaint)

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
    term = Term.DUPLICATES

    def __init__(self, context: MigrationContext, settings: DuplicateSettings, workloads: Workloads) -> None:
        super().__init__(context, settings)
        self._workloads = workloads

    def propose(self, turn: Turn) -> None:
        most = self.nodes.column("duplicates", self._most_replicas_on)
        crowded = sorted(self.by_name(most > 1), key=lambda node: -most[node.row])
        open_nodes = self.uncordoned()
        # For each workload, the fewest of its pods on any node. It is dropped when one of them moves.
        fewest: dict[str | None, int] = {}

        def surplus(node: NodeState) -> list[Pod]:
            replicas = self._replicas_on(node)
            pods = [pod for pod in node.pods.values() if replicas[pod.controller_key] > 1]
            for pod in pods:
                if pod.controller_key not in fewest:
                    fewest[pod.controller_key] = self._siblings(pod)[open_nodes].min(
                        initial=len(self.cluster.placed)
                    )
            return [pod for pod in pods if replicas[pod.controller_key] - 2 >= fewest[pod.controller_key]]

        for node in crowded:
            for pod in turn.movable(surplus(node)):
                if turn.may_add(pod) and turn.propose(pod, self.cures(pod), self._complaint(pod, node)):
                    fewest.pop(pod.controller_key, None)
        for node in crowded:
            for pod in surplus(node):
                turn.leave([pod], self._complaint(pod, node))

    def cures(self, pod: Pod) -> Mask | None:
        change = self._change(pod) if pod.node_name in self.cluster.nodes else None
        return change < 0 if change is not None and change.min() < 0 else None

    def gauge(self) -> Gauge:
        return self._change

    def _change(self, pod: Pod) -> Array | None:
        """The term is the number of pairs of replicas that share a node."""
        owner = pod.controller
        if owner is None or owner.kind in self.settings.exclude_owner_kinds or not self.scope.selects(pod):
            return None
        counts = self._siblings(pod)
        others_here = int(counts[self.cluster.nodes[pod.node_name].row]) - 1
        return counts - others_here

    def _complaint(self, pod: Pod, node: NodeState) -> str:
        return f"node {node.name} runs more than its share of {pod.controller_key}"

    def _siblings(self, pod: Pod) -> Array:
        """How many pods of its workload each node has."""
        nodes, counts = self.cluster.nodes, np.zeros(len(self.nodes), dtype=np.int64)
        for sibling in self._workloads.placed(pod.controller_key or ""):
            if sibling.node_name in nodes:
                counts[nodes[sibling.node_name].row] += 1
        return counts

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
