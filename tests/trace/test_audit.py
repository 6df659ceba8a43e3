"""The audit judges other tests, so it is shown to catch each fault."""

import pytest

from roadstead.testing import node, pod
from tests.support.audit import audit_replay, requests_of

AT = "2026-01-01T00:00:00Z"
NODES = [node("a", cpu=1, memory="1Gi"), node("tainted", cpu=8, taints=["gpu"])]


def faults(pods, binds):
    events = [{"type": "ADDED", "at": AT, "object": manifest} for manifest in NODES + pods]
    stamp = {"type": "Bind", "epoch": "e", "seq": 1, "at": AT, "uid": None}
    return audit_replay(events, [stamp | {"pod": f"default/{name}", "node": to} for name, to in binds]).faults


@pytest.mark.parametrize(
    ("pods", "binds", "fault"),
    [
        ([pod("p", cpu="600m"), pod("q", cpu="0.401")], [("p", "a"), ("q", "a")], "overcommits cpu"),
        ([pod("p", memory=2**30 + 1)], [("p", "a")], "overcommits memory"),
        ([pod("p", gpus=1)], [("p", "a")], "overcommits nvidia.com/gpu"),
        ([pod("p")], [("p", "tainted")], "not tolerated"),
        ([pod("p", nodeSelector={"disk": "ssd"})], [("p", "a")], "not selected"),
        ([pod("p")], [("p", "a"), ("p", "a")], "is already on a"),
        ([], [("p", "a")], "does not exist"),
        ([pod("p", cpu=1)], [], "waits though it fits a"),
    ],
)
def test_a_fault_is_found(pods, binds, fault):
    [found] = faults(pods, binds)
    assert found.endswith(fault)


@pytest.mark.parametrize(
    ("devices", "fault"),
    [([1], None), ([0], "overcommits a device"), ([2], "overcommits a"), ([], "wants 1")],
)
def test_a_share_must_fit_its_device(devices, fault):
    share = {"gpu-fraction": "0.6"}
    running = pod("old", node="g", annotations=share | {"roadstead/devices": "0"})
    events = [
        {"type": "ADDED", "object": each}
        for each in (node("g", gpus=2), running, pod("p", annotations=share))
    ]
    bind = {"type": "Bind", "epoch": "e", "seq": 1, "at": AT, "uid": None, "pod": "default/p", "node": "g"}
    found = audit_replay(events, [bind | {"devices": devices}]).faults
    assert [fault in each for each in found] == [True] * bool(fault)


def test_a_full_node_and_a_pod_that_waits_for_it_are_no_fault():
    assert faults([pod("p", cpu="1000m"), pod("q", cpu="1m")], [("p", "a")]) == []


def test_requests_count_init_containers_sidecars_and_overhead():
    def container(cpu, **fields):
        return {"resources": {"limits": {"cpu": cpu}}} | fields

    init = [container(1, restartPolicy="Always"), container(5)]
    assert requests_of({"initContainers": init, "containers": [container(2)], "overhead": {"cpu": "1m"}}) == {
        "cpu": 6001,
        "pods": 1000,
    }
