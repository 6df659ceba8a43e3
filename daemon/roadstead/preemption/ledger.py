"""The one record of which pods are on their way out, whichever policy sent them."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from enum import StrEnum
from typing import Any, Protocol

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from roadstead.cluster.changes import Change, Topic
from roadstead.cluster.clock import Deadline
from roadstead.cluster.context import Context
from roadstead.cluster.controller import Controller
from roadstead.cluster.signals import VictimAvailable, VictimEvicted, VictimStays
from roadstead.model.pod import Pod
from roadstead.preemption.budgets import Budgets
from roadstead.queueing.timers import Timers
from roadstead.samples import Sample
from roadstead_schemas import Decision
from roadstead_schemas.decisions import Evict, Synced
from roadstead_schemas.events import Refused

# The reason of a migration's Evict. Such a pod is expected back, so its workload stays admitted.
MOVED = "Migrated"
# How often victims may leave for a beneficiary that then does not start.
MAX_VAIN_ROUNDS = 8

# After so many evictions in one instant, the pods that are placed in it are protected for a moment. Victims
# and their replacements then cannot take turns without end.
_MAX_BURST, _BURST_PAUSE_MS = 256, 1000
_STAMP = ("epoch", "seq", "at")


class EvictionState(StrEnum):
    """How a placed pod can be planned with."""

    EVICTABLE = "evictable"
    # Too young, or its eviction was refused a moment ago.
    PROTECTED = "protected"
    # Evicted or terminating: its room will come without another decision.
    LEAVING = "leaving"
    # It should have left by now.
    STUCK = "stuck"


class Record(Struct, frozen=True, array_like=True, gc=False):
    state: EvictionState
    # When that state ends by itself.
    until_ms: int | None
    eviction: Evict | None = None


class Gang(Protocol):
    # How many pods must stay, and how many are sure to go if any one does.
    @property
    def minimum(self) -> int: ...

    weight: int

    @property
    def set_minimums(self) -> Mapping[str, int]: ...

    def pod_set_of(self, key: str) -> str: ...

    @property
    def assignments(self) -> Collection[str]: ...


class Owners(Protocol):
    """What the ledger and the search for victims must know of workloads."""

    def gang_of(self, pod: Pod) -> Gang | None: ...

    def job_of(self, pod: Pod) -> tuple[str, str] | None:
        """The kind and name of the job that is to be suspended when this pod is evicted."""

    def waits(self, name: str) -> bool:
        """Whether a workload of this name has yet to start."""

    def take_reweighed(self) -> Iterable[Gang]:
        """The gangs whose weight has changed since this was last asked."""


class _Saved(Struct, frozen=True):
    records: dict[str, Record]
    vain_rounds: dict[str, tuple[int, int]] = {}
    burst: tuple[int, int] = (0, 0)


class EvictionLedger(Controller):
    name = "evictions"
    topics = frozenset({Topic.POD_ADDED, Topic.POD_TERMINATING, Topic.POD_DELETED})

    def __init__(self, context: Context, budgets: Budgets, owners: Owners) -> None:
        self._settings = context.settings.preemption
        self._cluster, self._pods = context.cluster, context.pods
        self._outbox, self._clock = context.outbox, context.clock
        self.budgets, self.owners = budgets, owners
        # For every placed pod that is not simply evictable.
        self.records: dict[str, Record] = {}
        # Each controller's `disowns`.
        self.judges: list[Callable[[Evict], bool]] = []
        self._by_seq: dict[int, Evict] = {}
        self._timers = Timers(context.clock)
        # By beneficiary: how often victims have left for it, and the last decision at that time.
        self._vain_rounds: dict[str, tuple[int, int]] = {}
        # The instant of the latest eviction, and how many it has had.
        self._burst = (0, 0)
        self._issued: Counter[tuple[str]] = Counter()
        self._refusals = 0

    def refresh(self) -> None:
        """Have whatever was cached about victims redone where budgets or gangs have changed."""
        self.budgets.refresh()
        placed = self._cluster.placed
        for gang in self.owners.take_reweighed():
            for name in {placed[key].node_name for key in gang.assignments if key in placed}:
                self._cluster.touch(name)

    def is_spent(self, beneficiary: str) -> bool:
        """Whether nobody more may be evicted for it, by any policy."""
        return self._vain_rounds.get(beneficiary, (0, 0))[0] >= MAX_VAIN_ROUNDS

    def count_round(self, beneficiary: str) -> None:
        rounds = self._vain_rounds.get(beneficiary, (0, 0))[0] + 1
        self._vain_rounds[beneficiary] = rounds, self._outbox.seq
        if rounds == MAX_VAIN_ROUNDS:
            self._outbox.warn(f"victims have left {rounds} times for {beneficiary}; no more will")

    def forget_if_started(self, beneficiary: str) -> None:
        """Or if it is gone. A pod and a workload of one name share a count, so neither may be waiting."""
        if beneficiary in self._vain_rounds and not self._waits(beneficiary):
            del self._vain_rounds[beneficiary]

    def pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if self._vain_rounds and old is not None:
            self.forget_if_started(old.key)

    def state(self, pod: Pod) -> EvictionState:
        record = self.records.get(pod.key)
        return record.state if record else EvictionState.EVICTABLE

    def is_leaving(self, pod: Pod) -> bool:
        return self.state(pod) is EvictionState.LEAVING

    def evict(self, pod: Pod, reason: str, beneficiary: str | None, message: str) -> bool:
        """Issue an Evict for a placed pod, unless it is already on its way out. Never inside a plan."""
        if self.state(pod) in (EvictionState.LEAVING, EvictionState.STUCK):
            return False
        kind, job = (reason != MOVED and self.owners.job_of(pod)) or ("Job", None)
        about = {"pod": pod.key, "uid": pod.uid, "node": pod.node_name, "job": job, "job_kind": kind}
        self.adopt(
            self._outbox.issue(Evict, reason=reason, beneficiary=beneficiary, message=message, **about)
        )
        self._issued[reason,] += 1
        return True

    def adopt(self, decision: Decision) -> None:
        if isinstance(decision, Synced):
            self._drop_unwanted()
        elif isinstance(decision, Evict) and (pod := self._cluster.placed.get(decision.pod)):
            record = self.records.get(pod.key)
            if record is not None and record.eviction is not None and record.state is EvictionState.STUCK:
                self._record(pod, replace(record, eviction=decision))
            else:
                self._record(pod, Record(EvictionState.LEAVING, self._given_up_ms(pod), decision))
                self.budgets.charge(pod)
                now_ms = self._clock.now_ms
                self._burst = now_ms, self._burst[1] + 1 if self._burst[0] == now_ms else 1
                self._cluster.changes.append(VictimEvicted(pod, decision))

    def repeat(self) -> None:
        self._drop_unwanted()
        for eviction in sorted(self._by_seq.values(), key=lambda each: each.seq):
            if not self._cluster.placed[eviction.pod].terminating:
                fields = {name: value for name, value in asdict(eviction).items() if name not in _STAMP}
                self.adopt(self._outbox.issue(Evict, **fields | {"repeats": eviction.seq}))

    def refused(self, refusal: Refused) -> None:
        eviction = self._by_seq.get(refusal.seq)
        if eviction is None or eviction.epoch != refusal.epoch:
            return
        pod = self._cluster.placed[eviction.pod]
        if not pod.terminating:
            self._refusals += 1
            self.budgets.refund(pod)
            retry_ms = self._clock.now_ms + round(self._settings.refusal_retry_seconds * 1000)
            self._record(pod, Record(EvictionState.PROTECTED, retry_ms))
            self._cluster.changes.append(VictimStays(pod))

    def cluster_changed(self, change: Change) -> None:
        if change.topic is Topic.POD_DELETED:
            if change.old.key in self.records and change.old.key not in self._cluster.placed:
                self._victim_left(self.records[change.old.key].eviction)
                self._record(change.old, None)
        else:
            pod: Pod = change.new
            if pod.metadata.deletion_timestamp is not None or self._settings.min_run_seconds:
                self._notice(pod)
            if self._burst[1] >= _MAX_BURST and self._burst[0] == self._clock.now_ms:
                self._protect(pod, _BURST_PAUSE_MS)

    def deadline(self) -> Deadline | None:
        return self._timers.deadline()

    def act(self) -> None:
        for key in list(self._timers.pop_due()):
            pod, record = self._cluster.placed[key], self.records[key]
            if record.state is EvictionState.PROTECTED:
                self._record(pod, None)
                self._cluster.changes.append(VictimAvailable(pod))
                continue
            self._record(pod, Record(EvictionState.STUCK, None, record.eviction))
            self._cluster.changes.append(VictimStays(pod))
            if record.eviction is not None:
                self._outbox.warn(f"pod {key} was evicted but has not left; its room is no longer counted on")

    def save(self) -> _Saved:
        return _Saved(dict(self.records), dict(self._vain_rounds), self._burst)

    def load(self, saved: Any) -> None:
        state = msgspec.convert(saved, _Saved)
        records, self._vain_rounds, self._burst = state.records, dict(state.vain_rounds), state.burst
        for key in (self.records.keys() | records.keys()) & self._cluster.placed.keys():
            self._record(self._cluster.placed[key], records.get(key))

    def samples(self) -> Iterable[Sample]:
        states = Counter({(EvictionState.LEAVING.value,): 0, (EvictionState.STUCK.value,): 0})
        states.update((self.records[each.pod].state.value,) for each in self._by_seq.values())
        yield Sample("roadstead_evictions_total", "counter", "Evicts issued.", ("reason",), self._issued)
        yield Sample(
            "roadstead_refused_evictions_total", "counter", "Evicts refused.", (), {(): self._refusals}
        )
        yield Sample("roadstead_open_evictions", "gauge", "Victims that have not left.", ("state",), states)

    def _drop_unwanted(self) -> None:
        """A relist has shown these not to be under way, and a restarted executor skips them."""
        for eviction in sorted(self._by_seq.values(), key=lambda each: each.seq):
            pod = self._cluster.placed[eviction.pod]
            if not pod.terminating and any(disowns(eviction) for disowns in self.judges):
                self.budgets.refund(pod)
                self._record(pod, None)
                self._cluster.changes.append(VictimStays(pod))

    def _notice(self, pod: Pod) -> None:
        if pod.key not in self._cluster.placed or self.state(pod) in (
            EvictionState.LEAVING,
            EvictionState.STUCK,
        ):
            return
        if pod.terminating:
            self._record(pod, Record(EvictionState.LEAVING, self._given_up_ms(pod)))
            self._cluster.changes.append(VictimAvailable(pod))
        else:
            ran_ms = 0 if pod.started_ms is None else max(self._clock.wall_ms - pod.started_ms, 0)
            self._protect(pod, round(self._settings.min_run_seconds * 1000) - ran_ms)

    def _protect(self, pod: Pod, duration_ms: int) -> None:
        if duration_ms > 0 and pod.key not in self.records and pod.key in self._cluster.placed:
            self._record(pod, Record(EvictionState.PROTECTED, self._clock.now_ms + duration_ms))

    def _victim_left(self, eviction: Evict | None) -> None:
        """Victims that were chosen together are one round. Migration counts its own, by plans."""
        if eviction is None or eviction.reason == MOVED or (name := eviction.beneficiary) is None:
            return
        if self._waits(name) and eviction.seq > self._vain_rounds.get(name, (0, 0))[1]:
            self.count_round(name)

    def _waits(self, name: str) -> bool:
        return (name in self._pods and not self._pods[name].node_name) or self.owners.waits(name)

    def _given_up_ms(self, pod: Pod) -> int:
        grace = min(max(pod.spec.termination_grace_period_seconds, 0), 10**9)
        return self._clock.now_ms + round((grace + self._settings.victim_timeout_seconds) * 1000)

    def _record(self, pod: Pod, record: Record | None) -> None:
        old = self.records.pop(pod.key, None)
        if old is not None and old.eviction is not None:
            del self._by_seq[old.eviction.seq]
        self._timers.set(
            pod.key, Deadline(record.until_ms) if record and record.until_ms is not None else None
        )
        self._cluster.touch(pod.node_name)
        if record is not None:
            self.records[pod.key] = record
            if record.eviction is not None:
                self._by_seq[record.eviction.seq] = record.eviction
