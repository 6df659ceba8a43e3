"""One cycle's turns for workloads: the trees that are awake, served side by side in order of rank."""

import heapq
from collections.abc import Callable

from roadstead.engine.assembly import Assembly
from roadstead.engine.cycle import Cycle
from roadstead.placement.slots import PluginError
from roadstead.queueing.entry import Place, PodEntry, Verdict, Wake
from roadstead.quota.policy import FoundT, Service
from roadstead.workloads.denials import Cause, Denial
from roadstead.workloads.model import Rank, Workload
from roadstead.workloads.proposals import Result
from roadstead.workloads.tree import Leaf, Tree


class AdmissionCycle:
    """Which workload is next depends on what the one before it was given, so each is popped in its turn."""

    def __init__(self, parts: Assembly, cycle: Cycle) -> None:
        self._parts, self._cycle = parts, cycle
        self._queue, self._quota, self._cache = parts.queue, parts.quota, parts.quota.cache
        self._turns: list[tuple[Rank, str, Tree, Service]] = []
        self._last_committed: Workload | None = None

    def serve_before(self, entry: PodEntry | None) -> None:
        """The workloads that come before this pod, or all, until the cycle has had its share of work."""
        if self._turns or self._queue.ready or self._cache.awake:
            rank = entry.rank if entry else None
            while self._cycle.has_room(self._parts.cluster.effort) and self._has_turn_before(rank):
                _, _, tree, service = heapq.heappop(self._turns)
                self._resume(tree, service)
                self._parts.spread_changes()
                self._parts.commit.subject = self._last_committed

    def close(self) -> None:
        """What was not served waits for the next cycle."""
        for _, _, tree, service in self._turns:
            service.close()
            self._cache.awake[tree] = None

    # For the policies

    @property
    def blocks_admission(self) -> bool:
        return self._quota.store.blocks_admission

    def head(self, leaf: Leaf) -> Workload | None:
        if not leaf.is_active:
            return None
        first, hints = leaf.pending.first(), self._quota.hints
        if not leaf.pending.is_strict:
            due = hints.first_due(leaf)
            first = min(first, due, key=leaf.pending.rank_of) if first and due else first or due
        elif first is not None and first.place is not Place.ACTIVE:
            first = first if first.place is Place.UNSCHEDULABLE and hints.is_due(first) else None
        return first.workload if first else None

    def take(self, leaf: Leaf) -> None:
        if (workload := self.head(leaf)) is not None:
            self.commit(workload, self._guarded(workload, lambda: self._parts.attempts.attempt(workload)))

    def assess(self, workload: Workload, find: Callable[[], FoundT]) -> FoundT:
        self._parts.commit.subject = workload
        return find()

    def attempt(self, workload: Workload, find: Callable[[], Result]) -> Result:
        return self._guarded(workload, lambda: self._parts.attempts.conclude(workload, find))

    def commit(self, workload: Workload, result: Result) -> None:
        assert workload.leaf is not None
        self._parts.commit.subject = self._last_committed = workload
        entry = workload.leaf.pending.entries[workload.queue_key]
        if entry.place is Place.UNSCHEDULABLE:
            entry.note(Wake(self._parts.clock.wall_ms, "QuotaChanged", workload.leaf.name))
        self._queue.pop_workload(entry)
        self._cycle.attempts_left -= 1
        self._parts.commit.commit(entry, result)
        if entry.verdict is Verdict.UNDECIDED:
            # It has been admitted, and any further pods of its own may follow at once.
            self._queue.done(entry)
        else:
            self._cycle.workloads.append(entry)

    def _guarded(self, workload: Workload, find: Callable[[], Result]) -> Result:
        """A plugin that fails costs this one attempt."""
        try:
            return self.assess(workload, find)
        except PluginError as error:
            self._parts.outbox.warn(f"the attempt on {workload.spec.name} will be retried: {error}")
            return Denial(Cause.Failed, detail=str(error))

    def _has_turn_before(self, rank: Rank | None) -> bool:
        cache, ready = self._cache, self._queue.ready
        if ready:
            cache.awake |= {cache.tree_of[pending]: None for pending in ready if pending in cache.tree_of}
            ready.clear()
        if cache.awake:
            served = {tree for _, _, tree, _ in self._turns}
            for tree in sorted(cache.awake.keys() - served, key=lambda tree: tree.name):
                del cache.awake[tree]
                self._resume(tree, self._quota.policies[tree.policy].serve(tree, self, self._quota.planner))
        return bool(self._turns) and (rank is None or self._turns[0][0] < rank)

    def _resume(self, tree: Tree, service: Service) -> None:
        if (rank := next(service, None)) is not None:
            heapq.heappush(self._turns, (rank, tree.name, tree, service))
