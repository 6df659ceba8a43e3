"""With admission left to Kueue, a suspended Job has no pods until the input resumes it."""

import json
from contextlib import nullcontext

import pytest

from roadstead.settings import Settings
from roadstead.testing import Scenario, manifest, node, pod
from tests.support.daemons import roadstead
from tests.support.queues import COUNT, GROUP, QUEUE, kueue_object, queue_objects
from tests.support.stepper import Stepper, bound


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


def test_a_gang_that_ran_under_external_quota_is_charged_once_quota_is_built_in():
    labels, annotations = {QUEUE: "main", GROUP: "ring"}, {COUNT: "2"}
    members = [pod(f"ring-{index}", cpu=1, labels=labels, annotations=annotations) for index in range(2)]
    queues = [kueue_object("ResourceFlavor", "std"), *queue_objects("main", {"std": 2})]
    before = Stepper(node("n", cpu=8), *queues, *members, quota={"mode": "external"})
    assert len(before.binds()) == 2
    before.send(*(bound(member, "n") for member in members))
    before.settings = Settings()
    after = before.restored()
    after.send(pod("next", cpu=1, labels={QUEUE: "main"}))
    assert [each["cause"] for each in after.run()] == ["InsufficientQuota"]
