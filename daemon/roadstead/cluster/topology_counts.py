"""Counts of placed pods by topology domain, kept up as pods move, in plans too."""

from collections import Counter
from collections.abc import Hashable
from functools import reduce
from typing import NamedTuple

from roadstead.cluster.columns import Recent
from roadstead.cluster.domains import DomainCounts, Domains, Tally, Topology
from roadstead.cluster.label_groups import LabelGroups
from roadstead.cluster.node_state import NodeState
from roadstead.cluster.state import Cluster
from roadstead.model.pod import Pod
from roadstead.model.pod_query import PodQuery, QueryIndex
from roadstead.model.topology import NO_TERMS, PodTerm
from roadstead_schemas.policy import Namespace

_MAX_TOPOLOGIES = 128
_MAX_TERM_SETS = 4096
_MAX_COUNTS = 4096
_MAX_CELLS = 4_000_000
_FEW_DOMAINS = 128


class Term(NamedTuple):
    """An affinity term with its owner's namespace and labels filled in."""

    query: PodQuery
    topology: Topology
    # Zero if it is required, and negative for preferred anti-affinity.
    weight: int


class OwnTerms(NamedTuple):
    wanted: tuple[Term, ...] = ()
    avoided: tuple[Term, ...] = ()
    preferred: tuple[Term, ...] = ()
    # A partner matches all the wanted terms at once.
    partner: PodQuery | None = None

    @property
    def queries(self) -> list[PodQuery]:
        """Those that the pod's filter asks."""
        return [each for each in (self.partner, *(term.query for term in self.avoided)) if each]

    @classmethod
    def of(cls, pod: Pod) -> "OwnTerms":
        def filled(terms: tuple[PodTerm, ...], sign: int = 1) -> tuple[Term, ...]:
            return tuple(
                Term(PodQuery.of_term(term, pod), Topology(term.topology_key), sign * term.weight)
                for term in terms
            )

        toward, away = pod.shape.affinity, pod.shape.anti_affinity
        wanted = filled(toward.required)
        partner = reduce(PodQuery.both, (term.query for term in wanted)) if wanted else None
        return cls(
            wanted, filled(away.required), filled(toward.preferred) + filled(away.preferred, -1), partner
        )


_NONE = OwnTerms()


class HeldTerms:
    """The terms of placed pods, each with a tally of the pods that have it."""

    def __init__(self, cluster: Cluster) -> None:
        self._objects = cluster.objects
        self.holders: dict[Term, Tally] = {}
        # How many of the terms go by each node label.
        self.keys: Counter[str] = Counter()
        self._index: QueryIndex[Term] = QueryIndex()
        # The answers of `about`, since a term last came or went.
        self._answers: dict[Hashable, list[Term]] = {}

    def count(self, term: Term, row: int, sign: int) -> None:
        tally = self.holders.get(term)
        if tally is None:
            tally = self.holders[term] = Tally()
            self._index.add(term, term.query)
            self._answers.clear()
            self.keys[term.topology.key] += 1
        tally.count(row, sign)
        if not tally.rows:
            del self.holders[term]
            self._index.remove(term, term.query)
            self._answers.clear()
            self.keys[term.topology.key] -= 1
            if not self.keys[term.topology.key]:
                del self.keys[term.topology.key]

    def about(self, pod: Pod) -> list[Term]:
        """Those that match this pod, in no particular order."""
        if not self.holders:
            return []
        identity = (pod.namespace, self._objects.revisions.get(Namespace), *pod.labels.items())
        if (terms := self._answers.get(identity)) is None:
            if len(self._answers) >= _MAX_TERM_SETS:
                self._answers.clear()
            terms = self._answers[identity] = self._index.matching(pod, self._objects)
        return terms


class TopologyCounts:
    """What it returns is valid until the cluster next changes, so ask again rather than keep it."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._table = table = cluster.table
        # Required anti-affinity, which filters, and all other terms, which score.
        self.repelling, self.weighing = HeldTerms(cluster), HeldTerms(cluster)
        # Made when first needed, so a cluster whose pods never ask about each other does not pay for it.
        self._label_groups: LabelGroups | None = None
        self._edits = table.edits.end
        self._domains: Recent[Domains] = Recent(lambda: _MAX_TOPOLOGIES)
        # Counts over few domains are small, and must not be crowded out by those over host names.
        self._narrow: Recent[DomainCounts] = Recent(lambda: _MAX_COUNTS)
        self._wide: Recent[DomainCounts] = Recent(
            lambda: max(16, min(_MAX_COUNTS, _MAX_CELLS // len(table.states)))
        )
        self._terms: dict[Hashable, OwnTerms] = {}

    @classmethod
    def of(cls, cluster: Cluster) -> "TopologyCounts":
        """The one that all the cluster's plugins share."""
        return cluster.index_of(cls)

    def count(self, pod: Pod, node: NodeState, sign: int) -> None:
        if self._label_groups is not None:
            self._label_groups.count(pod, node.row, sign)
        if (terms := self.terms_of(pod)) is not _NONE:
            for term in terms.avoided:
                self.repelling.count(term, node.row, sign)
            for term in terms.wanted + terms.preferred:
                self.weighing.count(term, node.row, sign)

    def terms_of(self, pod: Pod) -> OwnTerms:
        shape = pod.shape
        if shape.affinity is NO_TERMS and shape.anti_affinity is NO_TERMS:
            return _NONE
        identity = (shape, pod.namespace, *pod.labels.items())
        terms = self._terms.get(identity)
        if terms is None:
            if len(self._terms) >= _MAX_TERM_SETS:
                self._terms.clear()
            terms = self._terms[identity] = OwnTerms.of(pod)
        return terms

    def matching(self, query: PodQuery, topology: Topology) -> DomainCounts:
        """The pods that match the query."""
        return self._by_domain((self._label_groups or self._gather()).tally(query), topology)

    def holding(self, held: HeldTerms, term: Term) -> DomainCounts:
        """The pods that have the term."""
        return self._by_domain(held.holders.get(term) or Tally(), term.topology)

    def _by_domain(self, tally: Tally, topology: Topology) -> DomainCounts:
        if self._edits != self._table.edits.end:
            self._edits = self._table.edits.end
            self._domains.clear()
            self._narrow.clear()
            self._wide.clear()
        domains = self._domains.get(topology) or self._domains.put(topology, Domains(self._table, topology))
        kept = self._narrow if domains.size <= _FEW_DOMAINS else self._wide
        counts = kept.get((tally, domains))
        if counts is None:
            return kept.put((tally, domains), DomainCounts(tally, domains))
        counts.catch_up()
        return counts

    def _gather(self) -> LabelGroups:
        self._label_groups = LabelGroups(self._cluster.objects)
        for node in self._table.states:
            for pod in node.pods.values():
                self._label_groups.count(pod, node.row, 1)
        return self._label_groups
