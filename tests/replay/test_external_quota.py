"""With admission left to Kueue, a suspended Job has no pods until the input resumes it."""

import json
from contextlib import nullcontext

import pytest

from roadstead.testing import Scenario, manifest, node, pod
from tests.support.daemons import roadstead
from tests.support.queues import QUEUE


def job(*, suspend):
    spec = {"suspend": suspend, "template": {"spec": pod("j", cpu=1)["spec"]}}
    return manifest("Job", "j", labels={QUEUE: "q"}, spec=spec)


def test_its_pods_run_only_while_it_is_resumed():
    scenario = Scenario({"quota": {"mode": "external"}})
    placed = []
    for suspend in (True, False, True):
        with pytest.warns(match="no pods are made for Job default/j") if suspend else nullcontext():
            scenario.add(node("a", cpu=1), job(suspend=suspend))
        scenario.run(60)
        placed.append(len(scenario.placements))
    assert placed == [0, 1, 0]


def test_the_flag_has_the_same_effect(tmp_path):
    (path := tmp_path / "cluster.json").write_text(json.dumps([node("a", cpu=1), job(suspend=True)]))
    run = roadstead("replay", path, "--quota", "external", "--output", "json")
    assert (run.returncode, run.stdout) == (0, "")
    assert "no pods are made for Job default/j" in run.stderr
