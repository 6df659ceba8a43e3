"""Kueue's real definitions on a control plane, and the objects that its controller leaves there."""

import json
import os
import re
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.kubernetes import kubernetes, our_pod
from tests.support.programs import wait_until
from tests.support.queues import QUEUE, kueue_object, queue_objects

CRDS = Path(os.environ.get("KUEUE_CRDS") or Path(__file__).parents[3] / "shared/data/kueue/crds")
KUEUE = "/apis/kueue.x-k8s.io/v1beta2"
WORKLOADS = f"{KUEUE}/namespaces/default/workloads"
JOBS = "/apis/batch/v1/namespaces/default/jobs"
JOB_SETS = "/apis/jobset.x-k8s.io/v1alpha2/namespaces/default/jobsets"
IN_USE, MANAGED = "kueue.x-k8s.io/resource-in-use", "kueue.x-k8s.io/managed"
GATES = [{"name": "kueue.x-k8s.io/admission"}, {"name": "kueue.x-k8s.io/topology"}]


@contextmanager
def plane_with_kueues_definitions():
    if not CRDS.is_dir():
        pytest.skip("Kueue's definitions are not beside this checkout, and KUEUE_CRDS names no folder")
    with kubernetes(audited=True) as plane:
        plane.kubectl("create", "-f", CRDS)
        wait_until(
            lambda: all(plane.find(f"{KUEUE}/{file.stem}") for file in CRDS.iterdir()), "the definitions"
        )
        plane.install("jobset.x-k8s.io/v1alpha2", "JobSet", "jobsets")
        plane.start_controllers("job")
        yield plane


def clear(plane):
    paths = [JOB_SETS, WORKLOADS, f"{KUEUE}/namespaces/default/localqueues", f"{KUEUE}/clusterqueues"]
    paths += f"{KUEUE}/resourceflavors", "/api/v1/namespaces/default/pods"
    for path in paths:
        for each in plane.call("GET", path)["items"]:
            if {IN_USE, MANAGED} & set(each["metadata"].get("finalizers", ())):
                plane.call("PATCH", f"{path}/{each['metadata']['name']}", {"metadata": {"finalizers": None}})
    plane.clear()
    for path in paths:
        plane.call("DELETE", path)


def create_queues(plane, by_flavor, *, finalizers=(), **spec):
    """The ClusterQueue `main`, its LocalQueue and its flavors."""
    objects = [
        *(kueue_object("ResourceFlavor", name) for name in by_flavor),
        *queue_objects("main", by_flavor, **spec),
    ]
    for each in objects[:-1]:
        each["metadata"]["finalizers"] = list(finalizers)
    plane.apply(*objects)


def queued_pod(name, cpu, *, group=None, size=2, **spec):
    pod = our_pod(name, cpu, labels={QUEUE: "main"}, restartPolicy="Never", **spec)
    del pod["spec"]["containers"][0]["resources"]["requests"]["memory"]
    if group:
        pod["metadata"]["labels"]["kueue.x-k8s.io/pod-group-name"] = group
        pod["metadata"]["annotations"] = {"kueue.x-k8s.io/pod-group-total-count": str(size)}
    return pod


def create_job(plane, name, cpu, *, count=1, suspend=True, **spec):
    template = {"spec": queued_pod(name, cpu, **spec)["spec"]}
    job = {"suspend": suspend, "parallelism": count, "completions": count, "template": template}
    return plane.call("POST", JOBS, {"metadata": {"name": name, "labels": {QUEUE: "main"}}, "spec": job})


def create_job_set(plane, name, replicas, **spec):
    """Each pod has one CPU. No controller makes them."""
    template = {"spec": {"template": {"spec": queued_pod(name, "1", **spec)["spec"]}}}
    jobs = [{"name": each, "replicas": count, "template": template} for each, count in replicas.items()]
    metadata = {"name": name, "labels": {QUEUE: "main"}}
    head = {"apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet", "metadata": metadata}
    return plane.call("POST", JOB_SETS, head | {"spec": {"suspend": True, "replicatedJobs": jobs}})


def succeed(plane, prefix):
    for pod in plane.pods():
        if (name := pod["metadata"]["name"]).startswith(prefix):
            plane.call(
                "PATCH", f"/api/v1/namespaces/default/pods/{name}/status", {"status": {"phase": "Succeeded"}}
            )


def bound(plane):
    """The pods that run, a Job's by the name of their Job."""
    pods = (
        pod for pod in plane.pods() if "nodeName" in pod["spec"] and pod["status"]["phase"] != "Succeeded"
    )
    return sorted(pod["metadata"]["labels"].get("job-name", pod["metadata"]["name"]) for pod in pods)


def admitted_status(counts, flavor):
    """As Kueue writes it. `counts` has each pod set's number of pods and their CPUs together."""
    assignments = [
        {"name": name, "count": count, "flavors": {"cpu": flavor}, "resourceUsage": {"cpu": str(cpu)}}
        for name, (count, cpu) in counts.items()
    ]
    return {
        "admission": {"clusterQueue": "main", "podSetAssignments": assignments},
        "conditions": [condition("QuotaReserved"), condition("Admitted")],
    }


def condition(kind, status="True"):
    return {
        "type": kind,
        "status": status,
        "reason": kind,
        "message": "",
        "lastTransitionTime": "2026-01-01T00:00:00Z",
    }


def workload_named(plane, prefix):
    def find():
        return [
            each
            for each in plane.call("GET", WORKLOADS)["items"]
            if each["metadata"]["name"].startswith(prefix)
        ]

    [workload] = wait_until(find, f"the Workload {prefix}", 60)
    return workload


def columns(plane, kind):
    """The rows that `kubectl get` prints, without ages, and without the hashes in names."""
    head, *lines = plane.kubectl("get", kind).splitlines() or [""]
    spans = [match.span() for match in re.finditer(r"\S+( \S+)*( {2,}|$)", head) if match[0] != "AGE"]
    rows = [
        [line[start : None if end == len(head) else end].strip() for start, end in spans] for line in lines
    ]
    return {re.sub("-[0-9a-f]{5}$", "", name): cells for name, *cells in rows} | {"": len(rows)}


def await_columns(plane, kind, rows):
    expected = rows | {"": len(rows)}
    wait_until(lambda: columns(plane, kind) == expected, lambda: f"{rows}, not {columns(plane, kind)}", 60)


def usage(plane):
    """The CPUs that the ClusterQueue's status shows in each flavor."""
    flavors = plane.call("GET", f"{KUEUE}/clusterqueues/main").get("status", {}).get("flavorsUsage", ())
    return {flavor["name"]: json.loads(flavor["resources"][0]["total"]) for flavor in flavors}
