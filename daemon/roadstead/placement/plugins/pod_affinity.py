"""Required affinity and anti-affinity between pods."""

from collections.abc import Hashable, Iterator
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta

from roadstead.cluster.changes import changed_label_keys
from roadstead.cluster.domains import DomainCounts
from roadstead.cluster.topology_counts import OwnTerms, Term, TopologyCounts
from roadstead.model.pod_query import PodQuery, namespace_labels, shelves_of
from roadstead.model.selectors import matches
from roadstead.placement.plugins.masks import first_reasons
from roadstead.plugins import Change, Cluster, Filter, Mask, Node, Nodes, Pod, Topic
from roadstead.queueing.hints import ANY_KEY, HasHintKeys, HintKeys
from roadstead.settings.base import Section
from roadstead_schemas.policy import Namespace

_NO_PARTNER = "node(s) didn't match pod affinity rules"
_AVOIDS = "node(s) didn't match pod anti-affinity rules"
_REPELLED = "node(s) didn't satisfy existing pods anti-affinity rules"
_POD_TOPICS = frozenset({Topic.POD_ADDED, Topic.POD_DELETED, Topic.POD_LABELS})


class AffinityArgs(Section, frozen=True, kw_only=True):
    hard_pod_affinity_weight: Annotated[int, Meta(ge=0, le=100)] = 1
    ignore_preferred_terms_of_existing_pods: bool = False


class Relations(NamedTuple):
    pod: Pod
    own: OwnTerms
    # The anti-affinity terms of placed pods that match the pod.
    repelling: list[Term]


class RequiredPods(Filter[Relations], HasHintKeys):
    name = "InterPodAffinity"
    topics = _POD_TOPICS | {Topic.NODE_ADDED, Topic.NODE_DELETED, Topic.NODE_LABELS, Namespace.__name__}
    incurable = frozenset({_NO_PARTNER})
    Args = AffinityArgs

    def __init__(self, cluster: Cluster, args: AffinityArgs) -> None:
        super().__init__(cluster, args)
        self._topology_counts = TopologyCounts.of(cluster)

    def prepare(self, pod: Pod) -> Relations | None:
        repelling = self._topology_counts.repelling.about(pod)
        if repelling:
            # A key that no node has makes no domain, and is not worth a count.
            repelling = [term for term in repelling if self.cluster.table.labels.rows_with(term.topology.key)]
        if repelling or pod.shape.affinity.required or pod.shape.anti_affinity.required:
            return Relations(pod, self._topology_counts.terms_of(pod), repelling)
        return None

    def filter(self, state: Relations, nodes: Nodes) -> Iterator[tuple[str, Mask]]:
        tests = self._tests(state)
        return first_reasons((reason, _failing(counts, wanted, nodes)) for reason, counts, wanted in tests)

    def filter_node(self, state: Relations, node: Node) -> str | None:
        for reason, counts, wanted in self._tests(state):
            if counts.domains.unlabelled[node.row] if wanted is None else wanted != bool(counts.at(node.row)):
                return reason
        return None

    def shared_keys(self, pods: list[Pod]) -> tuple[str, ...]:
        """The keys in which these pods must all share a domain, as they are each other's only partners."""
        topology_counts, own = self._topology_counts, [self._topology_counts.terms_of(pod) for pod in pods]
        partner = own[0].partner
        if partner is None or any(terms.wanted != own[0].wanted for terms in own):
            return ()
        if not all(partner.matches(pod, self.cluster.objects) for pod in pods):
            return ()
        if any(topology_counts.matching(partner, term.topology).values.any() for term in own[0].wanted):
            return ()
        return tuple(sorted({term.topology.key for term in own[0].wanted}))

    def hint(self, pod: Pod, change: Change) -> bool:
        own = self._topology_counts.terms_of(pod)
        if change.topic in _POD_TOPICS:
            versions = change.old, change.new
            return self._brings_partner(pod, own.partner, *versions) or self._stops_blocking(
                pod, own.avoided, *versions
            )
        if change.topic == Topic.NODE_ADDED:
            # Pods that were bound to it before it came may be partners for other nodes, so any key will do.
            labels = change.new.manifest.metadata.labels
            return not own.wanted or any(term.topology.key in labels for term in own.wanted)
        if change.topic == Topic.NODE_DELETED:
            # Its pods stop counting. Any that have been deleted since have had a change of their own.
            return bool(self.cluster.pods_on(change.node_name))
        if change.topic == Topic.NODE_LABELS:
            return not changed_label_keys(change.old, change.new).isdisjoint(
                self._keys(pod, own, change.node_name)
            )
        return _namespace_helps(pod, own, change.old, change.new)

    def hint_on_update(self, old: Pod, new: Pod) -> bool:
        return self.hint_group(old) != self.hint_group(new)

    def hint_group(self, pod: Pod) -> Hashable:
        # The priority decides which claims, with their anti-affinity, the pod has to respect.
        return pod.namespace, frozenset(pod.labels.items()), pod.priority, self._topology_counts.terms_of(pod)

    def keys_awaited(self, pod: Pod) -> HintKeys:
        own = self._topology_counts.terms_of(pod)
        hint_keys: list[Hashable] = [(_REPELLED, shelf) for shelf in shelves_of(pod)]
        hint_keys += [term.topology.key for term in own.wanted + own.avoided]
        hint_keys += [(Topic.NODE_ADDED, term.topology.key) for term in own.wanted] or [
            (Topic.NODE_ADDED, None)
        ]
        hint_keys.append((Namespace, pod.namespace))
        for query in own.queries:
            hint_keys += query.shelves
            hint_keys += [(Namespace, None)] * query.reads_namespace_labels
        return hint_keys

    def keys_given(self, change: Change) -> HintKeys:
        old, new = change.old, change.new
        if change.topic in _POD_TOPICS:
            shelves = shelves_of(old, new)
            if old is None or not old.shape.anti_affinity.required:
                return shelves
            avoided = self._topology_counts.terms_of(old).avoided
            return [*shelves, *((_REPELLED, shelf) for term in avoided for shelf in term.query.shelves)]
        if change.topic == Topic.NODE_ADDED:
            return [(Topic.NODE_ADDED, key) for key in (None, *new.manifest.metadata.labels)]
        if change.topic == Topic.NODE_DELETED:
            return ANY_KEY if self.cluster.pods_on(change.node_name) else ()
        if change.topic == Topic.NODE_LABELS:
            keys, is_claimed = changed_label_keys(old, new), change.node_name in self.cluster.claimed_nodes
            return (
                ANY_KEY if is_claimed or not keys.isdisjoint(self._topology_counts.repelling.keys) else keys
            )
        return (Namespace, None), (Namespace, (old or new).metadata.name)

    def _tests(self, state: Relations) -> Iterator[tuple[str, DomainCounts, bool | None]]:
        """Reasons in order, with whether a node's domain must have some such pods, none, or just exist."""
        topology_counts, (wanted, avoided, _, partner) = self._topology_counts, state.own
        if partner is not None:
            partners = [topology_counts.matching(partner, term.topology) for term in wanted]
            is_first = not any(np.count_nonzero(counts.values) for counts in partners) and partner.matches(
                state.pod, self.cluster.objects
            )
            for counts in partners:
                yield _NO_PARTNER, counts, None if is_first else True
        for term in avoided:
            yield _AVOIDS, topology_counts.matching(term.query, term.topology), False
        for term in state.repelling:
            yield _REPELLED, topology_counts.holding(topology_counts.repelling, term), False

    def _brings_partner(self, pod: Pod, partner: PodQuery | None, old: Pod | None, new: Pod | None) -> bool:
        objects = self.cluster.objects
        if partner is None or partner.matches(old, objects) == partner.matches(new, objects):
            return False
        # When the last partner goes, a pod that is its own may start afresh anywhere.
        return partner.matches(new, objects) or partner.matches(pod, objects)

    def _stops_blocking(self, pod: Pod, avoided: tuple[Term, ...], old: Pod | None, new: Pod | None) -> bool:
        objects = self.cluster.objects
        if any(term.query.matches(old, objects) and not term.query.matches(new, objects) for term in avoided):
            return True
        return old is not None and not self._keys_against(pod, old) <= self._keys_against(pod, new)

    def _keys_against(self, pod: Pod, other: Pod | None) -> set[str]:
        """The topology keys by which the other pod's anti-affinity keeps this one away."""
        terms = self._topology_counts.terms_of(other).avoided if other else ()
        return {term.topology.key for term in terms if term.query.matches(pod, self.cluster.objects)}

    def _keys(self, pod: Pod, own: OwnTerms, node_name: str) -> set[str]:
        """The labels of this node that matter to the pod."""
        terms = (*own.wanted, *own.avoided, *self._topology_counts.repelling.about(pod))
        keys = {term.topology.key for term in terms}
        if node := self.cluster.claimed_nodes.get(node_name):
            keys.update(*(self._keys_against(pod, claimant) for claimant in node.claimants(pod.priority)))
        return keys


def _failing(counts: DomainCounts, wanted: bool | None, nodes: Nodes) -> Mask:
    if wanted is None:
        return counts.domains.unlabelled[nodes.rows]
    return counts.domains.of_nodes(counts.values == 0 if wanted else counts.values > 0, nodes.rows)


def _namespace_helps(pod: Pod, own: OwnTerms, old: Namespace | None, new: Namespace | None) -> bool:
    name = next(each.metadata.name for each in (old, new) if each)
    before, after = namespace_labels(name, old), namespace_labels(name, new)
    if name == pod.namespace:
        return before != after
    selectors = (scope.selector for query in own.queries for scope in query.scopes)
    return any(matches(selector, before) != matches(selector, after) for selector in selectors)
