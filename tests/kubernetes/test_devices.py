"""Resource claims on a real control plane, whose controller makes and deallocates them."""

import threading

import pytest

from tests.support.control_plane import COLLECTIONS
from tests.support.devices import claim_template, claiming, device_class, resource_slice
from tests.support.kubernetes import PODS, our_pod
from tests.support.programs import wait_until
from tests.support.workloads import node, priority_class

CLAIMS = COLLECTIONS["ResourceClaim"].format(namespace="default")
DEPLOYMENTS = "/apis/apps/v1/namespaces/default/deployments"


@pytest.fixture(scope="module", autouse=True)
def _controllers(shared_plane):
    shared_plane.apply(device_class(), claim_template(), priority_class("urgent", 1000))
    process = shared_plane.start_controllers("resourceclaim-controller", "deployment", "replicaset")
    yield
    process.kill()
    shared_plane.kubectl("delete", "deviceclasses,resourceslices,deployments,replicasets", "--all")


def holders(plane):
    """For each allocation, its device and the pods that it is reserved for."""
    statuses = (each["status"] for each in plane.call("GET", CLAIMS)["items"])
    return sorted(
        (result["device"], [each["name"] for each in status.get("reservedFor", ())])
        for status in statuses
        for result in status.get("allocation", {}).get("devices", {}).get("results", ())
    )


def with_devices(plane, count):
    plane.apply(node(0), resource_slice("node-0", count))
    wait_until(lambda: not holders(plane), "earlier claims to be deallocated")


def test_one_device_goes_from_a_deployment_to_a_waiting_pod_to_an_urgent_one(plane, start_roadstead):
    with_devices(plane, 1)
    _, bridge = start_roadstead()
    template = {"metadata": {"labels": {"app": "serve"}}, "spec": our_pod("", **claiming())["spec"]}
    spec = {"selector": {"matchLabels": {"app": "serve"}}, "template": template}
    plane.call("POST", DEPLOYMENTS, {"metadata": {"name": "serve"}, "spec": spec})
    [first] = (pod["metadata"]["name"] for pod in wait_until(plane.pods, "the Deployment's pod", 60))
    assert plane.node_of(first) == "node-0"
    assert holders(plane) == [("gpu-0", [first])]

    plane.create(our_pod("second", **claiming()))
    wait_until(lambda: "cannot allocate all claims" in str(plane.condition("second")), bridge.log)
    plane.call("PATCH", f"{DEPLOYMENTS}/serve", {"spec": {"replicas": 0}})
    assert plane.node_of("second") == "node-0"
    assert holders(plane) == [("gpu-0", ["second"])]

    plane.create(our_pod("rush", priorityClassName="urgent", **claiming()))
    assert plane.node_of("rush") == "node-0"
    assert (plane.pod("second"), holders(plane)) == (None, [("gpu-0", ["rush"])])
    assert '"warning"' not in bridge.log()


@pytest.mark.parametrize(
    "is_deleted",
    [False, pytest.param(True, marks=pytest.mark.slow)],
    ids=["the pod stays", "the pod is deleted"],
)
def test_a_kill_between_the_claim_and_the_binding_neither_leaks_nor_doubles_a_device(
    plane, api_proxy, make_daemon, make_bridge, is_deleted
):
    with_devices(plane, 2)
    released = threading.Event()
    api_proxy.spoil("POST .*/binding", lambda _: released.wait(120))
    make_daemon().launch()
    bridge = make_bridge(server=api_proxy.url).start()
    plane.create(our_pod("first", **claiming()))
    wait_until(lambda: api_proxy.seen("POST .*/binding"), bridge.log, 60)
    bridge.kill()
    released.set()
    assert holders(plane) == [("gpu-0", ["first"])]
    assert "nodeName" not in plane.pod("first")["spec"]

    if is_deleted:
        plane.call("DELETE", f"{PODS}/first")
    for name in ("second", "third"):
        plane.create(our_pod(name, **claiming()))
    make_bridge().start()
    wait_until(lambda: sum("nodeName" in pod["spec"] for pod in plane.pods()) == 2, plane.pods, 60)
    devices, pods = zip(*holders(plane), strict=True)
    bound = {pod["metadata"]["name"] for pod in plane.pods() if "nodeName" in pod["spec"]}
    assert (devices, {name for [name] in pods}) == (("gpu-0", "gpu-1"), bound)
    assert ("first" in bound) != is_deleted
