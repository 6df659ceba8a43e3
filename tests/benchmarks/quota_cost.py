"""The CPU time that replay takes for a queued workload, as a multiple of that for a pod of `basic`.

    python -m tests.benchmarks.quota_cost [NAME ...]

`queued pods` and `gangs` are the pods of `basic` in a queue with ample quota, alone and in groups of eight.
`baseline` is Kueue's own benchmark, in which most workloads wait, and many are evicted and resubmitted. It is
also run with ten times the queues: as more cohorts, and as larger ones. Start-up is subtracted from each.
"""

import itertools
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
GANG_SIZES = {"queued pods": 1, "gangs": 8}
LIMIT_OVER_BASIC, LIMIT_OVER_BASELINE = 3, 2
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


def queued_basic(gang_size):
    quota = {"nominalQuota": "1E"}
    flavors = [{"name": "std", "resources": [{"name": name, **quota} for name in ("cpu", "memory")]}]
    groups = [{"coveredResources": ["cpu", "memory"], "flavors": flavors}]
    for each in (kueue_object("ResourceFlavor", "std"), *queue_objects("q", {}, resourceGroups=groups)):
        yield {"type": "ADDED", "at": START.isoformat(), "object": each}
    later, numbers = (START + timedelta(seconds=1)).isoformat(), itertools.count()
    for event in workloads.events("basic"):
        metadata = event["object"]["metadata"]
        if event["object"]["kind"] == "Pod":
            metadata["labels"][QUEUE] = "q"
            if gang_size > 1:
                metadata["labels"]["kueue.x-k8s.io/pod-group-name"] = f"gang-{next(numbers) // gang_size}"
                metadata["annotations"] = {"kueue.x-k8s.io/pod-group-total-count": str(gang_size)}
        yield event | {"at": later}


def replay(stream):
    """The CPU seconds that it took, and how many pods were bound and never evicted."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "events.jsonl")
        with path.open("w") as file:
            file.writelines(json.dumps(event) + "\n" for event in stream)
        output, seconds = timed_replay(path)
    binds, evictions = output.count(b'"type":"Bind"'), output.count(b'"type":"Evict"')
    return seconds, binds - evictions, evictions


def case(name):
    """Its events, and how many pods must finish."""
    if name in GANG_SIZES:
        return queued_basic(GANG_SIZES[name]), BASIC_PODS
    cohorts, queues_each = SHAPES[name]
    return events(cohorts, queues_each), cohorts * queues_each * sum(each[0] for each in CLASSES.values())


def main():
    start_up = min(replay([workloads.node(0)])[0] for _ in range(3))
    costs, is_missed = {}, False
    for name in sys.argv[1:] or [*GANG_SIZES, *SHAPES]:
        stream, count = case(name)
        before = replay(workloads.events("basic"))[0]
        seconds, finished, evictions = replay(stream)
        basic = ((before + replay(workloads.events("basic"))[0]) / 2 - start_up) / BASIC_PODS
        cost = costs[name] = (seconds - start_up) / count / basic
        is_larger = name in SHAPES and name != "baseline"
        limit = LIMIT_OVER_BASELINE * costs.get("baseline", cost) if is_larger else LIMIT_OVER_BASIC
        is_missed |= cost > limit or finished != count
        print(
            f"{name:15}{cost:5.1f} plain pods; {finished} of {count} done, {evictions} evictions", flush=True
        )
    return int(is_missed)


if __name__ == "__main__":
    sys.exit(main())
