"""Where it is not known which device a pod has, one more pod must not make room: nothing would be woken."""

import pytest

from roadstead.cluster.devices import spare
from roadstead.testing import node, pod
from tests.support.stepper import Stepper


def share(name, fraction, **fields):
    return pod(name, annotations={"gpu-fraction": str(fraction)}, **fields)


def running(name, fraction, device):
    return pod(name, node="n", annotations={"gpu-fraction": str(fraction), "roadstead/devices": str(device)})


@pytest.mark.parametrize(
    ("gpus", "present", "arrival"),
    [
        (1, [running("astray", 0.5, 1)], running("new", 0.1, 0)),
        (2, [running("a", 0.75, 0), running("b", 0.75, 0)], running("new", 0.1, 1)),
    ],
    ids=["an index that the node lacks", "a device over 100%"],
)
def test_an_arrival_leaves_no_pod_parked_that_fits(gpus, present, arrival):
    stepper = Stepper(node("n", gpus=gpus), *present, share("parked", 0.55))
    assert stepper.binds() == {}

    stepper.send(arrival, share("alike", 0.55))
    assert stepper.binds() == {}


@pytest.mark.parametrize("policy", ["kubernetes", "gpu"])
def test_an_index_that_the_node_lacks_closes_the_emptiest_device_until_its_pod_goes(policy):
    astray = running("astray", 0.5, 7)
    present = [node("n", gpus=2), running("a", 0.1, 0), running("b", 0.5, 1), astray]
    stepper = Stepper(*present, share("large", 0.8), share("small", 0.4), profiles=[{"policy": policy}])
    assert [(each["pod"], each["devices"]) for each in stepper.run() if each["type"] == "Bind"] == [
        ("default/small", [1])
    ]

    stepper.delete(astray)
    assert stepper.binds() == {"large": "n"}


def nominee(name, fraction, **fields):
    return share(name, fraction, status={"nominatedNodeName": "n"}, **fields)


def test_nominees_that_fit_beside_a_running_pod_do_not_evict_it():
    stepper = Stepper(node("n", gpus=1), running("low", 0.3, 0), *(nominee(x, 0.3, priority=9) for x in "ab"))
    assert [(each["type"], each["pod"]) for each in stepper.run()] == [
        ("Bind", "default/a"),
        ("Bind", "default/b"),
    ]


def test_nominees_that_come_before_their_victim_has_left_then_share_its_device():
    victim = running("victim", 0.9, 0)
    stepper = Stepper(node("n", gpus=1), victim, nominee("a", 0.3), nominee("b", 0.3))
    stepper.delete(victim)
    assert [each["type"] for each in stepper.run()] == ["Bind", "Bind"]


@pytest.mark.parametrize("asks_late", [False, True], ids=["devices are guessed", "the claim has none"])
@pytest.mark.parametrize(("gpus", "fractions"), [(1, [0.95]), (2, [0.6, 0.7])])
def test_an_arrival_makes_no_room_beside_nominations_that_name_no_device(gpus, fractions, asks_late):
    nominees = [nominee(f"p{at}", each) for at, each in enumerate(fractions)]
    without_gpus = [pod(each["metadata"]["name"], status=each["status"]) for each in nominees if asks_late]
    stepper = Stepper(node("n", gpus=gpus), *without_gpus, *nominees)
    state, largest_shares = stepper.engine.cluster.nodes["n"], []
    for at in range(6):
        largest_shares.append(spare(state.device_use(0), gpus)[1])
        stepper.send(running(f"new-{at}", 0.15, 0))

    assert len(state.claims) == len(nominees)
    assert largest_shares == sorted(largest_shares, reverse=True)
