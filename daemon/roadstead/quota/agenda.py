"""Keeps each workload's place in its pending queue, and the time when it next needs attention."""

import re

from roadstead.cluster.clock import Clock, Deadline
from roadstead.queueing.heap import KeyHeap
from roadstead.quota.books import Books
from roadstead.quota.pending import Item
from roadstead.quota.roles import likeness_of
from roadstead.quota.seating import Seating
from roadstead.quota.workload import JOB, Obstacle, Workload
from roadstead.settings.quota import QuotaSettings

_AT_ONCE = -1
_AMOUNTS = re.compile(r"\b[0-9]+[a-zA-Z]{0,2}\b")


class Agenda:
    def __init__(self, settings: QuotaSettings, books: Books, seating: Seating, clock: Clock) -> None:
        self._settings = settings
        self._books = books
        self._seating = seating
        self._clock = clock
        self._timers, self._idle_retries = KeyHeap(), KeyHeap()
        # The admitted workloads whose pods are not all ready, where that matters.
        self.unready: set[str] = set()

    @property
    def blocks_admission(self) -> bool:
        waiting = self._settings.wait_for_pods_ready
        return bool(self.unready) and waiting is not None and waiting.block_admission

    def deadline(self) -> Deadline | None:
        firsts = [first[0] for heap in (self._timers, self._idle_retries) if (first := heap.peek())]
        return Deadline(max(min(firsts), self._clock.now_ms), periodic=not self._timers) if firsts else None

    def pop_due(self) -> list[str]:
        return [
            key for heap in (self._timers, self._idle_retries) for key in heap.pop_due(self._clock.now_ms)
        ]

    def update(self, workload: Workload) -> bool:
        """Returns whether there is any reason left to keep the workload."""
        past, terms, now = workload.history, workload.terms, self._clock.now_ms
        if workload.members or terms.declared:
            past.empty_since_ms = None
        elif workload.is_lone or not terms.size or not (workload.seats or _has_a_past(workload)):
            return False
        elif past.empty_since_ms is None:
            past.empty_since_ms = now
        past.short_since_ms = _since(past.short_since_ms, now, is_so=_is_short(workload))
        if terms.patience_ms is not None or past.waiting_since_ms is not None:
            self._watch_patience(workload)
        if terms.must_get_ready or self.unready:
            self._watch_readiness(workload)
        obstacle = obstacle_of(workload)
        self._place(workload, obstacle)
        due_ms = _AT_ONCE if owes_a_decision(workload, obstacle) else self._next_deadline(workload)
        self._unschedule(workload)
        if due_ms is not None:
            is_idle = past.retries_idly and due_ms == past.not_before_ms and not past.evicted
            (self._idle_retries if is_idle else self._timers).push(workload.key, due_ms)
        return True

    def forget(self, workload: Workload) -> None:
        self._unschedule(workload)
        self._mark_unready(workload.key, unready=False)

    def rollback_ms(self, workload: Workload) -> int | None:
        since_ms = workload.history.short_since_ms
        timeout_ms = workload.terms.timeout_ms or round(self._settings.gang_timeout_seconds * 1000)
        return None if since_ms is None else since_ms + timeout_ms

    def readiness_ms(self, workload: Workload) -> int | None:
        past, waiting = workload.history, self._settings.wait_for_pods_ready
        if past.unready_since_ms is None or waiting is None:
            return None
        seconds = waiting.timeout_seconds
        if past.was_ready and waiting.recovery_timeout_seconds is not None:
            seconds = waiting.recovery_timeout_seconds
        return past.unready_since_ms + round(seconds * 1000) if seconds else None

    def expiry_ms(self, workload: Workload) -> int | None:
        since_ms = workload.history.empty_since_ms
        return None if since_ms is None else since_ms + round(self._settings.replacement_wait_seconds * 1000)

    def overdue_ms(self, workload: Workload) -> int | None:
        past, patience_ms = workload.history, workload.terms.patience_ms
        if past.overdue or past.waiting_since_ms is None or patience_ms is None:
            return None
        return past.waiting_since_ms + patience_ms

    def _unschedule(self, workload: Workload) -> None:
        self._timers.discard(workload.key)
        if self._idle_retries:
            self._idle_retries.discard(workload.key)

    def _watch_patience(self, workload: Workload) -> None:
        past, patience_ms, now = workload.history, workload.terms.patience_ms, self._clock.now_ms
        waits = patience_ms is not None and bool(workload.waiting)
        since_ms = past.waiting_since_ms = _since(past.waiting_since_ms, now, is_so=waits)
        past.overdue &= since_ms is not None and now >= since_ms + (patience_ms or 0)

    def _next_deadline(self, workload: Workload) -> int | None:
        times = (self.rollback_ms(workload), self.readiness_ms(workload), self.expiry_ms(workload))
        wakings = (workload.history.not_before_ms, self.overdue_ms(workload))
        return min((each for each in (*times, *wakings) if each is not None), default=None)

    def _place(self, workload: Workload, obstacle: Obstacle | None) -> None:
        leaf = workload.leaf
        if leaf is None:
            return
        before, changed = leaf.pending.head(), False
        if obstacle is None and workload.wanted and not workload.history.evicted:
            changed = leaf.pending.put(item_of(workload))
        else:
            leaf.pending.remove(workload.key)
            if workload.reserved:
                self._seating.reserve(workload, {})
        if leaf.pending.head() != before or (changed and before == workload.key):
            self._books.wake(leaf.tree)

    def _watch_readiness(self, workload: Workload) -> None:
        past = workload.history
        watched = workload.terms.must_get_ready and bool(workload.seats) and not past.evicted
        unready = watched and len(workload.ready) < workload.terms.size
        past.was_ready |= watched and not unready
        past.unready_since_ms = _since(past.unready_since_ms, self._clock.now_ms, is_so=unready)
        self._mark_unready(workload.key, unready=unready)

    def _mark_unready(self, key: str, *, unready: bool) -> None:
        blocked = self.blocks_admission
        (self.unready.add if unready else self.unready.discard)(key)
        if blocked and not self.unready:
            for tree in self._books.trees:
                self._books.wake(tree)


def item_of(workload: Workload) -> Item:
    past, terms = workload.history, workload.terms
    order = (not workload.holds_quota, -past.priority, past.queued_ms, past.uid or "", past.arrival)
    likeness: object = workload.key
    if not (workload.holds_quota or workload.seats or terms.role_sizes or past.false_starts):
        sets = tuple((likeness_of(each.template), each.size) for each in terms.sets)
        shapes = tuple(sorted(workload.waiting_shapes.items()))
        # One that has never been refused gets an attempt of its own, so that it is told why it waits.
        likeness = (workload.namespace, past.priority, workload.wanted, sets, shapes, bool(past.told))
    else:
        likeness = (likeness, workload.wanted, len(workload.waiting))
    if past.overdue:
        likeness = (likeness, "overdue")
    return Item(workload.key, order, likeness, workload.namespace, past.not_before_ms is not None)


def obstacle_of(workload: Workload) -> Obstacle | None:
    if workload.terms.obstacle is not None:
        return workload.terms.obstacle
    if workload.history.deactivated:
        return Obstacle("queue", "it was deactivated, as its pods did not get ready in time too often")
    if lacking := workload.lacking:
        size = len(workload.seats) + workload.wanted
        return Obstacle("members", f"only {size - lacking} of the {size} pods that it needs exist")
    for role, size in workload.terms.role_sizes.items() if not workload.seats else ():
        present = sum(count for (own, _), count in workload.waiting_shapes.items() if own == role)
        if present < size:
            return Obstacle("members", f"only {present} of the {size} pods that task {role!r} needs exist")
    return None


def gist_of(short: str, message: str) -> str:
    """A workload is told again only when this changes."""
    return f"{short} {_AMOUNTS.sub('', message)}"


def untold(workload: Workload, obstacle: Obstacle | None) -> Obstacle | None:
    obstacle = obstacle or workload.terms.notice
    if obstacle is None or not obstacle.short or workload.history.evicted:
        return None
    waits = workload.waiting or (workload.terms.sets and not workload.seats)
    return obstacle if waits and gist_of(*obstacle) != workload.history.told else None


def has_untold_surplus(workload: Workload) -> bool:
    """A Job's surplus is a replacement that has come early, which is no news."""
    past = workload.history
    if len(workload.waiting) <= len(past.told_surplus) or past.evicted or workload.terms.kind == JOB:
        return False
    return bool(workload.seats) and not workload.wanted


def owes_a_decision(workload: Workload, obstacle: Obstacle | None) -> bool:
    past = workload.history
    drains = bool(workload.terms.drain and workload.seats and not past.evicted)
    news = untold(workload, obstacle) is not None or has_untold_surplus(workload)
    return past.owes_evictions or past.owes_admit or drains or news


def _is_short(workload: Workload) -> bool:
    """Whether it has been admitted, and yet may not be whole on nodes."""
    terms, past = workload.terms, workload.history
    if not workload.seats or past.evicted or past.settled or len(workload.running) >= terms.size:
        return False
    if past.unlaunched:
        return True
    if terms.sets and past.succeeded:
        # A Job that runs in waves has shown that its pods do not need each other.
        return False
    return workload.occupied + len(workload.waiting) >= terms.size


def _has_a_past(workload: Workload) -> bool:
    past = workload.history
    return bool(past.succeeded or past.timeouts or past.rollbacks) and not past.ticket.final


def _since(since_ms: int | None, now_ms: int, *, is_so: bool) -> int | None:
    return None if not is_so else now_ms if since_ms is None else since_ms
