"""A node can attach only as many of a driver's volumes as its CSINode says, and may need the driver."""

import math
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from roadstead.placement.plugins.masks import first_reasons
from roadstead.placement.plugins.volumes.base import ANY_CLAIM, Helped, VolumeFilter, changed_key
from roadstead.placement.plugins.volumes.ledger import CLAIM, CLASS, VOLUME
from roadstead.placement.plugins.volumes.parsing import claims_of, driver_of
from roadstead.plugins import Change, Mask, Node, Nodes, Pod, Topic
from roadstead_schemas.storage import CSIDriver, CSINode, VolumeAttachment

_REASON = "node(s) exceed max volume count"


class Disk(NamedTuple):
    """What gets attached: a volume or, until there is one, a claim."""

    volume: str
    claim: str = ""


# By driver.
Disks = dict[str, set[Disk]]


class Needs(NamedTuple):
    disks: Disks
    # The drivers that a node must have, because they set `preventPodSchedulingIfMissing`.
    required_drivers: list[str]


class NodeVolumeLimits(VolumeFilter[Needs]):
    topics = frozenset(
        {CLAIM, VOLUME, CLASS, CSIDriver.__name__, CSINode.__name__, VolumeAttachment.__name__}
        | {Topic.NODE_ADDED, Topic.POD_ADDED, Topic.POD_DELETED}
    )

    def prepare(self, pod: Pod) -> Needs | None:
        objects, volumes = self.cluster.objects, pod.shape.spec.volumes
        if not volumes or not (len(objects.of(CSINode)) + len(objects.of(CSIDriver))):
            return None
        disks = self._disks(claims_of(pod))
        used = sorted(disks.keys() | {volume.csi.driver for volume in volumes if volume.csi})
        drivers = filter(None, (objects.get(CSIDriver, name) for name in used))
        required = [
            driver.metadata.name for driver in drivers if driver.spec.prevent_pod_scheduling_if_missing
        ]
        return Needs(disks, required) if disks or required else None

    def filter(self, state: Needs, nodes: Nodes) -> Iterator[tuple[str, Mask]]:
        refused = np.zeros(len(nodes), dtype=np.bool_)
        for driver, disks in state.disks.items():
            room = nodes.column(("attachable", driver), partial(self._room, driver))
            if room.min(initial=math.inf) < len(disks):
                new = np.full(len(self.cluster.nodes), len(disks))
                for disk in disks:
                    new[self._rows_with(driver, disk)] -= 1
                refused |= new[nodes.rows] > np.maximum(room, 0)
        missing = (
            (_missing(driver), nodes.column(("lacks driver", driver), partial(self._lacks, driver)) > 0)
            for driver in state.required_drivers
        )
        return first_reasons([*missing, (_REASON, refused)])

    def filter_node(self, state: Needs, node: Node) -> str | None:
        for driver in state.required_drivers:
            if self._lacks(driver, node):
                return _missing(driver)
        for driver, disks in state.disks.items():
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

    def _is_curable(self, reason: str) -> bool:
        return reason == _REASON

    def _lacks(self, driver: str, node: Node) -> bool:
        described = self.cluster.objects.get(CSINode, node.name)
        return described is None or all(installed.name != driver for installed in described.spec.drivers)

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


def _missing(driver: str) -> str:
    return f"{driver} CSI driver is not installed on the node"


def _differ_only_in_status(old: Any, new: Any) -> bool:
    return bool((old.spec, old.metadata.annotations) == (new.spec, new.metadata.annotations))
