"""How many pods of one kind each node could take, and those counts by domain, kept up as pods move."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from roadstead.cluster.columns import Array, Column, Recent, floor_divide
from roadstead.cluster.node_state import NodeState, amount_of
from roadstead.cluster.state import Cluster
from roadstead.model.pod import Pod
from roadstead.model.selectors import matches
from roadstead.model.shape import LOWEST_PRIORITY, Demand
from roadstead.model.topology import HOSTNAME
from roadstead.placement.placer import Placer, Refusal
from roadstead.placement.plugins.node_ports import NodePorts
from roadstead.placement.plugins.pod_affinity import RequiredPods
from roadstead.placement.plugins.resources_fit import ResourcesFit, room_column
from roadstead.placement.shape_cache import Checks
from roadstead.plugins import Reads
from roadstead.topology.domains import domains_of, usable_nodes
from roadstead.topology.fitting import Capacity
from roadstead.topology.rules import Layout, Rule

NO_VICTIMS = LOWEST_PRIORITY

# Above the size of any gang, and small enough for sums over all nodes to stay exact.
_UNLIMITED = 2**20
_MAX_KINDS = 512
_FEW_ROWS = 8


class PodKind(NamedTuple):
    """A pod, as far as resources and what nodes say of themselves decide where it fits."""

    placer: Placer
    static: Checks
    demand: Demand
    # The most that one node takes, however large.
    per_node: int

    @classmethod
    def of(cls, placer: Placer, pod: Pod, checks: Checks | Refusal | None = None) -> "PodKind":
        checks = placer.checks(pod) if checks is None else checks
        checks = () if isinstance(checks, Refusal) else checks
        static = tuple(check for check in checks if check[0].reads is Reads.NODE and not check[0].is_guarded)
        demand = next((state[0] for slot, state in checks if isinstance(slot.plugin, ResourcesFit)), ())
        kinds = {type(slot.plugin) for slot, _ in checks}
        is_solitary = NodePorts in kinds or (RequiredPods in kinds and _avoids_its_like(pod))
        return cls(placer, static, demand, 1 if is_solitary else _UNLIMITED)

    def fits(self, cluster: Cluster, below: int) -> Array:
        """For each node, taking no account of claims. Pods under the priority count as gone."""
        fits = self.placer.allowed(self.static) * float(self.per_node)
        for resource, amount in self.demand:
            if amount:
                np.minimum(fits, floor_divide(reaches(cluster, resource, below), amount), out=fits)
        return fits

    def fits_unclaimed(self, cluster: Cluster, priority: int, beside: Pod | None = None) -> Array:
        """For each node, in what is neither used nor claimed against a pod of this priority."""
        fits, level = self.placer.allowed(self.static) * float(self.per_node), cluster.level_against(priority)
        for resource, amount in self.demand:
            if amount:
                room = room_column(cluster.table.everything, resource, level)
                room = room if beside is None else np.maximum(room - amount_of(beside, resource), 0)
                np.minimum(fits, floor_divide(room, amount), out=fits)
        return fits

    def fits_on(self, node: NodeState, below: int) -> int:
        """By resources alone."""
        counts = [reach(node, resource, below) // amount for resource, amount in self.demand if amount]
        return min([self.per_node, *counts])


class DomainRoom:
    """One kind's room in one layout. A change that leaves its node's count alone outdates no answer."""

    def __init__(self, cluster: Cluster, kind: PodKind, layout: Layout, below: int) -> None:
        self._cluster, self._kind, self._layout, self._below = cluster, kind, layout, below
        self._edits = self._touches = -1
        self._answers: dict[Hashable, int] = {}

    @classmethod
    def of(cls, cluster: Cluster, kind: PodKind, layout: Layout, below: int) -> "DomainRoom":
        rooms = cluster.table.column("domain rooms", lambda: _DomainRooms(cluster)).rooms
        key = kind, layout, below
        return rooms.get(key) or rooms.put(key, cls(cluster, kind, layout, below))

    def most(self, rule: Rule) -> int:
        """The most such pods that could be placed under the rule."""
        self._catch_up()
        if (key := (rule.widest, rule.slices)) not in self._answers:
            if rule.slices:
                self._answers[key] = Capacity(self._domains, rule, self._fits).largest()
            else:
                sums = self._sums[rule.widest or 0]
                self._answers[key] = int(sums.sum() if rule.widest is None else sums.max(initial=0))
        return self._answers[key]

    def _catch_up(self) -> None:
        table = self._cluster.table
        if self._touches == table.touches.end:
            return
        rows = table.touches.since(self._touches) if self._edits == table.edits.end else None
        self._edits, self._touches = table.edits.end, table.touches.end
        if rows is None or len(rows) > _FEW_ROWS:
            self._count_all()
            return
        for row in rows:
            fits = self._kind.fits_on(table.states[row], self._below) if self._open[row] else 0
            if gain := fits - self._fits.item(row):
                self._fits[row] = fits
                for level, sums in enumerate(self._sums):
                    sums[self._domains.of_row[level, row]] += gain
                self._answers.clear()

    def _count_all(self) -> None:
        cluster, kind = self._cluster, self._kind
        self._domains = domains = domains_of(cluster, self._layout)
        self._open = kind.placer.allowed(kind.static) & usable_nodes(cluster) & (domains.of_row[0] >= 0)
        self._fits = (kind.fits(cluster, self._below) * self._open).astype(np.int64)
        self._sums = [domains.over_nodes(level, self._fits) for level in range(domains.node_level)]
        self._answers.clear()


class _DomainRooms(Column):
    """Kept among the table's columns, so that it goes when nobody has asked for long."""

    def __init__(self, cluster: Cluster) -> None:
        self.rooms: Recent[DomainRoom] = Recent(lambda: _MAX_KINDS)


def reach(node: NodeState, resource: str, below: int) -> int:
    """What is free, with what the pods under this priority would free."""
    if below <= NO_VICTIMS:
        return max(node.free(resource), 0)
    lower = (pod for pod in node.pods.values() if pod.priority < below)
    return max(node.free(resource) + sum(amount_of(pod, resource) for pod in lower), 0)


def reaches(cluster: Cluster, resource: str, below: int) -> Array:
    nodes = cluster.table.everything
    if not (lower := [priority for priority in cluster.placed_priorities if priority < below]):
        return nodes.free(resource)
    below = max(lower) + 1
    columns = nodes.amounts(("reach", resource, below), lambda node: (reach(node, resource, below),))
    column: Array = columns[0]
    return column


def _avoids_its_like(pod: Pod) -> bool:
    terms = (
        term
        for term in pod.shape.anti_affinity.required
        if term.topology_key == HOSTNAME and not term.namespaces and term.namespace_selector is None
    )
    selectors = (term.selector_for(pod.labels) for term in terms if not term.mismatch_label_keys)
    return any(selector is not None and matches(selector, pod.labels) for selector in selectors)
