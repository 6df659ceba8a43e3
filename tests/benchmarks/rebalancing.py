"""The CPU time of one round of each strategy, at 5,000 nodes and 40,000 pods.

    python -m tests.benchmarks.rebalancing

A first round builds its indexes, so a later one is shown too. The unit is the time of taking in the cluster.
"""

import random
import time

from roadstead.testing import manifest, node, pod
from tests.simulation.features.migration import STRATEGIES
from tests.support.stepper import Stepper
from tests.support.workloads import HOST, ZONE

NODES, APPS, WAITING = 5000, 800, 50


def running_pod(name, app, node_name):
    own = {"labelSelector": {"matchLabels": {"app": f"app-{app}"}}}
    repelling = {"requiredDuringSchedulingIgnoredDuringExecution": [own | {"topologyKey": HOST}]}
    rules = [
        {},
        {"nodeSelector": {"disk": "ssd"}},
        {"topologySpreadConstraints": [own | {"topologyKey": ZONE, "maxSkew": 2}]},
        {"affinity": {"podAntiAffinity": repelling}},
    ]
    about = {"owner": f"ReplicaSet/app-{app}", "labels": {"app": f"app-{app}"}}
    return pod(name, cpu=1, node=node_name, **about, **rules[app % len(rules)])


def cluster(rng):
    for index in range(NODES):
        name, count = f"node-{index}", rng.randint(3, 13)
        labels = {ZONE: f"zone-{index % 5}", "disk": "hdd" if index % 100 == 1 else "ssd"}
        taints = ["retiring"] * (index % 100 == 2)
        yield node(name, cpu=16, labels=labels, taints=taints, unschedulable=index % 100 == 3)
        yield manifest("NodeMetrics", name, usage={"cpu": count})
        for slot in range(count):
            yield running_pod(f"pod-{index}-{slot}", rng.randrange(APPS), name)
            yield manifest("PodMetrics", f"pod-{index}-{slot}", containers=[{"usage": {"cpu": 1}}])
    yield from (pod(f"big-{index}", cpu=f"{16_000 - index}m") for index in range(WAITING))


def cpu_seconds(work, *arguments):
    started = time.process_time()
    work(*arguments)
    return time.process_time() - started


def main():
    objects = list(cluster(random.Random(1)))
    for name, settings in STRATEGIES.items():
        settings = {"dryRun": True} if name == "defragmentation" else settings | {"dryRun": True}
        stepper = Stepper(migration={"strategies": {name: settings}})
        intake = cpu_seconds(stepper.send, *objects)
        # The first rounds come before the waiting pods have been tried, or a node has been hot for long.
        rounds = []
        for _ in range(3):
            stepper.send(
                objects[0] | {"metadata": objects[0]["metadata"] | {"annotations": {"n": str(rounds)}}}
            )
            rounds.append(cpu_seconds(stepper.run))
            stepper.wait(60)
        first, *_, later = rounds
        print(f"{name:20} first {first:5.2f} s, later {later:5.2f} s: {later / intake:4.2f} of intake")


if __name__ == "__main__":
    main()
