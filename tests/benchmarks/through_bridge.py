"""The wall-clock time of Roadstead, through its bridge, and of a real kube-scheduler.

    python -m tests.benchmarks.through_bridge [NAME ...] [--scale 1] [--only roadstead]

Both use the same API server in turn. All nodes and pods exist before the scheduler's processes start.
`wall_s` runs to the last binding. Both write Scheduled Events in the background, but the bridge lets them
wait for the bindings, so `with_events_s` and the CPU times run to the last Event. kube-scheduler has its
client rate limit lifted, and scores only a sample of the nodes (a tenth at 5,000).
"""

import argparse
import json
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from tests.benchmarks.versus_kube import PLACED, check
from tests.support import workloads
from tests.support.daemons import DaemonProcess
from tests.support.kubernetes import LIVE_ACCOUNT, PODS, BridgeProcess, kubernetes
from tests.support.programs import cpu_seconds, peak_rss_mib
from tests.support.rabbitmq import brokers
from tests.support.random_manifests import key_of

EVENTS = "/api/v1/namespaces/default/events"
BOUND = 'roadstead_bridge_decisions_total{outcome="done",type="Bind"'


class Clock:
    """Wall and CPU time from now on, of the servers that already run and of the processes that are added."""

    def __init__(self, plane, **servers):
        self.pids = {name: plane.processes[name].pid for name in ("etcd", "kube-apiserver")} | servers
        self._spent = {name: cpu_seconds(pid) for name, pid in self.pids.items()}
        self._plane = plane
        self._started = time.monotonic()

    def stop_at(self, total, count_bound):
        while (bound := count_bound()) < total:
            assert self._elapsed() < 1800, "not finished in half an hour"
            # A scrape costs the scheduler CPU, so look seldom until the end is near.
            time.sleep(min(5, max(0.1, self._elapsed() * (total - bound) / max(bound, total / 2) / 4)))
        bound_at = written_at = self._elapsed()
        written = self._count_events()
        # Either scheduler may drop Events, so a long silence ends the wait too.
        while written < total and self._elapsed() - written_at < 5:
            time.sleep(0.2)
            if written < (written := self._count_events()):
                written_at = self._elapsed()
        cpu = {name: round(cpu_seconds(pid) - self._spent.get(name, 0), 2) for name, pid in self.pids.items()}
        memory = {
            name: round(peak_rss_mib(pid)) for name, pid in self.pids.items() if name not in self._spent
        }
        times = {"wall_s": round(bound_at, 1), "with_events_s": round(written_at, 1), "events": written}
        return times | {"cpu_s": cpu, "peak_rss_mib": memory}

    def _elapsed(self):
        return time.monotonic() - self._started

    def _count_events(self):
        page = self._plane.call("GET", f"{EVENTS}?limit=1")
        return len(page["items"]) + page["metadata"].get("remainingItemCount", 0)


def time_kube_scheduler(plane, total):
    clock = Clock(plane)
    process = plane.start_scheduler()
    clock.pids["kube-scheduler"] = process.pid
    figures = clock.stop_at(total, lambda: plane.scheduler_metric(PLACED))
    process.kill()
    return figures


def time_roadstead(plane, total):
    with brokers() as [broker], tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        daemon = DaemonProcess(Path(folder, "daemon"), broker.url, "bench")
        flags = "--amqp-url", broker.url, "--cluster", "bench"
        bridge = BridgeProcess(Path(folder, "bridge"), plane.kubeconfig_for(LIVE_ACCOUNT), *flags)
        clock = Clock(plane, broker=broker.pid)
        for name, program in (("daemon", daemon), ("bridge", bridge)):
            clock.pids[name] = program.launch().process.pid
            stack.callback(program.kill)
        return clock.stop_at(total, lambda: bridge.metric(BOUND))


SCHEDULERS = {
    "kube-scheduler": ("default-scheduler", time_kube_scheduler),
    "roadstead": ("roadstead", time_roadstead),
}


def measure(plane, scheduler, nodes, pods):
    name, run = SCHEDULERS[scheduler]
    for collection in (PODS, EVENTS):
        empty(plane, collection)
    create_all(plane, [pod | {"spec": pod["spec"] | {"schedulerName": name}} for pod in pods])
    figures = run(plane, len(pods))
    binds = [
        {
            "type": "Bind",
            "epoch": "",
            "seq": seq,
            "pod": key_of(pod),
            "uid": None,
            "node": pod["spec"]["nodeName"],
        }
        for seq, pod in enumerate(plane.pods())
    ]
    check([{"type": "ADDED", "object": each} for each in nodes + pods] + binds, len(pods))
    return figures


def create_all(plane, manifests):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(plane.create, manifests))


def empty(plane, collection):
    """One by one, since deleting a collection is serial and may take no longer than a minute."""
    paths = [f"{collection}/{each['metadata']['name']}" for each in plane.call("GET", collection)["items"]]
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(lambda path: plane.call("DELETE", path), paths))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "workloads", nargs="*", default=["basic", "spread"], help="basic, mixed, spread or affinity"
    )
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--only", choices=SCHEDULERS)
    arguments = parser.parse_args()
    for workload in arguments.workloads:
        objects, results = list(workloads.manifests(workload, arguments.scale)), {}
        nodes, pods = (
            [each for each in objects if each["kind"] == "Node"],
            list(filter(workloads.is_to_place, objects)),
        )
        if len(nodes) + len(pods) != len(objects):
            parser.error(f"{workload} has more than nodes and pods to place")
        with kubernetes() as plane:
            create_all(plane, nodes)
            for scheduler in [arguments.only] if arguments.only else SCHEDULERS:
                figures = measure(plane, scheduler, nodes, pods)
                results[scheduler] = figures
                print(
                    json.dumps({"workload": workload, "scheduler": scheduler, "pods": len(pods), **figures}),
                    flush=True,
                )
        if not arguments.only:
            theirs, ours = results.values()
            bound, whole = (theirs[each] / ours[each] for each in ("wall_s", "with_events_s"))
            print(f"{workload}: kube-scheduler takes {bound:.2f} times as long; {whole:.2f} with Events")


if __name__ == "__main__":
    main()
