"""The PodMigrationJob definition that we ship, on a real API server."""

import pytest

from tests.support.control_plane import ApiError
from tests.support.kubernetes import DEFINITIONS, DEPLOY, our_pod
from tests.support.programs import wait_until
from tests.support.workloads import node

NAME = "podmigrationjobs.scheduling.koordinator.sh"
JOBS = "/apis/scheduling.koordinator.sh/v1alpha1/podmigrationjobs"


@pytest.fixture(scope="module", autouse=True)
def definition(shared_plane):
    file = DEPLOY / "crds/podmigrationjobs.yaml"
    shared_plane.kubectl("create", "-f", file, "--validate=strict", "--warnings-as-errors")
    shared_plane.kubectl("wait", "--for=condition=Established", f"crd/{NAME}")
    yield
    shared_plane.call("DELETE", f"{DEFINITIONS}/{NAME}")
    wait_until(lambda: not shared_plane.find(f"{DEFINITIONS}/{NAME}"), "the definition to go")


def job(name, **spec):
    about = {"apiVersion": "scheduling.koordinator.sh/v1alpha1", "kind": "PodMigrationJob"}
    return about | {"metadata": {"name": name}, "spec": {"podRef": {"name": "web-1"}} | spec}


def test_mistakes_are_refused_when_a_job_is_made(plane):
    for spec, field in (
        ({"podRef": {}}, "spec.podRef.name"),
        ({"podRef": {"kind": "Deployment", "name": "web"}}, "spec.podRef.kind"),
        ({"mode": "Directly"}, "spec.mode"),
        ({"ttl": "5 minutes"}, "spec.ttl"),
    ):
        with pytest.raises(ApiError, match=field):
            plane.call("POST", JOBS, job("wrong", **spec))
    plane.call("POST", JOBS, job("right", ttl="1h30m", paused=True))
    with pytest.raises(ApiError, match="stays with its pod"):
        plane.call("PATCH", f"{JOBS}/right", {"spec": {"podRef": {"name": "web-2"}}})
    plane.call("DELETE", f"{JOBS}/right")


@pytest.mark.slow
def test_a_job_moves_its_pod_and_kubectl_shows_how_it_went(plane, start_roadstead):
    def create_pod(name, **spec):
        pod = our_pod(name, terminationGracePeriodSeconds=0, **spec)
        owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "uid": "1", "controller": True}
        pod["metadata"]["ownerReferences"] = [owner]
        plane.create(pod)

    def run_pod(name):
        status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
        plane.call("PATCH", f"/api/v1/namespaces/default/pods/{name}/status", {"status": status})

    def row(name):
        return plane.kubectl("get", "pmj", name, "--no-headers").split()[:-1]

    plane.create(node(0, cpus=4))
    plane.create(node(1, cpus=4))
    for name in ("web-1", "web-2"):
        create_pod(name, nodeName="node-0")
        run_pod(name)
    _, bridge = start_roadstead()
    plane.apply(job("rehearsal", deleteOptions={"dryRun": ["All"]}))
    wait_until(lambda: "Failed" in row("rehearsal"), bridge.log, 60)
    assert len(plane.pods()) == 2

    plane.apply(job("move", ttl="5m"))
    wait_until(lambda: len(plane.pods()) == 1, bridge.log, 60)
    create_pod("web-3")
    assert wait_until(lambda: plane.pod("web-3")["spec"].get("nodeName"), bridge.log) == "node-1"
    run_pod("web-3")
    wait_until(lambda: "Succeeded" in row("move"), bridge.log)
    assert row("move") == ["move", "default", "web-1", "Succeeded", "BoundPodReady", "node-1"]
