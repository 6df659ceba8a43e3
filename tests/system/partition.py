"""Two daemons under load, each on a host of its own, and the leader's packets are dropped again and again.

Prints the seconds from each cut to a new leader's decision.

unshare --map-root-user --net python -m tests.system.partition
"""

import asyncio
import json
import tempfile
from contextlib import ExitStack
from itertools import groupby
from pathlib import Path

from tests.support.daemons import DaemonProcess
from tests.support.namespaces import HUB, Host, start_loopback
from tests.support.rabbitmq import brokers
from tests.system.load import Load

CLUSTER = "partition"
LINKS_LOST = "roadstead_links_lost_total"
# Which packets are dropped, and whether that goes on until the old leader has tried to connect again.
CUTS = {
    "both ways": ({}, False),
    "both ways, for long": ({}, True),
    "to the leader": ({"outbound": False}, False),
    "from the leader": ({"inbound": False}, False),
}


class HostedDaemon(DaemonProcess):
    """It is asked over its host's loopback, which no cut affects."""

    def __init__(self, host, folder):
        self.host = host
        with host.entered():
            super().__init__(folder, f"amqp://guest:guest@{HUB}/", CLUSTER, "--journal", "stream")

    def launch(self):
        with self.host.entered():
            return super().launch()

    def get(self, *arguments):
        with self.host.entered():
            return super().get(*arguments)


async def cut_off_the_leader(load, daemons, ways, is_long):
    old = load.leader()
    [new] = [daemon for daemon in daemons if daemon is not old]
    links_lost = old.metric(LINKS_LOST)
    with old.host.cut_off(**ways):
        seconds = await load.seconds_to_a_new_epoch()
        assert new.metric("roadstead_leader") == 1
        still_led = bool(old.metric("roadstead_leader"))
        if is_long:
            await asyncio.to_thread(old.wait_for_metric, LINKS_LOST, links_lost + 2)
            assert (old.metric("roadstead_leader"), old.get("/readyz")[0]) == (0, 503)
    await asyncio.to_thread(old.wait_for_metric, "roadstead_leader", 0)
    await asyncio.to_thread(old.wait_until_ready)
    await load.progress()
    assert load.leader() is new
    return {"seconds": seconds, "both led": still_led}


async def partition(url, daemons):
    load, figures = Load(url, CLUSTER, daemons), {}
    async with load.running():
        for name, cut in CUTS.items():
            await load.progress()
            figures[name] = await cut_off_the_leader(load, daemons, *cut)
    # An epoch that came back would be a deposed leader's decision, published after its successor's.
    epochs = [epoch for epoch, _ in groupby(decision["epoch"] for decision in load.world.decisions)]
    assert len(epochs) == len(set(epochs)) == 1 + len(CUTS), epochs
    return {"cuts": figures} | await load.check()


def main():
    start_loopback()
    hosts = [Host(number) for number in range(2)]
    config = f"listeners.tcp.2 = {HUB}:5672\nloopback_users = none"
    with brokers(config=config) as [broker], tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        daemons = [HostedDaemon(host, Path(folder, str(index))) for index, host in enumerate(hosts)]
        for daemon in daemons:
            stack.callback(daemon.launch().kill)
        try:
            for daemon in daemons:
                daemon.wait_until_ready()
            print(json.dumps(asyncio.run(partition(broker.url, daemons))))
        except Exception as error:
            error.add_note("\n".join(daemon.log()[-3000:] for daemon in daemons))
            raise


if __name__ == "__main__":
    main()
