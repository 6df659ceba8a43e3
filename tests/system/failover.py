"""Two daemons on three brokers, under load. Prints the seconds from each fault to a new leader's decision.

unshare --map-root-user --net python -m tests.system.failover
"""

import asyncio
import json
import signal
import tempfile
from contextlib import ExitStack
from pathlib import Path

from tests.support.daemons import DaemonProcess
from tests.support.namespaces import start_loopback
from tests.support.rabbitmq import brokers
from tests.system.load import Load

CLUSTER = "failover"
ROUNDS = 3


async def kill_the_leader(load, _):
    (leader := load.leader()).kill()
    seconds = await load.seconds_to_a_new_epoch()
    await asyncio.to_thread(leader.start)
    return seconds


async def pause_the_leader(load, _):
    (leader := load.leader()).process.send_signal(signal.SIGSTOP)
    try:
        seconds = await load.seconds_to_a_new_epoch()
        await load.progress()
    finally:
        leader.process.send_signal(signal.SIGCONT)
    await load.until(lambda: leader.metric("roadstead_leader") == 0)
    await asyncio.to_thread(leader.wait_until_ready)
    return seconds


async def kill_the_leaders_broker(load, nodes):
    log = map(json.loads, load.leader().log().splitlines())
    address = [entry["bus"] for entry in log if entry["message"] == "scheduling"][-1]
    [node] = [node for node in nodes if f":{node.port}/" in address]
    seconds, _ = await asyncio.gather(load.seconds_to_a_new_epoch(), asyncio.to_thread(node.kill))
    await load.progress()
    await asyncio.to_thread(node.start)
    return seconds


async def fail_over(nodes, urls, daemons):
    load, figures = Load(urls, CLUSTER, daemons), {}
    async with load.running():
        for fault in (kill_the_leader, pause_the_leader, kill_the_leaders_broker):
            for _ in range(ROUNDS):
                for daemon in daemons:
                    await asyncio.to_thread(daemon.wait_until_ready)
                await load.progress()
                figures.setdefault(fault.__name__, []).append(await fault(load, nodes))
        await load.progress()
    return figures | await load.check()


def main():
    start_loopback()
    with brokers(3) as nodes, tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        urls, daemons = [node.url for node in nodes], []
        for index in range(2):
            own_order = ",".join(urls[index:] + urls[:index])
            daemons.append(DaemonProcess(Path(folder, str(index)), own_order, CLUSTER, "--journal", "stream"))
            stack.callback(daemons[-1].launch().kill)
        try:
            print(json.dumps(asyncio.run(fail_over(nodes, ",".join(reversed(urls)), daemons))))
        except Exception as error:
            error.add_note("\n".join(daemon.log()[-3000:] for daemon in daemons))
            raise


if __name__ == "__main__":
    main()
