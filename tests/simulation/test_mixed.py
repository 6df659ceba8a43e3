"""Every seed has queues of both strategies, gangs, priorities, GPU shares, migration, cordons and restarts.

SEEDS=5000:9000 runs those seeds instead, and prints what became of the evictions' beneficiaries with `-s`.
"""

from collections import Counter

import pytest

from tests.simulation import evictions
from tests.simulation.invariants import histories
from tests.simulation.test_faults import run_checked
from tests.support.seeds import seeds_or

FEATURES = ["quota", "preemption", "gpus", "migration", "cordons"]


def check_evictions(run):
    for history in histories(run):
        evictions.no_eviction_loop(history)
        for eviction in evictions.preemptors_evicted_at_once(history):
            raise AssertionError(f"{eviction} was just bound")
    # An earlier history ended with the loss of its journal.
    run.fates = evictions.fates_of_beneficiaries(run.world, histories(run)[-1])


def run_mixed(seeds):
    fates = Counter()
    for seed in seeds:
        fates += run_checked(seed, FEATURES, check_evictions).fates
    print(dict(fates))
    return fates


def test_every_eviction_serves_its_beneficiary():
    assert run_mixed(seeds_or("0:12"))["runs"]


@pytest.mark.slow
@pytest.mark.parametrize("first", range(0, 5000, 100))
def test_that_holds_over_many_seeds(first):
    assert run_mixed(range(first, first + 100))["runs"]
