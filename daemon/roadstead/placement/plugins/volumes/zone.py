"""A bound volume's zone and region labels must agree with the node's."""

from collections.abc import Iterator

import numpy as np

from roadstead.placement.extensions import SeesClaims
from roadstead.placement.plugins.volumes.base import ANY_CLAIM, Helped, VolumeFilter, changed_key, not_found
from roadstead.placement.plugins.volumes.ledger import CLAIM, VOLUME
from roadstead.placement.plugins.volumes.parsing import claims_of
from roadstead.plugins import Change, Mask, Nodes, Pod, Topic

_REASON = "node(s) had no available volume zone"
# Each label, and the one that stands in for it on a node that lacks it.
_LABELS = {
    "failure-domain.beta.kubernetes.io/zone": "topology.kubernetes.io/zone",
    "failure-domain.beta.kubernetes.io/region": "topology.kubernetes.io/region",
    "topology.kubernetes.io/zone": "topology.kubernetes.io/zone",
    "topology.kubernetes.io/region": "topology.kubernetes.io/region",
}

# A label with its allowed values, for each such label on each volume.
Zones = list[tuple[str, list[str]]]


class VolumeZone(VolumeFilter[Zones], SeesClaims):
    topics = frozenset({CLAIM, VOLUME, Topic.NODE_ADDED, Topic.NODE_LABELS})
    incurable = frozenset({_REASON})

    def prepare(self, pod: Pod) -> Zones | None:
        if not pod.shape.spec.volumes:
            return None
        zones: Zones = []
        for claim in map(self.ledger.claims.get, claims_of(pod)):
            if claim is not None and claim.volume_name:
                if (volume := self.ledger.volumes.get(claim.volume_name)) is None:
                    raise not_found(VOLUME, claim.volume_name)
                labels = volume.offer.labels
                listed = ((key, list(map(str.strip, labels.get(key, "").split("__")))) for key in _LABELS)
                zones += [(key, values) for key, values in listed if all(values)]
        return zones or None

    def filter(self, state: Zones, nodes: Nodes) -> Iterator[tuple[str, Mask]]:
        agrees = np.ones(len(nodes), dtype=np.bool_)
        for key, values in state:
            stand_in = ~nodes.has_label(key) & nodes.has_label(_LABELS[key], *values)
            agrees &= nodes.has_label(key, *values) | stand_in
        # A node with none of the labels is taken to be in a cluster of one zone.
        yield _REASON, ~agrees & np.any([nodes.has_label(key) for key in _LABELS], axis=0)

    def claims_helped(self, change: Change) -> Helped:
        if change.topic == VOLUME:
            return self.ledger.holders[changed_key(change)]
        return [changed_key(change)] if change.topic == CLAIM else ANY_CLAIM
