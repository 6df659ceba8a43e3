"""The real daemon on a real broker, which is slow to confirm a pod's rejection."""

import pytest

from tests.support.programs import wait_until
from tests.support.workloads import node, pod

OCCUPANT = pod("occupant", "old", "4", nodeName="node-0")
PARKED = 'scheduler_pending_pods{queue="unschedulable"}'


@pytest.fixture
def daemon(make_daemon, proxy, peer, tmp_path):
    """A daemon with no periodic flush, whose cycle for `waiter` has been decided and is not confirmed."""
    (tmp_path / "config.yaml").write_text("queue: {flushAfterSeconds: 0}")
    daemon = make_daemon("--config", tmp_path / "config.yaml", url=proxy.url).start()
    daemon.wait_for_metric("roadstead_published_decisions_total", 1)
    proxy.hold_confirms()
    peer.send(node(0, cpus=4), OCCUPANT, pod("waiter", "new", "2"))
    peer.wait_for(type="Unschedulable", pod="default/waiter")
    wait_until(lambda: proxy.held, "the confirm")
    return daemon


def deliver_in_flight(daemon, peer, event):
    taken = daemon.metric("roadstead_messages_total")
    peer.send(event)
    daemon.wait_for_metric("roadstead_messages_total", taken + 1)
    assert daemon.metric("roadstead_cycles_in_flight") == 1
    assert daemon.metric("scheduler_pending_pods") == 0, "a pod in flight is in no queue"


def test_a_helpful_event_during_the_flight_gets_the_pod_bound(daemon, proxy, peer):
    deliver_in_flight(daemon, peer, {"type": "DELETED", "object": OCCUPANT})
    proxy.release_confirms()
    assert peer.wait_for(type="Bind", pod="default/waiter")["node"] == "node-0"


def test_an_unhelpful_event_during_the_flight_leaves_the_pod_parked(daemon, proxy, peer):
    deliver_in_flight(daemon, peer, node(1, cpus=1))
    assert daemon.metric("scheduler_inflight_events") >= 2, "the pod's marker, and the event kept for it"
    proxy.release_confirms()
    daemon.wait_for_metric(PARKED, 1)
    assert daemon.metric("scheduler_schedule_attempts_total") == 1
    assert daemon.metric("scheduler_inflight_events") == 0


def test_later_cycles_overlap_the_unconfirmed_one(daemon, proxy, peer):
    peer.send(node(1, cpus=1), pod("small", "new", "1"))
    daemon.wait_for_metric("roadstead_cycles_in_flight", 2)
    proxy.release_confirms()
    assert peer.wait_for(type="Bind", pod="default/small")["node"] == "node-1"
