"""The two optional admission policies, on a real API server."""

import json

import pytest

from tests.support.control_plane import ApiError
from tests.support.helm import HelmError
from tests.support.kubernetes import empty_kubernetes
from tests.support.kueue import await_columns, create_queues
from tests.support.programs import wait_until
from tests.support.queues import QUEUE
from tests.support.releases import Release

pytestmark = pytest.mark.slow

POD = {"restartPolicy": "Never", "containers": [{"name": "main", "image": "example.com/app:1"}]}
TEMPLATE, THEIRS = {"spec": POD}, {"spec": POD | {"schedulerName": "theirs"}}
QUEUED = {"labels": {QUEUE: "main"}}
SWEEP = {
    "group": "example.com",
    "kind": "Sweep",
    "suspend": "spec.paused",
    "podSets": [{"each": "spec.roles", "template": "pod"}],
}
VERSIONS = {
    "Pod": "v1",
    "Job": "batch/v1",
    "CronJob": "batch/v1",
    "Deployment": "apps/v1",
    "JobSet": "jobset.x-k8s.io/v1alpha2",
    "PyTorchJob": "kubeflow.org/v1",
    "RayJob": "ray.io/v1",
    "SparkApplication": "sparkoperator.k8s.io/v1beta2",
    "Sweep": "example.com/v1",
}


def manifest(kind, spec, **metadata):
    metadata = {"name": "trial", "namespace": "default"} | metadata
    return {"apiVersion": VERSIONS[kind], "kind": kind, "metadata": metadata, "spec": spec}


def admitted(plane, kind, spec, **metadata):
    text = json.dumps(manifest(kind, spec, **metadata))
    return json.loads(plane.kubectl("create", "--dry-run=server", "-o", "json", "-f", "-", stdin=text))


def refusal(plane, kind, spec, **metadata):
    try:
        admitted(plane, kind, spec, **metadata)
    except ApiError as error:
        return str(error)
    return None


def scheduler_names(value):
    if isinstance(value, dict):
        own = [value.get("schedulerName")] if "containers" in value else []
        return own + scheduler_names(list(value.values()))
    return [name for each in value for name in scheduler_names(each)] if isinstance(value, list) else []


def job_set(*templates):
    jobs = [{"name": f"j{n}", "template": {"spec": {"template": each}}} for n, each in enumerate(templates)]
    return {"suspend": True, "replicatedJobs": jobs}


@pytest.fixture(scope="module", autouse=True)
def release(plane):
    """`default` has the label, and `kube-public` has not. Two objects are older than the policies."""
    for kind, version in list(VERSIONS.items())[4:]:
        plane.install(version, kind, f"{kind.lower()}s")
    plane.apply(
        manifest("Job", {"template": TEMPLATE}, name="old"), manifest("JobSet", job_set(TEMPLATE), name="old")
    )
    (release := Release(plane)).install(
        config={"profiles": [{"schedulerName": "ours"}], "jobKinds": [SWEEP]},
        policies={"setSchedulerName": True, "requireQueue": True},
    )
    plane.kubectl("label", "namespace", "default", "roadstead", "kube-system", "roadstead/managed=true")
    wait_until(lambda: refusal(plane, "Pod", POD), "the validating policy", 30)
    wait_until(
        lambda: scheduler_names(admitted(plane, "Pod", POD, **QUEUED)) == ["ours"], "the mutating policy", 30
    )
    return release


@pytest.mark.parametrize(
    ("kind", "spec", "names"),
    [
        ("Pod", THEIRS["spec"], ["theirs"]),
        ("Job", {"template": TEMPLATE}, ["ours"]),
        ("JobSet", job_set(TEMPLATE, THEIRS, TEMPLATE), ["ours", "theirs", "ours"]),
        ("JobSet", {}, []),
        ("PyTorchJob", {"pytorchReplicaSpecs": {"Master": {"template": TEMPLATE}, "Worker": {}}}, ["ours"]),
        ("RayJob", {"rayClusterSpec": {"headGroupSpec": {"template": TEMPLATE}}}, ["ours"]),
        ("Sweep", {"roles": [{"name": "a", "pod": TEMPLATE}]}, ["ours"]),
    ],
)
def test_what_names_no_scheduler_gets_ours(plane, kind, spec, names):
    assert scheduler_names(admitted(plane, kind, spec, **QUEUED)) == names


def test_spark_gets_the_name_where_its_operator_looks(plane):
    assert admitted(plane, "SparkApplication", {"driver": {}}, **QUEUED)["spec"]["batchScheduler"] == "ours"


@pytest.mark.parametrize("namespace", ["kube-public", "kube-system", "roadstead"])
def test_namespaces_without_the_label_and_the_systems_own_are_left_alone(plane, namespace):
    assert scheduler_names(admitted(plane, "Pod", POD, namespace=namespace)) == ["default-scheduler"]


def test_applying_a_job_again_keeps_our_name(plane):
    for _ in range(2):
        plane.apply(manifest("JobSet", job_set(TEMPLATE), name="twice", **QUEUED))
    assert scheduler_names(
        plane.call("GET", f"/apis/{VERSIONS['JobSet']}/namespaces/default/jobsets/twice")
    ) == ["ours"]


@pytest.mark.parametrize(("kind", "name"), [("job", "default-scheduler"), ("jobset", None)])
def test_what_is_older_than_the_policies_can_be_changed_and_keeps_its_scheduler(plane, kind, name):
    assert scheduler_names(json.loads(plane.kubectl("label", kind, "old", "a=b", "-o", "json"))) == [name]


@pytest.mark.parametrize(
    ("kind", "spec"), [("Pod", POD), ("Job", {"template": TEMPLATE}), ("JobSet", job_set()), ("Sweep", {})]
)
def test_work_that_names_no_queue_is_refused(plane, kind, spec):
    assert f"a {kind} in the namespace default must name a LocalQueue" in refusal(plane, kind, spec)
    assert "must name a LocalQueue" in refusal(plane, kind, spec, labels={QUEUE: ""})


def test_a_queue_counts_where_its_pods_will_find_it(plane):
    template = {
        "metadata": {"labels": {"app": "web", QUEUE: "main"}},
        "spec": POD | {"restartPolicy": "Always"},
    }
    assert not refusal(
        plane, "Deployment", {"selector": {"matchLabels": {"app": "web"}}, "template": template}
    )
    job = {"spec": {"template": TEMPLATE}}
    assert "its jobTemplate" in refusal(
        plane, "CronJob", {"schedule": "@daily", "jobTemplate": job}, **QUEUED
    )
    assert not refusal(plane, "CronJob", {"schedule": "@daily", "jobTemplate": job | {"metadata": QUEUED}})


@pytest.mark.parametrize(("owner", "is_refused"), [("Job", False), ("DaemonSet", False), ("Workflow", True)])
def test_a_pod_needs_a_queue_of_its_own_only_if_its_owner_is_of_an_unknown_kind(plane, owner, is_refused):
    owners = [{"apiVersion": "v1", "kind": owner, "name": "a", "uid": "1", "controller": True}]
    assert bool(refusal(plane, "Pod", POD, ownerReferences=owners)) == is_refused


def test_a_job_that_names_only_its_queue_is_admitted_and_cannot_leave_it(plane, release, launch):
    plane.kubectl("delete", "jobsets", "--all")
    create_queues(plane, {"std": 4})
    launch(release)
    plane.apply(manifest("Job", {"suspend": True, "template": TEMPLATE}, name="train", **QUEUED))
    await_columns(plane, "workloads", {"job-train": ["main", "main", "True", ""]})
    plane.kubectl("wait", "--for=jsonpath={.spec.suspend}=false", "job/train")
    with pytest.raises(ApiError, match="must name a LocalQueue"):
        plane.kubectl("label", "job", "train", f"{QUEUE}-")


def test_an_api_server_without_mutating_policies_is_told_how_to_get_them():
    with (
        empty_kubernetes() as plain,
        pytest.raises(HelmError, match="--feature-gates=MutatingAdmissionPolicy"),
    ):
        Release(plain).install(policies={"setSchedulerName": True})
