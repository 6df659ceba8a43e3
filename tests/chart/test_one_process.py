"""The chart's default mode on a real API server, from the README's commands on."""

import re
import shlex

import pytest

from tests.support.helm import CHART, helm
from tests.support.kubernetes import LIVE_ACCOUNT, our_pod
from tests.support.kueue import await_columns
from tests.support.programs import wait_until
from tests.support.releases import Release

ROOT = CHART.parents[1]


def test_the_readmes_commands_place_a_pod_and_then_quota_works(plane, launch, monkeypatch):
    section = (ROOT / "README.md").read_text().split("## On Kubernetes")[1]
    lines = (
        section.split("```")[1].replace("\\\n", "").replace("$IMAGE", "example.com/roadstead:1").splitlines()
    )
    build, push, install, run, get = (shlex.split(line, comments=True) for line in lines[1:])
    assert [each[0] for each in (build, push, install, run, get)] == ["docker"] * 2 + ["helm"] + [
        "kubectl"
    ] * 2
    monkeypatch.chdir(ROOT)

    helm(*install[1:], kubeconfig=plane.kubeconfig)
    launch(Release(plane)).wait_until_ready()
    plane.kubectl(*run[1:])
    plane.node_of("hello")
    assert "node-0" in plane.kubectl(*get[1:])

    plane.kubectl("create", "-f", "examples/kubernetes/queued-jobs.yaml")
    await_columns(plane, "localqueues", {"main": ["research", "1", "1"]})
    await_columns(
        plane, "workloads", {"job-first": ["main", "research", "True", ""], "job-second": ["main", *[""] * 3]}
    )
    assert [
        each for each in plane.requests_of(LIVE_ACCOUNT) if each.get("responseStatus", {}).get("code") == 403
    ] == []


@pytest.mark.slow
def test_an_upgrade_changes_the_configuration_and_no_pod(plane, launch):
    (release := Release(plane)).install()
    template = release.get("statefulset/roadstead")["spec"]["template"]
    (roadstead := launch(release)).wait_until_ready()
    plane.create(our_pod("packed", schedulerName="batch"))

    release.install(config={"profiles": [{"schedulerName": "roadstead"}, {"schedulerName": "batch"}]})
    roadstead.mount_config()

    assert plane.node_of("packed") == "node-0"
    assert release.get("statefulset/roadstead")["spec"]["template"] == template
    assert roadstead.stop() == 0


@pytest.mark.slow
def test_a_replica_that_stands_by_is_ready_raises_no_alert_and_takes_over(plane, launch):
    (release := Release(plane)).install(replicas=2)
    (leader := launch(release)).wait_until_ready()
    (standby := launch(release, name="second")).wait_until_ready()
    assert [each.metric("roadstead_leader") for each in (leader, standby)] == [1, 0]

    alerts = (ROOT / "deploy/monitoring/alerts.yaml").read_text()
    faults = set(re.findall(r"(roadstead_\w+)\{", alerts)) - {"roadstead_leader", "roadstead_config_valid"}
    assert len(faults) > 5
    assert {name: standby.metric(name) for name in faults} == dict.fromkeys(faults, 0)
    assert standby.metric("roadstead_config_valid") == 1

    assert leader.stop() == 0
    wait_until(lambda: standby.metric("roadstead_leader"), standby.log)
    plane.create(our_pod("later"))
    assert plane.node_of("later") == "node-0"
