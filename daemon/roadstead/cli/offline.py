"""Answers from files or from a journal, with no daemon."""

import sys
from collections.abc import Sequence
from datetime import date, datetime
from pathlib import Path

from msgspec.structs import replace

from roadstead.cli.options import Config, fail, parsed, settings_from, warn
from roadstead.engine import Engine
from roadstead.explain.answers import DryRun, Explanation, UsageTable
from roadstead.explain.dry_run import dry_run
from roadstead.explain.history import History
from roadstead.explain.listing_answers import WorkloadPage
from roadstead.explain.pods import explain_pod
from roadstead.explain.ranking import BindWatch
from roadstead.explain.usage import usage_table
from roadstead.explain.workloads import Wanted, WorkloadListing
from roadstead.journal import JournalError, is_journal, read_journal
from roadstead.manifests import ManifestError, read_events
from roadstead.queueing.pausable import at_once
from roadstead.replay.moments import moment_ms, parse_moment
from roadstead.replay.player import Timeline
from roadstead.replay.simulation import Observer, Simulation
from roadstead.service.time_travel import TimeTravel
from roadstead.wire.times import time_at
from roadstead_schemas import Decision
from roadstead_schemas.meta import Object


class _Recorder(Observer):
    def __init__(self) -> None:
        self.history = History()

    def decided(self, decisions: list[Decision]) -> None:
        self.history.note(decisions)


class Offline:
    def __init__(
        self, files: list[Path], at: str | None, seq: int | None, config: Config, policy: str | None
    ) -> None:
        self._files, self._seq, self._config, self._policy = files, seq, config, policy
        self._at = parsed("--at", parse_moment, at) if at else None

    def explain(self, key: str, node: str) -> Explanation:
        watch = BindWatch(key, node)
        engine, history = self._open(key, watch)
        return explain_pod(engine, history, key, node=node, scores=watch.scores)

    def dry_run(self, manifests: Sequence[Object]) -> DryRun:
        return dry_run(self._open("", BindWatch(""))[0], manifests)

    def usage(self, first: date | None, last: date | None) -> UsageTable:
        return usage_table(self._open("", BindWatch(""))[0], first, last)

    def workloads(self, wanted: Wanted, limit: int | None) -> tuple[WorkloadPage, datetime]:
        """With the time that it is of."""
        engine = self._open("", BindWatch(""))[0]
        page = at_once(WorkloadListing(engine, wanted).page(0, limit or sys.maxsize, lambda: True))
        return page, time_at(engine.view.clock.wall_ms)

    def _open(self, key: str, watch: BindWatch) -> tuple[Engine, History]:
        try:
            if any(path.is_dir() and is_journal(path) for path in self._files):
                return self._from_journal(key, watch)
            return self._from_files(watch)
        except (JournalError, ManifestError) as error:
            fail(str(error))

    def _from_journal(self, key: str, watch: BindWatch) -> tuple[Engine, History]:
        if len(self._files) > 1:
            fail("a journal is read alone, without other files")
        if self._config or self._policy:
            warn("a journal is read under its own configuration; `replay` tries another")
        time_travel = TimeTravel(read_journal(self._files[0]), watch.attach, warn)
        at_ms = None if self._at is None else moment_ms(self._at, time_travel.first_time_ms())
        return time_travel.at(at_ms, self._seq, key)

    def _from_files(self, watch: BindWatch) -> tuple[Engine, History]:
        if self._seq:
            fail("--seq needs a journal; for files, use --at")
        settings = replace(settings_from(self._config, self._policy), take_every_pod=True, require_sync=False)
        timeline = Timeline(read_events(self._files, warn, settings=settings))
        until_ms = None if self._at is None else moment_ms(self._at, timeline.start_ms)
        if until_ms is not None and until_ms < timeline.start_ms:
            fail(f"--at {self._at} is before the first event")
        simulation = Simulation(settings, start_ms=timeline.start_ms)
        simulation.observers.append(recorder := _Recorder())
        watch.attach(simulation.engine)
        timeline.play(simulation, warn, until_ms)
        simulation.run_out(until_ms)
        return simulation.engine, recorder.history
