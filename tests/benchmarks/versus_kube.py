"""The CPU time and memory of the daemon and of a real kube-scheduler, on the same workloads.

    python -m tests.benchmarks.versus_kube [NAME ...] [--scale 1] [--chart FILE.svg]

For both, the figure is the CPU time of the scheduler's process alone, from ready until its last binding has
been reported back, and so includes reading every object. Start-up is its CPU time until /readyz succeeds on
an empty cluster. The daemon is sent the objects after that. kube-scheduler is started again once they all
exist, so that the API server's writes do not pace it, and its start-up is subtracted. It has its client rate
limit lifted, and scores only a sample of the nodes (a tenth at 5,000). The daemon is done in seconds, which
one burst of noise can fill, so its figures are the means of two runs before and two after.
"""

import argparse
import asyncio
import itertools
import json
import sys
import tempfile
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean, geometric_mean
from typing import NamedTuple

import msgspec

from roadstead.client import connect
from roadstead.replay.cluster import SimulatedCluster
from roadstead.wire import decode_value
from tests.benchmarks.chart import chart
from tests.support import workloads
from tests.support.audit import Audit
from tests.support.control_plane import control_plane
from tests.support.daemons import DaemonProcess, Peer
from tests.support.programs import cpu_seconds, peak_rss_mib, wait_until
from tests.support.rabbitmq import brokers
from tests.support.workloads import HOST, ZONE

LEAST_RATIO, LEAST_MEAN = 25, 45
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PLACED = 'scheduler_schedule_attempts_total{profile="default-scheduler",result="scheduled"'


class Usage(NamedTuple):
    pods: int
    # From ready on.
    cpu_seconds: float
    start_up_seconds: float
    peak_mib: float

    @classmethod
    def of(cls, pid, pods, start_up):
        return cls(pods, cpu_seconds(pid) - start_up, start_up, peak_rss_mib(pid))

    @classmethod
    def mean(cls, runs):
        pods, cpu, start_up, peaks = zip(*runs, strict=True)
        return cls(pods[0], fmean(cpu), fmean(start_up), max(peaks))

    @property
    def rate(self):
        return self.pods / self.cpu_seconds


def measure_kube(objects):
    pods = sum(map(workloads.is_to_place, objects))
    with control_plane() as plane:
        idle = plane.start_scheduler()
        start_up = cpu_seconds(idle.pid)
        idle.kill()
        idle.wait()
        with ThreadPoolExecutor(4) as pool:
            for _, same_kind in itertools.groupby(objects, lambda manifest: manifest["kind"]):
                list(pool.map(plane.create, same_kind))
        started = time.monotonic()
        scheduler = plane.start_scheduler()
        while (placed := plane.scheduler_metric(PLACED)) < pods:
            elapsed = time.monotonic() - started
            assert elapsed < 1800, "kube-scheduler did not finish in half an hour"
            # A scrape costs the scheduler CPU, so look seldom until the end is near.
            time.sleep(min(10, max(0.25, elapsed * (pods - placed) / max(placed, pods / 5) / 2)))
        return Usage.of(scheduler.pid, pods, start_up)


def measure_roadstead(objects):
    with brokers() as [broker], tempfile.TemporaryDirectory() as folder:
        daemon = DaemonProcess(Path(folder), broker.url, "bench")
        try:
            return asyncio.run(_drive(daemon, broker.url, objects))
        finally:
            daemon.kill()


async def _drive(daemon, url, objects):
    pods = sum(map(workloads.is_to_place, objects))
    cluster, history, binds = SimulatedCluster(), decode_value(objects), 0
    for event in history:
        cluster.observe(event, 0)
    async with connect(url, cluster="bench") as client:
        start_up = cpu_seconds(daemon.start().process.pid)
        await client.send(history)
        async for decisions in client.decisions():
            reports = [event for decision in decisions for event in cluster.carry_out(decision, 0)]
            history += decisions + reports
            await client.send(reports)
            binds += sum(type(decision).__name__ == "Bind" for decision in decisions)
            if binds >= pods:
                break
    # The rejection of this shows that the daemon has applied every report before it.
    peer = Peer(url, "bench")
    peer.send_body("end", "end")
    wait_until(lambda: peer.take("rejected"), "the daemon to catch up")
    figures = Usage.of(daemon.process.pid, pods, start_up)
    late = [decision for decision in peer.take() if decision["seq"] > decisions[-1].seq]
    check([*json.loads(msgspec.json.encode(history)), *late], pods)
    return figures


def check(history, pods):
    """The history holds events and decisions, in order."""
    audit, victims = Audit(), defaultdict(list)
    for entry in history:
        if entry["type"] == "Evict":
            victims[entry["for"]].append(audit.pods[entry["pod"]].manifest["spec"].get("priorityClassName"))
        (audit.decision if "seq" in entry else audit.event)(entry)
    assert not audit.faults, audit.faults[:5]
    assert list(audit.binds.values()) == [1] * pods, "each pod must get exactly one Bind"
    preemptors = [
        key for key, pod in audit.pods.items() if pod.manifest["spec"].get("priorityClassName") == "high"
    ]
    assert victims == dict.fromkeys(preemptors, ["low"] * 3), "each high pod must evict three low ones"
    _check_topology(audit)


def _check_topology(audit):
    """Each app of the workloads selects just its own pods, and none of those ever leaves."""
    domains = {
        key: {node["metadata"]["labels"][key] for node in audit.nodes.values()} for key in (HOST, ZONE)
    }
    apps = defaultdict(list)
    for pod in audit.pods.values():
        apps[pod.manifest["metadata"]["labels"]["app"]].append(pod)
    for app, pods in apps.items():
        spec = pods[0].manifest["spec"]
        if REQUIRED in spec.get("affinity", {}).get("podAntiAffinity", {}):
            assert len({pod.node for pod in pods}) == len(pods), f"two pods of {app} share a host"
        for rule in spec.get("topologySpreadConstraints", []):
            if rule.get("whenUnsatisfiable", "DoNotSchedule") == "DoNotSchedule":
                key = rule["topologyKey"]
                counts = Counter(audit.nodes[pod.node]["metadata"]["labels"][key] for pod in pods)
                fewest = min(counts[domain] for domain in domains[key])
                assert max(counts.values()) - fewest <= rule["maxSkew"], f"{app} is skewed: {counts}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workloads", nargs="*", default=workloads.NAMES)
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--chart", type=Path)
    arguments = parser.parse_args()
    sides = "{} | kube-scheduler's".format
    print(
        f"| Workload | {sides('Pods a CPU-second')} | Ratio | {sides('Start-up, s')} | {sides('Peak MiB')} |"
    )
    print("|---" + "|---:" * 7 + "|")
    rates, is_larger = {}, False
    for name in arguments.workloads:
        objects = list(workloads.manifests(name, arguments.scale))
        before = [measure_roadstead(objects) for _ in range(2)]
        theirs = measure_kube(objects)
        ours = Usage.mean(before + [measure_roadstead(objects) for _ in range(2)])
        rates[name] = ours.rate, theirs.rate
        is_larger |= ours.peak_mib >= theirs.peak_mib
        speeds = f"{ours.rate:,.0f} | {theirs.rate:,.0f} | {ours.rate / theirs.rate:.1f}"
        start_ups = f"{ours.start_up_seconds:.2f} | {theirs.start_up_seconds:.2f}"
        print(
            f"| {name} | {speeds} | {start_ups} | {ours.peak_mib:.0f} | {theirs.peak_mib:.0f} |", flush=True
        )
    mean = geometric_mean(ratios := [ours / theirs for ours, theirs in rates.values()])
    print(f"| geometric mean | | | {mean:.1f} | | | | |")
    if arguments.chart:
        arguments.chart.write_text(chart(rates))
    is_whole = rates.keys() == set(workloads.NAMES)
    return int(is_larger or min(ratios) < LEAST_RATIO or (is_whole and mean < LEAST_MEAN))


if __name__ == "__main__":
    sys.exit(main())
