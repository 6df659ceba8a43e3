"""Reservations and estimates for gangs that must keep to a topology."""

import pytest

from roadstead.testing import manifest, pod
from roadstead_schemas.decisions import Admit
from tests.backfill.building import admitted, reserved
from tests.backfill.test_estimates import estimates, seconds
from tests.support import racks
from tests.support.racks import BLOCK, HOST, PREFIX, RACK, request
from tests.topology.test_requests import custom_job, grouped, hall, job, last_said, nodes


def lasting(name, seconds, **fields):
    return pod(name, cpu=1, runs=seconds, activeDeadlineSeconds=seconds, **fields)


def busy(**seconds):
    return [lasting(f"on-{name}", each, node=name) for name, each in seconds.items()]


def leader_and_worker():
    template = job("", 1, request(RACK) | {f"{PREFIX}podset-group-name": "serve"})["spec"]["template"]
    group = {"size": 2, "leaderTemplate": template, "workerTemplate": template}
    spec = {"replicas": 1, "leaderWorkerTemplate": group}
    return custom_job("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", spec)


@pytest.mark.parametrize("wide", [job("j", 4, request(BLOCK, slices=[(RACK, 2)])), leader_and_worker()])
def test_slices_and_led_groups_do_not_starve(wide):
    scenario = hall(*nodes(a=2, b=2), *busy(a1=100, b1=200, a2=1400, b2=1900), wide)
    for index in range(16):
        scenario.run(130)
        scenario.add(lasting(f"small-{index}", 500))
    assert reserved(scenario.decisions)[0].workload.startswith("default/j")
    assert admitted(scenario.decisions)


@pytest.mark.parametrize(
    ("objects", "start"),
    [
        ([job("j", 2, request(RACK))], 1000),
        ([racks.pod_group("j", 2, RACK), *grouped("j", 2)], 1000),
        ([job("j", 4, request(BLOCK, slices=[(RACK, 2)]))], 2000),
        ([job("j", 2, request(preferred=RACK))], 200),
    ],
)
def test_an_estimate_waits_for_a_whole_domain(objects, start):
    running = busy(a1=100, b1=200, c1=300, a2=3000, b2=1000, c2=2000)
    scenario = hall(*nodes(a=2, b=2, c=2), *running, *objects)
    scenario.run(1)
    assert list(map(seconds, estimates(scenario, "j"))) == [start]
    assert not any(isinstance(one, Admit) for one in scenario.run(start - 2))
    assert admitted(scenario.run(2)) == ["j"]


def test_a_gang_that_no_domain_could_hold_is_told_so():
    scenario = hall(*nodes(a=2, b=2), job("j", 3, request(RACK)))
    scenario.run(1)
    assert estimates(scenario, "j")[0].why_not == "it would not fit even if nothing else ran"


def reserving(*objects):
    scenario = hall(*nodes(a=2), *busy(a1=30_000), *objects)
    scenario.run(1)
    scenario.add(lasting("small", 500))
    assert reserved(scenario.run(700))
    return scenario


@pytest.mark.parametrize(
    "template",
    [{"metadata": {"annotations": request(HOST)}}, {"spec": pod("", cpu=2)["spec"]}],
)
def test_a_reservation_lapses_when_its_job_is_changed_and_can_never_fit(template):
    scenario = reserving(job("j", 2, request(RACK)))
    scenario.update(manifest("Job", "j", spec={"template": template}))
    assert [one.due for one in reserved(scenario.run(1))] == [None]


def test_a_reservation_lapses_when_its_pod_group_asks_for_what_can_never_fit():
    scenario = reserving(racks.pod_group("j", 2, RACK), *grouped("j", 2))
    scenario.add(racks.pod_group("j", 2, HOST))
    assert [one.due for one in reserved(scenario.run(1))] == [None]


def test_the_remark_on_reserved_room_is_a_sentence_of_its_own():
    scenario = reserving(job("j", 2, request(RACK)))
    scenario.add(job("k", 1, request(RACK)))
    assert last_said(scenario).endswith("a has 0. Room is reserved for default/j.")


def test_a_reservation_leaves_a_domain_whose_node_is_no_longer_ready():
    scenario = reserving(*nodes(b=2), *busy(b1=50_000, b2=50_000), job("j", 2, request(RACK)))
    scenario.update(manifest("Node", "a2", status={"conditions": [{"type": "Ready", "status": "Unknown"}]}))
    assert [[seat.node for seat in one.held] for one in reserved(scenario.run(1))] == [["b1", "b2"]]
