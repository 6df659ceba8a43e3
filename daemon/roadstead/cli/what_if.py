"""Turns the flags of `roadstead replay` into a run, and into the other run that it is compared with."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from roadstead.cli.options import Quota, fail, settings_from, warn, with_quota
from roadstead.cli.summaries import file_names
from roadstead.explain.words import listed
from roadstead.journal import JournalError, is_journal
from roadstead.manifests import Located, read_events
from roadstead.placement.catalog import policy_named
from roadstead.replay.comparison import Side, of_unknown_length
from roadstead.replay.moments import Moment
from roadstead.replay.overrides import Effect, MisplacedQuota, Override, Overrides, node_warnings
from roadstead.replay.rearranging import rearranged
from roadstead.replay.recording import causes_in, read_recording, shows_outcomes
from roadstead.replay.run import Run
from roadstead.replay.saving import exportable, save_lines
from roadstead.replay.simulation import Observer
from roadstead.settings import Settings
from roadstead.wire import InvalidFieldError
from roadstead.wire.times import time_at


@dataclass(frozen=True, slots=True)
class Question:
    """The flags that say what to run."""

    files: list[Path]
    config: list[Path]
    policy: str | None
    quota: Quota
    against: list[Path]
    override: list[Path]
    repack: bool
    without_node: list[str]

    @property
    def rearranges(self) -> bool:
        return self.repack or bool(self.without_node)


class WhatIf:
    """Its methods raise ManifestError, SpanError and InvalidFieldError."""

    def __init__(self, question: Question, run: Run, since: Moment | None) -> None:
        self._question, self._run = question, run
        self._other = _other_settings(question.against) if question.against else None
        self._settings = with_quota(settings_from(question.config, question.policy), question.quota)
        # What really happened, for a journal.
        self._recorded: Side | None = None
        self._misplaced: MisplacedQuota | None = None
        self._endless: list[str] = []
        is_of_journal = any(path.is_dir() and is_journal(path) for path in question.files)
        self._as_given = self._read_journal(since) if is_of_journal else self._read_files(since)
        self.overrides: list[Override] = []
        self._events = self._without_overrides = self._rearranged(self._as_given)
        if question.override:
            overrides = Overrides(question.override, self._settings, warn)
            overridden, self.overrides = overrides.apply(list(self._as_given))
            self._events = self._rearranged(overridden)
            if self._run.span_ms:
                # Nothing is known of the work that came after a recording, nor of when its last pods ended.
                self._run = replace(self._run, until=self._run.until or time_at(self._run.span_ms[1]))

    def export(self, path: Path) -> None:
        save_lines(exportable(self._events, None if self._recorded else self._run.until), path)

    def play(self, observer: Observer) -> None:
        self._run.play(self._events, self._settings, warn, observer)

    def compare(self, observer: Observer) -> list[Side]:
        """The run, after the one to compare it with if there is one."""
        question, run, settings = self._question, self._run, self._settings
        policy = _policy_name(settings, question.config, question.quota)
        name = self._name(policy, question.override)
        if question.override and not self._other:
            before, after = run.tally_both(self._without_overrides, self._events, settings, warn, observer)
            self._endless = of_unknown_length(before, after) if run.span_ms else []
            return [Side(self._name(policy, []), before), Side(name, after)]
        totals = run.tally(self._events, settings, warn, observer)
        if self._other:
            other = self._name(self._other[0], question.override)
            baseline = run.tally(self._events, self._other[1], _ignore)
            return [Side(other + " (--against)" * (other == name), baseline), Side(name, totals)]
        if self._recorded:
            return [self._recorded, Side(f"{name}, replayed", totals)]
        if question.rearranges:
            return [
                Side(f"{policy}, as it is", run.tally(self._as_given, settings, _ignore)),
                Side(name, totals),
            ]
        return [Side(name, totals)]

    def warnings(self) -> Iterator[str]:
        """Of what did not do as its user will have meant. Call it after the run."""
        yield from self._misplaced.warnings() if self._misplaced else ()
        if self.overrides and all(each.effect is Effect.UNCHANGED for each in self.overrides):
            yield "--override changes nothing: the input has the same objects already"
        if self.overrides:
            yield from node_warnings(self._as_given, self.overrides)
        if self._endless:
            yield f"the recording has no run time for {listed(self._endless)}, so each runs to the end"

    def _name(self, policy: str, override: list[Path]) -> str:
        question = self._question
        without = f", without {listed(question.without_node)}" if question.without_node else ""
        return " + ".join([policy, *file_names(override)]) + ", repacked" * question.repack + without

    def _read_journal(self, since: Moment | None) -> Iterable[Located]:
        question, run = self._question, self._run
        if len(question.files) > 1:
            others = " ".join(f"--override {each}" for each in question.files if not is_journal(each))
            hint = f"to put other objects in place of its own, give {others or '--override FILE'}"
            fail(f"a journal is replayed alone; {hint}; to add work to it, first --export it")

        def admits(recorded: Settings) -> bool:
            used = [self._settings_after(recorded), *([self._other[1]] if self._other else [])]
            return not any(each.quota.is_external for each in used)

        try:
            recording = read_recording(
                question.files[0], since, run.until, warn, run.tally_type, admits=admits
            )
        except JournalError as error:
            fail(str(error))
        self._settings = self._settings_after(recording.settings)
        self._recorded = Side(f"{_policy_name(recording.settings, [], None)}, as recorded", recording.outcome)
        self._run = replace(run, span_ms=(recording.start_ms, recording.end_ms))
        return recording.events

    def _read_files(self, since: Moment | None) -> Iterable[Located]:
        question = self._question
        if since is not None:
            fail("--since needs a journal, whose snapshots give the state at that time")
        events: Iterable[Located] = read_events(question.files, warn, settings=self._settings)
        if len(question.files) > 1:
            self._misplaced = MisplacedQuota(events)
            events = self._misplaced.events
        if not (question.against or question.override or question.rearranges):
            return events
        events = list(events)
        if question.override and shows_outcomes(events):
            events, span_ms = causes_in(events, self._settings)
            self._run = replace(self._run, span_ms=span_ms)
        return events

    def _settings_after(self, recorded: Settings) -> Settings:
        """Without `--config`, those of a journal are the default."""
        question = self._question
        if question.config:
            return self._settings
        profiles = (
            msgspec.structs.replace(one, policy=question.policy or one.policy) for one in recorded.profiles
        )
        return with_quota(msgspec.structs.replace(recorded, profiles=tuple(profiles)), question.quota)

    def _rearranged(self, events: Iterable[Located]) -> Iterable[Located]:
        question = self._question
        if not question.rearranges:
            return events
        try:
            return rearranged(list(events), repack=question.repack, without=question.without_node)
        except ValueError as error:
            fail(str(error))


def _other_settings(against: list[Path]) -> tuple[str, Settings]:
    if len(against) > 1 or against[0].suffix or against[0].exists():
        settings = settings_from(against, None)
        return _policy_name(settings, against, None), settings
    try:
        policy_named(policy := str(against[0]))
    except InvalidFieldError as error:
        fail(f"--against: this is no file, and {error.cause}")
    return policy, settings_from(None, policy)


def _policy_name(settings: Settings, config: list[Path], quota: Quota) -> str:
    """Such as `binpack`, or `binpack (next.yaml)`."""
    policies = "/".join(dict.fromkeys(profile.policy for profile in settings.profiles))
    notes = [*map(str, config), *([f"{quota} quota"] if quota else [])]
    return policies + (f" ({', '.join(notes)})" if notes else "")


def _ignore(_: str) -> None:
    """The run itself has given the warnings."""
