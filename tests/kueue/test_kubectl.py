"""What kubectl shows of workloads and queues, with Kueue's definitions and without its controller."""

import json
import threading

import pytest

from tests.support.api_proxy import hold_until
from tests.support.control_plane import ApiError
from tests.support.kubernetes import LIVE_ACCOUNT
from tests.support.kueue import (
    JOB_SETS,
    JOBS,
    KUEUE,
    WORKLOADS,
    await_columns,
    bound,
    create_job,
    create_job_set,
    create_queues,
    queued_pod,
    succeed,
    usage,
    workload_named,
)
from tests.support.programs import wait_until

pytestmark = pytest.mark.slow

PENDING, ADMITTED, FINISHED = (
    ["main", "", "", ""],
    ["main", "main", "True", ""],
    ["main", "main", "True", "True"],
)
EVICTED = ["main", "", "False", ""]


def test_get_describe_and_wait_follow_a_job_through_its_life(plane, start_roadstead):
    create_queues(plane, {"std": 4}, cohortName="lab", preemption={"withinClusterQueue": "LowerPriority"})
    _, bridge = start_roadstead()
    job = create_job(plane, "train", "2", count=2)
    await_columns(plane, "workloads", {"job-train": ADMITTED})
    create_job(plane, "next", "3")
    await_columns(plane, "workloads", {"job-train": ADMITTED, "job-next": PENDING})
    await_columns(plane, "clusterqueues", {"main": ["lab", "1"]})
    await_columns(plane, "localqueues", {"main": ["main", "1", "1"]})
    assert usage(plane) == {"std": 4}
    print(plane.kubectl("get", "clusterqueues,localqueues,workloads"))

    of_train = "workloads", "-l", f"kueue.x-k8s.io/job-uid={job['metadata']['uid']}"
    plane.kubectl("wait", "--for=condition=Admitted", *of_train)
    plane.kubectl("wait", "--for=condition=Active", "clusterqueue/main", "localqueue/main")
    # Kueue goes by this after a roll-back.
    assert (
        workload_named(plane, "job-train")["spec"]["podSets"][0]["template"]["spec"]
        == job["spec"]["template"]["spec"]
    )
    waiting = workload_named(plane, "job-next")["metadata"]["name"]
    wait_until(lambda: plane.events(waiting), "an Event")
    status, events = plane.kubectl("describe", "workload", waiting).split("Events:")
    assert "is short by 3" in status
    assert "is short by 3" in events

    create_job(plane, "rush", "4", priorityClassName="urgent")
    await_columns(plane, "workloads", {"job-train": EVICTED, "job-next": PENDING, "job-rush": ADMITTED})
    plane.kubectl("wait", "--for=condition=Preempted", "--for=condition=Evicted", *of_train)
    wait_until(lambda: bound(plane) == ["rush"], bridge.log, 40)
    succeed(plane, "rush")
    await_columns(plane, "workloads", {"job-train": ADMITTED, "job-next": PENDING, "job-rush": FINISHED})
    plane.kubectl("wait", "--for=condition=Evicted=False", *of_train)

    plane.call("PATCH", f"{KUEUE}/clusterqueues/main", {"spec": {"stopPolicy": "Hold"}})
    plane.kubectl("wait", "--for=condition=Active=False", "clusterqueue/main", "localqueue/main")
    plane.call("DELETE", f"{JOBS}/next?propagationPolicy=Background")
    await_columns(plane, "workloads", {"job-train": ADMITTED, "job-rush": FINISHED})
    await_columns(plane, "localqueues", {"main": ["main", "0", "1"]})
    assert '"warning"' not in bridge.log()


def test_pods_and_groups_have_workloads_and_deactivating_one_holds_it(plane, start_roadstead):
    create_queues(plane, {"std": 8})
    _, bridge = start_roadstead()
    create_job(plane, "train", "1")
    for pod in (queued_pod("lone", "1"), *(queued_pod(f"ring-{index}", "1", group="ring") for index in "ab")):
        plane.create(pod)
    await_columns(plane, "workloads", dict.fromkeys(("job-train", "pod-lone", "ring"), ADMITTED))
    held = workload_named(plane, "job-train")["metadata"]["name"], "ring"
    for name in held:
        plane.call("PATCH", f"{WORKLOADS}/{name}", {"spec": {"active": False}})
    wait_until(lambda: bound(plane) == ["lone"], bridge.log, 40)
    await_columns(plane, "workloads", {"job-train": EVICTED, "pod-lone": ADMITTED, "ring": EVICTED})
    for index in "cd":
        plane.create(queued_pod(f"ring-{index}", "1", group="ring"))
    wait_until(lambda: "deactivated" in str(plane.condition("ring-c")), bridge.log, 40)
    assert plane.find(f"{JOBS}/train")["spec"]["suspend"]
    assert "ownerReferences" not in workload_named(plane, "ring")["metadata"]

    for name in held:
        plane.call("PATCH", f"{WORKLOADS}/{name}", {"spec": {"active": True}})
    wait_until(lambda: bound(plane) == ["lone", "ring-c", "ring-d", "train"], bridge.log, 40)
    await_columns(plane, "workloads", dict.fromkeys(("job-train", "pod-lone", "ring"), ADMITTED))
    succeed(plane, "")
    await_columns(plane, "workloads", dict.fromkeys(("job-train", "pod-lone", "ring"), FINISHED))
    wait_until(lambda: usage(plane) == {"std": 0}, bridge.log, 40)
    assert '"warning"' not in bridge.log()


def test_bindings_go_on_while_status_cannot_be_written(plane, api_proxy, make_daemon, make_bridge):
    create_queues(plane, {"std": 40})
    released = threading.Event()
    api_proxy.spoil("(POST|PATCH) /apis/kueue", *[hold_until(released)] * 8)
    make_daemon().launch()
    bridge = make_bridge("--concurrency", 1, server=api_proxy.url).start()
    try:
        for index in range(12):
            plane.create(queued_pod(f"early-{index}", "1"))
        wait_until(lambda: len(api_proxy.seen("POST .*/workloads")) == 4, "every writer to be stuck")
        for index in range(12):
            plane.create(queued_pod(f"late-{index}", "1"))
            plane.node_of(f"late-{index}")
    finally:
        released.set()
    await_columns(plane, "localqueues", {"main": ["main", "0", "24"]})
    wait_until(lambda: bridge.metric("roadstead_bridge_status_backlog") == 0, bridge.log, 40)
    assert len(api_proxy.seen("PATCH .*/workloads/")) == 24
    assert len(api_proxy.seen("PATCH .*/clusterqueues/")) <= 4


def test_a_job_of_several_pod_sets_has_one_workload_on_which_a_check_can_answer(plane, start_roadstead):
    create_queues(plane, {"std": 4})
    _, bridge = start_roadstead()
    create_job_set(plane, "train", {"leader": 1, "workers": 4})
    await_columns(plane, "workloads", {"jobset-train": PENDING})
    path = f"{WORKLOADS}/{workload_named(plane, 'jobset-train')['metadata']['name']}"
    answer = {
        "name": "budget",
        "state": "Ready",
        "message": "paid",
        "lastTransitionTime": "2026-01-01T00:00:00Z",
    }
    plane.call("PATCH", f"{path}/status", {"status": {"admissionChecks": [answer]}})

    create_queues(plane, {"std": 5})
    await_columns(plane, "workloads", {"jobset-train": ADMITTED})
    status = plane.find(path)["status"]
    assert status["admissionChecks"] == [answer]
    assigned = status["admission"]["podSetAssignments"]
    assert {each["name"]: each["resourceUsage"]["cpu"] for each in assigned} == {
        "leader": "1",
        "workers": "4",
    }
    plane.call(
        "PATCH", f"{JOB_SETS}/train", {"status": {"conditions": [{"type": "Failed", "status": "True"}]}}
    )
    await_columns(plane, "workloads", {"jobset-train": FINISHED})
    plane.kubectl(
        "wait",
        '--for=jsonpath={.status.conditions[?(@.type=="Finished")].reason}=Failed',
        "workloads",
        "--all",
    )
    assert '"warning"' not in bridge.log()


def test_a_queued_job_of_another_scheduler_is_told_so(plane, start_roadstead):
    create_queues(plane, {"std": 4})
    create_job(plane, "forgot", "1", schedulerName="default-scheduler")
    create_job_set(plane, "forgot-too", {"workers": 1}, schedulerName="")
    start_roadstead()
    wait_until(lambda: "OtherScheduler" in dict(plane.events("forgot-too")), "the JobSet's Event", 60)
    note = wait_until(lambda: dict(plane.events("forgot")).get("OtherScheduler"), "the Event", 60)
    assert "will never be admitted" in note
    assert "schedulerName: roadstead" in note


def test_the_bridges_account_cannot_change_a_quota(plane):
    create_queues(plane, {"std": 4})
    patch = json.dumps({"spec": {"cohortName": "rich"}})
    with pytest.raises(ApiError, match="the bridge may change no quota"):
        plane.kubectl(
            "patch",
            "clusterqueue/main",
            "--type=merge",
            "-p",
            patch,
            kubeconfig=plane.kubeconfig_for(LIVE_ACCOUNT),
        )
