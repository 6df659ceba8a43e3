"""Who asks an autoscaler for nodes, in random cohorts that have no nodes."""

import random
from contextlib import ExitStack

from tests.support.stepper import Stepper

KUEUE, FLAVORS, QUEUES = "kueue.x-k8s.io/", "xy", "abcd"


def of_kueue(kind, name, spec, **metadata):
    metadata["name"] = name
    return {"apiVersion": f"{KUEUE}v1beta2", "kind": kind, "metadata": metadata, "spec": spec}


def random_quota(rng, resource):
    quota = {"name": resource, "nominalQuota": rng.randint(0, 4)}
    if rng.random() < 0.25:
        quota["lendingLimit"] = rng.randint(0, quota["nominalQuota"])
    if rng.random() < 0.25:
        quota["borrowingLimit"] = rng.randint(0, 4)
    return quota


def random_cohort(rng):
    yield from (of_kueue("ResourceFlavor", name, {"nodeLabels": {"pool": name}}) for name in FLAVORS)
    covered = ["cpu", "memory"]
    for queue in QUEUES:
        flavors = [
            {"name": name, "resources": [random_quota(rng, one) for one in covered]} for name in FLAVORS
        ]
        groups = [{"coveredResources": covered, "flavors": flavors}]
        spec = {"cohortName": "all", "namespaceSelector": {}, "resourceGroups": groups}
        yield of_kueue("ClusterQueue", queue, spec)
        yield of_kueue("LocalQueue", queue, {"clusterQueue": queue}, namespace="default")


def random_workload(rng, name):
    """The manifests of a pod, a gang, or a Job that can start with fewer pods."""
    requests = {each: rng.randint(1, 4) for each in rng.choice([["cpu"], ["memory"], ["cpu", "memory"]])}
    containers = [{"name": "main", "resources": {"requests": requests}}]
    spec = {"schedulerName": "roadstead", "priority": rng.randint(0, 2), "containers": containers}
    labels, annotations = {f"{KUEUE}queue-name": rng.choice(QUEUES)}, {}
    names, rest = [name], {"apiVersion": "v1", "kind": "Pod", "spec": spec}
    match rng.choice(["pod", "gang", "job"]):
        case "gang":
            labels[f"{KUEUE}pod-group-name"], annotations[f"{KUEUE}pod-group-total-count"] = name, "2"
            names = [f"{name}-0", f"{name}-1"]
        case "job":
            annotations[f"{KUEUE}job-min-parallelism"] = "1"
            spec = {"suspend": True, "parallelism": 3, "template": {"spec": spec}}
            rest = {"apiVersion": "batch/v1", "kind": "Job", "spec": spec}
    metadata = {"namespace": "default", "labels": labels, "annotations": annotations}
    return [rest | {"metadata": metadata | {"name": each, "uid": each}} for each in names]


def check_who_asks(engine):
    """Returns how many do not."""
    waiting = [each for each in engine.quota.workloads.by_key.values() if each.status.scale_up]
    refused = [each for each in waiting if not each.status.scale_up.is_asked]
    with ExitStack() as charges:
        for each in waiting:
            if each.status.scale_up.is_asked:
                usage = {(flavor, name): amount for flavor, name, amount in each.status.scale_up.usage}
                assert each.leaf.has_room(usage), f"{each.key} asks for more than the quota could run"
                charges.enter_context(each.leaf.charged(usage))
        for each in refused:
            for flavor in FLAVORS:
                usage = {(flavor, name): amount for _, name, amount in each.status.scale_up.usage}
                assert not each.leaf.has_room(usage), f"{each.key} could ask for nodes of {flavor}"
    return len(refused)


def refusals_in_history(seed):
    rng, present, refusals = random.Random(seed), [], 0
    steppers = [Stepper(*random_cohort(rng))]
    for step in range(24):
        if step == 12:
            steppers.append(steppers[0].restored())
        if present and rng.random() < 0.25:
            change, manifests = Stepper.delete, present.pop(rng.randrange(len(present)))
        else:
            present.append(manifests := random_workload(rng, f"w{step}"))
            change = Stepper.send
        for stepper in steppers:
            change(stepper, *manifests)
        decisions = [stepper.run() for stepper in steppers]
        assert decisions[0] == decisions[-1]
        refusals += check_who_asks(steppers[0].engine)
    return refusals


def test_they_settle_on_asking_for_what_the_free_quota_could_run_and_a_restored_engine_agrees():
    assert sum(map(refusals_in_history, range(20))) > 100
