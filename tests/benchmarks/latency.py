"""The time from a pod's event to its Bind at a steady 1,000 pods a second, against a bare echo.

    python -m tests.benchmarks.latency [--seconds 120]

Every 10 ms one message brings ten new pods, the confirmations so far and the deletions of pods that have
run for ten seconds. The echo is a process that publishes each message's first ten lines, the new pods, to the
decisions queue.
"""

import argparse
import asyncio
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import deque
from pathlib import Path

import anyio

from roadstead.bus import Route
from roadstead.bus.rabbitmq import RabbitBus
from tests.support.daemons import DaemonProcess, lines_of
from tests.support.rabbitmq import brokers
from tests.support.stepper import bound
from tests.support.workloads import node, pod

NODES, TICK_SECONDS, PODS_PER_TICK, RUNNING, WARM_UP_PODS = 5000, 0.01, 10, 10_000, 2000
_ECHOED = re.compile(rb'"ADDED", "object": [^\n]*?"name": "pod-(\d+)"')
_BOUND = re.compile(rb'"type":"Bind"[^\n]*?"pod":"default/pod-(\d+)"[^\n]*?"node":"([^"]+)"')


def template(change, manifest):
    return json.dumps({"type": change, "object": manifest}) + "\n"


NEW = template("ADDED", pod("pod-%d", "web"))
CONFIRMED, ENDED = (template(change, bound(pod("pod-%d", "web"), "%s")) for change in ("MODIFIED", "DELETED"))


class Traffic:
    def __init__(self, link, pods):
        self._link, self._pods = link, pods
        self._due_at, self._reports, self._running = [], [], deque()
        self.waits = []

    async def send(self):
        started = time.monotonic()
        async with anyio.create_task_group() as publishes:
            for tick, first in enumerate(range(0, self._pods, PODS_PER_TICK)):
                # Timed from when it was due, so that a stall of the sender's hides nothing.
                self._due_at.append(due := started + tick * TICK_SECONDS)
                await asyncio.sleep(due - time.monotonic())
                lines, self._reports = (
                    [NEW % i for i in range(first, first + PODS_PER_TICK)] + self._reports,
                    [],
                )
                publishes.start_soon(
                    self._link.publish, Route.EVENTS, "".join(lines).encode(), f"tick-{tick}"
                )

    async def receive(self):
        decisions = await self._link.subscribe(Route.DECISIONS)
        while len(self.waits) < self._pods:
            deliveries = await decisions.receive()
            now = time.monotonic()
            for body in (delivery.body for delivery in deliveries):
                for number, name in _BOUND.findall(body) or [
                    (each, b"node-0") for each in _ECHOED.findall(body)
                ]:
                    self._note((int(number), name.decode()), now)
            await decisions.ack(deliveries[-1].tag)

    def _note(self, placement, now):
        self.waits.append(now - self._due_at[placement[0] // PODS_PER_TICK])
        self._reports.append(CONFIRMED % placement)
        self._running.append(placement)
        if len(self._running) > RUNNING:
            self._reports.append(ENDED % self._running.popleft())


async def measure(url, cluster, seconds):
    """The median, the 99th percentile and the longest, in milliseconds."""
    async with RabbitBus(url, cluster).connect() as link:
        await link.publish(Route.EVENTS, lines_of(map(node, range(NODES))).encode(), "nodes")
        await asyncio.sleep(3)
        traffic = Traffic(link, WARM_UP_PODS + round(seconds / TICK_SECONDS) * PODS_PER_TICK)
        with anyio.fail_after(5 * seconds + 60):
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(traffic.receive)
                tasks.start_soon(traffic.send)
    percentiles = statistics.quantiles(traffic.waits[WARM_UP_PODS:], n=100)
    return percentiles[49] * 1000, percentiles[98] * 1000, max(traffic.waits[WARM_UP_PODS:]) * 1000


async def echo(url):
    async with RabbitBus(url, "echo").connect() as link:
        events = await link.subscribe(Route.EVENTS)
        while deliveries := await events.receive():
            lines = (line for each in deliveries for line in each.body.splitlines(True)[:PODS_PER_TICK])
            await link.publish(Route.DECISIONS, b"".join(lines))
            await events.ack(deliveries[-1].tag)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seconds", type=float, default=120)
    parser.add_argument("--echo", metavar="URL", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.echo:
        return anyio.run(echo, arguments.echo, backend_options={"use_uvloop": True})
    with brokers() as [broker], tempfile.TemporaryDirectory() as folder:
        with subprocess.Popen([sys.executable, "-m", __spec__.name, "--echo", broker.url]) as echoer:
            try:
                bare = asyncio.run(measure(broker.url, "echo", arguments.seconds))
            finally:
                echoer.kill()
        daemon = DaemonProcess(Path(folder), broker.url, "bench").start()
        try:
            ours = asyncio.run(measure(broker.url, "bench", arguments.seconds))
        finally:
            daemon.kill()
        snapshots = len(list(daemon.state_dir.rglob("*.snapshot"))) - 1
    print("| | Daemon, ms | Echo, ms | Ratio |\n|---|---:|---:|---:|")
    for name, own, echoed in zip(("median", "99th percentile", "longest"), ours, bare, strict=True):
        print(f"| {name} | {own:.1f} | {echoed:.1f} | {own / echoed:.1f} |")
    assert snapshots, "no snapshot fell within the run; give it more --seconds"
    return print(f"Snapshots taken meanwhile: {snapshots}")


if __name__ == "__main__":
    main()
