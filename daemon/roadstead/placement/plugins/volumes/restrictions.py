"""A ReadWriteOncePod claim serves one pod at a time."""

from collections.abc import Iterator

import numpy as np

from roadstead.placement.extensions import SeesClaims
from roadstead.placement.plugins.volumes.base import Helped, VolumeFilter, changed_key, not_found
from roadstead.placement.plugins.volumes.ledger import CLAIM
from roadstead.placement.plugins.volumes.parsing import ONE_POD_ONLY, claims_of
from roadstead.plugins import Change, Mask, Node, Nodes, Pod, Topic

_REASON = (
    "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode "
    "already in-use by another pod"
)


class VolumeRestrictions(VolumeFilter[bool], SeesClaims):
    """It refuses node by node rather than outright, because evicting the other pod would help."""

    topics = frozenset({CLAIM, Topic.POD_DELETED, Topic.NODE_DELETED})

    def prepare(self, pod: Pod) -> bool | None:
        if not pod.shape.spec.volumes:
            return None
        claims = self.ledger.claims
        for volume in pod.spec.volumes:
            source = volume.persistent_volume_claim
            if source is not None and f"{pod.namespace}/{source.claim_name}" not in claims:
                raise not_found(CLAIM, source.claim_name)
        sole = {
            key for key in claims_of(pod) if key in claims and ONE_POD_ONLY in claims[key].wish.access_modes
        }
        if not sole:
            return None
        in_use = any(user != pod.key for key in sole for user in self.ledger.users[key])
        return (
            in_use or any(sole.intersection(claims_of(each)) for each in self.ledger.claimants(pod)) or None
        )

    def filter(self, state: bool, nodes: Nodes) -> Iterator[tuple[str, Mask]]:
        yield _REASON, np.ones(len(nodes), dtype=np.bool_)

    def filter_node(self, state: bool, node: Node) -> str:
        return _REASON

    def claims_helped(self, change: Change) -> Helped:
        if change.topic == Topic.NODE_DELETED:
            return [claim for pod in self.cluster.pods_on(change.node_name) for claim in claims_of(pod)]
        return [changed_key(change)] if change.topic == CLAIM else claims_of(change.old)
