"""Gangs and queued Jobs on a real control plane, where kube-controller-manager makes the Jobs' pods."""

import pytest

from tests.support.kubernetes import our_pod
from tests.support.programs import wait_until
from tests.support.workloads import node, priority_class

KUEUE, COSCHEDULING = "kueue.x-k8s.io/v1beta2", "scheduling.x-k8s.io/v1alpha1"
IN_QUEUE = {"kueue.x-k8s.io/queue-name": "team"}
JOBS = "/apis/batch/v1/namespaces/default/jobs"


def manifest(api_version, kind, name, **spec):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec}


@pytest.fixture(scope="module", autouse=True)
def _queue_of_four_cpus(shared_plane):
    shared_plane.install(COSCHEDULING, "PodGroup", "podgroups")
    shared_plane.install(KUEUE, "ResourceFlavor", "resourceflavors", "Cluster")
    shared_plane.install(KUEUE, "ClusterQueue", "clusterqueues", "Cluster")
    shared_plane.install(KUEUE, "LocalQueue", "localqueues")
    quotas = [{"name": "cpu", "nominalQuota": "4"}, {"name": "memory", "nominalQuota": "1Gi"}]
    group = {"coveredResources": ["cpu", "memory"], "flavors": [{"name": "any", "resources": quotas}]}
    rules = {"namespaceSelector": {}, "preemption": {"withinClusterQueue": "LowerPriority"}}
    shared_plane.apply(
        manifest(KUEUE, "ResourceFlavor", "any"),
        manifest(KUEUE, "ClusterQueue", "shared", resourceGroups=[group], **rules),
        manifest(KUEUE, "LocalQueue", "team", clusterQueue="shared"),
        priority_class("urgent", 1000),
    )


def create_job(plane, name, **spec):
    """Two pods of two CPUs, which is all of the quota. One failure would end it."""
    template = {"spec": our_pod(name, "2", restartPolicy="Never", **spec)["spec"]}
    job = {"suspend": True, "parallelism": 2, "completions": 2, "backoffLimit": 0, "template": template}
    plane.call("POST", JOBS, {"metadata": {"name": name, "labels": IN_QUEUE}, "spec": job})


def running(plane):
    """The Job of each pod that has a node and has not ended."""
    pods = (
        pod for pod in plane.pods() if "nodeName" in pod["spec"] and pod["status"]["phase"] != "Succeeded"
    )
    return [pod["metadata"]["labels"]["job-name"] for pod in pods]


def test_a_gang_is_bound_whole_or_not_at_all(plane, start_roadstead):
    plane.apply(node(0, cpus=4), manifest(COSCHEDULING, "PodGroup", "ring", minMember=3))
    start_roadstead()
    members = [f"ring-{index}" for index in range(3)]
    for name in members:
        plane.create(our_pod(name, "2", labels={"scheduling.x-k8s.io/pod-group": "ring"}))
    for name in members:
        wait_until(lambda name=name: plane.condition(name).get("reason") == "Unschedulable", name)
    assert not any("nodeName" in pod["spec"] for pod in plane.pods())
    plane.create(node(1, cpus=4))
    assert set(map(plane.node_of, members)) == {"node-0", "node-1"}


def test_a_queued_job_runs_yields_and_runs_again_without_spending_a_retry(plane, start_roadstead):
    plane.create(node(0, cpus=16))
    _, bridge = start_roadstead()
    create_job(plane, "routine")
    wait_until(lambda: running(plane) == ["routine"] * 2, bridge.log)

    # There is room on the node, so an autoscaler must not take this pod for a reason to add one.
    plane.create(our_pod("extra", "1", labels=IN_QUEUE))
    condition = wait_until(lambda: plane.condition("extra"), "a condition")
    assert (condition["status"], condition["reason"]) == ("False", "QuotaShort")
    assert "cpu" in condition["message"]
    plane.remove_pod("extra")

    create_job(plane, "urgent", priorityClassName="urgent")
    wait_until(lambda: running(plane) == ["urgent"] * 2, bridge.log)
    assert plane.find(f"{JOBS}/routine")["spec"]["suspend"]

    for pod in plane.pods():
        path = f"/api/v1/namespaces/default/pods/{pod['metadata']['name']}/status"
        plane.call("PATCH", path, {"status": {"phase": "Succeeded"}})
    wait_until(lambda: running(plane) == ["routine"] * 2, bridge.log)
    assert "failed" not in plane.find(f"{JOBS}/routine")["status"]
    assert {"Admitted", "Evicted"} <= dict(plane.events("routine")).keys()
    assert '"warning"' not in bridge.log()
