"""A pod of a new shape goes where scoring every node exactly would put it."""

import random

import pytest

from roadstead.placement.shape_cache import _Sums
from roadstead.testing import node, pod
from tests.support.stepper import Stepper

LEAST = {"scoringStrategy": {"resources": [{"name": "memory", "weight": 2}, {"name": "cpu"}]}}
PROFILES = {
    "default": [],
    "thirds": [{"name": "NodeResourcesFit", "weight": 3, "args": LEAST}],
    "too heavy for single precision": [{"name": "NodeResourcesFit", "weight": 10000}],
}


@pytest.mark.parametrize("plugins", PROFILES.values(), ids=PROFILES)
def test_the_estimate_finds_the_best_node_and_breaks_ties_by_name(plugins, monkeypatch):
    rng = random.Random(1)
    names = [f"n{index}" for index in rng.sample(range(1000), 300)]
    objects = [node(name, cpu=rng.choice([2, 4, 8]), memory=rng.choice(["4Gi", "16Gi"])) for name in names]
    objects += [node("no-cpu", memory="4Gi"), node("no-memory", cpu=4)]
    for index in range(600):
        cpu = rng.choice([None, f"{rng.randrange(1, 60) * 50}m"])
        objects.append(pod(f"p{index}", cpu=cpu, memory=f"{rng.randrange(1, 4000)}Mi"))

    def binds_with(estimate):
        monkeypatch.setattr(_Sums, "best_by_estimate", estimate)
        return Stepper(*objects, profiles=[{"plugins": plugins}]).binds()

    def noted(sums, estimate=_Sums.best_by_estimate):
        rows.append(estimate(sums))
        return rows[-1]

    rows = []
    assert binds_with(noted) == binds_with(lambda _: None)
    assert sum(row is not None for row in rows) > 400
