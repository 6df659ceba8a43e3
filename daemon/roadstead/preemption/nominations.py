"""Room that is held for a waiting pod while its victims leave."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from roadstead.cluster.changes import NODE_TOPICS, Change, Topic
from roadstead.cluster.claims import Claim, ClaimKind
from roadstead.cluster.controller import Controller
from roadstead.cluster.outbox import Outbox
from roadstead.cluster.state import Cluster
from roadstead.model.pod import Pod
from roadstead.preemption.ledger import VICTIM_STAYS
from roadstead.readings import Reading
from roadstead_schemas import Decision
from roadstead_schemas.decisions import Nominate, VolumeChoice

WAKING_TOPICS = NODE_TOPICS - {Topic.NODE_ANNOTATIONS} | {Topic.POD_DELETED, Topic.POD_SHRUNK, VICTIM_STAYS}


class _Room(Struct, frozen=True, array_like=True):
    pod: str
    node: str
    devices: tuple[int, ...] = ()
    volumes: tuple[VolumeChoice, ...] = ()

    @classmethod
    def of(cls, placed: Pod) -> "_Room":
        return cls(placed.key, placed.node_name, placed.devices, placed.volumes)


class Nominations(Controller):
    """A nominated pod is woken by whatever happens on its node, since hints see its own claim as taken."""

    name = "nominations"
    topics = frozenset(WAKING_TOPICS)

    def __init__(
        self, cluster: Cluster, pods: Mapping[str, Pod], outbox: Outbox, is_ours: Callable[[Pod], bool]
    ) -> None:
        self._cluster = cluster
        self._pods = pods
        self._outbox = outbox
        self._is_ours = is_ours
        # Each is told the key of a pod that should try again.
        self.wakers: list[Callable[[str], None]] = []

    def node_of(self, key: str) -> str | None:
        claim = self._cluster.claims.get(key)
        return claim.pod.node_name if claim and claim.kind is ClaimKind.NOMINATION else None

    def nominate(self, placed: Pod) -> bool:
        """Hold the room that the placed pod names, and say whether that is news. Never inside a plan."""
        held = self._cluster.claims.get(placed.key)
        if is_news := held is None or _Room.of(held.pod) != _Room.of(placed):
            fields = {
                "node": placed.node_name,
                "devices": placed.devices or None,
                "volumes": placed.volumes or None,
            }
            self.adopt(self._outbox.issue(Nominate, pod=placed.key, uid=placed.uid, **fields))
        return is_news

    def withdraw(self, pod: Pod) -> None:
        if self.node_of(pod.key) is not None:
            self.adopt(self._outbox.issue(Nominate, pod=pod.key, uid=pod.uid, node=None))

    def displace_lower(self, placed: Pod) -> None:
        """The pods of lower priority that were nominated to this pod's node must look again."""
        claims = self._cluster.nodes[placed.node_name].claims
        for key in sorted(key for key, claim in claims.items() if claim.level < placed.priority):
            self.withdraw(self._pods[key])
            self._wake(key)

    def adopt(self, decision: Decision) -> None:
        if not isinstance(decision, Nominate):
            return
        if decision.node is not None:
            self._hold(_Room(decision.pod, decision.node, decision.devices or (), decision.volumes or ()))
        elif self.node_of(decision.pod) is not None:
            self._cluster.release(decision.pod)

    def pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        # Only a pod that is new to us: later versions merely echo what we decided, and may be behind.
        if old is None and new is not None and new.status.nominated_node_name:
            waits = not (new.terminating or new.spec.scheduling_gates)
            if waits and self._is_ours(new):
                self._hold(_Room(new.key, new.status.nominated_node_name))

    def cluster_changed(self, change: Change) -> None:
        node = self._cluster.claimed_nodes.get(change.node_name)
        if node is not None:
            for key in sorted(
                key for key, claim in node.claims.items() if claim.kind is ClaimKind.NOMINATION
            ):
                self._wake(key)

    def save(self) -> list[_Room]:
        return [_Room.of(pod) for pod in self._nominees()]

    def load(self, saved: Any) -> None:
        for pod in self._nominees():
            self._cluster.release(pod.key)
        for each in msgspec.convert(saved, list[_Room]):
            if each.pod in self._pods and self._is_ours(self._pods[each.pod]):
                self._hold(each)

    def readings(self) -> Iterable[Reading]:
        count = {(): len(self._nominees())}
        yield Reading("roadstead_nominated_pods", "gauge", "Pods that room is held for.", (), count)

    def _nominees(self) -> list[Pod]:
        claims = (claim for node in self._cluster.claimed_nodes.values() for claim in node.claims.values())
        return [claim.pod for claim in claims if claim.kind is ClaimKind.NOMINATION]

    def _hold(self, room: _Room) -> None:
        if room.pod in self._pods and room.pod not in self._cluster.placed:
            held = replace(
                self._pods[room.pod], node_name=room.node, devices=room.devices, volumes=room.volumes
            )
            self._cluster.claim(Claim(ClaimKind.NOMINATION, held))

    def _wake(self, key: str) -> None:
        for waker in self.wakers:
            waker(key)
