"""What deploy/kubernetes and the bridge's unit hold. Every test's control plane has the manifests applied."""

import json
import re
import shutil
import subprocess
import sys

import pytest
import yaml

from roadstead.settings.job_kinds import BUILT_IN
from roadstead.wire import KINDS
from tests.support.control_plane import ApiError
from tests.support.daemons import roadstead
from tests.support.kubernetes import DEPLOY, LIVE_ACCOUNT, our_pod

METRICS = {"NodeMetrics": "nodes", "PodMetrics": "pods"}


def grants(path):
    [role] = [each for each in yaml.safe_load_all(path.read_text()) if each["kind"] == "ClusterRole"]
    return {
        (group, resource, verb)
        for rule in role["rules"]
        for group in rule["apiGroups"]
        for resource in rule["resources"]
        for verb in rule["verbs"]
    }


def plural(kind):
    return re.sub("y$", "ie", re.sub("s$", "se", kind.lower())) + "s"


def test_the_reader_may_list_and_watch_every_kind_that_the_engine_reads_and_do_nothing_else():
    needed = {
        (group, plural(name), verb)
        for name, kind in KINDS.items()
        for group in kind.api_groups
        for verb in ("list", "watch")
        if name not in METRICS and group != "roadstead"
    }
    needed |= {(kind.group, plural(kind.kind), verb) for kind in BUILT_IN for verb in ("list", "watch")}
    assert {(kind.group, plural(kind.kind), "patch") for kind in BUILT_IN if kind.suspend} <= grants(
        DEPLOY / "executor.yaml"
    )
    assert grants(DEPLOY / "reader.yaml") == needed | {("", "configmaps", verb) for verb in ("list", "watch")}
    assert {("metrics.k8s.io", resource, "list") for resource in METRICS.values()} <= grants(
        DEPLOY / "executor.yaml"
    )


@pytest.mark.parametrize(("namespace", "count"), [("roadstead", 2), ("roadstead-shadow", 1)])
def test_the_api_server_accepts_the_pods_and_the_command_knows_their_flags(plane, namespace, count):
    owners = json.loads(plane.kubectl("get", "deployments,statefulsets", "-n", namespace, "-o", "json"))[
        "items"
    ]
    assert len(owners) == count
    for owner in owners:
        spec = owner["spec"]["template"]["spec"]
        claims = [each["metadata"]["name"] for each in owner["spec"].get("volumeClaimTemplates", ())]
        volumes = [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in claims]
        pod = {"metadata": {"name": "trial"}, "spec": spec | {"volumes": volumes}}
        plane.call("POST", f"/api/v1/namespaces/{namespace}/pods?dryRun=All", pod)
        if account := spec.get("serviceAccountName"):
            assert plane.find(f"/api/v1/namespaces/{namespace}/serviceaccounts/{account}")
        assert roadstead(*spec["containers"][0]["args"], "--help").returncode == 0


def test_the_bridges_account_cannot_change_what_a_pod_runs(plane):
    plane.create(our_pod("web"))
    patch = json.dumps({"spec": {"containers": [{"name": "main", "image": "example.com/other:1"}]}})
    with pytest.raises(ApiError, match="the bridge may change only"):
        plane.kubectl("patch", "pod", "web", "-p", patch, kubeconfig=plane.kubeconfig_for(LIVE_ACCOUNT))


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
def test_the_unit_is_valid_and_hardened(tmp_path):
    unit = tmp_path / "roadstead-bridge.service"
    text = (DEPLOY.parent / "systemd" / unit.name).read_text()
    unit.write_text(re.sub(r"(?<=ExecStart=)\S+", sys.executable, text))
    for check in (["verify"], ["security", "--offline=true", "--threshold=20"]):
        result = subprocess.run(
            ["systemd-analyze", *check, unit], capture_output=True, text=True, check=False
        )
        assert result.returncode == 0, result.stdout + result.stderr
        assert unit.name not in result.stderr
