"""The list of waiting and running work: which of it is wanted, in what order, and a page of that."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import NamedTuple

from roadstead.backfill.waiters import key_of, name_of
from roadstead.engine import Engine
from roadstead.explain.listing_answers import WorkloadPage, WorkloadRow
from roadstead.explain.listings import Sees, is_named, start_of
from roadstead.explain.workload_rows import is_listed, is_plain_and_waiting, row_of
from roadstead.model.pod import Pod
from roadstead.queueing.heap import KeyHeap
from roadstead.queueing.pausable import Pausable, slices
from roadstead.quota.serving_order import ServingOrder
from roadstead.workloads.model import Workload
from roadstead.workloads.stated_times import Work

_KEYS_AT_ONCE = 200


class Wanted(NamedTuple):
    """An empty field keeps everything."""

    queue: str = ""
    namespace: str = ""
    search: str = ""
    state: str = ""


class WorkloadListing:
    """Its order is of the moment when it was first asked for a page, and is worked out only as far as needed.

    First comes the work that awaits a turn, then the waiting work that has none, and then the running work.
    """

    def __init__(self, engine: Engine, wanted: Wanted, sees: Sees = lambda _: True) -> None:
        self.engine, self._wanted, self._sees = engine, wanted, sees
        self._search = wanted.search.lower()
        leaves = engine.quota.cache.leaves.values() if wanted.queue else ()
        # Those at or below the wanted queue.
        self._leaves = {leaf: None for leaf in leaves if any(one.name == wanted.queue for one in leaf.path)}
        self._order = ServingOrder(engine.quota)
        # By key in the scheduling queue: all that is wanted, and the positions that are known so far.
        self._works: dict[str, Work] = {}
        self._positions: dict[str, int] = {}
        # Those whose name is the search. They go before all others.
        self._named: dict[str, None] = {}
        self._others: list[str] = []
        # Those that await a turn, until their positions are known.
        self._in_line: dict[str, Work] = {}
        self._rest: Iterator[list[str]] | None = None

    def page(self, start: int, limit: int, has_time: Callable[[], bool]) -> Pausable[WorkloadPage]:
        """`has_time` bounds the estimates."""
        if self._rest is None:
            self._rest = yield from self._gather()
        end = min(start + limit, len(self._works))
        while start < end and (len(self._named) + len(self._others) < end or self._lacks_positions(start)):
            self._others += (key for key in next(self._rest) if key not in self._named)
            yield
        rows: list[tuple[Work, WorkloadRow]] = []
        for key in [*self._named, *self._others][start:end]:
            row = row_of(self.engine, work := self._works[key], self._positions.get(key))
            if row is not None and self._wanted.state in ("", row.state):
                rows.append((work, row))
            yield
        waiting = [(work, row) for work, row in rows if row.state == "waiting"]
        estimates = yield from self.engine.view.estimates_within([work for work, _ in waiting], has_time)
        for (_, row), estimate in zip(waiting, estimates, strict=True):
            row.start = None if estimate is None else start_of(estimate)
        total = len(self._works)
        return WorkloadPage(total, str(end) if end < total else None, [row for _, row in rows])

    def _lacks_positions(self, start: int) -> bool:
        return start < len(self._named) and any(key in self._in_line for key in self._named)

    def _gather(self) -> Pausable[Iterator[list[str]]]:
        """Returns the keys in their order, a few at a time."""
        engine, waiting, running = self.engine, self._in_line, KeyHeap()
        for workloads in slices(list(engine.quota.workloads.by_key.values())):
            for workload in filter(self._is_wanted, workloads):
                self._note(key := workload.queue_key, workload)
                if (admission := workload.admission) is None:
                    waiting[key] = workload
                else:
                    running.push(key, -admission.at_ms, -admission.seq)
            yield
        plain = []
        if not self._wanted.queue and self._wanted.state != "running":
            for entries in slices(list(engine.queue.entries.values())):
                plain += (some := [entry for entry in entries if is_plain_and_waiting(engine, entry)])
                for entry in (entry for entry in some if self._has_wanted_name(entry.key)):
                    self._note(entry.key, entry.pod)
                    waiting[entry.key] = entry.pod
                yield
        if waiting:
            yield from self._order.gather(list(self._leaves or engine.quota.cache.leaves.values()), plain)
        unserved = KeyHeap()
        for keys in slices(list(waiting)):
            for key in [key for key in keys if not self._order.awaits_turn(waiting[key])]:
                work = waiting.pop(key)
                unserved.push(key, -work.priority, 0 if isinstance(work, Pod) else work.status.arrival)
            yield
        return chain(_served(self._order, waiting, self._positions), _popped(unserved), _popped(running))

    def _note(self, key: str, work: Work) -> None:
        self._works[key] = work
        if self._search and is_named(name_of(work), self._search):
            self._named[key] = None

    def _is_wanted(self, workload: Workload) -> bool:
        queue, state = self._wanted.queue, self._wanted.state
        if queue and (
            workload.leaf not in self._leaves if self._leaves else workload.spec.local_queue != queue
        ):
            return False
        if state and (state == "waiting") != (workload.admission is None):
            return False
        return self._has_wanted_name(workload.spec.name) and is_listed(workload)

    def _has_wanted_name(self, name: str) -> bool:
        namespace = self._wanted.namespace
        if namespace and name.partition("/")[0] != namespace:
            return False
        return self._search in name.lower() and self._sees(name)


# These two are no methods, since a listing in a cycle with its generator would outlive its use.


def _served(order: ServingOrder, in_line: dict[str, Work], positions: dict[str, int]) -> Iterator[list[str]]:
    """Moves each key from `in_line` to `positions` as its turn is found."""
    while in_line:
        turns = order.batch()
        assert turns, "the serving order has ended before all had their turns"
        found = {key: place for work, place in turns if in_line.pop(key := key_of(work), None)}
        positions |= found
        yield list(found)


def _popped(heap: KeyHeap) -> Iterator[list[str]]:
    while heap:
        yield [heap.pop() for _ in range(min(len(heap), _KEYS_AT_ONCE))]
