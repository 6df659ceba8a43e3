"""Pods on a node that would no longer take them."""

from abc import abstractmethod

from roadstead.cluster.columns import EVERY_ROW, Mask
from roadstead.cluster.node_state import NodeState
from roadstead.migration.strategies.base import SettingsT, Strategy
from roadstead.migration.survey import Survey
from roadstead.model.pod import Pod
from roadstead.model.taints import CORDON, tolerates
from roadstead.settings.migration import StrategySettings, TaintSettings
from roadstead_schemas.nodes import Taint


class _NodeRule(Strategy[SettingsT]):
    urgent = True

    @abstractmethod
    def offence(self, pod: Pod, node: NodeState) -> str | None:
        """Why the pod should not be on the node."""

    @abstractmethod
    def suitable(self, pod: Pod) -> Mask: ...

    def propose(self, survey: Survey) -> None:
        offending = self.nodes.column(("offends", self.name), self._has_offender) > 0
        for node in self.by_name(offending):
            offences = {key: text for key, pod in node.pods.items() if (text := self.offence(pod, node))}
            for pod in survey.movable(node.pods[key] for key in offences):
                if survey.may_add(pod):
                    survey.propose(pod, self.suitable(pod), offences[pod.key])
            if survey.is_full:
                return

    def cures(self, pod: Pod) -> Mask | None:
        node = self.cluster.nodes.get(pod.node_name)
        return self.suitable(pod) if node and self.offence(pod, node) else None

    def _has_offender(self, node: NodeState) -> bool:
        return any(self.offence(pod, node) for pod in node.pods.values())


class Drain(_NodeRule[StrategySettings]):
    name = "drain"

    def offence(self, pod: Pod, node: NodeState) -> str | None:
        return f"node {node.name} is cordoned" if node.manifest.spec.unschedulable else None

    def suitable(self, pod: Pod) -> Mask:
        return self.uncordoned()


class NodeTaints(_NodeRule[TaintSettings]):
    name = "nodeTaints"

    def offence(self, pod: Pod, node: NodeState) -> str | None:
        taint = self._untolerated(pod, node.taints) if node.taints else None
        return f"the pod does not tolerate the taint {taint.key} of node {node.name}" if taint else None

    def suitable(self, pod: Pod) -> Mask:
        taints = self.cluster.table.taints()
        return taints.map(lambda each: self._untolerated(pod, each or ()) is None, EVERY_ROW)

    def _untolerated(self, pod: Pod, taints: tuple[Taint, ...]) -> Taint | None:
        # Kubernetes marks a cordon with a taint too, but whether that empties a node is for `drain` to say.
        excluded = {CORDON.key, *self.settings.excluded_taints}
        for taint in taints:
            counts = taint.effect == "NoSchedule" and not {taint.key, f"{taint.key}={taint.value}"} & excluded
            if counts and not tolerates(pod.spec.tolerations, taint):
                return taint
        return None


class NodeAffinity(_NodeRule[StrategySettings]):
    name = "nodeAffinity"

    def offence(self, pod: Pod, node: NodeState) -> str | None:
        rule = pod.shape.node_rule
        if rule is None or rule.matches(node.name, node.labels):
            return None
        return f"node {node.name} no longer matches the pod's node selector or affinity"

    def suitable(self, pod: Pod) -> Mask:
        assert pod.shape.node_rule is not None
        return self.nodes.matching_rule(pod.shape.node_rule)
