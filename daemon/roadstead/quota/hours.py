"""GPU-hours and CPU-hours: what bound pods have requested, by day, queue and namespace."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from roadstead.cluster.changes import Change
from roadstead.cluster.context import Context
from roadstead.cluster.controller import Controller
from roadstead.cluster.signals import FoundRunning, Signal
from roadstead.model.pod import WHOLE_GPU, Pod
from roadstead.model.quantity import CPU, GPU
from roadstead.placement.plugins.devices.claims import ClaimRecord, claim_keys
from roadstead.placement.plugins.devices.ledger import CLAIM, DeviceLedger
from roadstead.placement.plugins.devices.requests import wish_of
from roadstead.samples import Sample
from roadstead.wire import key_of
from roadstead.workloads.amounts import demand_of
from roadstead.workloads.model import Workloads
from roadstead_schemas.devices import DeviceClass

DAY_MS = 86_400_000
DAYS_KEPT = 400
# Amounts are thousandths times milliseconds.
_PER_HOUR = 1000 * 3_600_000


class Used(NamedTuple):
    # Empty for pods outside quota.
    queue: str
    namespace: str
    gpu_hours: float
    cpu_hours: float


@dataclass(slots=True)
class _Account:
    """All is counted up to `at_ms`, since when its pods have requested `gpu` and `cpu`."""

    at_ms: int
    gpu: int = 0
    cpu: int = 0
    # GPU and CPU by the days since 1970, oldest first, and for the days that are no longer kept.
    days: dict[int, tuple[int, int]] = field(default_factory=dict)
    earlier: tuple[int, int] = (0, 0)

    def count_until(self, now_ms: int) -> None:
        """Time that a clock has gone back over is not counted twice."""
        first_day = now_ms // DAY_MS - DAYS_KEPT + 1
        self.at_ms = max(self.at_ms, first_day * DAY_MS)
        while self.at_ms < now_ms and (self.gpu or self.cpu):
            day = self.at_ms // DAY_MS
            passed_ms = min(now_ms, (day + 1) * DAY_MS) - self.at_ms
            gpu, cpu = self.days.get(day, (0, 0))
            self.days[day] = gpu + self.gpu * passed_ms, cpu + self.cpu * passed_ms
            self.at_ms += passed_ms
        self.at_ms = max(self.at_ms, now_ms)
        while self.days and (oldest := next(iter(self.days))) < first_day:
            gpu, cpu = self.days.pop(oldest)
            self.earlier = self.earlier[0] + gpu, self.earlier[1] + cpu

    def as_of(self, now_ms: int) -> "_Account":
        copy = _Account(self.at_ms, self.gpu, self.cpu, dict(self.days), self.earlier)
        copy.count_until(now_ms)
        return copy


class _Saved(Struct, frozen=True):
    # Queue, namespace, `at_ms`, `earlier`, and each day's amounts. Those are text, as they pass 64 bits.
    accounts: list[tuple[str, str, int, str, list[tuple[int, str]]]]
    # The queue of each pod that has one.
    queues: dict[str, str]


class Hours(Controller):
    """A pod counts from when it is seen bound until it is seen to have ended, by the journal's Unix time."""

    name = "hours"
    topics = frozenset({CLAIM, DeviceClass.__name__})

    def __init__(self, context: Context, workloads: Workloads) -> None:
        self._clock, self._pods, self._workloads = context.clock, context.pods, workloads
        self._accounts: dict[tuple[str, str], _Account] = {}
        self._queues: dict[str, str] = {}
        self._devices = DeviceLedger.of(context.cluster)
        mappings = context.settings.quota.resources.device_class_mappings
        self._gpu_classes = {name for one in mappings if one.name == GPU for name in one.device_class_names}
        # What is being counted for each bound pod that has resource claims.
        self._claimed: dict[str, int] = {}

    def between(self, first_day: int, last_day: int) -> list[Used]:
        """Both days count. Those that used nothing then are left out."""
        rows = []
        for (queue, namespace), account in sorted(self._accounts.items()):
            days = account.as_of(self._clock.wall_ms).days
            if amounts := [each for day, each in days.items() if first_day <= day <= last_day]:
                rows.append(
                    Used(queue, namespace, *(sum(each) / _PER_HOUR for each in zip(*amounts, strict=True)))
                )
        return rows

    def pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if old is not None and old.node_name:
            if new is not None and new.shape is old.shape and new.gpu_share == old.gpu_share:
                return
            self._count(old, self._queues.pop(old.key, ""), -1)
        if new is not None and new.node_name:
            self._begin(new)

    def cluster_changed(self, change: Change) -> None:
        """A pod may be seen bound before its claim shows an allocation, or before its class is known."""
        keys: Iterable[str] = self._claimed
        if change.topic == CLAIM:
            keys = self._devices.consumers_of(key_of(change.new or change.old))
        for key in [key for key in keys if key in self._claimed and key in self._pods]:
            if self._claimed[key] != self._claimed_by(pod := self._pods[key]):
                for sign in (-1, 1):
                    self._count(pod, self._queues.get(key, ""), sign)

    def signalled(self, signal: Signal) -> None:
        """A pod may be announced before its queue is."""
        if type(signal) is FoundRunning and (pod := self._pods.get(signal.key)) and pod.node_name:
            self._count(pod, self._queues.pop(pod.key, ""), -1)
            self._begin(pod)

    def save(self) -> _Saved:
        accounts = [
            (*key, one.at_ms, _spelt(one.earlier), [(day, _spelt(each)) for day, each in one.days.items()])
            for key, one in self._accounts.items()
        ]
        return _Saved(accounts, dict(self._queues))

    def load(self, saved: Any) -> None:
        loaded = msgspec.convert(saved, _Saved)
        self._accounts = {
            (queue, namespace): _Account(
                at_ms, days={day: _read(each) for day, each in days}, earlier=_read(earlier)
            )
            for queue, namespace, at_ms, earlier, days in loaded.accounts
        }
        self._queues = {key: queue for key, queue in loaded.queues.items() if key in self._pods}
        for pod in self._pods.values():
            if pod.node_name:
                self._add(self._account(self._queues.get(pod.key, ""), pod.namespace), pod, 1)

    def samples(self) -> Iterable[Sample]:
        totals = {}
        for key, account in self._accounts.items():
            now = account.as_of(self._clock.wall_ms)
            totals[key] = [sum(each) / 1e6 for each in zip(now.earlier, *now.days.values(), strict=True)]
        for index, resource in enumerate(("GPU", "CPU")):
            text = f"{resource}s that bound pods have requested, times how long they ran. Restarts keep it."
            values = {key: each[index] for key, each in totals.items() if each[index]}
            if not values:
                continue
            yield Sample(
                f"roadstead_{resource.lower()}_seconds_total", "counter", text, ("queue", "namespace"), values
            )

    def _begin(self, pod: Pod) -> None:
        workload = self._workloads.of_pod.get(pod.key)
        if queue := workload.queue if workload else "":
            self._queues[pod.key] = queue
        self._count(pod, queue, 1)

    def _count(self, pod: Pod, queue: str, sign: int) -> None:
        account = self._account(queue, pod.namespace)
        if account.at_ms < self._clock.wall_ms:
            account.count_until(self._clock.wall_ms)
        self._add(account, pod, sign)

    def _account(self, queue: str, namespace: str) -> _Account:
        if (account := self._accounts.get((queue, namespace))) is None:
            account = self._accounts[queue, namespace] = _Account(self._clock.wall_ms)
        return account

    def _add(self, account: _Account, pod: Pod, sign: int) -> None:
        account.cpu += sign * pod.shape.requests.get(CPU, 0)
        if pod.gpu_share or pod.shape.gpus:
            account.gpu += sign * demand_of(pod)[GPU]
        if sign < 0:
            account.gpu -= self._claimed.pop(pod.key, 0)
        elif pod.shape.spec.resource_claims:
            self._claimed[pod.key] = self._claimed_by(pod)
            account.gpu += self._claimed[pod.key]

    def _claimed_by(self, pod: Pod) -> int:
        """Those that share a claim share its GPUs. An extended resource has been counted as a request."""
        claims = filter(None, map(self._devices.as_announced, claim_keys(pod)))
        return sum(
            self._gpus_of(one) * WHOLE_GPU // max(len(one.consumers), 1)
            for one in claims
            if not one.extended_for
        )

    def _gpus_of(self, claim: ClaimRecord) -> int:
        if claim.allocation is None:
            return 0
        classes = {*self._gpu_classes, self._devices.inventory.class_for.get(GPU)}
        requests = {
            one.name
            for one in wish_of(claim.manifest.spec).alternatives
            if one.spec.device_class_name in classes and not one.spec.admin_access
        }
        return sum(result.request in requests for result in claim.allocation.devices.results)


def _spelt(amounts: tuple[int, int]) -> str:
    return f"{amounts[0]} {amounts[1]}"


def _read(text: str) -> tuple[int, int]:
    gpu, cpu = text.split()
    return int(gpu), int(cpu)
