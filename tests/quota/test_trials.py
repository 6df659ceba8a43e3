"""An imagined workload stands as the real one would."""

from roadstead.testing import manifest, pod
from tests.explain.test_sentences import IN_QUEUE, cluster, fixes


def test_a_queued_pod_that_is_given_another_class_is_tried_at_that_priority():
    pods = (pod(name, cpu=4, labels=IN_QUEUE) for name in ("busy", "web"))
    high = manifest("PriorityClass", "high", value=9)
    scenario = cluster(high, *pods, preemption={"withinClusterQueue": "LowerPriority"})
    outcomes = [message for change, message in fixes(scenario, "web").items() if "PriorityClass" in change]
    assert outcomes == ["it would run on a, preempting default/busy"]
