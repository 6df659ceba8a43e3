"""Quota must really meet preemption, GPUs and migration in the fault simulation."""

from collections import Counter

from tests.simulation.harness import simulate
from tests.simulation.invariants import check_all

MEETINGS = {
    "a queued pod gets a GPU",
    "GPU quota is short",
    "quota preempts",
    "a JobSet is admitted",
    "a plain pod preempts a queued one",
    "a queued pod preempts a plain one",
    "a moved pod's replacement is admitted",
    "a replacement waits for its predecessor's quota",
}


def test_each_feature_meets_quota_within_a_few_seeds(tmp_path):
    seen = Counter()
    for seed in range(2, 20):
        run = simulate(seed, tmp_path / str(seed), ["quota", "preemption", "gpus", "migration"])
        check_all(run)
        seen += run.features["quota"].seen
        if seen.keys() == MEETINGS:
            break
    assert seen.keys() == MEETINGS
