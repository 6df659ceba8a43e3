"""A DeschedulerPolicy, and Koordinator's DeschedulerConfiguration."""

import json
import textwrap

import msgspec
import pytest

from roadstead.config import ConfigError
from roadstead.settings.migration import MigrationSettings
from roadstead.testing import Scenario, manifest, node, pod

POLICY = "apiVersion: descheduler/v1alpha2\nkind: DeschedulerPolicy\n"
KOORDINATOR = "apiVersion: descheduler/v1alpha2\nkind: DeschedulerConfiguration\n"
AFFINITIES = [f"{each}DuringSchedulingIgnoredDuringExecution" for each in ("required", "preferred")]
ONLY_A = {"matchLabels": {"a": "b"}}
BOUNDS = {"thresholds": {"cpu": 20}, "targetThresholds": {"cpu": 50}}


def policy(plugin="RemoveDuplicates", args=None, evictor=None, top=""):
    """The evictor is on line 5, the plugin's arguments on line 6, its name on line 7, and `top` on line 8."""
    return POLICY + (
        f"profiles:\n- pluginConfig:\n  - {json.dumps({'name': 'DefaultEvictor', 'args': evictor})}\n"
        f"  - {json.dumps({'name': plugin, 'args': args})}\n"
        f"  plugins: {{balance: {{enabled: [{plugin}]}}}}\n{top}"
    )


def controller(args):
    return KOORDINATOR + f"profiles:\n- pluginConfig:\n  - {{name: MigrationController, args: {args}}}\n"


def ours(**settings):
    return msgspec.convert(settings, MigrationSettings)


@pytest.mark.parametrize(
    ("plugin", "args", "strategies"),
    [
        (
            "RemoveDuplicates",
            {"excludeOwnerKinds": ["Job"], "namespaces": {"exclude": ["a"]}},
            {"duplicates": {"excludeOwnerKinds": ["Job"], "scope": {"namespaces": {"exclude": ["a"]}}}},
        ),
        (
            "RemovePodsViolatingInterPodAntiAffinity",
            {"labelSelector": ONLY_A},
            {"podAntiAffinity": {"scope": {"labelSelectors": [ONLY_A]}}},
        ),
        (
            "RemovePodsViolatingNodeAffinity",
            {"nodeAffinityType": AFFINITIES},
            {"nodeAffinity": {}, "preferredNodeAffinity": {}},
        ),
        (
            "RemovePodsViolatingNodeTaints",
            {"includedTaints": ["x"]},
            {"nodeTaints": {"includedTaints": ["x"]}},
        ),
        ("RemovePodsViolatingTopologySpreadConstraint", None, {"topologySpread": {}}),
        (
            "RemovePodsViolatingTopologySpreadConstraint",
            {"constraints": ["ScheduleAnyway"]},
            {"topologySpread": {"includeHardConstraints": False, "includeSoftConstraints": True}},
        ),
        (
            "RemovePodsHavingTooManyRestarts",
            {"podRestartThreshold": 9},
            {"tooManyRestarts": {"podRestartThreshold": 9}},
        ),
        (
            "HighNodeUtilization",
            {"thresholds": {"cpu": 20}, "evictionModes": ["OnlyThresholdingResources"]},
            {"highNodeUtilization": {"thresholds": {"cpu": 20}, "onlyThresholdingResources": True}},
        ),
        (
            "LowNodeUtilization",
            BOUNDS | {"evictableNamespaces": {"exclude": ["a"]}},
            {"lowNodeUtilization": BOUNDS | {"scope": {"namespaces": {"exclude": ["a"]}}}},
        ),
        (
            "LowNodeUtilization",
            BOUNDS | {"metricsUtilization": {"source": "KubernetesMetrics"}},
            {
                "lowNodeLoad": {
                    "lowThresholds": {"cpu": 20},
                    "highThresholds": {"cpu": 50},
                    "consecutiveAbnormalities": 1,
                }
            },
        ),
    ],
)
def test_a_plugin_becomes_its_strategy(load, warnings, plugin, args, strategies):
    assert load(policy(plugin, args)).migration == ours(strategies=strategies, skipCheckExpectedReplicas=True)
    assert warnings == []


def evictions(tmp_path, text):
    """Of two replicas that share a node, and have all that an evictor can object to."""
    (tmp_path / "policy.yaml").write_text(text)
    scenario = Scenario(tmp_path / "policy.yaml")
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    fields = {
        "annotations": {"descheduler.alpha.kubernetes.io/prefer-no-eviction": ""},
        "status": {"phase": "Running", "startTime": "2025-12-31T23:00:00Z"},
    }
    scenario.add(
        node("n1", labels={"pool": "old"}),
        node("n2", labels={"pool": "new"}),
        manifest("PriorityClass", "gold", value=10),
        manifest("PersistentVolume", "data", spec={"claimRef": {"namespace": "default", "name": "data"}}),
        manifest(
            "PersistentVolumeClaim",
            "data",
            annotations={"pv.kubernetes.io/bind-completed": "yes"},
            spec={"storageClassName": "fast", "volumeName": "data"},
        ),
        *(
            pod(f"web-{n}", node="n1", owner="ReplicaSet/web", priority=10, volumes=volumes, **fields)
            for n in "12"
        ),
    )
    return sum(type(each).__name__ == "Evict" for each in scenario.run(300))


def classes(name):
    config = {"PodsWithPVC": {"protectedStorageClasses": [{"name": name}]}}
    return {"podProtections": {"extraEnabled": ["PodsWithPVC"], "config": config}}


@pytest.mark.parametrize(
    ("protecting", "harmless"),
    [
        ({"ignorePvcPods": True}, {"ignorePvcPods": False}),
        (classes("fast"), classes("slow")),
        (
            {"podProtections": {"extraEnabled": ["PodsWithPVC"]}},
            {"podProtections": {"extraEnabled": ["PodsWithResourceClaims"]}},
        ),
        ({"podProtections": {"extraEnabled": ["PodsWithoutPDB"]}}, {}),
        ({"ignorePodsWithoutPDB": True}, {}),
        ({"minReplicas": 3}, {"minReplicas": 2}),
        ({"minPodAge": "2h"}, {"minPodAge": "1h2m"}),
        ({"noEvictionPolicy": "Mandatory"}, {"noEvictionPolicy": "Preferred"}),
        ({"priorityThreshold": {"value": 0}}, {"priorityThreshold": {"value": 11}}),
        ({"priorityThreshold": {"name": "gold"}}, {}),
        ({"labelSelector": ONLY_A}, {"labelSelector": {}}),
        (
            {"namespaceLabelSelector": ONLY_A},
            {"namespaceLabelSelector": {"matchLabels": {"kubernetes.io/metadata.name": "default"}}},
        ),
        (
            {"nodeFit": True, "nodeSelector": "pool notin (new)"},
            {"nodeFit": True, "nodeSelector": "pool,!gpu"},
        ),
        ("nodeSelector: pool=new", "nodeSelector: pool=old"),
        ("maxNoOfPodsToEvictPerNode: 0", "maxNoOfPodsToEvictPerNode: 1"),
        ("maxNoOfPodsToEvictPerNamespace: 0", "maxNoOfPodsToEvictPerNamespace: 1"),
        ("maxNoOfPodsToEvictTotal: 0", "maxNoOfPodsToEvictTotal: 1"),
    ],
)
def test_what_protects_pods_is_honoured(tmp_path, protecting, harmless):
    where = "top" if isinstance(protecting, str) else "evictor"
    assert [evictions(tmp_path, policy(**{where: each})) for each in (protecting, harmless)] == [0, 1]


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (policy("PodLifeTime"), 7, "nothing would run: Roadstead lacks the plugin 'PodLifeTime'"),
        (policy("RemoveDuplicate"), 7, "did you mean 'RemoveDuplicates'"),
        (
            policy().replace("{balance", "{filter: {enabled: [Guard]}, balance"),
            7,
            "lacks 'Guard', and would move",
        ),
        (policy(evictor={"keepTheseSafe": True}), 5, "keepTheseSafe: there is no such key"),
        (
            policy(evictor={"podProtections": {"extraEnabled": ["PodsWithPets"]}}),
            5,
            "'PodsWithPets' is not allowed",
        ),
        (policy(evictor={"minPodAge": "old"}), 5, "minPodAge: 'old' is not a duration"),
        (
            policy(evictor={"labelSelector": {"matchExpressions": [{"key": "a", "operator": "Is"}]}}),
            5,
            "'Is'",
        ),
        (policy(top="nodeSelector: cores>4"), 8, "nodeSelector: 'cores>4' is not a selector"),
        (policy(top="gracePeriodSeconds: 600"), 8, "its own grace period"),
        (policy("LowNodeUtilization", BOUNDS | {"thresholds": {"cpu": 60}}), 6, "thresholds.cpu is above"),
        (
            policy("LowNodeUtilization", BOUNDS | {"metricsUtilization": {"source": "Prometheus"}}),
            6,
            "metrics.k8s.io",
        ),
        (
            policy("RemovePodsViolatingNodeAffinity", {"nodeAffinityType": ["hard"]}),
            6,
            "'hard' is not one of",
        ),
        (policy("HighNodeUtilization"), 6, "the key 'thresholds' is missing"),
        (policy(evictor={"minReplicas": 3}, top="- name: other"), 8, "give all the same evictor"),
        (
            policy(
                args={"excludeOwnerKinds": ["Job"]}, top="- plugins: {balance: {enabled: [RemoveDuplicates]}}"
            ),
            8,
            "on already",
        ),
        (POLICY.replace("alpha2", "alpha1") + "strategies: {}", 3, "v1alpha1"),
        (controller("{dryRun: true}"), 5, "dryRun"),
        (controller("{evictionPolicy: SoftEviction}"), 5, "evictionPolicy"),
        (controller("{defaultDeleteOptions: {gracePeriodSeconds: 600}}"), 5, "its own grace period"),
        (controller("{objectLimiters: {namespace: {duration: 1m}}}"), 5, "maxMigratingPerNamespace"),
        (controller("{evictQPS: 5000}"), 5, "args.evictQPS"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_refusal_has_the_line_and_the_cause(load, text, line, cause):
    with pytest.raises(ConfigError) as refusal:
        load(text)
    assert str(refusal.value).startswith(f"c.yaml:{line}: ")
    assert cause in str(refusal.value)


def test_a_plugin_that_we_lack_is_named_and_the_others_run(load, warnings):
    settings = load(policy(top="- plugins: {deschedule: {enabled: [RemoveFailedPods]}}"))
    assert settings.migration.strategies.duplicates is not None
    path = "profiles[1].plugins.deschedule.enabled[0]"
    assert warnings == [f"c.yaml:8: {path}: not honoured: Roadstead lacks the plugin 'RemoveFailedPods'"]


def test_a_file_is_read_inside_its_config_map_and_keeps_its_lines(load):
    def wrapped(text):
        return "---\nkind: ConfigMap\ndata:\n  policy.yaml: |\n" + textwrap.indent(text, "    ")

    assert load(wrapped(policy())) == load(policy())
    assert load(json.dumps({"kind": "ConfigMap", "data": {"policy.yaml": policy()}})) == load(policy())
    with pytest.raises(ConfigError, match=r"c\.yaml:11: .*PodLifeTime"):
        load(wrapped(policy("PodLifeTime")))


def test_koordinators_file(load, warnings):
    body = """
        deschedulingInterval: 2m
        dryRun: true
        nodeSelector: {matchLabels: {a: b}}
        leaderElection: {resourceLock: leases}
        profiles:
        - plugins:
            deschedule: {disabled: [{name: "*"}]}
            balance: {enabled: [{name: LowNodeLoad}]}
          pluginConfig:
          - name: MigrationController
            args:
              kind: MigrationControllerArgs
              namespaces: {exclude: [ops]}
              maxMigratingPerWorkload: 20%
              evictQPS: "0.5"
              defaultJobTTL: 10m
              objectLimiters: {workload: {duration: 1m}}
              skipEvictionGates: [MaxMigratingPerNode, NodeFit]
          - name: LowNodeLoad
            args:
              podSelectors: [{name: chosen, selector: {matchLabels: {a: b}}}]
              lowThresholds: {cpu: 30}
              highThresholds: {cpu: 70}
              anomalyCondition: {consecutiveAbnormalities: 2}
              nodePools: [{name: big, nodeSelector: {matchLabels: {a: b}}, highThresholds: {cpu: 90}}]
    """
    pool = {"lowThresholds": {"cpu": 30}, "highThresholds": {"cpu": 70}, "consecutiveAbnormalities": 2}
    nodes = {"matchExpressions": [{"key": "a", "operator": "In", "values": ["b"]}]}
    more = {
        "dryRun": True,
        "scope": {"labelSelectors": [ONLY_A], "nodes": nodes},
        "nodePools": [pool | {"nodeSelector": ONLY_A, "highThresholds": {"cpu": 90}}],
    }
    assert load(KOORDINATOR + textwrap.dedent(body)).migration == ours(
        strategies={"lowNodeLoad": pool | more},
        intervalSeconds=120,
        namespaces={"exclude": ["ops"]},
        maxMigratingPerWorkload="20%",
        maxMigratingPerNode=0,
        evictionsPerSecond=0.5,
        ttlSeconds=600,
        workloadPacingSeconds=60,
    )
    [warning] = warnings
    assert warning.endswith("skipEvictionGates[1]: not honoured: NodeFit cannot be skipped")


def test_a_pod_must_pass_both_of_koordinators_evictors(load):
    text = controller("{evictLocalStoragePods: true, namespaces: {exclude: [ops]}}")
    text += "  - {name: DefaultEvictor, args: {minReplicas: 3}}\n"
    text += "  plugins: {filter: {enabled: [{name: DefaultEvictor}]}}\n"
    assert load(text).migration == ours(namespaces={"exclude": ["ops"]}, minReplicas=3)
