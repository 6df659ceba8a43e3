"""Who uses each claim, and which volumes are spoken for.

A choice first rides on its placed pod, so plans and refusals give it back. Once the pod is seen bound
it becomes a promise, which lasts until the claim or the volume itself shows the outcome.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, Generic, NamedTuple, Self, TypeVar

import msgspec

from roadstead.cluster.controller import Controller
from roadstead.placement.plugins.volumes.parsing import (
    Capacity,
    Volume,
    VolumeClaim,
    check_class,
    claims_of,
    parse_capacity,
    parse_claim,
    parse_volume,
)
from roadstead.placement.plugins.volumes.supply import Headroom, Pool
from roadstead.plugins import Change, Cluster, Node, Pod, Topic
from roadstead.wire import key_of
from roadstead.wire.times import unix_ms
from roadstead_schemas.meta import Object
from roadstead_schemas.storage import (
    CSINode,
    CSIStorageCapacity,
    PersistentVolume,
    PersistentVolumeClaim,
    StorageClass,
    VolumeAttachment,
)

CLAIM, VOLUME, CLASS = PersistentVolumeClaim.__name__, PersistentVolume.__name__, StorageClass.__name__
# The topic of a change whose `old` is a Promise that has lapsed.
PROMISE_ENDED = "VolumePromiseEnded"

_DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class"
_CHECKS: dict[type[Object], Callable[[Any], object]] = {
    PersistentVolume: parse_volume,
    PersistentVolumeClaim: parse_claim,
    CSIStorageCapacity: parse_capacity,
    StorageClass: check_class,
}

ItemT = TypeVar("ItemT", bound=Hashable)


class Promise(NamedTuple):
    """The claim gets this volume or, with none, one that is provisioned for this node."""

    claim: str
    volume: str
    node: str


class Multiset(Generic[ItemT]):
    """The items under each key. One that is added twice must be taken out twice."""

    def __init__(self) -> None:
        self.by_key: dict[str, Counter[ItemT]] = {}

    def __getitem__(self, key: str) -> Iterable[ItemT]:
        return self.by_key.get(key, ())

    def count(self, key: str, item: ItemT, sign: int) -> None:
        items = self.by_key.setdefault(key, Counter())
        items[item] += sign
        if not items[item]:
            del items[item]
            if not items:
                del self.by_key[key]


class VolumeLedger(Controller):
    name = "volumes"

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.claims: dict[str, VolumeClaim] = {}
        self.volumes: dict[str, Volume] = {}
        # By claim: its pods, their nodes, and the volumes that name it.
        self.users, self.user_nodes, self.naming = Multiset[str](), Multiset[str](), Multiset[str]()
        # By volume: the claims that name it or have been promised it, and the nodes that it is attached to.
        self.holders, self.attached_nodes = Multiset[str](), Multiset[str]()
        # By node: the driver and the volume of each VolumeAttachment.
        self.attachments = Multiset[tuple[str, str]]()
        # By node: the claims that it was chosen for, by a promise or in their own annotation.
        self.provisioning, self._provisioning_nodes = Multiset[str](), Multiset[str]()
        self._promises = Multiset[Promise]()
        self._lasting: dict[str, Promise] = {}
        # These four are by class.
        self._available = Multiset[str]()
        self._pools: dict[str, Pool] = {}
        self._capacities: dict[str, dict[str, Capacity]] = {}
        self._headrooms: dict[str, Headroom] = {}
        self._handlers: dict[str, Callable[[Any, Any], None]] = {
            CLAIM: self._claim_changed,
            VOLUME: self._volume_changed,
            CLASS: self._class_changed,
            CSINode.__name__: self._limits_changed,
            CSIStorageCapacity.__name__: self._capacity_changed,
            VolumeAttachment.__name__: self._attachment_changed,
            Topic.POD_DELETED: self._pod_left,
        }

    @classmethod
    def of(cls, cluster: Cluster) -> Self:
        """The cluster's one ledger."""
        return cluster.index_of(cls)

    # Questions

    def class_of(self, claim: VolumeClaim) -> StorageClass | None:
        classes = self._cluster.objects.of(StorageClass)
        if claim.class_name is not None:
            return classes.get(claim.class_name)
        marked = (
            each for each in classes.values() if each.metadata.annotations.get(_DEFAULT_CLASS) == "true"
        )
        return min(marked, key=_newest_first, default=None)

    def promise_to(self, claim: str) -> Promise | None:
        return min(self._promises[claim], default=None)

    def is_free(self, volume_name: str) -> bool:
        volume = self.volumes.get(volume_name)
        return volume is not None and volume.available and volume_name not in self.holders.by_key

    def claimants(self, pod: Pod) -> Iterator[Pod]:
        """The other pods with volumes that hold room which this pod has to respect."""
        for node in self._cluster.claimed_nodes.values():
            yield from (
                each for each in node.claimants(pod.priority) if each.spec.volumes and each.key != pod.key
            )

    def pool(self, class_name: str) -> Pool:
        if class_name not in self._pools:
            volumes = [self.volumes[name] for name in self._available[class_name]]
            self._pools[class_name] = Pool(self._cluster.table, volumes, self.holders.by_key)
        return self._pools[class_name]

    def headroom(self, class_name: str) -> Headroom:
        if class_name not in self._headrooms:
            self._headrooms[class_name] = Headroom(self._cluster.table, self._capacities.get(class_name, {}))
        return self._headrooms[class_name]

    def unbound_bytes(self, class_name: str, claim_keys: Iterable[str]) -> int:
        """A driver's capacity does not show a claim before its volume exists."""
        unbound = (claim for claim in map(self.claims.get, claim_keys) if claim and not claim.volume_name)
        classes = ((self.class_of(claim), claim.size) for claim in unbound)
        return sum(size for found, size in classes if found and found.metadata.name == class_name)

    def missing_for(self, pod: Pod) -> Iterator[str]:
        for key in () if pod.node_name else claims_of(pod):
            if (claim := self.claims.get(key)) is None:
                yield f"{CLAIM} {key}"
            elif claim.volume_name and claim.volume_name not in self.volumes:
                yield f"{VOLUME} {claim.volume_name}"
            elif not claim.volume_name and claim.class_name and self.class_of(claim) is None:
                yield f"{CLASS} {claim.class_name}"

    # Keeping up

    def count(self, pod: Pod, node: Node, sign: int) -> None:
        if pod.shape.spec.volumes:
            for claim in claims_of(pod):
                self.users.count(claim, pod.key, sign)
                self.user_nodes.count(claim, node.name, sign)
            for promise in promises_of(pod):
                self._count_promise(promise, sign)

    def check(self, manifest: Object) -> None:
        if check := _CHECKS.get(type(manifest)):
            check(manifest)

    def cluster_changed(self, change: Change) -> None:
        if handler := self._handlers.get(change.topic):
            handler(change.old, change.new)

    def save(self) -> list[Promise]:
        return sorted(self._lasting.values())

    def load(self, saved: Any) -> None:
        for promise in msgspec.convert(saved, list[Promise]):
            self._keep(promise)

    def _pod_left(self, old: Pod, _: None) -> None:
        """A confirmed Bind shows as the pod with its choices making way for the pod that was seen."""
        seen = self._cluster.placed.get(old.key) if old.allocations.volumes else None
        if seen is not None and old.key not in self._cluster.claims and seen.node_name == old.node_name:
            for promise in promises_of(old):
                self._keep(promise)

    def _keep(self, promise: Promise) -> None:
        if promise.claim not in self._lasting and self._is_pending(promise):
            self._lasting[promise.claim] = promise
            self._count_promise(promise, 1)

    def _review(self, claim: str) -> None:
        promise = self._lasting.get(claim)
        if promise is not None and not self._is_pending(promise):
            del self._lasting[claim]
            self._count_promise(promise, -1)
            self._cluster.changes.append(Change(PROMISE_ENDED, "", promise, None))

    def _is_pending(self, promise: Promise) -> bool:
        claim, volume = self.claims.get(promise.claim), self.volumes.get(promise.volume)
        if claim is None or claim.volume_name:
            return False
        return volume is not None and volume.available if promise.volume else not claim.selected_node

    def _count_promise(self, promise: Promise, sign: int) -> None:
        self._promises.count(promise.claim, promise, sign)
        self._hold(promise.volume, promise.claim, sign)
        self._count_provisioning(promise.node, promise.claim, sign)

    def _count_provisioning(self, node_name: str, claim: str, sign: int) -> None:
        if node_name:
            self.provisioning.count(node_name, claim, sign)
            self._provisioning_nodes.count(claim, node_name, sign)
            self._recount([node_name])

    def _hold(self, volume_name: str, claim: str, sign: int) -> None:
        if volume_name:
            self.holders.count(volume_name, claim, sign)
            volume = self.volumes.get(volume_name)
            if volume is not None and (pool := self._pools.get(volume.class_name)):
                pool.set_free(volume_name, self.is_free(volume_name))

    def _claim_changed(self, old: PersistentVolumeClaim | None, new: PersistentVolumeClaim | None) -> None:
        if old is not None:
            key = key_of(old)
            claim = self.claims.pop(key)
            self._hold(claim.volume_name, key, -1)
            self._count_provisioning("" if claim.volume_name else claim.selected_node, key, -1)
        if new is not None:
            key = key_of(new)
            claim = self.claims[key] = parse_claim(new)
            self._hold(claim.volume_name, key, 1)
            self._count_provisioning("" if claim.volume_name else claim.selected_node, key, 1)
        self._review(key)
        self._recount([*self.user_nodes[key], *self._provisioning_nodes[key]])

    def _volume_changed(self, old: PersistentVolume | None, new: PersistentVolume | None) -> None:
        if old is not None:
            name = old.metadata.name
            self._count_volume(self.volumes.pop(name), -1)
        if new is not None:
            name = new.metadata.name
            self.volumes[name] = parse_volume(new)
            self._count_volume(self.volumes[name], 1)
        for claim in sorted(self.holders[name]):
            self._review(claim)
            self._recount(self.user_nodes[claim])

    def _count_volume(self, volume: Volume, sign: int) -> None:
        if volume.owner:
            self.naming.count(volume.owner, volume.name, sign)
        if volume.available:
            self._available.count(volume.class_name, volume.name, sign)
            pool = self._pools.get(volume.class_name)
            if pool is not None and pool.has(volume):
                pool.set_free(volume.name, self.is_free(volume.name))
            else:
                self._pools.pop(volume.class_name, None)

    def _class_changed(self, old: StorageClass | None, new: StorageClass | None) -> None:
        if old is not None:
            self._pools.pop(old.metadata.name, None)
            self._headrooms.pop(old.metadata.name, None)
        self._recount({node for nodes in self.user_nodes.by_key.values() for node in nodes})
        self._recount(self.provisioning.by_key)

    def _limits_changed(self, old: CSINode | None, new: CSINode | None) -> None:
        self._recount(each.metadata.name for each in (old, new) if each is not None)

    def _capacity_changed(self, old: CSIStorageCapacity | None, new: CSIStorageCapacity | None) -> None:
        if old is not None and (new is None or new.storage_class_name != old.storage_class_name):
            del self._capacities[old.storage_class_name][key_of(old)]
            self._headrooms.pop(old.storage_class_name, None)
        if new is not None:
            class_name, key, capacity = new.storage_class_name, key_of(new), parse_capacity(new)
            self._capacities.setdefault(class_name, {})[key] = capacity
            if class_name in self._headrooms and not self._headrooms[class_name].resize(key, capacity):
                del self._headrooms[class_name]

    def _attachment_changed(self, old: VolumeAttachment | None, new: VolumeAttachment | None) -> None:
        for attachment, sign in ((old, -1), (new, 1)):
            if attachment is not None and (volume := attachment.spec.source.persistent_volume_name):
                spec = attachment.spec
                self.attachments.count(spec.node_name, (spec.attacher, volume), sign)
                self.attached_nodes.count(volume, spec.node_name, sign)
                self._recount([spec.node_name])

    def _recount(self, node_names: Iterable[str]) -> None:
        """What is attached to these nodes may have changed, though their pods have not."""
        for name in node_names:
            if (node := self._cluster.nodes.get(name)) is not None:
                self._cluster.table.touches.note(node.row)


def promises_of(placed: Pod) -> list[Promise]:
    return [
        Promise(choice.claim, choice.volume or "", "" if choice.volume else placed.node_name)
        for choice in placed.allocations.volumes
    ]


def _newest_first(storage_class: StorageClass) -> tuple[int, str]:
    created = storage_class.metadata.creation_timestamp
    return -unix_ms(created) if created else 0, storage_class.metadata.name
