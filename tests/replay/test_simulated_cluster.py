import pytest

from roadstead.replay.cluster import SimulatedCluster
from roadstead.testing import pod
from roadstead.wire import decode_value
from roadstead_schemas.decisions import Bind, Evict
from tests.support.stepper import deleted

STAMP = {"epoch": "e", "seq": 1, "at": "", "node": "a"}


def cluster_with(*documents):
    cluster = SimulatedCluster()
    for event in decode_value(list(documents)):
        cluster.observe(event, 0)
    return cluster


def bind(name="web", uid=None, **fields):
    return Bind(**STAMP, pod=f"default/{name}", uid=uid, **fields)


def evict(name="web", uid=None):
    return Evict(**STAMP, pod=f"default/{name}", uid=uid, reason="Preempted", beneficiary=None)


def outline(events):
    return [f"{type(event).__name__} {event.object.metadata.name}" for event in events]


def test_a_bind_is_confirmed_running_and_ready_on_its_devices():
    cluster = cluster_with({"type": "ADDED", "object": pod("web"), "source": "agent"})
    [event] = cluster.carry_out(bind(devices=(0, 2)), 5000)
    running = event.object
    assert (event.source, running.spec.node_name, running.status.phase) == ("agent", "a", "Running")
    assert [(each.type, each.status) for each in running.status.conditions] == [("Ready", "True")]
    assert running.status.start_time.timestamp() == 5
    assert running.metadata.annotations == {"roadstead/devices": "0,2"}


def test_a_decision_about_another_pod_of_that_name_does_nothing():
    cluster = cluster_with(pod("web", uid="new"))
    assert cluster.carry_out(bind(uid="old"), 0) == cluster.carry_out(evict(uid="old"), 0) == []


def test_run_time_counts_from_the_first_bind():
    cluster = cluster_with(pod("web", runs=1.5))
    assert cluster.next_due_ms() is None
    cluster.carry_out(bind(), 1000)
    cluster.carry_out(bind(repeats=1), 2000)
    assert cluster.due(2499) == []
    assert [event.object.status.phase for event in cluster.due(2500)] == ["Succeeded"]
    assert cluster.next_due_ms() is None


def test_a_running_pod_has_only_the_rest_of_its_time():
    started = pod("web", node="a", runs=60, status={"startTime": "1969-12-31T23:59:15Z"})
    assert cluster_with(started).next_due_ms() == 15_000


@pytest.mark.parametrize(
    ("later", "due_ms"),
    [
        (deleted(pod("web", uid="one")), None),
        (deleted(pod("web", uid="other")), 60_000),
        (pod("web", uid="two", runs=60), None),
        (pod("web", uid="one", runs=90), 90_000),
        (pod("web", uid="one", runs=90, metadata={"resourceVersion": "9"}), 60_000),
    ],
)
def test_outside_events_override_the_simulation(later, due_ms):
    running = pod("web", uid="one", node="a", runs=60, metadata={"resourceVersion": "10"})
    assert cluster_with(running, later).next_due_ms() == due_ms


def test_an_edit_does_not_stop_a_pod_that_was_bound_here():
    cluster = cluster_with(pod("web"))
    [confirmation] = cluster.carry_out(bind(devices=(1,)), 0)
    [edit] = decode_value(pod("web", labels={"tier": "gold"}))
    reported = cluster.observe(edit, 9000).object
    assert (reported.metadata.labels, reported.spec.node_name) == ({"tier": "gold"}, "a")
    assert reported.status == confirmation.object.status
    assert reported.metadata.annotations == {"roadstead/devices": "1"}


def test_a_late_event_about_a_replaced_pod_is_ignored():
    cluster = cluster_with(pod("web", uid="old"), pod("web", uid="new"), pod("web", uid="old"))
    assert outline(cluster.carry_out(bind(uid="new"), 0)) == ["Modified web"]


def test_an_evicted_pod_terminates_for_its_grace_period():
    cluster = cluster_with(pod("web", node="a", runs=5))
    [event] = cluster.carry_out(evict(), 1000)
    assert event.object.metadata.deletion_timestamp.timestamp() == 31
    assert cluster.carry_out(evict(), 2000) == cluster.due(30_999) == []
    assert outline(cluster.due(31_000)) == ["Deleted web"]


def test_an_owned_pod_is_replaced_by_a_pending_copy_each_time():
    owned = pod("web", uid="u", node="a", owner="ReplicaSet/web", terminationGracePeriodSeconds=0)
    cluster = cluster_with(owned)
    assert outline(cluster.carry_out(evict(), 0)) == ["Deleted web", "Added web-r1"]
    cluster.carry_out(bind("web-r1", devices=(0,)), 0)
    copy = cluster.carry_out(evict("web-r1"), 0)[-1].object
    assert (copy.metadata.name, copy.metadata.uid, copy.spec.node_name) == ("web-r2", "u-r2", "")
    assert copy.metadata.annotations == {}


@pytest.mark.parametrize(
    ("owner", "at_once", "later"),
    [
        ("ReplicaSet/web", ["Modified web", "Added web-r1"], ["Deleted web"]),
        ("StatefulSet/web", ["Modified web"], ["Deleted web", "Added web-r1"]),
    ],
)
def test_the_controller_decides_when_the_replacement_comes(owner, at_once, later):
    cluster = cluster_with(pod("web", node="a", owner=owner))
    assert outline(cluster.carry_out(evict(), 0)) == at_once
    assert outline(cluster.due(30_000)) == later
