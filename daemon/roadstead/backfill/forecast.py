"""When nodes will have room, by counting resources as their pods end. It places nothing."""

import heapq
from bisect import insort
from collections.abc import Callable, Hashable, Mapping, Sequence
from math import inf
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from roadstead.backfill.waiters import Kind, Layer, scale_of
from roadstead.cluster.claims import Claim
from roadstead.cluster.node_state import NodeState
from roadstead.cluster.state import Cluster
from roadstead.model.pod import Pod
from roadstead.workloads.amounts import demand_of

_time = attrgetter("at_ms")

# By resource or, for a queue, by flavor and resource.
Amounts = Mapping[Any, int]


class Release(NamedTuple):
    at_ms: int
    # Of the pod or workload that ends.
    name: str
    amounts: Amounts
    # The work whose length had to be guessed for this time, if any.
    guessed: str = ""


class Timeline(NamedTuple):
    """What a node or a queue has free at a time, and gets back after it. Nothing is booked later."""

    at_ms: int
    free: Amounts
    releases: Sequence[Release]
    # What had to end last for it to come this far.
    awaited: str = ""
    # That of the first release that it has needed and that rests on a guess.
    guessed: str = ""

    def after_taking(self, amounts: Amounts) -> "Timeline | None":
        """At the first time that has room for these. None if none has."""
        at_ms, free, awaited, used = self.at_ms, dict(self.free), self.awaited, 0
        guessed = self.guessed
        for name, amount in amounts.items():
            free[name] = free.get(name, 0) - amount
        while any(free[name] < 0 for name in amounts):
            if used == len(self.releases):
                return None
            ends_ms, awaited, returned, doubt = self.releases[used]
            if doubt and not guessed and any(free[name] < 0 for name in amounts if name in returned):
                guessed = doubt
            at_ms, used = max(at_ms, ends_ms), used + 1
            for name, amount in returned.items():
                free[name] = free.get(name, 0) + amount
        return Timeline(at_ms, free, self.releases[used:], awaited, guessed)

    def with_release(self, release: Release | None) -> "Timeline":
        if release is None:
            return self
        releases = list(self.releases)
        insort(releases, release, key=_time)
        return self._replace(releases=releases)


class Booking(NamedTuple):
    """Room for a whole group."""

    at_ms: int
    awaited: list[str]
    # The nodes that it takes, as they are afterwards, and what each of its pods takes of which.
    timelines: dict[int, Timeline]
    seats: list[tuple[int, Amounts]]


class _Runs:
    """Gathers room for one pod at a time into the runs that must share a domain."""

    def __init__(self, layers: Sequence[Layer]) -> None:
        self._layers = layers
        self._begun: dict[tuple[int, int], list[int]] = {}

    def add(self, row: int) -> list[int]:
        """The rows of the widest run, if this completes one."""
        rows = [row]
        for depth, (size, domains) in enumerate(self._layers):
            begun = self._begun.setdefault(key := (depth, domains.item(row)), [])
            begun += rows
            if len(begun) < size:
                return []
            rows = self._begun.pop(key)
        return rows


class Forecast:
    """`end_of` gives the time and the name for a pod or a claim, or None if it is not expected to end.

    `guessed` has the `Release.guessed` for such a name. Past `max_effort`, it finds no room.
    """

    def __init__(
        self,
        cluster: Cluster,
        now_ms: int,
        end_of: Callable[[Pod | Claim], tuple[int, str] | None],
        guessed: Mapping[str, str] = {},
        max_effort: float = inf,
    ) -> None:
        self._guessed, self._max_effort = guessed, max_effort
        self._table, self._states = cluster.table, cluster.table.states
        self._now_ms, self._end_of = now_ms, end_of
        # By row, made when first needed.
        self._timelines: dict[int, Timeline] = {}
        # For each kind of pod, a heap of the nodes by the time before which they have no room for one.
        self._heaps: dict[Hashable, list[tuple[int, str, int]]] = {}
        # A count of the pods and nodes that it has looked at.
        self.effort = 0

    def timeline(self, row: int) -> Timeline:
        if row not in self._timelines:
            self._timelines[row] = self._read(self._states[row])
        return self._timelines[row]

    def soonest(self, kinds: Sequence[Kind]) -> Booking | None:
        """Nothing is booked yet."""
        taken: dict[int, Timeline] = {}
        seats: list[tuple[int, Amounts]] = []
        for kind in kinds:
            rows = self._take_runs(kind, taken) if kind.layers else self._take(kind, taken)
            if len(rows) < kind.pods:
                return None
            seats += [(row, kind.demand) for row in rows]
        latest = sorted(taken.values(), key=_time, reverse=True)
        awaited = list(dict.fromkeys(each.awaited for each in latest if each.awaited))
        return Booking(latest[0].at_ms if latest else self._now_ms, awaited, taken, seats)

    def book(self, booking: Booking, name: str, ends_ms: int | None) -> None:
        for row, timeline in booking.timelines.items():
            self._timelines[row] = timeline._replace(at_ms=booking.at_ms)
        for row, demand in booking.seats if ends_ms is not None else ():
            release = Release(ends_ms or 0, name, demand, self._guessed.get(name, ""))
            self._timelines[row] = self._timelines[row].with_release(release)

    def capacity(self, kind: Kind) -> float:
        """How many such pods the nodes could take if they were empty."""
        nodes = self._table.everything.where(kind.nodes)
        fits = (nodes.allocatable(name) * scale_of(name) // amount for name, amount in kind.demand.items())
        if not (kind.demand and len(nodes)):
            return 0
        rows, counts = np.flatnonzero(kind.nodes), np.minimum.reduce(list(fits)).astype(np.float64)
        for size, domains in kind.layers:
            # From here on, a domain's first row stands for it.
            _, firsts, inverse = np.unique(domains[rows], return_index=True, return_inverse=True)
            rows, counts = rows[firsts], np.bincount(inverse, counts) // size * size
        return float(counts.sum())

    def _take_runs(self, kind: Kind, taken: dict[int, Timeline]) -> list[int]:
        """Room in the domains that came too late is not kept."""
        rows = self._take(kind, dict(taken), _Runs(kind.layers))
        for row in rows:
            after = (taken.get(row) or self.timeline(row)).after_taking(kind.demand)
            assert after is not None
            taken[row] = after
        return rows

    def _take(self, kind: Kind, taken: dict[int, Timeline], runs: _Runs | None = None) -> list[int]:
        """A booking only ever makes a node later, so a time in the heap is at worst too early."""
        heap, rows = self._heap_for(kind), list[int]()
        popped: dict[int, tuple[int, str, int]] = {}
        again: list[tuple[int, str, int]] = []
        while len(rows) < kind.pods and (heap or again) and self.effort <= self._max_effort:
            self.effort += 1
            item = at_ms, name, row = heapq.heappop(
                again if again and (not heap or again[0] < heap[0]) else heap
            )
            after = (taken.get(row) or self.timeline(row)).after_taking(kind.demand)
            if after is not None and after.at_ms > at_ms and row not in taken:
                heapq.heappush(heap, (after.at_ms, name, row))
                continue
            if after is not None or row in taken:
                popped.setdefault(row, item)
            if after is not None:
                heapq.heappush(again, (after.at_ms, name, row))
                if after.at_ms <= at_ms:
                    taken[row] = after
                    rows += runs.add(row) if runs else (row,)
        for item in popped.values():
            heapq.heappush(heap, item)
        return rows

    def _heap_for(self, kind: Kind) -> list[tuple[int, str, int]]:
        key = tuple(kind.demand.items()), kind.nodes.tobytes()
        if key not in self._heaps:
            rows = np.flatnonzero(kind.nodes).tolist()
            self._heaps[key] = sorted((self._now_ms, self._states[row].name, row) for row in rows)
        return self._heaps[key]

    def _read(self, node: NodeState) -> Timeline:
        free = {name: amount * scale_of(name) for name, amount in node.allocatable.items()}
        releases = []
        holders: list[Pod | Claim] = [*node.pods.values(), *node.claims.values()]
        for holder in holders:
            demand = demand_of(holder.pod if isinstance(holder, Claim) else holder)
            for name, amount in demand.items():
                free[name] = free.get(name, 0) - amount
            if (end := self._end_of(holder)) is not None:
                releases.append(Release(*end, demand, self._guessed.get(end[1], "")))
        self.effort += 1 + len(holders)
        return Timeline(self._now_ms, free, sorted(releases, key=lambda release: release[:2]))
