"""Each kind of job, as its own project writes it."""

import re
from collections import Counter
from pathlib import Path

import pytest
import yaml

from roadstead.manifests.reading import Reader
from roadstead.testing import Scenario, manifest, node
from roadstead.wire import Unreadable, decode_value
from roadstead.wire.updates import apply_update
from roadstead_schemas.decisions import PodSetUpdate
from roadstead_schemas.pods import Toleration

EXAMPLES = Path(__file__).parents[3] / "shared/data/kueue/examples"
IN_QUEUE = {"kueue.x-k8s.io/queue-name": "user-queue"}


def with_quota(millicores):
    quotas = [{"name": "cpu", "nominalQuota": f"{millicores}m"}, {"name": "memory", "nominalQuota": "99Gi"}]
    group = {"coveredResources": ["cpu", "memory"], "flavors": [{"name": "any", "resources": quotas}]}
    scenario = Scenario()
    scenario.add(
        node("n", cpu=64, memory="99Gi"),
        manifest("ResourceFlavor", "any"),
        manifest("ClusterQueue", "q", spec={"namespaceSelector": {}, "resourceGroups": [group]}),
        manifest("LocalQueue", "user-queue", spec={"clusterQueue": "q"}),
    )
    return scenario


def started(job, millicores):
    scenario = with_quota(millicores)
    scenario.add(job)
    scenario.run(1)
    return len(scenario.placements)


@pytest.mark.skipif(not EXAMPLES.is_dir(), reason="Kueue's examples are not beside this checkout")
@pytest.mark.parametrize(
    ("name", "pods", "millicores"),
    [
        ("ray-cluster-sample", 2, 2000),
        ("ray-job-sample", 3, 2500),
        ("sample-jaxjob", 2, 2000),
        ("sample-jobset", 2, 3000),
        ("sample-leaderworkerset", 6, 1000),
        ("sample-mpijob", 3, 3000),
        ("sample-pytorchjob", 2, 2000),
        ("sample-sparkapplication", 3, 3000),
        ("sample-tfjob", 3, 3000),
    ],
)
def test_kueues_example_starts_whole_or_not_at_all(name, pods, millicores):
    job = yaml.safe_load((EXAMPLES / f"{name}.yaml").read_text())
    assert started(job, millicores) == pods
    # The first of a LeaderWorkerSet's two groups still fits.
    assert started(job, millicores - 1) == (3 if job["kind"] == "LeaderWorkerSet" else 0)
    assert started(job, millicores - 1000) == 0


def template(cpu):
    return {"spec": {"containers": [{"name": "main", "resources": {"requests": {"cpu": cpu}}}]}}


def job_of(api_version, kind, **spec):
    return {
        "apiVersion": api_version,
        "kind": kind,
        "metadata": {"name": "x", "labels": IN_QUEUE},
        "spec": spec,
    }


RAY_WORKERS = {"groupName": "g", "replicas": 9, "maxReplicas": 2, "numOfHosts": 2, "template": template(1)}


def test_the_manual_starts_from_the_example_and_it_does_as_shown():
    root = Path(__file__).parents[2]
    manual, folder = (root / "docs/jobs.md").read_text(), root / "examples/jobs"
    assert manual.split("```")[1] == "yaml\n" + (folder / "train.yaml").read_text()
    scenario = Scenario()
    scenario.load(folder / "cluster.yaml", folder / "train.yaml")
    scenario.run()
    assert scenario.placements == dict(re.findall(r"^default/(\S+) +(gpu-.)$", manual, re.MULTILINE))
    assert len(scenario.placements) == 3


@pytest.mark.parametrize(
    ("job", "pods", "millicores"),
    [
        (
            job_of("batch.volcano.sh/v1alpha1", "Job", tasks=[{"replicas": 3, "template": template(1)}]),
            3,
            3000,
        ),
        (
            job_of(
                "trainer.kubeflow.org/v1alpha1",
                "TrainJob",
                trainer={"numNodes": 2, "resourcesPerNode": {"limits": {"cpu": 2}}},
            ),
            2,
            4000,
        ),
        (
            job_of(
                "ray.io/v1",
                "RayCluster",
                headGroupSpec={"template": template(1)},
                workerGroupSpecs=[RAY_WORKERS],
            ),
            5,
            5000,
        ),
        (
            job_of(
                "ray.io/v1",
                "RayCluster",
                enableInTreeAutoscaling=True,
                headGroupSpec={"template": template(1)},
                workerGroupSpecs=[RAY_WORKERS | {"minReplicas": 1}],
            ),
            3,
            3500,
        ),
    ],
    ids=["Volcano's Job", "TrainJob", "RayCluster", "RayCluster with its autoscaler"],
)
def test_a_job_starts_whole_or_not_at_all(job, pods, millicores):
    assert (started(job, millicores), started(job, millicores - 1)) == (pods, 0)


def test_a_jobsets_pods_have_their_ranks():
    replicated = {
        "name": "w",
        "replicas": 2,
        "template": {"spec": {"parallelism": 2, "template": template(1)}},
    }
    events = Reader(pytest.fail).read_parsed(job_of("", "JobSet", replicatedJobs=[replicated]), "test")
    _, *labels = (each.event.object.metadata.labels for each in events)
    ranks = (
        one["jobset.sigs.k8s.io/job-index"] + one["batch.kubernetes.io/job-completion-index"]
        for one in labels
    )
    assert Counter(ranks) == Counter(["00", "01", "10", "11"])


def test_an_unreadable_job_names_the_field_and_keeps_its_queue():
    replicated = {"name": "w", "replicas": -1, "template": {"spec": {"template": template(1)}}}
    [event] = decode_value(job_of("jobset.x-k8s.io/v1alpha2", "JobSet", replicatedJobs=[replicated]))
    assert isinstance(event, Unreadable)
    assert (event.path, event.cause) == ("spec.replicatedJobs[0].replicas", "-1 is not a count")
    scenario = with_quota(9000)
    scenario.add(event.excerpt, manifest("Pod", "p", owner="JobSet/x", **template(1)))
    scenario.run(1)
    [denial] = scenario.decisions
    assert "is not a count" in denial.message


def test_an_update_leaves_what_a_template_had_and_can_be_taken_back():
    own = {"nodeSelector": {"zone": "a"}, "tolerations": [{"key": "own"}]}
    document = {"metadata": {"annotations": {}}, "spec": dict(own)}
    tolerations = Toleration(key="own"), Toleration(key="spot")
    apply_update(document, PodSetUpdate({"zone": "b", "pool": "spot"}, tolerations))
    assert document["spec"] == {
        "nodeSelector": {"zone": "a", "pool": "spot"},
        "tolerations": [{"key": "own"}, {"key": "spot"}],
    }
    apply_update(document)
    assert document == {"metadata": {"annotations": {}}, "spec": own}
