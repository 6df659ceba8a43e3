"""The pods and workloads that wait beside the one that is asked about, in their orders."""

import heapq
from collections.abc import Iterable, Iterator
from functools import cached_property
from operator import attrgetter

from msgspec.structs import replace

from roadstead.explain.trials import Subject, Trials
from roadstead.queueing.entry import Place, PodEntry, WorkloadEntry
from roadstead.workloads.lifecycle import obstacle_of
from roadstead.workloads.model import Rank, Workload
from roadstead.workloads.tree import Leaf, Tree

_NOT_TRIED = (Place.GATED, Place.ASSUMED, Place.ERROR_BACKOFF)


class Rivals:
    """All that wait, for one question."""

    def __init__(self, trials: Trials) -> None:
        self.trials, self._engine = trials, trials.engine
        # By key in the scheduling queue: what has started in the open plans, and imagined work that waits.
        self.started: set[str] = set()
        self.added: dict[str, WorkloadEntry] = {}
        self._lines: dict[Leaf, list[WorkloadEntry]] = {}

    def leave_waiting(self, subject: Subject) -> None:
        """An imagined workload that is refused blocks those that join its strict queue later."""
        workload = subject.workload
        if workload is None or workload.leaf is None or obstacle_of(workload):
            return
        if workload.leaf.pending.is_strict and workload.leaf.selects(workload.namespace):
            self.added[subject.key] = entry = self.entry_for(workload)
            entry.place = Place.UNSCHEDULABLE

    def head_before(self, workload: Workload) -> Workload | None:
        """The first of its queue, if that is strict and another is first."""
        leaf = workload.leaf
        if leaf is None or not leaf.pending.is_strict:
            return None
        own = self.entry_for(workload)
        line = (each for each in self.line_of(leaf, [own]) if not each.request.gated)
        return None if (first := next(line)) is own else first.workload

    def entry_for(self, workload: Workload) -> WorkloadEntry:
        request = replace(self.trials.quota.request_of(workload), gated=False)
        return WorkloadEntry(workload.queue_key, 0, 0, Place.ACTIVE, workload=workload, request=request)

    def line_of(self, leaf: Leaf, changed: Iterable[WorkloadEntry]) -> Iterator[WorkloadEntry]:
        """In order, with these entries in place of any of the same keys."""
        if leaf not in self._lines:
            self._lines[leaf] = leaf.pending.in_order()
        own = self.added | {entry.key: entry for entry in changed}
        here = sorted((each for each in own.values() if each.workload.leaf is leaf), key=leaf.pending.rank_of)
        others = (each for each in self._lines[leaf] if each.key not in own and each.key not in self.started)
        return heapq.merge(here, others, key=leaf.pending.rank_of)

    @cached_property
    def pods(self) -> list[PodEntry]:
        entries = (each for each in self._engine.queue.entries.values() if each.place not in _NOT_TRIED)
        return sorted((each for each in entries if not each.pod.terminating), key=attrgetter("order"))

    @cached_property
    def unparked_pods(self) -> list[PodEntry]:
        """With the parked that have room held for them, since they only wait for it to be vacated."""
        claims = self._engine.cluster.claims
        return [each for each in self.pods if each.place is not Place.UNSCHEDULABLE or each.key in claims]

    @cached_property
    def trees(self) -> dict[Tree, Rank]:
        """Each that has a waiting workload, and the best rank of those."""
        ranks: dict[Tree, Rank] = {}
        for entry in () if self.trials.quota.is_stale else self._engine.queue.workload_entries():
            tree, rank = entry.workload.leaf.tree, entry.workload.rank
            ranks[tree] = min(ranks.get(tree, rank), rank)
        return ranks

    @cached_property
    def parked_workloads(self) -> list[WorkloadEntry]:
        return [each for each in self._engine.queue.workload_entries() if each.place is Place.UNSCHEDULABLE]
