"""What a run came to in each quota queue."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from msgspec import Struct

from roadstead.engine import Engine
from roadstead.workloads.denials import Cause
from roadstead.workloads.model import Workload
from roadstead.workloads.status import Unadmitted

# In days since 1970: the whole calendar.
_ALL_DAYS = -(10**7), 10**7
_NOT_WAITING = (Unadmitted.FINISHED, Unadmitted.INACTIVE)


class QueueFigures(Struct, frozen=True, rename="camel"):
    """The waits are for admission, of the workloads that were admitted and those that still wait."""

    # Empty for work that is in no queue.
    queue: str
    admitted: int = 0
    still_waiting: int = 0
    pods_evicted: int = 0
    median_wait_seconds: float = 0
    p95_wait_seconds: float = 0
    longest_wait_seconds: float = 0
    gpu_hours: float = 0
    cpu_hours: float = 0


@dataclass(slots=True)
class _Stay:
    """One workload's time in the run."""

    workload: Workload
    uid: str | None
    queue: str = ""
    was_admitted: bool = False
    waits_since_ms: int | None = None
    # All its waits that have ended, and the latest of them.
    waited_ms: int = 0
    last_wait_ms: int = 0
    # How many pods its job has yet to make for the admission that ended that wait.
    unmade: int = 0

    def total_wait_ms(self, now_ms: int) -> int:
        return self.waited_ms + (0 if self.waits_since_ms is None else now_ms - self.waits_since_ms)


class QueueTotals:
    """Watches an engine's workloads from its present state on. Times count from then."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._stays: dict[str, _Stay] = {}
        # The queue and the wait of each admitted workload that has gone.
        self._gone: list[tuple[str, int]] = []
        self._first_seq, self._first_hours = engine.seq, self._hours()
        self._changed = engine.quota.store.changed = dict(engine.quota.workloads.by_key)
        # Told of each change, with whether the workload now waits.
        self.watcher: Callable[[Workload, bool], None] = lambda *_: None

    def catch_up(self, now_ms: int) -> None:
        """Takes in what has changed since the last call."""
        for key, workload in self._changed.items():
            stay, is_there = self._stays.get(key), self._engine.quota.workloads.by_key.get(key) is workload
            if stay and (stay.workload is not workload or stay.uid not in (None, workload.status.uid)):
                self._retire(key, now_ms)
            if workload.policy:
                self._note(workload, is_there and _waits(workload), now_ms)
            if key in self._stays and not (is_there and workload.policy):
                self._retire(key, now_ms)
        self._changed.clear()

    def wait_before(self, pod: str, now_ms: int) -> int:
        """For a pod that has just come: how long its suspended job had waited to make it."""
        workload = self._engine.quota.workloads.of_pod.get(pod)
        if (
            workload is None
            or not workload.spec.is_suspendable
            or not (stay := self._stays.get(workload.key))
        ):
            return 0
        if stay.waits_since_ms is not None:
            return now_ms - stay.waits_since_ms
        if not stay.unmade:
            return 0
        stay.unmade -= 1
        return stay.last_wait_ms

    def waiting_without_pods(self, now_ms: int) -> list[tuple[Workload, int]]:
        """Each with how long it has waited."""
        return [
            (stay.workload, now_ms - stay.waits_since_ms)
            for _, stay in sorted(self._stays.items())
            if stay.waits_since_ms is not None and not stay.workload.waiting
        ]

    def figures(self, now_ms: int, evicted_from: Iterable[str]) -> list[QueueFigures]:
        """By name, with the work that is in no queue last. There are none if there are no queues."""
        waits_ms = defaultdict[str, list[int]](list)
        admitted, waiting, evicted = Counter[str](), Counter[str](), Counter(evicted_from)
        for queue, wait_ms in self._gone:
            admitted[queue] += 1
            waits_ms[queue].append(wait_ms)
        for stay in self._stays.values():
            admitted[stay.queue] += stay.was_admitted
            waiting[stay.queue] += stay.waits_since_ms is not None
            if stay.was_admitted or stay.waits_since_ms is not None:
                waits_ms[stay.queue].append(stay.total_wait_ms(now_ms))
        hours = self._hours()
        hours.subtract(self._first_hours)
        queues = {*waits_ms, *evicted, *(queue for (queue, _), amount in hours.items() if amount)}
        if not any(queues) and not waits_ms:
            return []
        return [
            QueueFigures(
                queue,
                admitted[queue],
                waiting[queue],
                evicted[queue],
                *(percentile(sorted(waits_ms[queue]), rank) / 1000 for rank in (50, 95, 100)),
                *(hours[queue, resource] / 1e6 for resource in ("gpu", "cpu")),
            )
            for queue in sorted(queues, key=lambda name: (not name, name))
        ]

    def _note(self, workload: Workload, waits: bool, now_ms: int) -> None:
        stay = self._stays.get(workload.key) or self._stays.setdefault(workload.key, _Stay(workload, None))
        stay.uid, stay.queue = workload.status.uid, workload.queue
        stay.was_admitted |= workload.admit_seq > self._first_seq
        if waits and stay.waits_since_ms is None:
            stay.waits_since_ms = now_ms
        elif not waits and stay.waits_since_ms is not None:
            stay.last_wait_ms, stay.waits_since_ms = now_ms - stay.waits_since_ms, None
            stay.waited_ms += stay.last_wait_ms
            stay.unmade = len(workload.assignments) - workload.filled
        self.watcher(workload, waits)

    def _retire(self, key: str, now_ms: int) -> None:
        if (stay := self._stays.pop(key)).was_admitted:
            self._gone.append((stay.queue, stay.total_wait_ms(now_ms)))
        self.watcher(stay.workload, False)

    def _hours(self) -> Counter[tuple[str, str]]:
        """In millionths, by queue and resource."""
        hours = Counter[tuple[str, str]]()
        for used in self._engine.view.hours_between(*_ALL_DAYS):
            hours[used.queue, "gpu"] += round(used.gpu_hours * 1e6)
            hours[used.queue, "cpu"] += round(used.cpu_hours * 1e6)
        return hours


def percentile(ordered: Sequence[int], rank: int) -> int:
    """The value that `rank` in a hundred do not exceed."""
    return ordered[-(-rank * len(ordered) // 100) - 1] if ordered else 0


def _waits(workload: Workload) -> bool:
    state, spec = workload.status.state, workload.spec
    is_elsewhere = spec.obstacle is not None and spec.obstacle.cause is Cause.ManagedElsewhere
    return isinstance(state, Unadmitted) and state not in _NOT_WAITING and not (spec.is_part or is_elsewhere)
