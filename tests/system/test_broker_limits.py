"""A broker that is short of memory, or takes only small messages."""

import asyncio

import pytest

from roadstead.client import BusError, connect
from tests.support.daemons import Peer
from tests.support.rabbitmq import brokers
from tests.support.workloads import node, pod

LIMIT = 20_000


@pytest.fixture(scope="module")
def broker():
    with brokers(config=f"max_message_size = {LIMIT}") as [own]:
        yield own


def test_a_memory_alarm_is_named_even_by_an_idle_daemon_and_outlasted(broker, cluster, make_daemon):
    daemon = make_daemon().start()
    daemon.wait_for_metric("roadstead_published_decisions_total", 1)
    broker.control("set_vm_memory_high_watermark", "0.0001")
    try:
        for is_restarted in (False, True):
            if is_restarted:
                daemon.kill()
                daemon.launch()
            daemon.wait_for_metric("roadstead_broker_alarm", 1)
            status, reason = daemon.get("/readyz")
            assert (status, "memory or disk alarm" in reason) == (503, True)
    finally:
        broker.control("set_vm_memory_high_watermark", "0.6")
    daemon.wait_until_ready()
    peer = Peer(broker.url, cluster)
    peer.send(node(0), pod("web", "web"))
    peer.wait_for(type="Bind")
    peer.connection.close()
    assert daemon.metric("roadstead_broker_alarm") == 0
    assert "memory or disk alarm" in daemon.log()
    assert "another daemon serves" not in daemon.log()


def test_decisions_fit_whatever_limit_the_broker_has(make_daemon, peer):
    """Each resource that a pod lacks is a reason, which its decision holds twice."""
    daemon = make_daemon().start()
    greedy = pod("greedy", "web")
    lacking = {f"{'a' * 60}.{'b' * 60}.{'c' * 60}.example/{'d' * 50}{index}": "1" for index in range(50)}
    greedy["spec"]["containers"][0]["resources"] = {"limits": lacking}
    peer.send(node(0), greedy)
    peer.send(pod("web", "web"))
    peer.wait_for(type="Bind", pod="default/web")
    assert peer.wait_for(type="Unschedulable", pod="default/greedy")["reasons"]
    assert "is cut short" in daemon.log()


def test_decisions_that_are_too_large_together_arrive_whole(make_daemon, peer):
    make_daemon().start()
    lacking = {f"{'a' * 60}.example/{'d' * 50}{index}": "1" for index in range(10)}
    pods = [pod(f"greedy-{index}", "web") for index in range(30)]
    for each in pods:
        each["spec"]["containers"][0]["resources"] = {"limits": lacking}
    peer.send({"type": "RELIST", "id": "all", "kinds": []}, node(0))
    for each in pods:
        peer.send(each)
    peer.send({"type": "SYNCED", "id": "all"})
    refusals = peer.take_at_least(len(pods) + 2)[2:]
    assert [len(each["reasons"]) for each in refusals] == [len(lacking)] * len(pods)
    assert sum(len(body) for _, body in peer.messages["decisions"]) > 2 * LIMIT


def test_a_producer_splits_its_batches_and_refuses_an_event_that_can_never_fit(broker, cluster, peer):
    nodes, huge = [node(index) for index in range(200)], node(200)
    huge["metadata"]["annotations"] = {"note": "x" * LIMIT}

    async def send(events):
        async with connect(broker.url, cluster=cluster) as client:
            await asyncio.wait_for(client.send(events), 20)

    asyncio.run(send(nodes))
    assert [each["object"] for each in peer.take_at_least(len(nodes), "events")] == nodes
    assert len(peer.messages["events"]) > 1
    with pytest.raises(BusError, match="over the broker's max_message_size, 20,000"):
        asyncio.run(send([huge]))
