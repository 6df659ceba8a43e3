from pathlib import Path

import pytest

from tests.scenarios.runner import play

FOLDER = Path(__file__).parent
# tests/queueing/test_races.py plays the races.
FILES = sorted(file for file in FOLDER.rglob("*.yaml") if file.parent.name != "races")


@pytest.mark.parametrize("file", FILES, ids=lambda file: str(file.relative_to(FOLDER).with_suffix("")))
def test_scenario(file):
    play(file.read_text(), str(file))


def test_the_example_in_the_readme():
    play((FOLDER / "README.md").read_text().split("```")[1].removeprefix("yaml"), "README.md")


@pytest.mark.parametrize(
    "wrong",
    [
        "decisions: [Bind p b, Unschedulable big]",
        "decisions: [Unschedulable big, Bind p a]",
        "decisions: [Bind p a]",
        "decisions: [Bind p a, Unschedulable big: {message: '*memory*'}]",
        "decisions in any order: [Bind, Bind]",
        "placed: {p: null}",
        "placed: {big: '*'}",
        "placed: {}",
        "queue: {}",
        "queue: {big: backoff}",
        "stored events: 1",
        "metrics: {scheduler_pending_pods: 0}",
        "warnings: ['*']",
    ],
)
def test_a_wrong_expectation_fails_at_its_line(wrong):
    text = "about: x\nsteps:\n- add: {Node a: {cpu: 1}, Pod p: {cpu: 1}, Pod big: {cpu: 2}}\n  then:\n    "
    with pytest.raises(AssertionError, match=r"at wrong\.yaml:4"):
        play(text + wrong, "wrong.yaml")
