"""Looks for the fewest moves after which some waiting pods fit."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np

from roadstead.cluster.claims import ABOVE_ALL_CLAIMS
from roadstead.cluster.columns import Array, Mask
from roadstead.cluster.node_state import NodeState, amount_of
from roadstead.migration.context import MigrationContext
from roadstead.migration.survey import Survey
from roadstead.model.pod import WHOLE_GPU, Pod
from roadstead.model.quantity import CPU, GPU, MEMORY
from roadstead.model.shape import LOWEST_PRIORITY
from roadstead.placement.group import Group, MovesVictims
from roadstead.placement.group_placer import GroupPlacer
from roadstead.placement.placer import Placer
from roadstead.settings.migration import DefragmentationSettings

# The effort for one waiting pod is bounded. A unit is about ten microseconds.
_EFFORT = 10_000
# Besides the node that the scheduler would choose for a pod, so many of the fullest are tried.
_ALTERNATIVES = 2


class Solution(NamedTuple):
    # The waiting pods, where they would be.
    placed: list[Pod]
    # Each pod that moves, with its placeholder at its destination.
    moves: list[tuple[Pod, Pod]]


class MoveSearch(MovesVictims):
    """The group placer's MakeRoom for one pod or gang, inside a plan in which leaving pods have left.

    Each waiting pod in turn gets the node that takes the fewest moves, with every earlier move still
    possible. A pod moves only into room that is free now, so no move waits for another.
    """

    def __init__(
        self, context: MigrationContext, settings: DefragmentationSettings, survey: Survey, open_nodes: Mask
    ) -> None:
        self._cluster = context.cluster
        self._nodes = context.cluster.table.everything
        self._placer_for = context.placer_for
        self._group_placer = GroupPlacer(context.cluster, context.placer_for, explain=False)
        self._settings = settings
        self._survey = survey
        self._open_nodes = open_nodes
        self._effort = 0
        # What it takes to judge every node for one pod.
        self._trial_effort = 10 + len(self._nodes) // 100
        self._movers: list[Pod] = []
        self._peers: set[str] = set()
        self.below = ABOVE_ALL_CLAIMS

    def solve(self, waiting: Sequence[Pod]) -> Solution | None:
        """None also if they fit with no move at all."""
        if not self._has_enough_in_all(waiting):
            return None
        if not self._settings.move_higher_priority:
            self.below = max(pod.priority for pod in waiting) + 1
        # Its own peers stay, since they fix the domain in which the waiting pods are given room.
        listed = next((pod.topology.peers for pod in waiting if pod.topology), None)
        self._peers = {peer.key for peer in listed()} if listed else set()
        with self._cluster.plan():
            group = Group([("", pod) for pod in waiting], len(waiting))
            if (placements := self._group_placer.place_with_victims(group, self)) is None:
                return None
            placed = [placement.pod for placement in placements]
            for pod in placed:
                self._cluster.settle(pod)
            self._effort = _EFFORT
            moves = self._rehoused(self._movers) if self._movers else None
        return Solution(placed, moves) if moves else None

    def _has_enough_in_all(self, waiting: Sequence[Pod]) -> bool:
        """Moves gather room, but make none."""
        return all(
            sum(pod.requests.get(resource, 0) for pod in waiting) <= sum(self._nodes.free(resource).tolist())
            for resource in (CPU, MEMORY, GPU)
        )

    def may_displace(self, claimant: Pod) -> bool:
        return False

    def cost(self) -> int:
        return len(self._movers)

    def leaves_room(self, placed: Pod) -> bool:
        self._effort = _EFFORT
        with self._cluster.plan():
            return self._try(placed.on(""), self._cluster.nodes[placed.node_name], ()) is not None

    def clear(self, placer: Placer, pod: Pod, nodes: Mask) -> Pod | None:
        self._effort = _EFFORT
        allowance = self._settings.max_moves - len(self._movers)
        fewest = self._fewest_moves(pod)
        rows = np.flatnonzero(nodes & (fewest <= allowance))
        rows = rows[np.argsort(fewest[rows] + self._cluster.table.name_penalties()[rows])]
        candidates: dict[int, list[Pod]] = {}
        for count in range(allowance + 1):
            for row in rows[fewest[rows] <= count].tolist():
                node = self._cluster.table.states[row]
                if row not in candidates:
                    candidates[row] = self._candidates(pod, node)
                for movers in self._sufficient(pod, node, candidates[row], count):
                    if fitted := self._try(pod, node, movers):
                        return fitted
                if self._effort <= 0:
                    return None
        return None

    def _fewest_moves(self, pod: Pod) -> Array:
        """For each node, at least so many pods must leave."""
        fewest = np.zeros(len(self._nodes))
        for resource, amount in pod.shape.demand:

            def largest(node: NodeState, resource: str = resource) -> int:
                return max((amount_of(each, resource) for each in node.pods.values()), default=0)

            allocatable = self._nodes.allocatable(resource).astype(np.float64)
            free = self._nodes.free(resource).astype(np.float64)
            if allocatable.any():
                sizes = np.maximum(self._nodes.column(("largest", resource), largest), 1)
                needed = np.where(allocatable < amount, np.inf, np.ceil((amount - free) / sizes))
                fewest = np.maximum(fewest, needed)
        return fewest

    def _candidates(self, pod: Pod, node: NodeState) -> list[Pod]:
        """The node's pods that could go somewhere, cheapest first. None, if all of them would not do."""
        self._effort -= len(node.pods) + self._trial_effort
        may_yield = self._settings.move_higher_priority
        others = (each for each in node.pods.values() if each.key not in self._peers)
        pods = self._survey.movable([each for each in others if may_yield or each.priority <= pod.priority])
        if not _covers(pods, _shortfalls(pod, node)):
            return []
        self._effort -= len(pods) * self._trial_effort
        feasible = self._survey.destinations.feasible
        pods = [each for each in pods if (feasible(each) & self._open_nodes).any()]
        with self._cluster.plan():
            for each in pods:
                self._cluster.remove(each.key)
            return [] if self._placer_for(pod).refusal(pod, node) else pods

    def _sufficient(self, pod: Pod, node: NodeState, pods: list[Pod], count: int) -> Iterator[Sequence[Pod]]:
        """The sets of so many pods that free enough, those of cheaper pods first."""
        shortfalls = _shortfalls(pod, node)
        for resource, short in shortfalls:
            if sum(sorted((amount_of(each, resource) for each in pods), reverse=True)[:count]) < short:
                return
        if count == 1 or not shortfalls or len(pods) <= count + 4:
            pool = pods
        else:
            # Too many sets to try them all, so those that free the most of what is short come first.
            pool = sorted(pods, key=lambda each: -sum(min(amount_of(each, r) / n, 1) for r, n in shortfalls))
        for movers in combinations(pool, count):
            self._effort -= 1
            if self._effort <= 0:
                return
            if _covers(movers, shortfalls):
                yield movers

    def _try(self, pod: Pod, node: NodeState, movers: Sequence[Pod]) -> Pod | None:
        """Take the movers off the node, if the pod then fits and all movers so far can go somewhere."""
        self._effort -= self._trial_effort
        with self._cluster.plan() as plan:
            for mover in movers:
                if not self._survey.within_budgets(mover) or self._survey.traffic.is_short(mover):
                    return None
                if not self._survey.eligibility.can_leave_alone(mover):
                    return None
                self._survey.traffic.add(mover)
                self._cluster.remove(mover.key)
            placed = self._placer_for(pod).place_on(pod, node)
            if not isinstance(placed, Pod) or _takes_a_nomination(placed, node):
                return None
            self._cluster.place(placed)
            if self._rehoused([*self._movers, *movers]) is None:
                return None
            self._cluster.remove(placed.key)
            plan.commit()
        self._cluster.on_rollback(partial(setattr, self, "_movers", self._movers))
        self._movers = [*self._movers, *movers]
        return placed

    def _rehoused(self, movers: list[Pod]) -> list[tuple[Pod, Pod]] | None:
        allowed = self._open_nodes.copy()
        allowed[[self._cluster.nodes[mover.node_name].row for mover in movers]] = False
        return self._rehouse(sorted(movers, key=_largest_first), allowed)

    def _rehouse(self, movers: list[Pod], allowed: Mask) -> list[tuple[Pod, Pod]] | None:
        if not movers:
            return []
        for room in islice(self._rooms(movers[0], allowed), 1 + _ALTERNATIVES):
            with self._cluster.plan():
                self._cluster.place(room)
                if (rest := self._rehouse(movers[1:], allowed)) is not None:
                    return [(movers[0], room), *rest]
            if self._effort <= 0:
                break
        return None

    def _rooms(self, mover: Pod, allowed: Mask) -> Iterator[Pod]:
        destinations = self._survey.destinations
        self._effort -= 2 * self._trial_effort
        if (first := destinations.best(mover, allowed)) is None:
            return
        yield first
        others = self._nodes.where(allowed & destinations.feasible(mover))

        def slack(node: NodeState) -> tuple[list[int], str]:
            return [node.free(resource) for resource in (GPU, CPU, MEMORY)], node.name

        self._effort -= len(others) // 10
        for node in sorted(others, key=slack):
            self._effort -= 2 * self._trial_effort
            if node.name != first.node_name and (room := destinations.best(mover, allowed, node.name)):
                yield room


def _largest_first(pod: Pod) -> tuple[int, int, int, str]:
    gpu = pod.shape.gpus * WHOLE_GPU + pod.gpu_share
    return -gpu, -pod.requests.get(CPU, 0), -pod.requests.get(MEMORY, 0), pod.key


def _shortfalls(pod: Pod, node: NodeState) -> list[tuple[str, int]]:
    """A resource that the node lacks altogether is left to the filters, which may ignore it."""
    rooms = ((name, amount - node.room(name, LOWEST_PRIORITY)) for name, amount in pod.shape.demand)
    return [(name, short) for name, short in rooms if short > 0 and name in node.allocatable]


def _covers(pods: Sequence[Pod], shortfalls: list[tuple[str, int]]) -> bool:
    return all(sum(amount_of(pod, resource) for pod in pods) >= short for resource, short in shortfalls)


def _takes_a_nomination(placed: Pod, node: NodeState) -> bool:
    """Until the movers have left, the room for this pod would count against any preemptor there."""
    return any(claim.awaits_victims or claim.level < placed.priority for claim in node.claims.values())
