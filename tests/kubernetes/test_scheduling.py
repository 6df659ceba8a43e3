"""The daemon and the bridge together, on a real control plane."""

import pytest

from tests.support.kubernetes import our_pod
from tests.support.programs import wait_until
from tests.support.workloads import node, priority_class


@pytest.mark.usefixtures("kube_scheduler")
def test_our_pods_are_bound_or_explained_and_kube_scheduler_keeps_its_own(plane, start_roadstead):
    plane.create(node(0, cpus=4))
    plane.create(our_pod("early"))
    plane.create(our_pod("nobodys", schedulerName="another"))
    daemon, bridge = start_roadstead()
    plane.create(our_pod("theirs", "2", schedulerName="default-scheduler"))
    plane.create(our_pod("late"))
    assert {plane.node_of(name) for name in ("early", "theirs", "late")} == {"node-0"}
    wait_until(
        lambda: ("Scheduled", "Successfully assigned default/late to node-0") in plane.events("late"),
        "an Event",
    )

    # It would fit, were it not for kube-scheduler's pod.
    plane.create(our_pod("large", "3"))
    why = "0/1 nodes are available: 1 Insufficient cpu."
    condition = wait_until(lambda: plane.condition("large"), "a condition")
    assert (condition["status"], condition["reason"], condition["message"]) == ("False", "Unschedulable", why)
    [line] = [line for line in plane.kubectl("describe", "pod", "large").splitlines() if why in line]
    assert line.split()[:2] == ["Warning", "FailedScheduling"]
    assert "roadstead" in line.split()

    plane.create(node(1, cpus=4))
    assert plane.node_of("large") == "node-1"
    assert plane.condition("large")["status"] == "True"
    assert "nodeName" not in plane.pod("nobodys")["spec"]
    bridge.wait_for_metric('roadstead_bridge_decisions_total{outcome="done",type="Bind"}', 3)
    daemon.wait_for_metric("roadstead_unconfirmed_binds", 0)
    assert bridge.stop() == 0
    assert '"warning"' not in bridge.log()


def test_a_preemptor_is_nominated_and_its_victim_is_marked_and_deleted(plane, start_roadstead):
    plane.apply(priority_class("urgent", 1000), node(0, cpus=4))
    plane.create(our_pod("victim", "3", nodeName="node-0", terminationGracePeriodSeconds=300))
    start_roadstead()
    plane.create(our_pod("preemptor", "3", priorityClassName="urgent"))

    wait_until(lambda: "deletionTimestamp" in plane.pod("victim")["metadata"], "the deletion")
    assert plane.pod("victim")["metadata"]["deletionGracePeriodSeconds"] == 300
    marked = plane.condition("victim", "DisruptionTarget")
    assert (marked["status"], marked["reason"]) == ("True", "PreemptionByScheduler")
    wait_until(
        lambda: plane.pod("preemptor")["status"].get("nominatedNodeName") == "node-0", "the nomination"
    )
    wait_until(lambda: "Preempted" in dict(plane.events("victim")), "an Event")
    assert "nodeName" not in plane.pod("preemptor")["spec"]

    plane.remove_pod("victim")
    assert plane.node_of("preemptor") == "node-0"
