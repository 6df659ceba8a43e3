"""Nodes whose pods request too much of them, or too little."""

from roadstead.cluster.columns import Mask
from roadstead.cluster.node_state import NodeState
from roadstead.migration.eligibility import is_tied_to_node
from roadstead.migration.strategies.base import Strategy
from roadstead.migration.strategies.levels import Levels
from roadstead.migration.survey import Survey
from roadstead.model.pod import Pod
from roadstead.settings.migration import HighUtilizationSettings, LowUtilizationSettings


class LowNodeUtilization(Strategy[LowUtilizationSettings]):
    """Moves pods from nodes over the target to nodes under the thresholds, up to the target."""

    name = "lowNodeUtilization"

    def propose(self, survey: Survey) -> None:
        levels = self._levels()
        cold, loads = levels.cold(), levels.loads({})
        if cold.sum() <= self.settings.number_of_nodes:
            return
        for node in sorted(self.by_name(levels.hot()), key=lambda node: -loads[node.row]):
            for pod in survey.movable(node.pods.values()):
                amounts = levels.amounts(dict(pod.shape.demand))
                if levels.relieves(node.row, amounts) and survey.may_add(pod):
                    message = f"node {node.name} is over its target utilization"
                    if room := survey.propose(pod, cold & levels.with_room_for(amounts), message):
                        levels.shift(amounts, node.row, self.cluster.nodes[room.node_name].row)
            if survey.is_full:
                return

    def cures(self, pod: Pod) -> Mask | None:
        levels, node = self._levels(), self.cluster.nodes.get(pod.node_name)
        amounts = levels.amounts(dict(pod.shape.demand))
        return levels.with_room_for(amounts) if node and levels.relieves(node.row, amounts) else None

    def _levels(self) -> Levels:
        low, high = self.settings.thresholds, self.settings.target_thresholds
        usage = {name: self.nodes.requested(name) for name in low.keys() | high.keys()}
        members = self.uncordoned()
        return Levels(self.nodes, usage, members, low, high, from_mean=self.settings.use_deviation_thresholds)


class HighNodeUtilization(Strategy[HighUtilizationSettings]):
    """Empties the nodes that are under the thresholds into those that are not, least used first."""

    name = "highNodeUtilization"

    def propose(self, survey: Survey) -> None:
        levels = self._levels()
        idle, loads = levels.cold(), levels.loads({})
        busy = levels.members & ~idle
        if idle.sum() <= self.settings.number_of_nodes or not busy.any():
            return
        for node in sorted(self.by_name(idle), key=lambda node: loads[node.row]):
            for pod in self._emptying(survey, node, busy):
                survey.propose(pod, busy, f"node {node.name} is little used, and can be emptied")
            if survey.is_full:
                return

    def cures(self, pod: Pod) -> Mask | None:
        levels, node = self._levels(), self.cluster.nodes.get(pod.node_name)
        idle = levels.cold()
        return levels.members & ~idle if node and idle[node.row] else None

    def _emptying(self, survey: Survey, node: NodeState, busy: Mask) -> list[Pod]:
        """The pods to move, or none: moving only some would disturb them and free no node."""
        pods = [pod for pod in node.pods.values() if not pod.terminating and not is_tied_to_node(pod)]
        movable = survey.movable(pods)
        if not any(map(survey.may_add, movable)):
            return []
        with self.cluster.plan():
            all_go = len(movable) == len(pods) and all(survey.try_move(pod, busy) for pod in movable)
        return movable if all_go else []

    def _levels(self) -> Levels:
        usage = {name: self.nodes.requested(name) for name in self.settings.thresholds}
        return Levels(self.nodes, usage, self.uncordoned(), self.settings.thresholds, {})
