"""Nodes whose pods request too much of them, or too little."""

import numpy as np

from roadstead.cluster.columns import Array, Mask
from roadstead.cluster.node_state import NodeState
from roadstead.migration.context import MigrationContext
from roadstead.migration.eligibility import is_tied_to_node
from roadstead.migration.jobs import Jobs
from roadstead.migration.measure import Gauge, Term
from roadstead.migration.stays import Cause, Hindrance
from roadstead.migration.strategies.base import Strategy
from roadstead.migration.strategies.levels import TOO_FEW_COLD, Levels
from roadstead.migration.turn import Turn
from roadstead.model.pod import Pod
from roadstead.settings.migration import HighUtilizationSettings, LowUtilizationSettings

# The standing of a little-used node that has a protected pod, or that pods are moving to.
_IN_USE = 2.0**31


class LowNodeUtilization(Strategy[LowUtilizationSettings]):
    """Moves pods from nodes over the target to nodes under the thresholds, up to the target."""

    name = "lowNodeUtilization"
    term = Term.UTILIZATION

    def propose(self, turn: Turn) -> None:
        levels = self._levels()
        cold, loads = levels.cold(), levels.loads({})
        has_room = cold.sum() > self.settings.number_of_nodes
        for node in sorted(self.by_name(levels.hot()), key=lambda node: -loads[node.row]):
            complaint = f"node {node.name} is over its target utilization"
            for pod in turn.movable(self._relieving(levels, node)) if has_room else ():
                amounts = levels.amounts(dict(pod.shape.demand))
                if not levels.relieves(node.row, amounts) or not turn.may_add(pod):
                    continue
                if room := turn.propose(pod, cold & levels.with_room_for(amounts), complaint):
                    levels.shift(amounts, node.row, self.cluster.nodes[room.node_name].row)
            turn.leave(self._relieving(levels, node), complaint, None if has_room else TOO_FEW_COLD)

    def cures(self, pod: Pod) -> Mask | None:
        levels, node = self._levels(), self.cluster.nodes.get(pod.node_name)
        amounts = levels.amounts(dict(pod.shape.demand))
        return levels.with_room_for(amounts) if node and levels.relieves(node.row, amounts) else None

    def gauge(self) -> Gauge:
        return self._change

    def _change(self, pod: Pod) -> Array:
        levels, row = self._levels(), self.cluster.nodes[pod.node_name].row
        return levels.excess_change(levels.amounts(dict(pod.shape.demand)), row)

    def _relieving(self, levels: Levels, node: NodeState) -> list[Pod]:
        excessive = levels.excessive(node.row)
        return [pod for pod in node.pods.values() if any(n and r in excessive for r, n in pod.shape.demand)]

    def _levels(self) -> Levels:
        low, high = self.settings.thresholds, self.settings.target_thresholds
        usage = {name: self.nodes.requested(name) for name in low.keys() | high.keys()}
        members = self.uncordoned() & self.scope.nodes()
        return Levels(self.nodes, usage, members, low, high, from_mean=self.settings.use_deviation_thresholds)


class HighNodeUtilization(Strategy[HighUtilizationSettings]):
    """Empties the nodes that are under the thresholds, least used first, into nodes that stand higher.

    Busy nodes stand highest, then the little-used ones that stay in use anyway, then the rest by their load.
    """

    name = "highNodeUtilization"
    term = Term.PACKING

    def __init__(self, context: MigrationContext, settings: HighUtilizationSettings, jobs: Jobs) -> None:
        super().__init__(context, settings)
        self._jobs = jobs

    def propose(self, turn: Turn) -> None:
        levels = self._levels()
        if levels.cold().sum() <= self.settings.number_of_nodes:
            return
        standing = self._standing(levels)
        idle = sorted(self.by_name(levels.cold() & (standing > 0)), key=lambda node: standing[node.row])
        for node in idle:
            if any(_is_protected(turn, pod) for pod in self._tenants(node)):
                standing[node.row] = _IN_USE
        for node in idle:
            if np.count_nonzero(standing >= standing[node.row]) > 1:
                self._empty(turn, node, standing)

    def cures(self, pod: Pod) -> Mask | None:
        levels, node = self._levels(), self.cluster.nodes.get(pod.node_name)
        standing = self._standing(levels)
        return standing > standing.item(node.row) if node and levels.cold()[node.row] else None

    def _empty(self, turn: Turn, node: NodeState, standing: Array) -> None:
        """All of its pods go, or none: moving only some would disturb them and free no node."""
        pods, higher = self._tenants(node), standing > standing[node.row]
        if not all(map(turn.is_settled, pods)):
            return
        complaint, movable = f"node {node.name} is little used, and can be emptied", turn.movable(pods)
        stuck = sorted(set(pods) - set(movable), key=lambda pod: pod.key)
        if not stuck and any(map(turn.may_add, movable)):
            with self.cluster.plan():
                stuck = next(([pod] for pod in movable if not turn.try_move(pod, higher, standing)), [])
            for pod in () if stuck else movable:
                if room := turn.propose(pod, higher, complaint, standing):
                    row = self.cluster.nodes[room.node_name].row
                    standing[row] = max(standing[row], _IN_USE)
        obstacle = turn.obstacle_to(stuck[0]) if stuck else None
        shared = obstacle and Hindrance(obstacle.cause, f"{stuck[0].key} stays on it")
        turn.leave(pods, f"node {node.name} is little used", shared)

    def _standing(self, levels: Levels) -> Array:
        """Zero for a node that takes no pods, because it is empty already or is left out."""
        tenants = self.nodes.column("tenants", lambda node: len(self._tenants(node)))
        order = np.lexsort((self.cluster.table.name_penalties(), tenants, levels.loads({})))
        standing = np.zeros(len(order))
        standing[order] = np.arange(1, len(order) + 1)
        standing[tenants == 0] = 0
        for job in self._jobs.live.values():
            if job.node in self.cluster.nodes:
                standing[self.cluster.nodes[job.node].row] = _IN_USE
        standing[~levels.cold()] = np.inf
        standing[~levels.members] = 0
        return standing

    def _tenants(self, node: NodeState) -> list[Pod]:
        """The pods that keep the node in use."""
        pods = [pod for pod in node.pods.values() if not pod.terminating and not is_tied_to_node(pod)]
        if self.settings.only_thresholding_resources:
            return [pod for pod in pods if any(map(pod.requests.get, self.settings.thresholds))]
        return pods

    def _levels(self) -> Levels:
        usage = {name: self.nodes.requested(name) for name in self.settings.thresholds}
        members = self.uncordoned() & self.scope.nodes()
        return Levels(self.nodes, usage, members, self.settings.thresholds, {})


def _is_protected(turn: Turn, pod: Pod) -> bool:
    hindrance = turn.hindrance(pod) if turn.is_settled(pod) else None
    return hindrance is not None and hindrance.cause is Cause.PROTECTED
