"""What becomes of a nomination when its pod stops waiting, or its room is spoilt."""

import pytest

from roadstead.testing import node, pod
from tests.support.stepper import Stepper, bound, short

NODES = [node(name, cpu=4) for name in "ab"]
VICTIM = pod("on-a", cpu=3, node="a")
RUNNING = [VICTIM, pod("stays", cpu=1, priority=9, node="a"), pod("on-b", cpu=4, priority=1, node="b")]
GATED = {"schedulingGates": [{"name": "wait"}]}
ENDINGS = {
    "gated": GATED,
    "being deleted": {"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}},
    "another scheduler's": {"schedulerName": "other"},
}


def high(**fields):
    return pod("high", cpu=3, priority=5, **fields)


def nominations(stepper):
    return [(short(each["pod"]), each["node"]) for each in stepper.run() if each["type"] == "Nominate"]


@pytest.fixture
def stepper():
    stepper = Stepper(*NODES, *RUNNING, high())
    assert nominations(stepper) == [("high", "a")]
    return stepper


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("ending", ENDINGS)
def test_a_pod_that_stops_waiting_has_its_nomination_withdrawn_once(stepper, ending, restarts):
    stepper.send(high(**ENDINGS[ending]))
    stepper = stepper.restored() if restarts else stepper

    assert nominations(stepper) == [("high", None)]
    assert nominations(stepper.restored()) == []
    stepper.delete(VICTIM)
    stepper.send(pod("next", cpu=3))
    assert stepper.binds() == {"next": "a"}


def test_so_has_one_that_arrived_nominated():
    stepper = Stepper(*NODES, *RUNNING, high(status={"nominatedNodeName": "a"}), high(**GATED))

    assert nominations(stepper) == [("high", None)]


def test_so_has_one_whose_profile_is_no_longer_configured():
    profiles = [{"schedulerName": "roadstead"}, {"schedulerName": "batch"}]
    stepper = Stepper(*NODES, *RUNNING, high(schedulerName="batch"), profiles=profiles)
    assert nominations(stepper) == [("high", "a")]
    stepper.settings = Stepper().settings

    assert nominations(stepper.restored()) == [("high", None)]


@pytest.mark.parametrize("restarts", [False, True])
def test_so_has_one_whose_bind_is_refused(stepper, restarts):
    stepper.delete(VICTIM)
    [bind] = stepper.run()
    stepper = stepper.restored() if restarts else stepper
    stepper.refuse(bind)

    assert nominations(stepper) == [("high", None)]


def test_recovery_knows_which_withdrawals_have_been_made():
    live, recovered = (Stepper(*NODES, *RUNNING, high()) for _ in range(2))
    for events in ([], [high(**GATED)]):
        live.send(*events)
        recovered.send(*events)
        for decision in live.engine.decide(live.engine.begin()).decisions:
            recovered.engine.adopt(decision)

    assert decision.node is None
    assert recovered.run() == []


@pytest.mark.parametrize("change", [{"type": "DELETED", "object": high()}, bound(high(), "b")])
def test_nothing_is_said_of_a_pod_that_is_gone_or_bound(stepper, change):
    stepper.send(high(**GATED), change)

    assert nominations(stepper) == []


@pytest.mark.parametrize(
    "intrusion",
    [
        pod("intruder", cpu=1, priority=9, node="a"),
        pod("stays", cpu=2, priority=9, node="a"),
        node("a", cpu=4, unschedulable=True),
    ],
    ids=["a pod is bound there", "a pod grows", "it is cordoned"],
)
def test_a_nominee_plans_again_at_once_when_its_node_is_spoilt(stepper, intrusion):
    stepper.send(intrusion)

    assert nominations(stepper) == [("high", "b")]


def test_so_it_does_when_a_pod_that_cannot_be_read_closes_it(stepper):
    stepper.send(pod("garbled", node="a", priority="high"))

    assert nominations(stepper) == [("high", "b")]


def test_so_it_does_when_a_higher_priority_is_given_its_room():
    stepper = Stepper(*NODES, pod("on-a", cpu=2, node="a"), RUNNING[2], high())
    assert nominations(stepper) == [("high", "a")]
    stepper.send(pod("higher", cpu=2, priority=9))

    assert nominations(stepper) == [("high", "b")]


def test_so_it_does_when_a_pod_there_becomes_one_that_it_shuns():
    term = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "db"}}}
    affinity = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    stepper = Stepper(*NODES, *RUNNING, high(affinity=affinity))
    assert nominations(stepper) == [("high", "a")]
    stepper.send(pod("stays", cpu=1, priority=9, node="a", labels={"app": "db"}))

    assert nominations(stepper) == [("high", "b")]


def test_a_bind_that_respects_it_does_not_wake_it(stepper):
    stepper.send(pod("tiny", nodeSelector={"kubernetes.io/hostname": "a"}))
    cycles = stepper.queue.cycle_count

    assert stepper.binds().keys() == {"tiny"}
    assert stepper.queue.cycle_count == cycles + 1
