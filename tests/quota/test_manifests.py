"""Kueue's and the gangs' objects: what is refused, what is warned of, and what is missing."""

import re

import pytest

from roadstead.testing import Scenario, manifest, node, pod
from tests.support.queues import QUEUE, cpu_quota, kueue_object, queue_objects

GROUP = cpu_quota({"std": 1})[0]
BAD_TEMPLATE = {"spec": {"containers": [{"resources": {"requests": {"cpu": "lots"}}}]}}


def cluster_queue(quota=1, **spec):
    return queue_objects("q", {"std": quota}, **spec)[0]


@pytest.mark.parametrize(
    ("invalid", "error"),
    [
        (cluster_queue("-1"), "resources[0].nominalQuota: '-1' is negative"),
        (cluster_queue({"nominalQuota": 1, "borrowingLimit": 0}), "borrowingLimit: needs a cohort"),
        (cluster_queue({"nominalQuota": 1, "lendingLimit": 2}, cohort="c"), "'2' is above the nominalQuota"),
        (cluster_queue(resourceGroups=[GROUP, GROUP]), "[1].coveredResources[0]: 'cpu' is listed twice"),
        (cluster_queue(resourceGroups=[GROUP] * 17), "has 17 groups; the limit is 16"),
        (cluster_queue(resourceGroups=[GROUP | {"coveredResources": ["memory"]}]), "the same resources"),
        (cluster_queue(resourceGroups=cpu_quota({f"f{n}": 1 for n in range(65)})), "flavors: has 65 entries"),
        (cluster_queue(preemption={"borrowWithinCohort": {"policy": "LowerPriority"}}), "other than Never"),
        (
            cluster_queue(flavorFungibility={"preference": "PreemptionOverBorrowing"}),
            "preference: needs both",
        ),
        (cluster_queue(queueingStrategy="LIFO"), "'LIFO' is not one of BestEffortFIFO, StrictFIFO"),
        (
            cluster_queue(namespaceSelector={"matchExpressions": [{"key": "a", "operator": "Is"}]}),
            "'Is' is not",
        ),
        (kueue_object("LocalQueue", "q"), "spec.clusterQueue: is missing"),
        (kueue_object("Workload", "w", queueName="q"), "spec.podSets: has 0"),
        (kueue_object("Workload", "w", podSets=[{}, {}]), "podSets[1].name: 'main' is used twice"),
        (kueue_object("Workload", "w", podSets=[{"count": 10**9}]), "is not between 0 and 100000"),
        (
            kueue_object("Workload", "w", podSets=[{"template": BAD_TEMPLATE}]),
            "podSets[0].template.spec.cont",
        ),
        (manifest("PodGroup", "g", spec={"minMember": -1}), "spec.minMember: '-1' is not between"),
    ],
)
def test_an_invalid_object_is_refused_at_its_field(invalid, error):
    with pytest.raises(ValueError, match=re.escape(error)):
        Scenario().add(invalid)


def test_an_invalid_update_leaves_the_last_good_version():
    scenario = Scenario()
    scenario.add(node("n", cpu=4), kueue_object("ResourceFlavor", "std"), *queue_objects("q", {"std": 1}))
    with pytest.raises(ValueError, match="stopPolicy"):
        scenario.add(cluster_queue(4, stopPolicy="Pause"))
    scenario.add(*(pod(name, cpu=1, labels={QUEUE: "q"}) for name in "ab"))
    scenario.run()
    assert scenario.placements == {"a": "n"}


def test_fields_that_are_not_honoured_are_named_once():
    scenario = Scenario()
    ignored = cluster_queue(admissionScope={"admissionMode": "UsageBasedAdmissionFairSharing"})
    with pytest.warns(UserWarning, match="'q': not honoured.*spec.admissionScope"):  # noqa: PT031
        scenario.add(ignored)
        scenario.run()
    scenario.update(manifest("ClusterQueue", "q", labels={"edited": "yes"}))
    assert scenario._simulation.engine.take_warnings() == []


def test_a_loop_of_cohorts_stops_its_queues_until_it_is_mended():
    scenario = Scenario()
    scenario.add(
        node("n", cpu=4), kueue_object("ResourceFlavor", "std"), pod("p", cpu=1, labels={QUEUE: "q"})
    )
    scenario.add(kueue_object("Cohort", "a", parentName="b"), kueue_object("Cohort", "b", parent="a"))
    scenario.add(*queue_objects("q", {"std": 1}, cohortName="a"))
    [denial] = scenario.run()
    assert "cohorts that form a loop" in denial.message
    scenario.delete("Cohort", "b")
    scenario.run()
    assert scenario.placements == {"p": "n"}
