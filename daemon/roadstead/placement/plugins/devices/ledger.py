"""Who holds each device.

An allocation first rides on its placed pod, so plans and refusals give it back. If the pod is seen bound
before its claim shows the allocation, the pod carries it on as a promise. From then on the claim holds it,
and only the claim's update frees it.

Inside a plan, a claim whose consumers have all been taken away counts as deallocated. That is all that
preemption needs to know of devices.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple, Self

import msgspec
from msgspec import Struct

from roadstead.cluster.claims import Claim
from roadstead.cluster.controller import Controller
from roadstead.placement.plugins.devices.claims import (
    ClaimRecord,
    carried_by,
    claim_keys,
    may_be_same,
    reach_of,
    uses_claims,
)
from roadstead.placement.plugins.devices.inventory import Inventory
from roadstead.placement.plugins.devices.pools import Holding, Pool, holdings_of
from roadstead.placement.plugins.devices.slices import Slice
from roadstead.plugins import Change, Cluster, Node, Pod, Topic
from roadstead.wire import key_of
from roadstead_schemas.decisions import ClaimAllocation, Deallocate
from roadstead_schemas.devices import (
    DeviceAllocation,
    DeviceClass,
    DeviceTaintRule,
    ResourceClaim,
    ResourceClaimTemplate,
    ResourceSlice,
)
from roadstead_schemas.meta import Object

CLAIM, TEMPLATE = ResourceClaim.__name__, ResourceClaimTemplate.__name__
_CLASS, _SLICE, _RULE = DeviceClass.__name__, ResourceSlice.__name__, DeviceTaintRule.__name__


class _User(NamedTuple):
    """What is counted for a placed pod."""

    claims: list[str]
    holdings: list[Holding]


class _Saved(Struct, frozen=True):
    promises: dict[str, tuple[ClaimAllocation, ...]]
    departed: dict[str, list[str]]


class DeviceLedger(Controller):
    name = "devices"
    topics = frozenset({CLAIM, _CLASS, _SLICE, _RULE, Topic.POD_DELETED}) | {
        Topic.NODE_ADDED,
        Topic.NODE_LABELS,
        Topic.NODE_ALLOCATABLE,
        Topic.NODE_DELETED,
    }

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        # The engine's pods, which no plan changes. Any other pod is a placeholder, or only imagined.
        self.pods: Mapping[str, Pod] = {}
        self.inventory = Inventory(cluster)
        # As the open plan has them.
        self.claims: dict[str, ClaimRecord] = {}
        self._real_claims: dict[str, ClaimRecord] = {}
        # The claims that are being deallocated at our request, which no pod may use meanwhile.
        self.deallocating: dict[str, Deallocate] = {}
        # How many pods that only have room held are to get each claim.
        self.held: Counter[str] = Counter()
        self._users: dict[str, _User] = {}
        self._real_users: set[str] = set()
        # By claim: the placed pods that use it, with the allocation if they carry it.
        self._users_of: dict[str, dict[str, ClaimAllocation | None]] = {}
        # By pod: the allocations that its claims have yet to show, and the claims for its extended resources.
        self._promises: dict[str, tuple[ClaimAllocation, ...]] = {}
        self._extended: dict[str, set[str]] = {}
        # By claim: those of its consumers that we have seen end.
        self._departed: dict[str, list[str]] = {}
        # The slice that `check` has just passed.
        self._checked: Slice | None = None
        self._handlers: dict[str, Callable[[Change], None]] = {
            CLAIM: self._claim_changed,
            _SLICE: self._slice_changed,
            _CLASS: lambda _: self.inventory.classes_changed(),
            _RULE: lambda _: self.inventory.taints_changed(),
            Topic.POD_DELETED: self._pod_left,
        }

    @classmethod
    def of(cls, cluster: Cluster) -> Self:
        """The cluster's one ledger."""
        ledger = cluster.index_of(cls)
        if ledger not in cluster.hold_indexes:
            cluster.hold_indexes.append(ledger)
        return ledger

    # Questions

    def allocation_of(self, claim: ClaimRecord) -> DeviceAllocation | None:
        """Its own, or the one that a placed pod carries for it."""
        if claim.allocation is not None or claim.key not in self._users_of:
            return claim.allocation
        users = self._users_of[claim.key]
        carried = (users[key] for key in sorted(users))
        return next((each.allocation for each in carried if each and may_be_same(each.uid, claim.uid)), None)

    def as_announced(self, key: str) -> ClaimRecord | None:
        """Whatever the open plan has made of it."""
        return self._real_claims.get(key)

    def is_in_use(self, key: str) -> bool:
        return key in self._users_of

    def consumers_of(self, key: str) -> set[str]:
        claim = self.claims.get(key)
        return {*self._users_of.get(key, ()), *(claim.consumers if claim else ())}

    def holders(self, devices: Mapping[Pool, Collection[str]]) -> list[Pod]:
        """The placed pods that consume the claims on these devices."""
        claims = {
            holding.claim
            for pool, names in devices.items()
            for holding in pool.holdings
            if any(key in names for key, _ in holding.amounts)
        }
        placed = self._cluster.placed
        keys = {key for claim in claims for key in self.consumers_of(claim)}
        return [placed[key] for key in sorted(keys) if key in placed]

    def is_overdrawn(self, key: str, allocation: DeviceAllocation, level: int) -> bool:
        """Whether others have its devices too, or have them held from this level up."""
        for holding in holdings_of(key, allocation):
            if (pool := self.inventory.pools.get(holding.pool)) and pool.is_overdrawn(holding, level):
                return True
        return False

    def is_withdrawn(self, key: str, allocation: DeviceAllocation, node: Node) -> bool:
        """Whether the claim is yet to get these devices, and the node no longer offers them all."""
        if (claim := self.claims.get(key)) is not None and claim.allocation is not None:
            return False
        return not all(map(self.inventory.offer(node).has, allocation.devices.results))

    def left_over_for(self, pod: Pod) -> list[ClaimRecord]:
        """The claims for its extended resources, which a pending pod has only if a binding broke off."""
        claims = (self.claims.get(key) for key in sorted(self._extended.get(pod.key, ())))
        return [claim for claim in claims if claim is not None and claim.is_owned_by(pod)]

    def idle_claims(self, pods: Collection[Pod]) -> Iterator[tuple[Pod, ClaimRecord]]:
        """The claims that these pending pods have been allocated, and that nobody else has a use for."""
        keys = {pod.key for pod in pods} if self.claims else ()
        for pod in pods if keys else ():
            yield from ((pod, claim) for claim in self.left_over_for(pod))
            for claim in filter(None, map(self.claims.get, claim_keys(pod))):
                is_idle = claim.key not in self._users_of and all(each in keys for each in claim.consumers)
                if is_idle and claim.allocation is not None and not claim.extended_for:
                    yield pod, claim

    def draining(self) -> list[ClaimRecord]:
        """The claims whose consumers have all ended, and which Kubernetes is about to deallocate."""
        return [self.claims[key] for key in self._departed if key in self.claims and self._is_deserted(key)]

    def missing_for(self, pod: Pod) -> Iterator[str]:
        for entry in () if pod.node_name else pod.spec.resource_claims:
            if name := entry.resource_claim_name:
                if (key := f"{pod.namespace}/{name}") not in self.claims:
                    yield f"{CLAIM} {key}"
            elif not pod.status.resource_claim_statuses:
                key = f"{pod.namespace}/{entry.resource_claim_template_name}"
                if self._cluster.objects.get(ResourceClaimTemplate, key) is None:
                    yield f"{TEMPLATE} {key}"

    # Plans

    def release_on_paper(self, claims: Iterable[ClaimRecord]) -> None:
        """Until the open plan is undone."""
        for claim in list(claims):
            self._cluster.on_rollback(partial(self._show, claim.key, self.claims.get(claim.key)))
            self._show(claim.key, claim.released())

    # Keeping up

    def count(self, pod: Pod, node: Node, sign: int) -> None:
        if sign < 0 and pod.key in self._users:
            user = self._forget_user(pod.key)
        elif sign > 0 and (uses_claims(pod) or pod.key in self._promises):
            user = self._count_user(pod)
        else:
            return
        if not self._cluster.is_planning:
            (self._real_users.add if sign > 0 else self._real_users.discard)(pod.key)
        elif pod.key in self._real_users:
            self._review({*user.claims, *claim_keys(pod)})

    def count_hold(self, claim: Claim, sign: int) -> None:
        self.inventory.count(carried_by(claim.pod), sign, claim.level)
        for each in claim.pod.allocations.resource_claims:
            self.held[key := f"{claim.pod.namespace}/{each.name}"] += sign
            if not self.held[key]:
                del self.held[key]

    def check(self, manifest: Object) -> None:
        if isinstance(manifest, ResourceSlice):
            self._checked = Slice(manifest)
        elif isinstance(manifest, ResourceClaim) and (allocation := manifest.status.allocation):
            holdings_of("", allocation)
            reach_of(allocation)

    def cluster_changed(self, change: Change) -> None:
        if handler := self._handlers.get(change.topic):
            handler(change)
        elif change.old is not change.new:
            self.inventory.node_changed(change.node_name)

    def save(self) -> _Saved | None:
        return (
            _Saved(dict(self._promises), dict(self._departed)) if self._promises or self._departed else None
        )

    def load(self, saved: Any) -> None:
        state = msgspec.convert(saved, _Saved)
        self._departed = dict(state.departed)
        for key, promises in state.promises.items():
            self._promise(key, promises)

    def _count_user(self, pod: Pod) -> _User:
        if promises := self._promises.get(pod.key):
            pod = pod if pod.allocations.resource_claims else pod.given(resource_claims=promises)
        user = self._users[pod.key] = _User(claim_keys(pod), list(carried_by(pod)))
        carried = {f"{pod.namespace}/{each.name}": each for each in pod.allocations.resource_claims}
        for key in user.claims:
            self._users_of.setdefault(key, {})[pod.key] = carried.get(key)
        self.inventory.count(user.holdings, 1)
        return user

    def _forget_user(self, pod_key: str) -> _User:
        user = self._users.pop(pod_key)
        for key in user.claims:
            del self._users_of[key][pod_key]
            if not self._users_of[key]:
                del self._users_of[key]
        self.inventory.count(user.holdings, -1)
        return user

    def _review(self, keys: Iterable[str]) -> None:
        """A plan has taken away a pod that uses these claims, or has put it back."""
        for claim in filter(None, map(self._real_claims.get, keys)):
            is_shown = self.claims.get(claim.key) is claim
            if claim.allocation is not None and is_shown == self._is_deserted(claim.key):
                self._show(claim.key, claim.released() if is_shown else claim)

    def _is_deserted(self, key: str) -> bool:
        """Whether each consumer has ended, or has been taken away by the open plan."""
        departed, placed = self._departed.get(key, ()), self._cluster.placed
        return key not in self._users_of and all(
            each in departed or (each in self._real_users and each not in placed)
            for each in self._real_claims[key].consumers
        )

    def _show(self, key: str, claim: ClaimRecord | None) -> None:
        old = self.claims.pop(key, None)
        if claim is not None:
            self.claims[key] = claim
            self.inventory.count(claim.holdings, 1)
        if old is not None:
            self.inventory.count(old.holdings, -1)

    def _claim_changed(self, change: Change) -> None:
        key = key_of(change.new or change.old)
        old, new = self._real_claims.pop(key, None), change.new and ClaimRecord(change.new)
        self.deallocating.pop(key, None)
        self._show(key, new)
        if old is not None and (pod_key := old.extended_for):
            self._extended[pod_key].remove(key)
            if not self._extended[pod_key]:
                del self._extended[pod_key]
        if new is not None:
            self._real_claims[key] = new
            if pod_key := new.extended_for:
                self._extended.setdefault(pod_key, set()).add(key)
        consumers = new.consumers if new else ()
        if departed := [each for each in self._departed.pop(key, ()) if each in consumers]:
            self._departed[key] = departed
        if new is None or new.allocation is not None:
            for pod_key in self._promises.keys() & self._users_of.get(key, ()) if self._promises else ():
                name = key.partition("/")[2]
                self._promise(pod_key, tuple(each for each in self._promises[pod_key] if each.name != name))
        if old is not None and (
            new is None or new.holdings != old.holdings or len(consumers) < len(old.consumers)
        ):
            self.inventory.announce(old.holdings)

    def _slice_changed(self, change: Change) -> None:
        new = self._checked if self._checked and self._checked.manifest is change.new else None
        self.inventory.slice_changed(change.old, new or (change.new and Slice(change.new)))

    def _pod_left(self, change: Change) -> None:
        """A confirmed Bind shows as the pod with its allocations making way for the pod that was seen."""
        old: Pod = change.old
        if not (uses_claims(old) or old.key in self._promises):
            return
        cluster = self._cluster
        seen = cluster.placed.get(old.key)
        if seen is None:
            self._promise(old.key, ())
        if seen is not None and old.key not in cluster.claims and seen.node_name == old.node_name:
            unshown = tuple(each for each in old.allocations.resource_claims if self._is_unshown(seen, each))
            self._promise(old.key, unshown or self._promises.get(old.key, ()))
        self._announce_unless_held(carried_by(old))
        for key in claim_keys(old) if old.key not in self.pods else ():
            if (claim := self.claims.get(key)) is not None and old.key in claim.consumers:
                self._departed[key] = sorted({*self._departed.get(key, ()), old.key})

    def _is_unshown(self, pod: Pod, chosen: ClaimAllocation) -> bool:
        claim = self.claims.get(f"{pod.namespace}/{chosen.name}")
        if claim is not None or chosen.spec is None:
            return claim is not None and claim.allocation is None
        # Another scheduler may have bound the pod, with a claim of its own making.
        recorded = pod.status.extended_resource_claim_status
        return recorded is None or recorded.resource_claim_name == chosen.name

    def _promise(self, pod_key: str, promises: tuple[ClaimAllocation, ...]) -> None:
        """In place of those that the pod has."""
        earlier = self._promises.pop(pod_key, ())
        if promises:
            self._promises[pod_key] = promises
        if not (earlier or promises):
            return
        pod = self._cluster.placed.get(pod_key)
        if pod is not None and (node := self._cluster.nodes.get(pod.node_name)) is not None:
            self.count(pod, node, -1)
            self.count(pod, node, 1)
        namespace = pod_key.partition("/")[0]
        for each in earlier:
            self._announce_unless_held(holdings_of(f"{namespace}/{each.name}", each.allocation))

    def _announce_unless_held(self, holdings: Iterable[Holding]) -> None:
        pools = self.inventory.pools
        self.inventory.announce(
            each for each in holdings if each.pool in pools and each not in pools[each.pool].holdings
        )
