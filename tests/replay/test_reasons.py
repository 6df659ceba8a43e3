"""The reasons that a replay and a listing give for a wait are those that hold at the end."""

import pytest

from roadstead.explain.workloads import Wanted, WorkloadListing
from roadstead.queueing.pausable import at_once
from roadstead.replay.history import RunHistory
from roadstead.testing import Scenario, node, pod
from tests.replay.test_overrides import EXAMPLES, FLAVOR, at, cluster, queued, quota
from tests.support.queues import QUEUE, queue_objects
from tests.support.stepper import deleted


def listed(scenario):
    page = WorkloadListing(scenario._simulation.engine, Wanted(state="waiting")).page(0, 9, lambda: True)
    return [row.reason for row in at_once(page).items]


def test_a_pod_behind_its_like_has_that_ones_reason(replay):
    lines = replay(EXAMPLES / "yunikorn.yaml").lines
    assert not any("quota is short" in line for line in lines)
    scenario = Scenario()
    scenario.load(EXAMPLES / "yunikorn.yaml")
    scenario.run(300)
    assert listed(scenario) == ["NoRoom", "NoRoom"]


@pytest.mark.parametrize("strategy", ["BestEffortFIFO", "StrictFIFO"])
def test_a_queue_that_was_stopped_is_no_longer_blamed(replay, strategy):
    first = [*cluster(2, stopPolicy="Hold", queueingStrategy=strategy), *(queued(f"p{n}") for n in range(4))]
    [resumed] = quota(2, queueingStrategy=strategy)
    text = "\n".join(replay([*(at(0, each) for each in first), at(9, resumed)]).lines)
    assert "quota is short" in text
    assert "stopped" not in text
    scenario = Scenario()
    for objects in first, [resumed]:
        scenario.add(*objects)
        scenario.run(9)
    rest = "StrictFIFO" if strategy == "StrictFIFO" else "InsufficientQuota"
    assert listed(scenario) == ["InsufficientQuota", rest, rest]


def pod_seconds(scenario, *stages):
    """By reason, when each stage's objects are followed by 10 s."""
    history = RunHistory(scenario._simulation.engine)
    scenario._simulation.observers.append(history)
    for objects in stages:
        scenario.add(*objects)
        scenario.run(10)
    history.close()
    return {reason.rpartition(": ")[2]: ms / 1000 for reason, ms in history.reason_ms.items() if ms}


BEHIND = "behind the head of a StrictFIFO queue"


@pytest.mark.parametrize(
    ("strategy", "later"),
    [("BestEffortFIFO", {"short of quota": 30}), ("StrictFIFO", {"short of quota": 10, BEHIND: 20})],
)
def test_the_report_stops_charging_a_queue_that_has_resumed(strategy, later):
    first = [*cluster(2, stopPolicy="Hold", queueingStrategy=strategy), *(queued(f"p{n}") for n in range(4))]
    assert pod_seconds(Scenario(), first, quota(2, queueingStrategy=strategy)) == {"QueueStopped": 40} | later


def test_the_report_charges_pods_behind_their_like_with_that_ones_latest_reason():
    first = [
        node("a", cpu=1),
        FLAVOR,
        *queue_objects("team", {"std": 1}),
        *(queued(f"p{n}") for n in range(3)),
    ]
    more = queue_objects("team", {"std": 9})
    assert pod_seconds(Scenario(), first, more) == {"short of quota": 30, "Insufficient cpu": 30}


def test_the_report_charges_an_overtaken_head_with_being_behind():
    first = [*cluster(1, queueingStrategy="StrictFIFO"), queued("early")]
    urgent = pod("urgent", cpu=3, priority=9, labels={QUEUE: "team"})
    assert pod_seconds(Scenario(), first, [urgent]) == {"short of quota": 20, BEHIND: 10}


def test_the_report_does_not_blame_nodes_for_a_missing_class():
    scenario = Scenario()
    scenario.add(node("a", cpu=4), FLAVOR, *queue_objects("team", {"std": 4}))
    history = RunHistory(scenario._simulation.engine)
    scenario.add(queued("classy", runtimeClassName="x"), pod("lost", cpu=1, labels={QUEUE: "typo"}))
    scenario.run(1)
    history.decided(scenario.decisions)
    assert {reason for reason in history.reason_pods if reason.startswith("Not admitted")} == {
        "Not admitted to team: RuntimeClass 'x' not found",
        "Not admitted: NotFound",
    }


def test_an_override_of_a_node_warns_of_the_pods_that_it_leaves_alone(replay):
    events = [node("a", cpu=4), pod("agent", cpu=1, node="a", owner="DaemonSet/agent")]
    assert "the added node b gets no DaemonSet pods" in replay(events, "--override", [node("b", cpu=4)]).err
    assert "--without-node a moves them" in replay(events, "--override", [deleted(node("a"))]).err
    assert "DaemonSet" not in replay(events[:1], "--override", [node("b", cpu=4)]).err
