"""The scenario files exercise most of `roadstead.testing`. This is what only its Python users meet."""

import re
from pathlib import Path

import pytest

from roadstead.testing import Scenario, manifest, node, pod
from tests.support.stepper import deleted

ROOT = Path(__file__).parents[2]


def test_the_examples_in_the_manual_pass():
    namespace = {}
    for block in re.findall(r"```python\n(.*?)```", (ROOT / "docs/testing.md").read_text(), re.DOTALL):
        exec(block, namespace)
    tests = [test for name, test in namespace.items() if name.startswith("test_")]
    assert tests
    for test in tests:
        test()


def test_a_file_is_played_from_now_and_its_objects_can_be_changed():
    scenario = Scenario()
    scenario.run(60)
    scenario.load(ROOT / "examples/node-arrives.yaml")
    assert [(each.at, each.node) for each in scenario.run()] == [("2026-01-01T00:01:05Z", "large")]
    scenario.update(node("small", cpu=16))
    scenario.delete("Node", "large")
    scenario.add(pod("big", cpu=12))
    scenario.run()
    assert scenario.placements["big"] == "small"


def test_an_update_keeps_what_it_does_not_mention():
    scenario = Scenario()
    scenario.add(
        node("a", cpu=1, memory="1Gi"), pod("team/web", cpu=2, memory="2Gi", nodeSelector={"x": "y"})
    )
    scenario.update(pod("team/web", cpu=1, nodeSelector=None))
    assert [each.reasons for each in scenario.run()] == [{"Insufficient memory": 1}]
    assert scenario.waiting == {"team/web": "parked"}


def test_a_deployment_can_be_scaled():
    scenario = Scenario()
    scenario.add(node("a"), manifest("Deployment", "web", spec={"replicas": 3, "template": pod("x")}))
    scenario.run()
    scenario.update(manifest("Deployment", "web", spec={"replicas": 1}))
    assert scenario.placements == {"web-00001": "a"}


def test_a_restart_keeps_claims_and_numbering():
    scenario = Scenario(manual=["Bind"])
    scenario.add(node("a", cpu=1), pod("first", cpu=1), pod("second", cpu=1))
    bind, _ = scenario.run()
    scenario.restart()
    assert scenario.run(60) == []
    scenario.refuse(bind)
    [again] = scenario.run()
    assert (again.pod, again.seq) == ("default/second", 3)
    assert again.epoch != bind.epoch


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Scenario({"queue": {"batchSize": 0}}), "^configuration: queue.batchSize"),
        (lambda: Scenario("queue: {batchSize: 1}"), "not YAML text"),
        (lambda: Scenario().add([pod("web")]), "a dictionary for each argument, not list"),
        (lambda: Scenario(policy="absent"), "absent"),
        (lambda: Scenario(manual=["bind"]), "not 'bind'"),
        (lambda: Scenario().add(pod("web", cpu="lots")), "Pod web: .*'lots' is not a quantity"),
        (lambda: Scenario().load("absent.yaml"), "absent.yaml: no such file"),
        (lambda: Scenario().delete("Pod", "web"), "there is no Pod 'web'"),
        (lambda: Scenario().metric("absent"), "there is no metric"),
        (lambda: Scenario().metric("scheduler_pending_pods", place="active"), "has no label 'place'"),
        (lambda: Scenario({"profiles": [{"schedulerName": "\ud800"}]}), "schedulerName: .* lone surrogate"),
        (lambda: Scenario().run(-1), "back"),
        (lambda: pod("web", cpus=1), "'cpus'"),
        (lambda: node("a", cpus=1), "'cpus'"),
    ],
)
def test_a_mistake_is_named(mistake, message):
    with pytest.raises((ValueError, TypeError), match=message):
        mistake()


@pytest.mark.parametrize(
    ("bad", "place"),
    [
        (pod("w\udc80"), "metadata.name"),
        (pod("web", labels={"app": "\ud800"}), "metadata.labels.app"),
        (pod("web", annotations={"\ud800": "x"}), r"metadata.annotations.\ud800"),
        (pod("web", cpu="1\ud800"), "spec.containers[0].resources.requests.cpu"),
        (pod("web", spec={"unread": ("", "\ud800")}), "spec.unread[1]"),
    ],
)
def test_a_lone_surrogate_is_named_and_changes_nothing(bad, place):
    scenario = Scenario()
    scenario.add(node("a", cpu=2), pod("web", annotations={"note": "\N{ANCHOR}\N{SHIP}"}))
    fault = rf"{re.escape(place)}: '.*' holds a lone surrogate"

    with pytest.raises(ValueError, match=f"^argument 2: {fault}"):
        scenario.add(pod("other"), bad)
    with pytest.raises(ValueError, match=f"^the patch: {fault}"):
        scenario.update(bad)

    scenario.run()
    scenario.restart()
    assert scenario.placements == {"web": "a"}


def test_an_update_starts_from_the_latest_version_however_that_came():
    scenario = Scenario()
    scenario.add(node("a", cpu=2), {"type": "MODIFIED", "object": node("a", cpu=8)})
    scenario.update(node("a", labels={"disk": "ssd"}))
    scenario.add(pod("big", cpu=6))
    scenario.run()
    assert scenario.placements == {"big": "a"}

    scenario.add(deleted(node("a")))
    with pytest.raises(ValueError, match="there is no Node 'a'"):
        scenario.update(node("a", cpu=4))


def test_one_taint_or_toleration_needs_no_list():
    assert node("a", taints="gpu=yes") == node("a", taints=["gpu=yes"])
    assert pod("p", tolerates="gpu") == pod("p", tolerates=["gpu"])


def test_a_nameless_patch_and_an_endless_run_are_bad_input():
    with pytest.raises(ValueError, match="a patch needs"):
        Scenario().update({"kind": "Pod"})
    with pytest.raises(ValueError, match="inf is not a number of seconds"):
        Scenario().run(float("inf"))


def test_pods_that_await_admission_count_as_waiting():
    gang = {"labels": {"pod-group.scheduling.sigs.k8s.io/name": "g"}}
    gang["labels"]["pod-group.scheduling.sigs.k8s.io/min-available"] = "2"
    scenario = Scenario()
    scenario.add(node("a"), pod("first", **gang))
    scenario.run()
    assert scenario.waiting == {"first": "inadmissible"}
    scenario.add(pod("second", **gang))
    scenario.run()
    assert scenario.waiting == {}


@pytest.mark.parametrize("spelling", [str, Path])
def test_a_dictionary_names_files_from_the_working_directory(tmp_path, monkeypatch, spelling):
    monkeypatch.chdir(tmp_path)
    root = "{name: root, queues: [{name: default, resources: {max: {vcore: 1}}}]}"
    Path("queues.yaml").write_text(f"partitions: [{{name: default, queues: [{root}]}}]")
    scenario = Scenario({"yunikorn": {"queuesFile": spelling("queues.yaml")}})
    scenario.add(node("a", cpu=8), pod("first", cpu=1), pod("second", cpu=1))
    scenario.run()
    assert scenario.placements == {"first": "a"}
