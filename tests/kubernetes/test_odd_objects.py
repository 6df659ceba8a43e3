"""What a real API server accepts stops no other pod."""

from roadstead.testing._manifests import merged
from tests.support.kubernetes import our_pod
from tests.support.odd_pods import SERVABLE, UNSERVABLE
from tests.support.programs import wait_until
from tests.support.workloads import node


def test_odd_pods_close_no_node_and_ours_get_a_condition_and_an_event(plane, start_roadstead):
    plane.create(merged(node(0, cpus=4), {"metadata": {"labels": {"cc": "8"}}}))
    patches = SERVABLE | {name: patch for name, (patch, _) in UNSERVABLE.items()}
    for name, patch in patches.items():
        plane.create(
            merged(our_pod(f"theirs-{name}", "1m", nodeName="node-0", schedulerName="another"), patch)
        )
        plane.create(merged(our_pod(name), patch))
    daemon, _ = start_roadstead()

    assert {plane.node_of(name) for name in SERVABLE} == {"node-0"}
    for name, (_, reason) in UNSERVABLE.items():
        condition = wait_until(lambda name=name: plane.condition(name), f"the condition of {name}")
        assert (condition["reason"], reason in condition["message"]) == ("Unschedulable", True)
        events = wait_until(lambda name=name: plane.events(name), f"the Event of {name}")
        assert ("FailedScheduling", condition["message"]) in events
    daemon.wait_for_metric("roadstead_unreadable_pods", 0)
