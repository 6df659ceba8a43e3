"""The CPU time of Roadstead in both of its forms, and of a real kube-scheduler, through one API server.

    python -m tests.benchmarks.through_bridge [NAME ...] [--scale 1] [--only SCHEDULER ...]

They take turns, and all nodes and pods exist before a scheduler's processes start. `cpu_s` runs from ready
to the last Scheduled Event, and so includes reading every object. `start_up_s` has been taken off it. For a
process of Roadstead's, that is its own CPU time until /healthz succeeds, before it has listed anything.
kube-scheduler is ready only once it has, so its start-up is timed on an empty cluster. It has its client
rate limit lifted, and scores only a sample of the nodes (a tenth at 5,000).

It exits 1 if daemon and bridge together use over a fifth of kube-scheduler's CPU time, if the one process
uses more than they do, or if Roadstead leaves an Event unwritten.
"""

import argparse
import json
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tests.benchmarks.versus_kube import check
from tests.support import workloads
from tests.support.daemons import DaemonProcess
from tests.support.kubernetes import LIVE_ACCOUNT, PODS, BridgeProcess, kubernetes
from tests.support.programs import cpu_seconds, peak_rss_mib, wait_until
from tests.support.rabbitmq import brokers
from tests.support.random_manifests import key_of

EVENTS = "/api/v1/namespaces/default/events"
SCHEDULERS = KUBE, APART, TOGETHER = "kube-scheduler", "daemon-and-bridge", "one-process"
LEAST_RATIO = 5


class Running(NamedTuple):
    pids: dict[str, int]
    start_up: dict[str, float]
    began: float


@contextmanager
def kube_scheduler(plane, start_up):
    began, process = time.time(), plane.start_scheduler()
    try:
        pids = {KUBE: process.pid}
        yield Running(pids, start_up or cpu_since(pids, {}), began)
    finally:
        process.kill()
        process.wait()


@contextmanager
def daemon_and_bridge(plane, broker):
    with tempfile.TemporaryDirectory() as folder:
        daemon = DaemonProcess(Path(folder, "daemon"), broker.url, "bench")
        flags = "--amqp-url", broker.url, "--cluster", "bench"
        bridge = BridgeProcess(Path(folder, "bridge"), plane.kubeconfig_for(LIVE_ACCOUNT), *flags)
        with started(daemon=daemon, bridge=bridge) as running:
            yield running


@contextmanager
def one_process(plane, broker):
    flags = "--bus", "kubernetes", "--kubeconfig", plane.kubeconfig_for(LIVE_ACCOUNT)
    with tempfile.TemporaryDirectory() as folder:
        both = DaemonProcess(Path(folder), broker.url, "bench", *flags, "--lease", "roadstead/roadstead")
        with started(roadstead=both) as running:
            yield running


@contextmanager
def started(**programs):
    pids, start_up = {}, {}
    with ExitStack() as stack:
        for name, program in programs.items():
            stack.callback(program.launch().kill)
            wait_until(lambda program=program: program.get("/healthz")[0] == 200, program.log)
            pids[name], start_up[name] = program.process.pid, cpu_seconds(program.process.pid)
        yield Running(pids, start_up, time.time())


def measure(plane, broker, scheduler, start, nodes, pods):
    for collection in (PODS, EVENTS):
        empty(plane, collection)
    spec = {"schedulerName": "default-scheduler" if scheduler == KUBE else "roadstead"}
    create_all(plane, [pod | {"spec": pod["spec"] | spec} for pod in pods])
    servers = {name: plane.processes[name].pid for name in ("etcd", "kube-apiserver")}
    servers |= {"broker": broker.pid} if scheduler == APART else {}
    before = cpu_since(servers, {})
    with start() as running:
        written_at = await_last_event(plane, len(pods))
        figures = {
            "cpu_s": cpu_since(running.pids, running.start_up),
            "start_up_s": running.start_up,
            "servers_cpu_s": cpu_since(servers, before),
            "peak_rss_mib": {name: round(peak_rss_mib(pid)) for name, pid in running.pids.items()},
        }
    events = plane.call("GET", EVENTS)["items"]
    # An Event is dated at its binding, however late it is written.
    bound_at = max(datetime.fromisoformat(each["eventTime"]) for each in events).timestamp()
    figures |= {
        "wall_s": round(bound_at - running.began, 1),
        "with_events_s": round(written_at - running.began, 1),
        "events": sum(each["reason"] == "Scheduled" for each in events),
    }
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


def await_last_event(plane, total):
    """Returns its time. Only the API server is asked, since a scrape would cost the scheduler CPU."""
    written, written_at = 0, time.time()
    while written < total:
        time.sleep(0.5)
        if written < (written := count_events(plane)):
            written_at = time.time()
        silence = time.time() - written_at
        assert silence < 300, "no progress for five minutes"
        # kube-scheduler may drop Events, so a long silence ends the wait too once every pod is bound.
        if silence > 10 and not plane.call("GET", f"{PODS}?limit=1&fieldSelector=spec.nodeName%3D")["items"]:
            break
    # Reading the last bindings back from the watch counts too.
    time.sleep(0.5)
    return written_at


def count_events(plane):
    page = plane.call("GET", f"{EVENTS}?limit=1")
    return len(page["items"]) + page["metadata"].get("remainingItemCount", 0)


def cpu_since(pids, spent):
    return {name: round(cpu_seconds(pid) - spent.get(name, 0), 2) for name, pid in pids.items()}


def create_all(plane, manifests):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(plane.create, manifests))


def empty(plane, collection):
    """One by one, since deleting a collection is serial and may take no longer than a minute."""
    paths = [f"{collection}/{each['metadata']['name']}" for each in plane.call("GET", collection)["items"]]
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(lambda path: plane.call("DELETE", path), paths))


def verdicts(results, pods):
    """Each finding about the schedulers that were run, and whether it is as it should be."""
    cpu = {scheduler: sum(figures["cpu_s"].values()) for scheduler, figures in results.items()}
    for more, less, least in (
        (KUBE, APART, LEAST_RATIO),
        (KUBE, TOGETHER, LEAST_RATIO),
        (APART, TOGETHER, 1),
    ):
        if more in cpu and less in cpu:
            ratio = cpu[more] / cpu[less]
            yield f"{more} uses {ratio:.2f} times the CPU of {less} (at least {least})", ratio >= least
    for scheduler in sorted(results.keys() - {KUBE}):
        written = results[scheduler]["events"]
        yield f"{scheduler} wrote {written} Events for {pods} pods", written >= pods


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workloads", nargs="*", default=["basic"], help="basic, mixed, spread or affinity")
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--only", nargs="+", choices=SCHEDULERS, default=SCHEDULERS)
    arguments, has_missed = parser.parse_args(), False
    for workload in arguments.workloads:
        objects, results = list(workloads.manifests(workload, arguments.scale)), {}
        nodes = [each for each in objects if each["kind"] == "Node"]
        pods = list(filter(workloads.is_to_place, objects))
        if len(nodes) + len(pods) != len(objects):
            parser.error(f"{workload} has more than nodes and pods to place")
        with kubernetes() as plane, brokers() as [broker]:
            with kube_scheduler(plane, None) as idle:
                starts = {
                    KUBE: partial(kube_scheduler, plane, idle.start_up),
                    APART: partial(daemon_and_bridge, plane, broker),
                    TOGETHER: partial(one_process, plane, broker),
                }
            create_all(plane, nodes)
            for scheduler in dict.fromkeys(arguments.only):
                results[scheduler] = measure(plane, broker, scheduler, starts[scheduler], nodes, pods)
                about = {"workload": workload, "scheduler": scheduler, "pods": len(pods)}
                print(json.dumps(about | results[scheduler]), flush=True)
        for finding, is_met in verdicts(results, len(pods)):
            print(f"{workload}: {finding}{'' if is_met else ': MISSED'}")
            has_missed |= not is_met
    return int(has_missed)


if __name__ == "__main__":
    sys.exit(main())
