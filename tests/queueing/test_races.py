"""Each race in tests/scenarios/races, for a plain pod, a queued pod and a gang, with and without replay."""

from pathlib import Path

import pytest

from roadstead.queueing.queue import SchedulingQueue
from roadstead.wire.yaml_documents import yaml_documents
from tests.scenarios.races.ways import WAYS
from tests.scenarios.runner import play_one

FOLDER = Path(__file__).parents[1] / "scenarios/races"


def said_of(way, mark):
    """A mark is a reason, or a reason for each of some ways."""
    return next(filter(None, map(mark.get, way.names)), None) if isinstance(mark, dict) else mark


def races(*, needs_replay=(True, False)):
    for file in sorted(FOLDER.glob("*.yaml")):
        for number, parsed in enumerate(yaml_documents(file.read_text()), 1):
            for name, way in WAYS.items():
                if (not said_of(way, parsed[0].get("needs no replay"))) in needs_replay:
                    yield pytest.param(parsed, str(file), way, id=f"{file.stem}-{number}-{name}")


def take_replay_out(monkeypatch):
    monkeypatch.setattr(SchedulingQueue, "_missed_help", lambda queue, entry: False)


@pytest.mark.parametrize(("parsed", "file", "way"), list(races()))
def test_race(parsed, file, way):
    script = play_one(parsed, file, way)
    assert script.simulation.engine.parts.settings.queue.flush_after_seconds == 0


@pytest.mark.parametrize(("parsed", "file", "way"), list(races(needs_replay=[True])))
def test_without_the_replay_a_decision_is_lost(parsed, file, way, monkeypatch):
    """Only decisions count here, since a wrong place in the queue need not harm anyone."""
    play_one(parsed, file, way)
    take_replay_out(monkeypatch)
    monkeypatch.setattr(way, "unchecked", ("queue", "stored events", "attempts", "metrics"))
    with pytest.raises(AssertionError, match=r"^expected\n  .+\n"):
        play_one(parsed, file, way)


@pytest.mark.parametrize(("parsed", "file", "way"), list(races(needs_replay=[False])))
def test_a_race_that_is_marked_as_needing_no_replay_passes_without_it(parsed, file, way, monkeypatch):
    take_replay_out(monkeypatch)
    play_one(parsed, file, way)


@pytest.mark.parametrize("way", WAYS.values())
def test_the_example_in_the_readme(way):
    [parsed] = yaml_documents((FOLDER.parent / "README.md").read_text().split("```")[3].removeprefix("yaml"))
    play_one(parsed, "README.md", way)
