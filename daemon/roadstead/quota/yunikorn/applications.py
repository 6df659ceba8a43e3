"""The order of the applications in one leaf: by age, or by what each uses.

Only an application's *first* waiting workload carries the application's rank. So when that rank changes, one
workload moves in the queue, however many wait behind it.
"""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from math import inf
from typing import Any, NamedTuple

from roadstead.model.quantity import CPU, GPU, MEMORY
from roadstead.queueing.heap import KeyHeap
from roadstead.quota.yunikorn.layout import Properties
from roadstead.workloads.amounts import Usage, add_to
from roadstead.workloads.model import Workload

BY_WEIGHT = (GPU, CPU, MEMORY)


@dataclass(slots=True, eq=False)
class _Application:
    name: str
    by_age: KeyHeap = field(default_factory=KeyHeap)
    waiting: KeyHeap = field(default_factory=KeyHeap)
    usage: Usage = field(default_factory=dict)
    # The key of its first waiting workload, and the rank that this carries.
    first: str | None = None
    rank: tuple[Any, ...] = ()


class Progress(NamedTuple):
    """How far supposed admissions have got with one application."""

    # The keys of its waiting workloads, in order.
    waiting: deque[str]
    usage: Usage


class Applications:
    def __init__(self, properties: Properties, guaranteed: Usage) -> None:
        self._is_fair, self._guaranteed = properties.sorts_fairly, guaranteed
        self._by_name: dict[str, _Application] = {}
        # By workload, with the usage that it was counted with.
        self._noted: dict[str, tuple[_Application, Usage]] = {}

    def rank_of(self, workload: Workload) -> tuple[Any, ...]:
        application = self._noted[workload.key][0] if workload.key in self._noted else None
        if application is not None and application.first == workload.key:
            return application.rank
        return self._is_fair, (), _age_of(workload)

    def note(self, workload: Workload, name: str | None, *, waits: bool) -> list[str]:
        """It is in the application of this name, or in none. Returns the workloads with new ranks."""
        key, touched = workload.key, []
        if key in self._noted:
            old, usage = self._noted.pop(key)
            old.by_age.discard(key)
            old.waiting.discard(key)
            add_to(old.usage, usage, -1)
            touched.append(old)
        if name is not None:
            new = self._by_name.get(name) or self._by_name.setdefault(name, _Application(name))
            age, usage = _age_of(workload), dict(workload.usage) if self._is_fair else {}
            new.by_age.push(key, *age)
            if waits:
                new.waiting.push(key, -workload.priority, *age)
            add_to(new.usage, usage)
            self._noted[key] = new, usage
            touched.append(new)
        return [changed for each in dict.fromkeys(touched) for changed in self._rank_again(each)]

    def suppose_admitted(
        self, workload: Workload, usage_of: Callable[[Workload], Usage], progress: dict[str, Progress]
    ) -> tuple[str, tuple[Any, ...]] | None:
        """The workload that would then be its application's first, and its rank. Only `progress` changes."""
        application = self._noted[workload.key][0] if workload.key in self._noted else None
        if application is None or len(application.waiting) < 2 or not (oldest := application.by_age.peek()):
            return None
        if application.name not in progress:
            progress[application.name] = Progress(deque(application.waiting), dict(application.usage))
        waiting, usage = progress[application.name]
        with suppress(ValueError):
            waiting.remove(workload.key)
        add_to(usage, usage_of(workload) if self._is_fair else {})
        first = next((key for key in waiting if key in application.waiting), None)
        return None if first is None else (first, self._rank(usage, oldest))

    def _rank(self, usage: Usage, oldest: tuple[Any, ...]) -> tuple[Any, ...]:
        return False, share_of(usage, self._guaranteed) if self._is_fair else (), oldest[:-1]

    def _rank_again(self, application: _Application) -> list[str]:
        before = application.first, application.rank
        oldest, first = application.by_age.peek(), application.waiting.peek()
        if oldest is None:
            del self._by_name[application.name]
            return []
        application.first = first[-1] if first else None
        application.rank = self._rank(application.usage, oldest)
        is_same = before == (application.first, application.rank)
        return [] if is_same else [key for key in (before[0], application.first) if key]


def share_of(usage: Usage, guaranteed: Usage) -> tuple[float, ...]:
    """Relative to the guarantee. Those that run something on no guarantee come last, the smallest first."""
    shares = [usage.get(pair, 0) / amount for pair, amount in guaranteed.items() if amount]
    used = [0 if shares else usage.get(("", resource), 0) for resource in BY_WEIGHT]
    return max(shares, default=inf if any(used) else 0), *used


def _age_of(workload: Workload) -> tuple[int, str, int]:
    status = workload.status
    return status.queued_ms, status.uid or "", status.arrival
