"""Another quota, tried on a journal of the real bridge and the real Job controller."""

import json
import time

import pytest

from tests.support.daemons import roadstead
from tests.support.kubernetes import PODS, kubernetes, our_pod
from tests.support.programs import wait_until
from tests.support.queues import QUEUE, kueue_object, queue_objects
from tests.support.workloads import node

KUEUE, JOBS = "kueue.x-k8s.io/v1beta2", "/apis/batch/v1/namespaces/default/jobs"
RUN_SECONDS = 3

pytestmark = pytest.mark.slow


@pytest.fixture
def plane():
    """One of its own, since the bridge writes Workload objects wherever they are defined."""
    with kubernetes() as plane:
        plane.start_controllers("job")
        for kind, scope in {
            "ResourceFlavor": "Cluster",
            "ClusterQueue": "Cluster",
            "LocalQueue": "Namespaced",
        }.items():
            plane.install(KUEUE, kind, f"{kind.lower()}s", scope, subresources={"status": {}})
        plane.install(KUEUE, "Workload", "workloads", subresources={"status": {}})
        yield plane


def queue_of(cpus):
    cluster_queue, local_queue = queue_objects("team", {"std": cpus})
    [group] = cluster_queue["spec"]["resourceGroups"]
    group["coveredResources"].append("memory")
    group["flavors"][0]["resources"].append({"name": "memory", "nominalQuota": "1Gi"})
    return [cluster_queue, local_queue]


def running(plane):
    return [
        pod for pod in plane.pods() if "nodeName" in pod["spec"] and pod["status"]["phase"] != "Succeeded"
    ]


def test_a_job_that_waited_for_quota_would_have_started_at_once(plane, start_roadstead, tmp_path):
    plane.apply(node(0), kueue_object("ResourceFlavor", "std"), *queue_of(2))
    daemon, bridge = start_roadstead()
    for name in ("first", "second"):
        template = {"spec": our_pod(name, "2", restartPolicy="Never")["spec"]}
        metadata = {"name": name, "labels": {QUEUE: "team"}}
        plane.call("POST", JOBS, {"metadata": metadata, "spec": {"suspend": True, "template": template}})
    for _ in range(2):
        [pod] = wait_until(lambda: running(plane), bridge.log, 60)
        time.sleep(RUN_SECONDS)
        plane.call("PATCH", f"{PODS}/{pod['metadata']['name']}/status", {"status": {"phase": "Succeeded"}})
    wait_until(
        lambda: plane.kubectl("get", "workloads", "--output=json").count('"type": "Finished"') == 2,
        bridge.log,
    )

    def compare(cpus):
        (path := tmp_path / "quota.json").write_text(json.dumps(queue_of(cpus)[0]))
        result = roadstead("replay", daemon.state_dir, "--override", path, "--output", "json-summary")
        assert (result.returncode, result.stderr) == (0, "")
        return [run["queues"][0] for run in json.loads(result.stdout)["runs"]]

    before, after = compare(4)
    assert (before["admitted"], after["admitted"], after["longestWaitSeconds"]) == (2, 2, 0)
    assert before["longestWaitSeconds"] > RUN_SECONDS / 2
    assert after["cpuHours"] == pytest.approx(before["cpuHours"], rel=0.05)
    assert after["cpuHours"] > 4 * (RUN_SECONDS - 1) / 3600
    # The admissions that its Workloads record give them nothing.
    assert compare(1)[1].items() >= {"admitted": 0, "stillWaiting": 2}.items()
