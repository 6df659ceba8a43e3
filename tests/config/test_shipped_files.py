"""The examples that YuniKorn and the descheduler ship. They are not ours, so they are read from checkouts.

UPSTREAM names a folder with clones of apache/yunikorn-k8shim and kubernetes-sigs/descheduler.
"""

import json
import os
import re
from collections import Counter
from pathlib import Path

import pytest
import yaml

from roadstead.testing import Scenario, node, pod
from roadstead_schemas.decisions import Admit, Evict
from tests.support.workloads import ZONE

pytestmark = pytest.mark.skipif("UPSTREAM" not in os.environ, reason="UPSTREAM names no checkouts")

UPSTREAM = Path(os.environ.get("UPSTREAM", ""))
YUNIKORN, POLICIES = UPSTREAM / "yunikorn-k8shim/deployments", UPSTREAM / "descheduler/examples"
WEB = {"matchLabels": {"app": "web"}}
SPREAD = {"topologyKey": ZONE, "maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway", "labelSelector": WEB}
CRASHING = {"name": "main", "restartCount": 100, "state": {"waiting": {"reason": "CrashLoopBackOff"}}}
IN_ZONE_B = {"nodeSelectorTerms": [{"matchExpressions": [{"key": ZONE, "operator": "In", "values": ["b"]}]}]}


def documents(name):
    return [each for each in yaml.safe_load_all((YUNIKORN / f"examples/{name}.yaml").read_text()) if each]


def under(queues):
    scenario = Scenario({"yunikorn": {"queuesFile": str(YUNIKORN / queues), "userFrom": "annotation"}})
    scenario.add(node("n", cpu=16, memory="64Gi"))
    return scenario


def admitted(scenario):
    return Counter(each.queue for each in scenario.run() if isinstance(each, Admit))


def test_yunikorns_stock_file_gives_each_namespace_a_queue():
    scenario = under("scheduler/yunikorn-configs.yaml")
    scenario.add(pod("shop/web", cpu=1))
    assert admitted(scenario) == {"root.shop": 1}


@pytest.mark.parametrize(
    ("rule", "queues"),
    [
        ("fixed", ["root.last_resort"]),
        ("provided", ["root.developer.my_special_queue"]),
        ("tag", ["root.default", "root.testing"]),
        ("username", ["root.finance_dot_test"]),
    ],
)
def test_yunikorns_placement_examples(rule, queues):
    scenario = under(f"examples/placements/{rule}/config.yaml")
    scenario.add(*documents(f"placements/{rule}/{rule}_example"))
    assert sorted(admitted(scenario)) == queues


@pytest.mark.parametrize(
    ("example", "user", "group", "pods"),
    [
        ("acl/nginx-1", "sue", "group-a", {"tenants.group-a": 1}),
        ("acl/nginx-2", "kim", "group-b", {"tenants.group-b": 1}),
        ("acl/nginx-3", "anonymous", "anonymous", {}),
        (
            "placement-rules/nginx-admin",
            "admin",
            "admin",
            {"system.high-priority": 1, "system.low-priority": 1},
        ),
        ("placement-rules/nginx-sue", "sue", "group-a", {"tenants.group-a.sue": 1}),
        (
            "placement-rules/nginx-kim",
            "kim",
            "group-b",
            {"tenants.group-b.dev": 1, "tenants.group-b.test": 1},
        ),
        ("resource-limits/nginx-admin", "admin", "admin", {"system": 1}),
        ("resource-limits/nginx-sue", "sue", "group-a", {"tenants.group-a": 3}),
    ],
)
def test_yunikorns_examples_of_users_do_as_their_readme_says(example, user, group, pods):
    scenario = under(f"examples/authz/{example.partition('/')[0]}/yunikorn-configs.yaml")
    annotations = {"yunikorn.apache.org/user.info": json.dumps({"user": user, "groups": [group]})}
    for document in documents(f"authz/{example}"):
        document.get("spec", {}).get("template", document)["metadata"]["annotations"] = annotations
        scenario.add(document)
    assert admitted(scenario) == {f"root.{queue}": count for queue, count in pods.items()}


def test_yunikorns_preemption_example_does_as_its_readme_says():
    scenario = under("examples/preemption/yunikorn-configs.yaml")
    scenario.add(*documents("preemption/low-priority-job-outside-fence"))
    scenario.run()
    low, normal, high = (f"{level}-priority-job" for level in ("low", "normal", "high"))
    classed = f"{normal}-with-9999-priority-class"
    for gone, new, running in [
        (None, low, {low: 5}),
        (None, normal, {low: 2, normal: 3}),
        (low, high, {normal: 3, high: 2}),
        (normal, classed, {high: 3, classed: 2}),
    ]:
        if gone:
            scenario.delete("Job", gone)
            scenario.run(180)
        scenario.add(*documents(f"preemption/{new}"))
        scenario.run(180)
        jobs = Counter(re.sub(r"-\d{5}.*", "", name) for name in scenario.placements)
        assert jobs == running | {f"{low}-outside-fence": 5}


@pytest.mark.parametrize(
    ("name", "own", "theirs", "strategy"),
    [
        ("high-node-utilization.yml", {}, "8Gi", "highNodeUtilization"),
        ("low-node-utilization.yml", {"memory": "7Gi"}, "1Gi", "lowNodeUtilization"),
        (
            "node-affinity.yml",
            {"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": IN_ZONE_B}}},
            "1Gi",
            "nodeAffinity",
        ),
        ("policy.yaml", {}, "1Gi", "duplicates"),
        ("too-many-restarts.yml", {"status": {"containerStatuses": [CRASHING]}}, "1Gi", "tooManyRestarts"),
        ("topology-spread-constraint.yaml", {"topologySpreadConstraints": [SPREAD]}, "1Gi", "topologySpread"),
    ],
)
def test_the_deschedulers_example_moves_a_pod(name, own, theirs, strategy):
    scenario = Scenario(POLICIES / name)
    scenario.add(*(node(zone, cpu=8, memory="16Gi", labels={ZONE: zone}) for zone in "ab"))
    scenario.add(pod("other/bystander", memory=theirs, node="b"))
    fields = {"memory": "1Gi", "node": "a", "owner": "ReplicaSet/web", "labels": {"app": "web"}} | own
    scenario.add(pod("web-1", **fields), pod("web-2", **fields))
    evictions = [each for each in scenario.run(600) if isinstance(each, Evict)]
    assert {each.beneficiary.partition("-")[0] for each in evictions} == {strategy}


@pytest.mark.parametrize("name", ["failed-pods.yaml", "pod-life-time.yml", "pod-life-time-transition.yml"])
def test_the_deschedulers_other_examples_are_refused_with_the_line_and_the_cause(name):
    with pytest.raises(ValueError, match=rf"{name}:\d+: .* lacks the plugin"):
        Scenario(POLICIES / name)
