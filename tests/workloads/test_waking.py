"""What gets a refused workload another attempt, and what does not."""

import pytest

from roadstead.explain.history import History
from roadstead.explain.pods import explain_pod
from tests.scenarios.races.ways import Gang, Queued

PARKED = 500
both_ways = pytest.mark.parametrize("way", [Queued, Gang])


def parked(way, count):
    """No two ask for the same, so that none waits behind another. Any one would fit without `occupant`."""
    waiters = {f"waiter-{number}": {"cpu": f"{3000 + number}m"} for number in range(count)}
    script = way({"subject": list(waiters)}, [])
    script.do_add({"Node a": {"cpu": 4}, "Node small": {"cpu": 1}})
    script.do_add({"Pod occupant": {"cpu": 4, "node": "a"}, "Pod tiny": {"cpu": "10m", "node": "small"}})
    script.do_add({f"Pod {name}": fields for name, fields in waiters.items()})
    script.do_then({"queue": dict.fromkeys(waiters, "unschedulable"), "attempts": dict.fromkeys(waiters, 1)})
    return script


@both_ways
def test_parked_workloads_get_no_attempt_from_events_that_cannot_help(way):
    script = parked(way, PARKED)
    script.do_update({"Node a": {"annotations": {"note": "repainted"}}})
    script.do_run("1m")
    assert script.attempts.total() == 0
    script.do_delete("Pod tiny")
    script.do_run("1m")
    assert script.attempts.total() == 0
    script.do_delete("Pod occupant")
    script.do_then({"placed": {"waiter-0": "a", "waiter-1": None}})


@pytest.mark.parametrize("way", [Queued, Gang])
def test_a_new_node_that_is_too_small_gets_nobody_an_attempt(way):
    script = parked(way, 5)
    script.do_add({"Node new": {"cpu": 1}})
    script.do_run("1m")
    assert script.attempts.total() == 0


@both_ways
def test_a_workload_in_flight_is_counted_and_has_events_stored_and_replayed(way):
    script = way({"subject": "web"}, [])
    script.do_add({"Node a": {"cpu": 1}, "Pod occupant": {"cpu": 1, "node": "a"}, "Pod web": {"cpu": 1}})
    script.do_begin("attempt")
    script.do_decide("attempt")
    script.do_delete("Pod occupant")
    series = "scheduler_inflight_events{event=%s}"
    script.check_metrics({series % "PodPopped": 1, series % "AssignedPodDelete": 1})
    script.do_finish("attempt")
    script.check_metrics({"scheduler_inflight_events": 0})
    script.do_then({"placed": {"web": "a"}})
    assert wakes_shown(script, "web") == [("AssignedPodDelete", "default/occupant on a", True)]


@both_ways
def test_explain_shows_what_woke_a_parked_workload(way):
    script = parked(way, 1)
    script.do_add({"Node big": {"cpu": 4}})
    assert wakes_shown(script, "waiter-0") == [("NodeAdd", "big", False)]


def wakes_shown(script, name):
    wakes = explain_pod(script.simulation.engine, History(), f"default/{name}").wakes
    return [(wake.event, wake.subject, wake.replayed) for wake in wakes]
