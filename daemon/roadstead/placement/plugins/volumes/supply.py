"""What one storage class can offer on each node: static volumes, and room to provision.

There may be a local volume on every node, or a thousand in one zone. Both stay small here, because
nodes that reach the same things form one group, and all work is done on pairs of group and thing.
"""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from roadstead.cluster.columns import Codes, Recent
from roadstead.cluster.table import NodeTable
from roadstead.model.selectors import Label, NodeRule
from roadstead.placement.plugins.volumes.parsing import Capacity, Volume, VolumeClaim
from roadstead.plugins import Array, Mask, Node, Nodes

NO_VOLUME = -1

_ANYWHERE = NodeRule((), None)
_MAX_WISHES = 64


class _Reach:
    """Which nodes can reach which of a fixed list of things."""

    def __init__(self, table: NodeTable, rules: Sequence[NodeRule | None]) -> None:
        self._things: dict[NodeRule, list[int]] = {}
        for thing, rule in enumerate(rules):
            self._things.setdefault(rule or _ANYWHERE, []).append(thing)
        self._rules = list(self._things)
        # A node is tested only against the rules that name one of its labels, and those that name none.
        self._by_label: dict[Label | None, list[int]] = {None: []}
        for index, rule in enumerate(self._rules):
            for label in rule.telltale_labels:
                self._by_label.setdefault(label, []).append(index)
        self._groups = Codes(table.edits, self._rules_met)
        self._paired: list[tuple[int, ...] | None] = []
        self._group_count = 0
        self._pairs = np.empty((2, 0), dtype=np.intp)

    def read(self, nodes: Nodes) -> tuple[Array, int, Array]:
        """Each node's group, the number of groups, and the pairs as a row of groups and one of things."""
        group_of = self._groups.read()[nodes.rows]
        groups = self._groups.values
        if groups is not self._paired:
            self._paired, self._group_count, self._pairs = groups, 0, self._pairs[:, :0]
        if len(groups) > self._group_count:
            added = [
                (group, thing)
                for group in range(self._group_count, len(groups))
                for index in groups[group] or ()
                for thing in self._things[self._rules[index]]
            ]
            self._pairs = np.hstack([self._pairs, np.array(added, dtype=np.intp).reshape(-1, 2).T])
            self._group_count = len(groups)
        return group_of, len(groups), self._pairs

    def _rules_met(self, node: Node) -> tuple[int, ...] | None:
        likely = {index for label in (None, *node.labels.items()) for index in self._by_label.get(label, ())}
        met = (index for index in sorted(likely) if self._rules[index].matches(node.name, node.labels))
        return tuple(met) or None


class Pool:
    """The volumes of one class that were available when it was built, smallest first."""

    def __init__(self, table: NodeTable, volumes: Collection[Volume], held: Collection[str]) -> None:
        self.volumes = sorted(volumes, key=lambda volume: (volume.offer.size, volume.name))
        self._position = {volume.name: index for index, volume in enumerate(self.volumes)}
        self._sizes = np.array([volume.offer.size for volume in self.volumes], dtype=np.int64)
        self._free = np.array([volume.name not in held for volume in self.volumes], dtype=np.bool_)
        self._reach = _Reach(table, [volume.offer.reach for volume in self.volumes])
        self._suitable: Recent[Mask] = Recent(lambda: _MAX_WISHES)

    def has(self, volume: Volume) -> bool:
        index = self._position.get(volume.name)
        return index is not None and self.volumes[index].offer == volume.offer

    def set_free(self, name: str, free: bool) -> None:
        if name in self._position:
            self._free[self._position[name]] = free

    def match(self, claims: Sequence[VolumeClaim], nodes: Nodes, excluded: Collection[str]) -> list[Array]:
        """For each claim in turn and each node, the smallest volume that is left, or NO_VOLUME."""
        group_of, group_count, (groups, volumes) = self._reach.read(nodes)
        free = self._free.copy()
        free[[self._position[name] for name in excluded if name in self._position]] = False
        unused, beyond, picks = free[volumes], len(self.volumes), []
        for claim in claims:
            fitting = unused & (self._suiting(claim) & (self._sizes >= claim.size))[volumes]
            smallest = np.full(group_count, beyond)
            np.minimum.at(smallest, groups[fitting], volumes[fitting])
            unused &= volumes != smallest[groups]
            picks.append(np.where(smallest == beyond, NO_VOLUME, smallest)[group_of])
        return picks

    def _suiting(self, claim: VolumeClaim) -> Mask:
        suitable = self._suitable.get(claim.wish)
        if suitable is None:
            met = [claim.wish.is_met_by(volume.offer) for volume in self.volumes]
            suitable = self._suitable.put(claim.wish, np.array(met, dtype=np.bool_))
        return suitable


class Headroom:
    """What a class's driver has said that it can still provision."""

    def __init__(self, table: NodeTable, capacities: Mapping[str, Capacity]) -> None:
        self._position = {key: index for index, key in enumerate(capacities)}
        self._rules = [capacity.reach for capacity in capacities.values()]
        self._sizes = np.array([capacity.size for capacity in capacities.values()], dtype=np.int64)
        self._totals = np.array([capacity.total for capacity in capacities.values()], dtype=np.float64)
        self._reach = _Reach(table, self._rules)
        self._table = table

    def resize(self, key: str, capacity: Capacity) -> bool:
        """False if more than the size has changed, so that all must be built again."""
        index = self._position.get(key)
        if index is None or self._rules[index] != capacity.reach:
            return False
        self._sizes[index], self._totals[index] = capacity.size, capacity.total
        return True

    def fits(self, size: int, nodes: Nodes) -> Mask:
        """Whether one volume of this size could be provisioned, were nothing else promised."""
        group_of, group_count, (groups, capacities) = self._reach.read(nodes)
        roomy = np.zeros(group_count, dtype=np.bool_)
        roomy[groups[self._sizes[capacities] >= size]] = True
        return roomy[group_of]

    def left(self, size: int, promised: Array, nodes: Nodes) -> Array:
        """For each node, the most bytes left where a volume of this size could go, or less than 0.

        `promised` has the bytes for every node, which count against each capacity that the node reaches.
        """
        group_of, group_count, (groups, capacities) = self._reach.read(self._table.everything)
        by_group = np.bincount(group_of, promised, group_count)
        left = self._totals - np.bincount(capacities, by_group[groups], len(self._totals))
        most, large_enough = np.full(group_count, -1.0), self._sizes[capacities] >= size
        np.maximum.at(most, groups[large_enough], left[capacities[large_enough]])
        return most[group_of[nodes.rows]]
