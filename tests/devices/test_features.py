"""Resource claims where they meet other features, and their limits."""

import json
import sys

import pytest

from roadstead.placement.plugins.devices import selectors
from roadstead.testing import Scenario, node, pod
from tests.support import devices, racks
from tests.support.daemons import roadstead
from tests.support.devices import asking, claim_template, claiming, device_class, resource_slice


def lab(*objects, config=None, **cards):
    scenario = Scenario(config)
    scenario.add(device_class(), claim_template())
    for name, offered in cards.items():
        scenario.add(racks.racked_node(name, "hall", name[0], cpu=99), resource_slice(name, offered))
    scenario.add(*objects)
    scenario.run(20)
    return scenario


def decided(scenario, kind):
    return [each for each in scenario.decisions if type(each).__name__ == kind]


def test_a_gang_takes_the_rack_that_has_devices_for_all_of_it():
    members = [pod(f"g-{n}", schedulingGroup={"podGroupName": "g"}, **claiming()) for n in range(3)]
    scenario = lab(racks.pod_group("g", 3, racks.RACK), *members, a1=1, a2=1, b1=2, b2=1)
    assert sorted(scenario.placements.values()) == ["b1", "b1", "b2"]


def test_a_reservation_keeps_devices_from_a_stream_of_small_pods():
    def small(name):
        return pod(name, runs=400, restartPolicy="Never", activeDeadlineSeconds=400, **claiming())

    scenario = lab(claim_template("pair", asking(count=2)), small("small-0"), a=2)
    scenario.add(pod("wide", **claiming("pair")))
    for index in range(1, 9):
        scenario.add(small(f"small-{index}"))
        scenario.run(200)
    assert scenario.placements.get("wide") == "a"


@pytest.mark.parametrize(("claim", "home"), [("resourceClaimTemplateName", "b"), ("resourceClaimName", "a")])
def test_a_drain_moves_a_pod_unless_its_claim_is_pinned(claim, home):
    owner = {"owner": "ReplicaSet/web", "resourceClaims": [{"name": "main", claim: "gpu"}]}
    shared = devices.device_object("ResourceClaim", "gpu", devices=asking())
    config = {"migration": {"strategies": {"drain": {}}}}
    scenario = lab(
        shared, pod("web", **owner), pod("peer", owner="ReplicaSet/web", node="c"), config=config, a=1, c=0
    )
    scenario.add(node("b", cpu=9), resource_slice("b", 1), node("a", cpu=99, unschedulable=True))
    scenario.run(900)
    assert sorted(scenario.placements.values()) == [home, "c"]


def test_the_gpu_policy_fills_a_node_and_the_default_spreads():
    pods = [pod(name, cpu=9, **claiming()) for name in "xy"]
    assert set(lab(*pods, a=2, b=2).placements.values()) == {"a", "b"}
    assert len(set(lab(*pods, config={"profiles": [{"policy": "gpu"}]}, a=2, b=2).placements.values())) == 1


def test_a_search_that_cannot_end_soon_is_refused():
    """Nine of eight values cannot be distinct, and no two devices are alike."""
    attributes = ({"root": {"int": n % 8}, "serial": {"int": n}} for n in range(64))
    offered = [{"name": f"gpu-{n}", "attributes": each} for n, each in enumerate(attributes)]
    constraints = [{"distinctAttribute": f"{devices.DRIVER}/{name}"} for name in ("root", "serial")]
    hard = claim_template("hard", asking(count=9) | {"constraints": constraints})
    [refusal] = decided(lab(hard, pod("x", **claiming("hard")), a=offered), "Unschedulable")
    assert refusal.reasons == {"timed out trying to allocate devices": 1}


def test_without_the_cel_library_a_pod_says_what_is_missing(monkeypatch):
    monkeypatch.setitem(sys.modules, "cel_expr_python", None)
    selectors._environment.cache_clear()
    wanted = claim_template("rare", asking(selectors=devices.selecting(model="never compiled before")))
    [refusal] = decided(lab(wanted, pod("x", **claiming("rare")), a=1), "Unschedulable")
    assert "cel-expr-python" in refusal.message


def test_explain_names_the_selector_that_rules_devices_out(tmp_path):
    wanted = claim_template("gpu", asking(selectors=devices.selecting(model="small")))
    objects = device_class(), wanted, node("a", cpu=9), resource_slice("a", 2), pod("x", **claiming())
    (file := tmp_path / "lab.json").write_text(json.dumps({"kind": "List", "items": objects}))
    said = " ".join(roadstead("explain", "x", file).stdout.split())
    assert "fails the selector `device.attributes['gpu.example.com'].model == 'small'`" in said
