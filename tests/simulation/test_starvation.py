"""Under faults and endless short pods, all that fits the empty pool starts, and nothing stays reserved.

SEEDS=100:200 runs those seeds instead.
"""

import pytest

from tests.simulation.features.backfill import Backfill
from tests.simulation.harness import simulate
from tests.simulation.invariants import check_all
from tests.simulation.test_faults import folder_for
from tests.support.seeds import seeds_or

CHANGES = 30


def run_one(seed):
    with folder_for(seed) as folder:
        check_all(run := simulate(seed, folder, ["backfill"], CHANGES))
    assert run.features["backfill"].wide_started
    return sum(decision["type"] == "Reserve" for decision in run.decisions)


def test_everything_starts():
    assert sum(map(run_one, seeds_or("0:6")))


def test_without_reservations_something_starves(monkeypatch):
    monkeypatch.setattr(Backfill, "settings", lambda _: {"backfill": {"reservations": False}})
    monkeypatch.setattr(Backfill, "policy", None)
    monkeypatch.setattr("tests.simulation.features.backfill._MOST_SECONDS", 40)
    with pytest.raises(AssertionError, match="these starved"):
        list(map(run_one, range(3)))


@pytest.mark.slow
@pytest.mark.parametrize("first", range(0, 500, 50))
def test_that_holds_over_many_seeds(first):
    assert sum(map(run_one, range(first, first + 50)))
