"""The periodic rounds in which strategies propose moves, and the jobs that come of them."""

from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from roadstead.cluster.clock import Deadline
from roadstead.cluster.columns import Mask
from roadstead.migration import defragmentation
from roadstead.migration.context import MigrationContext
from roadstead.migration.cooldowns import Cooldowns
from roadstead.migration.defragmentation.planner import DefragPlanner
from roadstead.migration.destinations import Destinations
from roadstead.migration.jobs import Job, Jobs, Phase, Reason
from roadstead.migration.limits import Traffic
from roadstead.migration.measure import Measure
from roadstead.migration.order import Order
from roadstead.migration.preferences import Preferences
from roadstead.migration.register import Register
from roadstead.migration.reservations import reservable
from roadstead.migration.stays import Cause, Hindrance, Stay
from roadstead.migration.strategies import configured_strategies
from roadstead.migration.strategies.base import Strategy
from roadstead.migration.survey import Move, Survey
from roadstead.migration.turn import Turn
from roadstead.migration.workloads import Workloads
from roadstead.model.pod import Pod
from roadstead.placement.slots import PluginError
from roadstead.queueing.queue import SchedulingQueue
from roadstead_schemas.decisions import HeldRoom, Migration

# A round comes before its cycle's attempts, so it takes a second to see what became of a change.
_ROUNDS_PER_CHANGE = 2
_DRY_RUN = Hindrance(Cause.DRY_RUN, "the strategy is a dry run")


class Timer(Struct):
    """Rounds stop while nothing changes, and start again when something does."""

    next_ms: int = 0
    owed: int = _ROUNDS_PER_CHANGE
    # Set when the mere passing of time may let a later round do more.
    ticks_on: bool = False
    # The last round did not get through all that wait, so the next one only goes on with it.
    is_midway: bool = False

    def deadline(self) -> Deadline | None:
        is_wanted = self.owed or self.ticks_on or self.is_midway
        return Deadline(self.next_ms, periodic=not self.owed) if is_wanted else None


class SavedRounds(Struct, frozen=True):
    timers: dict[str, Timer] = {}
    streaks: dict[str, dict[str, int]] = {}
    passed_over: list[str] = []
    rehearsed: dict[str, list[str]] = {}
    tried: dict[str, dict[str, Hindrance]] = {}
    stays: dict[str, Stay] = {}


class Rounds:
    _BALANCING = "strategies"

    def __init__(
        self,
        context: MigrationContext,
        queue: SchedulingQueue,
        jobs: Jobs,
        register: Register,
        workloads: Workloads,
        order: Order,
        cooldowns: Cooldowns,
    ) -> None:
        self._context = context
        self._jobs = jobs
        self._register = register
        self._workloads = workloads
        self._order = order
        self._cooldowns = cooldowns
        self._preferences = Preferences(context)
        strategies = configured_strategies(context, jobs, workloads, self._preferences)
        self._strategies = {each.name: each for each in strategies}
        settings = context.settings.strategies.defragmentation
        self._planner = DefragPlanner(context, settings, queue, jobs, cooldowns) if settings else None
        self.timers = {self._BALANCING: Timer()} if self._strategies else {}
        if settings is not None:
            self.timers[defragmentation.NAME] = Timer()
        # For each pod, the strategies whose dry run has named it.
        self._rehearsed: dict[str, set[str]] = {}
        # For each strategy whose turn was cut short, the pods that it has tried in vain so far.
        self._tried: dict[str, dict[str, Hindrance]] = {}
        self.stays: dict[str, Stay] = {}

    def pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        self._preferences.pod_changed(old, new)
        if old is not None and new is None:
            self._rehearsed.pop(old.key, None)
            self.stays.pop(old.key, None)

    def note_change(self) -> None:
        for timer in self.timers.values():
            timer.owed = _ROUNDS_PER_CHANGE

    def hold_those_due(self) -> None:
        for name, timer in self.timers.items():
            if (deadline := timer.deadline()) and deadline.at_ms <= self._context.clock.now_ms:
                was_owed, timer.owed = timer.owed > 0, max(timer.owed - 1, 0)
                timer.ticks_on, timer.is_midway = timer.ticks_on and timer.is_midway, False
                (self._balance if name == self._BALANCING else self._defragment)(timer)
                timer.owed = max(timer.owed, int(was_owed and timer.is_midway))

    def cures(self, job: Job, pod: Pod) -> Mask | None:
        destinations = Destinations(self._context)
        if job.strategy is None:
            return destinations.anywhere()
        if job.beneficiary is not None:
            return destinations.uncordoned() if self._planner else None
        strategy = self._strategies.get(job.strategy)
        if strategy is None or strategy.dry_run or strategy.scope.objection(pod):
            return None
        if (curing := strategy.cures(pod)) is None:
            return None
        curing = curing & destinations.uncordoned() & strategy.scope.destinations()
        improving = self._measure().outlook(pod, strategy.term, curing).improving
        if strategy.urgent:
            return improving
        onward = self._cooldowns.onward(pod, improving)
        return onward if onward.any() else None

    def decided(self, decision: Migration, job: Job | None) -> None:
        if job is None:
            self._rehearsed.setdefault(decision.pod, set()).add(decision.strategy or "")
        elif not job.is_live:
            self.note_change()
            if job.strategy is not None and job.phase is not Phase.SUCCEEDED and not job.pod_gone:
                self._cooldowns.after_failure(job.pod)

    def save(self) -> SavedRounds:
        return SavedRounds(
            {name: replace(each) for name, each in self.timers.items()},
            {name: dict(each.streaks) for name, each in self._strategies.items() if each.streaks},
            sorted(self._planner.passed_over) if self._planner else [],
            {key: sorted(names) for key, names in self._rehearsed.items()},
            dict(self._tried),
            dict(self.stays),
        )

    def load(self, saved: SavedRounds) -> None:
        for name in self.timers.keys() & saved.timers.keys():
            self.timers[name] = replace(saved.timers[name])
        for name, strategy in self._strategies.items():
            strategy.streaks = dict(saved.streaks.get(name, {}))
        if self._planner:
            self._planner.passed_over = set(saved.passed_over)
        self._rehearsed = {key: set(names) for key, names in saved.rehearsed.items()}
        self._tried = {name: tried for name, tried in saved.tried.items() if name in self._strategies}
        self.stays = {key: stay for key, stay in saved.stays.items() if stay.strategy in self._strategies}

    def _balance(self, timer: Timer) -> None:
        timer.next_ms = self._context.after(self._context.settings.interval_seconds)
        earlier, self.stays = self.stays, {}
        if not self._context.cluster.nodes:
            return
        traffic, measure, proposed = self._traffic(), self._measure(), []
        with self._context.cluster.plan():
            survey = Survey(self._context, traffic, self._order, self._cooldowns)
            survey.foresee(self._jobs.live[name] for name in sorted(self._jobs.live))
            for name, strategy in self._strategies.items():
                tried = self._tried.pop(name, {})
                turn = Turn(self._context, survey, measure, strategy.aim, tried)
                proposed.append((strategy, self._moves_of(strategy, survey, turn)))
                self._note_stays(name, turn, earlier)
                if turn.is_cut_short:
                    self._tried[name] = turn.tried
                timer.owed = max(timer.owed, int(strategy.is_counting()))
                timer.ticks_on |= survey.held_back or turn.is_cut_short or bool(strategy.streaks or tried)
        for strategy, moves in proposed:
            for move in moves:
                self._announce(move, strategy.name, dry_run=strategy.dry_run)

    def _measure(self) -> Measure:
        """A dry run holds no other strategy back."""
        active = (each for each in self._strategies.values() if not each.dry_run)
        gauges = {each.term: gauge for each in active if (gauge := each.gauge())}
        return Measure(self._preferences.gauges() | gauges)

    def _moves_of(self, strategy: Strategy[Any], survey: Survey, turn: Turn) -> list[Move]:
        """A dry run leaves no trace for the strategies after it, and nor does one that a plugin fails."""
        first = len(survey.moves)
        with self._context.cluster.plan() as plan:
            try:
                strategy.propose(turn)
            except PluginError as error:
                self._context.outbox.warn(f"strategy {strategy.name} skipped a round: {error}")
                del survey.moves[first:]
                return []
            moves = survey.moves[first:]
            if strategy.dry_run:
                del survey.moves[first:]
                turn.staying += [(move.pod, move.message, _DRY_RUN) for move in moves]
            else:
                plan.commit()
        return moves

    def _note_stays(self, strategy: str, turn: Turn, earlier: dict[str, Stay]) -> None:
        """A pod is listed once, for the first strategy that would move it."""
        for pod, complaint, hindrance in turn.staying:
            since_ms = earlier[pod.key].since_wall_ms if pod.key in earlier else self._context.clock.wall_ms
            self.stays.setdefault(pod.key, Stay(strategy, pod.node_name, complaint, hindrance, since_ms))

    def _defragment(self, timer: Timer) -> None:
        context, settings = self._context, self._context.settings.strategies.defragmentation
        assert settings is not None
        assert self._planner is not None
        timer.next_ms = context.after(settings.interval_seconds)
        if not context.cluster.nodes:
            return
        survey = Survey(context, self._traffic(), self._order, self._cooldowns)
        try:
            with context.cluster.plan():
                plans = self._planner.plans(survey)
        except PluginError as error:
            context.outbox.warn(f"defragmentation skipped a waiting pod: {error}")
            return
        timer.is_midway = bool(self._planner.passed_over)
        timer.ticks_on |= survey.held_back
        for name, (placed, moves) in plans:
            holds = tuple(
                HeldRoom(pod.key, pod.node_name, **reservable(pod.allocations).as_fields()) for pod in placed
            )
            for index, (pod, room) in enumerate(moves):
                move = Move(pod, room, f"it makes room for {name} on node {pod.node_name}")
                about = {"beneficiary": name, "holds": None if index else holds}
                self._announce(move, defragmentation.NAME, dry_run=settings.dry_run, **about)

    def _traffic(self) -> Traffic:
        jobs = (job for job in self._jobs.live.values() if job.pod)
        return Traffic(self._context, self._workloads, jobs)

    def _announce(self, move: Move, strategy: str, *, dry_run: bool, **fields: Any) -> None:
        pod, room, message = move
        if dry_run and strategy in self._rehearsed.get(pod.key, ()):
            return
        name = f"{strategy}-{self._context.outbox.seq + 1}"
        while name in self._jobs.all or name in self._register.requests:
            name += "x"
        phase, reason = (Phase.ABORTED, Reason.DRY_RUN) if dry_run else (Phase.PENDING, Reason.CREATED)
        places = {"source": pod.node_name, "node": room.node_name, **room.allocations.as_fields()}
        self._register.announce(
            name, pod.key, phase, reason, uid=pod.uid, message=message, strategy=strategy, **places, **fields
        )
