"""The CPU time of ordering 10,000 waiting migration jobs: in one sort, and in four.

    python -m tests.benchmarks.arbitration

The four sorts are timed with each pod's ranks computed once, and with them computed in every comparison,
as a chain of comparison functions does.
"""

import random
import time
from functools import cmp_to_key

from roadstead.migration.order import Order
from roadstead.settings.migration import MigrationSettings
from tests.support.arbitration import by_four_sorts, random_jobs

JOBS, OWNERS, ROUNDS = 10_000, 1000, 5


def timed(sort):
    started = time.process_time()
    names = [job.name for job in sort()]
    return time.process_time() - started, names


def main():
    order = Order(MigrationSettings().order, print)
    jobs, in_flight = random_jobs(random.Random(1), JOBS, OWNERS)

    def compare(one, other):
        first, second = order.pod_key(one), order.pod_key(other)
        return (first > second) - (first < second)

    sorts = {
        "one sort": lambda: order.arbitrated(jobs, in_flight),
        "four sorts, on keys": lambda: by_four_sorts(jobs, in_flight, order.pod_key),
        "four sorts, comparing": lambda: by_four_sorts(jobs, in_flight, cmp_to_key(compare)),
    }
    best = {name: min(timed(sort) for _ in range(ROUNDS)) for name, sort in sorts.items()}
    for name, (seconds, names) in best.items():
        assert names == best["one sort"][1], f"{name} gives another order"
        print(f"{name:22}{seconds * 1000:6.0f} ms  {seconds / best['one sort'][0]:5.1f} times one sort")


if __name__ == "__main__":
    main()
