"""The CPU time that replay takes for each workload of Kueue's own baseline benchmark.

    python -m tests.benchmarks.quota_cost

It is compared with a pod of the basic workload, and with ten times the queues: as more cohorts, and as
larger ones. Nodes grow with the queues. Evicted work is resubmitted, and all of it must finish.
"""

import json
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from tests.support import workloads
from tests.support.daemons import timed_replay
from tests.support.queues import QUEUE, kueue_object, queue_objects

# For each queue: how many, their CPUs, their priority, how long they run and how often they arrive, in ms.
CLASSES = {
    "small": (350, 1, 50, 200, 100),
    "medium": (100, 5, 100, 500, 500),
    "large": (50, 20, 200, 1000, 1200),
}
SHAPES = {"baseline": (5, 6), "more cohorts": (50, 6), "larger cohorts": (5, 60)}
BASIC_PODS = 10_000
LIMIT_OVER_BASIC, LIMIT_OVER_BASELINE = 10, 2
START = datetime(2026, 1, 1, tzinfo=UTC)


def events(cohorts, queues_each, scale=1):
    names = [f"q-{cohort}-{index}" for cohort in range(cohorts) for index in range(queues_each)]
    objects = [kueue_object("ResourceFlavor", "std"), *(workloads.node(i, 32) for i in range(len(names)))]
    objects += [kueue_object("WorkloadPriorityClass", size) | {"value": CLASSES[size][2]} for size in CLASSES]
    preemption = {"reclaimWithinCohort": "Any", "withinClusterQueue": "LowerPriority"}
    for name in names:
        quota = {"std": {"nominalQuota": 20, "borrowingLimit": 100}}
        objects += queue_objects(name, quota, cohortName=name.rpartition("-")[0], preemption=preemption)
    yield from ({"type": "ADDED", "object": each} for each in objects)
    arrivals = [
        (index * every_ms, size, index)
        for size, (count, *_, every_ms) in CLASSES.items()
        for index in range(round(count * scale))
    ]
    for at_ms, size, index in sorted(arrivals):
        at = (START + timedelta(milliseconds=at_ms)).isoformat()
        for name in names:
            yield {"type": "ADDED", "at": at, "object": _pod(f"{name}-{size}-{index}", name, size)}


def _pod(name, queue, size):
    _, cpus, _, run_ms, _ = CLASSES[size]
    pod = workloads.pod(name, size)
    pod["spec"]["containers"][0]["resources"] = {"requests": {"cpu": str(cpus)}}
    pod["metadata"]["labels"] |= {QUEUE: queue, "kueue.x-k8s.io/priority-class": size}
    pod["metadata"]["annotations"] = {"roadstead/run-seconds": str(run_ms / 1000)}
    pod["metadata"]["ownerReferences"] = [{"kind": "Submitter", "name": name, "controller": True}]
    return pod


def replay(stream):
    """The CPU seconds that it took, and how many pods were bound and never evicted."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "events.jsonl")
        with path.open("w") as file:
            file.writelines(json.dumps(event) + "\n" for event in stream)
        output, seconds = timed_replay(path)
    binds, evictions = output.count(b'"type":"Bind"'), output.count(b'"type":"Evict"')
    return seconds, binds - evictions, evictions


def main():
    basic = min(replay(workloads.events("basic"))[0] for _ in range(3)) / BASIC_PODS
    print(f"{'basic':15}{basic * 1e6:6.0f} µs a pod")
    costs, unfinished = {}, 0
    for name in sys.argv[1:] or SHAPES:
        cohorts, queues_each = SHAPES[name]
        count = cohorts * queues_each * sum(each[0] for each in CLASSES.values())
        seconds, finished, evictions = replay(events(cohorts, queues_each))
        cost = costs[name] = seconds / count
        unfinished += count - finished
        ratios = f"{cost / basic:.1f} times basic, {cost / costs.get('baseline', cost):.2f} times baseline"
        print(f"{name:15}{cost * 1e6:6.0f} µs  {ratios}; {finished} of {count} done, {evictions} evictions")
    baseline = costs.get("baseline", 0)
    too_slow = baseline > LIMIT_OVER_BASIC * basic or max(costs.values()) > LIMIT_OVER_BASELINE * baseline
    return int(too_slow or unfinished > 0)


if __name__ == "__main__":
    sys.exit(main())
