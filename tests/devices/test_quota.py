"""Resource claims under Kueue's deviceClassMappings."""

import pytest

from roadstead.testing import Scenario, manifest, node, pod
from tests.support import devices
from tests.support.devices import DRIVER, asking, claim_template, claiming, device_class, resource_slice
from tests.support.queues import COUNT, GROUP, QUEUE, kueue_object, queue_objects
from tests.support.stepper import Stepper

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


def job(name, count):
    spec = {"parallelism": count, "completions": count, "suspend": True}
    spec["template"] = {"spec": pod("", cpu=1, **claiming())["spec"]}
    return manifest("Job", name, apiVersion="batch/v1", labels={QUEUE: "q"}, spec=spec)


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
    scenario = lab(2, job("train", 2))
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


def test_a_restart_does_not_admit_a_gang_whose_earlier_member_names_a_claim():
    group = {GROUP: "g", COUNT: "2"}
    named = {"resourceClaims": [{"name": "main", "resourceClaimName": "own"}]}
    claim = devices.device_object("ResourceClaim", "own", devices=asking())
    scenario = lab(9, claim, queued("x", annotations=group, **named), queued("y", annotations=group))
    scenario.restart()
    scenario.run(20)
    assert running(scenario) == []


def without_pods(quota, *objects):
    """Here, as on a real cluster, a suspended Job has none."""
    counted = {"resources": {"deviceClassMappings": [{"name": "cpu", "deviceClassNames": ["gpu"]}]}}
    cluster = node("a", cpu=99), device_class(), resource_slice("a", 8), kueue_object("ResourceFlavor", "any")
    stepper = Stepper(*cluster, *queue_objects("q", {"any": quota}), *objects, quota=counted)
    assert [each["short"] for each in stepper.run() if each["type"] != "Synced"] == ["quota"]
    return stepper


def test_a_waiting_job_is_tried_again_when_its_template_is_replaced():
    stepper = without_pods(2, claim_template("gpu", asking(count=4)), job("train", 1))
    stepper.send(claim_template())
    assert [each["type"] for each in stepper.run()] == ["Admit"]


def test_a_waiting_job_is_told_that_its_template_has_gone():
    stepper = without_pods(2, claim_template("gpu", asking(count=4)), job("train", 1))
    stepper.delete(claim_template())
    assert [each["cause"] for each in stepper.run()] == ["DevicesNotCharged"]


def test_a_job_whose_pods_have_their_claims_needs_no_template():
    scenario = lab(2, claim_template("gpu", asking(count=2)), queued("x", **claiming()))
    scenario.add(job("train", 1))
    scenario.delete("ResourceClaimTemplate", "gpu")
    scenario.restart()
    scenario.delete("Pod", "x")
    scenario.run(20)
    assert running(scenario) == ["train-00001"]


def test_a_running_job_outlasts_its_template():
    scenario = lab(2, claim_template(), claim_template("other"), job("train", 2))
    scenario.delete("ResourceClaimTemplate", "gpu")
    assert scenario.run(20) == []
    scenario.add(queued("x", **claiming("other")))
    scenario.run(600)
    assert len(running(scenario)) == 2
    assert "x" not in running(scenario)


def test_a_pod_does_not_wait_behind_one_whose_claim_was_made_from_a_larger_template():
    scenario = lab(1, claim_template(), queued("first", **claiming()))
    for name, count in (("large", 4), ("small", 1)):
        scenario.add(claim_template("gpu", asking(count=count)), queued(name, **claiming()))
        scenario.run(20)
    scenario.delete("Pod", "first")
    scenario.run(20)
    assert running(scenario) == ["small"]


MADE = {"resourceClaimStatuses": [{"name": "main", "resourceClaimName": "x-main"}]}
PAIR = manifest("ResourceClaim", "x-main", owner="Pod/x", spec={"devices": asking(count=2)})


@pytest.mark.parametrize("late", [claim_template("gpu", asking(count=2)), PAIR], ids=["template", "claim"])
def test_a_pod_that_is_found_running_is_charged_once_its_claim_is_known(late):
    scenario = lab(2, claim_template("one"), queued("x", node="a", status=MADE, **claiming()))
    scenario.add(late, queued("y", **claiming("one")))
    scenario.run(20)
    assert running(scenario) == ["x"]


def test_a_pod_whose_template_has_gone_is_admitted_when_its_claim_is_announced():
    scenario = lab(2, queued("x", status=MADE, **claiming()))
    scenario.add(PAIR)
    scenario.run(20)
    assert running(scenario) == ["x"]


UNREADABLE = {"name": "memory", "driver": DRIVER, "deviceSelector": {"cel": {"expression": "1 +"}}}


@pytest.mark.parametrize(
    ("mapping", "field"),
    [
        ({"name": "pods"}, "name"),
        ({"deviceClassNames": []}, "deviceClassNames"),
        ({"sources": [{"counter": UNREADABLE}]}, "sources"),
    ],
)
def test_a_mapping_that_cannot_work_is_refused(mapping, field):
    with pytest.raises(ValueError, match=rf"deviceClassMappings\[0\]\.{field}"):
        lab(1, **mapping)


@pytest.mark.filterwarnings("error")
def test_kueues_own_file_may_turn_on_the_gate_that_mappings_need():
    file = {"apiVersion": "config.kueue.x-k8s.io/v1beta2", "kind": "Configuration"}
    resources = {"deviceClassMappings": [{"name": CARDS, "deviceClassNames": ["gpu"]}]}
    Scenario(file | {"featureGates": {"DynamicResourceAllocation": True}, "resources": resources})
