"""Each change is tried on a parked pod, and on one that misses it in flight."""

import pytest

from roadstead.testing import node, pod
from tests.support.stepper import Stepper


def gone(manifest):
    return {"type": "DELETED", "object": manifest}


def with_port(name, port, **fields):
    return pod(name, containers=[{"ports": [{"hostPort": port}]}], **fields)


FULL = [node("n", cpu=4), pod("big", cpu=3, node="n"), pod("small", cpu=1, node="n"), pod("p", cpu=2)]
TAINTED = [node("n", taints=["a", "b"]), pod("p", tolerates=["a"])]
CORDONED = [node("n", unschedulable=True), pod("p")]
MISLABELLED = [
    node("n"),
    node("full", pods=0, labels={"disk": "ssd"}),
    pod("p", nodeSelector={"disk": "ssd"}),
]
PORT_TAKEN = [node("n"), with_port("web", 80, node="n"), with_port("tls", 443, node="n"), with_port("p", 80)]

CASES = {
    "a deletion that makes room": (FULL, gone(pod("big")), True),
    "a deletion that makes too little": (FULL, gone(pod("small")), False),
    "a pod that finishes": (FULL, pod("big", node="n", status={"phase": "Succeeded"}), True),
    "a running pod that shrinks": (FULL, pod("big", cpu=1, node="n"), True),
    "a node that grows": (FULL, node("n", cpu=6), True),
    "a node that grows elsewhere": (FULL, node("n", cpu=4, memory="1Ti"), False),
    "a new node": (FULL, node("m", cpu=2), True),
    "a new node that is too small": (FULL, node("m", cpu=1), False),
    "a node's annotation": (FULL, node("n", cpu=4, annotations={"a": "b"}), False),
    "its own smaller request": (FULL, pod("p", cpu=0), True),
    "its own label": (FULL, pod("p", cpu=2, labels={"a": "b"}), False),
    "the echo of its status": (
        FULL,
        pod("p", cpu=2, status={"conditions": [{"type": "PodScheduled"}]}),
        False,
    ),
    "another pending pod": (FULL, pod("q"), False),
    "the untolerated taint going": (TAINTED, node("n", taints=["a"]), True),
    "the tolerated taint going": (TAINTED, node("n", taints=["b"]), False),
    "its own new toleration": (TAINTED, pod("p", tolerates=["a", "b"]), True),
    "an uncordon": (CORDONED, node("n"), True),
    "a new cordoned node": (CORDONED, node("m", unschedulable=True), False),
    "tolerating the cordon": (CORDONED, pod("p", tolerates=["node.kubernetes.io/unschedulable"]), True),
    "the wanted label": (MISLABELLED, node("n", labels={"disk": "ssd"}), True),
    "another label": (MISLABELLED, node("n", labels={"disk": "hdd"}), False),
    "a node that matched already": (
        MISLABELLED,
        node("full", pods=0, labels={"disk": "ssd", "a": "b"}),
        False,
    ),
    "the port's holder leaving": (PORT_TAKEN, gone(pod("web")), True),
    "another port's holder leaving": (PORT_TAKEN, gone(pod("tls")), False),
}


@pytest.mark.parametrize("in_flight", [False, True], ids=["parked", "in flight"])
@pytest.mark.parametrize(("objects", "event", "helps"), CASES.values(), ids=CASES)
def test_only_a_helpful_change_wakes_the_pod(objects, event, helps, in_flight):
    stepper = Stepper(*objects)
    cycle = stepper.engine.begin()
    assert [each["type"] for each in stepper.decide(cycle)] == ["Unschedulable"]
    if not in_flight:
        stepper.engine.finish(cycle)
    stepper.send(event)
    stepper.engine.finish(cycle)
    assert stepper.place_of("p") == ("backoff" if helps else "unschedulable")
    assert ("p" in stepper.binds()) == helps


def test_of_many_unlike_parked_pods_just_those_that_fit_are_woken():
    sizes = [(cpu, memory) for cpu in range(1, 7) for memory in range(1, 7)]
    stepper = Stepper(
        node("tiny"), *(pod(f"{cpu}-{memory}", cpu=cpu, memory=2**60 + memory) for cpu, memory in sizes)
    )
    stepper.run()
    stepper.send(node("n", cpu=2, memory=2**60 + 3))
    assert sorted(map(str, stepper.queue.keys("backoff"))) == [
        f"default/{c}-{m}" for c in (1, 2) for m in (1, 2, 3)
    ]


def test_a_large_cycle_replays_to_each_pod_just_what_helps_that_pod():
    picky = [pod(f"picky-{disk}", nodeSelector={"disk": disk}) for disk in ("ssd", "hdd")]
    sized = [pod(f"cpu-{cpu}", cpu=cpu) for cpu in range(1, 6)]
    stepper = Stepper(node("n", cpu=5), pod("a", cpu=2, node="n"), pod("b", cpu=3, node="n"), *picky, *sized)
    cycle = stepper.engine.begin()
    stepper.decide(cycle)
    stepper.send(gone(pod("a")), node("n", cpu=5, labels={"disk": "ssd"}), pod("cpu-5", cpu=0))
    stepper.engine.finish(cycle)
    woken = ["cpu-1", "cpu-2", "cpu-5", "picky-ssd"]
    assert sorted(stepper.queue.keys("backoff")) == [f"default/{name}" for name in woken]
    stepper.delete(pod("b"))
    assert stepper.queue.keys("unschedulable") == ["default/picky-hdd"]
