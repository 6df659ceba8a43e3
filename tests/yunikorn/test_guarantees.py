"""Whatever the sizes of the pods that fill a node, each queue gets its guarantee, and evictions stop."""

import os
import random
from collections import Counter

from roadstead.testing import Scenario, node, pod
from roadstead_schemas.decisions import Evict
from tests.support.hierarchies import config_map, queues_yaml

CPUS = 16


def test_each_queue_gets_its_guarantee_and_evictions_stop():
    larger = 0
    for seed in range(int(os.environ.get("CONTESTS", "15"))):
        rng = random.Random(seed)
        guarantees = {name: rng.choice([0, 1, 2, 4]) for name in "abcd"}
        queues = [{"name": name, "resources": {"guaranteed": {"vcore": n}}} for name, n in guarantees.items()]
        scenario = Scenario({"queue": {"flushAfterSeconds": 0}})
        scenario.add(config_map(queues_yaml(queues)), node("n", cpu=CPUS))
        for n in range(12):
            queue, cpus = rng.choice("abcd"), rng.choice([1, 1, 2, 3] if n > 2 else [5, 8, 11])
            scenario.add(
                pod(f"{queue}-{cpus}-{n}", cpu=cpus, owner="ReplicaSet/app", labels={"queue": queue})
            )
            scenario.run(rng.choice([0, 40]))
        scenario.run(900)
        assert scenario.run(900) == [], seed
        sizes = [int(one.pod.split("-")[1]) for one in scenario.decisions if isinstance(one, Evict)]
        larger += any(size > max(guarantees.values()) for size in sizes)
        used, waiting = Counter(), []
        for each in scenario._simulation.engine.pods.values():
            queue, cpus = each.labels["queue"], each.requests["cpu"] // 1000
            used[queue] += cpus * bool(each.node_name)
            waiting += [] if each.node_name else [(queue, cpus)]
        assert [(queue, n) for queue, n in waiting if used[queue] + n <= guarantees[queue]] == [], seed
    assert larger
