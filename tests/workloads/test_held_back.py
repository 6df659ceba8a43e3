"""Kueue's admission checks and preemption gates."""

from pathlib import Path

from tests.scenarios.runner import play

FILE = Path(__file__).with_name("held-back.yaml")


def test_they_hold_a_workload_back_until_they_are_removed():
    play(FILE.read_text(), str(FILE))


def test_a_workload_that_only_its_preemption_gate_holds_back_is_told_so():
    play(FILE.read_text().replace("{short: quota}", "{message: '*gate*'}"), str(FILE))


def test_a_gate_that_its_status_shows_as_open_holds_nothing_back():
    opened = "{status: {preemptionGates: [{name: example.com/gate, position: Open}]}}"
    play(FILE.read_text().replace("{spec: {preemptionGates: null}}", opened), str(FILE))
