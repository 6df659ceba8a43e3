"""`--config`, repeated."""

from pathlib import Path

import pytest

from roadstead.config import ConfigError, load_settings

KUBE = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"


@pytest.fixture
def load_all(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load_all(**texts):
        for name, text in texts.items():
            Path(name).write_text(text)
        return load_settings(*map(Path, texts), policy=None, scheduler_name=None, warn=print)

    return load_all


def test_sections_are_joined_in_either_order(load_all):
    kube = KUBE + "podInitialBackoffSeconds: 20"
    own = "queue: {maxBackoffSeconds: 30}\npreemption: {enabled: false}\nprofiles: [{policy: gpu}]"
    settings = load_all(kube=kube, own=own)
    assert settings == load_all(own=own, kube=kube)
    assert (settings.queue.initial_backoff_seconds, settings.queue.max_backoff_seconds) == (20, 30)
    assert (settings.profiles[0].policy, settings.preemption.enabled) == ("gpu", False)


def test_files_may_agree(load_all):
    settings = load_all(kube=KUBE + "podMaxBackoffSeconds: 20", own="queue: {maxBackoffSeconds: '20'}")
    assert settings.queue.max_backoff_seconds == 20


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        (
            KUBE + "podMaxBackoffSeconds: 20",
            "queue:\n  maxBackoffSeconds: 30",
            "b:2: queue.maxBackoffSeconds: conflicts with podMaxBackoffSeconds at a:3, which makes it 20;",
        ),
        (
            "profiles: [{policy: gpu}]",
            KUBE + "profiles: [{schedulerName: batch}]",
            "b:3: profiles: conflicts with profiles at a:1; set it in one file only",
        ),
        (KUBE, KUBE, "b: is a KubeSchedulerConfiguration, as a is; give one file of each kind"),
        ("queue: {}", "quota: {}", "b: is in our own format, as a is"),
        (
            "queue: {initialBackoffSeconds: 30}",
            KUBE + "podMaxBackoffSeconds: 20",
            "b:3: podMaxBackoffSeconds: it is less than the initial backoff",
        ),
        (KUBE, "\nprofiles: [{policy: best}]", "b:2: profiles[0].policy"),
    ],
)
def test_a_fault_is_named_where_it_is_written(load_all, first, second, message):
    with pytest.raises(ConfigError) as raised:
        load_all(a=first, b=second)
    assert str(raised.value).startswith(message)
