from roadstead.testing import node, pod
from tests.support.stepper import Stepper
from tests.support.storage import claim, storage_class, user, volume


def test_a_nomination_holds_its_volume_too_even_through_a_restart():
    stepper = Stepper(node("n", cpu=2), storage_class("local"), volume("v"), claim("c"), claim("d"))
    stepper.send(pod("low", cpu=2, node="n"), user("high", "c", cpu=1, priority=9))
    stepper.run()
    stepper = stepper.restored()
    stepper.send(user("other", "d", priority=1))
    assert stepper.binds() == {}
    stepper.delete(pod("low"))
    assert stepper.binds() == {"high": "n"}
