"""Priority preemption: what happens when no node fits a pod, or a group."""

from collections.abc import Container, Iterable
from functools import reduce
from typing import Any

import msgspec
from msgspec import Struct

from roadstead.cluster.clock import Deadline
from roadstead.cluster.columns import Mask
from roadstead.cluster.context import Context
from roadstead.cluster.controller import Controller
from roadstead.cluster.signals import ClaimDisturbed, VictimAvailable
from roadstead.model.pod import Pod
from roadstead.placement.placer import Placer
from roadstead.preemption.candidates import Cost, Spare
from roadstead.preemption.ledger import EvictionLedger
from roadstead.preemption.nominations import Nominations
from roadstead.preemption.search import Preemption, Search, VictimSearch
from roadstead.queueing.hints import GroupedWaiters, Waiters
from roadstead.queueing.timers import Timers, backoff_ms
from roadstead.samples import Histogram, Sample
from roadstead_schemas import Decision
from roadstead_schemas.decisions import Evict

REASON = "Preempted"

_FREE_ROUNDS = 3
_FIRST_PAUSE_SECONDS, _MAX_PAUSE_SECONDS = 30, 600


class VictimHints:
    """The rejector of a pod that found no victims. It wakes the pod when there may be some."""

    id = name = "DefaultPreemption"
    profile = ""
    topics: frozenset[str] | None = frozenset({VictimAvailable.topic})

    def __init__(self) -> None:
        self.waiters: Waiters = GroupedWaiters(lambda pod: pod.priority, self.hint)

    def hint(self, pod: Pod, signal: VictimAvailable) -> bool:
        return signal.pod.priority < pod.priority

    def hint_on_update(self, old: Pod, new: Pod) -> bool:
        return new.priority > old.priority


class _Rounds(Struct, frozen=True, array_like=True):
    """How often a pod that still waits has evicted, the last Evict that it caused, and when."""

    count: int
    last_seq: int
    at_ms: int

    @property
    def pause(self) -> Deadline | None:
        if self.count < _FREE_ROUNDS:
            return None
        return Deadline(
            self.at_ms + backoff_ms(_FIRST_PAUSE_SECONDS, self.count - _FREE_ROUNDS, _MAX_PAUSE_SECONDS)
        )


class Preemptor(Controller):
    name = "preemption"

    def __init__(self, context: Context, ledger: EvictionLedger, nominations: Nominations) -> None:
        self._context, self._cluster = context, context.cluster
        self._ledger = ledger
        self._nominations = nominations
        self.search = VictimSearch(context.cluster, ledger)
        self._rounds: dict[str, _Rounds] = {}
        self._pauses = Timers(context.clock)
        self._attempts = 0
        self._victims = Histogram.exponential(1, 2, 7)

    def may_preempt(self, pod: Pod) -> bool:
        return self._context.settings.preemption.enabled and pod.shape.spec.preemption_policy != "Never"

    def is_slowed(self, pod: Pod) -> bool:
        return pod.key in self._rounds and self._rounds[pod.key].count >= _FREE_ROUNDS

    def is_paused(self, pod: Pod) -> bool:
        return pod.key in self._pauses

    def plan(self, placer: Placer, pod: Pod, curable: Mask) -> Search:
        """What preempting would do now. A nomination that still holds good is kept, with no new victims."""
        if not self.may_preempt(pod) or not self._cluster.has_pods_below(pod.priority):
            return Search(None, {})
        with self._cluster.plan():
            if (nominated := self._nominations.node_of(pod.key)) is not None:
                self._cluster.release(pod.key)
                node = self._cluster.nodes.get(nominated)
                kept = self.search.on_node(placer, pod, node) if node and curable[node.row] else None
                if isinstance(kept, Preemption) and not kept.victims:
                    return Search(kept, {})
            search = self.search.cheapest(placer, pod, curable)
        is_spent = search.best is not None and search.best.victims and self._ledger.is_spent(pod.key)
        return search._replace(best=None) if is_spent else search

    def count_attempt(self) -> None:
        self._attempts += 1

    def count_round(self, pod: Pod, seqs: range) -> None:
        """These were the Evicts."""
        if not seqs:
            return
        for seq in seqs:
            self._count(pod.key, seq)
        self._victims.observe(len(seqs))
        if (rounds := self._rounds[pod.key].count) >= _FREE_ROUNDS:
            self._context.outbox.warn(
                f"pod {pod.key} has preempted {rounds} times without landing, and is slowed down"
            )

    def adopt(self, decision: Decision) -> None:
        if not isinstance(decision, Evict) or decision.reason != REASON or decision.repeats is not None:
            return
        # A workload's pods have holds, not nominations.
        if decision.beneficiary and self._nominations.node_of(decision.beneficiary):
            self._count(decision.beneficiary, decision.seq)

    def disowns(self, eviction: Evict) -> bool:
        """Nobody is nominated to the victim's node any more, nor is the pod that it was evicted for."""
        is_nominated = self._nominations.node_of(eviction.beneficiary or "")
        return eviction.reason == REASON and not (
            is_nominated or eviction.node in self._cluster.claimed_nodes
        )

    def pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if self._rounds and old is not None and (new is None or new.node_name):
            self._rounds.pop(old.key, None)
            self._pauses.set(old.key, None)

    def deadline(self) -> Deadline | None:
        return self._pauses.deadline()

    def act(self) -> None:
        self._cluster.changes += map(ClaimDisturbed, self._pauses.pop_due())

    def save(self) -> tuple[dict[str, _Rounds], list[str]]:
        return dict(self._rounds), [key for key in self._rounds if key in self._pauses]

    def load(self, saved: Any) -> None:
        rounds, paused = msgspec.convert(saved, tuple[dict[str, _Rounds], list[str]])
        self._rounds = dict(rounds)
        for key in paused:
            self._pauses.set(key, rounds[key].pause)

    def samples(self) -> Iterable[Sample]:
        slowed = {(): sum(rounds.count >= _FREE_ROUNDS for rounds in self._rounds.values())}
        attempts = {(): self._attempts}
        yield Sample("scheduler_preemption_attempts_total", "counter", "Attempts to preempt.", (), attempts)
        yield Sample("scheduler_preemption_victims", "histogram", "Victims of each.", (), {(): self._victims})
        yield Sample("roadstead_slowed_preemptors", "gauge", "Pods that evict without landing.", (), slowed)

    def _count(self, key: str, seq: int) -> None:
        """The Evicts of one round have consecutive numbers."""
        earlier, now_ms = self._rounds.get(key, _Rounds(0, -1, 0)), self._context.clock.now_ms
        same_round = earlier.last_seq == seq - 1 and earlier.at_ms == now_ms
        rounds = self._rounds[key] = _Rounds(earlier.count + (not same_round), seq, now_ms)
        self._pauses.set(key, rounds.pause)


class ByPriority:
    """Makes room for a group, pod by pod, among those under its lowest priority."""

    def __init__(
        self, context: Context, search: VictimSearch, below: int, own: Container[str], spare: Spare
    ) -> None:
        self.below = below
        self._cluster, self._pods, self._search = context.cluster, context.pods, search
        self._own, self._spare = own, spare
        self._taken: list[Preemption] = []

    @property
    def victims(self) -> list[Pod]:
        return [victim for taken in self._taken for victim in taken.victims]

    def may_displace(self, claimant: Pod) -> bool:
        # Only queued workloads have placeholders.
        is_spared = self._spare is not None and (claimant.key not in self._pods or self._spare(claimant))
        return claimant.priority < self.below and not is_spared

    def clear(self, placer: Placer, pod: Pod, nodes: Mask) -> Pod | None:
        best = self._search.cheapest(placer, pod, nodes, self._spare).best
        if best is None or any(
            victim.priority >= self.below or victim.key in self._own for victim in best.victims
        ):
            return None
        for gone in (*best.victims, *best.leaving):
            if gone.key in self._cluster.placed:
                self._cluster.remove(gone.key)
        self._taken.append(best)
        self._cluster.on_rollback(self._taken.pop)
        return best.placed

    def cost(self) -> Cost:
        return reduce(Cost.plus, (taken.cost for taken in self._taken), Cost())


def why_preempted(name: str, priority: int, victim: Pod) -> str:
    return f"preempted for {name}, whose priority of {priority} is above its {victim.priority}"
