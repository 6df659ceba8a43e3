"""One daemon with 100,000 nodes and 1,000,000 running pods: its memory, its cost for a pod and its health.

    python -m tests.benchmarks.large_cluster [--nodes 100000]

It places pods of `basic` until it has taken a whole snapshot. It is then killed, started again, and given a
new configuration. /healthz is asked twenty times a second throughout. The cost is compared with that of
`basic` at scale 1.
"""

import argparse
import json
import signal
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPConnection
from itertools import count
from pathlib import Path

from tests.support.daemons import ROADSTEAD, lines_of
from tests.support.programs import cpu_seconds, peak_rss_mib, reserved_port
from tests.support.stepper import bound
from tests.support.workloads import node, pod

PODS_PER_NODE, BATCH = 10, 1000
CONFIG = "config.yaml"
MAX_MIB, MAX_COST, MAX_WAIT_SECONDS = 8192, 3, 1


class Daemon:
    def __init__(self, process, folder, writer):
        self.process, self._folder, self._writer = process, Path(folder), writer
        self._numbers = count(time.monotonic_ns())
        self.longest_wait = 0

    def send(self, change, manifests):
        def write():
            for manifest in manifests:
                self.process.stdin.write(lines_of([{"type": change, "object": manifest}]))
            self.process.stdin.flush()

        self._writer.submit(write)

    def place(self, size):
        """Returns once all that was sent before has been applied, too."""
        made = [new_pod(f"pod-{next(self._numbers)}") for _ in range(size)]
        pending, placed = {f"default/{each['metadata']['name']}": each for each in made}, []
        self.send("ADDED", made)
        while pending:
            decision = json.loads(self.process.stdout.readline())
            if decision["type"] == "Bind" and decision["pod"] in pending:
                placed.append(bound(pending.pop(decision["pod"]), decision["node"]))
        self.send("MODIFIED", placed)

    def fill(self, nodes, pods):
        self.send("ADDED", map(node, range(nodes)))
        self.send("ADDED", (bound(new_pod(f"old-{i}"), f"node-{i % nodes}") for i in range(pods)))
        self.place(1)

    def cost_of_a_pod(self, is_done):
        before, placed = cpu_seconds(self.process.pid), 0
        while not is_done(placed):
            self.place(BATCH)
            placed += BATCH
        self.place(1)
        return (cpu_seconds(self.process.pid) - before) / placed, placed

    def reload(self):
        segment = self.newest("steps")
        (self._folder / CONFIG).write_text("queue: {batchSize: 200}")
        self.process.send_signal(signal.SIGHUP)
        while self.newest("snapshot") <= segment:
            time.sleep(1)
        self.place(1)

    def newest(self, suffix):
        return max(int(path.stem) for path in self._folder.glob(f"journal/*.{suffix}"))

    def watch_health(self, port):
        while self.process.poll() is None:
            asked = time.monotonic()
            try:
                connection = HTTPConnection("127.0.0.1", port)
                connection.request("GET", "/healthz")
                connection.getresponse().read()
                connection.close()
                self.longest_wait = max(self.longest_wait, time.monotonic() - asked)
            except ConnectionError:
                # It is not listening yet, or has been killed.
                pass
            time.sleep(0.05)

    def take_longest_wait(self):
        longest, self.longest_wait = self.longest_wait, 0
        return longest


def new_pod(name):
    made = pod(name, "web")
    made["metadata"]["uid"] = f"uid-of-{name}"
    return made


@contextmanager
def running(folder):
    port = reserved_port()
    flags = ["--bus", "stdio", "--state-dir", folder, "--http", f"127.0.0.1:{port}", "--log-level", "warning"]
    (config := Path(folder, CONFIG)).write_text("{}")
    process = subprocess.Popen(
        [*ROADSTEAD, "run", "--config", config, *flags],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )
    with ThreadPoolExecutor(1) as writer:
        daemon = Daemon(process, folder, writer)
        threading.Thread(target=daemon.watch_health, args=[port], daemon=True).start()
        try:
            yield daemon
        finally:
            process.kill()
            process.wait()


def cost_at_scale_1():
    with tempfile.TemporaryDirectory() as folder, running(folder) as daemon:
        daemon.fill(5000, 0)
        return daemon.cost_of_a_pod(lambda placed: placed >= 10_000)[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--nodes", type=int, default=100_000)
    nodes = parser.parse_args().nodes
    before, waits = cost_at_scale_1(), {}
    with tempfile.TemporaryDirectory() as folder:
        with running(folder) as daemon:
            daemon.fill(nodes, nodes * PODS_PER_NODE)
            waits["filling"], segment = daemon.take_longest_wait(), daemon.newest("steps")
            cost, placed = daemon.cost_of_a_pod(lambda _: daemon.newest("snapshot") > segment)
            waits["placing"], peak = daemon.take_longest_wait(), peak_rss_mib(daemon.process.pid)
        with running(folder) as daemon:
            started = time.monotonic()
            daemon.place(1)
            waits["restarting"], restart = daemon.take_longest_wait(), time.monotonic() - started
            restarted_peak = peak_rss_mib(daemon.process.pid)
            daemon.reload()
            waits["reloading"], reloaded_peak = daemon.take_longest_wait(), peak_rss_mib(daemon.process.pid)
    usual = (before + cost_at_scale_1()) / 2
    print(f"{cost * 1e6:.0f} µs for each of {placed:,} pods: {cost / usual:.2f} times the cost at scale 1")
    print(f"peak memory: {peak:,.0f} MiB, and {restarted_peak:,.0f} MiB in a restart of {restart:.0f} s")
    print(f"peak memory by the end of a reload: {reloaded_peak:,.0f} MiB")
    print(
        "longest wait for /healthz:", ", ".join(f"{seconds:.2f} s {when}" for when, seconds in waits.items())
    )
    is_too_large = max(peak, reloaded_peak) > MAX_MIB
    return int(is_too_large or cost > MAX_COST * usual or max(waits.values()) > MAX_WAIT_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
