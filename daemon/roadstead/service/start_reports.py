"""Picks the estimated starts that are news, for a bridge to write as Events."""

from collections.abc import Iterator
from itertools import islice

import anyio

from roadstead.backfill.estimates import Estimate
from roadstead.backfill.waiters import key_of
from roadstead.engine import Engine
from roadstead.model.pod import Pod
from roadstead.wire.reports import StartReport
from roadstead.workloads.model import POD, Workload
from roadstead.workloads.stated_times import Work

_PAUSE_SECONDS = 5
# Estimating takes at most this share of the daemon's time.
_MAX_SHARE = 0.01
_MAX_REPORTS = 500
# A start is told again when it has moved by a minute, and by a quarter of the wait that is left.
_LEAST_SHIFT_MS = 60_000
# The API server forgets an Event after an hour.
_REMINDER_MS = 1_800_000


class StartReports:
    def __init__(self, engine: Engine) -> None:
        self._backfill, self._queue, self._clock = engine.parts.backfill, engine.queue, engine.parts.clock
        self._due_at = 0.0
        # By key in the scheduling queue, what was last told and when.
        self._told: dict[str, tuple[Estimate, int]] = {}

    def take(self) -> list[StartReport]:
        if (began := anyio.current_time()) < self._due_at:
            return []
        holders = (one.holder.work for one in self._backfill.reservations.standing.values())
        waiting = (one.workload for one in self._queue.workload_entries() if not one.workload.assignments)
        works: list[Work] = list({key_of(work): work for work in (*holders, *waiting)}.values())
        self._told = {key: self._told[key] for key in map(key_of, works) if key in self._told}
        reports = list(islice(self._news(works), _MAX_REPORTS))
        self._due_at = began + max(_PAUSE_SECONDS, (anyio.current_time() - began) / _MAX_SHARE)
        return reports

    def _news(self, works: list[Work]) -> Iterator[StartReport]:
        for work, estimate in zip(works, self._backfill.estimates.of(works), strict=True):
            told = self._told.get(key_of(work))
            if (told is None or self._is_outdated(*told, estimate)) and (subject := _subject_of(work)):
                self._told[key_of(work)] = estimate, self._clock.wall_ms
                yield StartReport(*subject, estimate.message)

    def _is_outdated(self, old: Estimate, told_ms: int, new: Estimate) -> bool:
        now_ms = self._clock.wall_ms
        if now_ms >= told_ms + _REMINDER_MS or old.is_reserved != new.is_reserved:
            return True
        if bool(old.guessed) != bool(new.guessed):
            return True
        if old.start_ms is None or new.start_ms is None:
            return old.why_not != new.why_not
        return abs(new.start_ms - old.start_ms) > max(_LEAST_SHIFT_MS, (old.start_ms - now_ms) // 4)


def _subject_of(work: Work) -> tuple[str, str, str | None] | None:
    if isinstance(work, Workload) and work.spec.is_job:
        return work.spec.kind, work.spec.name, work.spec.uid
    pod = work if isinstance(work, Pod) else next((one.pod for one in work.waiting.values()), None)
    return (POD, pod.key, pod.uid) if pod else None
