"""The terms of the measure that come of the pods' own manifests, whichever strategies are on."""

from collections import Counter
from functools import reduce

import numpy as np

from roadstead.cluster.columns import EVERY_ROW, Array
from roadstead.cluster.domains import UNLABELLED, DomainCounts
from roadstead.cluster.table import Nodes
from roadstead.cluster.topology_counts import TopologyCounts
from roadstead.migration.context import MigrationContext
from roadstead.migration.measure import Gauge, Term
from roadstead.model.pod import Pod
from roadstead.model.pod_query import QueryIndex
from roadstead.model.taints import PREFER_NO_SCHEDULE, tolerates
from roadstead.placement.plugins.spread_constraints import Constraint, ConstraintSource, SpreadArgs

# As much as a preference of the highest weight.
_SOFT_TAINT_WEIGHT = 100
# Shared out among a constraint's domains, so that one over hosts does not drown one over zones.
_SPREAD_WEIGHT = 2**24


class SpreadRules:
    """The hard or the soft constraints that pods state. One counts against any pod that it selects."""

    def __init__(self, context: MigrationContext, *, hard: bool) -> None:
        self._pods = context.pods
        self._cluster = context.cluster
        self._topology_counts = TopologyCounts.of(context.cluster)
        self.of = ConstraintSource(context.cluster.objects, SpreadArgs(defaulting_type="List"), hard=hard).of
        # Built when first needed.
        self._holders: Counter[Constraint] | None = None
        self._index: QueryIndex[Constraint] = QueryIndex()

    def pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if self._holders is None or (old and new and old.shape is new.shape and old.labels == new.labels):
            return
        for constraint in self.of(new) if new else ():
            self._holders[constraint] += 1
            self._index.add(constraint, constraint.query)
        for constraint in self.of(old) if old else ():
            self._holders[constraint] -= 1
            if not self._holders[constraint]:
                del self._holders[constraint]
                self._index.remove(constraint, constraint.query)

    def counts(self, constraint: Constraint) -> DomainCounts:
        return self._topology_counts.matching(constraint.query, constraint.topology)

    def change(self, pod: Pod) -> Array | None:
        if self._holders is None:
            self._holders = Counter()
            for each in self._pods.values():
                if each.shape.spread:
                    self.pod_changed(None, each)
        row, changes = self._cluster.nodes[pod.node_name].row, []
        for constraint in self._index.matching(pod, self._cluster.objects):
            counts = self.counts(constraint)
            weight = _SPREAD_WEIGHT // max(counts.domains.size, 1)
            changes.append(weight * skew_change(counts, constraint.max_skew, row))
        for constraint in self.of(pod):
            # Leaving the domains altogether is no way to level them.
            outside = (self.counts(constraint).domains.counted == UNLABELLED) * _SPREAD_WEIGHT
            changes.append(outside - outside[row])
        return reduce(np.add, changes) if changes else None


def skew_change(counts: DomainCounts, max_skew: int, row: int) -> Array:
    """For each node, how moving a pod there from this row changes the skew.

    The skew is by how much more than `max_skew` two domains differ, summed over all pairs. Unlike the gap
    between the fullest and the emptiest, it falls when two domains are levelled though a third stays empty.
    """
    domains, values = counts.domains, counts.values.astype(np.int64)
    values[domains.counted[row]] -= 1
    ordered = np.sort(values[1:-1])
    far_below = np.searchsorted(ordered, values - max_skew, side="right")
    far_above = domains.size - np.searchsorted(ordered, values + max_skew, side="right")
    joining = far_below - far_above
    joining[UNLABELLED] = 0
    by_node: Array = joining[domains.counted]
    return by_node - int(by_node[row])


def node_preference(pod: Pod, nodes: Nodes) -> Array:
    """The summed weights of the pod's preferred node affinity that each node meets."""
    weights = (weight * nodes.matching_term(term) for weight, term in pod.shape.node_preferences)
    return sum(weights, np.zeros(len(nodes), dtype=np.int64))


class Preferences:
    def __init__(self, context: MigrationContext) -> None:
        self._cluster = context.cluster
        self._topology_counts = TopologyCounts.of(context.cluster)
        self.hard, self.soft = SpreadRules(context, hard=True), SpreadRules(context, hard=False)

    def gauges(self) -> dict[Term, Gauge]:
        return {
            Term.HARD_SPREAD: self.hard.change,
            Term.PREFERENCES: self._change,
            Term.SOFT_SPREAD: self.soft.change,
        }

    def pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        self.hard.pod_changed(old, new)
        self.soft.pod_changed(old, new)

    def _change(self, pod: Pod) -> Array:
        cluster, topology_counts = self._cluster, self._topology_counts
        row, own = cluster.nodes[pod.node_name].row, topology_counts.terms_of(pod).preferred
        liking = node_preference(pod, cluster.table.everything) - _SOFT_TAINT_WEIGHT * self._soft_taints(pod)
        for term in own:
            counts = topology_counts.matching(term.query, term.topology)
            liking += term.weight * _others(counts, row, itself=term.query.matches(pod, cluster.objects))
        for term in topology_counts.weighing.about(pod):
            counts = topology_counts.holding(topology_counts.weighing, term)
            liking += term.weight * _others(counts, row, itself=own.count(term))
        change: Array = liking[row] - liking
        return change

    def _soft_taints(self, pod: Pod) -> Array:
        tolerations = pod.spec.tolerations
        return (
            self._cluster.table.taints()
            .map(
                lambda taints: sum(
                    each.effect == PREFER_NO_SCHEDULE and not tolerates(tolerations, each)
                    for each in taints or ()
                ),
                EVERY_ROW,
            )
            .astype(np.int64)
        )


def _others(counts: DomainCounts, row: int, itself: int) -> Array:
    """The count in each node's domain, without the pod that is on this row."""
    values = counts.values.astype(np.int64)
    if code := counts.domains.counted[row]:
        values[code] -= itself
    return counts.domains.of_nodes(values, EVERY_ROW)
