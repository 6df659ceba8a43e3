"""Which job goes first, and which pod is cheapest to move."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from roadstead.migration.order import Order
from roadstead.migration.strategies.load import relief
from roadstead.settings.migration import MigrationSettings
from roadstead.testing import Scenario, manifest, node, pod
from tests.support.arbitration import by_four_sorts, parsed, random_jobs

ORDER = Order(MigrationSettings().order, pytest.fail)
GUARANTEED = {"containers": [{"resources": {"limits": {"cpu": "1000m", "memory": "1Gi"}}}]}


@settings(max_examples=200, deadline=None)
@given(st.randoms(use_true_random=True), st.integers(0, 30), st.integers(1, 6))
def test_one_sort_gives_the_order_of_four_stable_sorts(rng, count, owners):
    jobs, in_flight = random_jobs(rng, count, owners)
    assert ORDER.arbitrated(jobs, in_flight) == by_four_sorts(jobs, in_flight, ORDER.pod_key)


def qos_label(name):
    return {"labels": {"koordinator.sh/qosClass": name}, "priority": 9000, "cpu": 1}


def costing(deletion, eviction):
    names = ("controller.kubernetes.io/pod-deletion-cost", "scheduling.koordinator.sh/eviction-cost")
    return {"annotations": dict(zip(names, (deletion, eviction), strict=True))}


@pytest.mark.parametrize(
    ("cheaper", "dearer"),
    [
        ({"priority": 3999, "cpu": 1}, {"priority": 0}),
        ({"priority": 7999}, {"priority": 0, "cpu": 1}),
        ({"priority": 9999, "labels": {"koordinator.sh/priority-class": "koord-free"}}, {"priority": 5000}),
        ({"priority": 9000, "cpu": 1}, {"priority": 9001}),
        ({"priority": 9000}, {"priority": 9000, "cpu": 1}),
        ({"cpu": 1, "memory": "1Gi"}, {"cpu": 1, "memory": "1Gi", "spec": GUARANTEED}),
        (qos_label("BE"), qos_label("LS")),
        (qos_label("LSR"), qos_label("SYSTEM")),
        (costing("-1", "9"), costing("nonsense", "0")),
        (costing("0", "1"), costing("0", "2")),
        (
            {"metadata": {"creationTimestamp": "2026-01-02T00:00:00Z"}},
            {"metadata": {"creationTimestamp": "2026-01-01T00:00:00Z"}},
        ),
    ],
)
def test_the_cheaper_pod_moves_first(cheaper, dearer):
    pods = parsed(pod("a-dearer", **dearer), pod("b-cheaper", **cheaper))
    assert [each.name for each in ORDER.cheapest_first(pods)] == ["b-cheaper", "a-dearer"]


def test_relief_favours_the_smallest_pod_that_cures_the_overload():
    scores = [relief(np.array([cpu]), np.array([1500]), np.array([1])) for cpu in (500, 1600, 2400)]
    assert scores == pytest.approx([0.33, 1.94, 1.63], abs=0.0051)


def by_progress(moving):
    return int(moving.annotations["progress"])


class ByProgress:
    def __call__(self, moving):
        return by_progress(moving)


def start_order(rank, progress):
    migration = {"order": [rank, "Priority"], "maxMigratingPerNode": 0, "skipCheckExpectedReplicas": True}
    scenario = Scenario({"migration": migration})
    scenario.add(node("n1"))
    for name, done in progress.items():
        scenario.add(pod(name, node="n1", owner=f"ReplicaSet/{name}", annotations={"progress": done}))
        scenario.add(manifest("PodMigrationJob", name, spec={"podRef": {"name": name}}))
    return [each.job for each in scenario.run() if each.phase == "Running"]


@pytest.mark.parametrize("rank", ["by_progress", "ByProgress"])
def test_a_rank_function_of_ones_own_joins_the_chain(rank):
    assert start_order(f"{__name__}:{rank}", {"a": "90", "b": "10", "c": "50"}) == ["b", "c", "a"]


def test_a_rank_function_that_fails_puts_the_pod_last_and_is_reported():
    with pytest.warns(UserWarning, match="by_progress failed"):
        assert start_order(f"{__name__}:by_progress", {"a": "most", "b": "10"}) == ["b", "a"]


@pytest.mark.parametrize(
    ("rank", "cause"),
    [("Priorty", "Priority"), ("no.such:rank", "cannot be loaded"), ("math:pi", "not a function")],
)
def test_a_rank_function_that_cannot_be_loaded_is_named(rank, cause):
    with pytest.raises(ValueError, match=rf"migration\.order\[0\].*{cause}"):
        Scenario({"migration": {"order": [rank]}})
