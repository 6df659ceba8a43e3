"""Resource claims under Kueue's deviceClassMappings."""

import pytest

from roadstead.testing import Scenario, manifest, node, pod
from tests.support import devices
from tests.support.devices import DRIVER, asking, claim_template, claiming, device_class, resource_slice
from tests.support.queues import QUEUE, kueue_object

CARDS = "example.com/cards"


def lab(quota, *objects, offered=8, counters=(), **mapping):
    mappings = [{"name": CARDS, "deviceClassNames": ["gpu"], **mapping}]
    scenario = Scenario({"quota": {"resources": {"deviceClassMappings": mappings}}})
    resources = [{"name": "cpu", "nominalQuota": 99}, {"name": CARDS, "nominalQuota": quota}]
    group = {"coveredResources": ["cpu", CARDS], "flavors": [{"name": "any", "resources": resources}]}
    preemption = {"withinClusterQueue": "LowerPriority"}
    scenario.add(
        node("a", cpu=99),
        device_class(extendedResourceName="example.com/gpu"),
        resource_slice("a", offered, sharedCounters=list(counters)),
        kueue_object("ResourceFlavor", "any"),
        kueue_object(
            "ClusterQueue", "q", namespaceSelector={}, resourceGroups=[group], preemption=preemption
        ),
        kueue_object("LocalQueue", "q", clusterQueue="q"),
        *objects,
    )
    scenario.run(20)
    return scenario


def queued(name, **spec):
    return pod(name, cpu=1, labels={QUEUE: "q"}, **spec)


def running(scenario):
    return sorted(name for name, home in scenario.placements.items() if home)


def last_said(scenario):
    return [each.message for each in scenario.decisions if type(each).__name__ == "Inadmissible"][-1]


def test_each_pod_is_charged_its_count_and_the_charge_outlasts_its_template_and_a_restart():
    template = claim_template("gpu", asking(count=2))
    scenario = lab(5, template, *(queued(name, **claiming()) for name in "xyz"))
    assert running(scenario) == ["x", "y"]
    assert f"{CARDS} in flavor 'any' is short by 1 (2 wanted, 1 free)" in last_said(scenario)
    scenario.delete("ResourceClaimTemplate", "gpu")
    scenario.restart()
    scenario.run(20)
    assert running(scenario) == ["x", "y"]
    scenario.delete("Pod", "x")
    scenario.run(20)
    assert running(scenario) == ["y", "z"]


def test_an_extended_resource_is_charged_once_under_the_same_name():
    plain = [queued(name, resources={"example.com/gpu": 1}) for name in "xy"]
    scenario = lab(3, claim_template(), *plain, queued("z", **claiming()), queued("zz", **claiming()))
    assert running(scenario) == ["x", "y", "z"]


def test_a_job_waits_for_its_template_and_is_preempted_whole_for_the_quota_of_its_devices():
    spec = {"parallelism": 2, "completions": 2, "suspend": True}
    spec["template"] = {"spec": pod("", cpu=1, **claiming())["spec"]}
    scenario = lab(2, manifest("Job", "train", apiVersion="batch/v1", labels={QUEUE: "q"}, spec=spec))
    assert last_said(scenario).endswith("ResourceClaimTemplate 'default/gpu' not found")
    scenario.add(claim_template())
    scenario.run(20)
    assert len(running(scenario)) == 2
    scenario.add(queued("rush", priority=9, **claiming()))
    scenario.run(60)
    assert running(scenario) == ["rush"]


ALTERNATIVES = {"requests": [{"name": "main", "firstAvailable": [{"name": "one", "deviceClassName": "gpu"}]}]}


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        (asking("nic"), "the DeviceClass 'nic' is not in quota.resources.deviceClassMappings"),
        (asking(allocationMode="All"), "request 'main' takes all devices, which has no count"),
        (ALTERNATIVES, "request 'main' takes the first available, which has no count"),
    ],
)
def test_what_cannot_be_charged_is_not_admitted(wanted, expected):
    scenario = lab(9, device_class("nic"), claim_template("gpu", wanted), queued("x", **claiming()))
    assert (running(scenario), last_said(scenario)) == (
        [],
        f"its devices cannot be charged to quota: {expected}",
    )


def test_a_gang_is_not_admitted_if_any_member_names_a_claim():
    group = {"kueue.x-k8s.io/pod-group-name": "g", "kueue.x-k8s.io/pod-group-total-count": "2"}
    named = {"resourceClaims": [{"name": "main", "resourceClaimName": "own"}]}
    claim = devices.device_object("ResourceClaim", "own", devices=asking())
    scenario = lab(9, claim, queued("x", annotations=group, **named), queued("y", annotations=group))
    assert running(scenario) == []
    assert last_said(scenario).endswith("it names the ResourceClaim 'own', where quota needs a template")


def test_admin_access_is_free():
    assert running(lab(0, claim_template("gpu", asking(adminAccess=True)), queued("x", **claiming()))) == [
        "x"
    ]


def test_a_counter_source_charges_the_largest_part_that_the_request_could_get():
    def part(name, model, memory):
        draw = {"counterSet": "card", "counters": {"memory": {"value": memory}}}
        return devices.device(name, model, consumesCounters=[draw])

    offered = [part("a", "small", "5Gi"), part("b", "small", "10Gi"), part("c", "big", "40Gi")]
    scenario = lab(
        "15Gi",
        claim_template("gpu", asking(selectors=devices.selecting(model="small"))),
        *(queued(name, **claiming()) for name in "xy"),
        offered=offered,
        counters=[{"name": "card", "counters": {"memory": {"value": "80Gi"}}}],
        sources=[{"counter": {"name": "memory", "driver": DRIVER}}],
    )
    assert running(scenario) == ["x"]
    assert f"({10 * 2**30} wanted" in last_said(scenario)


def test_a_capacity_source_charges_the_rounded_request():
    policy = {"default": "8", "validRange": {"min": "8", "step": "8"}}
    link = devices.device(
        "link", allowMultipleAllocations=True, capacity={"rate": {"value": "100", "requestPolicy": policy}}
    )
    scenario = lab(
        63,
        claim_template("gpu", asking(capacity={"requests": {"rate": "30"}})),
        *(queued(name, **claiming()) for name in "xy"),
        offered=[link],
        sources=[{"capacity": {"name": "rate", "driver": DRIVER}}],
    )
    assert running(scenario) == ["x"]
    assert "(32 wanted, 31 free)" in last_said(scenario)
