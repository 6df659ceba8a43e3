"""Pods on a node that would no longer take them, or that they would rather not be on."""

from abc import abstractmethod
from collections import defaultdict

import numpy as np

from roadstead.cluster.columns import EVERY_ROW, Array, Mask
from roadstead.cluster.node_state import NodeState
from roadstead.migration.measure import Gauge, Term
from roadstead.migration.preferences import node_preference
from roadstead.migration.strategies.base import SettingsT, Strategy
from roadstead.migration.turn import Turn
from roadstead.model.pod import Pod
from roadstead.model.selectors import NodePreferences
from roadstead.model.taints import CORDON, PREFER_NO_SCHEDULE, tolerates
from roadstead.settings.migration import ScopedSettings, TaintSettings
from roadstead_schemas.nodes import Taint


class _NodeRule(Strategy[SettingsT]):
    urgent = True

    @abstractmethod
    def offence(self, pod: Pod, node: NodeState) -> str | None:
        """Why the pod should not be on the node."""

    @abstractmethod
    def suitable(self, pod: Pod) -> Mask: ...

    def propose(self, turn: Turn) -> None:
        offending = self.nodes.column(("offends", self.name), self._has_offender) > 0
        for node in self.by_name(offending):
            offences = {pod: text for pod in node.pods.values() if (text := self.offence(pod, node))}
            for pod in turn.movable(offences):
                if turn.may_add(pod):
                    turn.propose(pod, self.suitable(pod), offences[pod])
            for pod, offence in offences.items():
                turn.leave([pod], offence)

    def cures(self, pod: Pod) -> Mask | None:
        node = self.cluster.nodes.get(pod.node_name)
        return self.suitable(pod) if node and self.offence(pod, node) else None

    def gauge(self) -> Gauge:
        return self._change

    def _change(self, pod: Pod) -> Array:
        offends = (~self.suitable(pod)).astype(np.int64)
        return offends - offends.item(self.cluster.nodes[pod.node_name].row)

    def _has_offender(self, node: NodeState) -> bool:
        return any(self.offence(pod, node) for pod in node.pods.values())


class Drain(_NodeRule[ScopedSettings]):
    name = "drain"
    term = Term.CORDONS

    def offence(self, pod: Pod, node: NodeState) -> str | None:
        return f"node {node.name} is cordoned" if node.manifest.spec.unschedulable else None

    def suitable(self, pod: Pod) -> Mask:
        return self.uncordoned()


class NodeTaints(_NodeRule[TaintSettings]):
    name = "nodeTaints"
    term = Term.TAINTS

    def offence(self, pod: Pod, node: NodeState) -> str | None:
        taint = self._untolerated(pod, node.taints) if node.taints else None
        return f"the pod does not tolerate the taint {taint.key} of node {node.name}" if taint else None

    def suitable(self, pod: Pod) -> Mask:
        taints = self.cluster.table.taints()
        return taints.map(lambda each: self._untolerated(pod, each or ()) is None, EVERY_ROW)

    def _untolerated(self, pod: Pod, taints: tuple[Taint, ...]) -> Taint | None:
        counted = filter(self._counts, taints)
        return next((taint for taint in counted if not tolerates(pod.spec.tolerations, taint)), None)

    def _counts(self, taint: Taint) -> bool:
        settings, names = self.settings, {taint.key, f"{taint.key}={taint.value}"}
        is_soft = taint.effect == PREFER_NO_SCHEDULE and settings.include_prefer_no_schedule
        if not (taint.effect == "NoSchedule" or is_soft) or names.intersection(settings.excluded_taints):
            return False
        if settings.included_taints:
            return bool(names.intersection(settings.included_taints))
        # Kubernetes marks a cordon with a taint too, but whether that empties a node is for `drain` to say.
        return taint.key != CORDON.key


class NodeAffinity(_NodeRule[ScopedSettings]):
    name = "nodeAffinity"
    term = Term.NODE_AFFINITY

    def offence(self, pod: Pod, node: NodeState) -> str | None:
        rule = pod.shape.node_rule
        if rule is None or rule.matches(node.name, node.labels):
            return None
        return f"node {node.name} no longer matches the pod's node selector or affinity"

    def suitable(self, pod: Pod) -> Mask:
        rule = pod.shape.node_rule
        return self.nodes.matching_rule(rule) if rule else np.ones(len(self.nodes), dtype=np.bool_)


class PreferredNodeAffinity(Strategy[ScopedSettings]):
    name = "preferredNodeAffinity"
    term = Term.PREFERENCES

    def propose(self, turn: Turn) -> None:
        nodes, complaint = self.cluster.nodes, "another node better meets the pod's preferred node affinity"
        alike: defaultdict[NodePreferences, list[Pod]] = defaultdict(list)
        for pod in self.cluster.placed.values():
            if pod.shape.node_preferences and pod.node_name in nodes:
                alike[pod.shape.node_preferences].append(pod)
        misplaced = []
        for pods in alike.values():
            weights = node_preference(pods[0], self.nodes)
            highest = weights.max()
            misplaced += [pod for pod in pods if weights[nodes[pod.node_name].row] < highest]
        for pod in turn.movable(misplaced):
            if turn.may_add(pod):
                turn.propose(pod, self.cures(pod), complaint)
        turn.leave(misplaced, complaint)

    def cures(self, pod: Pod) -> Mask | None:
        node, weights = self.cluster.nodes.get(pod.node_name), node_preference(pod, self.nodes)
        return weights > weights.item(node.row) if node and weights[node.row] < weights.max() else None
