"""Whenever a pod that a strategy would move stays, `explain` and the list of migrations say why."""

import pytest

from roadstead.explain.history import History
from roadstead.explain.pods import explain_pod
from roadstead.migration import turn
from roadstead.testing import Scenario, manifest, node, pod
from tests.support.workloads import HOST

QUEUED = {"kueue.x-k8s.io/queue-name": "q"}
OWN = {"topologyKey": HOST, "labelSelector": {"matchLabels": {"app": "web"}}}
CORDONED = [node("n1", cpu=10, unschedulable=True), node("n2", cpu=10)]
TWO_NODES = [node("n1", cpu=10), node("n2", cpu=10)]
UTILIZATION = {"lowNodeUtilization": {"thresholds": {"cpu": 20}, "targetThresholds": {"cpu": 50}}}
LOAD = {"lowThresholds": {"cpu": 30}, "highThresholds": {"cpu": 70}, "consecutiveAbnormalities": 1}


def web(count=2, cpu=1, **fields):
    fields = {"node": "n1", "owner": "ReplicaSet/web", "labels": {"app": "web"}} | fields
    return [pod(f"web-{index}", cpu=cpu, **fields) for index in range(count)]


def queue(**spec):
    flavors = [{"name": "std", "resources": [{"name": "cpu", "nominalQuota": 20}]}]
    groups = [{"coveredResources": ["cpu"], "flavors": flavors}]
    return [
        manifest("ResourceFlavor", "std"),
        manifest("ClusterQueue", "q", spec={"namespaceSelector": {}, "resourceGroups": groups} | spec),
        manifest("LocalQueue", "q", spec={"clusterQueue": "q"}),
    ]


def staying(scenario):
    """By pod, having checked that `explain` says the same as the list."""
    engine = scenario._simulation.engine
    rows = {row.pod: row for row in engine.view.migration_jobs() if row.phase == "Staying"}
    for key, row in rows.items():
        answer = explain_pod(engine, History(), key)
        assert answer.migration == row
        assert answer.summary.endswith(f"The strategy {row.strategy} would move it: {row.message}.")
    return {key.removeprefix("default/"): f"{row.reason}: {row.message}" for key, row in rows.items()}


@pytest.mark.parametrize(("size", "why"), [(1, "only replica"), (4, "without the rest of its gang")])
def test_a_queued_job_on_a_cordoned_node(size, why):
    scenario = Scenario({"migration": {"strategies": {"drain": {}}}})
    template = {"spec": {"containers": [{"name": "main", "resources": {"requests": {"cpu": 1}}}]}}
    spec = {"suspend": True, "parallelism": size, "completions": size, "template": template}
    scenario.add(node("n1", cpu=10), *queue(), manifest("Job", "train", labels=QUEUED, spec=spec))
    scenario.run(10)
    scenario.add(*CORDONED, pod("agent", node="n1", owner="DaemonSet/agent"))
    scenario.run(120)
    scenario.restart()
    reasons = staying(scenario)
    assert len(reasons) == size
    assert all(
        each.startswith("Protected: node n1 is cordoned, but") and why in each for each in reasons.values()
    )
    scenario.update(node("n1", unschedulable=False) | {"spec": {"unschedulable": False}})
    scenario.run(120)
    assert staying(scenario) == {}


@pytest.mark.parametrize(
    ("strategies", "objects", "expected"),
    [
        ({"drain": {}}, [*CORDONED, *web(cpu=11)], "NoDestination: node n1 is cordoned, but no node"),
        ({"drain": {"dryRun": True}}, [*CORDONED, *web()], "DryRun: "),
        ({"drain": {"scope": {"namespaces": {"include": ["a"]}}}}, [*CORDONED, *web()], "scope.namespaces"),
        ({"drain": {"scope": {"nodes": {"matchLabels": {"a": "b"}}}}}, [*CORDONED, *web()], "scope.nodes"),
        ({"drain": {"scope": {"destinations": {"matchLabels": {"a": "b"}}}}}, [*CORDONED, *web()], "NoDest"),
        ({"drain": {}}, [*CORDONED, *queue(stopPolicy="Hold"), *web(labels=QUEUED)], "Quota: "),
        (
            {"drain": {}},
            [
                *CORDONED,
                *web(),
                manifest("PodDisruptionBudget", "b", spec={"minAvailable": 2, "selector": {}}),
            ],
            "DisruptionBudget: ",
        ),
        (
            {"nodeAffinity": {}},
            [*TWO_NODES, *web(nodeSelector={"a": "b"})],
            "NoDestination: node n1 no longer",
        ),
        (
            {"podAntiAffinity": {}},
            [
                node("n1"),
                *web(affinity={"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [OWN]}}),
            ],
            "NoDestination: the pod's anti-affinity",
        ),
        (
            {"topologySpread": {}},
            [node("n1"), node("n2", cpu=0), *web(topologySpreadConstraints=[OWN | {"maxSkew": 1}])],
            "NoDestination: kubernetes.io/hostname=n1 is skewed by more than 1",
        ),
        (
            {"duplicates": {}},
            [node("n1", cpu=4), node("n2", cpu=4, taints=["old:PreferNoSchedule"]), *web()],
            "NoImprovement: node n1 runs more than its share of ReplicaSet/default/web, but moving",
        ),
        (UTILIZATION, [node("n1", cpu=10), *web(cpu=3)], "too few nodes are under the low thresholds"),
        (
            {"lowNodeLoad": LOAD},
            [*TWO_NODES, *web(), manifest("NodeMetrics", "n1", usage={"cpu": 9})],
            "NoMetrics: node n1 is overloaded",
        ),
        (
            {"highNodeUtilization": {"thresholds": {"cpu": 30}}},
            [*TWO_NODES, *web(), pod("bare", node="n1"), pod("db", cpu=5, node="n2")],
            "Protected: node n1 is little used, but default/bare stays on it",
        ),
    ],
)
def test_each_strategy_names_what_is_in_the_way(strategies, objects, expected):
    scenario = Scenario({"migration": {"strategies": strategies}})
    scenario.add(*objects)
    assert not [each for each in scenario.run(200) if type(each).__name__ == "Evict"]
    assert expected in staying(scenario)["web-0"]


@pytest.mark.parametrize(
    "setting",
    ["maxMovesPerRound", "maxMovesPerRoundPerNode", "maxMovesPerRoundPerNamespace", "maxMigratingPerNode"],
)
def test_a_limit_is_named(setting):
    scenario = Scenario({"migration": {"strategies": {"drain": {}}, setting: 1}}, manual=["Evict"])
    scenario.add(*CORDONED, *web(4))
    scenario.run(1)
    reason = f"Limit: node n1 is cordoned, but {setting} is reached"
    assert staying(scenario) == dict.fromkeys(["web-1", "web-2", "web-3"], reason)


def test_pods_that_cannot_move_do_not_use_up_every_round(monkeypatch):
    monkeypatch.setattr(turn, "_MAX_FAILED_TRIALS", 2)
    scenario = Scenario({"migration": {"strategies": {"drain": {}}}})
    scenario.add(*CORDONED, *web(7, cpu=11))
    scenario.add(*(pod(name, cpu=1, node="n1", owner="Job/z", priority=1) for name in "yz"))
    scenario.run(1)
    assert "waits for a later round" in staying(scenario)["y"]
    scenario.run(1800)
    assert scenario.placements["y-r1"] == "n2"
