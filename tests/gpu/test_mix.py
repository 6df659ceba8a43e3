from collections import Counter

from roadstead.cluster.gpu_mix import MAX_KINDS, MEMORY_PODS
from roadstead.testing import pod
from tests.support.stepper import Stepper, bound


def shares_by_size(stepper):
    weights = Counter()
    for kind, weight in stepper.engine.cluster.gpu_mix.weights:
        weights[kind.gpu_milli] += weight
    return {size: round(weight / weights.total(), 2) for size, weight in weights.items()}


def test_a_pod_counts_once_however_often_it_is_announced():
    whole = pod("whole", gpus=1)
    stepper = Stepper(
        whole, whole, bound(whole, "a"), pod("web"), pod("half", annotations={"gpu-fraction": "0.5"})
    )
    assert shares_by_size(stepper) == {1000: 0.5, 500: 0.5}


def test_the_mix_follows_a_change_in_what_arrives():
    stepper = Stepper(*(pod(f"old-{index}", gpus=1) for index in range(MEMORY_PODS)))
    stepper.send(*(pod(f"new-{index}", gpus=2) for index in range(MEMORY_PODS)))
    assert 0.7 < shares_by_size(stepper)[2000] < 0.8


def test_pods_that_all_differ_do_not_make_the_mix_grow():
    stepper = Stepper(*(pod(f"p{index}", gpus=1, memory=index) for index in range(2 * MAX_KINDS)))
    mix = stepper.engine.cluster.gpu_mix
    assert len(mix.weights) == MAX_KINDS
    assert len(mix.batch) < MAX_KINDS // 4
