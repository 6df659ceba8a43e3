"""Real processes are killed or cut off under load, and all that the simulation checks must still hold."""

import asyncio
import json
import random

import pytest

from tests.support.namespaces import Host, run_isolated
from tests.support.programs import find_program
from tests.support.rabbitmq import brokers
from tests.system.load import Load


async def kill_repeatedly(broker, cluster, daemon, victims):
    load, rng = Load(broker.url, cluster, [daemon]), random.Random(1)
    async with load.running():
        for victim in victims:
            await load.progress()
            await asyncio.sleep(rng.uniform(0, 0.3))
            if victim is daemon:
                daemon.kill()
                daemon.launch()
                await load.seconds_to_a_new_epoch()
            else:
                await asyncio.to_thread(broker.kill)
                await asyncio.to_thread(broker.start)
        await load.progress()
    assert len(load.epochs()) == 1 + victims.count(daemon)
    return await load.check()


def test_the_daemon_is_killed_three_times(make_daemon, broker, cluster):
    daemon = make_daemon().start()
    asyncio.run(kill_repeatedly(broker, cluster, daemon, [daemon] * 3))


def test_a_standby_takes_over_from_a_killed_leader(make_daemon, broker, cluster):
    daemons = [make_daemon("--journal", "stream").start() for _ in range(2)]

    async def work():
        load = Load(broker.url, cluster, daemons)
        async with load.running():
            await load.progress()
            (leader := load.leader()).kill()
            await load.seconds_to_a_new_epoch()
            await asyncio.to_thread(leader.start)
            assert load.leader() is not leader
        await load.check()

    asyncio.run(work())


@pytest.mark.slow
@pytest.mark.timeout(1200)
def test_the_daemon_is_killed_twenty_times_and_the_broker_three(make_daemon, cluster):
    with brokers() as [broker]:
        daemon = make_daemon(url=broker.url).start()
        victims = ([daemon] * 5 + [broker]) * 3 + [daemon] * 5
        print(asyncio.run(kill_repeatedly(broker, cluster, daemon, victims)))


@pytest.mark.slow
@pytest.mark.timeout(1200)
def test_two_replicas_on_three_brokers_fail_over():
    find_program("rabbitmq-server", "rabbitmq-server=4.2")
    # A stream's replicas listen on every interface for a moment, so they are given none but loopback.
    figures = json.loads(run_isolated("tests.system.failover"))
    print(figures)
    assert figures["decisions"] > 1000


@pytest.mark.slow
@pytest.mark.timeout(1200)
def test_a_standby_takes_over_from_a_leader_that_the_network_cuts_off():
    find_program("rabbitmq-server", "rabbitmq-server=4.2")
    figures = json.loads(run_isolated("tests.system.partition", needs=Host.NEEDS))
    print(figures)
    # The broker would have seen a reset at once, and silence only after a heartbeat.
    assert min(cut["seconds"] for cut in figures["cuts"].values()) > 5
