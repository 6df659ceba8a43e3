"""The pods that stay, the limits, and the settings that are refused."""

import pytest

from roadstead.testing import Scenario, manifest, node, pod

FORCE = {"descheduler.alpha.kubernetes.io/evict": "true"}
UNSAFE = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}
CLAIM = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}
SCRATCH = {"volumes": [{"name": "tmp", "emptyDir": {}}]}


def job(name):
    namespace, _, own_name = name.rpartition("/")
    return manifest("PodMigrationJob", own_name, spec={"podRef": {"namespace": namespace, "name": own_name}})


def verdict(fields, settings):
    scenario = Scenario({"migration": settings})
    fields = {"node": "n1", "owner": "ReplicaSet/web"} | fields
    scenario.add(node("n1"), pod("web-1", **fields), pod("web-2", **fields), job("web-1"))
    last = scenario.run()[-1]
    return last.message if last.reason == "ForbiddenMigratePod" else last.phase


@pytest.mark.parametrize(
    ("fields", "settings", "cause"),
    [
        ({"owner": "DaemonSet/agent"}, {}, "DaemonSet"),
        ({"annotations": {"kubernetes.io/config.mirror": "1"}}, {}, "mirror"),
        ({"annotations": {"kubernetes.io/config.source": "file"}}, {}, "static"),
        ({"annotations": {"scheduling.koordinator.sh/eviction-cost": "2147483647"}}, {}, "eviction cost"),
        ({"owner": None}, {}, "evictBarePods"),
        ({"priority": 2_000_000_000}, {}, "evictSystemCriticalPods"),
        (SCRATCH, {}, "evictLocalStoragePods"),
        (CLAIM, {"ignorePvcPods": True}, "ignorePvcPods"),
        ({"priority": 10}, {"priorityThreshold": 10}, "priorityThreshold"),
        ({}, {"labelSelector": {"matchLabels": {"movable": "yes"}}}, "labelSelector"),
        ({}, {"namespaces": {"include": ["batch"]}}, "namespaces"),
        ({}, {"namespaces": {"exclude": ["default"]}}, "namespaces"),
        ({}, {"namespaceSelector": {"matchLabels": {"tier": "batch"}}}, "namespaceSelector"),
        ({}, {"priorityThresholdClass": "gold"}, "unknown PriorityClass gold"),
        (CLAIM, {"protectedStorageClasses": ["local"]}, "protectedStorageClasses"),
        ({"resourceClaims": [{"name": "gpu"}]}, {"ignoreResourceClaimPods": True}, "ignoreResourceClaimPods"),
        ({}, {"ignorePodsWithoutPdb": True}, "ignorePodsWithoutPdb"),
        ({}, {"minPodAgeSeconds": 60}, "minPodAgeSeconds"),
        ({}, {"minReplicas": 3}, "minReplicas"),
        ({}, {"maxMigratingPerWorkload": "100%"}, "skipCheckExpectedReplicas"),
        ({}, {"maxUnavailablePerWorkload": 2}, "skipCheckExpectedReplicas"),
    ],
)
def test_a_permanent_filter_fails_the_job_unless_the_pod_asks_to_be_evicted(fields, settings, cause):
    assert cause in verdict(fields, settings)
    assert verdict(fields | {"annotations": fields.get("annotations", {}) | FORCE}, settings) == "Running"


@pytest.mark.parametrize(
    ("fields", "settings"),
    [
        ({"owner": None}, {"evictBarePods": True}),
        ({"priority": 2_000_000_000}, {"evictSystemCriticalPods": True}),
        (SCRATCH, {"evictLocalStoragePods": True}),
        (CLAIM, {}),
        ({"priority": 9}, {"priorityThreshold": 10}),
        ({"labels": {"movable": "yes"}}, {"labelSelector": {"matchLabels": {"movable": "yes"}}}),
        ({}, {"maxMigratingPerWorkload": 2, "skipCheckExpectedReplicas": True}),
    ],
)
def test_a_setting_lets_the_pod_go(fields, settings):
    assert verdict(fields, settings) == "Running"


def test_nothing_overrides_safe_to_evict():
    assert "safe-to-evict" in verdict({"annotations": UNSAFE | FORCE}, {})


@pytest.mark.parametrize(
    ("limit", "started"), [("maxMigratingGlobally", ["a"]), ("maxMigratingPerNamespace", ["a", "c"])]
)
def test_a_limit_holds_jobs_back_and_the_view_names_it(limit, started):
    scenario = Scenario(
        {"migration": {limit: 1, "maxMigratingPerNode": 0, "skipCheckExpectedReplicas": True}}
    )
    scenario.add(node("n1"))
    for name in ("one/a", "one/b", "two/c"):
        scenario.add(pod(name, node="n1", owner=f"ReplicaSet/{name[-1]}"), job(name))
    assert [each.job for each in scenario.run() if each.phase == "Running"] == started
    first, second, _ = scenario._simulation.engine.parts.migrations.jobs()
    assert (first.pod, first.source, first.waits_for) == ("one/a", "n1", "room on another node")
    assert (second.phase, second.waits_for) == ("Pending", limit)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"maxMigratingPerWorkload": "lots"}, "maxMigratingPerWorkload"),
        ({"labelSelector": {"matchLabel": {"a": "b"}}}, "matchLabel"),
        ({"labelSelector": {"matchExpressions": [{"key": "a", "operator": "Is"}]}}, "labelSelector.*'Is'"),
        ({"strategies": {"lowNodeLoad": {}}}, "give highThresholds"),
        ({"strategies": {"lowNodeLoad": {"highThresholds": {"cpu": 170}}}}, "highThresholds"),
        (
            {
                "strategies": {
                    "lowNodeUtilization": {"thresholds": {"cpu": 9}, "targetThresholds": {"cpu": 5}}
                }
            },
            "thresholds.cpu is above targetThresholds.cpu",
        ),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        Scenario({"migration": settings})


@pytest.mark.parametrize(
    ("annotation", "value", "started", "stays"),
    [
        ("karpenter.sh/do-not-disrupt", "true", None, True),
        ("karpenter.sh/do-not-evict", "true", None, True),
        ("karpenter.sh/do-not-disrupt", "false", None, False),
        ("karpenter.sh/do-not-disrupt", "30m", None, True),
        ("karpenter.sh/do-not-disrupt", "30m", "1960-01-01T00:00:00Z", False),
        ("karpenter.sh/do-not-disrupt", "1000000h", "1960-01-01T00:00:00Z", True),
    ],
)
def test_karpenters_annotations_keep_even_a_forced_pod(annotation, value, started, stays):
    outcome = verdict({"annotations": FORCE | {annotation: value}, "status": {"startTime": started}}, {})
    assert annotation in outcome if stays else outcome == "Running"
