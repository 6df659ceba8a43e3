"""Chooses the waiting pods and gangs to make room for."""

from collections.abc import Iterator, Sequence

from roadstead.migration.context import MigrationContext, Waiter
from roadstead.migration.cooldowns import Cooldowns
from roadstead.migration.defragmentation.search import MoveSearch, Solution
from roadstead.migration.jobs import By, Jobs
from roadstead.migration.survey import Survey
from roadstead.model.pod import Pod
from roadstead.preemption.ledger import EvictionState
from roadstead.queueing.entry import Place
from roadstead.queueing.queue import SchedulingQueue
from roadstead.settings.migration import DefragmentationSettings

_SEARCHES_PER_ROUND = 8


class DefragPlanner:
    def __init__(
        self,
        context: MigrationContext,
        settings: DefragmentationSettings,
        queue: SchedulingQueue,
        jobs: Jobs,
        cooldowns: Cooldowns,
    ) -> None:
        self._context = context
        self._settings = settings
        self._queue = queue
        self._jobs = jobs
        self._cooldowns = cooldowns
        # Those that earlier rounds found nothing for, while others have yet to have their turn.
        self.passed_over: set[str] = set()

    def plans(self, survey: Survey) -> list[tuple[str, Solution]]:
        """Inside a plan. No two of them need the same room or the same pod."""
        cluster = self._context.cluster
        found: list[tuple[str, Solution]] = []
        waiters = [each for each in self._waiters(survey) if each[0] not in self.passed_over]
        open_nodes = survey.destinations.uncordoned()
        for key, record in list(self._context.ledger.records.items()) if waiters else ():
            if record.state is EvictionState.LEAVING and (
                node := cluster.nodes.get(cluster.placed[key].node_name)
            ):
                # Its room needs no move to come free, but is no use to a pod that moves now.
                open_nodes[node.row] = False
                cluster.remove(key)
        hopeless: list[Sequence[Pod]] = []
        for name, pods in waiters:
            if len(found) + len(hopeless) >= _SEARCHES_PER_ROUND:
                return found
            self.passed_over.add(name)
            if any(_alike(pods, others) for others in hopeless):
                continue
            solution = MoveSearch(self._context, self._settings, survey, open_nodes).solve(pods)
            if solution is None:
                hopeless.append(pods)
                continue
            found.append((name, solution))
            for mover, room in solution.moves:
                survey.traffic.add(mover)
                cluster.remove(mover.key)
                cluster.place(room)
                open_nodes[cluster.nodes[mover.node_name].row] = False
            for placed in solution.placed:
                cluster.place(placed)
        self.passed_over.clear()
        return found

    def _waiters(self, survey: Survey) -> Iterator[Waiter]:
        """Higher priority first. A pod that has room held for it, by any policy, is already being helped."""
        cluster = self._context.cluster
        rejected = [
            entry
            for entry in self._queue.entries.values()
            if entry.reported and entry.place not in (Place.ASSUMED, Place.GATED)
        ]
        alone: list[Waiter] = [
            (entry.pod.key, [entry.pod]) for entry in sorted(rejected, key=lambda entry: entry.arrival)
        ]
        gangs = [each for each in self._context.waiting_gangs(None) if each[1]]
        for name, pods in sorted(gangs + alone, key=lambda each: -each[1][0].priority):
            if self._context.ledger.is_spent(name) or any(
                self._cooldowns.is_past_help(pod.key) for pod in pods
            ):
                continue
            if any(self._cooldowns.is_cooling_down(pod.key, urgent=True) for pod in pods):
                survey.held_back = True
            elif not self._jobs.count(By.BENEFICIARY, name) and not any(
                pod.terminating or pod.key in cluster.placed or cluster.claims_open_to(pod) for pod in pods
            ):
                yield name, pods


def _alike(pods: Sequence[Pod], others: Sequence[Pod]) -> bool:
    return len(pods) == len(others) and all(
        pod.namespace == other.namespace and pod.looks_like(other)
        for pod, other in zip(pods, others, strict=True)
    )
