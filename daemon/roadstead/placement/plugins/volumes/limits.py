"""A node can attach only as many of a driver's volumes as its CSINode says."""

import math
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from roadstead.placement.plugins.volumes.base import ANY_CLAIM, Helped, VolumeFilter, changed_key
from roadstead.placement.plugins.volumes.ledger import CLAIM, CLASS, VOLUME
from roadstead.placement.plugins.volumes.parsing import claims_of, driver_of
from roadstead.plugins import Change, Mask, Node, Nodes, Pod, Topic
from roadstead_schemas.storage import CSINode, VolumeAttachment

_REASON = "node(s) exceed max volume count"


class Disk(NamedTuple):
    """What gets attached: a volume or, until there is one, a claim."""

    volume: str
    claim: str = ""


# By driver.
Disks = dict[str, set[Disk]]


class NodeVolumeLimits(VolumeFilter[Disks]):
    topics = frozenset(
        {CLAIM, VOLUME, CLASS, CSINode.__name__, VolumeAttachment.__name__}
        | {Topic.NODE_ADDED, Topic.POD_ADDED, Topic.POD_DELETED}
    )

    def prepare(self, pod: Pod) -> Disks | None:
        if not pod.shape.spec.volumes or not self.cluster.objects.of(CSINode):
            return None
        return self._disks(claims_of(pod)) or None

    def filter(self, state: Disks, nodes: Nodes) -> Iterator[tuple[str, Mask]]:
        refused = np.zeros(len(nodes), dtype=np.bool_)
        for driver, disks in state.items():
            room = nodes.column(("attachable", driver), partial(self._room, driver))
            if room.min(initial=math.inf) < len(disks):
                new = np.full(len(self.cluster.nodes), len(disks))
                for disk in disks:
                    new[self._rows_with(driver, disk)] -= 1
                refused |= new[nodes.rows] > np.maximum(room, 0)
        yield _REASON, refused

    def filter_node(self, state: Disks, node: Node) -> str | None:
        for driver, disks in state.items():
            attached = self._attached(driver, node)
            if not disks <= attached and len(disks | attached) > self._limit(driver, node):
                return _REASON
        return None

    def claims_helped(self, change: Change) -> Helped:
        """A claim or volume that is in use may now count under another driver, or not at all."""
        if change.topic == Topic.POD_ADDED:
            # What is attached for one pod costs nothing for the next.
            return claims_of(change.new)
        if change.topic == Topic.POD_DELETED:
            return ANY_CLAIM if claims_of(change.old) else ()
        if change.topic not in (CLAIM, VOLUME):
            return ANY_CLAIM
        if change.old and change.new and _differ_only_in_status(change.old, change.new):
            return ()
        key = changed_key(change)
        claims = [key] if change.topic == CLAIM else list(self.ledger.holders[key])
        return ANY_CLAIM if any(self.ledger.users[claim] for claim in claims) else claims

    def _disks(self, claim_keys: Iterable[str]) -> Disks:
        disks: Disks = {}
        for claim in filter(None, map(self.ledger.claims.get, claim_keys)):
            if (volume := self.ledger.volumes.get(claim.volume_name)) is not None:
                disks.setdefault(volume.driver, set()).add(Disk(volume.name))
            elif (storage_class := self.ledger.class_of(claim)) is not None:
                disks.setdefault(driver_of(storage_class), set()).add(Disk("", claim.key))
        disks.pop("", None)
        return disks

    def _attached(self, driver: str, node: Node) -> set[Disk]:
        in_use = self._disks(key for pod in node.pods.values() if pod.spec.volumes for key in claims_of(pod))
        lingering = {
            Disk(volume) for attacher, volume in self.ledger.attachments[node.name] if attacher == driver
        }
        return in_use.get(driver, set()) | lingering

    def _limit(self, driver: str, node: Node) -> float:
        described = self.cluster.objects.get(CSINode, node.name)
        for each in described.spec.drivers if described else ():
            if each.name == driver and each.allocatable.count is not None:
                return min(max(each.allocatable.count, 0), 2**31)
        return math.inf

    def _room(self, driver: str, node: Node) -> float:
        limit = self._limit(driver, node)
        return limit if limit == math.inf else limit - len(self._attached(driver, node))

    def _rows_with(self, driver: str, disk: Disk) -> list[int]:
        ledger = self.ledger
        claims = filter(None, map(ledger.claims.get, ledger.holders[disk.volume]))
        keys = (
            [disk.claim] if disk.claim else [each.key for each in claims if each.volume_name == disk.volume]
        )
        names = {name for key in keys for name in ledger.user_nodes[key]}
        names.update(
            name
            for name in ledger.attached_nodes[disk.volume]
            if (driver, disk.volume) in ledger.attachments[name]
        )
        return [self.cluster.nodes[name].row for name in names & self.cluster.nodes.keys()]


def _differ_only_in_status(old: Any, new: Any) -> bool:
    return bool((old.spec, old.metadata.annotations) == (new.spec, new.metadata.annotations))
