"""What a pod is charged once Kueue's exclusions and transformations are applied."""

import msgspec
import pytest

from roadstead.model.objects import Objects
from roadstead.model.parser import PodParser
from roadstead.quota.kueue.resources import ResourceRules
from roadstead.settings.quota import ResourceSettings
from roadstead.testing import pod
from roadstead_schemas.pods import Pod

COST = "example.com/cost"


def rule(name, factor, **fields):
    return {"input": name, "outputs": {COST: factor}, **fields}


@pytest.mark.parametrize(
    ("settings", "requests", "charged"),
    [
        ({"excludeResourcePrefixes": ["rdma/", "p"]}, {"cpu": 1, "rdma/hca": 1}, {"cpu": 1000}),
        ({"transformations": [rule("cpu", 3)]}, {"cpu": "500m"}, {"cpu": 500, COST: 2}),
        (
            {"transformations": [rule("nvidia.com/gpu", 8, strategy="Replace")]},
            {"nvidia.com/gpu": 2},
            {COST: 16},
        ),
        ({"transformations": [rule("memory", "1n", strategy="Replace")]}, {"memory": "5G"}, {COST: 5}),
        (
            {"transformations": [rule("a.io/x", 1, multiplyBy="nvidia.com/gpu")]},
            {"a.io/x": 10, "nvidia.com/gpu": 2},
            {"a.io/x": 10, "nvidia.com/gpu": 2000, COST: 20},
        ),
        (
            {"transformations": [rule("cpu", 1), rule("a.io/x", -4), rule(COST, 0)]},
            {"cpu": 3, "a.io/x": 1, COST: 5},
            {"cpu": 3000, "a.io/x": 1, COST: 5},
        ),
        ({"excludeResourcePrefixes": ["cpu"], "transformations": [rule("cpu", 1)]}, {"cpu": 1}, {}),
        ({"quotaCheckStrategy": "IgnoreUndeclared"}, {"cpu": 1, "memory": "1Gi"}, {"cpu": 1000}),
    ],
)
def test_the_charge(settings, requests, charged):
    parsed = PodParser(Objects()).parse("default/p", msgspec.convert(pod("p", resources=requests), Pod))
    rules = ResourceRules(msgspec.convert(settings, ResourceSettings))
    assert rules.demand_of({"cpu", "pods"}, parsed) == charged | {"pods": 1}
