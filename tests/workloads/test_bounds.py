"""Nobody is evicted without end for one beneficiary, and nothing is decided without end in one instant."""

import pytest

from roadstead.engine.commit import Commit
from roadstead.preemption.ledger import MAX_VAIN_ROUNDS
from roadstead.testing import Scenario, manifest, node, pod
from tests.scenarios.races.ways import Gang, Plain, Queued
from tests.support.queues import QUEUE, kueue_object, queue_objects

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

IN_GROUP = {"scheduling.x-k8s.io/pod-group": "g"}


def group(minimum):
    return manifest("PodGroup", "g", apiVersion="scheduling.x-k8s.io/v1alpha1", spec={"minMember": minimum})


def evictions(scenario, beneficiary=None):
    made = [one for one in scenario.decisions if type(one).__name__ == "Evict"]
    return [one for one in made if beneficiary in (None, one.beneficiary)]


@pytest.mark.parametrize("namesake", [False, True])
@pytest.mark.parametrize("way", [Plain, Queued, Gang])
def test_a_preemptor_whose_room_is_always_taken_stops_evicting(way, namesake):
    script = way({"subject": ["high"], "manual": ["Evict"]}, [])
    script.do_add({"Node a": {"cpu": 4}, "Pod low-0": {"cpu": 4, "node": "a"}})
    script.do_add({"Pod high": {"cpu": 4, "priority": 9}})
    script.do_run(0)
    [name] = {one.beneficiary for one in evictions(script.scenario)}
    if namesake and name != "default/high":
        script.do_add({f"Pod {name}": {"priority": 99, "node": "a"}})
    for index in range(2 * MAX_VAIN_ROUNDS):
        script.do_delete(f"Pod low-{index}")
        script.do_add({f"Pod low-{index + 1}": {"cpu": 4, "node": "a"}})
        script.do_run("11m")
    first_evicts = {one.pod for one in evictions(script.scenario)}
    assert len(first_evicts) == MAX_VAIN_ROUNDS


def test_a_gang_that_starts_each_time_keeps_its_right_though_a_spare_member_never_fits():
    scenario, labels = Scenario(), IN_GROUP | {QUEUE: "q"}
    scenario.add(
        node("a", cpu=8), kueue_object("ResourceFlavor", "f"), *queue_objects("q", {"f": 99}), group(2)
    )
    scenario.add(*(pod(f"g-{n}", cpu=4, priority=5, labels=labels, owner="StatefulSet/g") for n in range(3)))
    for index in range(MAX_VAIN_ROUNDS + 2):
        scenario.run(600)
        scenario.add(pod(f"high-{index}", cpu=8, priority=9))
        scenario.run(100)
        scenario.delete("Pod", f"high-{index}")
        scenario.add(pod(f"low-{index}", cpu=8, node="a"))
    scenario.run(600)
    assert len(evictions(scenario, "default/g")) == MAX_VAIN_ROUNDS + 2


def test_three_workloads_do_not_take_one_place_from_each_other_in_a_circle():
    """`small` reclaims from `other`, which has a better share than `large`, which outranks `small`."""
    scenario = Scenario({"quota": {"fairSharing": {}}})
    preemption = {"withinClusterQueue": "LowerPriority", "reclaimWithinCohort": "Any"}
    scenario.add(node("a", cpu=9), kueue_object("ResourceFlavor", "f"))
    for name, nominal, weight in (("ours", 1, 0), ("theirs", 1, 1)):
        shares = {"cohortName": "all", "preemption": preemption, "fairSharing": {"weight": weight}}
        scenario.add(*queue_objects(name, {"f": nominal}, **shares))
    for name, queue, cpu, priority in (
        ("other", "theirs", 2, 0),
        ("large", "ours", 2, 5),
        ("small", "ours", 1, 0),
    ):
        scenario.add(pod(name, cpu=cpu, priority=priority, labels={QUEUE: queue}, owner=f"ReplicaSet/{name}"))
        scenario.run(1)
    scenario.run(3600)
    assert [one.pod for one in evictions(scenario)] == ["default/other"]
    assert len(scenario.decisions) < 30


@pytest.mark.parametrize("way", [Plain, Queued, Gang])
def test_a_bug_that_wakes_whatever_is_refused_costs_a_bounded_number_of_attempts(way, monkeypatch):
    attempts = []

    def commit(self, entry, result, commit=Commit.commit):
        commit(self, entry, result)
        attempts.append(entry.key)
        assert len(attempts) < 1000
        self._queue.activate(entry.key)

    monkeypatch.setattr(Commit, "commit", commit)
    script = way({"subject": ["big"]}, [])
    script.do_add({"Node a": {"cpu": 1}, "Pod big": {"cpu": 2}})
    script.do_run(0)
    assert 1 < len(attempts) < 100
