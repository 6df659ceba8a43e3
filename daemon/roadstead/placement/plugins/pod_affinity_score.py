"""Preferred affinity and anti-affinity, of the pod for those placed and of those for the pod."""

from collections.abc import Iterator
from functools import reduce

import numpy as np

from roadstead.cluster.columns import highest, lowest
from roadstead.cluster.domains import DomainCounts, Domains
from roadstead.cluster.topology_counts import Term, TopologyCounts
from roadstead.placement.plugins.pod_affinity import AffinityArgs
from roadstead.plugins import Array, Cluster, Nodes, Pod, Scorer

# The pod's own terms, and those of placed pods that match it.
Leanings = tuple[tuple[Term, ...], list[Term]]


class PreferredPods(Scorer[Leanings]):
    name = "InterPodAffinity"
    weight = 2
    Args = AffinityArgs

    def __init__(self, cluster: Cluster, args: AffinityArgs) -> None:
        super().__init__(cluster, args)
        self._topology_counts = TopologyCounts.of(cluster)

    def prepare(self, pod: Pod) -> Leanings | None:
        if pod.shape.affinity.preferred or pod.shape.anti_affinity.preferred:
            return self._topology_counts.terms_of(pod).preferred, self._topology_counts.weighing.about(pod)
        if self.args.ignore_preferred_terms_of_existing_pods:
            return None
        theirs = self._topology_counts.weighing.about(pod)
        return ((), theirs) if theirs else None

    def score(self, state: Leanings, nodes: Nodes) -> Array:
        by_domain: dict[Domains, Array] = {}
        for weight, counts in self._weighted(state):
            weighted, earlier = counts.values * float(weight), by_domain.get(counts.domains)
            by_domain[counts.domains] = weighted if earlier is None else earlier + weighted
        return reduce(np.add, (domains.of_nodes(sums, nodes.rows) for domains, sums in by_domain.items()))

    def normalize(self, state: Leanings, scores: Array, nodes: Nodes) -> Array:
        """The division comes first and is inexact, as in kube-scheduler: 29 of 100 scores 28."""
        scaled: Array = scores - lowest(scores)
        scaled /= max(highest(scaled), 1)
        scaled *= 100
        return np.floor(scaled, out=scaled)

    def _weighted(self, state: Leanings) -> Iterator[tuple[int, DomainCounts]]:
        topology_counts, (own, theirs) = self._topology_counts, state
        for term in own:
            yield term.weight, topology_counts.matching(term.query, term.topology)
        for term in theirs:
            yield (
                term.weight or self.args.hard_pod_affinity_weight,
                topology_counts.holding(topology_counts.weighing, term),
            )
