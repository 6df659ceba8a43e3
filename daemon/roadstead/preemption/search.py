"""Finds the node where a pod costs the least to place, by kube-scheduler's rules but among all nodes.

Arrays give every node a cost that its true cost cannot be below, and which is the true cost wherever
resources are all that is short. Nodes are then tried for real, in a plan, cheapest first, until none
that is left could beat the best.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from roadstead.cluster.changes import Change, Topic
from roadstead.cluster.columns import Array, Mask, Recent
from roadstead.cluster.node_state import NodeState
from roadstead.cluster.state import Cluster
from roadstead.model.pod import Pod
from roadstead.model.quantity import PODS
from roadstead.model.shape import Demand
from roadstead.placement.extensions import FollowsResources
from roadstead.placement.placer import Placer, Refusal
from roadstead.placement.plugins.resources_fit import ResourcesFit
from roadstead.placement.slots import FilterSlot
from roadstead.preemption.ledger import EvictionLedger
from roadstead.preemption.lineups import Cost, Lineups, Spare, importance, lineup_of

_MOST_LINEUPS = 8


class Preemption(NamedTuple):
    # The pod as it will be on its node, once the victims and the pods already leaving are gone.
    placed: Pod
    victims: list[Pod]
    leaving: list[Pod]
    cost: Cost


class Search(NamedTuple):
    best: Preemption | None
    # The filters that stood in the way on some node even with the victims gone.
    obstacles: dict[FilterSlot, None]


class VictimSearch:
    """It changes nothing, and may be called inside a plan."""

    def __init__(self, cluster: Cluster, ledger: EvictionLedger) -> None:
        self._cluster = cluster
        self._ledger = ledger
        self._lineups: Recent[Lineups] = Recent(lambda: _MOST_LINEUPS)

    def cheapest(self, placer: Placer, pod: Pod, curable: Mask, spare: Spare = None) -> Search:
        """Among the nodes that are marked. The pod's own claim must have been released."""
        checks = placer.checks(pod)
        obstacles: dict[FilterSlot, None] = {}
        if isinstance(checks, Refusal) or not curable.any() or not self._cluster.has_pods_below(pod.priority):
            return Search(None, obstacles)
        self._ledger.budgets.refresh()
        demand: Demand = ((PODS, 0),)
        candidates = curable.copy()
        blockers: list[tuple[FilterSlot, Mask]] = []
        for slot, state in checks:
            if isinstance(slot.plugin, ResourcesFit):
                demand, obstacles[slot] = state[0], None
            else:
                blockers += self._blockers(placer, slot, state, candidates, obstacles)
        resources, amounts = zip(*demand, strict=True)
        estimate = self._lineups_for(pod.priority, resources, spare).estimate(amounts)
        candidates &= estimate.possible
        uncertain = estimate.unfit.copy()
        for _, refused in blockers:
            uncertain |= refused
        bounds = (
            np.where(uncertain, estimate.floors, estimate.costs) if uncertain.any() else estimate.costs.copy()
        )

        best: tuple[Cost, str] | None = None
        found = None
        for row in _ascending([*bounds, self._cluster.table.name_penalties()], candidates):
            node = self._cluster.table.states[row]
            if best is not None and best < (Cost(*bounds[:, row].tolist()), node.name):
                break
            if not all(self._could_cure(slot, pod, node) for slot, refused in blockers if refused[row]):
                continue
            outcome = self.on_node(placer, pod, node, spare)
            if isinstance(outcome, Refusal):
                obstacles[outcome.slot] = None
            elif outcome is not None and (best is None or (outcome.cost, node.name) < best):
                best, found = (outcome.cost, node.name), outcome
                if outcome.cost == tuple(bounds[:, row].tolist()):
                    break
        return Search(found, obstacles)

    def on_node(
        self, placer: Placer, pod: Pod, node: NodeState, spare: Spare = None
    ) -> Preemption | Refusal | None:
        """Remove every pod of lower priority, then put back each that the pod can do without removing."""
        self._ledger.budgets.refresh()
        leaving, candidates, guarded = lineup_of(node, pod.priority, self._ledger, spare)
        if not leaving and not candidates:
            return None
        with self._cluster.plan():
            for lower in leaving + candidates:
                self._cluster.remove(lower.key)
            if refusal := placer.refusal(pod, node):
                return refusal
            needed = [lower for lower in candidates if not self._reprieve(lower, placer, pod, node)]
            placed = placer.place_on(pod, node)
        victims = self._ledger.companions(needed) if needed else needed
        if isinstance(placed, Refusal) or victims is None or any(v.priority >= pod.priority for v in victims):
            return None
        guarded = len(set(needed).intersection(candidates[:guarded]))
        if len(victims) > len(needed):
            if self._misses_a_companion(placer, pod, node, leaving + victims):
                return None
            guarded = max(guarded, sum(self._ledger.budgets.exhausted_by(victims)))
        return Preemption(placed, sorted(victims, key=importance), leaving, Cost.of(victims, guarded))

    def _misses_a_companion(self, placer: Placer, pod: Pod, node: NodeState, gone: list[Pod]) -> bool:
        """The rest of a victim's gang may be what met the pod's affinity or spread."""
        with self._cluster.plan():
            for each in gone:
                if each.key in self._cluster.placed:
                    self._cluster.remove(each.key)
            return placer.refusal(pod, node) is not None

    def _reprieve(self, lower: Pod, placer: Placer, pod: Pod, node: NodeState) -> bool:
        self._cluster.place(lower)
        stays = placer.refusal(pod, node) is None
        if not stays:
            self._cluster.remove(lower.key)
        return stays

    def _blockers(
        self,
        placer: Placer,
        slot: FilterSlot,
        state: object,
        candidates: Mask,
        obstacles: dict[FilterSlot, None],
    ) -> Iterator[tuple[FilterSlot, Mask]]:
        """Where this filter wants evictions of its own. Nodes that it refuses for good are struck out."""
        if isinstance(slot.plugin, FollowsResources):
            obstacles[slot] = None
            yield slot, slot.plugin.departs(state, self._cluster.table.everything)
            return
        for reason, refused in placer.reasons(slot, state):
            if (refused & candidates).any():
                obstacles[slot] = None
                if slot.is_curable(reason):
                    yield slot, refused.copy()
                else:
                    candidates &= ~refused

    def _could_cure(self, slot: FilterSlot, pod: Pod, node: NodeState) -> bool:
        """A filter's hint knows which departures matter to it, and is far cheaper than a trial."""
        lower = (other for other in node.pods.values() if other.priority < pod.priority)
        return any(slot.hint(pod, Change(Topic.POD_DELETED, node.name, other, None)) for other in lower)

    def _lineups_for(self, priority: int, resources: tuple[str, ...], spare: Spare) -> Lineups:
        # Any priority up to the next that is placed or claimed sees the same lineups.
        higher = [each for each in self._cluster.placed_priorities if each >= priority]
        key = (min([*higher, self._cluster.level_against(priority)]), resources, spare)
        return self._lineups.get(key) or self._lineups.put(key, Lineups(self._cluster, self._ledger, *key))


def _ascending(keys: list[Array], among: Mask) -> Iterator[int]:
    """The marked rows in the order of the keys. Mostly only the first is wanted, which needs no sort."""
    rows = np.flatnonzero(among)
    first = rows
    for key in keys:
        if len(first) > 1:
            values = key[first]
            first = first[values == values.min()]
    yield from first.tolist()
    yield from rows[np.lexsort([key[rows] for key in reversed(keys)])][1:].tolist()
