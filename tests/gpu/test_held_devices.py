"""A device that is held for a nominated pod, while its victim is still on it."""

import pytest

from roadstead.testing import node, pod
from tests.support.stepper import Stepper

HOST_PORT = {"containers": [{"ports": [{"hostPort": 80}]}]}


@pytest.mark.parametrize("spec", [{}, HOST_PORT], ids=["plain", "judged with the nominee in place"])
def test_it_closes_no_other_device(spec):
    victim = pod("victim", cpu=1, node="n", annotations={"gpu-fraction": "0.6"})
    stepper = Stepper(node("n", cpu=1, gpus=2), victim)
    stepper.send(pod("high", cpu=1, priority=9, annotations={"gpu-fraction": "0.6"}))
    assert [each["devices"] for each in stepper.run() if each["type"] == "Nominate"] == [[0]]

    stepper.send(pod("whole", gpus=1, spec=spec))
    assert stepper.binds() == {"whole": "n"}
