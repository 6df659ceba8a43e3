"""What becomes of the room that is held for a workload, when a pod stops waiting or the room is spoilt."""

import pytest

from roadstead.testing import manifest, node, pod
from tests.preemption.test_lapsing_nominations import ENDINGS, nominations
from tests.support.stepper import Stepper

QUEUED = {"kueue.x-k8s.io/queue-name": "q"}
FLAVORS = [{"name": "std", "resources": [{"name": "cpu", "nominalQuota": 100}]}]
QUEUE = {
    "namespaceSelector": {},
    "preemption": {"withinClusterQueue": "LowerPriority"},
    "resourceGroups": [{"coveredResources": ["cpu"], "flavors": FLAVORS}],
}


def member(name, size, **fields):
    group = {"kueue.x-k8s.io/pod-group-name": "gang"} if size > 1 else {}
    count = {"kueue.x-k8s.io/pod-group-total-count": str(size)}
    return pod(name, cpu=2, priority=5, labels=QUEUED | group, annotations=count if group else {}, **fields)


def reserving(names):
    stepper = Stepper(
        *(node(name, cpu=4) for name in "ab"),
        manifest("ResourceFlavor", "std"),
        manifest("ClusterQueue", "q", spec=QUEUE),
        manifest("LocalQueue", "q", spec={"clusterQueue": "q"}),
        pod("on-a", cpu=4, node="a", labels=QUEUED),
        pod("on-b", cpu=4, priority=1, node="b", labels=QUEUED),
        *(member(name, len(names)) for name in names),
    )
    assert nominations(stepper) == [(name, "a") for name in names]
    return stepper


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("names", ["x", "xy"])
@pytest.mark.parametrize("ending", ENDINGS)
def test_each_nomination_is_withdrawn_once_when_a_pod_stops_waiting(ending, names, restarts):
    stepper = reserving(names)
    if restarts:
        stepper = stepper.restored()
        assert nominations(stepper) == []
    stepper.send(member("x", len(names), **ENDINGS[ending]))

    assert nominations(stepper) == [(name, None) for name in names]


@pytest.mark.parametrize("names", ["x", "xy"])
def test_it_plans_again_at_once_when_a_pod_is_bound_into_its_room(names):
    stepper = reserving(names)
    stepper.send(pod("intruder", cpu=4, priority=9, node="a"))

    assert nominations(stepper) == [(name, "b") for name in names]
