"""What one event costs the daemon in a busy batch cluster, against a budget.

    python -m tests.benchmarks.stalls [NAME ...] [--scale 1]

Each situation is loaded into `roadstead run --bus stdio`, and then its events are sent one at a time. An
event's CPU time is given in plain pods: the time that it takes, in the same run, to place one of 10,000 equal
pods on 5,000 nodes. The budgets are for scale 1. Exits 1 if a situation is over its budget. Needs Linux.
"""

import argparse
import itertools
import json
import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from tests.support import racks, workloads
from tests.support.daemons import PipedDaemon

GPU, GROUP, QUEUE = "nvidia.com/gpu", "scheduling.x-k8s.io/pod-group", "kueue.x-k8s.io/queue-name"
KUEUE = "kueue.x-k8s.io/v1beta2"
MAX_CPU_SECONDS = 90
# The daemon is idle once it uses less than this in half a second.
IDLE_CPU_SECONDS = 0.003


class Situation(NamedTuple):
    cluster: list[dict]
    # Each is sent as a whole, and timed as one event.
    batches: list[list[dict]]
    # The fewest decisions of each type that the batches must bring.
    decisions: dict[str, int]
    # In plain pods for each batch.
    budget: int
    config: dict = {}


def node(index, **labels):
    made = workloads.node(index, 64)
    made["metadata"]["labels"] |= labels
    return made | {"status": {"allocatable": made["status"]["allocatable"] | {GPU: "8"}}}


def pod(name, gpus=0, cpu="1", labels=None, **spec):
    made = workloads.pod(name, name.rpartition("-")[0], cpu, **spec)
    made["metadata"]["labels"] |= labels or {}
    if gpus:
        requests_of(made)[GPU] = str(gpus)
    return made


def requests_of(pod):
    return pod["spec"]["containers"][0]["resources"]["requests"]


def manifest(api_version, kind, name, namespace="default", **spec):
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}


def gang(name, size, *, running=False, **spec):
    yield manifest("scheduling.x-k8s.io/v1alpha1", "PodGroup", name, minMember=size)
    for index in range(size):
        home = {"nodeName": f"node-{index}"} if running else {}
        yield pod(f"{name}-{index}", 8, labels={GROUP: name}, **home, **spec)


def deletion(manifest):
    return [{"type": "DELETED", "object": manifest}]


def full_cluster(scale):
    """Each node runs 32 pods, of 13 priorities."""
    nodes = range(round(1000 * scale))
    running = [
        pod(f"app{i // 6}-{i}", cpu="2", nodeName=f"node-{i // 32}", priority=i % 32 % 13)
        for i in range(32 * len(nodes))
    ]
    return [*map(node, nodes), *running]


def gang_as_victim(scale):
    """One urgent pod must evict a gang that runs on every node."""
    size = round(2048 * scale)
    cluster = [*map(node, range(size)), *gang("low", size, running=True)]
    return Situation(cluster, [[pod("high-0", 8, priority=9)]], {"Evict": size}, 4 * size)


def rack_gangs_wait(scale):
    """Fifty gangs each wait for a whole rack, while small pods come and go."""
    count = round(64 * scale) * 16
    cluster = [node(index, rack=f"rack-{index // 16}") for index in range(count)]
    cluster += [pod(f"old-{index}", 8, nodeName=f"node-{index}") for index in range(0, count, 16)]
    for name in (f"train{index}" for index in range(50)):
        together = [{"topologyKey": "rack", "labelSelector": {"matchLabels": {GROUP: name}}}]
        affinity = {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": together}}
        cluster += gang(name, 16, affinity=affinity)
    small = [pod(f"web-{index}", cpu="100m") for index in range(2)]
    return Situation(cluster, [*([arrival] for arrival in small), *map(deletion, small)], {"Bind": 2}, 100)


def hall(scale, busy):
    """Eight blocks of racks of 16 nodes, under a Topology. Every so many nodes, one is in use."""
    count = round(10_000 * scale)
    places = ({racks.BLOCK: f"b{i * 8 // count}", racks.RACK: f"r{i // 16}"} for i in range(count))
    cluster = [node(i, **place, pool="tas", **{racks.HOST: f"node-{i}"}) for i, place in enumerate(places)]
    cluster += [pod(f"old-{index}", 8, nodeName=f"node-{index}") for index in range(0, count, busy)]
    quotas, rules = {"cpu": "1M", "memory": "1Pi", GPU: "1M"}, {"withinClusterQueue": "LowerPriority"}
    return cluster + racks.topology_queue(quotas=quotas, preemption=rules)


def block_job(name, size, cpu="1"):
    """It requires one block."""
    template = pod(f"{name}-0", 8, cpu)
    metadata = {"labels": template["metadata"]["labels"], "annotations": racks.request(racks.BLOCK)}
    spec = {"parallelism": size, "completions": size, "suspend": True}
    job = manifest("batch/v1", "Job", name, **spec, template={"metadata": metadata, "spec": template["spec"]})
    job["metadata"]["labels"] = {QUEUE: "main"}
    return job


def topology_gang(scale):
    """Four gangs of 1,024 pods come in turn, and each requires one block of 10,000 nodes."""
    size, batches = round(1024 * scale), []
    for name in (f"train{index}" for index in range(4)):
        marks = racks.gang(name, size, racks.request(racks.BLOCK))
        batches.append([pod(f"{name}-{rank}", 8) for rank in range(size)])
        for member, marked in zip(batches[-1], marks, strict=True):
            member["metadata"]["labels"] |= marked["metadata"]["labels"]
            member["metadata"]["annotations"] = marked["metadata"]["annotations"]
    return Situation(hall(scale, 16), batches, {"Bind": 4 * size}, 3 * size)


def topology_gangs_wait(scale):
    """200 unlike Jobs of 1,024 pods each wait for a block, while small pods come and go on idle nodes."""
    jobs = [block_job(f"train{index}", round(1024 * scale), f"{1000 + index}m") for index in range(200)]
    small = [pod(f"web-{index}", cpu="100m") for index in range(4)]
    events = [*([arrival] for arrival in small), *map(deletion, small)]
    return Situation(hall(scale, 4) + jobs, events, {"Bind": 4}, 100)


def deep_queue(scale):
    """5,000 unlike pods wait in twenty queues of a full cluster, and one running pod ends."""
    rng, amounts = random.Random(1), {"cpu": "1M", "memory": "1Pi", GPU: "80"}
    quotas = [{"name": name, "nominalQuota": amount} for name, amount in amounts.items()]
    spec = {
        "cohortName": "all",
        "namespaceSelector": {},
        "resourceGroups": [
            {"coveredResources": [*amounts], "flavors": [{"name": "plain", "resources": quotas}]}
        ],
        "preemption": {"withinClusterQueue": "LowerPriority", "reclaimWithinCohort": "Any"},
    }
    cluster = [*map(node, range(200)), manifest(KUEUE, "ResourceFlavor", "plain", "")]
    for name in (f"team-{index}" for index in range(20)):
        cluster.append(manifest(KUEUE, "ClusterQueue", name, "", **spec))
        cluster.append(manifest(KUEUE, "LocalQueue", name, clusterQueue=name))
    running = [
        pod(f"run-{i}", 1, labels={QUEUE: f"team-{i % 20}"}, nodeName=f"node-{i // 8}") for i in range(1600)
    ]
    cluster += running
    for index in range(round(5000 * scale)):
        gpus, cpu = rng.choice([1, 2, 4, 8]), f"{rng.randint(1, 1000) * 8}m"
        cluster.append(pod(f"wait-{index}", gpus, cpu, {QUEUE: f"team-{rng.randrange(20)}"}))
    return Situation(cluster, [*map(deletion, rng.sample(running, 3))], {"Bind": 3}, 200)


def deep_fair_queue(scale):
    """The same under fair sharing."""
    return deep_queue(scale)._replace(config={"quota": {"fairSharing": {}}})


def many_priorities(scale):
    """Pods of twelve priorities preempt in turn. Each is deleted as the next comes, so none is displaced."""
    urgent = [pod(f"urgent-{index}", cpu="2", priority=1 + index % 12) for index in range(36)]
    batches = [urgent[:1], *([*deletion(last), arrival] for last, arrival in itertools.pairwise(urgent))]
    return Situation(full_cluster(scale), batches, {"Nominate": 36}, 300)


def new_budgets(scale):
    """A thousand disruption budgets arrive at once."""
    budgets = [
        manifest(
            "policy/v1", "PodDisruptionBudget", app, maxUnavailable=1, selector={"matchLabels": {"app": app}}
        )
        for app in (f"app{index}" for index in range(1000))
    ]
    return Situation(full_cluster(scale), [budgets], {}, 2000)


def many_resources(scale):
    """One pod names 5,000 extended resources. It may be refused."""
    odd = pod("odd-0")
    requests_of(odd).update({f"example.com/r{index}": "1" for index in range(5000)})
    return Situation([*map(node, range(round(2000 * scale)))], [[odd, pod("web-0")]], {"Bind": 1}, 1000)


SITUATIONS = {
    make.__name__: make
    for make in (
        gang_as_victim,
        rack_gangs_wait,
        topology_gang,
        topology_gangs_wait,
        deep_queue,
        deep_fair_queue,
        many_priorities,
        new_budgets,
        many_resources,
    )
}


def cpu_until_idle(daemon, events):
    # Linux's CPU clock of that process, which is finer than the ticks in /proc.
    clock = (~daemon.process.pid << 3) | 2
    started = before = time.clock_gettime(clock)
    daemon.send(events)
    while True:
        time.sleep(0.5)
        assert daemon.process.poll() is None, "the daemon has exited"
        now = time.clock_gettime(clock)
        if now - before < IDLE_CPU_SECONDS or now - started > MAX_CPU_SECONDS:
            return now - started
        before = now


def measure(situation):
    """The mean CPU seconds of a batch."""
    relist = [
        {"type": "RELIST", "id": "r", "kinds": ["Node"]},
        *situation.cluster,
        {"type": "SYNCED", "id": "r"},
    ]
    with tempfile.TemporaryDirectory() as folder:
        config, output = Path(folder, "config.json"), Path(folder, "decisions")
        config.write_text(json.dumps(situation.config))
        with output.open("wb") as stdout, PipedDaemon("--config", config, stdout=stdout) as daemon:
            cpu_until_idle(daemon, relist)
            loaded = output.stat().st_size
            seconds = fmean(cpu_until_idle(daemon, batch) for batch in situation.batches)
        made = Counter(json.loads(line)["type"] for line in output.read_bytes()[loaded:].splitlines())
    assert Counter(situation.decisions) <= made, f"it decided {dict(made)}, short of {situation.decisions}"
    return seconds


def plain_pod_seconds():
    objects = list(workloads.manifests("basic"))
    nodes, pods = objects[:5000], objects[5000:]
    return measure(Situation(nodes, [pods], {"Bind": len(pods)}, 0)) / len(pods)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", default=SITUATIONS, help=", ".join(SITUATIONS))
    parser.add_argument("--scale", type=float, default=1)
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - SITUATIONS.keys():
        parser.error(f"there is no situation called {', '.join(unknown)}")
    unit, over = plain_pod_seconds(), []
    print(f"A plain pod takes {unit * 1e6:.0f} µs.\n")
    print("| Situation | CPU ms | In plain pods | Budget |\n|---|---:|---:|---:|")
    for name in arguments.names:
        situation = SITUATIONS[name](arguments.scale)
        seconds = measure(situation)
        print(
            f"| {name} | {seconds * 1000:,.1f} | {seconds / unit:,.0f} | {situation.budget:,} |", flush=True
        )
        if seconds / unit > situation.budget:
            over.append(name)
    sys.exit(f"over budget: {', '.join(over)}" if over else 0)


if __name__ == "__main__":
    main()
