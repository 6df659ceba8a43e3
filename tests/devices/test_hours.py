"""GPU-hours of the devices that pods hold through claims."""

import pytest

from roadstead.testing import Scenario, node, pod
from tests.support import devices
from tests.support.devices import asking, claim_template, claiming, device_class, resource_slice

GPU = "nvidia.com/gpu"
MAPPED = {"quota": {"resources": {"deviceClassMappings": [{"name": GPU, "deviceClassNames": ["gpu"]}]}}}


def lab(config, *objects):
    scenario = Scenario(config)
    scenario.add(node("a", cpu=9), resource_slice("a", 8), *objects)
    return scenario


def seconds(scenario):
    return scenario.metric("roadstead_gpu_seconds_total")


@pytest.mark.parametrize(("config", "served"), [(None, {"extendedResourceName": GPU}), (MAPPED, {})])
def test_the_devices_of_a_gpu_class_count_while_their_pod_runs(config, served):
    scenario = lab(
        config,
        *(device_class(**served), claim_template("gpu", asking(count=2)), pod("x", runs=100, **claiming())),
        *(device_class("nic"), claim_template("nic", asking("nic")), pod("y", **claiming("nic"))),
        *(claim_template("admin", asking(adminAccess=True)), pod("z", **claiming("admin"))),
    )
    scenario.run(50)
    scenario.restart()
    scenario.run(500)
    assert seconds(scenario) == 200


def test_a_shared_claim_and_an_extended_resource_count_once_each():
    named = {"resourceClaims": [{"name": "main", "resourceClaimName": "shared"}]}
    shared = devices.device_object("ResourceClaim", "shared", devices=asking())
    pods = pod("x", runs=30, **named), pod("y", **named), pod("z", gpus=1)
    scenario = lab(None, device_class(extendedResourceName=GPU), shared, *pods)
    scenario.run(100)
    assert seconds(scenario) == 200


def test_devices_count_from_when_their_class_is_known_to_be_of_gpus():
    scenario = lab(None, device_class(), claim_template(), pod("x", **claiming()))
    scenario.run(50)
    scenario.add(device_class(extendedResourceName=GPU))
    scenario.run(100)
    assert seconds(scenario) == 100
