"""Room that is held for a waiting pod while its victims leave."""

from collections.abc import Callable, Iterable
from typing import Any

import msgspec
from msgspec import Struct

from roadstead.cluster.changes import DEVICES_CHANGED, NODE_CORDONED, NODE_TOPICS, Change, Topic
from roadstead.cluster.claims import ABOVE_ALL_CLAIMS, Claim, ClaimKind
from roadstead.cluster.clock import Deadline
from roadstead.cluster.context import Context
from roadstead.cluster.controller import Controller
from roadstead.cluster.devices import effective_use, lowest_free
from roadstead.cluster.signals import ClaimDisturbed, Signal, VictimStays
from roadstead.model.allocations import NO_ALLOCATIONS, Allocations
from roadstead.model.pod import Pod
from roadstead.model.quantity import GPU
from roadstead.placement.plugins.devices.claims import uses_claims
from roadstead.samples import Sample
from roadstead_schemas import Decision
from roadstead_schemas.decisions import Nominate

WAKING_TOPICS = NODE_TOPICS - {Topic.NODE_ANNOTATIONS} | {
    Topic.POD_DELETED,
    Topic.POD_SHRUNK,
    DEVICES_CHANGED,
}
# These help nobody, but may spoil room that is held.
_SPOILING_TOPICS = frozenset({Topic.POD_ADDED, Topic.POD_LABELS, NODE_CORDONED})


class _Room(Struct, frozen=True, array_like=True):
    pod: str
    # Empty in a snapshot for a pod that was told of a node, but has another kind of claim or none.
    node: str
    allocations: Allocations = NO_ALLOCATIONS

    @classmethod
    def of(cls, placed: Pod) -> "_Room":
        return cls(placed.key, placed.node_name, placed.allocations)


class Nominations(Controller):
    """A nominated pod is woken by whatever happens on its node, since hints see its own claim as taken.

    Whoever takes away the claim of a pod that still waits, a Nominate with no node follows.
    """

    name = "nominations"
    topics = _SPOILING_TOPICS | WAKING_TOPICS

    def __init__(self, context: Context, is_ours: Callable[[Pod], bool]) -> None:
        self._cluster, self._pods, self._outbox = context.cluster, context.pods, context.outbox
        self._is_ours = is_ours
        # The pending pods that were last said to be nominated.
        self.announced: set[str] = set()
        # Those of them that may have no claim left.
        self._lapsed: set[str] = set()

    def node_of(self, key: str) -> str | None:
        claim = self._cluster.claims.get(key)
        return claim.pod.node_name if claim and claim.kind is ClaimKind.NOMINATION else None

    def nominate(self, placed: Pod) -> bool:
        """Hold the room that the placed pod names, and say whether that is news. Never inside a plan."""
        held = self._cluster.claims.get(placed.key)
        if is_news := held is None or _Room.of(held.pod) != _Room.of(placed):
            fields = {"node": placed.node_name, **placed.allocations.as_fields()}
            self.adopt(self._outbox.issue(Nominate, pod=placed.key, uid=placed.uid, **fields))
        return is_news

    def withdraw(self, pod: Pod) -> None:
        claim = self._cluster.claims.get(pod.key)
        if pod.key in self.announced and (claim is None or claim.kind is ClaimKind.NOMINATION):
            self.adopt(self._outbox.issue(Nominate, pod=pod.key, uid=pod.uid, node=None))

    def displace_lower(self, placed: Pod) -> None:
        """The pods of lower priority that wait for room on this pod's node must look again."""
        claims = self._cluster.nodes[placed.node_name].claims
        for key in sorted(
            key
            for key, claim in claims.items()
            if claim.awaits_victims and claim.pod.priority < placed.priority
        ):
            if key in self.announced:
                self.withdraw(self._pods[key])
            self._wake(key)

    def adopt(self, decision: Decision) -> None:
        if not isinstance(decision, Nominate):
            return
        if decision.node is not None and (claim := self._cluster.claims.get(decision.pod)) and claim.charge:
            # The room goes with the pod's reserved quota, so its workload holds it.
            self.announced.add(decision.pod)
            return
        if decision.node is not None:
            self._hold(_Room(decision.pod, decision.node, Allocations.of(decision)))
            return
        self._forget(decision.pod)
        self._release(decision.pod)

    def pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if old is None:
            # Only a pod that is new to us: later versions merely echo what we decided, and may be behind.
            if new is not None and new.status.nominated_node_name and self._waits(new):
                self._hold(self._guess_room(new, new.status.nominated_node_name))
        elif old.key in self.announced:
            if new is None or new.node_name:
                self._forget(old.key)
            elif not self._waits(new):
                self._release(new.key)
        elif old.node_name in self._cluster.claimed_nodes and new and not old.shape.same_as(new.shape):
            # No change tells of a running pod that has grown.
            self._wake_outranked(old.node_name, ABOVE_ALL_CLAIMS)

    def cluster_changed(self, change: Change) -> None:
        if change.topic is Topic.POD_DELETED and change.old.key in self.announced:
            self._lapsed.add(change.old.key)
        if (node := self._cluster.claimed_nodes.get(change.node_name)) is None:
            return
        if change.topic in _SPOILING_TOPICS:
            # Our own Bind has respected the claims that it does not outrank.
            is_our_bind = change.topic is Topic.POD_ADDED and change.new.key in self._cluster.claims
            self._wake_outranked(node.name, change.new.priority if is_our_bind else ABOVE_ALL_CLAIMS)
        else:
            self._wake_nominees(node.name)

    def signalled(self, signal: Signal) -> None:
        if not isinstance(signal, VictimStays):
            return
        if signal.pod.node_name in self._cluster.claimed_nodes:
            self._wake_nominees(signal.pod.node_name)
        if uses_claims(signal.pod):
            # Its devices may be awaited on another node.
            for key in sorted(pod.key for pod in self._nominees() if pod.allocations.resource_claims):
                self._wake(key)

    def deadline(self) -> Deadline | None:
        if self._lapsed:
            self._lapsed = {key for key in self._lapsed if key not in self._cluster.claims}
        return Deadline(0) if self._lapsed else None

    def act(self) -> None:
        for key in sorted(self._lapsed):
            self.withdraw(self._pods[key])

    def save(self) -> list[_Room]:
        rooms = [_Room.of(pod) for pod in self._nominees()]
        return rooms + [_Room(key, "") for key in sorted(self.announced) if self.node_of(key) is None]

    def load(self, saved: Any) -> None:
        for key in sorted(self.announced):
            self._forget(key)
            self._release(key)
        for each in msgspec.convert(saved, list[_Room]):
            if each.pod in self._pods:
                if each.node and self._is_ours(self._pods[each.pod]):
                    self._hold(each)
                self.announced.add(each.pod)
                self._lapsed.add(each.pod)

    def samples(self) -> Iterable[Sample]:
        count = {(): len(self._nominees())}
        yield Sample("roadstead_nominated_pods", "gauge", "Pods that room is held for.", (), count)

    def _nominees(self) -> list[Pod]:
        claims = (claim for node in self._cluster.claimed_nodes.values() for claim in node.claims.values())
        return [claim.pod for claim in claims if claim.kind is ClaimKind.NOMINATION]

    def _hold(self, room: _Room) -> None:
        if room.pod in self._pods and room.pod not in self._cluster.placed:
            held = self._pods[room.pod].on(room.node, room.allocations)
            self._cluster.claim(Claim(ClaimKind.NOMINATION, held))
            self.announced.add(room.pod)

    def _guess_room(self, pod: Pod, node_name: str) -> _Room:
        """A status names no GPUs. The lowest free ones or, while victims hold those, the lowest unclaimed."""
        node = self._cluster.find(node_name)
        if node is None:
            return _Room(pod.key, node_name, Allocations(lowest_free(pod, {})))
        devices = lowest_free(pod, node.device_use(pod.priority))
        if devices and devices[-1] >= node.allocatable.get(GPU, 0):
            devices = lowest_free(pod, effective_use({}, node.claimants(pod.priority)))
        return _Room(pod.key, node_name, Allocations(devices))

    def _release(self, key: str) -> None:
        if self.node_of(key) is not None:
            self._cluster.release(key)

    def _forget(self, key: str) -> None:
        self.announced.discard(key)
        self._lapsed.discard(key)

    def _waits(self, pod: Pod) -> bool:
        return not (pod.terminating or pod.spec.scheduling_gates) and self._is_ours(pod)

    def _wake_outranked(self, node_name: str, priority: int) -> None:
        for key, claim in sorted(self._cluster.claimed_nodes[node_name].claims.items()):
            if claim.level < priority and claim.kind is not ClaimKind.RESERVATION:
                self._wake(key)

    def _wake_nominees(self, node_name: str) -> None:
        for key in sorted(filter(self.node_of, self._cluster.claimed_nodes[node_name].claims)):
            self._wake(key)

    def _wake(self, key: str) -> None:
        self._cluster.changes.append(
            ClaimDisturbed(key, claim.owner if (claim := self._cluster.claims.get(key)) else "")
        )
