"""The fault simulation must really move pods for each strategy, or its checks would prove nothing."""

import pytest

from tests.simulation.features import migration
from tests.simulation.harness import simulate
from tests.simulation.invariants import check_all


@pytest.mark.slow
@pytest.mark.parametrize("strategy", migration.STRATEGIES)
def test_each_strategy_moves_pods_to_where_it_reserved(strategy, tmp_path, monkeypatch):
    monkeypatch.setattr(migration, "STRATEGIES", {strategy: migration.STRATEGIES[strategy]})
    judged = 0
    for seed in range(15):
        run = simulate(seed, tmp_path / str(seed), ["migration"])
        check_all(run)
        judged += run.features["migration"].judged[strategy]
        assert not run.features["migration"].landings[False], "a replacement missed its reserved node"
        if judged >= 3:
            return
    pytest.fail(f"only {judged} evictions for {strategy} were judged")
