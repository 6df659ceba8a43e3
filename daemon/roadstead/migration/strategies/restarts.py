"""Pods whose containers keep restarting, which the node may be to blame for."""

import numpy as np

from roadstead.cluster.columns import Mask
from roadstead.migration.measure import Term
from roadstead.migration.strategies.base import Strategy
from roadstead.migration.turn import Turn
from roadstead.model.pod import Pod
from roadstead.settings.migration import RestartSettings


class TooManyRestarts(Strategy[RestartSettings]):
    """It is not urgent, so a pod that fails everywhere is moved ever more rarely, and to each node once."""

    name = "tooManyRestarts"
    term = Term.RESTARTS

    def propose(self, turn: Turn) -> None:
        column = self.nodes.column("restarting", lambda node: any(map(self._is_failing, node.pods.values())))
        failing = [
            pod for node in self.by_name(column > 0) for pod in node.pods.values() if self._is_failing(pod)
        ]
        complaint = f"the pod's containers have restarted {self.settings.pod_restart_threshold} times or more"
        for pod in turn.movable(failing):
            turn.propose(pod, self.cures(pod), complaint)
        turn.leave(failing, complaint)

    def cures(self, pod: Pod) -> Mask | None:
        is_due = pod.node_name in self.cluster.nodes and self._is_failing(pod)
        return np.ones(len(self.nodes), dtype=np.bool_) if is_due else None

    def _is_failing(self, pod: Pod) -> bool:
        settings, statuses = self.settings, pod.status.container_statuses
        if settings.including_init_containers:
            statuses += pod.status.init_container_statuses
        if sum(each.restart_count for each in statuses) < settings.pod_restart_threshold:
            return False
        states = {pod.status.phase, *(each.state.waiting.reason for each in statuses if each.state.waiting)}
        return not settings.states or not states.isdisjoint(settings.states)
