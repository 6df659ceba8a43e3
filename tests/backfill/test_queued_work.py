"""Reservations where they meet quota, gangs and topology."""

import pytest

from roadstead.testing import manifest, node, pod
from roadstead_schemas.decisions import Evict, Inadmissible
from tests.backfill.building import admitted, cluster, job, reserved
from tests.support.queues import kueue_object, queue_objects

COHORT = {"cohortName": "all"}


def overtaken(scenario, queue="q", *, by="q", size=6):
    """`first` holds 4 CPUs for an hour. `wide` waits, and `later` takes one more."""
    scenario.add(job("first", by, 4, runs=3600, limit=3600))
    scenario.run(1)
    scenario.add(job("wide", queue, size, runs=600))
    scenario.run(59)
    scenario.add(job("later", by, runs=1200, limit=1200))
    return scenario.run(300)


@pytest.mark.parametrize("cpus", [8, 100])
def test_long_work_gets_only_the_quota_that_is_spare_when_the_reservation_is_due(cpus):
    scenario = cluster(1, {"q": 8}, nodes=cpus)
    [reserve] = reserved(overtaken(scenario))
    assert (reserve.workload, f"{reserve.due:%H:%M:%S}", len(reserve.held)) == ("default/wide", "01:00:00", 6)
    scenario.restart()
    scenario.add(*(job(f"long-{n}", "q", runs=9000, limit=9000) for n in range(3)))
    decisions = scenario.run(1)
    assert admitted(decisions) == ["long-0", "long-1"]
    assert [one.message for one in decisions if isinstance(one, Inadmissible)] == [
        "quota is short: what is free is reserved for default/wide"
    ]
    scenario.add(*(job(f"short-{n}", "q", runs=60, limit=600) for n in range(2)))
    assert admitted(scenario.run(3000)) == ["short-0", "short-1"]
    assert admitted(scenario.run(300)) == ["wide"]
    assert admitted(scenario.run(600)) == ["long-2"]


def test_a_short_job_is_not_hidden_behind_a_long_one_that_asks_for_the_same():
    scenario = cluster(6, {"q": 6})
    overtaken(scenario)
    scenario.add(job("long", "q", 2, limit=9000), job("short", "q", 2, runs=60, limit=60))
    assert admitted(scenario.run(1000)) == ["short"]


def test_what_was_held_back_starts_when_the_holder_is_deleted():
    scenario = cluster(6, {"q": 6})
    overtaken(scenario)
    scenario.add(job("long", "q", limit=9000))
    assert admitted(scenario.run(1)) == []
    scenario.delete("Job", "wide")
    assert admitted(scenario.run(1)) == ["long"]


def test_a_borrower_reserves_nothing_of_another_queues_guarantee():
    scenario = cluster(8, {"q": (4, COHORT), "owner": (4, COHORT)})
    assert reserved(overtaken(scenario, size=8))
    scenario.add(job("borrows", "q", limit=9000), job("own", "owner", 3, limit=9000))
    assert admitted(scenario.run(1)) == ["own"]


def test_nothing_is_reserved_beyond_a_limit():
    scenario = cluster(8, {"q": ({"nominalQuota": 5, "borrowingLimit": 0}, COHORT), "other": (4, COHORT)})
    assert reserved(overtaken(scenario) + scenario.run(3000)) == []


def test_reserved_quota_is_no_reason_to_evict():
    preempting = COHORT | {
        "preemption": {"reclaimWithinCohort": "Any", "withinClusterQueue": "LowerPriority"}
    }
    scenario = cluster(100, {"q": (8, preempting), "other": (0, preempting)})
    scenario.add(job("low", "q", limit=3000, runs=3000, priority=-1))
    assert reserved(overtaken(scenario, size=8))
    scenario.add(job("long", "q", limit=9000), job("borrows", "other", limit=9000))
    decisions = scenario.run(600)
    assert (admitted(decisions), [one for one in decisions if isinstance(one, Evict)]) == ([], [])


def test_a_higher_priority_passes_and_a_reservation_of_its_own_displaces():
    scenario = cluster(6, {"q": 6})
    overtaken(scenario)
    scenario.add(
        job("urgent", "q", 6, priority=5, runs=60), job("small", "q", priority=5, limit=3000, runs=60)
    )
    decisions = scenario.run(100)
    assert admitted(decisions) == ["small"]
    scenario.add(job("short", "q", limit=600, runs=600))
    assert [(one.workload, bool(one.due)) for one in reserved(scenario.run(300))] == [
        ("default/wide", False),
        ("default/urgent", True),
    ]


def test_work_goes_to_another_flavor_if_the_first_is_reserved():
    scenario = cluster(100, {})
    scenario.add(kueue_object("ResourceFlavor", "spare"), *queue_objects("q", {"plain": 6, "spare": 1}))
    overtaken(scenario)
    scenario.add(job("long", "q", limit=9000))
    assert [one.flavors for one in scenario.run(1)[:1]] == [{"main": {"cpu": "spare"}}]


def test_a_gang_reserves_the_domain_that_is_free_soonest():
    scenario = cluster(0, {"q": 100}, nodes=0)
    ends = {"a0": 1000, "a1": 9000, "b0": 2000, "b1": 3000, "c0": 500, "c1": 8000}
    for name, seconds in ends.items():
        scenario.add(node(name, cpu=2, labels={"rack": name[0]}))
        scenario.add(pod(f"on-{name}", cpu=1, node=name, activeDeadlineSeconds=seconds))
    term = {"labelSelector": {"matchLabels": {"app": "wide"}}, "topologyKey": "rack"}
    affinity = {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    scenario.add(job("wide", "q", 2, cpu=2, affinity=affinity))
    scenario.run(1)
    scenario.add(pod("later", cpu=1, activeDeadlineSeconds=400))
    [reserve] = reserved(scenario.run(300))
    assert (sorted(seat.node for seat in reserve.held), f"{reserve.due:%M:%S}") == (["b0", "b1"], "50:00")


def test_volcanos_waiting_time_overrides_the_setting():
    scenario = cluster(2, {})
    group = manifest("PodGroup", "wide", annotations={"sla-waiting-time": "30s"}, spec={"minMember": 2})
    scenario.add(pod("first", cpu=1, node="n0", activeDeadlineSeconds=900))
    scenario.add(group | {"apiVersion": "scheduling.volcano.sh/v1beta1"})
    scenario.add(
        *(pod(f"wide-{n}", cpu=1, annotations={"scheduling.k8s.io/group-name": "wide"}) for n in (0, 1))
    )
    scenario.run(1)
    scenario.add(pod("later", cpu=1, activeDeadlineSeconds=400))
    assert [one.at for one in reserved(scenario.run(60))] == ["2026-01-01T00:00:30Z"]


def test_in_a_strict_queue_only_the_head_has_a_reservation():
    scenario = cluster(6, {"q": (6, {"queueingStrategy": "StrictFIFO"}), "other": 6})
    assert [one.workload for one in reserved(overtaken(scenario, by="other"))] == ["default/wide"]
    scenario.add(job("never", "q", 7, priority=5), job("long", "other", limit=9000))
    assert admitted(scenario.run(1)) == ["long"]


@pytest.mark.parametrize(
    ("order", "expected"), [("arrival", ["long", "short"]), ("shortest", ["short", "long"])]
)
def test_the_order_among_equal_priorities(order, expected):
    scenario = cluster(1, {"q": 1}, {"backfill": {"order": order}})
    scenario.add(job("first", "q", runs=100))
    for name, limit in (("long", 7200), ("short", 60)):
        scenario.run(1)
        scenario.add(job(name, "q", runs=10, limit=limit))
    scenario.restart()
    assert admitted(scenario.run(200)) == expected


def test_a_long_job_ages_past_a_stream_of_short_ones():
    scenario = cluster(1, {"q": 1}, {"backfill": {"order": "shortest"}})
    scenario.add(job("long", "q", runs=10, limit=3600), job("short", "q", runs=600, limit=600))
    for index in range(30):
        scenario.add(job(f"short-{index}", "q", runs=600, limit=600))
        scenario.run(600)
    assert 1 < admitted(scenario.decisions).index("long") < 20
