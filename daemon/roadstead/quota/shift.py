"""One cycle's work for quota: the trees that are awake, served side by side in order of rank."""

import heapq
from collections.abc import Callable

from roadstead.queueing.entry import Entry
from roadstead.quota.books import Books, Tree
from roadstead.quota.desk import Desk, Flight
from roadstead.quota.policy import Service
from roadstead.quota.workload import Rank


class Shift:
    def __init__(self, books: Books, desk: Desk, budget: int) -> None:
        self._books = books
        self._desk = desk
        self._budget = budget
        self._trees: list[Tree] = []
        self._turns: list[tuple[Rank, str, Tree, Service]] = []
        self._flights: list[Flight] = []

    def serve_before(self, entry: Entry | None, spread_changes: Callable[[], None]) -> bool:
        """Give their verdicts to the workloads that come before this pod, or to all.

        Returns False if the cycle has had its share of workloads first.
        """
        if not self._turns and not self._books.awake:
            return True
        rank = (-entry.pod.priority, entry.queued_ms, entry.arrival) if entry else None
        while self._has_turn_before(rank):
            if self._budget <= 0:
                return False
            _, _, tree, service = heapq.heappop(self._turns)
            before = self._desk.output
            self._resume(tree, service)
            # A blocked head is tried first in every cycle, so it must not use up the share of the others.
            self._budget -= self._desk.output != before
            spread_changes()
        spread_changes()
        return True

    def _has_turn_before(self, rank: Rank | None) -> bool:
        while awake := self._books.awake:
            for tree in sorted(awake, key=lambda each: each.name):
                del awake[tree]
                tree.in_flight, tree.recalled = True, False
                self._trees.append(tree)
                self._resume(tree, tree.policy.serve(tree, self._desk))
        return bool(self._turns) and (rank is None or self._turns[0][0] < rank)

    def close(self) -> None:
        """Deciding is over. What was not served waits for the next cycle."""
        for _, _, tree, service in self._turns:
            service.close()
            tree.recalled = True
        self._turns = []
        self._flights, self._desk.flights = self._desk.flights, []

    def finish(self) -> None:
        """End the flights. A workload that missed a flush goes back to the heap."""
        for leaf, key, denial in self._flights:
            leaf.tree.recalled |= leaf.pending.give_back(key, denial.wait, alone=denial.alone)
        for tree in self._trees:
            tree.in_flight = False
            if tree.recalled:
                self._books.wake(tree)

    def _resume(self, tree: Tree, service: Service) -> None:
        rank = next(service, None)
        if rank is not None:
            heapq.heappush(self._turns, (rank, tree.name, tree, service))
