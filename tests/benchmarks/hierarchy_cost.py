"""What one preemption costs as idle queues are added. It fails if 400 queues cost twice what 40 do.

Thirty queues hold the victims. The time is the CPU time from an ask's arrival until it is bound.
"""

import sys
import time
from statistics import median

from roadstead.testing import Scenario, node, pod
from roadstead_schemas.decisions import Bind, Evict
from tests.support.hierarchies import config_map, queues_yaml

HOLDERS, NODES, PODS_PER_NODE, ASKS = 30, 150, 4, 100


def full_cluster(queue_count, *, nested):
    queues = [{"name": f"q{n}", "resources": {"guaranteed": {"vcore": 2}}} for n in range(queue_count - 1)]
    names = [f"g{n // 10}.q{n}" if nested else f"q{n}" for n in range(HOLDERS)]
    if nested:
        queues = [{"name": f"g{n // 10}", "queues": queues[n : n + 10]} for n in range(0, len(queues), 10)]
    scenario = Scenario()
    scenario.add(
        config_map(queues_yaml([*queues, {"name": "owed", "resources": {"guaranteed": {"vcore": 999}}}]))
    )
    scenario.add(*(node(f"n{n}", cpu=PODS_PER_NODE) for n in range(NODES)))
    for n in range(NODES * PODS_PER_NODE):
        scenario.add(pod(f"p{n}", cpu=1, node=f"n{n % NODES}", labels={"queue": names[n % HOLDERS]}))
    scenario.run()
    return scenario


def seconds_to_preempt(scenario, name):
    start = time.process_time()
    scenario.add(pod(name, cpu=2, labels={"queue": "owed"}))
    kinds = [type(each) for each in scenario.run(61)]
    assert (kinds.count(Evict), kinds.count(Bind)) == (2, 1)
    return time.process_time() - start


def main():
    ratios = []
    for nested in (False, True):
        clusters = [full_cluster(count, nested=nested) for count in (40, 400)]
        times = [[seconds_to_preempt(each, f"ask{n}") for each in clusters] for n in range(ASKS)]
        few, many = (1000 * median(column) for column in zip(*times, strict=True))
        ratios.append(many / few)
        shape = "in tens" if nested else "flat"
        print(f"{shape}: {few:.1f} ms with 40 queues, {many:.1f} ms with 400; ratio {ratios[-1]:.2f}")
    return max(ratios) > 2


if __name__ == "__main__":
    sys.exit(main())
