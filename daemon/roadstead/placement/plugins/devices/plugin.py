"""A node must reach the pod's allocated claims, and have devices for the others."""

from collections.abc import Hashable, Iterable, Iterator
from typing import Literal

import numpy as np

from roadstead.cluster.changes import DEVICES_CHANGED, UNLISTED_CHANGED
from roadstead.cluster.columns import Codes
from roadstead.placement.extensions import Assigner, ForSpecialPods, IndexesWaiters, KnowsHolders, SeesClaims
from roadstead.placement.plugins.devices.asks import Ask, Asks, digest_of
from roadstead.placement.plugins.devices.claims import claim_keys, uses_claims
from roadstead.placement.plugins.devices.ledger import CLAIM, TEMPLATE
from roadstead.placement.plugins.devices.pools import Pool
from roadstead.placement.plugins.devices.results import allocation_of
from roadstead.plugins import (
    Change,
    Cluster,
    Filter,
    Mask,
    Node,
    Nodes,
    Pod,
    Reads,
    Topic,
    UnschedulableError,
)
from roadstead.queueing.hints import GroupedWaiters, Waiters
from roadstead.settings.base import Section
from roadstead.wire import key_of
from roadstead_schemas.decisions import ClaimAllocation

OUT_OF_REACH = "resourceclaim not available on the node"
# With what is added to it, a claim's name must stay within 253 characters.
_MAX_POD_NAME = 200
_BY_NAME = (CLAIM, TEMPLATE, Topic.POD_ADDED)


class DevicesArgs(Section, frozen=True, kw_only=True):
    # Which device a request tries first: the first that is published, or the one that it leaves least of.
    device_order: Literal["Published", "Tightest"] = "Published"


class DynamicResources(
    Filter[Ask], Assigner[Ask], KnowsHolders[Ask], IndexesWaiters, SeesClaims, ForSpecialPods
):
    reads = Reads.NODE_AND_PODS
    topics = frozenset({DEVICES_CHANGED, UNLISTED_CHANGED, *_BY_NAME}) | {
        Topic.NODE_ADDED,
        Topic.NODE_LABELS,
        Topic.NODE_ALLOCATABLE,
    }
    incurable = frozenset({OUT_OF_REACH})
    Args = DevicesArgs

    def __init__(self, cluster: Cluster, args: DevicesArgs) -> None:
        super().__init__(cluster, args)
        self.asks = Asks(cluster, tight=args.device_order == "Tightest")

    def prepare(self, pod: Pod) -> Ask | None:
        return self.asks.of(pod)

    def filter(self, state: Ask, nodes: Nodes) -> Iterator[tuple[str, Mask]]:
        table = nodes.table
        column: Codes[str] = table.column(
            ("devices", state), lambda: Codes(table.touches, lambda node: self.filter_node(state, node))
        )
        codes = column.read()[nodes.rows]
        for code in np.flatnonzero(np.bincount(codes)).tolist():
            if reason := column.values[code]:
                yield reason, codes == code

    def filter_node(self, state: Ask, node: Node) -> str | None:
        if isinstance(outcome := self.asks.outcome(state, node), str):
            return outcome
        return None if all(each.matches(node.name, node.labels) for each in state.reaches) else OUT_OF_REACH

    def assign(self, state: Ask, placed: Pod, node: Node) -> Pod:
        outcome, classes = self.asks.outcome(state, node), self.asks.inventory.classes
        assert not isinstance(outcome, str), outcome
        picks, chosen = iter(outcome), []
        for name, uid, wish, allocation in self.asks.claims_of(placed):
            identity = uid or f"{placed.namespace}/{name}"
            given = allocation or allocation_of(wish, next(picks), identity, node.name, classes)
            chosen.append(ClaimAllocation(name, uid, given))
        if extended := self.asks.extended_on(state, node):
            name = f"{placed.name[:_MAX_POD_NAME].rstrip('.')}-extended-resources-{digest_of(placed)}"
            given = allocation_of(extended.wish, next(picks), name, node.name, classes)
            chosen.append(ClaimAllocation(name, None, given, extended.wish.spec, extended.mappings))
        return placed.given(resource_claims=tuple(chosen))

    def holders(self, state: Ask, node: Node) -> list[Pod]:
        offer, devices = self.asks.inventory.offer(node), dict[Pool, set[str]]()
        requests = (
            request for wish in self.asks.need_on(state, node).wishes for request in wish.alternatives
        )
        for _, pool, device, _, counters in (
            each for one in requests for each in offer.choices(one).candidates
        ):
            names = devices.setdefault(pool, set())
            if device.name not in names:
                # Any other part may be what has consumed its counters.
                names.update(pool.devices if counters else (device.name,))
        return self.asks.ledger.holders(devices)

    def looks_beyond_nodes(self) -> bool:
        return bool(self.asks.inventory.spanning)

    def hint(self, pod: Pod, change: Change) -> bool:
        if change.topic in _BY_NAME:
            return not set(_names_given(change)).isdisjoint(_names_awaited(pod))
        if change.topic == UNLISTED_CHANGED or self.cluster.claims_open_to(pod):
            # To a hint, the devices that are held for the pod look taken.
            return True
        try:
            state = self.prepare(pod)
        except UnschedulableError:
            # A workload is asked about under a key of its own, which makes its pods look imagined.
            return pod.key not in self.asks.ledger.pods
        return state is None or self._may_help(pod, state, change)

    def hint_on_update(self, old: Pod, new: Pod) -> bool:
        changed_claims = old.status.resource_claim_statuses != new.status.resource_claim_statuses
        return changed_claims or old.priority != new.priority or not old.shape.same_as(new.shape)

    def hint_group(self, pod: Pod) -> Hashable:
        """A claim that is named may be allocated for another pod while this one is parked."""
        try:
            state = self.prepare(pod)
        except UnschedulableError:
            return pod.key
        named = any(entry.resource_claim_name for entry in pod.spec.resource_claims)
        return state, pod.priority, pod.key in self.asks.ledger.pods, named and tuple(claim_keys(pod))

    def waiters(self) -> Waiters:
        return _Waiters(self)

    def _may_help(self, pod: Pod, state: Ask, change: Change) -> bool:
        cluster = self.cluster
        seeks_victims = pod.spec.preemption_policy != "Never" and cluster.has_pods_below(pod.priority)
        if not change.node_name:
            refused = sum(int(mask.sum()) for _, mask in self.filter(state, cluster.table.everything))
            return seeks_victims or refused < len(cluster.nodes)
        if (node := cluster.nodes.get(change.node_name)) is None:
            return False
        if change.topic is Topic.POD_DELETED:
            # Only the search for victims asks this.
            return uses_claims(change.old)
        if self.filter_node(state, node) is None:
            return True
        return seeks_victims and any(each.priority < pod.priority for each in self.holders(state, node))


class _Waiters:
    """By the claims and templates that they name, and by what they ask of devices."""

    def __init__(self, plugin: DynamicResources) -> None:
        self._cluster = plugin.cluster
        self._alike = GroupedWaiters(plugin.hint_group, plugin.hint)
        self._names: dict[str, list[str]] = {}
        self._by_name: dict[str, set[str]] = {}

    def add(self, pod: Pod) -> None:
        self._alike.add(pod)
        self._names[pod.key] = _names_awaited(pod)
        for name in self._names[pod.key]:
            self._by_name.setdefault(name, set()).add(pod.key)

    def remove(self, key: str) -> None:
        self._alike.remove(key)
        for name in self._names.pop(key):
            self._by_name[name].remove(key)
            if not self._by_name[name]:
                del self._by_name[name]

    def helped_by(self, change: Change) -> Iterable[str]:
        if change.topic in _BY_NAME:
            return [key for name in _names_given(change) for key in self._by_name.get(name, ())]
        holds = (claim for node in self._cluster.claimed_nodes.values() for claim in node.claims.values())
        with_room = {claim.beneficiary or claim.pod.key for claim in holds} & self._names.keys()
        return [*self._alike.helped_by(change), *with_room]


def _names_awaited(pod: Pod) -> list[str]:
    templates = {entry.resource_claim_template_name for entry in pod.spec.resource_claims} - {""}
    names = [*claim_keys(pod), *(f"{TEMPLATE}/{pod.namespace}/{name}" for name in templates)]
    # Under its own name, for a claim that is left over from its extended resources.
    return [*names, f"Pod/{pod.namespace}/{pod.name}"]


def _names_given(change: Change) -> list[str]:
    if change.topic is Topic.POD_ADDED:
        # A pod that shares a claim has been given its allocation.
        return claim_keys(change.new) if change.new.allocations.resource_claims else []
    manifest = change.new or change.old
    if change.topic == TEMPLATE:
        return [f"{TEMPLATE}/{key_of(manifest)}"]
    namespace = manifest.metadata.namespace or "default"
    return [
        key_of(manifest),
        *(f"Pod/{namespace}/{each.name}" for each in manifest.metadata.owner_references),
    ]
