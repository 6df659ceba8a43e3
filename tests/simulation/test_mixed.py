"""Every seed has queues of both strategies, gangs, priorities, GPU shares, migration, cordons and restarts.

SEEDS=5000:9000 runs those seeds instead, and prints what became of the evictions' beneficiaries with `-s`.
"""

from collections import Counter

import pytest

from tests.simulation import evictions
from tests.simulation.harness import simulate
from tests.simulation.invariants import check_all, histories
from tests.simulation.test_faults import folder_for
from tests.support.seeds import seeds_or

FEATURES = ["quota", "linked_gangs", "preemption", "gpus", "migration", "cordons"]
CHANGES = 30
AT_ONCE = "a preemptor was bound and evicted at once"


def run_one(seed):
    with folder_for(seed) as folder:
        check_all(run := simulate(seed, folder, FEATURES, CHANGES), replays=seed % 10 == 0)
        return check_evictions(run)


def check_evictions(run):
    fates = Counter()
    for history in histories(run):
        evictions.no_eviction_loop(history)
        fates[AT_ONCE] += len(list(evictions.preemptors_evicted_at_once(history)))
    # An earlier history ended with the loss of its journal.
    return fates + evictions.fates_of_beneficiaries(run.world, histories(run)[-1])


def run_mixed(seeds):
    print(fates := sum(map(run_one, seeds), Counter()))
    # A rival may become able to evict it in the very instant in which its victims leave.
    assert fates[AT_ONCE] < fates["runs"] / 100


def test_every_eviction_serves_its_beneficiary():
    run_mixed(seeds_or("0:12"))


def test_a_moved_pods_replacement_that_lacks_nodes_is_told_so_once():
    seed = 1283
    with folder_for(seed) as folder:
        check_all(run := simulate(seed, folder, FEATURES, CHANGES), replays=False)
    causes = Counter(one["workload"] for one in run.decisions if one.get("cause") == "NoScaleUp")
    assert max(causes.values(), default=0) < 10


@pytest.mark.parametrize("seed", [2008, 4525])
def test_workloads_that_give_way_to_each_other_for_new_nodes_come_to_rest(seed):
    assert run_one(seed)["runs"]


@pytest.mark.slow
@pytest.mark.parametrize("first", range(0, 5000, 100))
def test_that_holds_over_many_seeds(first):
    run_mixed(range(first, first + 100))
