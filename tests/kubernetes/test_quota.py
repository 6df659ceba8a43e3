"""Gangs and queued Jobs on a real control plane, where kube-controller-manager makes the Jobs' pods."""

import asyncio
import re
import threading
from contextlib import contextmanager
from datetime import UTC, datetime

import pytest

from roadstead.bridge.api import open_api
from roadstead.bridge.credentials import Credentials
from roadstead.bridge.kueue_controller import KueueController
from roadstead.wire import decode_value
from tests.support.api_proxy import answer
from tests.support.kubernetes import LIVE_ACCOUNT, our_pod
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
    routine = plane.find(f"{JOBS}/routine")
    assert routine["spec"]["suspend"]
    assert re.fullmatch(r"\w+/\d+", routine["metadata"]["annotations"]["roadstead/suspended-by"])

    for pod in plane.pods():
        path = f"/api/v1/namespaces/default/pods/{pod['metadata']['name']}/status"
        plane.call("PATCH", path, {"status": {"phase": "Succeeded"}})
    wait_until(lambda: running(plane) == ["routine"] * 2, bridge.log)
    routine = plane.find(f"{JOBS}/routine")
    assert "failed" not in routine["status"]
    assert "roadstead/suspended-by" not in routine["metadata"].get("annotations", {})
    wait_until(lambda: {"Admitted", "Evicted"} <= dict(plane.events("routine")).keys(), "the Job's Events")
    assert '"warning"' not in bridge.log()


# Beside Kueue's controller


def kueue_lease(namespace="kueue-system", *, holder="kueue-0", renewed=None, seconds=15):
    renewed = renewed or f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"
    spec = {"holderIdentity": holder, "renewTime": renewed, "leaseDurationSeconds": seconds}
    metadata = {"name": "c1f6bfd2.kueue.x-k8s.io", "namespace": namespace}
    return {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata, "spec": spec}


def kueue_deployment(replicas, namespace="kueue-system"):
    labels = {"app.kubernetes.io/name": "kueue", "control-plane": "controller-manager"}
    template = {"metadata": {"labels": labels}, "spec": our_pod("kueue")["spec"]}
    spec = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
    metadata = {"name": "kueue-controller-manager", "namespace": namespace, "labels": labels}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}


def kueue_role_binding(namespace):
    return {
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRoleBinding",
        "metadata": {"name": "kueue-manager-rolebinding"},
        "roleRef": {
            "apiGroup": "rbac.authorization.k8s.io",
            "kind": "ClusterRole",
            "name": "kueue-manager-role",
        },
        "subjects": [{"kind": "ServiceAccount", "name": "kueue-controller-manager", "namespace": namespace}],
    }


def path_of(document):
    namespace = document["metadata"].get("namespace")
    scope = f"/namespaces/{namespace}" if namespace else ""
    return f"/apis/{document['apiVersion']}{scope}/{document['kind'].lower()}s/{document['metadata']['name']}"


@pytest.fixture
def install(plane):
    """Creates objects that last for one test."""
    if not plane.find("/api/v1/namespaces/kueue-system"):
        plane.create({"kind": "Namespace", "metadata": {"name": "kueue-system"}})
    paths = []

    def create(document):
        paths.append(path_of(document))
        plane.call("POST", paths[-1].rpartition("/")[0], document)

    yield create
    for path in paths:
        plane.call("DELETE", path)


@contextmanager
def renewing_lease(plane):
    """As Kueue's leader does. It then dies, without giving the Lease up."""
    stop = threading.Event()

    def renew():
        while not stop.wait(0.2):
            plane.call("PATCH", path_of(kueue_lease()), kueue_lease(seconds=600))
        plane.call("PATCH", path_of(kueue_lease()), kueue_lease(seconds=1))

    (thread := threading.Thread(target=renew)).start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def test_nothing_is_admitted_or_resumed_until_kueues_controller_has_stopped(plane, install, start_roadstead):
    plane.create(node(0, cpus=16))
    install(kueue_lease())
    create_job(plane, "train")
    plane.create(our_pod("queued", "0", labels=IN_QUEUE))
    why = "ClusterQueue 'shared' admits nothing while Kueue's controller is running (in kueue-system, its "
    with renewing_lease(plane):
        daemon, bridge = start_roadstead()
        plane.create(our_pod("plain"))
        assert plane.node_of("plain") == "node-0"
        assert wait_until(lambda: plane.condition("queued"), "a condition")["message"].startswith(why)
        assert wait_until(lambda: dict(plane.events("train")), "an Event")["Pending"].startswith(why)
        assert plane.find(f"{JOBS}/train")["spec"]["suspend"]
        assert "Kueue's controller is running" in daemon.log()
        assert '"active":false' in daemon.get("/api/v1/queues")[1]
    assert plane.node_of("queued") == "node-0"
    wait_until(lambda: not plane.find(f"{JOBS}/train")["spec"]["suspend"], bridge.log)

    # Kueue comes back, and suspends the Job because it has no record of admitting it.
    install(kueue_deployment(1))
    wait_until(lambda: "Deployment is not scaled to zero" in daemon.log(), daemon.log)
    plane.call("PATCH", f"{JOBS}/train", {"spec": {"suspend": True}})
    withdrawn = 'roadstead_bridge_decisions_total{outcome="withdrawn",type="Admit"}'
    wait_until(lambda: bridge.metric(withdrawn), lambda: bridge.get("/metrics"), 60)
    assert plane.find(f"{JOBS}/train")["spec"]["suspend"]
    plane.call("PATCH", path_of(kueue_deployment(0)), kueue_deployment(0))
    wait_until(lambda: not plane.find(f"{JOBS}/train")["spec"]["suspend"], bridge.log)


def first_hold(kubeconfig):
    """The reason of the hold that goes ahead of the first ClusterQueue, if one does."""

    async def look():
        async with open_api(Credentials(kubeconfig)) as api:
            controller = KueueController(api, asyncio.Queue().put, on_stop=None)
            running = asyncio.create_task(controller.run())
            *holds, _ = await controller.with_hold(decode_value(manifest(KUEUE, "ClusterQueue", "shared")))
            running.cancel()
            return "".join(hold.object.reason for hold in holds)

    return asyncio.run(look())


@pytest.mark.parametrize(
    ("objects", "sign"),
    [
        (lambda: [kueue_deployment(1)], "in kueue-system, its Deployment is not scaled to zero"),
        (
            lambda: [kueue_lease("default"), kueue_role_binding("default")],
            "in default, its Lease is being renewed",
        ),
        (lambda: [kueue_deployment(0), kueue_lease(holder="")], ""),
        (lambda: [kueue_lease(renewed="2020-01-01T00:00:00.000000Z")], ""),
        (
            lambda: [
                kueue_deployment(1, "default"),
                kueue_lease("default"),
                kueue_role_binding("kueue-system"),
            ],
            "",
        ),
    ],
    ids=["restarting", "installed elsewhere", "scaled to zero", "died long ago", "a tenant's lookalikes"],
)
def test_what_counts_as_a_running_kueue(plane, install, monkeypatch, objects, sign):
    monkeypatch.setattr("roadstead.bridge.kueue_controller._FIRST_LOOK_SECONDS", 60)
    for document in objects():
        install(document)
    assert first_hold(plane.kubeconfig_for(LIVE_ACCOUNT)) == (
        sign and f"Kueue's controller is running ({sign})"
    )


@pytest.mark.parametrize("status", [403, 500])
def test_a_bridge_that_cannot_look_for_kueue_holds_admissions(plane, api_proxy, status):
    api_proxy.spoil("/leases", answer(status))
    assert "not known whether" in first_hold(plane.kubeconfig_for(LIVE_ACCOUNT, server=api_proxy.url))
