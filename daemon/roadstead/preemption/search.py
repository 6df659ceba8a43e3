"""Finds the node where a pod costs the least to place, by kube-scheduler's rules but among all nodes.

Arrays give every node a cost that its true cost cannot be below, and which is the true cost wherever
resources are all that is short. Nodes are then tried for real, in a plan, cheapest first, until none
that is left could beat the best.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from roadstead.cluster.changes import Change, Topic
from roadstead.cluster.columns import Array, Mask, Recent
from roadstead.cluster.node_state import NodeState
from roadstead.cluster.state import Cluster
from roadstead.model.pod import Pod
from roadstead.model.quantity import PODS
from roadstead.model.shape import Demand
from roadstead.placement.extensions import FollowsResources, KnowsHolders
from roadstead.placement.placer import Placer, Refusal
from roadstead.placement.plugins.resources_fit import ResourcesFit
from roadstead.placement.slots import FilterSlot
from roadstead.plugins import Reads
from roadstead.preemption.candidates import (
    PRIORITY_OFFSET,
    CandidateColumns,
    Cost,
    Estimate,
    Spare,
    candidates_among,
    importance,
    needed_for,
)
from roadstead.preemption.companions import Companions
from roadstead.preemption.ledger import EvictionLedger, Gang

_MAX_COLUMNS = 8
# The pods of other nodes that one search may take away on trial.
_MAX_COMPANIONS = 20_000
# For devices that several nodes reach. The effort is in the units of `Cluster.effort`.
_MAX_REMOTE_HOLDERS, _NODES_PER_HOLDERS, _MAX_REMOTE_EFFORT = 256, 4, 4000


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
        self._columns: Recent[CandidateColumns] = Recent(lambda: _MAX_COLUMNS)
        self._companions_tried = 0

    def cheapest(self, placer: Placer, pod: Pod, curable: Mask, spare: Spare = None) -> Search:
        """Among the nodes that are marked. The pod's own claim must have been released."""
        checks = placer.checks(pod)
        obstacles: dict[FilterSlot, None] = {}
        if isinstance(checks, Refusal) or not curable.any() or not self._cluster.has_pods_below(pod.priority):
            return Search(None, obstacles)
        self._ledger.refresh()
        demand: Demand = ((PODS, 0),)
        candidates = curable.copy()
        blockers: list[tuple[FilterSlot, Mask]] = []
        for slot, state in checks:
            if isinstance(slot.plugin, ResourcesFit):
                demand, obstacles[slot] = state[0], None
            else:
                blockers += self._blockers(placer, slot, state, candidates, obstacles)
        resources, amounts = zip(*demand, strict=True)
        estimate = self._estimate(pod.priority, resources, amounts, spare)
        candidates &= estimate.possible
        uncertain = estimate.uncertain.copy()
        for _, refused in blockers:
            uncertain |= refused
        bounds = (
            np.where(uncertain, estimate.floors, estimate.costs) if uncertain.any() else estimate.costs.copy()
        )

        is_about_amounts = all(
            slot.reads is Reads.NODE or isinstance(slot.plugin, ResourcesFit | FollowsResources)
            for slot, _ in checks
        )
        best: tuple[Cost, str] | None = None
        found, companions, self._companions_tried = None, Companions(self._cluster, self._ledger), 0
        for row in _ascending([*bounds, self._cluster.table.name_penalties()], candidates):
            node = self._cluster.table.states[row]
            if best is not None and best < (Cost(*bounds[:, row].tolist()), node.name):
                break
            if not all(self._could_cure(slot, pod, node) for slot, refused in blockers if refused[row]):
                continue
            only_lacks = demand if is_about_amounts and not uncertain[row] else ()
            outcome = self._on_node(placer, pod, node, spare, companions, only_lacks=only_lacks)
            if isinstance(outcome, Refusal):
                obstacles[outcome.slot] = None
            elif outcome is not None and (best is None or (outcome.cost, node.name) < best):
                best, found = (outcome.cost, node.name), outcome
                if outcome.cost == tuple(bounds[:, row].tolist()):
                    break
        if any(
            isinstance(slot.plugin, KnowsHolders) and slot.plugin.looks_beyond_nodes() for slot, _ in checks
        ):
            options = [
                *filter(None, [found]),
                *self._with_remote_victims(placer, pod, curable, spare, companions),
            ]
            found = min(options, key=lambda each: (each.cost, each.placed.node_name), default=None)
        return Search(found and found._replace(victims=sorted(found.victims, key=importance)), obstacles)

    def on_node(
        self, placer: Placer, pod: Pod, node: NodeState, spare: Spare = None
    ) -> Preemption | Refusal | None:
        self._ledger.refresh()
        self._companions_tried = 0
        return self._on_node(
            placer, pod, node, spare, Companions(self._cluster, self._ledger), self._remote(placer, pod, node)
        )

    def _remote(self, placer: Placer, pod: Pod, node: NodeState) -> list[Pod]:
        """The pods of lower priority on other nodes that hold devices which it could use on this one."""
        holders = placer.holders(pod, node)
        lower = [each for each in holders if each.priority < pod.priority and each.node_name != node.name]
        lower.sort(key=lambda each: (self._ledger.is_leaving(each), importance(each)))
        return lower[-_MAX_REMOTE_HOLDERS:]

    def _with_remote_victims(
        self, placer: Placer, pod: Pod, curable: Mask, spare: Spare, companions: Companions
    ) -> Iterator[Preemption]:
        """Nodes that have room come first. Of those that see the same holders, only a few are tried."""
        table, tried = self._cluster.table, Counter[tuple[Pod, ...]]()
        cramped = sum(table.everything.free(name) < amount for name, amount in pod.shape.demand)
        limit = self._cluster.effort + _MAX_REMOTE_EFFORT
        for row in _ascending([np.asarray(cramped), table.name_penalties()], curable):
            remote = tuple(self._remote(placer, pod, table.states[row]))
            if remote and tried[remote] < _NODES_PER_HOLDERS:
                outcome = self._on_node(placer, pod, table.states[row], spare, companions, remote)
                if isinstance(outcome, Preemption):
                    tried[remote] += 1
                    yield outcome
            if self._cluster.effort > limit:
                return

    def _on_node(
        self,
        placer: Placer,
        pod: Pod,
        node: NodeState,
        spare: Spare,
        companions: Companions,
        remote: Sequence[Pod] = (),
        only_lacks: Demand = (),
    ) -> Preemption | Refusal | None:
        leaving, candidates, guarded = candidates_among(
            [*node.pods.values(), *remote], pod.priority, self._ledger, spare
        )
        guards = set(candidates[:guarded])
        gangs = {lower: gang for lower in candidates if (gang := self._ledger.owners.gang_of(lower))}
        staying = {gang: companions.staying(gang) for gang in gangs.values()}
        if any(gang.set_minimums for gang in staying):
            candidates = candidates[:guarded] + companions.spares_last(candidates[guarded:])
        if fixed := {gang for gang, rest in staying.items() if rest.slack < 1 and rest.forbids(pod.priority)}:
            candidates = [lower for lower in candidates if gangs.get(lower) not in fixed]
        if not leaving and not candidates:
            return None
        with self._cluster.plan():
            needed = self._remove_needed(placer, pod, node, leaving, candidates, only_lacks)
            if isinstance(needed, Refusal):
                return needed
            broken = companions.broken_by(needed) if gangs else []
            hit = [lower for lower in candidates if gangs.get(lower) in broken] if broken else []
            if broken:
                # A broken gang goes whole, and the room that it leaves may spare others.
                for lower in hit:
                    if lower.key in self._cluster.placed:
                        self._cluster.remove(lower.key)
                others = (lower for lower in needed if lower not in hit)
                needed = [lower for lower in others if not self._reprieve(lower, placer, pod, node)]
            placed = placer.place_on(pod, node)
        if isinstance(placed, Refusal) or any(staying[gang].forbids(pod.priority) for gang in broken):
            return None
        cost = Cost.of(needed, len(guards.intersection(needed)))
        for gang in broken:
            cost = cost.plus(
                _cost_of(gang, staying[gang].cost, [lower for lower in hit if gangs[lower] is gang])
            )
            needed += staying[gang].pods
        if broken and self._misses_a_companion(placer, pod, node, leaving + needed):
            return None
        return Preemption(placed, needed, leaving, cost)

    def _remove_needed(
        self, placer: Placer, pod: Pod, node: NodeState, leaving: list[Pod], lower: list[Pod], lacks: Demand
    ) -> list[Pod] | Refusal:
        """Remove every pod of lower priority, then put back each that the pod can do without removing.

        Where it `lacks` nothing but room for these amounts, sums tell which those are.
        """
        needed = needed_for(lacks, pod.priority, node, leaving, lower) if lacks else None
        for each in leaving + (lower if needed is None else needed):
            self._cluster.remove(each.key)
        if needed is not None:
            return needed
        return placer.refusal(pod, node) or [
            each for each in lower if not self._reprieve(each, placer, pod, node)
        ]

    def _misses_a_companion(self, placer: Placer, pod: Pod, node: NodeState, gone: list[Pod]) -> bool:
        """The rest of a victim's gang may be what met the pod's affinity or spread."""
        checks = placer.checks(pod)
        if isinstance(checks, Refusal) or all(slot.reads is not Reads.CLUSTER for slot, _ in checks):
            return False
        if self._companions_tried > _MAX_COMPANIONS:
            return True
        self._companions_tried += len(gone)
        with self._cluster.plan():
            for other in gone:
                if other.key in self._cluster.placed:
                    self._cluster.remove(other.key)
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

    def _estimate(
        self, priority: int, resources: tuple[str, ...], amounts: tuple[int, ...], spare: Spare
    ) -> Estimate:
        key = resources, spare
        columns = self._columns.get(key) or self._columns.put(
            key, CandidateColumns(self._cluster, self._ledger, *key)
        )
        # Any priority up to the next that is placed or claimed sees the same candidates.
        higher = [placed for placed in self._cluster.placed_priorities if placed >= priority]
        return columns.estimate(min([*higher, self._cluster.level_against(priority)]), amounts)


def _cost_of(gang: Gang, whole: Cost, hit: list[Pod]) -> Cost:
    """Members that have yet to get their nodes are lost too, so a gang costs at least its weight."""
    local, least = Cost.of(hit, 0), gang.weight * (hit[0].priority + PRIORITY_OFFSET)
    counts = max(whole.priority_sum, least), max(whole.victims, gang.weight)
    return Cost(whole.guarded, whole.top_priority, *counts, local.earliness)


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
