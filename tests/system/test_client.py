import asyncio
from contextlib import aclosing

import pika
import pytest

from roadstead.client import BusError, connect
from roadstead.wire import decode_value
from roadstead_schemas.decisions import Bind, Resync
from tests.support.daemons import lines_of
from tests.support.programs import reserved_port
from tests.support.workloads import node, pod


def resync(seq, **fields):
    return {"type": "Resync", "epoch": "e", "seq": seq, "at": "", "reason": "r", **fields}


def decide(peer, *decisions):
    peer.channel.basic_publish("roadstead", f"{peer.cluster}.decisions", lines_of(decisions), mandatory=True)


async def seqs(batches, count):
    found = []
    while len(found) < count:
        found += [decision.seq for decision in await anext(batches)]
    return found


def test_events_of_every_form_go_out_in_order_and_carry_the_source(broker, cluster, peer):
    [typed] = decode_value(node(1))

    async def work():
        async with connect(broker.url, cluster=cluster, source="agent") as client:
            await client.send([node(0), typed, typed.object, {"type": "DELETED", "object": node(2)}])

    asyncio.run(work())
    sent = [
        (each["type"], each["object"]["metadata"]["name"], each["source"])
        for each in peer.take_at_least(4, "events")
    ]
    assert sent == [
        ("ADDED", "node-0", "agent"),
        ("ADDED", "node-1", "agent"),
        ("ADDED", "node-1", "agent"),
        ("DELETED", "node-2", "agent"),
    ]


def test_a_batch_whose_confirm_is_lost_is_sent_again_under_the_same_id(proxy, cluster, peer):
    async def work():
        async with connect(proxy.url, cluster=cluster) as client:
            proxy.hold_confirms()
            sending = asyncio.create_task(client.send(map(node, range(300))))
            while not proxy.held:  # noqa: ASYNC110
                await asyncio.sleep(0.01)
            proxy.cut()
            await sending

    asyncio.run(work())
    peer.take_at_least(500, "events")
    first, again, second = peer.messages["events"]
    assert (first[0].message_id, first[1]) == (again[0].message_id, again[1])
    assert second[0].message_id != first[0].message_id
    assert [len(body.splitlines()) for _, body in (first, second)] == [200, 100]
    assert first[0].delivery_mode == pika.DeliveryMode.Persistent.value


def test_decisions_come_once_across_a_reconnect_and_unknown_types_are_skipped(proxy, cluster, peer):
    async def work():
        async with connect(proxy.url, cluster=cluster) as client, aclosing(client.decisions()) as batches:
            decide(peer, resync(1, novel=True), resync(2, type="Teleport"), resync(3))
            before = await seqs(batches, 2)
            proxy.cut()
            decide(peer, resync(3), resync(4))
            return before + await seqs(batches, 1)

    assert asyncio.run(work()) == [1, 3, 4]


def test_a_batch_that_was_not_handled_to_its_end_comes_again(broker, cluster, peer):
    async def work():
        async with connect(broker.url, cluster=cluster) as client:
            decide(peer, resync(1))
            async with aclosing(client.decisions()) as batches:
                assert await seqs(batches, 1) == [1]
            async with aclosing(client.decisions()) as batches:
                assert await seqs(batches, 1) == [1]

    asyncio.run(work())


def test_after_a_relist_only_the_latest_synced_ends_the_skipping(broker, cluster, peer):
    def synced(seq, relist):
        return resync(seq, type="Synced", id=relist)

    async def work():
        async with connect(broker.url, cluster=cluster) as client, aclosing(client.decisions()) as batches:
            first = await client.relist(["Node"], [node(0)])
            decide(peer, synced(1, "another"), resync(2), synced(3, first), synced(4, "another"))
            assert await seqs(batches, 1) == [2]
            second = await client.relist(["Node"], [])
            decide(peer, synced(5, second), synced(6, "another"))
            assert await seqs(batches, 2) == [5, 6]

    asyncio.run(work())
    assert [event["type"] for event in peer.take_at_least(3, "events")][:3] == ["RELIST", "ADDED", "SYNCED"]


def test_while_it_awaits_its_synced_the_client_skips_commands_and_keeps_notes(broker, cluster, peer):
    pod = {"pod": "default/web", "uid": None, "node": "a", "message": "m", "reasons": {}, "for": None}
    workload = {"workload": "default/w", "queue": "q", "pods": [], "flavors": {}, "message": "m"}
    commands = [
        {"type": "Bind", **pod},
        {"type": "Evict", **pod},
        {"type": "Admit", "kind": "Job", **workload},
        {"type": "Inadmissible", "kind": "Job", **workload},
    ]
    notes = [
        {"type": "Unschedulable", **pod},
        {"type": "Nominate", **pod},
        {"type": "Migration", "job": "move", "phase": "Running", **pod},
        {"type": "Admit", "kind": "Pod", **workload},
        {"type": "Inadmissible", "kind": "Job", "reason": "", **workload},
    ]

    async def work():
        async with connect(broker.url, cluster=cluster) as client, aclosing(client.decisions()) as batches:
            synced = {"type": "Synced", "id": await client.relist(["Node"], [])}
            decide(
                peer, *(resync(n, **each) for n, each in enumerate([*commands, *notes, synced, *commands]))
            )
            return await seqs(batches, 5)

    assert asyncio.run(work()) == list(range(len(commands), 2 * len(commands) + len(notes) + 1))


def test_the_next_broker_is_tried_when_one_is_down(broker, cluster, peer):
    down = f"amqp://127.0.0.1:{reserved_port()}/"

    async def work(urls):
        async with connect(urls, cluster=cluster) as client:
            await client.send([node(0)])

    asyncio.run(work(f"{down},{broker.url}"))
    assert len(peer.take_at_least(1, "events")) == 1
    with pytest.raises(BusError, match=r"127\.0\.0\.1"):
        asyncio.run(work(down))


def test_a_purged_event_that_no_other_follows_brings_a_resync(broker, cluster, peer, make_daemon):
    async def work():
        daemon = await asyncio.to_thread(make_daemon().start)
        async with (
            connect(broker.url, cluster=cluster, source="agent") as client,
            aclosing(client.decisions()) as batches,
            asyncio.timeout(60),
        ):
            await client.relist(["Node", "Pod"], [node(0)])
            await seqs(batches, 2)
            await asyncio.to_thread(daemon.stop)
            await client.send([pod("web", "web")])
            peer.channel.queue_purge(f"roadstead.{cluster}.events")
            daemon.launch()
            [asked] = await anext(batches)
            assert (type(asked), asked.reason) == (Resync, "events of source 'agent' were lost")
            await client.relist(["Node", "Pod"], [node(0), pod("web", "web")])
            while not any(isinstance(each, Bind) for each in await anext(batches)):
                pass

    asyncio.run(work())
