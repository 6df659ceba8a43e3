"""What each queue has used of late, for sharing fairly over time.

As in Kueue, it is a moving average of the weighted quota that the queue's workloads hold, in which the past
counts for half after each half-life. Kueue samples it, and adds a penalty for each admission until the next
sample. Here it is exact, and is read one sampling interval ahead, which has the effect of that penalty.
"""

from collections.abc import Callable, Mapping
from fractions import Fraction
from math import inf
from typing import NamedTuple

from roadstead.cluster.clock import Clock
from roadstead.settings.quota import AdmissionFairSharingSettings
from roadstead.workloads.amounts import Usage, in_whole_units
from roadstead.workloads.model import Workload
from roadstead.workloads.tree import Leaf, Queue

# Rates are whole numbers of these parts, so that what is given back cancels what was taken.
_PARTS = 1_000_000
_FORGOTTEN_AFTER_HALF_LIVES = 64


class _Account(NamedTuple):
    average: float
    # Unix time, since when it has held `rate`.
    at_ms: int
    rate: int = 0


class PastUsage:
    def __init__(self, clock: Clock, settings: AdmissionFairSharingSettings) -> None:
        self._clock, self._weights = clock, settings.resource_weights
        self._half_life_ms = max(settings.usage_half_life_seconds * 1000, 1)
        self._ahead_ms = settings.usage_sampling_seconds * 1000
        self.between_queues = settings.between_queues
        self._accounts: dict[str, _Account] = {}
        # By workload, the accounts that it is charged to and its rate.
        self._charged: dict[str, tuple[tuple[str, ...], int]] = {}

    def of_local_queue(self, key: str) -> float:
        return self._read(key)

    def of_queue(self, leaf: Leaf, queue: Queue) -> float:
        """`queue` is the leaf or one above it."""
        return self._read(_name_of(leaf, queue))

    def note(self, workload: Workload) -> None:
        """After any change to it."""
        names: tuple[str, ...] = ()
        rate, leaf = 0, workload.leaf
        if leaf is not None and workload.usage:
            names, rate = _names_of(leaf, local_queue_of(workload)), self._rate_of(workload.usage)
        if (old := self._charged.get(workload.key, ((), 0))) != (names, rate):
            self._charge(old[0], -old[1])
            self._charge(names, rate)
            self._charged[workload.key] = names, rate
            if not names:
                del self._charged[workload.key]

    def suppose(self, leaf: Leaf, local_queue: str, usage: Usage) -> Callable[[], None]:
        """As if this were admitted now. Returns what undoes it."""
        names = _names_of(leaf, local_queue)
        before = {name: self._accounts.get(name) for name in names if name}
        self._charge(names, self._rate_of(usage))

        def undo() -> None:
            for name, account in before.items():
                if account is None:
                    del self._accounts[name]
                else:
                    self._accounts[name] = account

        return undo

    def save(self) -> dict[str, tuple[float, int]]:
        """Rates follow from the workloads. An idle account that has decayed to nothing is dropped."""
        oldest_ms = self._clock.wall_ms - _FORGOTTEN_AFTER_HALF_LIVES * self._half_life_ms
        self._accounts = {
            name: one for name, one in self._accounts.items() if one.rate or one.at_ms > oldest_ms
        }
        return {name: (one.average, one.at_ms) for name, one in self._accounts.items()}

    def load(self, saved: Mapping[str, tuple[float, int]]) -> None:
        """Once the workloads are back."""
        for name, (average, at_ms) in saved.items():
            self._accounts[name] = _Account(
                average, at_ms, one.rate if (one := self._accounts.get(name)) else 0
            )

    def _rate_of(self, usage: Usage) -> int:
        return sum(
            round(self._weights.get(resource, 1) * in_whole_units(resource, amount) * _PARTS)
            for (_, resource), amount in usage.items()
        )

    def _charge(self, names: tuple[str, ...], rate: int) -> None:
        now_ms = self._clock.wall_ms
        for name in filter(None, names):
            account = self._accounts.get(name) or _Account(0, now_ms)
            self._accounts[name] = _Account(self._average(account, now_ms), now_ms, account.rate + rate)

    def _read(self, name: str) -> float:
        account = self._accounts.get(name)
        return self._average(account, self._clock.wall_ms + self._ahead_ms) if account else 0

    def _average(self, account: _Account, at_ms: float) -> float:
        kept: float = 0.5 ** (max(at_ms - account.at_ms, 0) / self._half_life_ms)
        return account.average * kept + account.rate / _PARTS * (1 - kept)


def weighted(usage: float, weight: Fraction) -> float:
    return usage / weight if weight else inf


def local_queue_of(workload: Workload) -> str:
    return f"{workload.namespace}/{workload.spec.local_queue}" if workload.spec.local_queue else ""


def _names_of(leaf: Leaf, local_queue: str) -> tuple[str, ...]:
    return local_queue, *(_name_of(leaf, queue) for queue in leaf.path)


def _name_of(leaf: Leaf, queue: Queue) -> str:
    """A LocalQueue's has no space."""
    return f"{leaf.tree.policy} {'leaf' if queue is leaf else 'parent'} {queue.name}"
