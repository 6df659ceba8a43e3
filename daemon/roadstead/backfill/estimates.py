"""When each waiting pod and workload should start. Asking changes no decision.

The waiters are booked in order, each at the first time that the counts of nodes and quota have room for it. A
waiter pushes back those after it only in what it had to wait for itself, so a queue that is at its own limit
does not delay the estimates of others.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, count
from math import inf
from typing import NamedTuple

from roadstead.backfill.forecast import Booking, Forecast, Release, Timeline
from roadstead.backfill.reservations import Reservations
from roadstead.backfill.waiters import Option, Waiter, Waiters, key_of, name_of
from roadstead.cluster.claims import Claim, ClaimKind
from roadstead.cluster.context import Context
from roadstead.model.pod import Pod
from roadstead.placement.slots import PluginError
from roadstead.queueing.entry import Entry
from roadstead.queueing.heap import KeyHeap
from roadstead.queueing.pausable import Pausable, at_once, slices
from roadstead.quota.controller import Quota
from roadstead.wire.times import spell_time
from roadstead.workloads.amounts import Usage, total
from roadstead.workloads.run_times import RunTimes
from roadstead.workloads.stated_times import Work
from roadstead.workloads.status import Unadmitted
from roadstead.workloads.tree import Leaf, Queue

# In pods and nodes looked at. Estimates that cost more than a little are kept for a millisecond for each ten.
_MAX_EFFORT, _LITTLE_EFFORT, _EFFORT_PER_WAITER = 200_000, 2_000, 50
_MAX_AWAITED = 3
# A question that has spent its time on other things still gets so many bookings.
_SPARE_BOOKINGS = 20


class Estimate(NamedTuple):
    # Unix time, or None and why not.
    start_ms: int | None = None
    why_not: str = ""
    is_reserved: bool = False
    # The pods and workloads that must end before it can start, the last to end first.
    awaited: tuple[str, ...] = ()
    # Running work that it waits for, if only through others, and whose length is a guess.
    guessed: str = ""

    @property
    def message(self) -> str:
        if self.start_ms is None:
            return f"no start can be estimated, as {self.why_not}"
        start = spell_time(-(-self.start_ms // 1000) * 1000)
        names = " and ".join(filter(None, (", ".join(self.awaited[:-1]), *self.awaited[-1:])))
        after = f", once {names} {'have' if self.awaited[1:] else 'has'} ended"
        verb = "may" if self.guessed else "should"
        when = "its reservation is due by" if self.is_reserved else f"it {verb} start at about"
        doubt = f"; that is a guess, as it is not known how long {self.guessed} will run"
        return f"{when} {start}" + (after if self.awaited else "") + (doubt if self.guessed else "")


_TOO_LARGE = Estimate(why_not="it would not fit even if nothing else ran")
_ENDLESS = Estimate(why_not="it waits for work whose end is not known")
_NOT_BY_AMOUNTS = Estimate(why_not="running work leaves enough free for it, so it waits for something else")
_NOT_FORECAST = Estimate(why_not="this kind of wait is not forecast")
_FAR_BACK = Estimate(why_not="too much is ahead of it")
_OUT_OF_TIME = Estimate(why_not="the time allowed ran out on the work ahead of it")
_STALE = Estimate(why_not="the queues have just changed")


class Estimates:
    def __init__(
        self,
        context: Context,
        quota: Quota,
        run_times: RunTimes,
        waiters: Waiters,
        reservations: Reservations,
    ) -> None:
        self._context, self._quota, self._waiters = context, quota, waiters
        self._new_schedule = partial(_Schedule, context, quota, run_times, waiters, reservations)
        self._pass: _Pass | None = None

    def of(self, works: Iterable[Work]) -> list[Estimate]:
        """For pending pods and for workloads that wait. One call for a page costs as much as for one."""
        works = self._as_queued(works)
        if self._quota.is_stale or not works:
            return [_STALE] * len(works)
        current = self._current_pass()
        while current.advance():
            pass
        return [self._find(work, current) for work in works]

    def within(self, works: Iterable[Work], has_time: Callable[[], bool]) -> Pausable[list[Estimate | None]]:
        """As `of`, but None for those that the time did not reach. The next call goes on from there."""
        works = self._as_queued(works)
        if self._quota.is_stale or not works:
            return [_STALE] * len(works)
        current = self._current_pass()
        for work in works:
            while not self._has_reached(current, work):
                # The time is for bookings. Putting the waiters in order must come first, however many wait.
                if current.known and not has_time():
                    break
                if not (current.read_ahead() or current.advance()):
                    break
                yield
        return [self._find(work, current) if self._has_reached(current, work) else None for work in works]

    def of_one(self, work: Work, has_time: Callable[[], bool]) -> Estimate:
        """As `within`, with no pause."""
        late = count()
        [estimate] = at_once(self.within([work], lambda: has_time() or next(late) < _SPARE_BOOKINGS))
        return estimate or _OUT_OF_TIME

    def _has_reached(self, current: "_Pass", work: Work) -> bool:
        key = key_of(work)
        return current.is_complete or key in current.known or self._waiters.find(key) is None

    def _as_queued(self, works: Iterable[Work]) -> list[Work]:
        of_pod = self._quota.workloads.of_pod
        return [of_pod.get(one.key, one) if isinstance(one, Pod) else one for one in works]

    def _current_pass(self) -> "_Pass":
        if self._pass is None or self._pass.is_outdated:
            self._pass = _Pass(self._context, self._quota, self._new_schedule(), self._waiters.entries())
        return self._pass

    def _find(self, work: Work, current: "_Pass") -> Estimate:
        if self._waiters.find(key_of(work)) is not None:
            return current.known.get(key_of(work)) or Estimate(why_not="it has only just begun to wait")
        if isinstance(work, Pod):
            is_preempting = (claim := self._context.cluster.claims.get(work.key)) and claim.awaits_victims
        else:
            is_preempting = work.status.state is Unadmitted.PREEMPTING
        return (
            Estimate(why_not="it waits for the pods in its place to leave")
            if is_preempting
            else _NOT_FORECAST
        )


class _Pass:
    """How far a schedule has got, and for how long it holds."""

    def __init__(self, context: Context, quota: Quota, schedule: "_Schedule", entries: list[Entry]) -> None:
        self._clock, self._table, self._quota = context.clock, context.cluster.table, quota
        self._began_ms, self._layout = context.clock.elapsed_ms, self._table.layout
        self._schedule, self._entries = schedule, len(entries)
        self._bookings = schedule.book_all(entries)
        self._unread_rows = list(range(len(self._table.states)))
        self.known, self.is_complete = schedule.known, False

    @property
    def is_outdated(self) -> bool:
        cost = self._schedule.effort + (0 if self.is_complete else self._entries)
        kept_ms = cost // 10 if cost > _LITTLE_EFFORT else 0
        return self._clock.elapsed_ms >= self._began_ms + kept_ms or not (self.is_complete or self._can_go_on)

    def advance(self) -> bool:
        """Does a little more. Returns whether there may be more to do."""
        if not self._can_go_on:
            return False
        self.is_complete = next(self._bookings, True) is True
        return not self.is_complete

    def read_ahead(self) -> bool:
        """Reads one more node, since the first booking might otherwise read them all at once."""
        if not (self._unread_rows and self._can_go_on and self._schedule.effort < _MAX_EFFORT // 2):
            return False
        self._schedule.read_node(self._unread_rows.pop())
        return True

    @property
    def _can_go_on(self) -> bool:
        """The forecast knows nodes by their rows."""
        return self._layout == self._table.layout and not self._quota.is_stale


class _Way(NamedTuple):
    at_ms: int
    option: Option
    nodes: Booking
    queues: dict[Queue, Timeline]


class _Schedule:
    """The bookings so far. The engine may take steps between two."""

    def __init__(
        self,
        context: Context,
        quota: Quota,
        run_times: RunTimes,
        waiters: Waiters,
        reservations: Reservations,
    ) -> None:
        self._cluster, self._now_ms = context.cluster, context.clock.wall_ms
        self._workloads, self._run_times = quota.workloads, run_times
        self._waiters, self._standing = waiters, reservations.standing
        self._ends = _Ends(quota, run_times, reservations)
        self._guessed = self._ends.guessed
        self._forecast = Forecast(
            self._cluster, self._now_ms, self._ends.release_of, self._guessed, _MAX_EFFORT
        )
        self._queues: dict[Queue, Timeline] = {}
        # For a strict queue, the estimate of the last that has been booked.
        self._last: dict[Leaf, Estimate] = {}
        # By key in the scheduling queue.
        self.known: dict[str, Estimate] = {}

    @property
    def effort(self) -> int:
        return self._forecast.effort

    def read_node(self, row: int) -> None:
        self._forecast.timeline(row)

    def book_all(self, entries: list[Entry]) -> Pausable[None]:
        order = yield from self._in_order(entries)
        for key in order:
            self._forecast.effort += 1
            if self.effort > _MAX_EFFORT and key not in self._standing:
                self.known[key] = _FAR_BACK
            elif (waiter := self._waiters.find(key)) is not None:
                self.known[key] = self._estimate(waiter)
            yield

    def _estimate(self, waiter: Waiter) -> Estimate:
        try:
            estimate = self._book(waiter)
        except PluginError as error:
            estimate = Estimate(why_not=f"its attempts fail: {error}")
        if waiter.leaf is not None and waiter.leaf.pending.is_strict:
            self._last[waiter.leaf] = estimate
        return estimate

    def _in_order(self, entries: list[Entry]) -> Pausable[Iterator[str]]:
        """Holders first. The others get turns by priority and age, which each queue deals in its order."""
        holders, turns, numbers = KeyHeap(), KeyHeap(), count()
        lines: defaultdict[Leaf, KeyHeap] = defaultdict(KeyHeap)
        line_of: dict[str, KeyHeap] = {}
        for some in slices(entries):
            for waiter in self._waiters.among(some):
                key, leaf = waiter.key, waiter.leaf
                if key in self._standing:
                    holders.push(key, self._standing[key].due_ms)
                    continue
                turns.push(key, -waiter.priority, waiter.since_ms, waiter.turn, next(numbers))
                if leaf is not None:
                    line_of[key] = lines[leaf]
                    lines[leaf].push(key, *leaf.pending.rank_of(leaf.pending.entries[key]))
            yield
        dealt = (turns.pop() for _ in range(len(turns)))
        return chain(holders, (line_of[key].pop() if key in line_of else key for key in dealt))

    def _book(self, waiter: Waiter) -> Estimate:
        if (held := self._standing.get(waiter.key)) is not None:
            names = self._awaited_by(waiter.key)
            guessed = self._pass_on(waiter, map(self._guessed.get, names))
            self._book_quota(waiter, self._quota_for(waiter.leaf, held.usage) or {}, held.usage, held.due_ms)
            return Estimate(max(held.due_ms, self._now_ms), "", True, names[:_MAX_AWAITED], guessed)
        last = self._last.get(waiter.leaf) if waiter.leaf else None
        if last is not None and last.start_ms is None:
            return Estimate(why_not="its queue is StrictFIFO, and one ahead of it has no estimate")
        options = self._waiters.options(waiter.work) if self._cluster.nodes else []
        options = list(map(self._waiters.in_domains, options))
        self._forecast.effort += sum(_EFFORT_PER_WAITER + option.group.needed for option in options)
        ways = filter(None, (self._way(waiter, option) for option in options))
        if (way := min(ways, key=lambda way: way.at_ms, default=None)) is None:
            if not any(self._could_ever_fit(waiter, option) for option in options):
                return _TOO_LARGE
            return _FAR_BACK if self.effort > _MAX_EFFORT else _ENDLESS
        grounds = (last, *way.queues.values(), *way.nodes.timelines.values())
        guessed = self._pass_on(waiter, (each.guessed for each in grounds if each))
        start_ms = max(way.at_ms, last.start_ms or 0 if last else 0)
        awaited = [each.awaited for each in way.queues.values() if each.at_ms == way.at_ms and each.awaited]
        if way.nodes.at_ms == way.at_ms:
            awaited += way.nodes.awaited
            self._forecast.book(
                way.nodes._replace(at_ms=start_ms),
                name_of(waiter.work),
                self._ends.end_after(waiter, start_ms),
            )
        binding = {queue: each for queue, each in way.queues.items() if each.at_ms == way.at_ms}
        self._book_quota(waiter, binding, way.option.usage, start_ms)
        if start_ms <= self._now_ms:
            return _NOT_BY_AMOUNTS
        return Estimate(start_ms, awaited=tuple(dict.fromkeys(awaited))[:_MAX_AWAITED], guessed=guessed)

    def _pass_on(self, waiter: Waiter, guesses: Iterable[str | None]) -> str:
        """If its start rests on a guess, so does its end."""
        guessed = self._guessed[name_of(waiter.work)] = next(filter(None, guesses), "")
        return guessed

    def _way(self, waiter: Waiter, option: Option) -> _Way | None:
        queues = self._quota_for(waiter.leaf, option.usage)
        if queues is None or (nodes := self._forecast.soonest(option.kinds)) is None:
            return None
        return _Way(max([nodes.at_ms, *(each.at_ms for each in queues.values())]), option, nodes, queues)

    def _could_ever_fit(self, waiter: Waiter, option: Option) -> bool:
        leaf = waiter.leaf
        within_quota = leaf is None or all(
            amount <= leaf.capacity(pair) for pair, amount in option.usage.items()
        )
        return within_quota and all(self._forecast.capacity(kind) >= kind.pods for kind in option.kinds)

    def _awaited_by(self, key: str) -> tuple[str, ...]:
        held, nodes = self._standing[key], self._cluster.nodes
        works = [self._workloads.by_key[key] for key in held.leavers & self._workloads.by_key.keys()]
        works = [
            one
            for one in works
            if one.admission and held.holder.leaf and not held.holder.leaf.has_room(held.usage)
        ]
        pods = (pod for name in held.nodes & nodes.keys() for pod in nodes[name].pods.values())
        ends = {
            (self._ends.end_of(work), name_of(work)) for work in (*works, *map(self._run_times.work_of, pods))
        }
        in_time = sorted(
            (at_ms, name) for at_ms, name in ends if at_ms is not None and at_ms <= held.expires_ms
        )
        return tuple(name for _, name in reversed(in_time))

    # Quota

    def _quota_for(self, leaf: Leaf | None, usage: Usage) -> dict[Queue, Timeline] | None:
        """Each queue that limits it, as it would be afterwards."""
        timelines = {}
        for queue in leaf.path if leaf else ():
            limited = {pair: amount for pair, amount in usage.items() if queue.capacity(pair) < inf}
            if limited:
                if (after := self._timeline_of(queue).after_taking(limited)) is None:
                    return None
                timelines[queue] = after
        return timelines

    def _book_quota(
        self, waiter: Waiter, timelines: dict[Queue, Timeline], usage: Usage, start_ms: int
    ) -> None:
        ends_ms = self._ends.end_after(waiter, start_ms)
        release = None if ends_ms is None else self._ends.release(ends_ms, waiter.work, usage)
        for queue, timeline in timelines.items():
            self._forecast.effort += len(timeline.releases) // 100
            self._queues[queue] = timeline.with_release(release)

    def _timeline_of(self, queue: Queue) -> Timeline:
        """What a queue below it does not lend counts as if it did."""
        if queue not in self._queues:
            below = list(queue.walk())
            admitted = [listing[-1] for each in below if isinstance(each, Leaf) for listing in each.admitted]
            used, kept = total(one.usage for one in admitted), total(each.held for each in below[1:])
            pairs = {pair for each in queue.path for pair in each.ceiling if queue.capacity(pair) < inf}
            free = {pair: int(queue.capacity(pair)) + kept.get(pair, 0) - used.get(pair, 0) for pair in pairs}
            releases = [
                self._ends.release(at_ms, one, one.usage)
                for one in admitted
                if (at_ms := self._ends.end_of(one))
            ]
            self._forecast.effort += len(admitted)
            self._queues[queue] = Timeline(self._now_ms, free, sorted(releases, key=lambda each: each[:2]))
        return self._queues[queue]


class _Ends:
    """When running and booked work ends. It is apart from the schedule, so that the two form no cycle."""

    def __init__(self, quota: Quota, run_times: RunTimes, reservations: Reservations) -> None:
        self._workloads, self._run_times, self._standing = quota.workloads, run_times, reservations.standing
        self._known: dict[Work, int | None] = {}
        # By name, the work whose end rests on a guess, and the running work that the guess is about.
        self.guessed: dict[str, str] = {}

    def release(self, at_ms: int, work: Work, usage: Usage) -> Release:
        return Release(at_ms, name_of(work), usage, self.guessed.get(name_of(work), ""))

    def release_of(self, holder: Pod | Claim) -> tuple[int, str] | None:
        if isinstance(holder, Claim) and holder.kind is ClaimKind.ADVANCE:
            held = self._standing[holder.owner]
            work, at_ms = held.holder.work, self.end_after(held.holder, held.due_ms)
        else:
            owner = self._workloads.by_key.get(holder.owner) if isinstance(holder, Claim) else None
            work = owner or self._run_times.work_of(holder.pod if isinstance(holder, Claim) else holder)
            at_ms = self.end_of(work)
        return None if at_ms is None else (at_ms, name_of(work))

    def end_of(self, work: Work) -> int | None:
        if work not in self._known:
            self._known[work] = end.expected_ms if (end := self._run_times.end_of(work)) else None
            if end and end.is_guess:
                self.guessed[name_of(work)] = name_of(work)
        return self._known[work]

    def end_after(self, waiter: Waiter, start_ms: int) -> int | None:
        length_ms = self._run_times.length_ms(waiter.work)
        return None if length_ms is None else start_ms + length_ms
