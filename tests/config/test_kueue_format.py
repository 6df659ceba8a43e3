"""Kueue's Configuration, as it is."""

import pytest

from roadstead.config import ConfigError
from roadstead.settings.quota import FairSharingSettings, PodsReadySettings, RequeuingSettings

OLD, NEW = (f"apiVersion: config.kueue.x-k8s.io/v1beta{n}\nkind: Configuration\n" for n in (1, 2))


def test_what_is_about_kueues_process_is_passed_over(load, warnings):
    quota = load(
        NEW + "namespace: queues\nwebhook: {port: 9443}\nhealth:\n  healthProbeBindAddress: :8081\n"
        "controller: {groupKindConcurrency: {Pod: 5}}\nfeatureGates: {PartialAdmission: true}"
    ).quota
    assert not warnings
    assert (quota.fair_sharing, quota.wait_for_pods_ready, quota.frameworks) == (None, None, ("batch/job",))
    assert quota.managed_jobs_namespace_selector.match_expressions[0].values == ("kube-system", "queues")


@pytest.mark.parametrize(
    ("text", "waiting"),
    [
        (OLD + "waitForPodsReady: {timeout: 5m}", None),
        (OLD + "waitForPodsReady: {enable: true}", PodsReadySettings(block_admission=True)),
        (NEW + "waitForPodsReady: {}", PodsReadySettings()),
        (NEW + "waitForPodsReady: {timeout: 5m}\nfeatureGates: {DisableWaitForPodsReady: true}", None),
        (
            NEW + "waitForPodsReady: {timeout: 1h30m, recoveryTimeout: 0s, "
            "requeuingStrategy: {backoffLimitCount: 3, backoffBaseSeconds: null}}",
            PodsReadySettings(
                timeout_seconds=5400,
                recovery_timeout_seconds=0,
                requeuing_strategy=RequeuingSettings(backoff_limit_count=3),
            ),
        ),
    ],
)
def test_waiting_for_ready_pods(load, text, waiting):
    assert load(text).quota.wait_for_pods_ready == waiting


def test_fair_sharing(load):
    assert load(OLD + "fairSharing: {enable: false}").quota.fair_sharing is None
    assert load(OLD + "fairSharing: {enable: true}").quota.fair_sharing == FairSharingSettings()
    fair = load(NEW + "fairSharing: {preemptionStrategies: [LessThanInitialShare]}").quota.fair_sharing
    assert fair.preemption_strategies == ("LessThanInitialShare",)


def test_what_is_harmless_is_named(load, warnings):
    load(NEW + "multiKueue: {origin: here}\nfeatureGates:\n  PriorityBoost: true")
    assert [each.partition(": not honoured")[0] for each in warnings] == [
        "c.yaml:3: multiKueue",
        "c.yaml:5: featureGates.PriorityBoost",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("apiVersion: serving.knative.dev/v1\nkind: Configuration", "c.yaml:1: apiVersion: 'serving.knative"),
        (NEW + "fairSharing:\n  enable: false", "c.yaml:4: fairSharing.enable: v1beta2 has no such key"),
        (NEW + "waitForPodsReady:\n  timeout: soon", "c.yaml:4: waitForPodsReady.timeout: 'soon' is not"),
        (NEW + "featureGates:\n  PartialAdmission: false", "c.yaml:4: featureGates.PartialAdmission: this"),
        (NEW + "resources:\n  excludedResourcePrefixes: []", "c.yaml:4: resources.excludedResourcePrefixes"),
        (
            NEW + "resources:\n  transformations:\n  - input: cpu\n  - input: cpu",
            "c.yaml:6: resources.transformations[1].input: 'cpu' is transformed twice",
        ),
        (
            NEW + "resources:\n  transformations:\n  - input: cpu\n    outputs:\n      example.com/x: lots",
            "c.yaml:7: resources.transformations[0].outputs.example.com/x: 'lots' is not a quantity",
        ),
        (
            NEW + "managedJobsNamespaceSelector:\n  matchExpressions:\n  - {key: a, operator: Like}",
            "c.yaml:5: managedJobsNamespaceSelector.matchExpressions[0].operator",
        ),
    ],
)
def test_a_fault_has_its_line_and_cause(load, text, message):
    with pytest.raises(ConfigError) as raised:
        load(text)
    assert str(raised.value).startswith(message)
