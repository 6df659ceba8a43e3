"""From what Kueue's controller leaves to built-in quota, and back. The test plays that controller."""

import shutil

import pytest

from tests.kubernetes.test_quota import kueue_deployment, path_of
from tests.support import kueue
from tests.support.daemons import roadstead
from tests.support.kubernetes import LIVE_ACCOUNT, PODS, SHADOW_ACCOUNT
from tests.support.kueue import GATES, IN_USE, KUEUE, MANAGED, WORKLOADS, await_columns, bound, usage
from tests.support.programs import wait_until
from tests.support.queues import kueue_object

pytestmark = pytest.mark.slow

ADMITTED, FINISHED, PENDING = (
    ["main", "main", "True", ""],
    ["main", "main", "True", "True"],
    ["main", "", "", ""],
)


def managed_pod(plane, name, cpu, **fields):
    pod = kueue.queued_pod(name, cpu, **fields)
    metadata = pod["metadata"]
    metadata["finalizers"] = [MANAGED]
    metadata["labels"][MANAGED] = "true"
    metadata.setdefault("annotations", {})["kueue.x-k8s.io/role-hash"] = "role"
    return plane.create(pod)


def leave_workload(plane, name, owners, cpu, *, count=1, flavor=None, is_finished=False):
    is_group = len(owners) > 1
    pod_set = {"name": "role" if is_group else "main", "count": count}
    template = {"spec": kueue.queued_pod(name, str(cpu))["spec"]}
    workload = kueue_object("Workload", name, queueName="main", podSets=[pod_set | {"template": template}])
    references = [
        {field: (owner | owner["metadata"])[field] for field in ("apiVersion", "kind", "name", "uid")}
        | {"controller": not is_group}
        for owner in owners
    ]
    workload["metadata"] |= {"finalizers": [IN_USE], "ownerReferences": references}
    if is_group:
        workload["metadata"]["annotations"] = {"kueue.x-k8s.io/is-group-workload": "true"}
    plane.call("POST", WORKLOADS, workload)
    if flavor:
        status = kueue.admitted_status({pod_set["name"]: (count, count * cpu)}, flavor)
        status["conditions"] += [kueue.condition("Finished")] * is_finished
        plane.call("PATCH", f"{WORKLOADS}/{name}/status", {"status": status})


def leave_a_full_queue(plane):
    """Nothing but Kueue's admissions says which flavor a pod has."""
    kueue.create_queues(plane, {"first": 2, "second": 4}, finalizers=[IN_USE])
    leave_workload(
        plane,
        "job-runs",
        [kueue.create_job(plane, "runs", "1", count=2, suspend=False)],
        1,
        count=2,
        flavor="first",
    )
    ring = [managed_pod(plane, f"ring-{index}", "2", group="ring") for index in "ab"]
    leave_workload(plane, "ring", ring, 2, count=2, flavor="second")
    leave_workload(plane, "job-waits", [kueue.create_job(plane, "waits", "2")], 2)
    leave_workload(plane, "pod-gated", [managed_pod(plane, "gated", "4", schedulingGates=GATES)], 4)
    leave_workload(plane, "jobset-idle", [kueue.create_job_set(plane, "idle", {"main": 9})], 1, count=9)
    for name, is_finished in (("done", True), ("done-unseen", False)):
        pod = managed_pod(plane, name, "2", nodeName="node-0")
        leave_workload(plane, f"pod-{name}", [pod], 2, flavor="first", is_finished=is_finished)
    kueue.succeed(plane, "done")
    flavors = [
        {"name": name, "resources": [{"name": "cpu", "total": cpus}]}
        for name, cpus in (("first", "2"), ("second", "4"))
    ]
    plane.call("PATCH", f"{KUEUE}/clusterqueues/main/status", {"status": {"flavorsReservation": flavors}})


def writes_to_kueues_objects(plane):
    requests = plane.requests_of(LIVE_ACCOUNT)
    return sum(
        "kueue.x-k8s.io/v" in each["requestURI"] and each["verb"] not in ("get", "list", "watch")
        for each in requests
    )


def preflight(plane, kubeconfig=None):
    run = roadstead("preflight", "--kubeconfig", kubeconfig or plane.kubeconfig)
    return run.returncode, (run.stdout + run.stderr).splitlines()


def restart(daemon, make_daemon, *flags, journal):
    daemon.stop()
    successor = make_daemon(*flags)
    if journal:
        shutil.copytree(daemon.state_dir, successor.state_dir)
    return successor.start()


def await_usage(plane, daemon, expected):
    for flavor, cpus in expected.items():
        labels = f'cluster_queue="main",cohort="",flavor="{flavor}"'
        wait_until(
            lambda cpus=cpus, labels=labels: (
                daemon.metric(f"kueue_cluster_queue_resource_usage{{{labels}") == cpus
            ),
            lambda: [line for line in daemon.get("/metrics")[1].splitlines() if "resource_usage" in line],
            60,
        )
    wait_until(lambda: usage(plane) == expected, lambda: usage(plane), 60)


@pytest.mark.parametrize("journal", [True, False], ids=["with a journal", "without"])
def test_the_hand_over_keeps_usage_and_leaves_nothing_stuck(
    plane, install, make_daemon, make_bridge, journal
):
    leave_a_full_queue(plane)
    install(kueue_deployment(1))
    writes = writes_to_kueues_objects(plane)
    daemon, bridge = make_daemon("--quota", "external").launch(), make_bridge().start()
    running = ["ring-a", "ring-b", "runs", "runs"]
    wait_until(lambda: bound(plane) == running, bridge.log, 40)
    assert writes_to_kueues_objects(plane) == writes
    assert preflight(plane) == (0, ["Nothing would break."])

    plane.call("PATCH", path_of(kueue_deployment(0)), kueue_deployment(0))
    daemon = restart(daemon, make_daemon, journal=journal)
    await_usage(plane, daemon, {"first": 2, "second": 4})
    rows = {
        "jobset-idle": PENDING,
        "job-runs": ADMITTED,
        "ring": ADMITTED,
        "job-waits": PENDING,
        "pod-gated": PENDING,
    }
    await_columns(plane, "workloads", rows | {"pod-done": FINISHED, "pod-done-unseen": FINISHED})
    await_columns(plane, "localqueues", {"main": ["main", "3", "2"]})
    assert bound(plane) == running

    # A pod that is deleted stays, with its quota, until its finalizer has gone.
    kueue.succeed(plane, "runs")
    wait_until(lambda: "waits" in bound(plane), bridge.log, 40)
    for name in ("ring-a", "ring-b"):
        plane.remove_pod(name)
    wait_until(lambda: bound(plane) == ["gated", "waits"], bridge.log, 40)

    # Its own admissions outlive the daemon's state, too.
    plane.create(kueue.queued_pod("newer", "0"))
    await_columns(plane, "localqueues", {"main": ["main", "1", "3"]})
    wait_until(lambda: bridge.metric("roadstead_bridge_status_backlog") == 0, bridge.log, 40)
    daemon = restart(daemon, make_daemon, journal=False)
    await_usage(plane, daemon, {"first": 2, "second": 4})

    plane.kubectl("delete", "clusterqueues,resourceflavors", "--all", "--wait=false")
    plane.kubectl("wait", "--for=condition=Active=False", "clusterqueue/main")
    assert plane.find(f"{KUEUE}/resourceflavors/first")
    plane.kubectl(
        "delete", "jobs,jobsets,pods,workloads,clusterqueues,resourceflavors", "--all", "--timeout=60s"
    )
    assert "brought up to date" not in bridge.log()


def test_after_a_roll_back_no_pod_passes_its_quota(plane, install, start_roadstead, make_daemon):
    kueue.create_queues(plane, {"std": 2})
    daemon, bridge = start_roadstead()
    plane.create(kueue.queued_pod("first", "2"))
    plane.node_of("first")
    plane.create(kueue.queued_pod("second", "2"))
    for index in "ab":
        plane.create(kueue.queued_pod(f"ring-{index}", "1", group="ring"))
    kueue.create_job(plane, "eager", "2", suspend=False)
    waiting = dict.fromkeys(("pod-second", "ring", "job-eager"), PENDING)
    await_columns(plane, "workloads", {"pod-first": ADMITTED} | waiting)

    install(kueue_deployment(1))
    daemon = restart(daemon, make_daemon, "--quota", "external", journal=True)
    for pod in plane.call("GET", f"{PODS}?fieldSelector=spec.nodeName=")["items"]:
        name = pod["metadata"]["name"]
        wait_until(lambda name=name: "Kueue has yet to admit" in str(plane.condition(name)), daemon.log, 60)
    assert bound(plane) == ["first"]

    # Kueue does not know the pod, so it is the bridge that frees the quota.
    kueue.succeed(plane, "first")
    await_columns(plane, "workloads", {"pod-first": FINISHED} | waiting)
    [pod_set] = kueue.workload_named(plane, "ring")["spec"]["podSets"]
    plane.call(
        "PATCH",
        f"{WORKLOADS}/ring/status",
        {"status": kueue.admitted_status({pod_set["name"]: (2, 2)}, "std")},
    )
    wait_until(lambda: bound(plane) == ["ring-a", "ring-b"], bridge.log, 40)


def test_preflight_says_what_would_break(plane, install):
    kueue.create_queues(plane, {"std": 4})
    kueue.create_job(plane, "forgot", "1", schedulerName="default-scheduler")
    wrapper = {"apiVersion": "workload.codeflare.dev/v1beta2", "kind": "AppWrapper"}
    leave_workload(plane, "wrapped", [wrapper | {"metadata": {"name": "wrapped", "uid": "u"}}], 1)
    plane.create(kueue.queued_pod("unseen", "3", nodeName="node-0"))
    flavors = [{"name": "std", "resources": [{"name": "cpu", "total": "0"}]}]
    plane.call("PATCH", f"{KUEUE}/clusterqueues/main/status", {"status": {"flavorsReservation": flavors}})
    rule = {
        "apiGroups": ["kueue.x-k8s.io"],
        "apiVersions": ["v1"],
        "operations": ["CREATE"],
        "resources": ["unused"],
    }
    hook = {
        "name": "vworkload.kb.io",
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
        "rules": [rule],
    }
    hook["clientConfig"] = {"service": {"name": "kueue-webhook-service", "namespace": "kueue-system"}}
    head = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration"}
    install(head | {"metadata": {"name": "kueue-validating-webhook-configuration"}, "webhooks": [hook]})

    status, lines = preflight(plane)
    print("\n".join(lines))
    assert status == 1
    assert [line.partition(":")[0] for line in lines] == [
        "breaks   AppWrapper default/wrapped",
        "breaks   Job default/forgot",
        "changes  ClusterQueue main",
        "to-do    ValidatingWebhookConfiguration kueue-validating-webhook-configuration",
        "2 would break.",
    ]
    assert lines[2].endswith("Its use of cpu in std would be 3, where Kueue counts 0")

    status, [line] = preflight(plane, plane.kubeconfig_for(SHADOW_ACCOUNT))
    assert status == 1
    assert line.startswith("error: cannot read /apis/admissionregistration.k8s.io")
