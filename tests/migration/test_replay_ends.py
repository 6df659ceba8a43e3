"""Rounds that change nothing do not keep a replay going, and those that will change something do."""

import pytest

from roadstead.testing import Scenario, manifest, node, pod
from tests.simulation.features.migration import STRATEGIES


def run_out(scenario):
    simulation = scenario._simulation
    simulation.run_out(simulation.start_ms + 86_400_000)
    return (simulation.now_ms - simulation.start_ms) / 1000


@pytest.mark.parametrize("dry_run", [False, True])
def test_replay_ends_when_what_is_left_can_never_move(dry_run):
    chosen = {name: each | {"dryRun": dry_run} for name, each in STRATEGIES.items()}
    scenario = Scenario({"migration": {"strategies": chosen}})
    scenario.add(node("n1", cpu=4, unschedulable=True), node("n2", cpu=4), pod("big", cpu=5))
    for app in ("free", "guarded"):
        for index in range(3):
            scenario.add(
                pod(f"{app}-{index}", cpu="500m", node="n1", owner=f"Job/{app}", labels={"app": app})
            )
    budget = {"minAvailable": 3, "selector": {"matchLabels": {"app": "guarded"}}}
    scenario.add(manifest("PodDisruptionBudget", "guarded", spec=budget))
    scenario.add(manifest("NodeMetrics", "n1", usage={"cpu": 4}))
    assert run_out(scenario) < 900
    assert list(scenario.placements.values()).count("n2") == (0 if dry_run else 3)


def test_replay_waits_for_a_hot_node_to_be_seen_often_enough():
    load = {"lowThresholds": {"cpu": 30}, "highThresholds": {"cpu": 70}}
    scenario = Scenario({"migration": {"strategies": {"lowNodeLoad": load}}})
    scenario.add(node("n1", cpu=4), node("n2", cpu=4))
    scenario.add(*(pod(f"web-{index}", node="n1", owner="ReplicaSet/web") for index in (1, 2)))
    scenario.add(
        manifest("NodeMetrics", "n1", usage={"cpu": 4}), manifest("NodeMetrics", "n2", usage={"cpu": 0})
    )
    scenario.add(manifest("PodMetrics", "web-1", containers=[{"usage": {"cpu": 2}}]))
    assert run_out(scenario) < 900
    assert scenario.placements == {"web-1-r1": "n2", "web-2": "n1"}
