"""A node must reach the pod's bound volumes, and be able to get one for each claim that waits for it."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from msgspec.structs import fields

from roadstead.cluster.changes import UNLISTED_CHANGED
from roadstead.placement.extensions import Assigner, SeesClaims
from roadstead.placement.plugins.volumes.base import ANY_CLAIM, Helped, VolumeFilter, changed_key, not_found
from roadstead.placement.plugins.volumes.ledger import (
    CLAIM,
    CLASS,
    PROMISE_ENDED,
    VOLUME,
    Promise,
    promises_of,
)
from roadstead.placement.plugins.volumes.parsing import (
    WAIT_FOR_CONSUMER,
    Volume,
    VolumeClaim,
    allowed_nodes,
    claims_of,
)
from roadstead.placement.plugins.volumes.supply import NO_VOLUME
from roadstead.plugins import Array, Change, Mask, Node, Nodes, Pod, Topic, UnschedulableError
from roadstead_schemas import pods
from roadstead_schemas.decisions import VolumeChoice
from roadstead_schemas.storage import CSIDriver, CSIStorageCapacity, StorageClass

_OUT_OF_REACH = "node(s) didn't match PersistentVolume's node affinity"
_NO_MATCH = "node(s) didn't find available persistent volumes to bind"
_NO_ROOM = "node(s) did not have enough free storage"
_NO_SUCH_VOLUME = "node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)"
_UNBOUND = "pod has unbound immediate PersistentVolumeClaims"

_KINDS = (CLAIM, VOLUME, *StorageClass.api_groups)
_NO_PROVISIONER = ("", "kubernetes.io/no-provisioner")
# Disks written straight into a pod have rules on sharing and attaching that are not checked here.
_UNSUPPORTED = {
    each.name: each.encode_name
    for each in fields(pods.Volume)
    if each.name in ("aws_elastic_block_store", "azure_disk", "cinder", "gce_persistent_disk", "iscsi", "rbd")
}


@dataclass(slots=True)
class Needs:
    """The pod's claims, by how far each has got."""

    # None for a volume that does not exist.
    bound: list[Volume | None] = field(default_factory=list)
    # Each with its class, and the volume or the node that it has been given already.
    promised: list[tuple[VolumeClaim, StorageClass, Promise]] = field(default_factory=list)
    # Smallest first.
    open: list[tuple[VolumeClaim, StorageClass]] = field(default_factory=list)
    # The volumes that pods with held room are going to take.
    spoken_for: set[str] = field(default_factory=set)
    # By node, the claims that those pods are going to have provisioned.
    provisioning: dict[str, set[str]] = field(default_factory=dict)


class VolumeBinding(VolumeFilter[Needs], Assigner[Needs], SeesClaims):
    topics = frozenset(
        {CLAIM, VOLUME, CLASS, PROMISE_ENDED, CSIDriver.__name__, CSIStorageCapacity.__name__}
        | {Topic.NODE_ADDED, Topic.NODE_DELETED, Topic.NODE_LABELS, Topic.POD_ADDED, Topic.POD_DELETED}
        | {UNLISTED_CHANGED}
    )
    incurable = frozenset({_OUT_OF_REACH, _NO_MATCH, _NO_ROOM, _NO_SUCH_VOLUME})

    def prepare(self, pod: Pod) -> Needs | None:
        if not pod.shape.spec.volumes:
            return None
        if (
            self.cluster.objects.unlisted
            and claims_of(pod)
            and (why := self.cluster.objects.awaited(*_KINDS))
        ):
            raise UnschedulableError(why)
        for volume in pod.spec.volumes:
            self._check(pod, volume)
        claims = [self.ledger.claims[key] for key in claims_of(pod)]
        needs = Needs([self.ledger.volumes.get(claim.volume_name) for claim in claims if claim.bound])
        unbound = sorted((claim for claim in claims if not claim.bound), key=lambda claim: claim.size)
        held = (
            [promise for each in self.ledger.claimants(pod) for promise in promises_of(each)]
            if unbound
            else []
        )
        needs.spoken_for = {promise.volume for promise in held}
        for key, _, node_name in held:
            needs.provisioning.setdefault(node_name, set()).add(key)
        for claim in unbound:
            storage_class = self.ledger.class_of(claim)
            if (
                claim.volume_name
                or not storage_class
                or storage_class.volume_binding_mode != WAIT_FOR_CONSUMER
            ):
                raise UnschedulableError(_UNBOUND)
            if promise := self._promise(claim, held):
                needs.promised.append((claim, storage_class, promise))
            else:
                needs.open.append((claim, storage_class))
        return needs if claims else None

    def filter(self, state: Needs, nodes: Nodes) -> Iterator[tuple[str, Mask]]:
        reachable, unmatched, cramped = np.ones(len(nodes), np.bool_), *np.zeros((2, len(nodes)), np.bool_)
        for volume in state.bound:
            if volume is None:
                yield _NO_SUCH_VOLUME, reachable.copy()
                break
            reachable &= _reaching(volume, nodes)
        yield _OUT_OF_REACH, ~reachable
        wanted = []
        for claim, storage_class, promise in state.promised:
            if promise.volume:
                volume = self.ledger.volumes.get(promise.volume)
                unmatched |= ~_reaching(volume, nodes) if volume and _may_take(claim, volume) else True
            else:
                unmatched |= ~self._is_named(promise.node, nodes)
                wanted.append((claim, storage_class, ~unmatched))
        promised = {claim.key for claim, _, _ in wanted}
        # By class: the bytes that the pod's other open claims need on each node.
        taken: dict[str, Array] = {}
        wanted += [(claim, each, picks == NO_VOLUME) for claim, each, picks in self._matches(state, nodes)]
        for claim, storage_class, needed in wanted:
            # A node is blamed on the first claim that cannot be provisioned there.
            provisions = storage_class.provisioner not in _NO_PROVISIONER
            unmatched |= needed & ~cramped & ~(nodes.matching_rule(allowed_nodes(storage_class)) & provisions)
            driver = self.cluster.objects.get(CSIDriver, storage_class.provisioner)
            if driver is not None and driver.spec.storage_capacity and claim.size:
                name = storage_class.metadata.name
                headroom = self.ledger.headroom(name)
                if claim.key in promised:
                    roomy = headroom.fits(claim.size, nodes)
                else:
                    taken[name] = taken.get(name, 0) + needed * float(claim.size)
                    roomy = headroom.left(claim.size, self._promised_bytes(name, state), nodes) >= taken[name]
                cramped |= needed & ~unmatched & ~roomy
        yield _NO_MATCH, unmatched
        yield _NO_ROOM, cramped

    def assign(self, state: Needs, placed: Pod, node: Node) -> Pod:
        chosen = {claim.key: promise.volume for claim, _, promise in state.promised}
        for claim, storage_class, (pick,) in self._matches(state, self._only(node)):
            pool = self.ledger.pool(storage_class.metadata.name)
            chosen[claim.key] = "" if pick == NO_VOLUME else pool.volumes[pick].name
        choices = (
            VolumeChoice(claim, "bind", volume) if volume else VolumeChoice(claim, "provision")
            for claim, volume in sorted(chosen.items())
        )
        return placed.given(volumes=tuple(choices))

    def claims_helped(self, change: Change) -> Helped:
        if change.topic == CLAIM:
            freed = change.old is not None and self.ledger.is_free(change.old.spec.volume_name)
            was_unbound = change.old is not None and not change.old.spec.volume_name
            return ANY_CLAIM if freed or (was_unbound and self._has_capacities()) else [changed_key(change)]
        if change.topic == VOLUME:
            name = changed_key(change)
            owners = (each.spec.claim_ref for each in (change.old, change.new) if each is not None)
            named = [f"{owner.namespace or 'default'}/{owner.name}" for owner in owners if owner is not None]
            return ANY_CLAIM if self.ledger.is_free(name) else [*named, *self.ledger.holders[name]]
        if change.topic == Topic.POD_ADDED:
            return [choice.claim for choice in change.new.allocations.volumes]
        if change.topic in (Topic.POD_DELETED, PROMISE_ENDED):
            ended = [change.old] if change.topic == PROMISE_ENDED else promises_of(change.old)
            freed = any(
                self.ledger.is_free(promise.volume) or self._frees_capacity(promise) for promise in ended
            )
            return ANY_CLAIM if freed else [promise.claim for promise in ended]
        return ANY_CLAIM if change.topic != Topic.NODE_DELETED or self._has_capacities() else ()

    def _has_capacities(self) -> bool:
        return bool(self.cluster.objects.of(CSIStorageCapacity))

    def _frees_capacity(self, ended: Promise) -> bool:
        is_dropped = bool(ended.node) and ended.claim not in self.ledger.provisioning[ended.node]
        return is_dropped and self._has_capacities()

    def _promised_bytes(self, class_name: str, needs: Needs) -> Array:
        """For every node, what is yet to be provisioned there."""
        ledger = self.ledger
        promised = self.cluster.table.everything.column(
            ("provisioning", class_name),
            lambda node: ledger.unbound_bytes(class_name, ledger.provisioning[node.name]),
        ).copy()
        for name, claims in needs.provisioning.items():
            if (node := self.cluster.nodes.get(name)) is not None:
                promised[node.row] += ledger.unbound_bytes(
                    class_name, claims.difference(ledger.provisioning[name])
                )
        return promised

    def _check(self, pod: Pod, volume: pods.Volume) -> None:
        for attribute, kind in _UNSUPPORTED.items():
            if getattr(volume, attribute) is not None:
                raise UnschedulableError(
                    f"pod has an inline {kind} volume, which is not supported; use a PersistentVolumeClaim"
                )
        source = volume.persistent_volume_claim
        if source is None and volume.ephemeral is None:
            return
        name = source.claim_name if source else f"{pod.name}-{volume.name}"
        claim, subject = self.ledger.claims.get(f"{pod.namespace}/{name}"), f'persistentvolumeclaim "{name}"'
        if claim is None and source:
            raise not_found(CLAIM, name)
        if claim is None:
            raise UnschedulableError(f"waiting for ephemeral volume controller to create the {subject}")
        if claim.manifest.status.phase == "Lost":
            raise UnschedulableError(
                f'{subject} bound to non-existent persistentvolume "{claim.volume_name}"'
            )
        if claim.manifest.metadata.deletion_timestamp is not None:
            raise UnschedulableError(f"{subject} is being deleted")
        if source is None and not _is_owned(claim, pod):
            raise UnschedulableError(f"PVC {claim.key} was not created for pod {pod.key} (pod is not owner)")

    def _promise(self, claim: VolumeClaim, held: list[Promise]) -> Promise | None:
        if claim.selected_node:
            return Promise(claim.key, "", claim.selected_node)
        for name in sorted(self.ledger.naming[claim.key]):
            if _may_take(claim, self.ledger.volumes[name]):
                return Promise(claim.key, name, "")
        return self.ledger.promise_to(claim.key) or min(
            (promise for promise in held if promise.claim == claim.key), default=None
        )

    def _matches(self, needs: Needs, nodes: Nodes) -> Iterator[tuple[VolumeClaim, StorageClass, Array]]:
        by_class: dict[str, list[VolumeClaim]] = {}
        for claim, storage_class in needs.open:
            by_class.setdefault(storage_class.metadata.name, []).append(claim)
        picks = {
            name: iter(self.ledger.pool(name).match(claims, nodes, needs.spoken_for))
            for name, claims in by_class.items()
        }
        for claim, storage_class in needs.open:
            yield claim, storage_class, next(picks[storage_class.metadata.name])

    def _is_named(self, name: str, nodes: Nodes) -> Mask:
        named = np.zeros(len(self.cluster.nodes), dtype=np.bool_)
        if name in self.cluster.nodes:
            named[self.cluster.nodes[name].row] = True
        return named[nodes.rows]


def _reaching(volume: Volume, nodes: Nodes) -> Mask:
    reach = volume.offer.reach
    return np.ones(len(nodes), dtype=np.bool_) if reach is None else nodes.matching_rule(reach)


def _may_take(claim: VolumeClaim, volume: Volume) -> bool:
    """Whether a volume that is set aside for the claim is still good for it."""
    same_uid = _may_be_same(volume.owner_uid, claim.manifest.metadata.uid)
    fits = volume.offer.size >= claim.size and volume.offer.form == claim.wish.form
    return volume.usable and volume.owner in ("", claim.key) and same_uid and fits


def _is_owned(claim: VolumeClaim, pod: Pod) -> bool:
    return any(
        owner.controller and owner.name == pod.name and _may_be_same(owner.uid, pod.uid)
        for owner in claim.manifest.metadata.owner_references
    )


def _may_be_same(uid: str | None, other: str | None) -> bool:
    return not uid or not other or uid == other
