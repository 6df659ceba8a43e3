"""How shadow mode judges kube-scheduler's binding of a pod with a claim."""

import json

import pytest

from roadstead.bridge.shadow import Judge
from roadstead.settings import Settings
from roadstead.testing import manifest, node, pod
from roadstead.wire import decode_line
from tests.support.devices import DRIVER, asking, device_class, resource_slice

NAMED = {"resourceClaims": [{"name": "main", "resourceClaimName": "own"}]}


def verdict(*objects):
    """Node b is the emptier."""
    judge, served = Judge(Settings(), "lab"), device_class(extendedResourceName="nvidia.com/gpu")
    cluster = served, node("a", cpu=2), node("b", cpu=99), resource_slice("a", 1), resource_slice("b", 1)
    lines = (json.dumps({"type": "MODIFIED", "object": each}).encode() for each in (*cluster, *objects))
    [judged] = filter(None, [judge.observe(event) for line in lines for event in decode_line(line)])
    return judged.verdict


def claim(home=None, *consumers, **metadata):
    result = {"request": "main", "driver": DRIVER, "pool": home, "device": "gpu-0"}
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [home]}]}
    allocation = {"devices": {"results": [result]}, "nodeSelector": {"nodeSelectorTerms": [term]}}
    reserved = [{"resource": "pods", "name": name} for name in consumers]
    status = {"allocation": allocation, "reservedFor": reserved} if home else {}
    return manifest("ResourceClaim", "own", spec={"devices": asking()}, status=status, **metadata)


@pytest.mark.parametrize(("home", "expected"), [("a", "lower-scored"), ("b", "equal-best")])
def test_an_allocation_that_comes_with_the_binding_is_part_of_the_choice(home, expected):
    pending, bound = pod("x", cpu=1, **NAMED), pod("x", cpu=1, node=home, **NAMED)
    assert verdict(claim(), pending, claim(home, "x"), claim(home, "x"), bound) == expected
    made = claim(
        home, "x", owner="Pod/x", annotations={"resource.kubernetes.io/extended-resource-claim": "true"}
    )
    assert verdict(pod("x", cpu=1, gpus=1), made, pod("x", cpu=1, gpus=1, node=home)) == expected


@pytest.mark.parametrize("earlier", [(), ("gone",)])
def test_an_earlier_allocation_left_no_choice(earlier):
    pending, bound = pod("x", cpu=1, **NAMED), pod("x", cpu=1, node="a", **NAMED)
    changes = claim("a", *earlier), pending, claim("a", *earlier, "x"), claim("a", "x")
    assert verdict(*changes, bound) == "equal-best"
    assert verdict(*changes, claim(), claim("a", "x"), bound) == "lower-scored"
