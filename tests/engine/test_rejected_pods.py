from contextlib import suppress

import pytest

from roadstead.testing import node, pod
from roadstead.wire import InvalidFieldError
from tests.support.stepper import Stepper

FAULTS = {
    "spec.priority: expected": {"priority": "high"},
    "'lots'": {"cpu": "lots"},
    "trips a bug": {"schedulingGates": [{"name": "roadstead/set-aside"}]},
}


def offer(stepper, manifest):
    with suppress(InvalidFieldError):
        stepper.send(manifest)


def messages(stepper):
    return [decision["message"] for decision in stepper.run() if decision["type"] == "Unschedulable"]


@pytest.mark.parametrize("cause", FAULTS)
def test_only_our_own_pending_pod_is_told_and_only_once(cause):
    stepper, fault = Stepper(node("n")), FAULTS[cause]
    for manifest in (pod("theirs", schedulerName="another", **fault), pod("runs", node="n", **fault)):
        offer(stepper, manifest)
    offer(stepper, gone := pod("gone", **fault))
    stepper.delete(gone)
    offer(stepper, pod("ours", uid="first", **fault))
    stepper = stepper.restored()
    [decision] = stepper.run()
    assert (decision["type"], decision["pod"], decision["uid"]) == ("Unschedulable", "default/ours", "first")
    assert cause in decision["message"]

    stepper = stepper.restored()
    offer(stepper, pod("ours", uid="first", **fault))
    assert stepper.run() == []
    offer(stepper, pod("ours", uid="second", **fault))
    assert messages(stepper) == [decision["message"]]


def test_a_mended_pod_is_told_again_why_it_really_waits():
    stepper = Stepper(node("n", cpu=1), pod("p", cpu=2))
    [reason] = messages(stepper)
    offer(stepper, pod("p", cpu="lots"))
    assert len(messages(stepper)) == 1
    stepper.send(pod("p", cpu=2))
    stepper.wait(60)
    assert messages(stepper) == [reason]
