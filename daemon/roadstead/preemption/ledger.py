"""The one record of which pods are on their way out, whichever policy sent them."""

from collections import Counter
from collections.abc import Callable, Iterable
from enum import StrEnum
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from roadstead.cluster.changes import Change, Topic
from roadstead.cluster.clock import Clock, Deadline
from roadstead.cluster.controller import Controller
from roadstead.cluster.outbox import Outbox
from roadstead.cluster.state import Cluster
from roadstead.model.pod import Pod
from roadstead.preemption.budgets import Budgets
from roadstead.queueing.heap import KeyHeap
from roadstead.readings import Reading
from roadstead.settings.preemption import PreemptionSettings
from roadstead_schemas import Decision
from roadstead_schemas.decisions import Evict, Synced
from roadstead_schemas.events import Refused

# The topics of the ledger's own changes, whose `new` is the pod and whose `old` is any Evict.
VICTIM_EVICTED = "VictimEvicted"
# It is stuck, or its eviction was refused, so whoever waits for it must plan again.
VICTIM_STAYS = "VictimStays"
# It is no longer protected, so whoever found no victims may now find some.
VICTIM_AVAILABLE = "VictimAvailable"

_STAMP = ("epoch", "seq", "at")


class Standing(StrEnum):
    """How a placed pod can be planned with."""

    EVICTABLE = "evictable"
    # Too young, or its eviction was refused a moment ago.
    PROTECTED = "protected"
    # Evicted or terminating: its room will come without another decision.
    LEAVING = "leaving"
    # It should have left by now.
    STUCK = "stuck"


class Record(Struct, frozen=True, array_like=True, gc=False):
    standing: Standing
    # When that standing ends by itself.
    until_ms: int | None
    eviction: Evict | None = None


class EvictionLedger(Controller):
    name = "evictions"
    topics = frozenset({Topic.POD_ADDED, Topic.POD_TERMINATING, Topic.POD_DELETED})

    def __init__(
        self, settings: PreemptionSettings, cluster: Cluster, budgets: Budgets, outbox: Outbox, clock: Clock
    ) -> None:
        self._settings = settings
        self._cluster = cluster
        self._outbox = outbox
        self._clock = clock
        self.budgets = budgets
        # For every placed pod that is not simply evictable.
        self.records: dict[str, Record] = {}
        # Adds the pods that must go with some victims, such as the rest of a gang. None forbids them.
        self.companions: Callable[[list[Pod]], list[Pod] | None] = lambda victims: victims
        # The Job that should be suspended for a victim, if quota admitted it as part of one.
        self.job_of: Callable[[Pod, str], str | None] = lambda victim, reason: None
        # Each policy's test of whether one of its evictions has lost its purpose, and so is not repeated.
        self.unwanted: list[Callable[[Evict], bool]] = []
        self._by_seq: dict[int, Evict] = {}
        self._timers = KeyHeap()
        self._issued: Counter[tuple[str]] = Counter()
        self._refusals = 0

    def standing(self, pod: Pod) -> Standing:
        record = self.records.get(pod.key)
        return record.standing if record else Standing.EVICTABLE

    def is_leaving(self, pod: Pod) -> bool:
        return self.standing(pod) is Standing.LEAVING

    def evict(self, pod: Pod, reason: str, beneficiary: str | None, message: str) -> bool:
        """Issue an Evict for a placed pod, unless it is already on its way out. Never inside a plan."""
        if self.standing(pod) in (Standing.LEAVING, Standing.STUCK):
            return False
        about = {"pod": pod.key, "uid": pod.uid, "node": pod.node_name, "job": self.job_of(pod, reason)}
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
            if record is not None and record.eviction is not None and record.standing is Standing.STUCK:
                self._record(pod, replace(record, eviction=decision))
            else:
                self._record(pod, Record(Standing.LEAVING, self._given_up_ms(pod), decision))
                self.budgets.charge(pod)
                self._cluster.changes.append(Change(VICTIM_EVICTED, pod.node_name, decision, pod))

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
            self._record(pod, Record(Standing.PROTECTED, retry_ms))
            self._cluster.changes.append(Change(VICTIM_STAYS, pod.node_name, eviction, pod))

    def cluster_changed(self, change: Change) -> None:
        if change.topic is Topic.POD_DELETED:
            if change.old.key in self.records and change.old.key not in self._cluster.placed:
                self._record(change.old, None)
        else:
            pod: Pod = change.new
            if pod.metadata.deletion_timestamp is not None or self._settings.min_run_seconds:
                self._notice(pod)

    def deadline(self) -> Deadline | None:
        first = self._timers.peek()
        return Deadline(first[0]) if first else None

    def act(self) -> None:
        for key in list(self._timers.pop_due(self._clock.now_ms)):
            pod, record = self._cluster.placed[key], self.records[key]
            if record.standing is Standing.PROTECTED:
                self._record(pod, None)
                self._cluster.changes.append(Change(VICTIM_AVAILABLE, pod.node_name, None, pod))
                continue
            self._record(pod, Record(Standing.STUCK, None, record.eviction))
            self._cluster.changes.append(Change(VICTIM_STAYS, pod.node_name, record.eviction, pod))
            if record.eviction is not None:
                self._outbox.warn(f"pod {key} was evicted but has not left; its room is no longer counted on")

    def save(self) -> dict[str, Record]:
        return dict(self.records)

    def load(self, saved: Any) -> None:
        records = msgspec.convert(saved, dict[str, Record])
        for key in (self.records.keys() | records.keys()) & self._cluster.placed.keys():
            self._record(self._cluster.placed[key], records.get(key))

    def readings(self) -> Iterable[Reading]:
        standings = Counter({(Standing.LEAVING.value,): 0, (Standing.STUCK.value,): 0})
        standings.update((self.records[each.pod].standing.value,) for each in self._by_seq.values())
        yield Reading("roadstead_evictions_total", "counter", "Evicts issued.", ("reason",), self._issued)
        yield Reading(
            "roadstead_refused_evictions_total", "counter", "Evicts refused.", (), {(): self._refusals}
        )
        yield Reading(
            "roadstead_open_evictions", "gauge", "Victims that have not left.", ("state",), standings
        )

    def _drop_unwanted(self) -> None:
        """A relist has shown these not to be under way, and a restarted executor skips them."""
        for eviction in sorted(self._by_seq.values(), key=lambda each: each.seq):
            pod = self._cluster.placed[eviction.pod]
            if not pod.terminating and any(is_unwanted(eviction) for is_unwanted in self.unwanted):
                self.budgets.refund(pod)
                self._record(pod, None)
                self._cluster.changes.append(Change(VICTIM_STAYS, pod.node_name, eviction, pod))

    def _notice(self, pod: Pod) -> None:
        if pod.key not in self._cluster.placed or self.standing(pod) in (Standing.LEAVING, Standing.STUCK):
            return
        if pod.terminating:
            self._record(pod, Record(Standing.LEAVING, self._given_up_ms(pod)))
            self._cluster.changes.append(Change(VICTIM_AVAILABLE, pod.node_name, None, pod))
        elif pod.key not in self.records:
            ran_ms = 0 if pod.started_ms is None else max(self._clock.wall_ms - pod.started_ms, 0)
            if (left_ms := round(self._settings.min_run_seconds * 1000) - ran_ms) > 0:
                self._record(pod, Record(Standing.PROTECTED, self._clock.now_ms + left_ms))

    def _given_up_ms(self, pod: Pod) -> int:
        grace = min(max(pod.spec.termination_grace_period_seconds, 0), 10**9)
        return self._clock.now_ms + round((grace + self._settings.victim_timeout_seconds) * 1000)

    def _record(self, pod: Pod, record: Record | None) -> None:
        old = self.records.pop(pod.key, None)
        if old is not None and old.eviction is not None:
            del self._by_seq[old.eviction.seq]
        self._timers.discard(pod.key)
        self._cluster.touch(pod.node_name)
        if record is not None:
            self.records[pod.key] = record
            if record.eviction is not None:
                self._by_seq[record.eviction.seq] = record.eviction
            if record.until_ms is not None:
                self._timers.push(pod.key, record.until_ms)
