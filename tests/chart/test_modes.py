"""Each mode's objects on a real API server, and what becomes of the definitions."""

import json

import pytest

from tests.support.control_plane import ApiError
from tests.support.daemons import roadstead
from tests.support.helm import CHART
from tests.support.kubernetes import DEFINITIONS, DEPLOY, our_pod
from tests.support.programs import wait_until
from tests.support.queues import kueue_object
from tests.support.releases import Release

pytestmark = pytest.mark.slow

KUBE_SCHEDULER = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"


@pytest.fixture
def release(plane):
    """In a namespace of another name than the usual, which holds pods to the restricted standard."""
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    plane.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "ops", "labels": labels}})
    yield (release := Release(plane, "ops"))
    release.helm("uninstall", "roadstead", "--ignore-not-found")
    plane.kubectl("delete", "crds", "--all")
    plane.kubectl("delete", "pods", "--all")


def may(release, account, verb, resource):
    user = f"--as=system:serviceaccount:{release.namespace}:{account}"
    try:
        return release.plane.kubectl("auth", "can-i", verb, resource, "-A", user) == "yes\n"
    except ApiError:
        return False


def definitions(plane):
    return {each["spec"]["names"]["plural"]: each for each in plane.call("GET", DEFINITIONS)["items"]}


@pytest.mark.parametrize(("mode", "count"), [("one-process", 1), ("rabbitmq", 2), ("shadow", 1)])
def test_the_api_server_accepts_a_mode_with_every_option(plane, release, mode, count):
    plane.install("monitoring.coreos.com/v1", "ServiceMonitor", "servicemonitors")
    plane.install("monitoring.coreos.com/v1", "PrometheusRule", "prometheusrules")
    is_live = mode != "shadow"
    release.install(
        mode=mode,
        replicas=2,
        schedulerName="ours",
        imagePullPolicy="Never",
        imagePullSecrets=[{"name": "pull"}],
        nodeSelector={"pool": "system"},
        tolerations=[{"operator": "Exists"}],
        configFiles={"kube-scheduler.yaml": KUBE_SCHEDULER},
        journal={"persistent": False},
        disruptionBudget={"enabled": True},
        policies={"setSchedulerName": is_live, "requireQueue": is_live},
        monitoring={"serviceMonitor": True, "alerts": is_live, "labels": {"release": "prometheus"}},
    )

    templates = [each["spec"]["template"] for each in release.get("statefulsets,deployments")["items"]]
    for template in templates:
        pod = {"metadata": {"name": "trial"}, "spec": template["spec"]}
        plane.call("POST", "/api/v1/namespaces/ops/pods?dryRun=All", pod)
    labels = [template["metadata"]["labels"] for template in templates]
    assert len(labels) == count
    [monitor] = release.get("servicemonitors")["items"]
    [scraped] = monitor["spec"]["selector"]["matchExpressions"]
    assert scraped["values"] == [each[scraped["key"]] for each in labels]
    assert [
        each["metadata"]["labels"][scraped["key"]] for each in release.get("services")["items"]
    ] == scraped["values"]
    budgets = [each["spec"]["selector"]["matchLabels"] for each in release.get("pdb")["items"]]
    assert len(budgets) == count
    assert all(each in labels for each in budgets)
    assert ("RoadsteadNoLeader" in json.dumps(release.get("prometheusrules"))) == is_live

    account = templates[-1]["spec"]["serviceAccountName"]
    assert may(release, account, "list", "pods")
    assert may(release, account, "delete", "pods") == is_live
    assert may(release, account, "create", "tokenreviews") == (mode == "one-process")
    assert not may(release, account, "list", "secrets")
    assert ("clusterqueues" in definitions(plane)) == is_live


def test_a_release_moves_to_rabbitmq_with_its_journal(plane, release, launch, broker, cluster):
    release.install(cluster=cluster)
    before = launch(release)
    plane.create(our_pod("before"))
    assert plane.node_of("before") == "node-0"
    assert before.stop() == 0

    release.install(cluster=cluster, mode="rabbitmq")
    secret = {"ROADSTEAD_AMQP_URL": broker.url}
    daemon = launch(release, environment=secret)
    bridge = launch(release, "deployment/roadstead-bridge", name="bridge", environment=secret)
    plane.create(our_pod("after"))
    assert plane.node_of("after") == "node-0"
    assert release.get("lease/roadstead")["spec"]["holderIdentity"]
    assert (bridge.stop(), daemon.stop()) == (0, 0)
    assert daemon.state_dir == before.state_dir
    assert roadstead("verify", daemon.state_dir).returncode == 0


def test_a_shadow_judges_beside_a_live_release(plane, release, launch):
    release.install()
    (shadow := Release(plane, "trial")).install(mode="shadow", configFiles={"kube.yaml": KUBE_SCHEDULER})
    (judge := launch(shadow, "deployment/roadstead-bridge-shadow", name="shadow")).wait_until_ready()
    live = launch(release)
    plane.create(our_pod("judged"))
    judge.wait_for_metric('roadstead_shadow_bindings_total{scheduler="roadstead",verdict="equal-best"}', 1)
    assert (judge.stop(), live.stop()) == (0, 0)
    shadow.helm("uninstall", "roadstead")


def test_our_definitions_take_both_versions_refuse_a_wrong_type_and_outlive_the_release(plane, release):
    release.install()
    assert len(definitions(plane)) == 8
    plane.apply(kueue_object("ClusterQueue", "old", cohort="lab") | {"apiVersion": "kueue.x-k8s.io/v1beta1"})
    with pytest.raises(ApiError, match=r"spec\.resourceGroups"):
        plane.apply(kueue_object("ClusterQueue", "wrong", resourceGroups="cpu"))

    release.install(crds={"kueue": False, "podMigrationJobs": False})
    release.helm("uninstall", "roadstead")

    assert len(definitions(plane)) == 8
    assert release.get("clusterqueue/old")["spec"]["cohort"] == "lab"


def test_anothers_definitions_are_neither_changed_nor_added_to(plane, release):
    plane.install("kueue.x-k8s.io/v1beta1", "ClusterQueue", "clusterqueues", "Cluster")
    plane.install("scheduling.koordinator.sh/v1alpha1", "PodMigrationJob", "podmigrationjobs", "Cluster")
    theirs = definitions(plane)
    release.install()
    release.install(replicas=2)
    release.helm("uninstall", "roadstead")
    assert definitions(plane) == theirs


def test_a_definition_that_has_replaced_ours_is_left_alone(plane, release):
    release.install()
    plane.kubectl("delete", "crd", "clusterqueues.kueue.x-k8s.io")
    wait_until(lambda: "clusterqueues" not in definitions(plane), "ours to go")
    plane.install("kueue.x-k8s.io/v1beta2", "ClusterQueue", "clusterqueues", "Cluster")
    theirs = definitions(plane)["clusterqueues"]
    release.install(replicas=2)
    release.helm("rollback", "roadstead", "1")
    release.helm("uninstall", "roadstead")
    assert definitions(plane)["clusterqueues"] == theirs


def test_the_definitions_can_be_created_without_helm_which_then_leaves_them(plane, release):
    plane.kubectl("create", "-f", CHART / "files/kueue", "-f", DEPLOY / "crds", "--warnings-as-errors")
    before = {name: each["metadata"]["uid"] for name, each in definitions(plane).items()}
    release.install()
    assert len(before) == 8
    assert {name: each["metadata"]["uid"] for name, each in definitions(plane).items()} == before
