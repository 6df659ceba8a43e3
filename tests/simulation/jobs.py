"""The bridge and the controllers of Jobs and JobSets. A JobSet makes its workers once its leader runs."""

import copy

from roadstead.wire.updates import apply_update
from roadstead_schemas.decisions import PodSetUpdate

_POD_SET = "jobset.sigs.k8s.io/replicatedjob-name"


def job(kind, metadata, pod_spec, size):
    def runs(count):
        return {"parallelism": count, "template": {"spec": copy.deepcopy(pod_spec)}}

    if kind == "Job":
        return {
            "apiVersion": "batch/v1",
            "kind": kind,
            "metadata": metadata,
            "spec": runs(size) | {"suspend": True},
        }
    replicated = [
        {"name": "leader", "template": {"spec": runs(1)}},
        {"name": "worker", "template": {"spec": runs(size - 1)}},
    ]
    spec = {"suspend": True, "replicatedJobs": replicated}
    return {"apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": kind, "metadata": metadata, "spec": spec}


def named(world, key):
    return world.get("Job", key) or world.get("JobSet", key)


def carry_out(world, decision):
    old = named(world, decision.get("job") or decision["workload"])
    new = copy.deepcopy(old)
    new["spec"]["suspend"] = not decision.get("resume")
    if new != old:
        for name, spec in _job_specs(new).items():
            selector = decision.get("updates", {}).get(name, {}).get("nodeSelector", {})
            apply_update(spec["template"], PodSetUpdate(selector))
        world.put(new)


def reconcile(world, job, pod, members):
    """New pods are `pod` with what has been added to their template."""
    may_make = not job["spec"]["suspend"]
    for name, spec in _job_specs(job).items():
        own = [each for each in members if each["metadata"]["labels"][_POD_SET] == name]
        wanted = 0 if job["spec"]["suspend"] else spec["parallelism"]
        for surplus in own[wanted:]:
            world.delete(surplus)
        for _ in range(wanted - len(own) if may_make else 0):
            metadata = pod["metadata"] | spec["template"].get("metadata", {})
            metadata |= {
                "name": world.new_name(job["metadata"]["name"]),
                "labels": metadata["labels"] | {_POD_SET: name},
            }
            world.put(pod | {"metadata": metadata, "spec": spec["template"]["spec"]})
        may_make = any("nodeName" in each["spec"] for each in own)


def _job_specs(job):
    if job["kind"] == "Job":
        return {"main": job["spec"]}
    return {each["name"]: each["template"]["spec"] for each in job["spec"]["replicatedJobs"]}
