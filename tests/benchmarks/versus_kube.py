"""The CPU time of the daemon and of a real kube-scheduler, on the same workloads.

    python -m tests.benchmarks.versus_kube [NAME ...] [--scale 1] [--only roadstead]

For both, all objects exist before the scheduler starts, and the figure is the CPU time of the scheduler's
process alone, from its start until its last binding has been reported back. kube-scheduler has its
client rate limit lifted, and scores only a sample of the nodes (a tenth at 5,000).
"""

import argparse
import asyncio
import itertools
import json
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec

from roadstead.client import connect
from roadstead.replay.cluster import SimulatedCluster
from roadstead.wire import decode_value
from tests.support import workloads
from tests.support.audit import Audit
from tests.support.control_plane import control_plane
from tests.support.daemons import DaemonProcess, Peer
from tests.support.programs import cpu_seconds, peak_rss_mib, wait_until
from tests.support.rabbitmq import brokers

PLACED = 'scheduler_schedule_attempts_total{profile="default-scheduler",result="scheduled"'


def usage(pid, pods, started):
    cpu = cpu_seconds(pid)
    return {
        "pods": pods,
        "wall_s": round(time.monotonic() - started, 1),
        "cpu_s": cpu,
        "cpu_us_per_pod": round(cpu / pods * 1e6),
        "peak_rss_mib": round(peak_rss_mib(pid)),
    }


def measure_kube(objects):
    pods = sum(map(workloads.is_to_place, objects))
    with control_plane() as plane:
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
        return usage(scheduler.pid, pods, started)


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
        await client.send(history)
        started = time.monotonic()
        daemon.launch()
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
    figures = usage(daemon.process.pid, pods, started)
    late = [decision for decision in peer.take() if decision["seq"] > decisions[-1].seq]
    _check([*json.loads(msgspec.json.encode(history)), *late], pods)
    return figures


def _check(history, pods):
    audit = Audit()
    for entry in history:
        (audit.decision if "seq" in entry else audit.event)(entry)
    assert not audit.faults, audit.faults[:5]
    assert list(audit.binds.values()) == [1] * pods, "each pod must get exactly one Bind"


def main():
    measures = {"roadstead": measure_roadstead, "kube-scheduler": measure_kube}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workloads", nargs="*", default=["basic"])
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--only", choices=measures)
    arguments = parser.parse_args()
    for workload in arguments.workloads:
        objects, cpu = list(workloads.manifests(workload, arguments.scale)), {}
        for name in [arguments.only] if arguments.only else measures:
            figures = measures[name](objects)
            cpu[name] = figures["cpu_s"]
            print(json.dumps({"workload": workload, "scheduler": name, **figures}), flush=True)
        if not arguments.only:
            ratio = cpu["kube-scheduler"] / cpu["roadstead"]
            print(f"{workload}: kube-scheduler uses {ratio:.1f} times the CPU")


if __name__ == "__main__":
    main()
