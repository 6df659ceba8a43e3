"""Binds that are not confirmed yet. Each is a claim, and never expires."""

from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from roadstead.cluster.changes import Change, Topic
from roadstead.cluster.claims import Claim, ClaimKind
from roadstead.cluster.context import Context
from roadstead.cluster.controller import Controller
from roadstead.cluster.signals import BindUndone
from roadstead.model.allocations import Allocations
from roadstead.model.pod import Pod
from roadstead.queueing.queue import SchedulingQueue
from roadstead.samples import Sample
from roadstead_schemas import Decision
from roadstead_schemas.decisions import Bind
from roadstead_schemas.events import Refused
from roadstead_schemas.pods import Toleration


class _Unconfirmed(Struct, frozen=True, array_like=True, gc=False):
    bind: Bind
    since_ms: int


class Bindings(Controller):
    name = "bindings"
    topics = frozenset({Topic.NODE_DELETED})

    def __init__(self, context: Context, queue: SchedulingQueue) -> None:
        self._cluster, self._pods = context.cluster, context.pods
        self._outbox, self._clock = context.outbox, context.clock
        self._queue = queue
        # Oldest first.
        self.unconfirmed: dict[str, _Unconfirmed] = {}
        self._by_seq: dict[int, Bind] = {}
        self._refusals = 0

    def bind(self, placed: Pod, scores: dict[str, dict[str, int]] | None = None) -> None:
        announced = self._pods[placed.key].shape
        added: tuple[Toleration, ...] = ()
        if placed.shape is not announced:
            own = announced.spec.tolerations
            added = tuple(dict.fromkeys(each for each in placed.shape.spec.tolerations if each not in own))
            # What a flavor added was only for placing it. Its next version and a snapshot lack that.
            placed = replace(placed, shape=announced)
        decision = self._outbox.issue(
            Bind,
            pod=placed.key,
            uid=placed.uid,
            node=placed.node_name,
            scores=scores,
            tolerations=added,
            **placed.allocations.as_fields(),
        )
        self._assume(placed, decision if scores is None else replace(decision, scores=None))

    def forget(self, key: str) -> None:
        """The pod is bound or gone. Its claim is the caller's to settle."""
        if (ended := self.unconfirmed.pop(key, None)) is not None:
            del self._by_seq[ended.bind.seq]

    def refused(self, refusal: Refused) -> None:
        # A Bind that has been repeated is no longer here: its repeat may yet be carried out.
        bind = self._by_seq.get(refusal.seq)
        if bind is not None and bind.epoch == refusal.epoch:
            self._refusals += 1
            self.undo(bind.pod, failed=True)

    def cluster_changed(self, change: Change) -> None:
        if node := self._cluster.absent_nodes.get(change.node_name):
            for key in sorted(node.pods.keys() & self.unconfirmed.keys()):
                self.undo(key, failed=False)

    def undo(self, key: str, *, failed: bool) -> None:
        placed = self._cluster.placed[key]
        self.forget(key)
        self._cluster.release(key)
        self._queue.unassume(key, failed=failed)
        self._cluster.changes.append(BindUndone(placed, failed))

    def repeat(self) -> None:
        for bind in sorted(self._by_seq.values(), key=lambda each: each.seq):
            fields = {"pod": bind.pod, "uid": bind.uid, "node": bind.node, "repeats": bind.seq}
            self.adopt(
                self._outbox.issue(
                    Bind, tolerations=bind.tolerations, **fields, **Allocations.of(bind).as_fields()
                )
            )

    def adopt(self, decision: Decision) -> None:
        if isinstance(decision, Bind) and (pod := self._pods.get(decision.pod)) and not pod.node_name:
            self._assume(pod.on(decision.node, Allocations.of(decision)), decision)

    def save(self) -> list[_Unconfirmed]:
        return list(self.unconfirmed.values())

    def load(self, saved: Any) -> None:
        for each in msgspec.convert(saved, list[_Unconfirmed]):
            self.adopt(each.bind)
            self.unconfirmed[each.bind.pod] = each

    def samples(self) -> Iterable[Sample]:
        oldest = next(iter(self.unconfirmed.values()), None)
        age = (self._clock.now_ms - oldest.since_ms) / 1000 if oldest else 0
        count = len(self.unconfirmed)
        yield Sample(
            "roadstead_unconfirmed_binds", "gauge", "Binds not yet seen carried out.", (), {(): count}
        )
        yield Sample(
            "roadstead_oldest_unconfirmed_bind_seconds", "gauge", "The age of the oldest.", (), {(): age}
        )
        yield Sample("roadstead_refused_binds_total", "counter", "Binds refused.", (), {(): self._refusals})

    def _assume(self, placed: Pod, bind: Bind) -> None:
        earlier = self.unconfirmed.get(placed.key)
        if earlier is not None:
            del self._by_seq[earlier.bind.seq]
        self.unconfirmed[placed.key] = _Unconfirmed(bind, earlier.since_ms if earlier else self._clock.now_ms)
        self._by_seq[bind.seq] = bind
        self._cluster.claim(Claim(ClaimKind.BINDING, placed))
        self._queue.assume(placed.key)
