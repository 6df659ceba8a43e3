"""Who gets a reservation, when it moves or lapses, and who is woken for the room that it leaves idle."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from roadstead.backfill.estimates import Estimates
from roadstead.backfill.overtaking import Overtaking, Started
from roadstead.backfill.reservations import Reservation, Reservations
from roadstead.backfill.search import Search, Start
from roadstead.backfill.waiters import Option, Waiter, Waiters, name_of
from roadstead.cluster.changes import NODE_CORDONED, NODE_TOPICS, Change, Topic
from roadstead.cluster.claims import ClaimKind
from roadstead.cluster.clock import Deadline
from roadstead.cluster.context import Context
from roadstead.cluster.controller import Controller
from roadstead.model.pod import Pod
from roadstead.model.shape import LOWEST_PRIORITY
from roadstead.placement.slots import PluginError
from roadstead.queueing.entry import Entry, Verdict, Wake, WorkloadEntry
from roadstead.queueing.queue import SchedulingQueue
from roadstead.quota.controller import Quota
from roadstead.samples import Sample
from roadstead.topology.domains import is_usable
from roadstead.wire.times import spell_time, time_at, unix_ms
from roadstead.workloads.denials import Cause
from roadstead.workloads.model import POD, Workload
from roadstead.workloads.stated_times import stated_wait_ms
from roadstead_schemas import Decision
from roadstead_schemas.decisions import Admit, HeldSeat, Reserve

_MAX_STANDING = 32
# Beyond the first, reservations may hold this share of the nodes that a waiter could use.
_MAX_SHARE = 1 / 4
# Of one review, in pods and nodes looked at. Each of those delays the next review by a millisecond.
_MAX_EFFORT, _EFFORT_PER_OPTION = 20_000, 20
# When short work is served first, the rest waits for a reservation for twice its length more, up to this.
_MAX_DEFERRAL_MS = 6 * 3_600_000
_SPOILING = frozenset(
    {Topic.NODE_DELETED, Topic.NODE_ALLOCATABLE, Topic.NODE_LABELS, Topic.NODE_TAINTS, NODE_CORDONED}
)
_HELPING = NODE_TOPICS - {Topic.NODE_DELETED} | {Topic.POD_DELETED, Topic.POD_SHRUNK}
_POD_ADDED, _POD_DELETED = Topic.POD_ADDED, Topic.POD_DELETED


class _Schedule(Struct):
    """On the clock's `now_ms`."""

    # When the first waiter has waited long enough. None while nothing waits.
    eligible_ms: int | None = None
    review_ms: int | None = None
    rests_until_ms: int = 0
    # By waiter that was found nothing, when it is next looked at.
    retries: dict[str, int] = {}


class _Saved(Struct, frozen=True):
    schedule: _Schedule
    starts: dict[str, Started]
    # Each with its expiry and its leavers.
    reservations: list[tuple[Reserve, int, list[str]]]


class Backfill(Controller):
    name = "backfill"
    topics = _SPOILING | _HELPING | {Topic.POD_ADDED}

    def __init__(self, context: Context, queue: SchedulingQueue, quota: Quota) -> None:
        run_times = quota.store.run_times
        self._context, self._settings = context, context.settings.backfill
        self._cluster, self._clock = context.cluster, context.clock
        self._queue, self._quota, self._run_times = queue, quota, run_times
        self.waiters = Waiters(context, queue, quota)
        self.reservations = Reservations(context, quota, run_times, self.waiters)
        self.estimates = Estimates(context, quota, run_times, self.waiters, self.reservations)
        self._standing = self.reservations.standing
        self._overtaking = Overtaking(context, queue, quota.workloads)
        self._schedule = _Schedule()
        # What has happened on reserved nodes since the last cycle.
        self._changes: list[Change] = []
        self._effort = 0
        # After a search in vain, a waiter waits as long again.
        self._retry_ms = max(round(self._settings.reserve_after_seconds * 1000), 1000)
        self._loaded: _Saved | None = None
        self._outcomes = Counter(dict.fromkeys(("started", "moved", "withdrawn"), 0))

    # Events and decisions

    def committed(self, entry: Entry) -> None:
        """An attempt on it has been committed."""
        if entry.verdict is Verdict.REJECTED and self._settings.reservations:
            schedule, at_ms = self._schedule, self._eligible_ms(Waiter.of(entry))
            if schedule.eligible_ms is None or at_ms < schedule.eligible_ms:
                schedule.eligible_ms = at_ms
        if not self._standing:
            return
        if isinstance(entry, WorkloadEntry) and entry.workload.assignments:
            self.reservations.count_in(entry.workload)
        if entry.key in self._standing and (
            entry.verdict is Verdict.BOUND or not self.waiters.find(entry.key)
        ):
            self._outcomes["started"] += 1
            self._end(entry.key)

    def cluster_changed(self, change: Change) -> None:
        if self._schedule.eligible_ms is None and not self._standing:
            return
        if change.topic is _POD_ADDED and self._overtaking.note(change.new):
            self._want_review()
        elif change.topic is _POD_DELETED and change.old.key not in self._cluster.placed:
            # A pod that is still there has only been seen bound, in place of its Bind's allocations.
            self._overtaking.starts.pop(change.old.key, None)
        elif change.topic is Topic.NODE_ADDED:
            for reservation in self._standing.values():
                self._expire(reservation)
        if self._standing and self._reserving(change.node_name):
            self._changes.append(change)

    def adopt(self, decision: Decision) -> None:
        if self._standing:
            self._changes.clear()
            self._end_the_needless()
            for workload in (
                self._quota.workloads.by_name.get(decision.workload, ()) if type(decision) is Admit else ()
            ):
                self.reservations.count_in(workload)
        if isinstance(decision, Reserve) and self._settings.reservations:
            self.reservations.adopt(decision)

    # Cycles

    def deadline(self) -> Deadline | None:
        """Only a change elsewhere makes a review matter, so it keeps no replay going. An expiry does."""
        review_ms = self._schedule.review_ms
        if not self._standing:
            return None if review_ms is None else Deadline(review_ms, periodic=True)
        if self._changes or any(map(self._is_outdated, self._standing.values())):
            return Deadline(0)
        expires_ms = min(one.expires_ms for one in self._standing.values())
        at_ms = max(expires_ms - self._clock.wall_ms + self._clock.now_ms, self._schedule.rests_until_ms)
        return Deadline(min(at_ms, at_ms if review_ms is None else review_ms))

    def act(self) -> None:
        self._catch_up()
        schedule, now_ms, first_effort = self._schedule, self._clock.now_ms, self._cluster.effort
        if now_ms < schedule.rests_until_ms:
            return
        self._effort = 0
        for reservation in sorted(self._standing.values(), key=lambda one: self._rank(one.holder)):
            if reservation.expires_ms <= self._clock.wall_ms and reservation.holder.key in self._standing:
                self._renew(reservation)
        if schedule.review_ms is not None and schedule.review_ms <= now_ms:
            self._review()
        if effort := self._effort + self._cluster.effort - first_effort:
            schedule.rests_until_ms = now_ms + effort
        if schedule.review_ms is not None:
            schedule.review_ms = max(schedule.review_ms, schedule.rests_until_ms)

    # Snapshots

    def settle(self) -> None:
        """Before a snapshot: take in what has happened, and hold the room just as a restored engine will."""
        self._catch_up()
        self._hold(self._saved_reservations())

    def save(self) -> _Saved:
        schedule = msgspec.structs.replace(self._schedule, retries=dict(self._schedule.retries))
        return _Saved(schedule, dict(self._overtaking.starts), self._saved_reservations())

    def load(self, saved: Any) -> None:
        self._loaded = msgspec.convert(saved, _Saved, from_attributes=True)

    def end_restore(self) -> None:
        """Once the workloads are back."""
        if (saved := self._loaded) is not None and self._settings.reservations:
            self._hold(saved.reservations)
            self._schedule = msgspec.structs.replace(saved.schedule, retries=dict(saved.schedule.retries))
            self._overtaking.starts = dict(saved.starts)
        self._loaded = None

    def samples(self) -> Iterable[Sample]:
        text = "Pods and workloads that hold a reservation."
        yield Sample("roadstead_advance_reservations", "gauge", text, (), {(): len(self._standing)})
        outcomes = {(outcome,): count for outcome, count in self._outcomes.items()}
        text = "Reservations whose holder started, that moved, or that were withdrawn."
        yield Sample("roadstead_advance_reservation_outcomes_total", "counter", text, ("outcome",), outcomes)

    def _saved_reservations(self) -> list[tuple[Reserve, int, list[str]]]:
        return [(one.decision, one.expires_ms, sorted(one.leavers)) for one in self._standing.values()]

    def _hold(self, saved: list[tuple[Reserve, int, list[str]]]) -> None:
        for decision, expires_ms, leavers in saved:
            if (reservation := self.reservations.adopt(decision)) is not None:
                reservation.expires_ms, reservation.leavers = expires_ms, set(leavers)

    # Keeping up with the cluster

    def _catch_up(self) -> None:
        self._end_the_needless()
        for key, reservation in self._standing.items():
            # Its rank is read anew, as a restored queue gets its times after the reservations are back.
            reservation.holder = self.waiters.find(key) or reservation.holder
            if reservation.terms != (terms := self.reservations.terms_of(reservation.holder.work)):
                reservation.terms = terms
                self._expire(reservation)
        changes, self._changes = self._changes, []
        for change in changes:
            for reservation in self._reserving(change.node_name):
                if self._spoils(change, reservation):
                    self._expire(reservation)
        self._wake_for([change for change in changes if change.topic in _HELPING])

    def _is_outdated(self, reservation: Reservation) -> bool:
        holder = self.waiters.find(reservation.holder.key)
        if holder is None or not self.waiters.is_next(holder):
            return True
        return self.reservations.terms_of(holder.work) != reservation.terms

    def _end_the_needless(self) -> None:
        for key, reservation in list(self._standing.items()):
            holder = self.waiters.find(key)
            is_another = holder is not None and _uid_of(holder) != reservation.decision.uid
            if holder is None or is_another or not self.waiters.is_next(holder):
                self._end(key)

    def _end(self, key: str) -> None:
        self.reservations.end(key)
        self._want_review()

    def _expire(self, reservation: Reservation) -> None:
        reservation.expires_ms = min(reservation.expires_ms, self._clock.wall_ms)

    def _reserving(self, node_name: str) -> list[Reservation]:
        node = self._cluster.claimed_nodes.get(node_name)
        owners = {one.owner for one in node.claims.values() if one.kind is ClaimKind.ADVANCE} if node else ()
        return [self._standing[key] for key in sorted(owners)]

    def _spoils(self, change: Change, reservation: Reservation) -> bool:
        if change.topic is Topic.NODE_CONDITIONS:
            # Topology goes by readiness, even where no taint follows it.
            return not is_usable(self._cluster.claimed_nodes[change.node_name])
        if change.topic is not _POD_ADDED:
            return change.topic in _SPOILING
        pod, node = self._cluster.placed.get(change.new.key), self._cluster.claimed_nodes[change.node_name]
        if pod is None or all(node.room(name, LOWEST_PRIORITY) >= 0 for name, _ in pod.shape.demand):
            return False
        return not self.reservations.ends_by(self._run_times.work_of(pod), reservation.expires_ms)

    def _wake_for(self, changes: list[Change]) -> None:
        """Hints count reserved room as used, so they are asked again without it for those that may pass."""
        cluster, queue = self._cluster, self._queue
        helped: dict[Entry, Change] = {}
        with cluster.plan():
            for change in changes:
                node = cluster.claimed_nodes.get(change.node_name)
                for key in (
                    [key for key, one in node.claims.items() if one.kind is ClaimKind.ADVANCE] if node else ()
                ):
                    cluster.release(key)
                helped |= dict.fromkeys(queue.unschedulable.helped_by(change), change)
        for entry, change in helped.items():
            if self.reservations.passed_by(Waiter.of(entry).work):
                queue.wake(entry, Wake(self._clock.wall_ms, change.topic, change.node_name))
        for entry in queue.in_flight.flights if changes else ():
            if entry.verdict is Verdict.REJECTED and self.reservations.passed_by(Waiter.of(entry).work):
                queue.activate(entry.key)

    # Reviews

    def _want_review(self) -> None:
        schedule = self._schedule
        if schedule.eligible_ms is not None:
            at_ms = max(schedule.eligible_ms, schedule.rests_until_ms)
            schedule.review_ms = at_ms if schedule.review_ms is None else min(at_ms, schedule.review_ms)

    def _eligible_ms(self, waiter: Waiter) -> int:
        stated_ms = stated_wait_ms(waiter.work, self._cluster.objects)
        default_ms = round(self._settings.reserve_after_seconds * 1000) + _deferral_ms(waiter)
        return waiter.since_ms + (stated_ms or default_ms)

    def _rank(self, waiter: Waiter) -> tuple[int, int, str]:
        return -waiter.priority, self._eligible_ms(waiter), waiter.key

    def _review(self) -> None:
        schedule, now_ms = self._schedule, self._clock.now_ms
        ranked = sorted((self._rank(waiter), waiter) for waiter in self.waiters)
        self._effort += len(ranked)
        retries = {w.key: at_ms for _, w in ranked if (at_ms := schedule.retries.get(w.key, 0)) > now_ms}
        later = [rank[1] for rank, _ in ranked if rank[1] > now_ms]
        examined, earlier = list[str](), list[Reservation]()
        for rank, waiter in ranked:
            self._wake_if_unbound(waiter)
            if rank[1] <= now_ms and waiter.key not in self._standing and waiter.key not in retries:
                if self._effort > _MAX_EFFORT:
                    # The rest have their turn next, and so these must stand back.
                    retries |= dict.fromkeys(examined, now_ms + self._retry_ms)
                    later.append(now_ms)
                    break
                examined.append(waiter.key)
                if not self._consider(waiter, earlier):
                    retries[waiter.key] = now_ms + self._retry_ms
            if waiter.key in self._standing:
                earlier.append(self._standing[waiter.key])
        schedule.eligible_ms = min((rank[1] for rank, _ in ranked), default=None)
        schedule.review_ms, schedule.retries = min((*later, *retries.values()), default=None), retries
        if not ranked:
            self._overtaking.starts.clear()

    def _wake_if_unbound(self, waiter: Waiter) -> None:
        """No event tells that a workload is now expected to be short, or has the better share."""
        work = waiter.work
        was_held_back = isinstance(work, Workload) and work.status.reported
        if was_held_back and was_held_back.cause == Cause.Reserved.name and self._standing:
            entry = self._queue.find(waiter.key)
            if (
                entry
                and self._quota.hints.is_withheld_from(entry)
                and (len(self.reservations.passed_by(work)) == len(self._standing))
            ):
                self._queue.activate(waiter.key)

    def _consider(self, waiter: Waiter, earlier: list[Reservation]) -> bool:
        """False if a search was made in vain."""
        if len(earlier) >= _MAX_STANDING or not (self._cluster.nodes and self.waiters.is_next(waiter)):
            return True
        self._effort += len(self._overtaking.starts) // 16
        if not (rivals := self._overtaking.rivals_of(waiter)):
            return True
        try:
            options = [one for one in self._options(waiter) if self._leaves_enough(one, earlier)]
            if not any(self._overtaking.took_room(pod, waiter, options) for pod in rivals if options):
                return True
            start = self._search(waiter, options, earlier)
        except PluginError:
            return False
        if start is None or start.due_ms <= self._clock.wall_ms:
            return False
        self._reserve(waiter, start, earlier)
        return True

    def _options(self, waiter: Waiter) -> list[Option]:
        options = self.waiters.options(waiter.work)
        self._effort += sum(_EFFORT_PER_OPTION + option.group.needed for option in options)
        return options

    def _leaves_enough(self, option: Option, earlier: list[Reservation]) -> bool:
        nodes, usable = self._cluster.nodes, np.logical_or.reduce([kind.nodes for kind in option.kinds])
        held = sum(name in nodes and bool(usable[nodes[name].row]) for one in earlier for name in one.nodes)
        return not held or held + option.group.needed <= _MAX_SHARE * int(np.count_nonzero(usable))

    def _search(self, waiter: Waiter, options: list[Option], earlier: list[Reservation]) -> Start | None:
        """Beside the reservations of those that come before it, and in place of all others."""
        with self.reservations.lifted(one for one in self._standing.values() if one not in earlier):
            for one in earlier:
                if one.holder.leaf is not None:
                    self._quota.cache.charge(one.holder.leaf, one.usage, 1)
            search = Search(self._context, self._quota.planner, self._run_times, waiter)
            start = search.soonest(options)
        self._effort += search.effort
        return start

    def _renew(self, reservation: Reservation) -> None:
        holder, rank = self.waiters.find(reservation.holder.key), self._rank(reservation.holder)
        assert holder is not None
        earlier = [one for one in self._standing.values() if self._rank(one.holder) < rank]
        try:
            start = self._search(holder, self._options(holder), earlier) if self._cluster.nodes else None
        except PluginError:
            start = None
        if start is None:
            self._withdraw(holder, "its reservation has lapsed, as its room is not expected to come free")
        elif start.due_ms <= self._clock.wall_ms and reservation.due_ms <= _made_ms(reservation):
            self._withdraw(holder, "its reservation has lapsed, as it did not start when its room was free")
        else:
            self._outcomes["moved"] += 1
            self._reserve(holder, start, earlier)

    # Decisions

    def _reserve(self, waiter: Waiter, start: Start, earlier: list[Reservation]) -> None:
        placements = start.proposal.placements
        nodes = {placement.pod.node_name for placement in placements}
        for other in [one for key, one in self._standing.items() if key != waiter.key and one not in earlier]:
            if not nodes.isdisjoint(other.nodes) or len(self._standing) >= _MAX_STANDING + (
                waiter.key in self._standing
            ):
                self._withdraw(
                    other.holder, f"its reservation went to {name_of(waiter.work)}, which comes first"
                )
        self._issue(
            waiter,
            due=time_at(start.due_ms),
            message=f"room on {len(nodes)} node(s) is reserved for it, and due by {spell_time(start.due_ms)}",
            flavors={name: dict(each) for name, each in (start.proposal.flavors or {}).items() if each},
            held=tuple(
                HeldSeat(one.pod_set, one.pod.node_name, **one.pod.allocations.as_fields())
                for one in placements
            ),
        )

    def _withdraw(self, holder: Waiter, message: str) -> None:
        self._outcomes["withdrawn"] += 1
        self._issue(holder, due=None, message=message)
        self._schedule.retries[holder.key] = self._clock.now_ms + self._retry_ms
        self._want_review()

    def _issue(self, waiter: Waiter, **fields: Any) -> None:
        work = waiter.work
        kind, queue = (POD, None) if isinstance(work, Pod) else (work.spec.kind, work.queue or None)
        about = {"workload": name_of(work), "kind": kind, "uid": _uid_of(waiter), "queue": queue}
        self.reservations.adopt(self._context.outbox.issue(Reserve, **about, **fields))


def _uid_of(waiter: Waiter) -> str | None:
    return waiter.work.uid if isinstance(waiter.work, Pod) else waiter.work.spec.uid


def _deferral_ms(waiter: Waiter) -> int:
    return min(2 * waiter.length_ms, _MAX_DEFERRAL_MS)


def _made_ms(reservation: Reservation) -> int:
    return unix_ms(datetime.fromisoformat(reservation.decision.at))
