"""The phases of PodGroups, on which Volcano's and Kubeflow's controllers wait."""

import pytest

from tests.support.control_plane import ApiError
from tests.support.kubernetes import LIVE_ACCOUNT, PODS, our_pod
from tests.support.programs import wait_until
from tests.support.workloads import node

VOLCANO, JOBS = "scheduling.volcano.sh/v1beta1", "batch.volcano.sh/v1alpha1"
GROUPS = f"/apis/{VOLCANO}/namespaces/default/podgroups"


def create_job_and_group(plane, name, scheduler):
    """As Volcano's controller leaves them, with no pods yet."""
    task = {"name": "main", "replicas": 2, "template": {"spec": our_pod(name, "1")["spec"]}}
    del task["template"]["spec"]["schedulerName"]
    job = {"apiVersion": JOBS, "kind": "Job", "spec": {"schedulerName": scheduler, "tasks": [task]}}
    job = plane.call("POST", f"/apis/{JOBS}/namespaces/default/jobs", job | {"metadata": {"name": name}})
    owner = {"apiVersion": JOBS, "kind": "Job", "name": name, "uid": job["metadata"]["uid"]}
    group = {
        "apiVersion": VOLCANO,
        "kind": "PodGroup",
        "spec": {"minMember": 2},
        "status": {"phase": "Pending"},
    }
    plane.call("POST", GROUPS, group | {"metadata": {"name": name, "ownerReferences": [owner]}})


def test_a_volcano_pod_group_of_ours_goes_through_its_phases(plane, start_roadstead):
    plane.install(VOLCANO, "PodGroup", "podgroups")
    plane.install(JOBS, "Job", "jobs")
    plane.create(node(0))
    create_job_and_group(plane, "theirs", "volcano")
    _, bridge = start_roadstead()
    create_job_and_group(plane, "ours", "roadstead")

    def await_status(**status):
        wait_until(lambda: plane.find(f"{GROUPS}/ours")["status"] == status, bridge.log, 40)

    await_status(phase="Inqueue")
    for name in ("ours-0", "ours-1"):
        pod = our_pod(name, "1")
        pod["metadata"]["annotations"] = {"scheduling.k8s.io/group-name": "ours"}
        plane.create(pod)
    await_status(phase="Running")
    plane.call("PATCH", f"{PODS}/ours-0/status", {"status": {"phase": "Succeeded"}})
    plane.call("PATCH", f"{PODS}/ours-1/status", {"status": {"phase": "Running"}})
    await_status(phase="Running", running=1, succeeded=1)
    plane.call("PATCH", f"{PODS}/ours-1/status", {"status": {"phase": "Succeeded"}})
    await_status(phase="Completed", succeeded=2)
    assert plane.find(f"{GROUPS}/theirs")["status"] == {"phase": "Pending"}

    patch = (
        "patch",
        "podgroups.scheduling.volcano.sh/ours",
        "--type=merge",
        "-p",
        '{"spec": {"minMember": 1}}',
    )
    with pytest.raises(ApiError, match="the bridge may change no gang"):
        plane.kubectl(*patch, kubeconfig=plane.kubeconfig_for(LIVE_ACCOUNT))
    for path in (GROUPS, f"/apis/{JOBS}/namespaces/default/jobs"):
        plane.call("DELETE", path)
