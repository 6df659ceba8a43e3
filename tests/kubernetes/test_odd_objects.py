"""What a real API server accepts stops no other pod."""

import json

from roadstead.testing import manifest, pod
from roadstead.testing._manifests import merged
from tests.support.kubernetes import PODS, our_pod
from tests.support.odd_pods import SERVABLE, UNSERVABLE, above
from tests.support.programs import wait_until
from tests.support.stepper import Stepper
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


def test_odd_objects_of_other_kinds_and_odd_statuses_are_read(plane):
    disk = {"capacity": {"storage": "1e100"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": "/data"}}
    disk["nodeAffinity"] = {"required": {"nodeSelectorTerms": [above("7.5")]}}
    negative = {"limits": [{"type": "Container", "min": {"memory": "-1"}}]}
    odd = [
        manifest("Node", "node-0", apiVersion="v1", status={"capacity": {"cpu": "1e100", "pods": "9"}}),
        manifest("LimitRange", "odd", apiVersion="v1", spec=negative),
        manifest("PersistentVolume", "odd", apiVersion="v1", spec=disk),
        manifest(
            "CSIStorageCapacity",
            "odd",
            apiVersion="storage.k8s.io/v1",
            storageClassName="a",
            maximumVolumeSize="-1",
        ),
        manifest("PodDisruptionBudget", "many", apiVersion="policy/v1", spec={"maxUnavailable": 2**31 - 1}),
        manifest(
            "PodDisruptionBudget", "half", apiVersion="policy/v1", spec={"minAvailable": "0" * 20 + "50%"}
        ),
    ]
    stored = [
        json.loads(
            plane.kubectl("create", "--dry-run=server", "-o", "json", "-f", "-", stdin=json.dumps(made))
        )
        for made in odd
    ]
    plane.create(our_pod("running", nodeName="node-0"))
    running = plane.pod("running")
    name = running["spec"]["containers"][0]["name"]
    running["status"] = {
        "containerStatuses": [{"name": name, "allocatedResources": {"cpu": "-5"}}],
        "conditions": [{"type": "Custom", "status": "?", "lastTransitionTime": "9999-12-31T23:59:59-23:00"}],
    }
    stored.append(plane.call("PUT", f"{PODS}/running/status", running))

    stepper = Stepper(*stored, pod("new", cpu=1, tolerations=[{"operator": "Exists"}]))
    assert stepper.binds() == {"new": "node-0"}
    assert stepper.used("node-0") == 1100
