"""A shadow judges other schedulers' bindings, and writes nothing."""

import json
import random

import pytest

from tests.support.kubernetes import PODS, SHADOW_ACCOUNT, our_pod
from tests.support.programs import wait_until
from tests.support.workloads import ZONE, constraints, node


def reports(shadow, count):
    return wait_until(lambda: len(shadow.output()) >= count and shadow.output(), shadow.log, 60)


def watched(plane, since):
    requests = plane.requests_of(SHADOW_ACCOUNT)[since:]
    opened = [each for each in requests if (each["verb"], each["stage"]) == ("watch", "ResponseStarted")]
    return {each["objectRef"]["resource"] for each in opened}


def varied_pod(index, rng):
    app = rng.choice(["plain", "spread", "affinity", "zoned"])
    rules = constraints(app, app) if app in ("spread", "affinity") else {}
    if app == "zoned":
        term = {
            "matchExpressions": [{"key": ZONE, "operator": "In", "values": [f"zone-{rng.randrange(10)}"]}]
        }
        preferred = [{"weight": 5, "preference": term}]
        rules = {"affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}}}
    pod = our_pod(f"pod-{index}", f"{rng.randint(100, 1500)}m", labels={"app": app}, **rules)
    pod["spec"]["containers"][0]["resources"]["requests"]["memory"] = f"{rng.randint(100, 6000)}Mi"
    pod["spec"]["schedulerName"] = "default-scheduler"
    return pod


@pytest.mark.usefixtures("kube_scheduler")
def test_every_binding_of_kube_scheduler_is_equal_best_and_we_write_nothing(plane, make_bridge):
    rng, count = random.Random(1), 60
    for index in range(30):
        plane.create(node(index, rng.choice([8, 16, 32])))
    shadow = make_bridge(
        "--shadow", "--cluster", "shadow", "--output", "json", account=SHADOW_ACCOUNT
    ).start()
    bound = []
    for index in range(count):
        plane.create(varied_pod(index, rng))
        bound.append((f"default/pod-{index}", plane.node_of(f"pod-{index}"), "equal-best"))

    judged = list(map(json.loads, reports(shadow, count)))
    assert [(each["pod"], each["node"], each["verdict"]) for each in judged] == bound
    assert (
        shadow.metric('roadstead_shadow_bindings_total{scheduler="default-scheduler",verdict="equal-best"')
        == count
    )
    assert {request["verb"] for request in plane.requests_of(SHADOW_ACCOUNT)} == {"get", "list", "watch"}


def test_worse_choices_are_named_on_the_state_just_before_each_binding(plane, make_bridge):
    def bind(name, cpu, node_name):
        plane.create(our_pod(name, cpu, schedulerName="another"))
        plane.call(
            "POST", f"{PODS}/{name}/binding", {"metadata": {"name": name}, "target": {"name": node_name}}
        )

    plane.create(node(0, cpus=4))
    plane.create(our_pod("nominee", "4"))
    plane.call("PATCH", f"{PODS}/nominee/status", {"status": {"nominatedNodeName": "node-0"}})
    since = len(plane.requests_of(SHADOW_ACCOUNT))
    shadow = make_bridge("--shadow", account=SHADOW_ACCOUNT).start()
    # The changes of a watch that opens late would come after their turn.
    wait_until(lambda: {"nodes", "pods"} <= watched(plane, since), "the watches to open")
    bind("first", "2", "node-0")
    plane.create(node(1, cpus=4))
    bind("second", "2", "node-0")
    bind("third", "1", "node-0")
    bind("fourth", "1", "node-7")
    plane.call("DELETE", "/api/v1/nodes/node-1")

    assert reports(shadow, 4) == [
        "equal-best    default/first on node-0",
        "lower-scored  default/second on node-0: "
        "node-1 scores NodeResourcesFit +25, NodeResourcesBalancedAllocation +25",
        "infeasible    default/third on node-0: Insufficient cpu",
        "infeasible    default/fourth on node-7: the node does not exist",
    ]
    assert shadow.stop() == 0
    assert json.loads(shadow.log().splitlines()[-2])["infeasible"] == 2
