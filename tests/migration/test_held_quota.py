"""A moved pod's quota passes to its replacement, whoever else waits for it."""

import pytest

from roadstead.testing import Scenario, manifest, node, pod
from roadstead_schemas.decisions import Evict, Migration
from tests.quota.test_random_histories import Mirrored
from tests.support.hierarchies import config_map, queues_yaml
from tests.support.queues import QUEUE, kueue_object, queue_objects

STD = kueue_object("ResourceFlavor", "std")
GANG = {"pod-group.scheduling.sigs.k8s.io/name": "web", "pod-group.scheduling.sigs.k8s.io/min-available": "1"}
MOVE = manifest("PodMigrationJob", "move", spec={"podRef": {"name": "web-1"}})
OURS = {QUEUE: "q"}


def kueue(**spec):
    return [STD, *queue_objects("q", {"std": 2}, **spec), *queue_objects("poor", {"std": 0}, cohortName="c")]


# The queues, the labels of the pods that fill them, and those of the rival.
CASES = {
    "plain": (kueue(), OURS, OURS),
    "strict": (kueue(queueingStrategy="StrictFIFO"), OURS, OURS),
    "borrower": (kueue(cohortName="c"), OURS, {QUEUE: "poor"}),
    "reclaiming rival": (kueue(cohortName="c", preemption={"reclaimWithinCohort": "Any"}), OURS, OURS),
    "gang": (kueue(), OURS | GANG, OURS),
    "hierarchy": (
        [config_map(queues_yaml([{"name": "default", "resources": {"max": {"vcore": 2}}}]))],
        {},
        {},
    ),
}


def start(case, owner="ReplicaSet/web", **scenario):
    queues, labels, _ = CASES[case]
    scenario = Scenario(**scenario)
    scenario._simulation.engine = Mirrored(scenario._simulation.engine)
    scenario.add(node("a", cpu=4), node("b", cpu=4), *queues)
    scenario.add(*(pod(f"web-{n}", cpu=1, node="a", owner=owner, labels=labels) for n in (1, 2)))
    return scenario


def rival(case):
    return pod("rival", cpu=1, priority=9, preemptionPolicy="Never", labels=CASES[case][2])


def ending(scenario):
    return [each.phase for each in scenario.decisions if isinstance(each, Migration)][-1]


def reserved(engine):
    return sum(row.reserved for each in engine.quota.queues() if each.is_leaf for row in each.quotas)


@pytest.mark.parametrize("owner", ["ReplicaSet/web", "StatefulSet/web"])
@pytest.mark.parametrize("rival_is_first", [True, False])
@pytest.mark.parametrize("case", CASES)
def test_a_rival_does_not_get_the_quota(case, rival_is_first, owner):
    scenario = start(case, owner)
    for each in (rival(case), MOVE) if rival_is_first else (MOVE, rival(case)):
        scenario.add(each)
        scenario.run(5)
        scenario._simulation.engine.fork()
    scenario.run(60)
    assert (scenario.placements, ending(scenario)) == ({"web-2": "a", "web-1-r1": "b"}, "Succeeded")
    scenario.delete("Pod", "web-2")
    scenario.run()
    assert "rival" in scenario.placements


@pytest.mark.parametrize("case", CASES)
def test_quota_is_held_for_a_late_replacement_until_the_job_ends(case):
    scenario = start(case, manual=["Evict"])
    engine = scenario._simulation.engine
    scenario.add(MOVE, rival(case))
    scenario.run()
    scenario.delete("Pod", "web-1")
    scenario.run(10)
    assert reserved(engine) == reserved(engine.recovering) >= 1000
    engine.fork()
    scenario.add(*queue_objects("unrelated", {"std": 1}))
    scenario.run(280)
    assert "rival" not in scenario.placements
    scenario.run(20)
    assert ("rival" in scenario.placements, ending(scenario), reserved(engine)) == (True, "Failed", 0)


def test_nothing_is_held_for_a_pod_whose_eviction_was_refused():
    scenario = start("plain", manual=["Evict"])
    scenario.add(MOVE, rival("plain"))
    scenario.run()
    scenario.refuse(next(each for each in scenario.decisions if isinstance(each, Evict)))
    scenario.delete("Pod", "web-1")
    assert reserved(scenario._simulation.engine) == 0


def test_the_replacement_keeps_its_flavor_though_an_earlier_one_has_come_free():
    scenario = Scenario()
    scenario.add(
        *(kueue_object("ResourceFlavor", each, nodeLabels={"metal": each}) for each in ("gold", "tin"))
    )
    scenario.add(*queue_objects("q", {"gold": 4, "tin": 2}), node("shiny", cpu=4, labels={"metal": "gold"}))
    scenario.add(*(node(name, cpu=4, labels={"metal": "tin"}) for name in "ab"), MOVE)
    scenario.add(*(pod(f"web-{n}", cpu=1, node="a", owner="ReplicaSet/web", labels=OURS) for n in (1, 2)))
    scenario.run(60)
    assert scenario.placements == {"web-2": "a", "web-1-r1": "b"}


def test_a_pod_stays_if_its_queue_has_no_quota_for_all_that_it_asks():
    scenario = start("plain")
    scenario.update(pod("web-1", cpu=1, memory="1Gi", node="a", owner="ReplicaSet/web", labels=OURS))
    scenario.add(MOVE)
    scenario.run(60)
    assert not any(isinstance(each, Evict) for each in scenario.decisions)
