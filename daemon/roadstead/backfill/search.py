"""Finds the nodes and the quota that will be free soonest for one waiter.

A count gives the earliest time that could do. The pods that end by then are removed in a plan, and the group
placer has the last word; if its rules refuse, later times are tried.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from roadstead.backfill.forecast import Forecast
from roadstead.backfill.waiters import Option, Waiter, name_of
from roadstead.cluster.claims import Claim, ClaimKind
from roadstead.cluster.context import Context
from roadstead.model.pod import Pod
from roadstead.placement.group import NoRoom, Placement
from roadstead.placement.likeness import likeness_of
from roadstead.placement.room import NO_VICTIMS
from roadstead.quota.planner import Planner
from roadstead.workloads.model import Workload
from roadstead.workloads.proposals import Proposal
from roadstead.workloads.run_times import RunTimes
from roadstead.workloads.stated_times import Work, samples_of

# Of trying later times, in the units of `Cluster.effort`.
_MAX_EFFORT = 50_000
_LEAST_OVERRUN_MS = 3_600_000


class Start(NamedTuple):
    # Unix time.
    due_ms: int
    proposal: Proposal


class Ends:
    """When running work is expected to end, as far as one waiter may count on that.

    Work that overruns is given up on after an hour, or after twice what the waiter had waited by then if that
    is longer. So a pod that never ends idles room only for a while, and yet a long wait outlasts any run.
    """

    def __init__(self, context: Context, run_times: RunTimes, since_ms: int) -> None:
        clock = context.clock
        self._run_times, self._now_ms = run_times, clock.wall_ms
        self._since_ms = since_ms + clock.wall_ms - clock.now_ms
        self._horizon_ms = round(context.settings.backfill.horizon_seconds * 1000)
        self._known: dict[Work, int | None] = {}

    def of(self, work: Work) -> int | None:
        if work not in self._known:
            self._known[work] = self._find(work)
        return self._known[work]

    def _find(self, work: Work) -> int | None:
        if (end := self._run_times.end_of(work)) is None:
            return None
        overrun_ms = min(max(_LEAST_OVERRUN_MS, 2 * (end.planned_ms - self._since_ms)), self._horizon_ms)
        at_ms = min(end.expected_ms, end.planned_ms + overrun_ms)
        return at_ms if 0 < at_ms - self._now_ms <= self._horizon_ms else None


class Search:
    """It changes nothing. Whatever is claimed or charged when it begins is taken to stay."""

    def __init__(self, context: Context, planner: Planner, run_times: RunTimes, waiter: Waiter) -> None:
        self._cluster, self._now_ms = context.cluster, context.clock.wall_ms
        self._planner, self._run_times, self._waiter = planner, run_times, waiter
        self._ends = Ends(context, run_times, waiter.since_ms)
        self._forecast = Forecast(self._cluster, self._now_ms, self._release_of)
        may_preempt = isinstance(waiter.work, Pod) or waiter.work.spec.may_preempt
        self._below = planner.preempts_below(samples_of(waiter.work)) if may_preempt else NO_VICTIMS

    @property
    def effort(self) -> int:
        return self._forecast.effort

    def soonest(self, options: Sequence[Option]) -> Start | None:
        starts = filter(None, map(self._start_with, options))
        return min(starts, key=lambda start: start.due_ms, default=None)

    def _start_with(self, option: Option) -> Start | None:
        quota_ms = self._when_quota_fits(option)
        if quota_ms is None or (booking := self._forecast.soonest(option.kinds)) is None:
            return None
        leavers, first_ms = self._leavers(option), max(quota_ms, booking.at_ms)
        ends = [at_ms for at_ms, _ in leavers]
        times = sorted({first_ms, *(at_ms for at_ms in ends if at_ms > first_ms)})
        found: dict[int, list[Placement] | None] = {}

        def fits(at_ms: int) -> bool:
            found[at_ms] = self._place(option, [key for _, key in leavers[: bisect_right(ends, at_ms)]])
            return found[at_ms] is not None

        # The first time nearly always does, and each later one costs more than the last.
        limit, refused, index = self._cluster.effort + _MAX_EFFORT, -1, 0
        while not fits(times[index]):
            if index == len(times) - 1 or self._cluster.effort > limit:
                return None
            refused, index = index, min(2 * index + 1, len(times) - 1)
        due_ms = times[bisect_left(times, True, refused + 1, index, key=fits)]
        return Start(due_ms, Proposal(found[due_ms] or (), option.flavors, waits=True))

    def _when_quota_fits(self, option: Option) -> int | None:
        leaf = self._waiter.leaf
        if leaf is None or leaf.has_room(option.usage):
            return self._now_ms
        admitted: list[Workload] = [listing[-1] for other in leaf.tree.leaves for listing in other.admitted]
        self._forecast.effort += len(admitted)
        ending = sorted((at_ms, one.key, one) for one in admitted if (at_ms := self._ends.of(one)))
        with self._cluster.plan():
            for at_ms, _, workload in ending:
                assert workload.leaf is not None
                self._planner.cache.charge(workload.leaf, workload.usage, -1)
                if leaf.has_room(option.usage):
                    return at_ms
        return None

    def _leavers(self, option: Option) -> list[tuple[int, str]]:
        """The pods that will end, each after the time from which that makes room for a member."""
        useful_ms: dict[int, int] = {}
        for kind in option.kinds:
            for row in np.flatnonzero(kind.nodes).tolist():
                if (after := self._forecast.timeline(row).after_taking(kind.demand)) is not None:
                    useful_ms[row] = min(after.at_ms, useful_ms.get(row, after.at_ms))
        states = self._cluster.table.states
        return sorted(
            (max(release[0], from_ms), pod.key)
            for row, from_ms in useful_ms.items()
            for pod in states[row].pods.values()
            if (release := self._release_of(pod))
        )

    def _place(self, option: Option, gone: list[str]) -> list[Placement] | None:
        cluster = self._cluster
        with cluster.plan():
            vacated = list(dict.fromkeys(cluster.placed[key].node_name for key in reversed(gone)))
            for key in gone:
                cluster.remove(key)
            self._steer(option, vacated)
            placements = self._planner.placer.place(option.group)
        return None if isinstance(placements, NoRoom) else placements

    def _steer(self, option: Option, vacated: list[str]) -> None:
        """The placer tries a pod's claim first, and room that has yet to come free is cheapest to hold."""
        cluster, untried = self._cluster, dict[str, list[str]]()
        for _, pod in option.group.members:
            placer = self._planner.placer.placer_for(pod)
            if (names := untried.get(likeness := likeness_of(pod))) is None:
                names = untried[likeness] = vacated[::-1]
            while names and not isinstance(placed := placer.place_on(pod, cluster.nodes[names[-1]]), Pod):
                names.pop()
            if names and isinstance(placed, Pod):
                cluster.claim(Claim(ClaimKind.ADVANCE, placed))

    def _release_of(self, holder: Pod | Claim) -> tuple[int, str] | None:
        if isinstance(holder, Claim):
            return None
        work = self._run_times.work_of(holder)
        at_ms = self._ends.of(work) or (self._now_ms if self._could_evict(holder, work) else None)
        return None if at_ms is None else (at_ms, name_of(work))

    def _could_evict(self, pod: Pod, work: Work) -> bool:
        """Its own attempt will, once the rest of its room is free. Queued work is left to its policy."""
        both_queued = all(isinstance(one, Workload) and one.policy for one in (work, self._waiter.work))
        return pod.priority < self._below and not both_queued
