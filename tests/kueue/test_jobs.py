"""Jobs of several kinds on a real control plane. The test plays the JobSet's controller."""

import pytest

from tests.support.kueue import (
    JOB_SETS,
    JOBS,
    await_columns,
    bound,
    create_job,
    create_job_set,
    create_queues,
)
from tests.support.programs import wait_until
from tests.support.workloads import node

pytestmark = pytest.mark.slow


def follow(plane, name):
    """As a JobSet's controller: one Job for each replica, suspended whenever the JobSet is."""
    job_set = plane.find(f"{JOB_SETS}/{name}")
    owner = {"apiVersion": job_set["apiVersion"], "kind": "JobSet", "name": name, "controller": True}
    suspend = {"suspend": job_set["spec"]["suspend"]}
    for each in job_set["spec"]["replicatedJobs"]:
        labels = {
            "jobset.sigs.k8s.io/jobset-name": name,
            "jobset.sigs.k8s.io/replicatedjob-name": each["name"],
        }
        template = each["template"]["spec"]["template"] | {"metadata": {"labels": labels}}
        for job in (f"{name}-{each['name']}-{index}" for index in range(each["replicas"])):
            if plane.find(f"{JOBS}/{job}"):
                plane.call("PATCH", f"{JOBS}/{job}", {"spec": suspend})
            else:
                metadata = {"name": job, "ownerReferences": [owner | {"uid": job_set["metadata"]["uid"]}]}
                plane.call("POST", JOBS, {"metadata": metadata, "spec": suspend | {"template": template}})
    return bound(plane)


def test_a_job_set_waits_whole_starts_whole_and_is_preempted_whole(plane, start_roadstead):
    policy = {"preemption": {"withinClusterQueue": "LowerPriority"}}
    create_queues(plane, {"std": 2}, **policy)
    _, bridge = start_roadstead()
    create_job_set(plane, "train", {"leader": 1, "workers": 2})
    note = wait_until(lambda: dict(plane.events("train")).get("Pending"), bridge.log, 40)
    assert "is short by 1" in note
    assert (follow(plane, "train"), plane.pods()) == ([], [])

    create_queues(plane, {"std": 3}, **policy)
    whole = ["train-leader-0", "train-workers-0", "train-workers-1"]
    wait_until(lambda: follow(plane, "train") == whole, bridge.log, 40)

    create_job(plane, "rush", "1", priorityClassName="urgent")
    wait_until(lambda: follow(plane, "train") == ["rush"], bridge.log, 40)
    assert plane.find(f"{JOB_SETS}/train")["spec"]["suspend"]
    assert len(plane.pods()) == 1
    assert '"warning"' not in bridge.log()


def test_with_no_nodes_only_what_the_quota_could_run_asks_for_them(plane, start_roadstead):
    plane.call("DELETE", "/api/v1/nodes")
    create_queues(plane, {"std": 4})
    _, bridge = start_roadstead()
    create_job(plane, "first", "3")
    [pod] = wait_until(plane.pods, bridge.log, 40)
    create_job(plane, "second", "3")
    name = pod["metadata"]["name"]
    wait_until(lambda: plane.condition(name).get("reason") == "Unschedulable", bridge.log, 40)
    wait_until(lambda: "Pending" in dict(plane.events("second")), bridge.log, 40)
    assert [each["metadata"]["name"] for each in plane.pods()] == [name]
    assert plane.find(f"{JOBS}/second")["spec"]["suspend"]

    plane.create(node(1, cpus=8))
    assert plane.node_of(name) == "node-1"
    await_columns(plane, "localqueues", {"main": ["main", "1", "1"]})
    assert bound(plane) == ["first"]


def test_a_waiting_job_is_told_when_it_should_start(plane, start_roadstead):
    create_queues(plane, {"std": 4})
    _, bridge = start_roadstead()
    create_job(plane, "first", "4", activeDeadlineSeconds=7200)
    wait_until(lambda: bound(plane), bridge.log, 40)
    create_job(plane, "second", "4")
    create_job(plane, "huge", "5")
    notes = [
        wait_until(lambda name=name: dict(plane.events(name)).get("EstimatedStart"), bridge.log, 40)
        for name in ("second", "huge")
    ]
    assert notes[0].startswith("it should start at about 20")
    assert notes[0].endswith("once default/first has ended")
    assert notes[1] == "no start can be estimated, as it would not fit even if nothing else ran"
