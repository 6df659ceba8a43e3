"""Priority preemption: what happens when no node fits a pod."""

from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec import Struct

from roadstead.cluster.changes import Change
from roadstead.cluster.clock import Clock, Deadline
from roadstead.cluster.controller import Controller
from roadstead.cluster.outbox import Outbox
from roadstead.cluster.state import Cluster
from roadstead.model.pod import Pod
from roadstead.placement.placer import Placer
from roadstead.placement.rejection import Rejection
from roadstead.preemption.ledger import VICTIM_AVAILABLE, EvictionLedger
from roadstead.preemption.nominations import Nominations
from roadstead.preemption.search import Preemption, Search, VictimSearch
from roadstead.queueing.heap import KeyHeap
from roadstead.queueing.hints import GroupedWaiters, Rejector, Waiters
from roadstead.queueing.queue import SchedulingQueue
from roadstead.readings import Histogram, Reading
from roadstead.settings.preemption import PreemptionSettings
from roadstead_schemas import Decision
from roadstead_schemas.decisions import Evict

REASON = "Preempted"

_FREE_ROUNDS = 3
_FIRST_PAUSE_MS, _LONGEST_PAUSE_MS = 30_000, 600_000


class VictimHints:
    """The rejector of a pod that found no victims. It wakes the pod when there may be some."""

    id = name = "DefaultPreemption"
    profile = ""
    topics: frozenset[str] | None = frozenset({VICTIM_AVAILABLE})

    def __init__(self) -> None:
        self.waiters: Waiters = GroupedWaiters(lambda pod: pod.priority, self.hint)

    def hint(self, pod: Pod, change: Change) -> bool:
        return bool(change.new.priority < pod.priority)

    def hint_on_update(self, old: Pod, new: Pod) -> bool:
        return new.priority > old.priority


class _Rounds(Struct, frozen=True, array_like=True):
    """How often a pod that still waits has evicted, the last Evict that it caused, and when."""

    count: int
    last_seq: int
    at_ms: int

    @property
    def paused_until_ms(self) -> int:
        if self.count < _FREE_ROUNDS:
            return 0
        return self.at_ms + min(_FIRST_PAUSE_MS << min(self.count - _FREE_ROUNDS, 10), _LONGEST_PAUSE_MS)


class Preemptor(Controller):
    name = "preemption"

    def __init__(
        self,
        settings: PreemptionSettings,
        cluster: Cluster,
        queue: SchedulingQueue,
        ledger: EvictionLedger,
        nominations: Nominations,
        hints: VictimHints,
        outbox: Outbox,
        clock: Clock,
    ) -> None:
        self._settings = settings
        self._cluster = cluster
        self._queue = queue
        self._ledger = ledger
        self.nominations = nominations
        self._hints = hints
        self._outbox = outbox
        self._clock = clock
        self.search = VictimSearch(cluster, ledger)
        ledger.unwanted.append(self._has_lost_its_purpose)
        self._rounds: dict[str, _Rounds] = {}
        self._pauses = KeyHeap()
        self._attempts = 0
        self._victims = Histogram.exponential(1, 2, 7)

    def may_preempt(self, pod: Pod) -> bool:
        return self._settings.enabled and pod.shape.spec.preemption_policy != "Never"

    def is_slowed(self, pod: Pod) -> bool:
        return pod.key in self._rounds and self._rounds[pod.key].count >= _FREE_ROUNDS

    def plan(self, placer: Placer, pod: Pod, rejection: Rejection) -> Search:
        """What preempting would do now. A nomination that still holds good is kept, with no new victims."""
        if not self.may_preempt(pod) or not self._cluster.has_pods_below(pod.priority):
            return Search(None, {})
        with self._cluster.plan():
            if (nominated := self.nominations.node_of(pod.key)) is not None:
                self._cluster.release(pod.key)
                node = self._cluster.nodes.get(nominated)
                kept = (
                    self.search.on_node(placer, pod, node) if node and rejection.curable[node.row] else None
                )
                if isinstance(kept, Preemption) and not kept.victims:
                    return Search(kept, {})
            return self.search.cheapest(placer, pod, rejection.curable)

    def carry_out(self, pod: Pod, search: Search) -> tuple[Rejector, ...]:
        """Returns who else, besides the filters that rejected the pod, should be able to wake it."""
        self._attempts += 1
        best = search.best
        if best is None:
            self.nominations.withdraw(pod)
            return (*search.obstacles, self._hints) if self.may_preempt(pod) else ()
        if best.victims and pod.key in self._pauses:
            return ()
        # Those who came after a standing nomination respect it. Displacing them would wake it, without end.
        if self.nominations.nominate(best.placed) or best.victims:
            self.nominations.displace_lower(best.placed)
        for victim in best.victims:
            message = (
                f"preempted for {pod.key}, whose priority of {pod.priority} is above its {victim.priority}"
            )
            if self._ledger.evict(victim, REASON, pod.key, message):
                self._count(pod.key, self._outbox.seq)
        if best.victims:
            self._victims.observe(len(best.victims))
            if (rounds := self._rounds[pod.key].count) >= _FREE_ROUNDS:
                self._outbox.warn(
                    f"pod {pod.key} has preempted {rounds} times without landing, and is slowed down"
                )
        return ()

    def adopt(self, decision: Decision) -> None:
        if not isinstance(decision, Evict) or decision.reason != REASON or decision.repeats is not None:
            return
        if decision.beneficiary in self._queue.entries:
            self._count(decision.beneficiary, decision.seq)

    def pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if self._rounds and old is not None and (new is None or new.node_name):
            self._rounds.pop(old.key, None)
            self._pauses.discard(old.key)

    def deadline(self) -> Deadline | None:
        first = self._pauses.peek()
        return Deadline(first[0]) if first else None

    def act(self) -> None:
        for key in self._pauses.pop_due(self._clock.now_ms):
            self._queue.activate(key)

    def save(self) -> tuple[dict[str, _Rounds], list[str]]:
        return dict(self._rounds), list(self._pauses)

    def load(self, saved: Any) -> None:
        rounds, paused = msgspec.convert(saved, tuple[dict[str, _Rounds], list[str]])
        self._rounds = dict(rounds)
        for key in paused:
            self._pauses.push(key, rounds[key].paused_until_ms)

    def readings(self) -> Iterable[Reading]:
        slowed = {(): sum(rounds.count >= _FREE_ROUNDS for rounds in self._rounds.values())}
        attempts = {(): self._attempts}
        yield Reading("scheduler_preemption_attempts_total", "counter", "Attempts to preempt.", (), attempts)
        yield Reading(
            "scheduler_preemption_victims", "histogram", "Victims of each.", (), {(): self._victims}
        )
        yield Reading("roadstead_slowed_preemptors", "gauge", "Pods that evict without landing.", (), slowed)

    def _has_lost_its_purpose(self, eviction: Evict) -> bool:
        """Nobody is nominated to the victim's node any more, nor is the pod that it was evicted for."""
        awaited = eviction.node in self._cluster.claimed_nodes or self.nominations.node_of(
            eviction.beneficiary or ""
        )
        return eviction.reason == REASON and not awaited

    def _count(self, key: str, seq: int) -> None:
        """The Evicts of one round have consecutive numbers."""
        earlier = self._rounds.get(key, _Rounds(0, -1, 0))
        same_round = earlier.last_seq == seq - 1 and earlier.at_ms == self._clock.now_ms
        rounds = self._rounds[key] = _Rounds(earlier.count + (not same_round), seq, self._clock.now_ms)
        if rounds.paused_until_ms:
            self._pauses.push(key, rounds.paused_until_ms)
