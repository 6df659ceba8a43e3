"""Several preemptors on one node, and names that are used again."""

import pytest

from roadstead.testing import node, pod
from tests.support.stepper import Stepper


def told(decisions):
    return [(each["type"], each["pod"], each["node"]) for each in decisions if "node" in each]


def test_preemptors_of_two_priorities_wait_quietly_on_one_node():
    victims = [pod(name, cpu=1, node="n") for name in "abc"]
    stepper = Stepper(
        node("n", cpu=3), *victims, pod("high", cpu=2, priority=9), pod("mid", cpu=1, priority=5)
    )
    evicted = [each["pod"] for each in stepper.run() if each["type"] == "Evict"]
    assert evicted == ["default/b", "default/c", "default/a"]

    stepper.delete(victims[0])
    assert told(stepper.run()) == []
    stepper.delete(*victims[1:])
    assert stepper.binds() == {"high": "n", "mid": "n"}


@pytest.mark.parametrize("relisted", [False, True])
def test_a_pod_does_not_inherit_the_eviction_of_an_earlier_one_of_its_name(relisted):
    preemptor = pod("high", cpu=1, priority=9)
    stepper = Stepper(node("n", cpu=1), pod("db-0", uid=1, cpu=1, node="n"), preemptor)
    assert [each["uid"] for each in stepper.run() if each["type"] == "Evict"] == ["1"]

    news = [pod("db-0", uid=2, cpu=1, node="n")]
    if relisted:
        news = [
            {"type": "RELIST", "id": "r", "kinds": ["Pod"]},
            *news,
            preemptor,
            {"type": "SYNCED", "id": "r"},
        ]
    stepper.send(*news)
    assert [each["uid"] for each in stepper.run() if each["type"] == "Evict"] == ["2"]


def test_a_bind_is_void_when_another_node_takes_the_name_of_its_own():
    stepper = Stepper(node("a", uid=1, cpu=2), pod("p", cpu=2))
    assert stepper.binds() == {"p": "a"}
    stepper.send(node("a", uid=2, cpu=1), node("b", cpu=2))
    assert stepper.binds() == {"p": "b"}
